//! One thread's accumulators for one channel.
//!
//! Only the owner writes a row, with plain stores to atomic words, so a flush reads them from any
//! thread and waits for nobody. A region that has a row is timed with one clock read and no lookup
//! but in a table of slots.

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use calicore_os::{Discreet, lock};
use calicore_profile::ValueType;
use foldhash::fast::FixedState;
use hashbrown::HashTable;

use crate::{Attr, Entry, Fault, Lessons, Transition, fault};

/// The most rows that a thread keeps for a channel.
pub const MAX_ROWS: usize = 4_000_000;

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
    #[inline(always)]
    pub fn of(bits: u64) -> Self {
        Self { min: bits, max: bits, sum: bits }
    }

    /// Of the numbers of both.
    #[inline]
    pub fn merged(self, other: Self, attr: Attr) -> Self {
        self.merged_as(other, attr.value_type())
    }

    #[inline(always)]
    fn merged_as(self, other: Self, value_type: ValueType) -> Self {
        let (a, b) = (self, other);
        match value_type {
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

    #[inline(never)]
    fn merge(&self, bits: u64, value_type: ValueType) {
        self.set(self.get().merged_as(Stat::of(bits), value_type));
    }

    #[inline(always)]
    fn set(&self, Stat { min, max, sum }: Stat) {
        self.0[0].store(min, Relaxed);
        self.0[1].store(max, Relaxed);
        self.0[2].store(sum, Relaxed);
    }
}

/// It shares no cache line with another thread's.
#[repr(align(64))]
struct Metric {
    attr: Attr,
    value_type: ValueType,
    stat: SharedStat,
}

/// The records with one key and one set of metrics.
#[repr(C, align(64))]
pub struct Row {
    count: AtomicU64,
    ticks: SharedStat,
    key: Box<[Entry]>,
    metrics: Box<[Metric]>,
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
        self.metrics.iter().map(|metric| (metric.attr, metric.stat.get()))
    }

    #[inline]
    fn has(&self, metrics: &[Entry]) -> bool {
        self.metrics.len() == metrics.len()
            && self.metrics.iter().zip(metrics).all(|(metric, entry)| metric.attr == entry.attr)
    }

    #[inline(always)]
    fn add_all(&self, ticks: u64, metrics: &[Entry]) {
        self.merge(metrics);
        self.add(ticks);
    }

    /// Adds a record that has the row's metrics and took no time. Only the row's owner may.
    #[inline(always)]
    pub fn add_untimed(&self, metrics: &[Entry]) {
        self.merge(metrics);
        self.count.store(self.count().wrapping_add(1), Relaxed);
    }

    /// The same for a row of one or two unsigned metrics, without a loop.
    #[inline(always)]
    pub fn add_amounts(&self, amounts: [u64; 2]) {
        let add = |index: usize| {
            if let Some(Metric { stat: shared, .. }) = self.metrics.get(index) {
                let (Stat { min, max, sum }, amount) = (shared.get(), amounts[index]);
                shared.set(Stat {
                    min: min.min(amount),
                    max: max.max(amount),
                    sum: sum.saturating_add(amount),
                });
            }
        };
        add(0);
        add(1);
        self.count.store(self.count().wrapping_add(1), Relaxed);
    }

    #[inline(always)]
    fn merge(&self, metrics: &[Entry]) {
        for (Metric { value_type, stat, .. }, &Entry { bits, .. }) in self.metrics.iter().zip(metrics) {
            let [min, max, sum] = &stat.0;
            if *value_type == ValueType::UInt && min.load(Relaxed) <= bits && bits <= max.load(Relaxed) {
                sum.store(sum.load(Relaxed).saturating_add(bits), Relaxed);
            } else {
                stat.merge(bits, *value_type);
            }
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
    /// A row that `table` never lets go, or none for a transition that makes no record.
    lessons: Lessons<Option<NonNull<Row>>>,
}

impl Meter {
    /// One without rows, whose first record lasts from `start_ticks`.
    pub fn new(start_ticks: u64) -> Self {
        Self {
            table: Arc::new(Table { last: start_ticks.into(), rows: Mutex::default() }),
            index: RefCell::default(),
            lessons: Lessons::default(),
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

    /// Adds a record to its row, and shows `then` that. With `repeats`, it learns that like annotations go there.
    pub fn add(
        &self,
        key: &[Entry],
        ticks: u64,
        metrics: &[Entry],
        repeats: Option<Transition>,
        then: impl FnOnce(&Arc<Row>),
    ) {
        let mut index = self.index.borrow_mut();
        let row = match index.find(digest(key), |row| *row.key == *key && row.has(metrics)) {
            Some(row) => {
                row.add_all(ticks, metrics);
                row
            }
            None if index.len() >= MAX_ROWS => return fault::report(&Fault::TooManyRows),
            None => self.add_row(&mut index, key, ticks, metrics),
        };
        repeats
            .into_iter()
            .for_each(|transition| self.lessons.learn(transition, Some(NonNull::from(&**row))));
        then(row);
    }

    #[cold]
    fn add_row<'a>(
        &self,
        index: &'a mut HashTable<Arc<Row>>,
        key: &[Entry],
        ticks: u64,
        metrics: &[Entry],
    ) -> &'a Arc<Row> {
        let _discreet = Discreet::begin();
        let metric = |&Entry { attr, bits }: &Entry| Metric {
            attr,
            value_type: attr.value_type(),
            stat: SharedStat::new(Stat::of(bits)),
        };
        let row = Arc::new(Row {
            count: 1.into(),
            ticks: SharedStat::new(Stat::of(ticks)),
            key: key.into(),
            metrics: metrics.iter().map(metric).collect(),
        });
        lock(&self.table.rows).push(Arc::clone(&row));
        index.insert_unique(digest(key), row, |row| digest(&row.key)).into_mut()
    }

    /// Does what was learned of `transition`, and says whether it could: a row must have just these metrics.
    #[inline(always)]
    pub fn repeat(&self, transition: Transition, now_ticks: impl FnOnce() -> u64, metrics: &[Entry]) -> bool {
        match self.lesson(transition) {
            Some(Some(row)) if row.has(metrics) => row.add_all(self.lap(now_ticks()), metrics),
            Some(None) => {}
            _ => return false,
        }
        true
    }

    /// Lets the thread pass over annotations like this one, which make no record.
    pub fn ignore(&self, transition: Transition) {
        self.lessons.learn(transition, None);
    }

    /// What to do at `transition`, if that is known: add to a row, or nothing.
    #[inline(always)]
    pub fn lesson(&self, transition: Transition) -> Option<Option<&Row>> {
        // SAFETY: see the field.
        Some(self.lessons.get(transition)?.map(|row| unsafe { row.as_ref() }))
    }

    #[inline(always)]
    pub(crate) fn time(&self, row: &Row, now_ticks: u64) {
        let ticks = now_ticks.wrapping_sub(self.table.last_ticks());
        self.table.last.store(now_ticks, Relaxed);
        row.add(ticks);
    }
}

#[inline]
fn digest(key: &[Entry]) -> u64 {
    FixedState::default().hash_one(key)
}
