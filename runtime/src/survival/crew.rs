//! Our two threads, which sleep nearly always.
//!
//! The *watcher* shares the program's descriptors, which counters and standard error need. It reads the channels,
//! and saves them when the program dies. The *scribe* has a table of its own, out of the program's sight. It writes
//! the checkpoints, and answers `calicore report --pid`.

use std::io;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use calicore_os::{Word, is_alive, leave_the_programs_table, lock, now_ns, sleep_until, thread_id};
use calicore_sampler::{is_program_over, spawn_helper};

use super::window::{self, Window};
use super::{dying, files, siblings, state};
use crate::entry::{discreetly, with_room};
use crate::log::say_once;

/// How often the watcher checks that the program still has a thread: half of the run so far, within these bounds.
const PAUSE: [Duration; 2] = [Duration::from_millis(25), Duration::from_secs(1)];
/// How long a thread that is told to leave may take.
const PATIENCE_NS: u64 = 30_000_000_000;

/// Wakes the watcher.
pub static BELL: Word = Word::new();
/// Its process in the high half, and its id in the low one.
static WATCHER: AtomicU64 = AtomicU64::new(0);

#[derive(Default)]
pub struct Crew {
    /// What the scribe asks of the watcher.
    errands: Mutex<Vec<Box<dyn FnOnce() + Send>>>,
    window: OnceLock<Window>,
    is_leaving: AtomicBool,
    scribe: AtomicU32,
    has_scribe: AtomicBool,
    /// Set once the scribe is done with the program's descriptors.
    is_apart: Word,
}

/// The watcher's id, if the calling process has one. The child of `vfork` does not.
pub fn watcher() -> Option<u32> {
    let ids = WATCHER.load(SeqCst);
    (ids >> 32 == u64::from(std::process::id())).then_some(ids as u32)
}

impl Crew {
    pub fn start() -> io::Result<Arc<Self>> {
        let (crew, is_watching) = (Arc::new(Self::default()), Arc::new(Word::new()));
        let (watchers, scribes, told) = (Arc::clone(&crew), Arc::clone(&crew), Arc::clone(&is_watching));
        spawn_helper("watch", move || {
            WATCHER.store(u64::from(std::process::id()) << 32 | u64::from(thread_id()), SeqCst);
            told.set(1);
            watchers.watch();
            WATCHER.store(0, SeqCst);
        })?;
        crew.has_scribe.store(true, SeqCst);
        let scribe = spawn_helper(window::THREAD, move || {
            scribes.scribe.store(thread_id(), SeqCst);
            leave_the_programs_table();
            discreetly(|| scribes.write());
            scribes.is_apart.set(1);
            scribes.has_scribe.store(false, SeqCst);
            BELL.ring();
        });
        crew.has_scribe.fetch_and(scribe.is_ok(), SeqCst);
        is_watching.await_set(now_ns() + PATIENCE_NS);
        if scribe.is_ok() {
            // Until then it may open and close files in the table of the program, which must not go on beside that.
            crew.is_apart.await_set(now_ns() + PATIENCE_NS);
        }
        scribe.inspect_err(|_| crew.dismiss()).map(|()| crew)
    }

    /// Returns when the kernel no longer counts the two. The caller does not hold the process's lock.
    pub fn stop(&self) {
        let (watcher, deadline_ns) = (watcher(), now_ns() + PATIENCE_NS);
        self.dismiss();
        watcher.into_iter().for_each(|thread| await_end(thread, deadline_ns));
    }

    /// Has the scribe look again at what is due.
    pub fn wake_scribe(&self) {
        self.window.get().into_iter().for_each(|window| _ = window.bell().ring());
    }

    /// Tells the other ranks that they need not wait for this one.
    pub fn note_last_checkpoint(&self) {
        self.window.get().into_iter().for_each(|window| window.note_saved(u32::MAX));
    }

    fn dismiss(&self) {
        self.is_leaving.store(true, SeqCst);
        self.wake_scribe();
        BELL.ring();
    }

    fn watch(&self) {
        let start_ns = now_ns();
        loop {
            let heard = BELL.get();
            if dying::has_begun() {
                dying::attend();
            }
            let errands = std::mem::take(&mut *lock(&self.errands));
            errands.into_iter().for_each(|errand| errand());
            if !self.is_leaving.load(SeqCst) && is_program_over() {
                self.dismiss();
            }
            if self.is_leaving.load(SeqCst) && !self.has_scribe.load(SeqCst) {
                // The last thread runs the program's exit handlers, which need its descriptors.
                return await_end(self.scribe.load(SeqCst), now_ns() + PATIENCE_NS);
            }
            BELL.wait(heard, Duration::from_nanos((now_ns() - start_ns) / 2).clamp(PAUSE[0], PAUSE[1]));
        }
    }

    fn write(&self) {
        let Ok((window, file)) = Window::open() else { return };
        let window = self.window.get_or_init(|| window);
        siblings::key().into_iter().for_each(|key| window.show_job(key));
        self.is_apart.set(1);
        loop {
            let heard = window.bell().get();
            if self.is_leaving.load(SeqCst) {
                return;
            }
            if let Some(file) = &file {
                window.serve(file, || self.ask_watcher(|| files::snapshots(None, window::END)));
            }
            if let Some(request) = window.request() {
                let periodic = lock(state()).periodic();
                self.checkpoint(&periodic);
                if !dying::has_begun() {
                    window.note_saved(request);
                }
            }
            let due = lock(state()).due();
            if !due.is_empty() {
                self.checkpoint(&due);
                lock(state()).postpone(&due);
            }
            let pause = lock(state()).until_due();
            window.bell().wait(heard, pause);
        }
    }

    fn checkpoint(&self, channels: &[u64]) {
        let asked = channels.to_vec();
        if let Some(snapshots) = self.ask_watcher(move || files::snapshots(Some(&asked), files::CHECKPOINT)) {
            let problems = files::store(channels, &snapshots, false).problems;
            if !problems.is_empty() {
                self.ask_watcher(move || problems.iter().for_each(|problem| say_once(problem)));
            }
        }
    }

    /// `None` if `work` fails.
    fn ask_watcher<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
        let outcome = Arc::new((Word::new(), Mutex::new(None)));
        let shared = Arc::clone(&outcome);
        lock(&self.errands).push(Box::new(move || {
            *lock(&shared.1) = with_room(work);
            shared.0.set(1);
        }));
        BELL.ring();
        while outcome.0.get() == 0 {
            outcome.0.wait(0, PAUSE[1]);
        }
        lock(&outcome.1).take()
    }
}

fn await_end(thread: u32, deadline_ns: u64) {
    while is_alive(thread) && now_ns() < deadline_ns {
        sleep_until(now_ns() + 100_000);
    }
}
