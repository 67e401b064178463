//! What a thread that allocates keeps, whether or not it annotates. The next thread takes over that of one that has ended.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32};

use calicore_adapters::memory::gauge::Hand;
use calicore_adapters::memory::{SPARSE_PART, Sparse, blocks, with_thread_word};
use calicore_os::{ExitKey, lock};
use calicore_regions::{Region, is_ignored};
use foldhash::HashMap;

use super::books::{self, Charge, Group};
use crate::entry::discreetly;

/// In place of a seat: the thread has given its own up.
const ENDED: *const () = ptr::without_provenance(1);

/// By number.
static SITES: Sparse<AtomicPtr<Site>, { blocks::OWNERS as usize / SPARSE_PART }> = Sparse::new();

/// Who is charged for the blocks of one thread under one stack of regions.
pub struct Site {
    pub number: u32,
    pub group: &'static Group,
    charges: &'static [Charge],
}

impl Site {
    #[inline(always)]
    pub fn with_number(number: u32) -> Option<&'static Self> {
        // SAFETY: it is null, or leaked.
        unsafe { SITES.get(number as usize)?.load(Acquire).as_ref() }
    }

    /// Only with the seat that it belongs to.
    #[inline(always)]
    pub fn charge(&self, seat: &Seat, bytes: usize) {
        for charge in self.charges {
            charge.count(bytes as u64);
            seat.hand.add(&charge.ledger.total, bytes as i64);
            if let Some(tally) = charge.tally {
                seat.hand.add(tally, bytes as i64);
            }
        }
    }

    /// On any thread.
    #[inline(always)]
    pub fn credit(&self, bytes: usize) {
        let Some(seat) = Seat::get() else { return self.credit_without_seat(bytes) };
        // In the opposite order, so that a region never has more than all have.
        for charge in self.charges {
            if let Some(tally) = charge.tally {
                seat.hand.add(tally, -(bytes as i64));
            }
            seat.hand.add(&charge.ledger.total, -(bytes as i64));
        }
    }

    #[cold]
    fn credit_without_seat(&self, bytes: usize) {
        let gauges =
            self.charges.iter().flat_map(|charge| charge.tally.into_iter().chain([&charge.ledger.total]));
        gauges.for_each(|gauge| gauge.add(-(bytes as i64)));
    }
}

/// The address of a group, and the stacks.
type Key = (usize, Region, Region);

#[repr(align(128))]
pub struct Seat {
    /// Whether the thread is inside the allocator.
    pub is_busy: Cell<bool>,
    last: Cell<Option<(Key, &'static Site)>>,
    pub hand: Hand,
    sites: RefCell<HashMap<Key, &'static Site>>,
    /// Rounds of key destructors to sit out, so that the program's own still count.
    reprieves: Cell<u8>,
}

/// A seat between two threads.
pub struct Spare(&'static Seat);

// SAFETY: the thread that had the seat no longer reaches it.
unsafe impl Send for Spare {}

impl Seat {
    /// The calling thread's, if it has one.
    #[inline(always)]
    pub fn current() -> Option<&'static Self> {
        let word = with_thread_word(Cell::get);
        // SAFETY: any other value is a leaked seat that only this thread has.
        (word.addr() > ENDED.addr()).then(|| unsafe { &*word.cast() })
    }

    /// The same, but a thread of the program gets one.
    #[inline(always)]
    pub fn get() -> Option<&'static Self> {
        Self::current().or_else(Self::take)
    }

    #[cold]
    #[inline(never)]
    fn take() -> Option<&'static Self> {
        if is_ignored() || with_thread_word(Cell::get) == ENDED {
            return None;
        }
        discreetly(|| {
            let spare = lock(&books::shared().spare_seats).pop();
            let seat = spare.map_or_else(
                || {
                    let (is_busy, last, sites, reprieves) = Default::default();
                    &*Box::leak(Box::new(Self { is_busy, last, hand: Hand::new(), sites, reprieves }))
                },
                |Spare(seat)| seat,
            );
            seat.is_busy.set(false);
            seat.reprieves.set(2);
            seat.hand.take_up();
            seat.leave_at_exit();
            with_thread_word(|word| word.set(ptr::from_ref(seat).cast()));
            seat
        })
    }

    /// `None` past the limit.
    #[inline(always)]
    pub fn site(&self, group: &'static Group, [own, shared]: [Region; 2]) -> Option<&'static Site> {
        let key = (ptr::from_ref(group).addr(), own, shared);
        match self.last.get() {
            Some(((last, a, b), site)) if last == key.0 && ptr::eq(a, own) && ptr::eq(b, shared) => {
                Some(site)
            }
            _ => self.other_site(group, key),
        }
    }

    #[inline(never)]
    fn other_site(&self, group: &'static Group, key: Key) -> Option<&'static Site> {
        let known = self.sites.try_borrow().ok()?.get(&key).copied();
        let site = known.or_else(|| {
            discreetly(|| {
                static MADE: AtomicU32 = AtomicU32::new(1);
                let next = |number| Some(number + 1).filter(|_| number < blocks::OWNERS);
                let number = MADE.fetch_update(Relaxed, Relaxed, next).ok()?;
                let place = SITES.make(number as usize)?;
                let charges = lock(&books::shared().books).charges(group, [key.1, key.2]);
                let site: &Site = Box::leak(Box::new(Site { number, group, charges }));
                place.store(ptr::from_ref(site).cast_mut(), Release);
                self.sites.borrow_mut().insert(key, site);
                Some(site)
            })?
        })?;
        self.last.set(Some((key, site)));
        Some(site)
    }

    fn leave_at_exit(&'static self) {
        if let Some(key) = exit_key() {
            // SAFETY: `leave` does not use the pointer.
            unsafe { key.set(ptr::from_ref(self).cast()) };
        }
    }
}

/// The first call is made under the process's lock, so that no `fork` finds it half done.
pub fn exit_key() -> Option<ExitKey> {
    static KEY: OnceLock<Option<ExitKey>> = OnceLock::new();
    *KEY.get_or_init(|| ExitKey::new(leave))
}

extern "C" fn leave(_: *mut c_void) {
    let Some(seat) = Seat::current() else { return };
    if let Some(left) = seat.reprieves.get().checked_sub(1) {
        seat.reprieves.set(left);
        return seat.leave_at_exit();
    }
    discreetly(|| {
        with_thread_word(|word| word.set(ENDED));
        seat.hand.lay_down();
        lock(&books::shared().spare_seats).push(Spare(seat));
    });
}

/// Makes the sums show all of the calling thread's blocks.
pub fn settle() {
    Seat::current().into_iter().for_each(|seat| seat.hand.settle());
}
