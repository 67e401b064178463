//! Starting and finishing, from the program's threads.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use calicore_os::{Discreet, current_cpu, lock, thread_id};

use crate::background::{Background, Role, run_aside};
use crate::bell::Bell;
use crate::desk::{Desk, Errand, Mail};
use crate::keeper::{Job, keep};
use crate::{Recording, Settings, StartError};

const PEEK_PATIENCE: Duration = Duration::from_secs(10);

/// A running sampler. A process has at most one at a time, and may start another after [`Self::finish`].
pub struct Sampler {
    desk: Arc<Desk>,
    anchor: Background,
    /// What is done differently from what was asked, each with its cause and a remedy.
    pub warnings: Vec<String>,
}

impl Sampler {
    /// Starts sampling every thread of this process.
    pub fn start(settings: &Settings) -> Result<Self, StartError> {
        let _discreet = Discreet::begin();
        // The last sampler's threads would pass for the program's.
        Background::join_leaving();
        let desk = Arc::new(Desk::default());
        let job = Job {
            settings: settings.clone(),
            desk: Arc::clone(&desk),
            starter: thread_id(),
            home_cpu: current_cpu().unwrap_or(0),
            older: Vec::new(),
            warnings: Vec::new(),
            helpers: Vec::new(),
        };
        // After `pthread_exit` in main, the last thread to end runs the program's exit handlers. The
        // anchor outlasts our others and keeps the program's descriptors, which those handlers need.
        let keeper: Arc<Mutex<Option<Background>>> = Arc::default();
        let (anchors_desk, anchors_keeper) = (Arc::clone(&desk), Arc::clone(&keeper));
        let anchor = desk.employ(Role::Anchor, move || {
            anchors_desk.await_errand().into_iter().for_each(|errand| errand());
            lock(&anchors_keeper).take().into_iter().for_each(Background::join);
        })?;
        let farewell = Farewell(Arc::clone(&desk));
        let mut handle = lock(&keeper);
        *handle = Some(desk.employ(Role::Keeper, move || {
            let _farewell = farewell;
            keep(job);
        })?);
        drop(handle);
        let started = desk.await_answer(|mail| mail.started.take());
        let warnings =
            started.unwrap_or_else(|| Err(StartError::no_thread(io::ErrorKind::TimedOut.into())))?;
        Ok(Self { desk, anchor, warnings })
    }

    /// All samples so far, while sampling goes on. `None` if the keeper has not answered in 10 s.
    ///
    /// Any thread may ask. Neither it nor ours need the C library's `malloc` or the loader for that.
    pub fn peek(&self) -> Option<Recording> {
        let _discreet = Discreet::begin();
        let answer = Arc::new(Mutex::new(None));
        lock(&self.desk.mail).peeks.push(Arc::downgrade(&answer));
        self.desk.bell.ring();
        // The keeper may have ended on its own, after a fault or the program's last thread.
        let read = |mail: &mut Mail| lock(&answer).take().map(Some).or_else(|| mail.recording.clone());
        self.desk.await_within(PEEK_PATIENCE, read).flatten()
    }

    /// Makes [`Self::finish`] leave out all that happens from now on.
    pub fn mark_end(&self) {
        self.desk.end.get_or_init(|| self.desk.moment());
    }

    /// Stops sampling, and waits for `work` to deal with the samples. It gets `None` if a fault of ours destroyed them.
    ///
    /// `work` runs on the anchor: a new thread would need `malloc`, whose lock is held when a signal
    /// handler calls `exit`. The caller takes signals while it waits, so a slow report can be ended.
    pub fn finish<T: Send + 'static>(
        self,
        work: impl FnOnce(Option<Recording>) -> T + Send + 'static,
    ) -> Option<T> {
        let discreet = Discreet::begin();
        let outcome = Arc::new((Bell::default(), Mutex::new(None)));
        let (desk, shared) = (Arc::clone(&self.desk), Arc::clone(&outcome));
        let mut errand: Option<Errand> = Some(Box::new(move || {
            let recording = desk.await_answer(|mail| mail.recording.as_mut().map(Option::take)).flatten();
            *lock(&shared.1) = catch_unwind(AssertUnwindSafe(|| work(recording))).ok();
            shared.0.ring();
        }));
        let end = *self.desk.end.get_or_init(|| self.desk.moment());
        self.desk
            .answer(|mail| (mail.finish, mail.errand) = (Some(end), errand.take_if(|_| !mail.keeper_left)));
        self.desk.bell.ring();
        // Without its errand, the anchor has ended or is this thread.
        let anchor = errand.map(run_aside).is_none().then_some(self.anchor);
        drop(discreet);
        outcome.0.await_first_ring()?;
        anchor.into_iter().for_each(Background::let_leave);
        lock(&outcome.1).take()
    }
}

/// Answers everyone who waits for the keeper, however it ends, and also if it never starts.
struct Farewell(Arc<Desk>);

impl Drop for Farewell {
    fn drop(&mut self) {
        let fault =
            StartError::system("start the sampler", "please report this")(io::Error::other("a fault"));
        self.0.answer(|mail| {
            mail.started.get_or_insert(Err(fault));
            mail.recording.get_or_insert(None);
            mail.keeper_left = true;
        });
    }
}
