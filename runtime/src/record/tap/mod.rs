//! One channel on one thread.
//!
//! This file has its state, and how that follows the channel. [`hear`] decides whether an annotation makes a record,
//! [`draft`] builds one, [`store`] keeps it, and [`tallies`] adds amounts without one.

mod draft;
mod hear;
mod store;
mod tallies;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use calicore_configs::Channel;
use calicore_os::thread_id;
use calicore_regions::{Entry, ITERATION, Meter, Node, ThreadRegions, clock};

use super::feed::UserSource;
use super::loops::{Monitor, Statistics};
use super::messages::Patterns;
use super::readings::Readings;
use super::trigger::Trigger;
use super::{Feed, Known, known};
use crate::systems::{self, Rider, openmp};
use store::Store;
pub use tallies::Tally;

/// It shares no cache line with another thread's.
#[repr(align(128))]
pub struct Tap {
    feed: Feed,
    known: &'static Known,
    identity: Option<Entry>,
    /// Whether like annotations always make like records, which go to one place.
    repeats: bool,
    /// Whether such an annotation needs nothing but the clock.
    is_plain: bool,
    /// Whether anything but the service `event` hears annotations.
    has_other_services: bool,
    /// Whether a key of its rows may be the number of an iteration, which a transition leaves out.
    keys_iterations: bool,
    /// From the channel's first start on.
    store: Option<Store>,
    needed: RefCell<Vec<Option<bool>>>,
    trigger: Trigger,
    monitor: Monitor,
    statistics: Statistics,
    patterns: Option<Patterns>,
    readings: Readings,
    riders: Vec<Box<dyn Rider>>,
    openmp: Option<openmp::Describer>,
    /// What has begun, and at which ticks.
    begun: Vec<(Entry, u64)>,
    /// When the time series' interval began, in seconds of the calendar, and its number.
    series: (f64, u64),
    /// The record that is being made: what it shares with its repeats, and what it does not.
    record: Vec<Entry>,
    amounts: Vec<Entry>,
    /// Kept for its memory.
    addresses: Vec<u64>,
}

impl Tap {
    /// A stopped one.
    pub fn new(thread: &ThreadRegions, feed: &Feed) -> Self {
        let (known, plan) = (known(), &feed.spec.plan);
        let identity = plan.pthread.then(|| {
            let is_main =
                Entry { attr: known.is_main_thread, bits: (thread_id() == std::process::id()).into() };
            // SAFETY: the call has no preconditions.
            let id = Entry { attr: known.thread_id, bits: unsafe { libc::pthread_self() } };
            thread.node(thread.node(Node::root(), is_main)?, id).map(Entry::path)
        });
        let repeats = plan.events.as_ref().is_some_and(|events| plan.trace.is_some() || !events.info)
            && plan.aggregate.is_some() != plan.trace.is_some()
            && (plan.callpath.is_none() && plan.timeseries.is_none());
        let mut keys = plan.aggregate.iter().flat_map(|aggregate| &aggregate.keys);
        Self {
            feed: Feed { started: None, ..feed.clone() },
            known,
            identity: identity.flatten(),
            repeats,
            is_plain: false,
            has_other_services: false,
            keys_iterations: keys.any(|key| key.starts_with(ITERATION)),
            store: None,
            needed: RefCell::default(),
            trigger: Trigger::default(),
            monitor: Monitor::default(),
            statistics: Statistics::default(),
            patterns: None,
            readings: Readings::default(),
            riders: Vec::new(),
            openmp: None,
            begun: Vec::new(),
            series: (draft::calendar_seconds(), 0),
            record: room(),
            amounts: room(),
            addresses: Vec::with_capacity(if plan.callpath.is_some() { 256 } else { 0 }),
        }
    }

    /// Takes on the channel's new state. A thread that `is_new` has no time before now to account for.
    pub fn follow(&mut self, feed: Feed, sources: &[UserSource], is_new: bool) {
        let (restarts, moves_on) =
            (feed.started != self.feed.started, feed.since_ticks() != self.feed.since_ticks());
        if !Arc::ptr_eq(&feed.pool, &self.feed.pool) {
            self.store = None;
        }
        self.feed = feed;
        let Some(since) = self.feed.since_ticks() else { return self.riders.clear() };
        let (spec, plan) = (&self.feed.spec, &self.feed.spec.plan);
        self.readings.follow(spec, sources, restarts);
        if restarts {
            (self.begun, self.monitor, self.statistics) = Default::default();
            self.patterns = plan.mpi.as_ref().filter(|mpi| mpi.patterns).map(|_| Patterns::default());
            self.riders = systems::riders(&self.feed);
            self.openmp = openmp::Describer::new(spec);
        }
        self.has_other_services =
            plan.validator || plan.loop_monitor.is_some() || plan.loop_statistics || self.patterns.is_some();
        self.is_plain = self.repeats
            && (!self.has_other_services && self.riders.is_empty())
            && plan.timer.is_none_or(|timer| !timer.inclusive)
            && (spec.counters.is_empty() && spec.counting.is_empty() && plan.sources.is_empty());
        let store = self.store.get_or_insert_with(|| Store::new(&self.feed, since, self.identity));
        if moves_on {
            store.meter.lap(if is_new { clock::ticks() } else { since });
        }
    }

    pub fn id(&self) -> u64 {
        self.feed.spec.id
    }

    #[inline]
    pub fn plan(&self) -> &Channel {
        &self.feed.spec.plan
    }

    #[inline]
    pub fn is_active(&self) -> bool {
        self.feed.started.is_some()
    }

    /// No record reaches back further than this.
    pub fn since_ticks(&self) -> u64 {
        self.feed.since_ticks().unwrap_or(0)
    }

    /// Whether annotations matter to it.
    pub fn listens(&self) -> bool {
        self.plan().events.is_some() || self.has_other_services || !self.riders.is_empty()
    }

    /// Its meter, if a begin or an end does no more than add its time to a row, or nothing.
    pub fn plain_meter(&self) -> Option<Rc<Meter>> {
        let store = self.store.as_ref().filter(|_| self.is_plain && self.plan().trace.is_none())?;
        Some(Rc::clone(&store.meter))
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        if let Some(store) = &self.store {
            self.feed.pool.retire(&self.feed.spec.plan, &store.lane);
        }
    }
}

/// Enough for most records, so that making one does not allocate.
fn room() -> Vec<Entry> {
    Vec::with_capacity(64)
}
