//! One thread's accumulators for one channel.
//!
//! Only the owner writes a row, with plain stores to atomic words, so a flush reads them from any
//! thread and waits for nobody. A region that has a row is timed with one clock read and no lookup
//! but in a table of slots.

use std::cell::{Cell, RefCell};
use std::hash::BuildHasher;
use std::ptr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use calicore_profile::ValueType;
use foldhash::fast::FixedState;
use hashbrown::HashTable;

use crate::{Attr, Discreet, Entry, Fault, MAX_REGIONS, Region, fault, lock};

/// The most rows that a thread keeps for a channel.
pub const MAX_ROWS: usize = 4_000_000;
const SLOTS: usize = 4096;

type Slot = Cell<(u64, *const Row)>;

/// The least, the greatest and the sum of some numbers of one attribute, as [`Entry::bits`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stat {
    /// The least.
    pub min: u64,
    /// The greatest.
    pub max: u64,
    /// The sum.
    pub sum: u64,
}

impl Stat {
    /// Of one number.
    pub fn of(bits: u64) -> Self {
        Self { min: bits, max: bits, sum: bits }
    }

    /// Of the numbers of both.
    #[inline]
    pub fn merged(self, other: Self, attr: Attr) -> Self {
        let (a, b) = (self, other);
        match attr.value_type() {
            ValueType::Double => {
                let join =
                    |a, b, join: fn(f64, f64) -> f64| join(f64::from_bits(a), f64::from_bits(b)).to_bits();
                Self {
                    min: join(a.min, b.min, f64::min),
                    max: join(a.max, b.max, f64::max),
                    sum: join(a.sum, b.sum, |a, b| a + b),
                }
            }
            ValueType::Int => {
                let join = |a, b, join: fn(i64, i64) -> i64| join(a as i64, b as i64) as u64;
                Self {
                    min: join(a.min, b.min, i64::min),
                    max: join(a.max, b.max, i64::max),
                    sum: join(a.sum, b.sum, i64::saturating_add),
                }
            }
            _ => Self { min: a.min.min(b.min), max: a.max.max(b.max), sum: a.sum.saturating_add(b.sum) },
        }
    }
}

struct SharedStat([AtomicU64; 3]);

impl SharedStat {
    fn new(Stat { min, max, sum }: Stat) -> Self {
        Self([min, max, sum].map(AtomicU64::new))
    }

    #[inline(always)]
    fn get(&self) -> Stat {
        Stat { min: self.0[0].load(Relaxed), max: self.0[1].load(Relaxed), sum: self.0[2].load(Relaxed) }
    }

    #[inline(always)]
    fn set(&self, Stat { min, max, sum }: Stat) {
        self.0[0].store(min, Relaxed);
        self.0[1].store(max, Relaxed);
        self.0[2].store(sum, Relaxed);
    }
}

/// The records with one key and one set of metrics.
#[repr(C, align(64))]
pub struct Row {
    count: AtomicU64,
    ticks: SharedStat,
    key: Box<[Entry]>,
    metrics: Box<[(Attr, SharedStat)]>,
}

impl Row {
    /// What the records have in common.
    pub fn key(&self) -> &[Entry] {
        &self.key
    }

    /// How many there were.
    #[inline]
    pub fn count(&self) -> u64 {
        self.count.load(Relaxed)
    }

    /// Their durations.
    pub fn ticks(&self) -> Stat {
        self.ticks.get()
    }

    /// Their other metrics.
    pub fn metrics(&self) -> impl Iterator<Item = (Attr, Stat)> {
        self.metrics.iter().map(|(attr, stat)| (*attr, stat.get()))
    }

    #[inline]
    fn has(&self, metrics: &[Entry]) -> bool {
        self.metrics.len() == metrics.len()
            && self.metrics.iter().zip(metrics).all(|((attr, _), entry)| *attr == entry.attr)
    }

    #[inline]
    fn add_all(&self, ticks: u64, metrics: &[Entry]) {
        self.merge(metrics);
        self.add(ticks);
    }

    /// Adds a record that has the row's metrics and took no time. Only the row's owner may.
    #[inline]
    pub fn add_untimed(&self, metrics: &[Entry]) {
        self.merge(metrics);
        self.count.store(self.count().wrapping_add(1), Relaxed);
    }

    #[inline(always)]
    fn merge(&self, metrics: &[Entry]) {
        for ((attr, stat), entry) in self.metrics.iter().zip(metrics) {
            stat.set(stat.get().merged(Stat::of(entry.bits), attr));
        }
    }

    #[inline(always)]
    fn add(&self, ticks: u64) {
        let [min, max, sum] = &self.ticks.0;
        let is_usual = min.load(Relaxed) <= ticks && ticks <= max.load(Relaxed);
        if is_usual {
            sum.store(sum.load(Relaxed).wrapping_add(ticks), Relaxed);
        } else {
            rarely();
            // A thread that has moved to a core whose counter lags finds a negative time.
            let (Stat { min, max, sum }, ticks) = (self.ticks.get(), (ticks as i64).max(0) as u64);
            self.ticks.set(Stat { min: min.min(ticks), max: max.max(ticks), sum: sum.wrapping_add(ticks) });
        }
        self.count.store(self.count().wrapping_add(1), Relaxed);
    }
}

