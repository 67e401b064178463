//! What all threads have counted, less what they have recorded themselves.
//!
//! Inherited groups count the whole process. They would take turns with a thread's own on the hardware, so hardware
//! groups go *apart* when the first thread opens its own: from then on each thread has one copy, and threads that
//! never annotate get theirs when a census finds them. The time before that is known, and lowers the coverage.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use calicore_os::{is_alive, procfs};

use super::countable::{Countable, Gauge};
use super::groups::Group;
use crate::Event;
use crate::background::is_ours;

/// What one thread has put into its records.
pub type Recorded = Arc<[AtomicU64]>;

struct Entry {
    /// 0 for one that follows many threads.
    thread: u32,
    gauge: Option<Gauge>,
    latest: Vec<u64>,
    /// If the thread reads its own counters.
    recorded: Option<Recorded>,
}

impl Entry {
    fn new(thread: u32, gauge: Option<Gauge>, width: usize) -> Self {
        Self { thread, gauge, latest: vec![0; width], recorded: None }
    }

    /// Totals wrap: only their differences have a meaning.
    fn add_to(&mut self, totals: &mut [u64], is_apart: bool) -> bool {
        let is_read = self.gauge.as_mut().is_none_or(|gauge| gauge.read(&mut self.latest));
        totals.iter_mut().zip(&self.latest).for_each(|(total, &count)| *total = total.wrapping_add(count));
        if let Some(recorded) = self.recorded.as_ref().filter(|_| !is_apart || self.gauge.is_some()) {
            let parts = totals.iter_mut().zip(recorded.iter());
            parts.for_each(|(total, part)| *total = total.wrapping_sub(part.load(Relaxed)));
        }
        is_read
    }
}

/// The time of all threads since the groups went apart.
struct Clock {
    entries: Vec<Entry>,
    /// The totals then, less what ended threads have recorded since.
    base: Vec<u64>,
}

pub struct Ledger {
    countable: Arc<Countable>,
    entries: Vec<Entry>,
    /// Of the entries that are gone.
    closed: Vec<u64>,
    clock: Option<Clock>,
    is_open: bool,
}

impl Ledger {
    pub fn new(countable: Arc<Countable>) -> Self {
        let closed = vec![0; countable.metrics().len()];
        Self { countable, entries: Vec::new(), closed, clock: None, is_open: false }
    }

    pub fn is_apart(&self) -> bool {
        self.clock.is_some()
    }

    /// Starts to count all threads, unless it does.
    pub fn open(&mut self, warnings: &mut Vec<String>) {
        if !std::mem::replace(&mut self.is_open, true) {
            let (gauges, width) = (self.countable.open_all(warnings), self.closed.len());
            self.entries.extend(gauges.into_iter().map(|gauge| Entry::new(0, Some(gauge), width)));
        }
    }

    /// Frees the hardware of `thread` for its own groups.
    pub fn make_room(&mut self, thread: u32) {
        if self.countable.takes_counters && !self.is_apart() {
            let group = Group { name: None, events: vec![Event::task_clock()] };
            let gauges = Countable::of_groups("", vec![group], None).open_all(&mut Vec::new());
            self.close(|_| true);
            let entries = gauges.into_iter().map(|gauge| Entry::new(0, Some(gauge), 1)).collect();
            (self.clock, self.is_open) = (Some(Clock { entries, base: self.closed.clone() }), true);
        }
        self.close(|entry| entry.thread == thread && entry.recorded.is_none());
    }

    /// Enters a thread that reads its own counters.
    pub fn join(&mut self, thread: u32, gauge: Option<Gauge>) -> Recorded {
        let recorded: Recorded = self.closed.iter().map(|_| AtomicU64::new(0)).collect();
        let entry = Entry::new(thread, gauge.filter(|_| self.is_apart()), self.closed.len());
        self.entries.push(Entry { recorded: Some(Arc::clone(&recorded)), ..entry });
        recorded
    }

    pub fn leave(&mut self, recorded: &Recorded) {
        self.close(|entry| entry.recorded.as_ref().is_some_and(|other| Arc::ptr_eq(other, recorded)));
        for (base, part) in self.clock.iter_mut().flat_map(|clock| &mut clock.base).zip(recorded.iter()) {
            *base = base.wrapping_sub(part.load(Relaxed));
        }
    }

    /// Opens groups on the threads that have none, and closes those of threads that have ended.
    pub fn take_census(&mut self) {
        let mut threads = procfs::threads();
        threads.sort_unstable();
        let is_gone = |thread| threads.binary_search(&thread).is_err() && !is_alive(thread);
        self.close(|entry| entry.recorded.is_none() && is_gone(entry.thread));
        let known: foldhash::HashSet<u32> = self.entries.iter().map(|entry| entry.thread).collect();
        for thread in threads.into_iter().filter(|thread| !known.contains(thread)) {
            let gauge = if is_ours(thread) { None } else { self.countable.open_on(thread) };
            self.entries.push(Entry::new(thread, gauge, self.closed.len()));
        }
    }

    /// Stores the totals, without an allocation. False if a gauge cannot be read; its last reading then stands in.
    pub fn read(&mut self, totals: &mut [u64]) -> bool {
        totals.copy_from_slice(&self.closed);
        let is_apart = self.is_apart();
        let failures =
            self.entries.iter_mut().map(|entry| entry.add_to(totals, is_apart)).filter(|is_read| !is_read);
        let is_complete = failures.count() == 0;
        if let Some(Clock { entries, base }) = self.clock.as_mut().filter(|clock| !clock.entries.is_empty()) {
            let mut all_ns = [0];
            entries.iter_mut().for_each(|entry| _ = entry.add_to(&mut all_ns, true));
            for index in self.countable.timings().iter().map(|timing| timing.enabled) {
                let recorded = self.entries.iter().filter_map(|entry| entry.recorded.as_ref());
                let recorded_ns: u64 = recorded.map(|recorded| recorded[index].load(Relaxed)).sum();
                totals[index] = base[index].wrapping_add(all_ns[0]).wrapping_sub(recorded_ns);
            }
        }
        is_complete && self.is_open
    }

    fn close(&mut self, is_chosen: impl Fn(&Entry) -> bool) {
        let is_apart = self.is_apart();
        for mut entry in self.entries.extract_if(.., |entry| is_chosen(entry)) {
            entry.add_to(&mut self.closed, is_apart);
        }
    }
}
