//! All channels of this process: creating, starting, stopping, flushing and deleting them.
//!
//! The caller holds the process's lock, has blocked its signals, and its annotations are ignored.

mod peek;
mod together;

use calicore_configs::{Channel, Report};
use calicore_regions::{Entry, clock, set_listener};

use crate::claims;
use crate::counting;
use crate::dump::Dump;
use crate::entry::with_room;
use crate::flush::{Job, Place, write_all};
use crate::launch;
use crate::live::{Caller, Live, Origin};
use crate::log::{log, say_for_host};
use crate::outputs::{Outputs, Slot, Writer};
use crate::record::{self, known, publish};
use crate::sampling::Sampling;
use crate::sink::Sink;
use crate::streams::{self, STDERR, STDOUT};
use crate::{mpi_calls, ranks, survival, systems};

pub use together::Share;

pub struct Channels {
    /// An inner channel comes before its outer one.
    lives: Vec<Live>,
    next_id: u64,
    sampling: Option<Sampling>,
    outputs: Outputs,
    is_forked: bool,
    /// Whether process scope would bring workers' samples into regions.
    pub hints_at_scope: bool,
}

impl Channels {
    pub const fn new() -> Self {
        Self {
            lives: Vec::new(),
            next_id: 0,
            sampling: None,
            outputs: Outputs::new(),
            is_forked: false,
            hints_at_scope: false,
        }
    }

    pub fn get(&mut self, id: u64) -> Option<&mut Live> {
        self.lives.iter_mut().find(|live| live.id() == id)
    }

    /// The ids of those that `chosen` takes.
    pub fn ids(&self, chosen: impl Fn(&Live) -> bool) -> Vec<u64> {
        self.lives
            .iter()
            .filter(|live| !matches!(live.origin, Origin::Inner(_)) && chosen(live))
            .map(Live::id)
            .collect()
    }

    /// Adds stopped channels, each of which leaves room on the counters for the later ones.
    pub fn create_all(&mut self, plans: Vec<Channel>, origin: Origin) -> Vec<u64> {
        let expected: Vec<_> = plans.iter().map(claims::expect).collect();
        let create = |(plan, own)| {
            drop(own);
            self.create(plan, origin)
        };
        plans.into_iter().zip(expected).map(create).collect()
    }

    /// Adds a stopped channel.
    pub fn create(&mut self, plan: Channel, origin: Origin) -> u64 {
        clock::start();
        known();
        let id = self.next_id;
        self.next_id += 1;
        let [series, companion] = [&plan.timeseries, &plan.companion]
            .map(|inner| inner.as_ref().map(|inner| self.create(Channel::clone(inner), Origin::Inner(id))));
        self.lives.push(Live::new(id, plan, origin, series, companion));
        self.publish();
        id
    }

    pub fn start(&mut self, ids: &[u64]) {
        let starts = |live: &Live| live.belongs_to(ids) && live.feed.started.is_none();
        if !self.lives.iter().any(starts) {
            return;
        }
        set_listener(record::hear);
        if STDERR.note() {
            STDOUT.note();
            STDERR.keep();
        }
        ranks::note_world();
        let (may_own, leads) = (self.place().may_own_names(), self.leads_ranks());
        for live in self.lives.iter_mut().filter(|live| starts(live) && live.start_time.is_none()) {
            let (id, reports) = (live.id(), &live.feed.spec.plan.reports);
            live.warnings.extend(reports.iter().filter_map(|report| {
                self.outputs.prepare(&report.output, id, may_own || (leads && report.across.is_some()))
            }));
            log(1, || format!("{}: started", live.plan().name));
            log(2, || live.plan().to_string());
        }
        self.with_sampler_paused(starts, |channels| {
            let now = clock::ticks();
            channels.lives.iter_mut().filter(|live| starts(live)).for_each(|live| live.start(now));
            // Before the sampler starts, which would show the rebinding.
            channels.follow_systems();
        });
    }

    pub fn stop(&mut self, ids: &[u64], caller: &Caller) {
        let stops = |live: &Live| live.belongs_to(ids) && live.feed.started.is_some();
        self.with_sampler_paused(stops, |channels| {
            channels.lives.iter_mut().filter(|live| stops(live)).for_each(|live| live.stop(caller));
        });
    }

    /// Writes the reports of the channels that have ever started.
    pub fn flush(&mut self, ids: &[u64], caller: &Caller, clears: bool) {
        self.with_sampler_paused(
            |live| live.belongs_to(ids),
            |channels| {
                let jobs =
                    channels.clearing(clears.then_some(ids), |channels| channels.jobs(ids, caller, false));
                streams::flush_stdout();
                with_room(|| write_all(jobs, channels.place()));
                channels.outputs.lock_again();
            },
        );
    }

