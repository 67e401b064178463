//! Each channel's ledger and accounts, and the rows that they make.
//!
//! Blocks outlive channels, so what a site points to is never freed. The lock is taken with signals blocked, and on
//! a thread's first allocation in a region only.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};
use std::sync::{Arc, Mutex, Weak};

use calicore_adapters::memory::gauge::Gauge;
use calicore_regions::{Entry, Node, REGION, Region, annotated, process_timeline, timelines};
use foldhash::HashMap;

use super::labels::Labels;
use super::names::names;
use super::seat::Spare;
use super::{Plan, heap};
use crate::on_request::shown;
use crate::record::{self, Feed, Spec};

static SHARED: AtomicPtr<Shared> = AtomicPtr::new(ptr::null_mut());
/// The running channels that count the heap.
static HEAP: AtomicPtr<Group> = AtomicPtr::new(ptr::null_mut());
/// Whether any channel has followed blocks.
pub static IS_TRACKING: AtomicBool = AtomicBool::new(false);

/// All that has a lock. A forked child leaves its parent's alone.
pub struct Shared {
    process: u32,
    pub books: Mutex<Books>,
    pub labels: Labels,
    pub spare_seats: Mutex<Vec<Spare>>,
}

pub fn exist() -> bool {
    !SHARED.load(Acquire).is_null()
}

/// Makes this process's books, and says whether they are new. The caller holds the process's lock.
pub fn open() -> bool {
    let process = std::process::id();
    let is_new = !exist() || shared().process != process;
    if is_new {
        let (books, labels, spare_seats) = Default::default();
        SHARED.store(Box::leak(Box::new(Shared { process, books, labels, spare_seats })), Release);
    }
    is_new
}

/// Only after [`open`].
pub fn shared() -> &'static Shared {
    // SAFETY: it is null, or leaked.
    unsafe { SHARED.load(Acquire).as_ref() }.expect("the books are open")
}

#[inline(always)]
pub fn heap_group() -> Option<&'static Group> {
    // SAFETY: it is null, or leaked.
    unsafe { HEAP.load(Acquire).as_ref() }
}

/// One channel's live bytes.
pub struct Ledger {
    pub total: Gauge,
    pub channel: u64,
    pub plan: Plan,
}

impl Ledger {
    /// Whether it misses blocks that it has asked for, so that its sums would be wrong.
    #[inline]
    pub fn is_blind(&self) -> bool {
        self.plan.heap && heap::is_unseen()
    }
}

/// Some channels. There is one for each combination, so its address stands for them.
pub struct Group {
    pub ledgers: Vec<&'static Ledger>,
    pub needs_labels: bool,
}

impl Group {
    pub fn has(&self, ledger: &Ledger) -> bool {
        self.ledgers.iter().any(|known| ptr::eq(*known, ledger))
    }
}

/// What one thread has allocated in one region, for one channel. Only that thread adds to it.
#[repr(align(64))]
pub struct Charge {
    pub ledger: &'static Ledger,
    /// The live bytes of that region, from all threads.
    pub tally: Option<&'static Gauge>,
    count: AtomicU64,
    bytes: AtomicU64,
    most_bytes: AtomicU64,
}

impl Charge {
    #[inline(always)]
    pub fn count(&self, bytes: u64) {
        self.count.store(self.count.load(Relaxed) + 1, Relaxed);
        self.bytes.store(self.bytes.load(Relaxed).wrapping_add(bytes), Relaxed);
        if bytes > self.most_bytes.load(Relaxed) {
            self.most_bytes.store(bytes, Relaxed);
        }
    }
}

#[derive(Default)]
pub struct Books {
    books: Vec<Book>,
    groups: Vec<&'static Group>,
}

struct Book {
    spec: Weak<Spec>,
    ledger: &'static Ledger,
    is_running: bool,
    /// The birth of the pool that the accounts go with.
    born_ticks: u64,
    /// The rows for the pool before, which a clearing flush reads after the threads have moved on.
    earlier: Vec<Vec<Entry>>,
    accounts: Vec<Account>,
    by_stacks: HashMap<[Region; 2], usize>,
}

