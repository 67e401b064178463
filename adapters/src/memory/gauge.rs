//! A number of live bytes that many threads change, and its peaks.
//!
//! An exact peak needs every change to meet all others in one place. Threads do that until it has cost them a tenth of
//! a second of waiting for each other's cache lines. A thread then keeps up to [`SLACK_BYTES`] to itself, and
//! [`Gauge::blur_bytes`] says how far a peak may be off.

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU32, AtomicUsize};

use calicore_os::{now_ns, thread_id};

const SLACK_BYTES: u64 = 32 << 10;
/// How many changes of all threads may follow another thread's within [`PATIENCE_NS`].
const COLLISIONS: u32 = 1 << 20;
const PATIENCE_NS: u64 = 2_000_000_000;
/// The last watch is shared by all who find no other.
const WATCHES: usize = 16;
const SLOTS: usize = 32;
/// These first slots are for gauges with watches.
const WATCHED_SLOTS: usize = 4;

/// Whether threads must never keep bytes to themselves.
pub static IS_EXACT: AtomicBool = AtomicBool::new(false);
static HANDS: AtomicU32 = AtomicU32::new(0);
/// The threads that keep bytes, and the most that have at once.
static KEEPERS: [AtomicU32; 2] = [const { AtomicU32::new(0) }; 2];

/// The number is the sum of two words, so that the first thread to use it needs no atomic addition.
#[repr(align(128))]
pub struct Gauge {
    owners_bytes: AtomicI64,
    others_bytes: AtomicI64,
    peak: AtomicI64,
    owner: AtomicU32,
    /// A bit for each watch in use.
    watched: AtomicU32,
    is_blurred: AtomicBool,
    slot: usize,
    /// The peak since each was read, that moment included, and its thread.
    watches: Box<[(AtomicI64, AtomicU32)]>,
}

impl Gauge {
    /// One at 0.
    pub fn new(has_watches: bool) -> Self {
        static MADE: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];
        let number = MADE[usize::from(has_watches)].fetch_add(1, Relaxed);
        let (slot, watches) = match has_watches {
            true => (number % WATCHED_SLOTS, WATCHES),
            false => (WATCHED_SLOTS + number % (SLOTS - WATCHED_SLOTS), 0),
        };
        let (owners_bytes, others_bytes, peak, owner, watched, is_blurred) = Default::default();
        let watches = (0..watches).map(|_| Default::default()).collect();
        Self { owners_bytes, others_bytes, peak, owner, watched, is_blurred, slot, watches }
    }

    /// The most that it has been since [`restart`](Self::restart).
    pub fn peak_bytes(&self) -> u64 {
        self.peak.load(Relaxed).max(self.bytes()).max(0) as u64
    }

    /// Forgets its peaks.
    pub fn restart(&self) {
        self.peak.store(self.bytes(), Relaxed);
        self.watches.iter().for_each(|(peak, _)| peak.store(self.bytes(), Relaxed));
    }

    /// How far its peaks may be off; 0 if they are exact.
    pub fn blur_bytes(&self) -> u64 {
        let keepers = if self.is_blurred.load(Relaxed) { KEEPERS[1].load(Relaxed) } else { 0 };
        2 * SLACK_BYTES * u64::from(keepers)
    }

    /// For each watch that has one thread: that thread, and the peak that it has yet to read.
    pub fn unread(&self) -> impl Iterator<Item = (u32, u64)> {
        let used = self.watched.load(Relaxed);
        let watches = self.watches.iter().take(WATCHES - 1).enumerate();
        watches.filter(move |(index, _)| used >> index & 1 != 0).map(|(_, (peak, thread))| {
            (thread.load(Relaxed), peak.load(Relaxed).max(self.bytes()).max(0) as u64)
        })
    }

    /// For a thread without a [`Hand`].
    pub fn add(&self, bytes: i64) {
        self.note(self.change(u32::MAX, bytes) + bytes.max(0));
    }

    #[inline(always)]
    fn bytes(&self) -> i64 {
        self.owners_bytes.load(Relaxed) + self.others_bytes.load(Relaxed)
    }

    /// Gives the number before. Two threads that add at one moment may miss each other, but a later release sees both.
    #[inline(always)]
    fn change(&self, hand: u32, bytes: i64) -> i64 {
        let owners = self.owners_bytes.load(Relaxed);
        if self.owner.load(Relaxed) == hand {
            self.owners_bytes.store(owners + bytes, Relaxed);
            return owners + self.others_bytes.load(Relaxed);
        }
        // A thread may be switched out between the two words, and the lower one makes up no peak.
        self.others_bytes.fetch_add(bytes, Relaxed) + owners.min(self.owners_bytes.load(Relaxed))
    }

    #[inline(always)]
    fn note(&self, bytes: i64) {
        raise(&self.peak, bytes);
        let mut used = self.watched.load(Relaxed);
        while used != 0 {
            raise(&self.watches[used.trailing_zeros() as usize].0, bytes);
            used &= used - 1;
        }
    }
}

