//! The records that constructs make, in each channel that asks for them.

use calicore_adapters::openmp::{ThreadKind, Wait, Work};
use calicore_configs::{Channel, Events};
use calicore_profile::Properties;
use calicore_regions::{Attr, Entry, Node, Step, ThreadRegions, clock};

use super::describe::attribute_of;
use super::names::{Names, names};
use super::teams::{Heirloom, Team, Waiter};
use super::thread::{self, Thread};
use super::wants;
use crate::record::{self, Tap, known};

/// What begins or ends.
#[derive(Clone, Copy)]
pub enum Construct {
    /// With the threads that were asked for.
    Parallel(u32),
    Work(Work),
    Wait(Wait),
}

impl Construct {
    fn entry(self, names: &Names, regions: &ThreadRegions) -> Option<Entry> {
        match self {
            Self::Parallel(threads) => Some(Entry { attr: names.parallel, bits: threads.into() }),
            Self::Work(work) => names.work.entry(regions, work.0),
            Self::Wait(wait) => names.sync.entry(regions, wait.0),
        }
    }
}

/// Whether `CALI_EVENT_TRIGGER` lets `attr` make records. For a change that is no begin or end, any of ours does.
fn is_triggered(plan: &Channel, attr: Option<Attr>) -> bool {
    let is_it = |name: &String| match attr {
        Some(attr) => name.as_bytes() == attr.name().to_bytes(),
        None => name.starts_with("omp."),
    };
    let is_listed = |events: &Events| events.attributes.is_empty() || events.attributes.iter().any(is_it);
    wants(plan) && plan.events.as_ref().is_some_and(is_listed)
}

/// `event.begin#NAME` or `event.end#NAME`, if the channel keeps those.
fn info(plan: &Channel, (step, entry): (Step, Entry)) -> Option<Entry> {
    plan.events.as_ref().filter(|events| events.info)?;
    Some(Entry { attr: entry.attr.of_event(step)?, ..entry })
}

/// Fills `record` with the context, as [`Tap::narrow`] leaves it.
fn draft(tap: &mut Tap, regions: &ThreadRegions, record: &mut Vec<Entry>) -> bool {
    record.clear();
    tap.context(regions).iter().for_each(|&entry| thread::push(record, entry));
    tap.narrow(record)
}

/// Records the calling thread's time since its last record.
pub fn push(thread: &Thread, regions: &ThreadRegions, event: Option<(Step, Construct)>) {
    let (Some(names), Ok(mut record)) = (names(), thread.record.try_borrow_mut()) else { return };
    let event = event.and_then(|(step, construct)| Some((step, construct.entry(names, regions)?)));
    let is_due = |plan: &Channel| is_triggered(plan, event.map(|(_, entry)| entry.attr));
    record::with_running(regions, is_due, |tap| {
        if draft(tap, regions, &mut record) {
            event
                .and_then(|event| info(tap.plan(), event))
                .into_iter()
                .for_each(|it| thread::push(&mut record, it));
            tap.push_in(&record, event);
        }
    });
}

/// Leaves out the time that a worker has spent in its last barrier and after it.
pub fn pass_time(regions: &ThreadRegions) {
    record::with_running(regions, wants, Tap::pass_time);
}

/// Whether it tells one thread from another: ours, the `pthread` service's and the call stack.
fn is_personal(names: &Names, entry: Entry) -> bool {
    let attr = attribute_of(entry);
    names.has(attr) || attr == known().thread_id || attr == known().return_address
}

/// Adds the context that the calling thread's workers would not have by themselves.
pub fn bequeath(regions: &ThreadRegions, bequest: &mut Vec<Heirloom>) {
    let is_thread_scope = |entry: &&Entry| {
        let attr = attribute_of(**entry);
        !attr.is(Properties::SCOPE_PROCESS) && (attr.is_listed() || attr.is(Properties::NESTED))
    };
    record::contexts(regions, wants, |channel, context| {
        context.iter().filter(is_thread_scope).for_each(|&entry| thread::push(bequest, (channel, entry)));
    });
}