struct Account {
    /// The thread's regions, and the process's.
    stacks: [Region; 2],
    tally: &'static Gauge,
    /// Each with its count and its bytes at the last clear.
    charges: Vec<(&'static Charge, [u64; 2])>,
    /// A high-water mark that no record had yet, as the region was open.
    open_peak: Option<u64>,
}

impl Books {
    /// `started` are all running channels that follow blocks.
    pub fn follow(&mut self, started: &[&Feed]) {
        for book in &mut self.books {
            if book.is_running && !started.iter().any(|feed| book.is_of(feed)) {
                book.note_open_peaks();
                book.is_running = false;
            }
        }
        for feed in started {
            let book = self.book(feed);
            if !std::mem::replace(&mut book.is_running, true) {
                book.ledger.total.restart();
            }
        }
        self.books.retain(|book| book.spec.strong_count() > 0);
        let books = &self.books;
        let is_open = |ledger: &&Ledger| books.iter().any(|book| ptr::eq(book.ledger, *ledger));
        self.groups.retain(|group| group.ledgers.iter().all(is_open));
        let heap = self.running(|ledger| ledger.plan.heap);
        HEAP.store(heap.map_or(ptr::null_mut(), |group| ptr::from_ref(group).cast_mut()), Release);
        IS_TRACKING.fetch_or(!started.is_empty(), Relaxed);
    }

    /// The running channels that `chosen` takes, if there are any.
    pub fn running(&mut self, chosen: impl Fn(&Ledger) -> bool) -> Option<&'static Group> {
        let running = self.books.iter().filter(|book| book.is_running && chosen(book.ledger));
        let ledgers: Vec<_> = running.map(|book| book.ledger).collect();
        let is_same = |group: &&Group| {
            group.ledgers.len() == ledgers.len() && ledgers.iter().all(|ledger| group.has(ledger))
        };
        self.groups.iter().copied().find(is_same).or_else(|| {
            let needs_labels = ledgers.first().map(|_| ledgers.iter().any(|it| it.plan.needs_labels()))?;
            self.groups.push(Box::leak(Box::new(Group { ledgers, needs_labels })));
            self.groups.last().copied()
        })
    }

    pub fn ledger(&mut self, feed: &Feed) -> &'static Ledger {
        self.book(feed).ledger
    }

    /// New ones, for the calling thread under `stacks`.
    pub fn charges(&mut self, group: &Group, stacks: [Region; 2]) -> &'static [Charge] {
        let mut books: Vec<_> = self.books.iter_mut().filter(|book| group.has(book.ledger)).collect();
        let charge = |book: &mut &mut Book| {
            let tally = book.ledger.plan.stats.then(|| book.account(stacks).tally);
            let (count, bytes, most_bytes) = Default::default();
            Charge { ledger: book.ledger, tally, count, bytes, most_bytes }
        };
        let charges: &[Charge] = Vec::leak(books.iter_mut().map(charge).collect());
        for (book, charge) in books.into_iter().zip(charges).filter(|(_, charge)| charge.tally.is_some()) {
            book.account(stacks).charges.push((charge, [0; 2]));
        }
        charges
    }

    pub fn rows(&mut self, feed: &Feed) -> (&'static Ledger, Vec<Vec<Entry>>) {
        let book = self.book(feed);
        let is_current = book.born_ticks == feed.pool.born_ticks;
        (book.ledger, if is_current { book.rows(false) } else { book.earlier.clone() })
    }

    /// Finds or makes it, and catches up with a clear.
    fn book(&mut self, feed: &Feed) -> &mut Book {
        let born_ticks = feed.pool.born_ticks;
        let index = self.books.iter().position(|book| book.is_of(feed)).unwrap_or_else(|| {
            let (channel, plan) = (feed.spec.id, super::plan_of(feed).unwrap_or_default());
            let ledger = Box::leak(Box::new(Ledger { total: Gauge::new(true), channel, plan }));
            let (spec, (is_running, earlier, accounts, by_stacks)) =
                (Arc::downgrade(&feed.spec), Default::default());
            self.books.push(Book { spec, ledger, is_running, born_ticks, earlier, accounts, by_stacks });
            self.books.len() - 1
        });
        let book = &mut self.books[index];
        if born_ticks > book.born_ticks {
            (book.earlier, book.born_ticks) = (book.rows(true), born_ticks);
            book.ledger.total.restart();
        }
        book
    }
}

