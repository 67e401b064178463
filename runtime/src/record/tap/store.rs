//! Where a tap's records go: to the thread's rows, to its trace, or to both. It learns where those go that come again.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use calicore_configs::Aggregate;
use calicore_regions::{Entry, Lessons, Meter, Row, ThreadRegions, Transition};

use super::room;
use super::tallies::Recent;
use crate::record::pool::Lane;
use crate::record::sums::{is_context, is_metric};
use crate::record::trace::{Form, Tracer};
use crate::record::{Feed, known};

/// One thread's side of one pool.
pub struct Store {
    pub meter: Rc<Meter>,
    pub lane: Arc<Lane>,
    pub tracer: Option<Tracer>,
    /// A trace's lessons, as `meter` has those of rows. `None` is for a transition that makes no record.
    pub forms: Lessons<Option<Form>>,
    pub recent: Recent,
    /// The channel's, from which offsets count.
    pub born_ticks: u64,
    /// These are kept for their memory.
    key: Vec<Entry>,
    metrics: Vec<Entry>,
}

/// A record on its way there.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    /// What it shares with its repeats.
    pub shared: &'a [Entry],
    pub amounts: &'a [Entry],
}

impl Store {
    pub fn new(feed: &Feed, since_ticks: u64, identity: Option<Entry>) -> Self {
        let meter = Rc::new(Meter::new(since_ticks));
        let (lane, tracer) = feed.pool.open_lane(&feed.spec.plan, Arc::clone(meter.table()), identity);
        let (forms, recent, born_ticks) = (Lessons::default(), Recent::default(), feed.spec.born_ticks);
        Self { meter, lane, tracer, forms, recent, born_ticks, key: room(), metrics: room() }
    }

    /// Whether `transition` makes a record, if that is known.
    #[inline(always)]
    pub fn is_taken(&self, transition: Transition) -> Option<bool> {
        match self.tracer {
            Some(_) => self.forms.get(transition).map(|form| form.is_some()),
            None => self.meter.lesson(transition).map(|row| row.is_some()),
        }
    }

    /// Learns that it makes none.
    pub fn ignore(&self, transition: Transition) {
        match self.tracer {
            Some(_) => self.forms.learn(transition, None),
            None => self.meter.ignore(transition),
        }
    }

    /// Does what was learned of `transition`, and says whether it could. It neither locks nor allocates.
    #[inline(always)]
    pub fn repeat(
        &mut self,
        thread: &ThreadRegions,
        transition: Transition,
        now: impl FnOnce() -> u64,
        amounts: &[Entry],
    ) -> bool {
        let Self { meter, tracer, forms, born_ticks, .. } = self;
        let Some(tracer) = tracer else { return meter.repeat(transition, now, amounts) };
        match forms.get(transition) {
            Some(Some(form)) => tracer.repeat(
                thread,
                form,
                amounts,
                #[inline(always)]
                || {
                    let now = now();
                    (now.saturating_sub(*born_ticks), meter.lap(now))
                },
            ),
            Some(None) => true,
            None => false,
        }
    }

    /// Keeps a record of `ticks` up to `now`, or of no time. With `repeats`, it learns that like annotations make like records.
    pub fn keep(
        &mut self,
        feed: &Feed,
        record: Record<'_>,
        time: Option<(u64, u64)>,
        repeats: Option<(&ThreadRegions, Transition)>,
    ) {
        if let Some(aggregate) = &feed.spec.plan.aggregate {
            self.sort(aggregate, record);
            let repeats = repeats.filter(|_| self.metrics.len() == record.amounts.len());
            let ticks = time.map_or(0, |(_, ticks)| ticks);
            self.meter.add(
                &self.key,
                ticks,
                &self.metrics,
                repeats.map(|(_, transition)| transition),
                |_| (),
            );
        }
        let times = time.map(|(now, ticks)| (now.saturating_sub(self.born_ticks), ticks));
        match repeats.zip(times) {
            Some(((thread, transition), times)) => {
                if let Some(form) = self.trace_as_form(feed, thread, record, times) {
                    self.forms.learn(transition, Some(form));
                }
            }
            None => self.trace_whole(feed, record, times),
        }
    }

    /// Adds only the record's amounts to a row that has no duration. Gives that, if it takes such amounts as they are.
    pub fn add_untimed(&mut self, aggregate: &Aggregate, record: Record<'_>) -> Option<Arc<Row>> {
        self.sort(aggregate, record);
        self.key.push(Entry { attr: known().duration, bits: 0 });
        self.metrics.clear();
        self.metrics.extend(record.amounts.iter().filter(|entry| is_metric(entry.attr)));
        let is_plain = |entry: &Entry| is_metric(entry.attr) && !is_context(entry.attr, &aggregate.keys);
        let mut found = None;
        self.meter.add(&self.key, 0, &self.metrics, None, |row| found = Some(Arc::clone(row)));
        found.filter(|_| record.amounts.iter().all(is_plain))
    }

    /// `None` without a trace, and for a record that is lost.
    pub fn trace_as_form(
        &mut self,
        feed: &Feed,
        thread: &ThreadRegions,
        record: Record<'_>,
        times: (u64, u64),
    ) -> Option<Form> {
        let form = self
            .tracer
            .as_mut()
            .and_then(|tracer| tracer.learn(thread, record.shared, record.amounts, times));
        if form.is_none() && feed.pool.spill.is_some() {
            feed.pool.lost.fetch_add(1, Relaxed);
        }
        form
    }

    fn trace_whole(&mut self, feed: &Feed, record: Record<'_>, times: Option<(u64, u64)>) {
        if feed.pool.spill.is_none() {
            return;
        }
        let times = times.filter(|_| feed.spec.plan.timer.is_some()).map(|times| known().times(times));
        let parts = [record.shared, record.amounts, times.as_ref().map_or(&[], |times| times)];
        if !self.tracer.as_mut().is_some_and(|tracer| tracer.add(&parts)) {
            feed.pool.lost.fetch_add(1, Relaxed);
        }
    }

    /// Into `key` and `metrics`.
    #[inline]
    fn sort(&mut self, aggregate: &Aggregate, record: Record<'_>) {
        let region_count = known().region_count;
        self.key.clear();
        self.metrics.clear();
        for &entry in record.shared.iter().chain(record.amounts) {
            // An end's count is always 1, so it is part of the key, and a meter needs only the time.
            let is_end = entry.attr == region_count;
            if is_end || is_context(entry.attr, &aggregate.keys) {
                self.key.push(entry);
            }
            if !is_end && is_metric(entry.attr) {
                self.metrics.push(entry);
            }
        }
    }
}
