//! The one stack and the one board of process scope, which all threads share.
//!
//! It cannot watch every core's ring, so under a sampler each transition takes a
//! lock and logs its time.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;

use calicore_os::{Discreet, lock};
use calicore_profile::Properties;

use crate::board::Board;
use crate::{Entry, Timeline, with_thread};

/// At ten million transitions a second, this gives a woken collector 75 ms.
const LOG_ENTRIES: u64 = 1 << 20;

static TIMELINE: Timeline = Timeline::new(LOG_ENTRIES);
/// Its lock also makes one thread at a time the timeline's writer.
pub(crate) static BOARD: Mutex<Board> = Mutex::new(Board::new());
/// Both are written under that lock.
pub(crate) static COUNTS: Counts = Counts { changes: AtomicU64::new(0), board_changes: AtomicU64::new(0) };

#[repr(align(128))]
pub(crate) struct Counts {
    /// Of the stack or the board.
    pub changes: AtomicU64,
    pub board_changes: AtomicU64,
}

/// The values that describe the whole run, oldest first.
pub fn globals() -> Vec<Entry> {
    let _discreet = Discreet::begin();
    let read =
        |board: &mut Board| board.entries().filter(|entry| entry.attr.is(Properties::GLOBAL)).collect();
    with_thread(|thread| thread.with_process_board(read).unwrap_or_default())
        .unwrap_or_else(|| read(&mut lock(&BOARD)))
}

/// The timeline of process scope.
#[inline]
pub fn process_timeline() -> &'static Timeline {
    &TIMELINE
}