#[inline(always)]
fn raise(peak: &AtomicI64, bytes: i64) {
    if bytes > peak.load(Relaxed) {
        peak.fetch_max(bytes, Relaxed);
    }
}

/// One thread's view of a gauge's peaks.
pub struct Watch {
    gauge: &'static Gauge,
    index: usize,
    /// The number at the last reading.
    floor: i64,
}

impl Watch {
    /// For the calling thread, from now on or `since_restart`. The gauge has watches.
    pub fn new(gauge: &'static Gauge, since_restart: bool) -> Self {
        let free = |used: u32| (used.trailing_ones() as usize).min(WATCHES - 1);
        let (Ok(used) | Err(used)) =
            gauge.watched.fetch_update(Relaxed, Relaxed, |used| Some(used | 1 << free(used)));
        let (peak, thread) = &gauge.watches[free(used)];
        let floor = if since_restart { gauge.peak_bytes() as i64 } else { gauge.bytes() };
        peak.store(if free(used) < WATCHES - 1 { floor } else { 0 }, Relaxed);
        thread.store(thread_id(), Relaxed);
        Self { gauge, index: free(used), floor }
    }

    /// The peak since the last call, and the number now. It writes no shared memory unless the gauge has changed.
    #[inline]
    pub fn read(&mut self, hand: Option<&Hand>) -> [u64; 2] {
        let (told, (cell, _)) = (self.gauge.bytes(), &self.gauge.watches[self.index]);
        let noted = if cell.load(Relaxed) == told { told } else { cell.swap(told, Relaxed) };
        let (mut peak, mut now) = (noted.max(self.floor), told);
        if let Some(slot) = hand.map(|hand| hand.slot(self.gauge)).filter(|slot| slot.is_of(self.gauge)) {
            let kept_peak = told + slot.kept_peak.replace(slot.kept.get());
            raise(&self.gauge.peak, kept_peak);
            (peak, now) = (peak.max(kept_peak).max(slot.seen.replace(0)), told + slot.kept.get());
        }
        self.floor = now;
        // What this thread has seen may be from before a restart.
        [peak.min(self.gauge.peak.load(Relaxed)).max(now), now].map(|bytes| bytes.max(0) as u64)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if self.index < WATCHES - 1 {
            self.gauge.watched.fetch_and(!(1 << self.index), Relaxed);
        }
    }
}

/// What one thread at a time changes gauges with.
pub struct Hand {
    number: u32,
    is_keeping: Cell<bool>,
    /// How often it has found another thread's change, and since when.
    collisions: Cell<u32>,
    since_ns: Cell<u64>,
    slots: [Slot; SLOTS],
}

#[derive(Default)]
struct Slot {
    gauge: Cell<Option<&'static Gauge>>,
    /// What the gauge has not been told, and the most that this has been.
    kept: Cell<i64>,
    kept_peak: Cell<i64>,
    /// What this thread left the gauge at.
    left: Cell<i64>,
    /// The most that it has found since it read its watch.
    seen: Cell<i64>,
}

impl Slot {
    #[inline(always)]
    fn is_of(&self, gauge: &Gauge) -> bool {
        self.gauge.get().is_some_and(|known| ptr::eq(known, gauge))
    }
}

impl Hand {
    /// One that no thread has taken up yet.
    #[allow(clippy::new_without_default, reason = "each is another")]
    pub fn new() -> Self {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let (is_keeping, collisions, since_ns, slots) = Default::default();
        Self { number: MADE.fetch_add(1, Relaxed) + 1, is_keeping, collisions, since_ns, slots }
    }

    /// A thread starts to use it.
    pub fn take_up(&self) {
        HANDS.fetch_add(1, Relaxed);
        self.collisions.set(0);
    }

    /// Its thread ends.
    pub fn lay_down(&self) {
        self.settle();
        self.slots.iter().for_each(|slot| slot.gauge.set(None));
        HANDS.fetch_sub(1, Relaxed);
        KEEPERS[0].fetch_sub(self.is_keeping.take().into(), Relaxed);
    }

    /// Tells the gauges all that it has kept.
    pub fn settle(&self) {
        self.slots.iter().for_each(|slot| self.empty(slot));
    }

    /// Changes `gauge` by `bytes`.
    #[inline(always)]
    pub fn add(&self, gauge: &'static Gauge, bytes: i64) {
        // Alone with the gauge, it has no collisions to count, and no shared watch to make up for.
        let is_alone = gauge.owner.load(Relaxed) == self.number
            && gauge.others_bytes.load(Relaxed) == 0
            && gauge.watched.load(Relaxed) >> (WATCHES - 1) == 0;
        if !is_alone || self.is_keeping.get() {
            return self.add_among_others(gauge, bytes);
        }
        let before = gauge.owners_bytes.load(Relaxed);
        gauge.owners_bytes.store(before + bytes, Relaxed);
        // What it was before a release has been noted, or is a watch's floor.
        if bytes > 0 {
            gauge.note(before + bytes);
        }
    }