    /// Runs `work` on what one channel holds.
    pub fn read<T>(
        &mut self,
        id: u64,
        caller: &Caller,
        clears: bool,
        work: impl FnOnce(Dump) -> T,
    ) -> Option<T> {
        self.with_sampler_paused(
            |live| live.id() == id,
            |channels| {
                let dump = channels.clearing(clears.then_some(&[id]), |channels| {
                    Some(channels.get(id)?.dump(caller, false))
                })?;
                with_room(|| work(dump))
            },
        )
    }

    /// The rows of a channel that does not sample, which then starts anew.
    pub fn take_rows(&mut self, id: u64, caller: &Caller) -> Vec<Vec<Entry>> {
        self.clearing(Some(&[id]), |channels| Some(channels.get(id)?.dump(caller, false).contents.rows))
            .unwrap_or_default()
    }

    pub fn clear(&mut self, ids: &[u64]) {
        self.with_sampler_paused(
            |live| live.belongs_to(ids),
            |channels| channels.clearing(Some(ids), |_| ()),
        );
    }

    /// Clears the channels `ids` after `read`. The threads move on to new pools before it, so that what they record meanwhile is kept.
    fn clearing<T>(&mut self, ids: Option<&[u64]>, read: impl FnOnce(&mut Self) -> T) -> T {
        let Some(ids) = ids else { return read(self) };
        self.lives.iter_mut().filter(|live| live.belongs_to(ids)).for_each(Live::begin_clear);
        self.publish();
        let result = read(self);
        self.lives.iter_mut().for_each(Live::finish_clear);
        result
    }

    pub fn delete(&mut self, ids: &[u64]) {
        let is_chosen = |live: &Live| live.belongs_to(ids);
        self.with_sampler_paused(is_chosen, |channels| {
            for live in channels.lives.extract_if(.., |live| is_chosen(live)) {
                conclude(&live);
                channels.outputs.forget(live.id());
            }
        });
        survival::conclude();
    }

    /// In a forked child, where the parent's sampler has no threads: goes on with empty channels.
    pub fn restart_in_child(&mut self) {
        std::mem::forget(self.sampling.take());
        self.is_forked = true;
        self.outputs.disown();
        self.lives.retain(|live| live.plan().sampling.as_ref().is_none_or(|sampling| sampling.follows_forks));
        self.lives.iter_mut().for_each(Live::renew_in_child);
        if !self.lives.is_empty() {
            self.sampling = Sampling::start(&mut self.lives, true);
        }
        self.publish();
    }

    /// Whether the process's end has to close the regions that are still open.
    pub fn closes_regions(&self) -> bool {
        !self.ids(|live| live.feed.started.is_some() && live.is_flushed_at_exit()).is_empty()
    }

    pub fn is_forked(&self) -> bool {
        self.is_forked
    }

    /// The process is ending, and what is left to do is our own work. False if there are no channels.
    pub fn begin_to_finish(&self) -> bool {
        self.sampling.iter().for_each(Sampling::mark_end);
        !self.ids(|_| true).is_empty()
    }

    /// Ends all channels. The result writes their reports, and needs no lock. A signal can end it if it is slow.
    pub fn finish(&mut self, caller: &Caller) -> impl FnOnce() + use<> {
        let (mut jobs, place) =
            (self.jobs(&self.ids(Live::is_due_at_exit), caller, !self.is_forked), self.place());
        self.lives.drain(..).for_each(|live| conclude(&live));
        self.publish();
        if !jobs.is_empty() {
            streams::flush_stdout();
        }
        let sampling = self.sampling.take();
        move || match sampling {
            Some(sampling) => {
                sampling.finish(move |stretch| {
                    jobs.iter_mut().for_each(|job| stretch.add_to(job.dump.spec.id, &mut job.dump.recording));
                    write_all(jobs, place);
                });
            }
            None if jobs.is_empty() => {}
            None => {
                let allow_termination = streams::termination_allower();
                with_room(|| {
                    allow_termination();
                    write_all(jobs, place);
                });
            }
        }
    }

    /// The reports of this process alone.
    fn jobs(&mut self, ids: &[u64], caller: &Caller, is_last: bool) -> Vec<Job> {
        let (place, mut jobs) = (self.place(), Vec::new());
        for &id in ids {
            if self.get(id).is_none_or(|live| live.start_time.is_none()) {
                continue;
            }
            let Some(mut job) = self.job(id, caller, is_last) else { continue };
            let plan = &job.dump.spec.plan;
            // A mere helper claims no file.
            if job.is_empty && plan.sampling.is_none() && !counting::has_news(plan) && place.is_descendant {
                continue;
            }
            if place.is_one_of_many_ranks() {
                self.outputs.give_up_claims(Some(id));
            }
            self.give_sinks(&mut job, caller, |report| {
                !place.is_one_of_many_ranks() || !ranks::is_saved_in_parts(report)
            });
            jobs.push(job);
        }
        jobs
    }

