//! One channel on one thread: decides whether an annotation makes a record, measures, and keeps it.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use calicore_adapters::mpi::calls::Event;
use calicore_configs::Channel;
use calicore_profile::Properties;
use calicore_regions::{
    Discreet, Entry, Meter, Node, Region, Row, Step, ThreadRegions, Transition, clock, thread_id,
};

use super::feed::UserSource;
use super::loops::{Monitor, Statistics};
use super::messages::{self, Patterns};
use super::pool::Lane;
use super::readings::Readings;
use super::sums::{is_context, is_metric};
use super::tallies::{Recent, Tally};
use super::trigger::Trigger;
use super::{Feed, Known, known};
use crate::systems::{self, Rider, openmp};

pub struct Tap {
    feed: Feed,
    known: &'static Known,
    identity: Option<Entry>,
    /// Whether like annotations always go to one row, and nowhere else.
    repeats: bool,
    /// From the channel's first start on.
    store: Option<(Rc<Meter>, Arc<Lane>)>,
    needed: RefCell<Vec<Option<bool>>>,
    trigger: Trigger,
    monitor: Monitor,
    statistics: Statistics,
    patterns: Option<Patterns>,
    readings: Readings,
    riders: Vec<Box<dyn Rider>>,
    openmp: Option<openmp::Describer>,
    recent: Recent,
    /// What has begun, and at which ticks.
    begun: Vec<(Entry, u64)>,
    /// When the time series' interval began, in seconds of the calendar, and its number.
    series: (f64, u64),
    /// These are kept for their memory.
    record: Vec<Entry>,
    counts: Vec<Entry>,
    key: Vec<Entry>,
    metrics: Vec<Entry>,
    addresses: Vec<u64>,
}

impl Tap {
    /// A stopped one.
    pub fn new(thread: &ThreadRegions, feed: &Feed) -> Self {
        let known = known();
        let identity = feed.spec.plan.pthread.then(|| {
            let is_main =
                Entry { attr: known.is_main_thread, bits: (thread_id() == std::process::id()).into() };
            // SAFETY: the call has no preconditions.
            let id = Entry { attr: known.thread_id, bits: unsafe { libc::pthread_self() } };
            thread.node(thread.node(Node::root(), is_main)?, id).map(Entry::path)
        });
        let plan = &feed.spec.plan;
        let repeats = plan.events.as_ref().is_some_and(|events| !events.info)
            && plan.aggregate.is_some()
            && plan.timer.is_none_or(|timer| !timer.inclusive)
            && (plan.trace.is_none() && plan.callpath.is_none() && plan.timeseries.is_none());
        let room = || Vec::with_capacity(64);
        Self {
            feed: Feed { started: None, ..feed.clone() },
            known,
            identity: identity.flatten(),
            repeats,
            store: None,
            needed: RefCell::default(),
            trigger: Trigger::default(),
            monitor: Monitor::default(),
            statistics: Statistics::default(),
            patterns: None,
            readings: Readings::default(),
            riders: Vec::new(),
            openmp: None,
            recent: Recent::default(),
            begun: Vec::new(),
            series: (calendar_seconds(), 0),
            record: room(),
            counts: room(),
            key: room(),
            metrics: room(),
            addresses: Vec::with_capacity(if feed.spec.plan.callpath.is_some() { 256 } else { 0 }),
        }
    }

