//! A straight way from an amount to its one row.
//!
//! After a system call, a kernel that guards against speculation leaves no branch predicted, so every jump counts.

use std::ptr::NonNull;

use calicore_configs::Channel;
use calicore_regions::{Row, ThreadRegions, Transition};

use super::Taps;

const SLOTS: usize = 8;

/// A key, the context in which it was learned, and a row that a tap keeps for as long as that context lasts.
#[derive(Default)]
pub(super) struct Shortcuts([Option<(u64, Transition, NonNull<Row>)>; SLOTS]);

/// Does what [`tally`](super::tally) did when `key` was learned, if nothing has changed since. Otherwise false.
///
/// `amounts` start with the row's metrics, which are unsigned.
#[inline(always)]
pub fn take_shortcut(thread: &ThreadRegions, key: u64, amounts: [u64; 2]) -> bool {
    let Ok(mut guest) = thread.guest.try_borrow_mut() else { return false };
    let Some(taps) = Taps::of(&mut guest) else { return false };
    let Some((known, context, row)) = taps.shortcuts.0[key as usize % SLOTS] else { return false };
    let holds = (known == key) & (context == thread.standstill()) & taps.are_current();
    if holds {
        // SAFETY: a tap lets its rows go only as it follows the channels, which changes the context.
        unsafe { row.as_ref() }.add_amounts(amounts);
    }
    holds
}

/// After a tally of `kind`: lets `key` lead to its row, if it went to that and nowhere else.
pub fn learn_shortcut(thread: &ThreadRegions, wants: impl Fn(&Channel) -> bool, kind: u64, key: u64) {
    let Ok(mut guest) = thread.guest.try_borrow_mut() else { return };
    let Some(Taps { taps, shortcuts, .. }) = Taps::of(&mut guest) else { return };
    let (mut wanting, context) =
        (taps.iter().filter(|tap| tap.is_active() && wants(tap.plan())), thread.standstill());
    if let (Some(tap), None) = (wanting.next(), wanting.next()) {
        shortcuts.0[key as usize % SLOTS] = tap.latest_row(context, kind).map(|row| (key, context, row));
    }
}
