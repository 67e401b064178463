//! One thread's trace buffer. The owner appends without a lock; a flush reads up to the length that it has published.

use std::io;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use calicore_os::{Discreet, lock};
use memmap2::{MmapOptions, MmapRaw};

use super::Spill;
use super::format::Pen;

#[repr(align(128))]
pub struct Buffer {
    bytes: MmapRaw,
    /// Falls only under the lock of the channel's [`Spill`].
    length: AtomicUsize,
}

impl Buffer {
    pub fn new(capacity: usize) -> io::Result<Self> {
        Ok(Self { bytes: MmapOptions::new().len(capacity).map_anon()?.into(), length: AtomicUsize::new(0) })
    }

    #[inline(always)]
    pub fn has_room(&self, bytes: usize) -> bool {
        self.length() + bytes <= self.bytes.len()
    }

    /// Adds whole steps of at most `bytes`, if there is room.
    ///
    /// # Safety
    /// No other call of this or of [`hand_over`](Self::hand_over) runs meanwhile.
    #[inline(always)]
    pub(super) unsafe fn append(&self, bytes: usize, write: impl FnOnce(&mut Pen<'_>)) -> bool {
        let start = self.length();
        if start + bytes > self.bytes.len() {
            return false;
        }
        // SAFETY: the range is in the map, readers stay below `length`, and there is no other writer.
        let mut pen =
            Pen::new(unsafe { std::slice::from_raw_parts_mut(self.bytes.as_mut_ptr().add(start), bytes) });
        write(&mut pen);
        self.length.store(start + pen.used(), Release);
        true
    }

    /// Empties it into `spill`, if that takes more and `bytes` will then fit.
    ///
    /// # Safety
    /// As above, and `spill` is the one that readers show.
    #[cold]
    pub(super) unsafe fn hand_over(&self, bytes: usize, spill: &Mutex<Spill>) -> bool {
        let _discreet = Discreet::begin();
        let mut spill = lock(spill);
        let is_taken = bytes <= self.bytes.len() && spill.takes_more();
        if is_taken {
            self.copy_to(&mut spill);
            self.length.store(0, Relaxed);
        }
        is_taken
    }

    /// Adds the whole records to the channel's `spill`.
    pub fn copy_to(&self, spill: &mut Spill) {
        // SAFETY: as in `contents`.
        spill.add(unsafe { std::slice::from_raw_parts(self.bytes.as_ptr(), self.length.load(Acquire)) });
    }

    /// The whole records. Only the holder of the lock has a `spill` to show.
    pub fn contents(&self, _spill: &Spill) -> Vec<u8> {
        // SAFETY: the bytes below `length` are written, and change only after it has fallen.
        unsafe { std::slice::from_raw_parts(self.bytes.as_ptr(), self.length.load(Acquire)) }.to_vec()
    }

    #[inline(always)]
    pub fn length(&self) -> usize {
        self.length.load(Relaxed)
    }
}