/// Marks its branch as the unlikely one.
#[cold]
#[inline(always)]
fn rarely() {}

/// What other threads see of a [`Meter`].
#[derive(Default)]
#[repr(align(128))]
pub struct Table {
    /// The ticks at the thread's last record.
    last: AtomicU64,
    /// Only grows. The owner locks it with its signals blocked.
    rows: Mutex<Vec<Arc<Row>>>,
}

impl Table {
    /// When the thread made its last record.
    #[inline]
    pub fn last_ticks(&self) -> u64 {
        self.last.load(Relaxed)
    }

    /// The rows, in the order of their first records.
    pub fn rows(&self) -> Vec<Arc<Row>> {
        lock(&self.rows).clone()
    }
}

/// The owner's side of a [`Table`].
pub struct Meter {
    table: Arc<Table>,
    index: RefCell<HashTable<Arc<Row>>>,
    /// A [`Transition`], and the row in `table` that belongs to it.
    slots: Box<[Slot; SLOTS]>,
}

impl Meter {
    /// One without rows, whose first record lasts from `start_ticks`.
    pub fn new(start_ticks: u64) -> Self {
        let slots = vec![Cell::new((0, ptr::null())); SLOTS].into_boxed_slice();
        Self {
            table: Arc::new(Table { last: start_ticks.into(), rows: Mutex::default() }),
            index: RefCell::default(),
            slots: slots.try_into().expect("the lengths are equal"),
        }
    }

    /// For other threads.
    pub fn table(&self) -> &Arc<Table> {
        &self.table
    }

    /// Notes a record at `now_ticks`, and gives the time since the one before.
    #[inline(always)]
    pub fn lap(&self, now_ticks: u64) -> u64 {
        let ticks = now_ticks.saturating_sub(self.table.last_ticks());
        self.table.last.store(now_ticks, Relaxed);
        ticks
    }

    /// Adds a record to its row, and gives that. With `repeats`, it learns that like annotations go to that row.
    pub fn add(
        &self,
        key: &[Entry],
        ticks: u64,
        metrics: &[Entry],
        repeats: Option<Transition>,
    ) -> Option<Arc<Row>> {
        let mut index = self.index.borrow_mut();
        let digest = |key: &[Entry]| FixedState::default().hash_one(key);
        let row = if let Some(row) = index.find(digest(key), |row| *row.key == *key && row.has(metrics)) {
            row.add_all(ticks, metrics);
            Arc::clone(row)
        } else if index.len() >= MAX_ROWS {
            fault::report(&Fault::TooManyRows);
            return None;
        } else {
            let _discreet = Discreet::begin();
            let metrics =
                metrics.iter().map(|entry| (entry.attr, SharedStat::new(Stat::of(entry.bits)))).collect();
            let row = Arc::new(Row {
                count: 1.into(),
                ticks: SharedStat::new(Stat::of(ticks)),
                key: key.into(),
                metrics,
            });
            lock(&self.table.rows).push(Arc::clone(&row));
            Arc::clone(index.insert_unique(digest(key), row, |row| digest(&row.key)).get())
        };
        repeats.into_iter().for_each(|transition| self.learn(transition, Arc::as_ptr(&row)));
        Some(row)
    }

    /// Adds a record without its key, if its row is learned and has just these metrics.
    #[inline]
    pub fn repeat(&self, transition: Transition, now_ticks: u64, metrics: &[Entry]) -> bool {
        let row = self.lesson(transition).flatten().filter(|row| row.has(metrics));
        row.map(|row| row.add_all(self.lap(now_ticks), metrics)).is_some()
    }

    /// Lets the thread pass over annotations like this one, which make no record.
    pub fn ignore(&self, transition: Transition) {
        self.learn(transition, ptr::null());
    }

    fn learn(&self, transition: Transition, row: *const Row) {
        self.slots[transition.0 as usize % SLOTS].set((transition.0, row));
    }

    /// What to do at `transition`, if that is known: add to a row, or nothing.
    #[inline(always)]
    pub(crate) fn lesson(&self, transition: Transition) -> Option<Option<&Row>> {
        let (known, row) = self.slots[transition.0 as usize % SLOTS].get();
        // SAFETY: a slot holds null, or a row that `table` never lets go.
        (known == transition.0).then_some(unsafe { row.as_ref() })
    }

    #[inline(always)]
    pub(crate) fn time(&self, row: &Row, now_ticks: u64) {
        let ticks = now_ticks.wrapping_sub(self.table.last_ticks());
        self.table.last.store(now_ticks, Relaxed);
        row.add(ticks);
    }
}

/// A begin or an end, as far as it decides a row.
#[derive(Clone, Copy)]
pub struct Transition(pub(crate) u64);

impl Transition {
    /// Of `node`, or of an iteration inside it. `changes` counts those of the context around the stack, from 1.
    #[inline(always)]
    pub(crate) fn new(node: Region, is_iteration: bool, is_end: bool, changes: u64) -> Self {
        const { assert!(2 * MAX_REGIONS + 2 < 1 << 21) };
        // Neighbouring nodes get neighbouring slots, and their iterations those half a table away.
        let iteration = if is_iteration { 1 << 22 | (SLOTS as u64 / 2) } else { 0 };
        Self(((changes << 23) + (u64::from(node.index()) << 1) + u64::from(is_end)) ^ iteration)
    }
}
