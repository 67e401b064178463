//! Where the program's threads and ours leave messages for each other.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError, Weak};
use std::time::{Duration, Instant};

use calicore_os::{lock, now_ns, thread_cpu_ns, thread_id};

use crate::background::{Background, Role, has_given_up};
use crate::bell::{Bell, GLANCE};
use crate::{CpuTime, Recording, StartError, helper};

/// The longest that the program waits for the keeper.
const PATIENCE: Duration = Duration::from_secs(60);

pub type Errand = Box<dyn FnOnce() + Send>;

/// What the keeper shares with all other threads.
#[derive(Default)]
pub(crate) struct Desk {
    /// Wakes the keeper.
    pub bell: Bell,
    /// Set when one of our threads has panicked.
    pub failed: AtomicBool,
    /// Nothing later is counted.
    pub end: OnceLock<Moment>,
    pub mail: Mutex<Mail>,
    answered: Condvar,
}

#[derive(Default)]
pub struct Mail {
    /// The ids of our threads.
    pub own: Vec<u32>,
    pub started: Option<Result<Vec<String>, StartError>>,
    /// Threads that wait to be adopted.
    pub newcomers: Vec<u32>,
    /// Where those who wait for the samples so far want them.
    pub peeks: Vec<Weak<Mutex<Option<Recording>>>>,
    pub finish: Option<Moment>,
    /// For the anchor. It is taken unless the keeper had left before.
    pub errand: Option<Errand>,
    pub keeper_left: bool,
    /// Set once the keeper is done, to `None` if it has nothing to give.
    pub recording: Option<Option<Recording>>,
}

/// The clocks at the start or the end.
#[derive(Clone, Copy)]
pub struct Moment {
    pub time_ns: u64,
    pub cpu: CpuTime,
    pub own_ns: u64,
}

impl Desk {
    /// Starts a thread that is never sampled, and waits until it is known as ours.
    pub fn employ(
        self: &Arc<Self>,
        role: Role,
        work: impl FnOnce() + Send + 'static,
    ) -> Result<Background, StartError> {
        let (desk, before) = (Arc::clone(self), lock(&self.mail).own.len());
        let thread = Background::start(role, move || {
            desk.answer(|mail| mail.own.push(thread_id()));
            if catch_unwind(AssertUnwindSafe(work)).is_err() {
                desk.failed.store(true, Ordering::Relaxed);
                desk.bell.ring();
            }
        });
        let thread = thread.map_err(StartError::no_thread)?;
        self.await_answer(|mail| (mail.own.len() > before).then_some(()));
        Ok(thread)
    }

    /// Waits until the keeper has adopted `thread`, so that its first region is sampled from its start.
    pub fn introduce(&self, thread: u32) {
        lock(&self.mail).newcomers.push(thread);
        self.bell.ring();
        self.await_answer(|mail| {
            (mail.recording.is_some() || !mail.newcomers.contains(&thread)).then_some(())
        });
    }

    pub fn answer(&self, write: impl FnOnce(&mut Mail)) {
        write(&mut lock(&self.mail));
        self.answered.notify_all();
    }

    /// Waits until `read` finds something, but not for a thread that hangs or has given up.
    pub fn await_answer<T>(&self, read: impl FnMut(&mut Mail) -> Option<T>) -> Option<T> {
        self.await_within(PATIENCE, read)
    }

    pub fn await_within<T>(
        &self,
        patience: Duration,
        mut read: impl FnMut(&mut Mail) -> Option<T>,
    ) -> Option<T> {
        let (mut mail, deadline) = (lock(&self.mail), Instant::now() + patience);
        loop {
            match read(&mut mail) {
                None if Instant::now() < deadline && !has_given_up() => {}
                answer => return answer,
            }
            mail = self.answered.wait_timeout(mail, GLANCE).unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    /// The anchor's wait: for an errand, or `None` once the keeper has left.
    pub fn await_errand(&self) -> Option<Errand> {
        let mail =
            self.answered.wait_while(lock(&self.mail), |mail| mail.errand.is_none() && !mail.keeper_left);
        mail.unwrap_or_else(PoisonError::into_inner).errand.take()
    }

    /// The time up to which samples count.
    pub fn end_ns(&self) -> u64 {
        self.end.get().map_or(u64::MAX, |end| end.time_ns)
    }

    pub fn moment(&self) -> Moment {
        let own_ns: u64 = lock(&self.mail).own.iter().map(|&thread| thread_cpu_ns(thread)).sum();
        Moment { time_ns: now_ns(), cpu: CpuTime::of_this_process(), own_ns: own_ns + helper::spent_ns() }
    }
}
