//! Remembers where each launch came from until its work is known, in bounded memory.
//!
//! A launch may yield no record (it failed, was captured, or its record was dropped) or thousands (a graph), so
//! nothing says when it may be forgotten. Launches that have had a record therefore age apart from those that have
//! not: a kernel that runs for hours keeps its origin while millions of short ones come and go.

use foldhash::HashMap;

use super::Work;

/// How much a [`Ledger`] is sure to remember. It holds at most twice as much.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Launches without a record.
    pub waiting: usize,
    /// Launches that have had one, by their last record.
    pub answered: usize,
    /// Records that came before their launch.
    pub early: usize,
}

impl Default for Limits {
    /// The numbers are what tables of a power of two hold. CUPTI may sit on some 250,000 kernels.
    fn default() -> Self {
        Self { waiting: 7 << 16, answered: 7 << 12, early: 7 << 9 }
    }
}

/// Joins work described by `T` to origins `O`. Each piece of work is settled once, without an origin if none is found.
pub struct Ledger<O, T> {
    limits: Limits,
    waiting: Recent<O>,
    answered: Recent<O>,
    early: HashMap<u64, Vec<Work<T>>>,
    early_count: usize,
}

impl<O, T> Ledger<O, T> {
    /// An empty one, which allocates nothing.
    pub fn new(limits: Limits) -> Self {
        let (waiting, answered) = (Recent::new(limits.waiting), Recent::new(limits.answered));
        Self { limits, waiting, answered, early: HashMap::default(), early_count: 0 }
    }

    /// Notes a launch, in place of any earlier one with this number: numbers wrap around.
    pub fn launch(&mut self, number: u64, origin: O, mut settle: impl FnMut(Option<&O>, Work<T>)) {
        self.answered.remove(number);
        match self.early.remove(&number) {
            Some(early) => {
                self.early_count -= early.len();
                early.into_iter().for_each(|work| settle(Some(&origin), work));
                self.answered.insert(number, origin);
            }
            None => self.waiting.insert(number, origin),
        }
    }

    /// Settles `work`, or keeps it for a while if its launch is not known.
    pub fn deliver(&mut self, work: Work<T>, mut settle: impl FnMut(Option<&O>, Work<T>)) {
        let number = work.launch;
        if let Some(origin) = self.waiting.remove(number).or_else(|| self.answered.remove(number)) {
            settle(Some(&origin), work);
            return self.answered.insert(number, origin);
        }
        if self.early_count >= self.limits.early {
            self.give_up_early(settle);
        }
        self.early.entry(number).or_default().push(work);
        self.early_count += 1;
    }

    /// Settles the work whose launch has not come. A report calls it first.
    pub fn give_up_early(&mut self, mut settle: impl FnMut(Option<&O>, Work<T>)) {
        self.early_count = 0;
        self.early.drain().flat_map(|(_, early)| early).for_each(|work| settle(None, work));
    }

    /// The origins of the launches that have had no record.
    pub fn waiting(&self) -> impl Iterator<Item = &O> {
        self.waiting.young.values().chain(self.waiting.old.values())
    }

    /// How many launches and records it holds.
    pub fn held(&self) -> usize {
        self.waiting.len() + self.answered.len() + self.early_count
    }
}

/// A map that forgets its older half when its younger half is full.
struct Recent<O> {
    young: HashMap<u64, O>,
    old: HashMap<u64, O>,
    limit: usize,
}

impl<O> Recent<O> {
    fn new(limit: usize) -> Self {
        Self { young: HashMap::default(), old: HashMap::default(), limit }
    }

    fn insert(&mut self, number: u64, origin: O) {
        self.remove(number);
        if self.young.len() >= self.limit {
            std::mem::swap(&mut self.young, &mut self.old);
            self.young.clear();
        }
        self.young.insert(number, origin);
    }

    fn remove(&mut self, number: u64) -> Option<O> {
        self.young.remove(&number).or_else(|| self.old.remove(&number))
    }

    fn len(&self) -> usize {
        self.young.len() + self.old.len()
    }
}
