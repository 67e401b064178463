//! Writes of signal handlers that have interrupted a record. They wait for the end of their thread's current or next call.
//!
//! A read in the middle of a record is a counter's or a source's, and so our own work.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use calicore_adapters::hooks;
use calicore_adapters::io::{Call, Operation};
use calicore_os::Discreet;
use calicore_regions::ThreadRegions;

static OWED_BYTES: AtomicU64 = AtomicU64::new(0);
/// In a Rust program, the writes of a full trace buffer reach the hooks too.
static SEES_OWN_WRITES: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// One for each volume, filled from the front.
    static WAITING: [Cell<Option<Call>>; 4] = const { [const { Cell::new(None) }; 4] };
}

pub fn prepare() {
    SEES_OWN_WRITES.store(hooks::are_in_executable(), Relaxed);
}

/// Whether the thread cannot make a record now. Even a look at its taps, if it was interrupted, keeps us from them.
#[inline(always)]
pub fn is_busy(thread: &ThreadRegions) -> bool {
    thread.is_interrupted() || thread.guest.try_borrow_mut().is_err()
}

/// What is waiting on all threads, or has found no room.
#[inline]
pub fn owed_bytes() -> u64 {
    OWED_BYTES.load(Relaxed)
}

#[cold]
pub fn put_off(call: &Call) {
    if call.operation != Operation::Write || call.bytes == 0 || SEES_OWN_WRITES.load(Relaxed) {
        return;
    }
    let _discreet = Discreet::begin();
    OWED_BYTES.fetch_add(call.bytes, Relaxed);
    WAITING.with(|waiting| {
        if let Some(place) =
            waiting.iter().find(|place| place.get().is_none_or(|old| old.volume == call.volume))
        {
            let (bytes, ticks) = place.get().map_or((0, 0), |old| (old.bytes, old.ticks));
            place.set(Some(Call { bytes: bytes + call.bytes, ticks: ticks + call.ticks, ..*call }));
        }
    });
}

#[cold]
pub fn catch_up(keep: &dyn Fn(&Call)) {
    WAITING.with(|waiting| {
        if waiting[0].get().is_none() {
            return;
        }
        let _discreet = Discreet::begin();
        for call in waiting.iter().map_while(Cell::take) {
            keep(&call);
            OWED_BYTES.fetch_sub(call.bytes, Relaxed);
        }
    });
}