    /// Takes on the channel's new state. A thread that `is_new` has no time before now to account for.
    pub fn follow(&mut self, feed: Feed, sources: &[UserSource], is_new: bool) {
        let (restarts, moves_on) =
            (feed.started != self.feed.started, feed.since_ticks() != self.feed.since_ticks());
        if !Arc::ptr_eq(&feed.pool, &self.feed.pool) {
            (self.store, self.recent) = Default::default();
        }
        self.feed = feed;
        let Some(since) = self.feed.since_ticks() else { return self.riders.clear() };
        let Feed { spec, pool, .. } = &self.feed;
        self.readings.follow(spec, sources, restarts);
        if restarts {
            (self.begun, self.monitor, self.statistics) = Default::default();
            self.patterns = spec.plan.mpi.as_ref().filter(|mpi| mpi.patterns).map(|_| Patterns::default());
            self.riders = systems::riders(&self.feed);
            self.openmp = openmp::Describer::new(spec);
        }
        let (meter, _) = self.store.get_or_insert_with(|| {
            let meter = Rc::new(Meter::new(since));
            let lane = pool.open_lane(&spec.plan, Arc::clone(meter.table()), self.identity);
            (meter, lane)
        });
        if moves_on {
            meter.lap(if is_new { clock::ticks() } else { since });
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

    /// Whether annotations matter to it.
    pub fn listens(&self) -> bool {
        self.feed.spec.plan.events.is_some() || self.has_other_services()
    }

    #[inline]
    fn has_other_services(&self) -> bool {
        let plan = &self.feed.spec.plan;
        plan.validator
            || plan.loop_monitor.is_some()
            || plan.loop_statistics
            || self.patterns.is_some()
            || !self.riders.is_empty()
    }

    /// Its meter, if a begin or an end does no more than add its time to a row, or nothing.
    pub fn plain_meter(&self) -> Option<Rc<Meter>> {
        let spec = &self.feed.spec;
        let is_plain = self.repeats
            && !self.has_other_services()
            && (spec.counters.is_empty() && spec.counting.is_empty() && spec.plan.sources.is_empty());
        self.store.as_ref().filter(|_| is_plain).map(|(meter, _)| Rc::clone(meter))
    }

    #[inline]
    pub fn hear(&mut self, thread: &ThreadRegions, step: Step, entry: Entry) {
        if self.has_other_services() {
            self.hear_for_other_services(thread, step, entry);
        }
        let (plan, known) = (&self.feed.spec.plan, self.known);
        let Some(events) = &plan.events else { return };
        let mut repeats = if self.repeats { thread.transition(step, entry) } else { None };
        // A meter takes an iteration for no change of context, so it must not see one that may be a key.
        if let Some(sums) =
            plan.aggregate.as_ref().filter(|sums| entry.attr.is_iteration() && !sums.keys.is_empty())
        {
            repeats = None;
            if is_context(entry.attr, &sums.keys) {
                thread.note_change();
            }
        }
        // Nor does it tell one loop's iterations from another's.
        repeats = repeats.filter(|_| events.attributes.is_empty() || !entry.attr.is_iteration());
        if !self.trigger.takes(plan, entry, thread.stacks()) {
            return self
                .store
                .iter()
                .zip(repeats)
                .for_each(|((meter, _), transition)| meter.ignore(transition));
        }
        let (info, now) = (events.info, self.read());
        if let Some(((meter, _), transition)) = self.store.as_ref().zip(repeats)
            && meter.repeat(transition, now, &self.counts)
        {
            return;
        }
        self.describe(thread);
        if let Some(attr) = info.then(|| entry.attr.of_event(step)).flatten() {
            self.record.push(Entry { attr, ..entry });
        }
        if matches!(step, Step::End | Step::Close) {
            self.record.push(Entry { attr: known.region_count, bits: 1 });
        }
        if step == Step::Close {
            self.record.push(Entry { attr: known.unclosed, bits: 1 });
        }
        if self.feed.spec.plan.timer.is_some_and(|timer| timer.inclusive) {
            self.time_inclusively(step, entry, now);
        }
        self.finish(thread, now, repeats);
    }

    /// `call` is the value of `mpi.function`.
    pub fn hear_message(&mut self, thread: &ThreadRegions, call: Entry, event: &Event) {
        let plan = self.feed.spec.plan.mpi.as_ref();
        let Some(plan) = plan.filter(|_| self.trigger.sees(&self.feed.spec.plan, call)) else { return };
        self.patterns.iter_mut().for_each(|patterns| patterns.add(event));
        let is_wanted = if matches!(event, Event::Overlapped(_)) { plan.patterns } else { plan.messages };
        if let Some(entries) = is_wanted.then(|| messages::entries(thread, event)).flatten() {
            self.push_present(thread, &entries);
        }
    }

    fn push_present(&mut self, thread: &ThreadRegions, info: &[Option<Entry>]) {
        let now = self.read();
        self.describe(thread);
        self.record.extend(info.iter().flatten());
        self.finish(thread, now, None);
    }

    /// Makes a record with `info` in it.
    pub fn push(&mut self, thread: &ThreadRegions, info: &[Entry]) {
        let now = self.read();
        self.describe(thread);
        self.record.extend_from_slice(info);
        self.riders.iter_mut().for_each(|rider| rider.explain(thread, info, &mut self.record));
        if let Some(profile) = self.feed.spec.series {
            self.add_series(profile, info);
        }
        self.finish(thread, now, None);
    }

    /// Adds to a row, or to the trace, and leaves the time since the last record to the next.
    #[inline]
    pub fn tally(&mut self, thread: &ThreadRegions, tally: Tally<'_>) {
        let key = (thread.context_word(), tally.kind);
        match self.recent.row(key) {
            Some(row) => row.add_untimed(tally.metrics),
            None => self.tally_anew(thread, tally, key),
        }
    }

    #[inline(never)]
    fn tally_anew(&mut self, thread: &ThreadRegions, tally: Tally<'_>, key: (u64, u64)) {
        self.describe(thread);
        self.record.extend(tally.context.iter().chain(tally.metrics));
        self.identify(thread);
        let row = self.add_to_row(None, None);
        self.append(Some((clock::ticks(), 0)));
        let plan = &self.feed.spec.plan;
        // An iteration's number may be a key, and is no part of the context's word.
        let repeats = plan.trace.is_none()
            && plan.callpath.is_none()
            && plan.aggregate.as_ref().is_some_and(|sums| {
                !self
                    .record
                    .iter()
                    .any(|entry| entry.attr.is_iteration() && is_context(entry.attr, &sums.keys))
            });
        if let Some(row) = row.filter(|_| repeats) {
            self.recent.learn(key, row);
        }
    }

    /// The context that a record would have now.
    pub fn context(&mut self, thread: &ThreadRegions) -> &[Entry] {
        self.describe(thread);
        self.identify(thread);
        &self.record
    }

    /// Whether the channel's filters take `region`.
    pub fn takes(&mut self, region: Region) -> bool {
        self.trigger.takes(&self.feed.spec.plan, region.entry(), [region, region])
    }

    /// Makes a record of `context`, which stands in place of [`context`](Self::context), for a begin or an end.
    pub fn push_in(&mut self, context: &[Entry], event: Option<(Step, Entry)>) {
        let now = self.read();
        self.record.clear();
        self.record.extend(context.iter().chain(&self.counts));
        if let Some((step, entry)) = event.filter(|_| self.plan().timer.is_some_and(|timer| timer.inclusive))
        {
            self.time_inclusively(step, entry, now);
        }
        let ticks = self.store.as_ref().map_or(0, |(meter, _)| meter.lap(now));
        self.keep(Some((now, ticks)), None);
    }

    /// Keeps a record of `ticks` up to `now` that another thread cannot make. It takes none of this thread's time.
    pub fn keep_for_other(&mut self, record: &[Entry], now: u64, ticks: u64) {
        self.record.clear();
        self.record.extend_from_slice(record);
        self.keep(Some((now, ticks)), None);
    }

    /// No record reaches back further than this.
    pub fn since_ticks(&self) -> u64 {
        self.feed.since_ticks().unwrap_or(0)
    }

    /// Leaves the time and the counts since the last record out of the profile.
    pub fn pass_time(&mut self) {
        let now = self.read();
        self.store.iter().for_each(|(meter, _)| _ = meter.lap(now));
    }

    /// Makes a record and gives it away. Its times are in nanoseconds.
    pub fn pull(&mut self, thread: &ThreadRegions) -> Vec<Entry> {
        self.record.clear();
        thread.describe(None, &mut self.record);
        self.trigger.hide_foreign(&self.feed.spec.plan, thread.stacks()[0], &mut self.record);
        let now = self.read();
        let ticks = self.measure(thread, now);
        self.add_times(now, ticks);
        let ns_per_tick = clock::ns_per_tick();
        self.record.iter().map(|&entry| self.known.in_nanoseconds(entry, ns_per_tick)).collect()
    }

    /// Reads the counters into `counts`, and gives the time.
    #[inline]
    fn read(&mut self) -> u64 {
        let now = clock::ticks();
        self.counts.clear();
        self.readings.add_to(&mut self.counts);
        self.riders.iter_mut().for_each(|rider| rider.measure(&mut self.counts));
        now
    }

    /// Starts a record with the context.
    #[inline]
    fn describe(&mut self, thread: &ThreadRegions) {
        self.record.clear();
        match &self.feed.spec.needs {
            Some(needs) => thread.describe(Some(&|attr| needs.has(attr, &self.needed)), &mut self.record),
            None => thread.describe(None, &mut self.record),
        }
        self.trigger.hide_foreign(&self.feed.spec.plan, thread.stacks()[0], &mut self.record);
        if let Some(openmp) = &self.openmp {
            openmp.describe(thread, &mut self.record);
        }
    }

    fn hear_for_other_services(&mut self, thread: &ThreadRegions, step: Step, entry: Entry) {
        let spec = &self.feed.spec;
        if !self.riders.is_empty() && self.trigger.sees(&spec.plan, entry) {
            let is_taken = self.trigger.takes(&spec.plan, entry, thread.stacks());
            let hearing = self.riders.iter_mut().filter(|rider| is_taken || !rider.is_filtered());
            hearing.for_each(|rider| rider.hear(thread, step, entry));
        }
        if spec.plan.validator {
            spec.validator.hear(step, entry);
        }
        let monitor = spec.plan.loop_monitor.as_ref();
        let block = monitor
            .and_then(|plan| self.monitor.hear(plan, &spec.shared_loop, (step, entry), thread.stacks()));
        let statistic = spec.plan.loop_statistics.then(|| self.statistics.hear(step, entry)).flatten();
        match block {
            Some((iterations, Some(first))) => self.push(thread, &[iterations, first]),
            Some((iterations, None)) => self.push(thread, &[iterations]),
            None => {}
        }
        statistic.into_iter().for_each(|statistic| self.push(thread, &[statistic]));
        if let Some(totals) = self.patterns.as_mut().and_then(|patterns| patterns.hear(step, entry)) {
            self.push_present(thread, &totals);
        }
    }

    fn time_inclusively(&mut self, step: Step, entry: Entry, now: u64) {
        let ends = matches!(step, Step::End | Step::Close);
        if ends || (step == Step::Begin && entry.attr.is(Properties::AS_VALUE)) {
            let index = self.begun.iter().rposition(|(begun, _)| begun.attr == entry.attr);
            let start = index.map(|index| self.begun.remove(index).1).filter(|_| ends);
            self.record.extend(
                start.map(|start| Entry { attr: self.known.inclusive, bits: now.saturating_sub(start) }),
            );
        }
        if step == Step::Begin && self.begun.len() < 2 * calicore_regions::MAX_DEPTH {
            let _discreet = (self.begun.len() == self.begun.capacity()).then(Discreet::begin);
            self.begun.push((entry, now));
        }
    }

    /// Keeps each row of the channel `profile` as a record of this one, and adds their interval to the record.
    #[cold]
    fn add_series(&mut self, profile: u64, info: &[Entry]) {
        let _discreet = Discreet::begin();
        let (now, (start, number)) = (calendar_seconds(), self.series);
        self.series = (now, number + 1);
        let interval = [
            Entry { attr: self.known.series_start, bits: start.to_bits() },
            Entry { attr: self.known.series_number, bits: number },
        ];
        let own = std::mem::take(&mut self.record);
        for row in crate::process::take_rows(profile) {
            self.record = [&row, info, &interval].concat();
            self.keep(None, None);
        }
        self.record = own;
        self.record.extend(interval);
        self.record.push(Entry { attr: self.known.series_duration, bits: (now - start).to_bits() });
    }

    #[inline]
    fn finish(&mut self, thread: &ThreadRegions, now: u64, repeats: Option<Transition>) {
        let ticks = self.measure(thread, now);
        self.keep(Some((now, ticks)), repeats);
    }

    /// Adds all measurements but the times, and gives the ticks since the last record.
    #[inline]
    fn measure(&mut self, thread: &ThreadRegions, now: u64) -> u64 {
        self.identify(thread);
        self.counts.iter().for_each(|&count| self.record.push(count));
        self.store.as_ref().map_or(0, |(meter, _)| meter.lap(now))
    }

    /// Adds the thread, the rank and the call stack.
    #[inline]
    fn identify(&mut self, thread: &ThreadRegions) {
        if let Some(identity) = self.identity {
            self.record.push(identity);
        }
        if self.feed.spec.plan.mpi.is_some() {
            self.record.extend(messages::rank());
        }
        if let Some(callpath) = self.feed.spec.plan.callpath {
            self.add_callpath(thread, callpath.skip);
        }
    }

    #[inline(never)]
    fn add_callpath(&mut self, thread: &ThreadRegions, skip: usize) {
        self.addresses.clear();
        if !calicore_sampler::walk_stack(&mut self.addresses) {
            self.addresses.push(0);
        }
        let mut frames = self
            .addresses
            .iter()
            .skip(skip)
            .rev()
            .map(|&bits| Entry { attr: self.known.return_address, bits });
        let path = frames.try_fold(Node::root(), |caller, frame| thread.node(caller, frame));
        self.record.extend(path.filter(|path| path.parent().is_some()).map(Entry::path));
    }

    #[inline]
    fn add_times(&mut self, now: u64, ticks: u64) {
        if self.feed.spec.plan.timer.is_some() {
            let offset =
                Entry { attr: self.known.offset, bits: now.saturating_sub(self.feed.spec.born_ticks) };
            self.record.push(offset);
            self.record.push(Entry { attr: self.known.duration, bits: ticks });
        }
    }

    #[inline]
    fn keep(&mut self, time: Option<(u64, u64)>, repeats: Option<Transition>) {
        self.add_to_row(Some(time.map_or(0, |(_, ticks)| ticks)), repeats);
        self.append(time);
    }

    /// Without `ticks`, the row has no duration.
    #[inline]
    fn add_to_row(&mut self, ticks: Option<u64>, repeats: Option<Transition>) -> Option<Arc<Row>> {
        let ((meter, _), aggregate) = self.store.as_ref().zip(self.feed.spec.plan.aggregate.as_ref())?;
        self.key.clear();
        self.metrics.clear();
        for &entry in &self.record {
            // An end's count is always 1, so it is part of the key, and a meter needs only the time.
            let is_end = entry.attr == self.known.region_count;
            if is_end || is_context(entry.attr, &aggregate.keys) {
                self.key.push(entry);
            }
            if !is_end && is_metric(entry.attr) {
                self.metrics.push(entry);
            }
        }
        self.key.extend(ticks.is_none().then_some(Entry { attr: self.known.duration, bits: 0 }));
        let repeats = repeats.filter(|_| self.metrics.len() == self.counts.len());
        meter.add(&self.key, ticks.unwrap_or(0), &self.metrics, repeats)
    }

    #[inline]
    fn append(&mut self, time: Option<(u64, u64)>) {
        if self.feed.pool.spill.is_some() {
            time.into_iter().for_each(|(now, ticks)| self.add_times(now, ticks));
            let pool = &self.feed.pool;
            let place =
                self.store.as_ref().and_then(|(_, lane)| lane.buffer.as_ref()).zip(pool.spill.as_ref());
            // SAFETY: only this tap, which stays on its thread, appends to its lane of this pool.
            if !place.is_some_and(|(buffer, spill)| unsafe { buffer.append(&self.record, spill) }) {
                pool.lost.fetch_add(1, Ordering::Relaxed);
            }
        }
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        if let Some((_, lane)) = &self.store {
            self.feed.pool.retire(&self.feed.spec.plan, lane);
        }
    }
}

fn calendar_seconds() -> f64 {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}