impl Book {
    fn is_of(&self, feed: &Feed) -> bool {
        ptr::eq(self.spec.as_ptr(), Arc::as_ptr(&feed.spec))
    }

    fn account(&mut self, [own, shared]: [Region; 2]) -> &mut Account {
        let own = self.spec.upgrade().map_or(own, |spec| shown(&spec.plan, own));
        let stacks = [own, shared].map(|top| top.regions().next().unwrap_or(Node::root()));
        let index = *self.by_stacks.entry(stacks).or_insert_with(|| {
            let tally = Box::leak(Box::new(Gauge::new(false)));
            self.accounts.push(Account { stacks, tally, charges: Vec::new(), open_peak: None });
            self.accounts.len() - 1
        });
        &mut self.accounts[index]
    }

    /// Gives each thread's open region the peak since its last record. Without such threads, the main thread's has all.
    fn note_open_peaks(&mut self) {
        let adds_up = self.spec.upgrade().is_some_and(|spec| spec.plan.aggregate.is_some());
        if !(self.is_running && self.ledger.plan.peak && adds_up) {
            return;
        }
        let (total, timelines) = (&self.ledger.total, timelines());
        let stacks_of = |(thread, peak)| {
            let (_, timeline) = timelines.iter().find(|(id, _)| *id == thread)?;
            Some(([timeline.current(), process_timeline().current()], peak))
        };
        let mut peaks: Vec<_> = total.unread().filter_map(stacks_of).collect();
        if peaks.is_empty() || !annotated() {
            let peak = total.peak_bytes();
            peaks.push(stacks_of((std::process::id(), peak)).unwrap_or(([Node::root(); 2], peak)));
        }
        for (stacks, peak) in peaks {
            let account = self.account(stacks);
            account.open_peak = account.open_peak.max(Some(peak));
        }
    }

    fn rows(&mut self, clears: bool) -> Vec<Vec<Entry>> {
        self.note_open_peaks();
        let rank = self.spec.upgrade().and_then(|spec| spec.plan.mpi.as_ref().and_then(|_| record::rank()));
        self.accounts.iter_mut().filter_map(|account| account.row(rank, clears)).collect()
    }
}

impl Account {
    fn row(&mut self, rank: Option<Entry>, clears: bool) -> Option<Vec<Entry>> {
        let names = names()?;
        let (mut count, mut bytes, mut most_bytes) = (0, 0, 0);
        for (charge, before) in &mut self.charges {
            let now = [charge.count.load(Relaxed), charge.bytes.load(Relaxed)];
            count += now[0] - before[0];
            bytes += u128::from(now[1].wrapping_sub(before[1]));
            most_bytes = most_bytes.max(charge.most_bytes.load(Relaxed));
            if clears {
                *before = now;
                charge.most_bytes.store(0, Relaxed);
            }
        }
        let mut values = Vec::from_iter(self.open_peak.map(|peak| (names.most_peak, peak)));
        if count > 0 {
            values.extend([
                (names.tally, self.tally.peak_bytes()),
                (names.count, count),
                (names.most_size, most_bytes),
                (names.mean_size, (bytes / u128::from(count)) as u64),
            ]);
        }
        if clears {
            self.tally.restart();
            self.open_peak = None;
        }
        let paths = self.stacks.into_iter().filter(|top| top.parent().is_some()).map(Entry::path);
        // Reports leave out what is in no region, which here would be everything.
        let paths = paths.chain((!annotated()).then(|| Entry { attr: &REGION, ..Entry::path(Node::root()) }));
        let entries = values.iter().map(|&(attr, bits)| Entry { attr, bits });
        (!values.is_empty()).then(|| paths.chain(rank).chain(entries).collect())
    }
}
