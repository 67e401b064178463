//! Which region was open when: one writer, any number of readers, no lock.
//!
//! An entry `(time, region)` says that samples after the previous entry, up to
//! `time`, fell in `region`. Later samples fell in the current region. The writer
//! logs first and moves second; a reader looks in the opposite order.
//! After a change, run `tests/large/loom.sh`.

use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
#[cfg(not(loom))]
use std::sync::atomic::{AtomicPtr, AtomicU64, fence};

use calicore_os::Discreet;
#[cfg(loom)]
use loom::sync::atomic::{AtomicPtr, AtomicU64, fence};
use memmap2::{MmapOptions, MmapRaw};

use crate::{Node, Region};

/// No ring's head and no epoch ever reaches this value.
pub(crate) const STALE: u64 = u64::MAX;
/// The gate of a thread whose annotations nobody needs.
pub(crate) const UNHEARD: *mut () = ptr::null_mut();
/// The gate of a thread that brings every annotation to the listener.
pub(crate) const HEARD: *mut () = ptr::without_provenance_mut(1);

#[repr(C)]
struct Entry {
    time_ns: AtomicU64,
    region: AtomicPtr<Node>,
}

/// The current region of one stack, and a bounded log of earlier ones.
#[repr(align(128))]
pub struct Timeline {
    current: AtomicPtr<Node>,
    /// The value of the watched word at the last logged transition.
    pub(crate) seen: AtomicU64,
    /// [`UNHEARD`], [`HEARD`] or a pointer to the owner's meters. Other threads store only the second.
    pub(crate) gate: AtomicPtr<()>,
    /// How many more of the process's regions the owner has begun than ended.
    process_regions: AtomicU64,
    /// How many entries were ever logged.
    written: AtomicU64,
    /// A power of two.
    capacity: u64,
    /// Mapped at the first entry; pages are touched as the log fills.
    entries: OnceLock<Option<MmapRaw>>,
}

impl Timeline {
    #[cfg(not(loom))]
    pub(crate) const fn new(capacity: u64) -> Self {
        assert!(capacity.is_power_of_two());
        Self {
            current: AtomicPtr::new(ptr::from_ref(Node::root()).cast_mut()),
            seen: AtomicU64::new(STALE),
            gate: AtomicPtr::new(HEARD),
            process_regions: AtomicU64::new(0),
            written: AtomicU64::new(0),
            capacity,
            entries: OnceLock::new(),
        }
    }

    /// The region that is open now. Safe in a signal handler.
    #[inline]
    pub fn current(&self) -> Region {
        // SAFETY: this only ever holds pointers to nodes, which live forever.
        unsafe { &*self.current.load(Acquire) }
    }

    /// Makes the owner log its next transition and choose anew what to watch.
    pub fn refresh(&self) {
        self.seen.store(STALE, Relaxed);
    }

    /// Whether the owner has begun one of the regions that are open in process scope.
    pub fn holds_process_region(&self) -> bool {
        self.process_regions.load(Relaxed) > 0 && crate::process_timeline().current().is_in_region()
    }

    pub(crate) fn note_process_move(&self, from: Region, to: Region) {
        let held = (self.process_regions.load(Relaxed) + to.depth()).saturating_sub(from.depth());
        self.process_regions.store(held.min(to.depth()), Relaxed);
    }

    pub(crate) fn alert(&self) {
        self.gate.store(HEARD, SeqCst);
    }

    /// The region that was open at `time_ns`, or [`Node::unknown`] if the log has moved past it.
    pub fn region_at(&self, time_ns: u64) -> Region {
        let current = self.current();
        let end = self.written.load(Acquire);
        // The slot after the newest entry may be half overwritten.
        let oldest = |written: u64| written.saturating_sub(self.capacity - 1);
        let (mut low, mut high) = (oldest(end), end);
        while low < high {
            let middle = low + (high - low) / 2;
            match self.entry(middle) {
                Some(entry) if entry.time_ns.load(Relaxed) < time_ns => low = middle + 1,
                Some(_) => high = middle,
                None => return Node::unknown(),
            }
        }
        let Some(entry) = self.entry(low).filter(|_| low < end) else { return current };
        // SAFETY: an entry holds null or a pointer to a node, which lives forever.
        let found = unsafe { entry.region.load(Relaxed).as_ref() }.unwrap_or(Node::unknown());
        fence(Acquire);
        // The answer needs the entry before it too: that one proves that none in between is gone.
        match oldest(self.written.load(Relaxed)) {
            oldest if oldest == 0 || low > oldest => found,
            _ => Node::unknown(),
        }
    }

