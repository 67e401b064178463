//! What an annotation, or a message inside an MPI call, makes of a tap.

use calicore_adapters::mpi::calls::Event;
use calicore_configs::Events;
use calicore_os::{Discreet, keeping_errno};
use calicore_profile::Properties;
use calicore_regions::{Entry, MAX_DEPTH, Region, Step, ThreadRegions, Transition, clock};

use super::Tap;
use crate::record::messages;
use crate::record::sums::is_context;

impl Tap {
    #[inline(always)]
    pub fn hear(&mut self, thread: &ThreadRegions, step: Step, entry: Entry, transition: Option<Transition>) {
        if self.is_plain
            && !entry.attr.is_iteration()
            && let Some((store, transition)) = self.store.as_mut().zip(transition)
            && store.repeat(thread, transition, clock::ticks, &[])
        {
            return;
        }
        self.hear_fully(thread, step, entry, transition);
    }

    #[inline(never)]
    fn hear_fully(
        &mut self,
        thread: &ThreadRegions,
        step: Step,
        entry: Entry,
        transition: Option<Transition>,
    ) {
        let is_iteration = entry.attr.is_iteration();
        let repeats = transition.filter(|_| self.repeats && (!is_iteration || self.repeats_iterations()));
        let lesson = self.store.as_ref().zip(repeats).and_then(|(store, repeats)| store.is_taken(repeats));
        keeping_errno(|| {
            let is_taken = lesson.unwrap_or_else(|| self.judge(thread, entry, repeats));
            self.hear_for_riders(thread, step, entry, is_taken);
            if self.has_other_services {
                self.hear_for_other_services(thread, step, entry);
            }
            if is_taken && self.plan().events.is_some() {
                self.record_event(thread, step, entry, repeats);
            }
        });
        if is_iteration && self.keys_iterations {
            let aggregate = self.plan().aggregate.as_ref();
            aggregate
                .filter(|aggregate| is_context(entry.attr, &aggregate.keys))
                .inspect(|_| thread.note_change());
        }
    }

    /// Whether the channel's filters take `region`.
    pub fn takes(&mut self, region: Region) -> bool {
        self.trigger.takes(&self.feed.spec.plan, region.entry(), [region, region])
    }

    /// Under the channel's filters, ends the regions in `record` with the innermost that they take. False if none.
    pub fn narrow(&mut self, record: &mut Vec<Entry>) -> bool {
        let is_filtered = |Events { attributes, level, include, exclude, branches, .. }: &Events| {
            attributes.is_empty()
                && (*level > 0 || include.is_some() || exclude.is_some() || branches.is_some())
        };
        if !self.plan().events.as_ref().is_some_and(is_filtered) {
            return true;
        }
        let mut is_taken = false;
        record.retain_mut(|entry| {
            let Some(top) = entry.as_path().filter(|top| top.is_in_region() && !is_taken) else {
                return true;
            };
            let taken = top.regions().find(|&region| self.takes(region));
            is_taken = taken.is_some();
            taken.map(|taken| *entry = Entry::path(taken)).is_some()
        });
        // To leave some regions out is not to leave out what is in none.
        let only_excludes =
            |events: &Events| events.level == 0 && events.include.is_none() && events.branches.is_none();
        is_taken || self.plan().events.as_ref().is_some_and(only_excludes)
    }

    /// A transition tells neither one iteration from the next, nor one loop's from another's.
    #[inline]
    fn repeats_iterations(&self) -> bool {
        !self.keys_iterations
            && self.plan().events.as_ref().is_some_and(|events| events.attributes.is_empty())
    }

    /// Whether the channel's filters take the annotation.
    #[inline(never)]
    fn judge(&mut self, thread: &ThreadRegions, entry: Entry, repeats: Option<Transition>) -> bool {
        let (plan, stacks) = (&self.feed.spec.plan, thread.stacks());
        let is_taken =
            (plan.events.is_some() || !self.riders.is_empty()) && self.trigger.takes(plan, entry, stacks);
        let ignored = repeats.filter(|&repeats| !is_taken && thread.is_typical(repeats, stacks));
        self.store.iter().zip(ignored).for_each(|(store, transition)| store.ignore(transition));
        is_taken
    }

    #[inline(always)]
    fn hear_for_riders(&mut self, thread: &ThreadRegions, step: Step, entry: Entry, is_taken: bool) {
        for rider in &mut self.riders {
            if is_taken || (!rider.is_filtered() && self.trigger.sees(&self.feed.spec.plan, entry)) {
                rider.hear(thread, step, entry);
            }
        }
    }

    #[inline(always)]
    fn record_event(
        &mut self,
        thread: &ThreadRegions,
        step: Step,
        entry: Entry,
        repeats: Option<Transition>,
    ) {
        let now = self.read();
        if self.plan().timer.is_some_and(|timer| timer.inclusive) {
            self.time_inclusively(step, entry, now);
        }
        // An iteration's number is no part of its transition.
        let is_amount = entry.attr.is_iteration() && repeats.is_some();
        if is_amount {
            self.amounts.extend(self.event(step, entry));
        }
        let repeated = self.store.as_mut().zip(repeats);
        if !repeated.is_some_and(|(store, repeats)| store.repeat(thread, repeats, || now, &self.amounts)) {
            self.record_anew(thread, step, (!is_amount).then_some(entry), now, repeats);
        }
    }

    #[inline(never)]
    fn record_anew(
        &mut self,
        thread: &ThreadRegions,
        step: Step,
        entry: Option<Entry>,
        now: u64,
        repeats: Option<Transition>,
    ) {
        let stacks = self.describe(thread);
        self.record.extend(entry.and_then(|entry| self.event(step, entry)));
        if matches!(step, Step::End | Step::Close) {
            self.record.push(Entry { attr: self.known.region_count, bits: 1 });
        }
        if step == Step::Close {
            self.record.push(Entry { attr: self.known.unclosed, bits: 1 });
        }
        self.finish(thread, now, repeats.filter(|&repeats| thread.is_typical(repeats, stacks)));
    }

    /// The value of `event.begin#NAME` or its like, if records have one.
    #[inline]
    fn event(&self, step: Step, entry: Entry) -> Option<Entry> {
        self.plan().events.as_ref().filter(|events| events.info)?;
        Some(Entry { attr: entry.attr.of_event(step)?, ..entry })
    }

    #[inline(never)]
    fn hear_for_other_services(&mut self, thread: &ThreadRegions, step: Step, entry: Entry) {
        let spec = &self.feed.spec;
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

    #[inline(never)]
    pub(super) fn time_inclusively(&mut self, step: Step, entry: Entry, now: u64) {
        let ends = matches!(step, Step::End | Step::Close);
        if ends || (step == Step::Begin && entry.attr.is(Properties::AS_VALUE)) {
            let index = self.begun.iter().rposition(|(begun, _)| begun.attr == entry.attr);
            let start = index.map(|index| self.begun.remove(index).1).filter(|_| ends);
            self.amounts.extend(
                start.map(|start| Entry { attr: self.known.inclusive, bits: now.saturating_sub(start) }),
            );
        }
        if step == Step::Begin && self.begun.len() < 2 * MAX_DEPTH {
            let _discreet = (self.begun.len() == self.begun.capacity()).then(Discreet::begin);
            self.begun.push((entry, now));
        }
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
}
