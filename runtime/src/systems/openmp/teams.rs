//! What the threads of a team tell each other.
//!
//! A worker learns that its last barrier has ended only when it is needed again, or at shutdown. So it shows in its
//! [`Seat`] since when it waits, and the thread that formed the team records that wait. Nothing is then left for a stop,
//! a flush or a crash to miss.
//!
//! Seats and teams are used again and never freed, so a stale pointer to one is harmless. In a team that repeats, each
//! thread writes only to its own cache lines.

use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU32, AtomicU64, AtomicUsize};

use calicore_adapters::openmp::Wait;
use calicore_os::Discreet;
use calicore_regions::Entry;

/// An entry of the context that a team inherits, and the id of the channel that sees it.
pub type Heirloom = (u64, Entry);

/// What a worker shows to the thread that formed its team.
#[derive(Default)]
#[repr(align(128))]
pub struct Seat {
    /// The word of its team.
    team: AtomicU64,
    /// The ticks at its last record in a barrier, or 0.
    since: AtomicU64,
    /// The ticks at which it reached the team's last barrier, or 0 if it has recorded that itself.
    arrival: AtomicU64,
    wait: AtomicU8,
    /// One more than its CPU, or 0.
    processor: AtomicU32,
    pthread: AtomicU64,
}

/// A worker in the last barrier of its team.
pub struct Waiter {
    pub index: u32,
    pub wait: Wait,
    pub since: u64,
    pub arrival: Option<u64>,
    pub processor: Option<u32>,
    pub pthread: u64,
}

// The runtime's barriers order these accesses.
impl Seat {
    /// Gives it to the calling thread.
    pub fn take(&self, processor: Option<u32>) {
        self.team.store(0, Relaxed);
        self.processor.store(processor.map_or(0, |cpu| cpu + 1), Relaxed);
        // SAFETY: the call has no preconditions.
        self.pthread.store(unsafe { libc::pthread_self() }, Relaxed);
    }

    pub fn processor(&self) -> Option<u32> {
        self.processor.load(Relaxed).checked_sub(1)
    }

    pub fn arrive(&self, ticks: Option<u64>) {
        self.arrival.store(ticks.unwrap_or(0), Relaxed);
    }

    pub fn wait(&self, wait: Wait, since_ticks: u64) {
        self.wait.store(wait.0, Relaxed);
        self.since.store(since_ticks, Relaxed);
    }
}

/// One level of nesting of one thread's teams.
#[derive(Default)]
#[repr(align(128))]
pub struct Team {
    /// By index. Outgrown tables stay, and take less room together than the last.
    seats: Shelf<AtomicPtr<Seat>>,
    /// Three words for each [`Heirloom`].
    context: Shelf<[AtomicU64; 3]>,
    heirlooms: AtomicUsize,
}

impl Team {
    /// What the runtime keeps for it.
    pub fn word(&'static self) -> u64 {
        ptr::from_ref(self).expose_provenance() as u64
    }

