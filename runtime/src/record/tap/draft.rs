//! Builds a record: its context, its thread, and what has been counted since the last.

use calicore_os::Discreet;
use calicore_regions::{Entry, Node, Region, Step, ThreadRegions, Transition, clock};

use super::Tap;
use super::store::Record;
use crate::record::messages;

impl Tap {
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

    pub(super) fn push_present(&mut self, thread: &ThreadRegions, info: &[Option<Entry>]) {
        let now = self.read();
        self.describe(thread);
        self.record.extend(info.iter().flatten());
        self.finish(thread, now, None);
    }

    /// The context that a record would have now.
    pub fn context(&mut self, thread: &ThreadRegions) -> &[Entry] {
        self.describe(thread);
        self.identify(thread);
        &self.record
    }

    /// Makes a record of `context`, which stands in place of [`context`](Self::context), for a begin or an end.
    pub fn push_in(&mut self, context: &[Entry], event: Option<(Step, Entry)>) {
        let now = self.read();
        self.record.clear();
        self.record.extend_from_slice(context);
        if let Some((step, entry)) = event.filter(|_| self.plan().timer.is_some_and(|timer| timer.inclusive))
        {
            self.time_inclusively(step, entry, now);
        }
        self.keep(now, None);
    }

    /// Keeps a record of `ticks` up to `now` that another thread cannot make. It takes none of this thread's time.
    pub fn keep_for_other(&mut self, record: &[Entry], now: u64, ticks: u64) {
        let record = Record { shared: record, amounts: &[] };
        self.store.iter_mut().for_each(|store| store.keep(&self.feed, record, Some((now, ticks)), None));
    }

    /// Leaves the time and the counts since the last record out of the profile.
    pub fn pass_time(&mut self) {
        let now = self.read();
        self.store.iter().for_each(|store| _ = store.meter.lap(now));
    }

    /// Makes a record and gives it away. Its times are in nanoseconds.
    pub fn pull(&mut self, thread: &ThreadRegions) -> Vec<Entry> {
        self.record.clear();
        thread.describe(None, &mut self.record);
        self.trigger.hide_foreign(&self.feed.spec.plan, thread.stacks()[0], &mut self.record);
        let now = self.read();
        self.identify(thread);
        let ticks = self.store.as_ref().map_or(0, |store| store.meter.lap(now));
        let times = self
            .plan()
            .timer
            .map(|_| self.known.times((now.saturating_sub(self.feed.spec.born_ticks), ticks)));
        let (entries, ns_per_tick) =
            (self.record.iter().chain(&self.amounts).chain(times.iter().flatten()), clock::ns_per_tick());
        entries.map(|&entry| self.known.in_nanoseconds(entry, ns_per_tick)).collect()
    }

    /// Reads the counters into `amounts`, and gives the time.
    #[inline(always)]
    pub(super) fn read(&mut self) -> u64 {
        let now = clock::ticks();
        self.amounts.clear();
        if !self.readings.is_empty() {
            self.readings.add_to(&mut self.amounts);
        }
        self.riders.iter_mut().for_each(|rider| rider.measure(&mut self.amounts));
        now
    }

    /// Starts a record with the context, and gives the stacks in it.
    pub(super) fn describe(&mut self, thread: &ThreadRegions) -> [Region; 2] {
        let stacks = thread.stacks();
        let is_needed =
            |attr| self.feed.spec.needs.as_ref().is_none_or(|needs| needs.has(attr, &self.needed));
        self.record.clear();
        thread.describe_under(stacks, self.feed.spec.needs.is_some().then_some(&is_needed), &mut self.record);
        self.trigger.hide_foreign(&self.feed.spec.plan, stacks[0], &mut self.record);
        self.openmp.iter().for_each(|openmp| openmp.describe(thread, &mut self.record));
        stacks
    }

    /// Completes the record, and keeps it.
    pub(super) fn finish(&mut self, thread: &ThreadRegions, now: u64, repeats: Option<Transition>) {
        self.identify(thread);
        self.keep(now, repeats.map(|transition| (thread, transition)));
    }

    fn keep(&mut self, now: u64, repeats: Option<(&ThreadRegions, Transition)>) {
        let Some(store) = &mut self.store else { return };
        let (record, ticks) = (Record { shared: &self.record, amounts: &self.amounts }, store.meter.lap(now));
        store.keep(&self.feed, record, Some((now, ticks)), repeats);
    }

    /// Adds the thread, the rank and the call stack.
    pub(super) fn identify(&mut self, thread: &ThreadRegions) {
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
        for row in crate::process::take_rows(profile) {
            let record = Record { shared: &[&row, info, &interval].concat(), amounts: &[] };
            self.store.iter_mut().for_each(|store| store.keep(&self.feed, record, None, None));
        }
        self.record.extend(interval);
        self.record.push(Entry { attr: self.known.series_duration, bits: (now - start).to_bits() });
    }
}

pub fn calendar_seconds() -> f64 {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}
