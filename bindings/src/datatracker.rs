//! `cali_datatracker.h`.

use std::ffi::{c_int, c_void};
use std::iter::empty;

use calicore_runtime::entry::{Attr, Datum};
use calicore_runtime::systems::memory::{self, Tracked};

use crate::attributes::pairs;
use crate::boundary::{Array, NO_ID, Str, complain, required};
use crate::variant::Variant;

fn track<'a>(
    channel: u64,
    start: *const c_void,
    label: Str<'_>,
    (element_bytes, extents): (usize, Option<&[usize]>),
    more: impl Iterator<Item = (Attr, Datum<'a>)>,
) {
    if start.is_null() || !memory::is_tracking() {
        return;
    }
    let Some(extents) = required(extents, "the array of tracked memory's extents") else { return };
    let bytes = extents.iter().fold(element_bytes, |bytes, &extent| bytes.saturating_mul(extent));
    // No address space is that large, and sums of such sizes would overflow.
    if bytes >> 56 != 0 {
        return complain(format_args!(
            "the memory \"{}\" is not tracked, because its size is 2^56 bytes or more\nhelp: check for a negative size",
            label.value().escape_ascii()
        ));
    }
    let (channel, address) = (Some(channel).filter(|&id| id != NO_ID), start.addr());
    memory::track(&Tracked { channel, address, bytes, element_bytes, label: label.value() }, more);
}

#[unsafe(no_mangle)]
extern "C" fn cali_datatracker_track(start: *const c_void, label: Str<'_>, bytes: usize) {
    track(NO_ID, start, label, (1, Some(&[bytes])), empty());
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cali_datatracker_track_dimensional(
    start: *const c_void,
    label: Str<'_>,
    element_bytes: usize,
    extents: Array<'_, usize>,
    rank: usize,
) {
    // SAFETY: the caller's promise.
    track(NO_ID, start, label, (element_bytes, unsafe { extents.of(rank) }), empty());
}

#[unsafe(no_mangle)]
extern "C" fn cali_datatracker_untrack(start: *const c_void) {
    memory::untrack(None, start.addr());
}

#[unsafe(no_mangle)]
unsafe extern "C" fn calicore_track_memory<'a>(
    channel: u64,
    start: *const c_void,
    label: Str<'_>,
    element_bytes: usize,
    extents: Array<'_, usize>,
    rank: usize,
    count: c_int,
    ids: Array<'a, u64>,
    values: Array<'a, Variant<'a>>,
) {
    // SAFETY: the caller's promise.
    let (extents, more) = unsafe { (extents.of(rank), pairs(count, ids, values)) };
    track(channel, start, label, (element_bytes, extents), more);
}

#[unsafe(no_mangle)]
extern "C" fn calicore_untrack_memory(channel: u64, start: *const c_void) {
    memory::untrack(Some(channel).filter(|&id| id != NO_ID), start.addr());
}
