//! Only a thread can read its own counters. So where a channel has any, each thread of a dying process ends its
//! regions itself, before it waits. Otherwise the watcher closes them from outside, which cannot go wrong.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use calicore_os::{now_ns, sleep_until};
use calicore_regions::{Node, Region, ThreadRegions, timelines, with_thread};

use crate::entry::guarded;
use crate::live::Live;

/// How long the watcher waits for threads that may block the signal.
const PATIENCE_NS: u64 = 250_000_000;

static ARE_NEEDED: AtomicBool = AtomicBool::new(false);
/// The threads that have begun to end their regions, and those that have finished.
static BEGUN: AtomicUsize = AtomicUsize::new(0);
static FINISHED: AtomicUsize = AtomicUsize::new(0);
static IS_TOO_LATE: AtomicBool = AtomicBool::new(false);
/// The index of the innermost region of the thread that met the end.
static PLACE: AtomicU32 = AtomicU32::new(0);

pub fn follow(started: &[&Live]) {
    let counts = |live: &&Live| !live.feed.spec.counting.is_empty() || !live.feed.spec.counters.is_empty();
    // A source is the program's code, which must not run again.
    ARE_NEEDED.store(
        started.iter().any(counts) && started.iter().all(|live| live.plan().sources.is_empty()),
        SeqCst,
    );
}

/// Notes where the calling thread is.
pub fn note_place() {
    let own = with_thread(|thread| thread.stacks()[0]).filter(|top| top.is_in_region());
    PLACE.store(own.unwrap_or(calicore_regions::process_timeline().current()).index(), SeqCst);
}

/// Where the end was met, if in a region.
pub fn place() -> Option<Region> {
    Node::with_index(PLACE.load(SeqCst).into()).filter(|top| top.is_in_region())
}

/// Ends the calling thread's regions, if that is needed. Its signals are blocked.
pub fn make() {
    let close = |thread: &ThreadRegions| {
        BEGUN.fetch_add(1, SeqCst);
        if !thread.is_interrupted() && !IS_TOO_LATE.load(SeqCst) {
            guarded(|| calicore_os::with_room(1 << 20, || thread.close_regions(true)));
        }
        FINISHED.fetch_add(1, SeqCst);
    };
    if ARE_NEEDED.load(SeqCst) {
        with_thread(close);
    }
}

/// For the watcher: returns when the threads have done that, or at `deadline_ns`.
pub fn await_all(expects_others: bool, deadline_ns: u64) {
    let wait_until = |is_done: &dyn Fn() -> bool, end_ns: u64| {
        while ARE_NEEDED.load(SeqCst) && !is_done() && now_ns() < end_ns {
            sleep_until(now_ns() + 200_000);
        }
    };
    let expected = if expects_others { timelines().len() } else { 1 };
    wait_until(&|| BEGUN.load(SeqCst) >= expected, deadline_ns.min(now_ns() + PATIENCE_NS));
    IS_TOO_LATE.store(true, SeqCst);
    wait_until(&|| FINISHED.load(SeqCst) >= BEGUN.load(SeqCst), deadline_ns);
}