    /// One without sinks.
    fn job(&mut self, id: u64, caller: &Caller, is_last: bool) -> Option<Job> {
        let companion = self.get(id)?.companion.and_then(|id| Some(self.get(id)?.dump(caller, is_last)));
        let (folder, live) = (self.outputs.folder(id), self.get(id)?);
        let progress = live.readable().pool.progress();
        let dump = live.dump(caller, is_last);
        let is_empty =
            progress == 0 && live.flushed_at.is_none() && !crate::systems::has_sums(&dump.contents);
        live.flushed_at = Some(progress);
        let due = live
            .plan()
            .reports
            .iter()
            .enumerate()
            .filter(|(_, plan)| plan.across.is_none() || !live.is_past_finalize);
        let slots = due.map(|(report, plan)| Slot {
            writer: Writer { channel: id, report, generation: live.generation },
            manner: live.manner(plan),
        });
        let (slots, warnings) = (slots.collect(), std::mem::take(&mut live.warnings));
        Some(Job { dump, companion, slots, sinks: Vec::new(), folder, warnings, is_empty })
    }

    /// To the reports that this process writes for itself.
    fn give_sinks(&mut self, job: &mut Job, caller: &Caller, is_own: impl Fn(&Report) -> bool) {
        let may_own = self.place().may_own_names();
        let sinks = job.slots.iter().map(|&slot| {
            is_own(&job.dump.spec.plan.reports[slot.writer.report])
                .then(|| self.sink(job, slot, caller, may_own))
        });
        job.sinks = sinks.collect();
    }

    fn sink(&mut self, job: &Job, slot: Slot, caller: &Caller, may_own: bool) -> Sink {
        let value_of = |attribute: &str| Live::value_of(caller, &job.dump, attribute);
        let output = &job.dump.spec.plan.reports[slot.writer.report].output;
        self.outputs.sink(output, slot, (may_own, self.place().is_descendant), &value_of)
    }

    /// Runs `change`, and tells the threads. The sampler rests meanwhile if it serves, or is to serve, an `affected` channel.
    fn with_sampler_paused<T>(
        &mut self,
        affected: impl Fn(&Live) -> bool,
        change: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let pauses = self.pause_sampler(affected);
        let result = change(self);
        self.resume_sampler(pauses);
        result
    }

    /// Whether it serves, or is to serve, an `affected` channel.
    fn pause_sampler(&mut self, affected: impl Fn(&Live) -> bool) -> bool {
        let pauses = self.lives.iter().any(|live| affected(live) && live.plan().sampling.is_some());
        if let Some(stretch) =
            self.sampling.take_if(|_| pauses).and_then(|sampling| sampling.finish(|stretch| stretch))
        {
            self.lives.iter_mut().for_each(|live| stretch.add_to(live.id(), &mut live.recording));
        }
        pauses
    }

    /// Also tells the threads of any change.
    fn resume_sampler(&mut self, was_paused: bool) {
        if was_paused && self.sampling.is_none() {
            self.sampling = Sampling::start(&mut self.lives, self.is_forked);
        }
        // A descendant may turn out to be a mere helper. It speaks only if it reports, or cannot sample.
        if !self.place().is_descendant || (was_paused && self.sampling.is_none() && !self.is_forked) {
            // Rank 0 says at the flush what the others have to say, each thing once.
            let speaks =
                |live: &Live| !live.is_collective() || launch::world().is_none_or(|(rank, _)| rank == 0);
            let started = self.lives.iter_mut().filter(|live| live.start_time.is_some() && speaks(live));
            started.flat_map(|live| live.warnings.drain(..)).for_each(|warning| say_for_host(&warning));
        }
        self.publish();
    }

    fn place(&self) -> Place {
        let is_descendant = self.is_forked || launch::is_descendant();
        Place { is_descendant, is_forked: self.is_forked, hints_at_scope: self.hints_at_scope }
    }

    fn publish(&self) {
        self.lives.iter().for_each(|live| live.feed.spec.counting.follow(live.feed.started.is_some()));
        publish(|published| published.feeds = self.lives.iter().map(|live| live.feed.clone()).collect());
        self.follow_systems();
        survival::follow(self);
    }

    fn follow_systems(&self) {
        let started = || self.lives.iter().filter(|live| live.feed.started.is_some());
        // A forked child is no rank, and another thread of its parent may have held the loader's lock.
        if !self.is_forked {
            mpi_calls::follow(&started().map(Live::plan).collect::<Vec<_>>());
        }
        systems::follow(&started().map(|live| &live.feed).collect::<Vec<_>>(), self.is_forked);
    }
}

fn conclude(live: &Live) {
    live.feed.pool.close();
    live.feed.spec.counting.stop_searching();
    if live.plan().validator && live.start_time.is_some() {
        live.feed.spec.validator.conclude();
    }
    if live.start_time.is_some() && live.flushed_at.is_none() && !live.plan().reports.is_empty() {
        log(1, || format!("{}: ended without a flush", live.plan().name));
    }
}
