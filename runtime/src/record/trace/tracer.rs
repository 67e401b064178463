//! The one writer of a trace buffer.
//!
//! A record that may come again leaves a [`Form`] in the buffer, and its repeats add only that form's number and their
//! duration. Every record is in the buffer at once, so a flush, a checkpoint and a crash need nothing from the writer.

use std::num::NonZeroU64;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use calicore_regions::{Attr, Entry, ThreadRegions};

use super::format::{CLOCK, FORM, ITERATIONS, REPEAT, REPEAT_WITH, START, WHOLE, most_bytes};
use super::{Buffer, Spill};

/// The entries that some records share. It lasts until the buffer is emptied, and no later one has its number.
#[derive(Clone, Copy)]
pub struct Form(NonZeroU64);

/// No thread's count of changes reaches it.
const UNKNOWN: u64 = u64::MAX;

pub struct Tracer {
    buffer: Arc<Buffer>,
    spill: Arc<Mutex<Spill>>,
    /// The attributes of a repeat's offset and duration, if it has them.
    times: Option<[Attr; 2]>,
    /// Those that the buffer has.
    forms: Range<u64>,
    /// A reader's, at the end of the buffer.
    clock: u64,
    /// The thread's count when the buffer was last told its iterations.
    iteration_changes: u64,
}

impl Tracer {
    /// `None` if there is no memory for a buffer of `bytes`.
    pub fn new(bytes: usize, spill: &Arc<Mutex<Spill>>, times: Option<[Attr; 2]>) -> Option<Self> {
        let (buffer, spill) = (Arc::new(Buffer::new(bytes).ok()?), Arc::clone(spill));
        Some(Self { buffer, spill, times, forms: 1..1, clock: 0, iteration_changes: UNKNOWN })
    }

    /// For readers.
    pub fn buffer(&self) -> &Arc<Buffer> {
        &self.buffer
    }

    /// Adds a record of just these entries. False if it is lost.
    pub fn add(&mut self, parts: &[&[Entry]]) -> bool {
        let count = parts.iter().map(|part| part.len()).sum();
        let bytes = most_bytes(1, count);
        self.make_room(bytes)
            // SAFETY: only this tracer writes to the buffer, and it is borrowed.
            && unsafe {
                self.buffer.append(bytes, |pen| {
                    pen.step(WHOLE, count as u64);
 parts.iter().copied().flatten().for_each(|&entry| pen.entry(entry));
                })
            }
    }

    /// Makes a form of `record`, and adds its first repeat. `None` if that is lost.
    pub fn learn(
        &mut self,
        thread: &ThreadRegions,
        record: &[Entry],
        more: &[Entry],
        times: (u64, u64),
    ) -> Option<Form> {
        // The numbers of the start, the form, the iterations, the clock and the repeat.
        let bytes = most_bytes(3 + 1 + 1 + 2 + 3, record.len() + more.len());
        self.make_room(bytes).then_some(())?;
        let (shared, starts) =
            (record.iter().filter(|entry| !entry.attr.is_plain_iteration()), self.forms.is_empty());
        let times_of_form = self.times.iter().flatten();
        // SAFETY: as in `add`.
        unsafe {
            self.buffer.append(bytes, |pen| {
                if starts {
                    pen.step(START, times_of_form.clone().count() as u64);
                    times_of_form.for_each(|attr| pen.number(attr.id()));
                }
                pen.step(FORM, shared.clone().count() as u64);
                shared.for_each(|&entry| pen.entry(entry));
            })
        };
        let form = Form(NonZeroU64::new(self.forms.end)?);
        self.forms.end += 1;
        self.repeat(thread, form, more, || times).then_some(form)
    }

    /// Adds a record of `form`, the thread's iterations and `more`, unless the form is gone or the buffer is full.
    /// Only then does it ask `times` for the offset and the duration.
    #[inline(always)]
    pub fn repeat(
        &mut self,
        thread: &ThreadRegions,
        form: Form,
        more: &[Entry],
        times: impl FnOnce() -> (u64, u64),
    ) -> bool {
        let Some(number) = form.0.get().checked_sub(self.forms.start) else { return false };
        if self.iteration_changes != thread.iteration_changes() && !self.add_iterations(thread) {
            return false;
        }
        let clock = &mut self.clock;
        // SAFETY: as in `add`.
        unsafe {
            self.buffer.append(
                most_bytes(2 + 3, more.len()),
                #[inline(always)]
                |pen| {
                    let (offset, ticks) = times();
                    let start = offset.wrapping_sub(ticks);
                    if std::mem::replace(clock, offset) != start {
                        pen.step(CLOCK, 0);
                        pen.number(start);
                    }
                    pen.step(if more.is_empty() { REPEAT } else { REPEAT_WITH }, number);
                    pen.number(ticks);
                    if !more.is_empty() {
                        pen.number(more.len() as u64);
                        more.iter().for_each(|&entry| pen.entry(entry));
                    }
                },
            )
        }
    }

    #[inline(never)]
    fn add_iterations(&mut self, thread: &ThreadRegions) -> bool {
        let mut count = 0;
        // A signal handler that cannot see them leaves those of the last record.
        if !thread.iterations(|_| count += 1) {
            return true;
        }
        // SAFETY: as in `add`.
        let is_added = unsafe {
            self.buffer.append(most_bytes(1, count), |pen| {
                pen.step(ITERATIONS, count as u64);
                thread.iterations(|entry| pen.entry(entry));
            })
        };
        if is_added {
            self.iteration_changes = thread.iteration_changes();
        }
        is_added
    }

    #[inline]
    fn make_room(&mut self, bytes: usize) -> bool {
        if self.buffer.has_room(bytes) {
            return true;
        }
        // SAFETY: as in `add`, and this is the channel's spill.
        let is_empty = unsafe { self.buffer.hand_over(bytes, &self.spill) };
        if is_empty {
            (self.forms.start, self.clock, self.iteration_changes) = (self.forms.end, 0, UNKNOWN);
        }
        is_empty
    }
}