    #[inline]
    pub(crate) fn set(&self, region: Region) {
        self.current.store(ptr::from_ref(region).cast_mut(), Release);
    }

    /// Logs that the current region lasted until `time_ns`. True when readers should catch up.
    #[inline]
    pub(crate) fn log(&self, time_ns: u64) -> bool {
        if self.entries.get().is_none() {
            self.map_entries();
        }
        let index = self.written.load(Relaxed);
        if let Some(entry) = self.entry(index) {
            // A reader that sees the new contents also sees the count that disowns the old ones.
            fence(Release);
            entry.time_ns.store(time_ns, Relaxed);
            entry.region.store(self.current.load(Relaxed), Relaxed);
        }
        self.written.store(index + 1, Release);
        (index + 1) & (self.capacity / 4 - 1) == 0
    }

    /// Empties the log. Only for a forked child, where nothing reads it yet.
    pub(crate) fn forget(&self) {
        self.written.store(0, Relaxed);
        self.refresh();
    }

    #[cold]
    fn map_entries(&self) {
        let _discreet = Discreet::begin();
        let bytes = self.capacity as usize * size_of::<Entry>();
        self.entries.get_or_init(|| MmapOptions::new().len(bytes).map_anon().ok().map(MmapRaw::from));
    }

    #[inline]
    fn entry(&self, index: u64) -> Option<&Entry> {
        let entries = self.entries.get()?.as_ref()?.as_ptr().cast::<Entry>();
        // SAFETY: the page-aligned map holds `capacity` entries, and zeroes are valid atomics.
        Some(unsafe { &*entries.add((index & (self.capacity - 1)) as usize) })
    }
}

#[cfg(loom)]
#[path = "../tests/loom/model.rs"]
mod model;

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use crate::REGION;
    use crate::tree::Key;

    fn numbered(number: u64) -> Region {
        Key { parent: Node::root(), attr: &REGION, name: number.to_string().as_bytes() }.intern().unwrap()
    }

    /// Region `n` is open from just after time `10 n` to time `10 (n + 1)`.
    fn advance(timeline: &Timeline, step: u64) -> bool {
        let wake = timeline.log(10 * (step + 1));
        timeline.set(numbered((step + 1) % 100));
        wake
    }

    #[test]
    fn a_time_finds_the_region_that_was_open() {
        let timeline = Timeline::new(16);
        assert_eq!(timeline.region_at(5), Node::root());
        timeline.set(numbered(0));
        let wakes: Vec<_> = (0..9).filter(|&step| advance(&timeline, step)).collect();
        assert_eq!(wakes, [3, 7]);
        for (time, number) in [(0, 0), (10, 0), (11, 1), (55, 5), (90, 8), (91, 9), (1000, 9)] {
            assert_eq!(timeline.region_at(time), numbered(number), "at {time}");
        }
    }

    #[test]
    fn overwritten_history_is_unknown() {
        let timeline = Timeline::new(16);
        (0..40).for_each(|step| _ = advance(&timeline, step));
        assert_eq!(timeline.region_at(5), Node::unknown());
        assert_eq!(timeline.region_at(255), Node::unknown());
        assert_eq!(timeline.region_at(265), numbered(26));
    }

    #[test]
    fn a_reader_racing_the_writer_is_right_or_says_unknown() {
        let (timeline, steps) = (Timeline::new(8), AtomicU64::new(0));
        timeline.set(numbered(0));
        std::thread::scope(|scope| {
            let reader = scope.spawn(|| {
                for lag in (0..10).cycle().take(200_000) {
                    let step = steps.load(Acquire).saturating_sub(lag);
                    let found = timeline.region_at(10 * step + 5);
                    assert!(found == numbered(step % 100) || found == Node::unknown(), "{step}: {found:?}");
                }
            });
            for step in (0..).take_while(|_| !reader.is_finished()) {
                advance(&timeline, step);
                steps.store(step + 1, Release);
            }
        });
    }
}