/// Records the last barrier of the workers of `team`, which ends now.
pub fn push_waiters(thread: &Thread, regions: &ThreadRegions, team: &'static Team, size: u32) {
    let (Some(names), Ok(mut record)) = (names(), thread.record.try_borrow_mut()) else { return };
    let now = clock::ticks();
    let is_due = |plan: &Channel| is_triggered(plan, Some(names.sync.attr));
    record::with_running(regions, is_due, |tap| {
        if !draft(tap, regions, &mut record) {
            return;
        }
        let has = |attr| record.iter().any(|entry| entry.attr == attr);
        let last = LastBarrier { names, regions, now, shows: [names.thread_id, names.processor].map(has) };
        record.retain(|&entry| !is_personal(names, entry));
        let common = [
            names.thread_type.entry(regions, ThreadKind::WORKER.0),
            Some(Entry { attr: names.threads, bits: size.into() }),
        ];
        common.into_iter().flatten().for_each(|entry| thread::push(&mut record, entry));
        if last.shows.contains(&true) || tap.plan().pthread {
            let length = record.len();
            for waiter in team.waiters(size) {
                record.truncate(length);
                last.push_one(tap, &waiter, &mut record);
            }
        } else {
            last.push_sum(tap, team.waiters(size), &mut record);
        }
    });
}

struct LastBarrier<'a> {
    names: &'a Names,
    regions: &'a ThreadRegions,
    now: u64,
    /// Whether the channel has `omp.thread.id`, and `omp.proc.id`.
    shows: [bool; 2],
}

impl LastBarrier<'_> {
    fn ticks(&self, tap: &Tap, since: u64) -> u64 {
        self.now.saturating_sub(since.max(tap.since_ticks()))
    }

    fn push_sum(&self, tap: &mut Tap, waiters: impl Iterator<Item = Waiter>, record: &mut Vec<Entry>) {
        let (mut wait, mut ticks) = (None, 0);
        for waiter in waiters {
            (wait, ticks) = (Some(waiter.wait), ticks + self.ticks(tap, waiter.since));
        }
        if let Some(wait) = wait.and_then(|wait| self.names.sync.entry(self.regions, wait.0)) {
            thread::push(record, wait);
            tap.keep_for_other(record, self.now, ticks);
        }
    }

    fn push_one(&self, tap: &mut Tap, waiter: &Waiter, record: &mut Vec<Entry>) {
        let (names, regions, known) = (self.names, self.regions, known());
        let Some(wait) = names.sync.entry(regions, waiter.wait.0) else { return };
        let pthread = || {
            let is_main = regions.node(Node::root(), Entry { attr: known.is_main_thread, bits: 0 })?;
            regions.node(is_main, Entry { attr: known.thread_id, bits: waiter.pthread }).map(Entry::path)
        };
        let personal = [
            self.shows[0].then_some(Entry { attr: names.thread_id, bits: waiter.index.into() }),
            waiter
                .processor
                .filter(|_| self.shows[1])
                .map(|cpu| Entry { attr: names.processor, bits: cpu.into() }),
            tap.plan().pthread.then(pthread).flatten(),
        ];
        personal.into_iter().flatten().for_each(|entry| thread::push(record, entry));
        let arrival = waiter.arrival.filter(|&arrival| arrival >= tap.since_ticks());
        if let Some((arrival, begin)) = arrival.zip(info(tap.plan(), (Step::Begin, wait))) {
            thread::push(record, begin);
            tap.keep_for_other(record, arrival, 0);
            record.pop();
        }
        let inclusive = arrival.filter(|_| tap.plan().timer.is_some_and(|timer| timer.inclusive));
        let inclusive =
            inclusive.map(|arrival| Entry { attr: known.inclusive, bits: self.ticks(tap, arrival) });
        let end = [Some(wait), info(tap.plan(), (Step::End, wait)), inclusive];
        end.into_iter().flatten().for_each(|entry| thread::push(record, entry));
        tap.keep_for_other(record, self.now, self.ticks(tap, waiter.since));
    }
}