    #[inline(never)]
    fn add_among_others(&self, gauge: &'static Gauge, bytes: i64) {
        let slot = self.slot(gauge);
        if !slot.is_of(gauge) {
            self.turn(slot, gauge);
        }
        if !self.is_keeping.get() {
            return self.tell(slot, gauge, bytes, bytes.max(0));
        }
        let kept = slot.kept.get() + bytes;
        slot.kept.set(kept);
        slot.kept_peak.set(slot.kept_peak.get().max(kept));
        if kept.unsigned_abs() > SLACK_BYTES {
            self.empty(slot);
        }
    }

    #[inline(always)]
    fn slot(&self, gauge: &Gauge) -> &Slot {
        &self.slots[gauge.slot % SLOTS]
    }

    #[inline(always)]
    fn tell(&self, slot: &Slot, gauge: &Gauge, bytes: i64, peak: i64) {
        let before = gauge.change(self.number, bytes);
        gauge.note(before + peak);
        slot.seen.set(slot.seen.get().max(before + peak));
        // Threads that keep their changes can no longer be met.
        let has_keepers = || gauge.is_blurred.load(Relaxed) && KEEPERS[0].load(Relaxed) > 0;
        if slot.left.replace(before + bytes) != before || has_keepers() {
            self.collide();
        }
    }

    #[inline(never)]
    fn empty(&self, slot: &Slot) {
        let (kept, peak) = (slot.kept.take(), slot.kept_peak.take());
        if let Some(gauge) = slot.gauge.get().filter(|_| (kept, peak) != (0, 0)) {
            self.tell(slot, gauge, kept, peak);
        }
    }

    #[inline(never)]
    fn turn(&self, slot: &Slot, gauge: &'static Gauge) {
        self.empty(slot);
        slot.gauge.set(Some(gauge));
        slot.left.set(gauge.bytes());
        slot.seen.set(0);
        if gauge.owner.load(Relaxed) == 0 {
            _ = gauge.owner.compare_exchange(0, self.number, Relaxed, Relaxed);
        }
        if self.is_keeping.get() && !gauge.is_blurred.load(Relaxed) {
            gauge.is_blurred.store(true, Relaxed);
        }
    }

    #[inline(never)]
    fn collide(&self) {
        let collisions = self.collisions.replace(self.collisions.get() + 1);
        if collisions == 0 {
            self.since_ns.set(now_ns());
        } else if collisions.saturating_mul(HANDS.load(Relaxed).max(1)) >= COLLISIONS {
            self.collisions.set(0);
            let is_costly = now_ns() - self.since_ns.get() < PATIENCE_NS;
            if is_costly && !IS_EXACT.load(Relaxed) {
                self.start_keeping();
            }
        }
    }

    fn start_keeping(&self) {
        if !self.is_keeping.replace(true) {
            KEEPERS[1].fetch_max(KEEPERS[0].fetch_add(1, Relaxed) + 1, Relaxed);
            let gauges = self.slots.iter().filter_map(|slot| slot.gauge.get());
            gauges.for_each(|gauge| gauge.is_blurred.store(true, Relaxed));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gauge() -> &'static Gauge {
        Box::leak(Box::new(Gauge::new(true)))
    }

    #[test]
    fn each_watch_has_the_peak_since_its_own_reading() {
        let (gauge, hands) = (gauge(), [Hand::new(), Hand::new()]);
        let mut watches: Vec<_> = (0..WATCHES + 1).map(|_| Watch::new(gauge, false)).collect();
        [(0, 100), (1, 50), (1, -100), (0, 7)]
            .into_iter()
            .for_each(|(hand, bytes)| hands[hand].add(gauge, bytes));
        assert_eq!([watches[0].read(None), watches[0].read(None)], [[150, 57], [57, 57]]);
        gauge.add(-57);
        assert_eq!([watches[0].read(None), watches[1].read(None)], [[57, 0], [150, 0]]);
        // Of two that share a watch, the later still has what its own thread saw.
        assert_eq!(watches[WATCHES - 1].read(None), [150, 0]);
        assert_eq!(watches[WATCHES].read(Some(&hands[1])), [150, 0]);
        assert_eq!((gauge.peak_bytes(), gauge.blur_bytes()), (150, 0));
    }

    #[test]
    fn threads_that_keep_bytes_stay_within_the_blur_and_settle_exactly() {
        let (gauge, hands) = (gauge(), [(); 8].map(|()| Hand::new()));
        hands.iter().for_each(Hand::start_keeping);
        let (mut truth, mut peak, mut random) = (1 << 24, 1 << 24, 1_u64);
        gauge.add(truth);
        for _ in 0..100_000 {
            random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let bytes = (random >> 40) as i64 % 8001 - 4000;
            hands[(random >> 33) as usize % 8].add(gauge, bytes);
            truth += bytes;
            peak = peak.max(truth);
        }
        hands.iter().for_each(Hand::settle);
        assert_eq!(gauge.bytes(), truth);
        assert!(gauge.peak_bytes().abs_diff(peak as u64) <= gauge.blur_bytes());
    }
}
