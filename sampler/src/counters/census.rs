//! A thread of ours that watches for new threads, so that they are counted from nearly their start.
//!
//! It shares the program's descriptors, because the program's threads read what it opens. So it looks without
//! opening anything, and has a census taken only when threads have come or gone.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use calicore_os::{Discreet, clock_ns, is_alive, lock, now_ns, procfs};

use crate::background::{Background, Role};
use crate::bell::Bell;
use crate::is_program_over;

/// The pause after a change, which doubles up to the second while there is none.
const PAUSE_NS: [u64; 2] = [1_000_000, 8_000_000];
/// Beyond what a large team of threads needs at its start, it takes one of so many parts of the time of one core.
const PARTS: u64 = 50;
const ALLOWANCE_NS: u64 = 250_000_000;

#[derive(Default)]
enum State {
    #[default]
    Forbidden,
    Allowed,
    /// Until the bell rings.
    Watching(Arc<Bell>),
}

/// The thread's switch. Nothing waits for the thread's end, and in a forked child there is none.
#[derive(Default)]
pub struct Watch(Mutex<State>);

impl Watch {
    /// Lets [`Self::start`] work.
    pub fn allow(&self) {
        let mut state = lock(&self.0);
        if matches!(*state, State::Forbidden) {
            *state = State::Allowed;
        }
    }

    /// Starts the thread, unless it runs. `census` says whether it was taken.
    pub fn start(&self, census: impl Fn() -> bool + Send + 'static) {
        let mut state = lock(&self.0);
        if matches!(*state, State::Allowed) {
            let (named, end) = (Arc::new(Bell::default()), Arc::new(Bell::default()));
            let bells = (Arc::clone(&named), Arc::clone(&end));
            let thread = Background::start(Role::Census, move || {
                bells.0.ring();
                watch(&bells.1, census);
            });
            // Without its name it would pass for one of the program's.
            thread.iter().for_each(|_| _ = named.await_first_ring());
            *state = State::Watching(end);
        }
    }

    /// Ends the thread, and forbids another.
    pub fn stop(&self) {
        let _discreet = Discreet::begin();
        drop(std::mem::take(&mut *lock(&self.0)));
    }
}

impl Drop for State {
    fn drop(&mut self) {
        if let Self::Watching(end) = self {
            end.ring();
        }
    }
}

fn watch(end: &Bell, census: impl Fn() -> bool) {
    let (mut known, mut pause_ns, start_ns) = (Vec::new(), PAUSE_NS[0], now_ns());
    while end.rings() == 0 && !is_program_over() {
        // The folder has a link for each thread, and two of its own.
        let Ok(folder) = fs::metadata("/proc/self/task") else { return };
        if folder.nlink() == known.len() as u64 + 2 && known.iter().all(|&thread| is_alive(thread)) {
            pause_ns = (2 * pause_ns).min(PAUSE_NS[1]);
        } else {
            let threads = procfs::threads();
            (known, pause_ns) = (if census() { threads } else { Vec::new() }, PAUSE_NS[0]);
        }
        let spent_ns = clock_ns(libc::CLOCK_THREAD_CPUTIME_ID);
        let debt_ns = (spent_ns.saturating_sub(ALLOWANCE_NS) * PARTS).saturating_sub(now_ns() - start_ns);
        end.wait(0, Duration::from_nanos(pause_ns.max(debt_ns)));
    }
}
