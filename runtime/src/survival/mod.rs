//! Keeps a profile however the program ends.
//!
//! The checkpoint is the guarantee, and the signal handlers are best effort. Nothing here starts before a channel
//! that has a report does.

mod actions;
mod arch;
mod crew;
mod dying;
mod files;
mod last_records;
mod libc_next;
mod rescue;
mod siblings;
mod spare_stack;
pub mod stand_ins;
mod state;
mod trace;
mod window;

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use calicore_os::lock;

pub(crate) use actions::is_default;
pub(crate) use dying::has_begun as is_dying;
pub(crate) use files::Glimpse;
pub use files::{END, Label, NAME_START};
pub use trace::{SPILL_START, restore_trace};
pub use window::ask;

use crate::channels::Channels;
use crate::entry::discreetly;
use crate::log::{log, say, say_once};
use crew::Crew;
use state::state;

/// Whether this is a forked child that starts our threads at its first annotation. Most call `exec` before that.
static IS_WAITING: AtomicBool = AtomicBool::new(false);

/// Catches up with the channels. The caller holds the process's lock.
pub(crate) fn follow(channels: &Channels) {
    let reporting = channels.reporting();
    if (reporting.is_empty() && !state::exists()) || is_turned_off() {
        return;
    }
    let started: Vec<_> = reporting.iter().filter(|live| live.start_time.is_some()).copied().collect();
    lock(state()).follow(&started);
    last_records::follow(&started);
    // Counters that threads inherit must not open before ours start.
    let counts = reporting.iter().any(|live| !live.feed.spec.counting.is_empty());
    let samples = started.iter().any(|live| live.plan().sampling.is_some());
    let waits = channels.is_forked() && !samples && lock(state()).is_new_child();
    IS_WAITING.store(waits && !started.is_empty(), Relaxed);
    if (counts || !started.is_empty()) && !waits {
        if !channels.is_forked() {
            siblings::join();
        }
        employ_crew();
    }
    if !started.is_empty() {
        arm();
    }
}

/// The calling thread has learnt of a change of the channels. Its signals are blocked, and it holds no lock of ours.
pub(crate) fn follow_on_thread() {
    spare_stack::provide();
    if IS_WAITING.load(Relaxed) && IS_WAITING.swap(false, Relaxed) {
        discreetly(employ_crew);
    }
}

/// In a forked child, before its channels start anew.
pub(crate) fn enter_child() {
    dying::forget();
    actions::adopt();
}

/// Removes the checkpoints of the channels that have ended, whose reports are written.
pub(crate) fn conclude() {
    if state::exists() {
        discreetly(|| {
            let kept = lock(state()).conclude();
            kept.into_iter().for_each(|file| {
                say(&format!(
                    "the last checkpoint stays\nhelp: `calicore report {}` shows it",
                    crate::file_names::quoted(&file)
                ))
            });
        });
    }
}

/// A report has not reached its place, so checkpoints stay.
pub(crate) fn note_unwritten() {
    if state::exists() {
        lock(state()).has_unwritten = true;
    }
}

/// Runs `write`, which writes the reports of a clean end, unless the process is dying.
pub(crate) fn at_exit(write: impl FnOnce()) {
    dying::exit(|| {
        write();
        conclude();
    });
}

/// Saves the profile before `MPI_Abort` ends the job.
pub fn on_abort(code: i32) {
    dying::abort(code);
}

/// Runs `work` while our two threads do not exist. It does not run if there are none.
fn without_threads(work: impl FnOnce()) {
    if crew::watcher().is_some() {
        discreetly(|| {
            let is_ours = calicore_sampler::is_ours(calicore_os::thread_id());
            let Some(crew) = lock(state()).crew.take_if(|_| !is_ours) else { return };
            crew.stop();
            work();
            lock(state()).has_had_crew = false;
            employ_crew();
        });
    }
}

fn employ_crew() {
    if std::mem::replace(&mut lock(state()).has_had_crew, true) {
        return;
    }
    match Crew::start() {
        Ok(crew) => {
            crew.wake_scribe();
            lock(state()).crew = Some(crew);
        }
        // The kernel gives none to a process that has made a namespace of process ids for its children.
        Err(error) if error.raw_os_error() == Some(libc::EINVAL) => {
            log(1, || format!("no checkpoints: {error}"))
        }
        Err(error) => say_once(&format!(
            "there will be no checkpoints, and no profile after a crash, as no thread can start: {error}\n\
             help: raise `ulimit -v` or `ulimit -u`, or set CALICORE_SURVIVAL=0"
        )),
    }
}

/// Installs the handlers, once.
fn arm() {
    static ARMED: OnceLock<()> = OnceLock::new();
    ARMED.get_or_init(|| {
        if let Ok(text) = std::env::var("CALICORE_GRACE") {
            match text.parse::<f64>().ok().filter(|seconds| (0.0..=86_400.0).contains(seconds)) {
                Some(seconds) => dying::GRACE_NS.store((seconds * 1e9) as u64, Relaxed),
                None => {
                    say(&format!("CALICORE_GRACE={text:?} is left out\nhelp: give seconds, from 0 to 86400"))
                }
            }
        }
        files::job();
        stand_ins::prepare();
        let is_in_front = stand_ins::are_in_front();
        if !is_in_front {
            stand_ins::step_in_front();
        }
        spare_stack::allow();
        spare_stack::provide();
        actions::arm(is_in_front);
    });
}

fn is_turned_off() -> bool {
    static IS_OFF: OnceLock<bool> = OnceLock::new();
    *IS_OFF.get_or_init(|| std::env::var_os("CALICORE_SURVIVAL").is_some_and(|value| value == "0"))
}