    /// # Safety
    /// `word` is 0 or from [`word`](Self::word).
    pub unsafe fn from_word(word: u64) -> Option<&'static Self> {
        // SAFETY: the caller's promise, and teams are never freed.
        unsafe { ptr::with_exposed_provenance::<Self>(word as usize).as_ref() }
    }

    /// Prepares it for at most `threads`, which inherit `context`. Only its owner may, before the workers start.
    pub fn open(&self, threads: u32, context: &[Heirloom]) {
        // No machine runs more, though a program may ask for them.
        self.seats.reserve(threads.min(1 << 16) as usize);
        for (words, (channel, entry)) in self.context.reserve(context.len()).iter().zip(context) {
            for (word, value) in words.iter().zip([*channel, entry.attr.id(), entry.bits]) {
                if word.load(Relaxed) != value {
                    word.store(value, Relaxed);
                }
            }
        }
        if self.heirlooms.load(Relaxed) != context.len() {
            self.heirlooms.store(context.len(), Relaxed);
        }
    }

    pub fn context(&self) -> impl Iterator<Item = Heirloom> {
        self.context.get().iter().take(self.heirlooms.load(Relaxed)).filter_map(|words| {
            let [channel, attr, bits] = words.each_ref().map(|word| word.load(Relaxed));
            Some((channel, Entry::from_words(attr, bits)?))
        })
    }

    pub fn join(&'static self, index: u32, seat: &'static Seat) {
        seat.team.store(self.word(), Relaxed);
        seat.since.store(0, Relaxed);
        let seat = ptr::from_ref(seat).cast_mut();
        if let Some(place) = self.seats.get().get(index as usize).filter(|place| place.load(Relaxed) != seat)
        {
            place.store(seat, Release);
        }
    }

    /// The workers of a team of `size`, once all have reached its last barrier.
    pub fn waiters(&'static self, size: u32) -> impl Iterator<Item = Waiter> {
        (0..size).zip(self.seats.get()).skip(1).filter_map(|(index, place)| {
            // SAFETY: this is null or a seat, which is never freed.
            let seat = unsafe { place.load(Acquire).as_ref() }?;
            let since = seat.since.load(Relaxed);
            (seat.team.load(Relaxed) == self.word() && since != 0).then(|| Waiter {
                index,
                wait: Wait(seat.wait.load(Relaxed)),
                since,
                arrival: Some(seat.arrival.load(Relaxed)).filter(|&ticks| ticks != 0),
                processor: seat.processor(),
                pthread: seat.pthread.load(Relaxed),
            })
        })
    }
}

/// A table that one thread enlarges while others may read it.
#[derive(Default)]
struct Shelf<T: 'static>(AtomicPtr<&'static [T]>);

impl<T: Default> Shelf<T> {
    fn get(&self) -> &'static [T] {
        // SAFETY: this is null, or what `reserve` has leaked.
        unsafe { self.0.load(Acquire).as_ref() }.copied().unwrap_or_default()
    }

    /// A larger table starts empty.
    fn reserve(&self, length: usize) -> &'static [T] {
        if self.get().len() < length {
            let _discreet = Discreet::begin();
            let table: &[T] = Vec::from_iter((0..length.next_power_of_two()).map(|_| T::default())).leak();
            self.0.store(Box::into_raw(Box::new(table)), Release);
        }
        self.get()
    }
}

/// Values that threads take and give back. It has no lock, which a fork could leave held.
pub struct Depot<T: 'static>(AtomicPtr<Loan<T>>);

pub struct Loan<T: 'static> {
    /// Only the thread that has taken it may use what is not `Sync` in it.
    pub value: T,
    is_taken: AtomicBool,
    next: AtomicPtr<Self>,
}

impl<T: Default> Depot<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    /// One that was given back, as it was left, or a new one.
    pub fn take(&self) -> &'static Loan<T> {
        let follow = |link: &AtomicPtr<Loan<T>>| -> Option<&'static Loan<T>> {
            // SAFETY: each link is null or a loan that was leaked below.
            unsafe { link.load(Acquire).as_ref() }
        };
        let mut all = std::iter::successors(follow(&self.0), |loan| follow(&loan.next));
        all.find(|loan| !loan.is_taken.load(Relaxed) && !loan.is_taken.swap(true, Acquire)).unwrap_or_else(
            || {
                let _discreet = Discreet::begin();
                let loan = Loan { value: T::default(), is_taken: true.into(), next: AtomicPtr::default() };
                let loan: &'static Loan<T> = Box::leak(Box::new(loan));
                loan.next.store(self.0.swap(ptr::from_ref(loan).cast_mut(), AcqRel), Release);
                loan
            },
        )
    }
}

impl<T> Loan<T> {
    pub fn give_back(&self) {
        self.is_taken.store(false, Release);
    }
}
