//! From what channels held to the reports of this process alone.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use calicore_configs::{Events, Report, View};
use calicore_os::lock;
use calicore_profile::Profile;
use calicore_query::Query;
use calicore_regions::annotated;
use calicore_sampler::Recording;
use calicore_viewer::Staged;
use calicore_viewer::saved::Showing;

use crate::dump::Dump;
use crate::log::{log, say_for_host, say_once};
use crate::outputs::Slot;
use crate::record::PUBLISHED;
use crate::sampled::Sampled;
use crate::sink::Sink;
use crate::systems::{cuda, kokkos, openmp};
use crate::{counting, launch, pages, ranks, survival};

/// A descendant that used less CPU time than this, and has no regions, is a helper and stays silent.
pub const HELPER_SECONDS: f64 = 0.025;

/// Where this process stands in its job.
#[derive(Clone, Copy)]
pub struct Place {
    /// Whether it descends from the one that the user started.
    pub is_descendant: bool,
    pub is_forked: bool,
    /// Whether process scope would bring workers' samples into regions.
    pub hints_at_scope: bool,
}

impl Place {
    /// Whether it is a rank, and not a helper of one.
    pub fn is_one_of_many_ranks(self) -> bool {
        launch::is_one_of_many_ranks()
            && !self.is_forked
            && (!self.is_descendant || launch::WORLD.get().is_some())
    }

    /// Otherwise its files get its id.
    pub fn may_own_names(self) -> bool {
        !self.is_descendant && !launch::is_one_of_many_ranks()
    }
}

/// One flush of one channel.
pub struct Job {
    pub dump: Dump,
    pub companion: Option<Dump>,
    /// The reports to write.
    pub slots: Vec<Slot>,
    /// Where each of them goes. `None` for one that is a part of a report over all ranks.
    pub sinks: Vec<Option<Sink>>,
    /// Where relative names start.
    pub folder: PathBuf,
    /// From the start, and not said yet.
    pub warnings: Vec<String>,
    /// Whether it has never had a record, samples aside.
    pub is_empty: bool,
}

impl Job {
    fn stays_silent(&self, place: Place) -> bool {
        let is_helper = |recording: &Arc<Recording>| {
            place.is_descendant
                && recording.cpu.total_seconds() < HELPER_SECONDS
                && (place.is_forked || !annotated())
        };
        self.is_empty
            && self.dump.spec.plan.sampling.is_some()
            && self.dump.recording.as_ref().map_or(!counting::has_news(&self.dump.spec.plan), is_helper)
    }

    pub fn views(&self) -> impl Iterator<Item = &View> {
        self.dump.spec.plan.reports.iter().map(|report| &report.view)
    }

    pub fn name(&self) -> &str {
        &self.dump.spec.plan.name
    }

    /// The reports to write, each with its sink.
    pub fn reports(&self) -> impl Iterator<Item = (&Report, Option<&Sink>)> {
        let reports = self.slots.iter().map(|slot| &self.dump.spec.plan.reports[slot.writer.report]);
        reports.zip(self.sinks.iter().map(Option::as_ref))
    }

    /// What to say if it lacks annotations altogether, or takes none of them.
    pub fn emptiness(&self) -> Option<String> {
        let plan = &self.dump.spec.plan;
        let is_filtered = |events: &Events| {
            events.level > 0
                || events.include.is_some()
                || events.exclude.is_some()
                || events.branches.is_some()
        };
        if self.is_empty
            && annotated()
            && plan.sampling.is_none()
            && plan.events.as_ref().is_some_and(is_filtered)
        {
            return Some(format!(
                "{} has no records, as its filters take no region\nhelp: check them against the names in an unfiltered report",
                plan.name
            ));
        }
        let is_blank = self.is_empty
            && plan.events.is_some()
            && plan.sampling.is_none()
            && !annotated()
            && !(cuda::is_refused(plan) || kokkos::is_refused(plan) || openmp::is_refused(plan))
            && plan.systems.memory.is_none_or(|memory| !memory.stats)
            && !counting::has_report(plan)
            && self.dump.spec.counting.is_empty();
        let help = match &plan.mpi {
            Some(mpi) if mpi.is_idle => "CALI_MPI_WHITELIST=all times MPI's calls",
            _ if plan.systems.cuda.is_some_and(|cuda| !cuda.runtime) => "cuda-activity-report needs none",
            _ if launch::WORLD.get().is_some() => "mpi-report and callpath-sample-report need none",
            _ => "callpath-sample-report needs none",
        };
        is_blank
            .then(|| format!("{} has no records, as the program has no annotations\nhelp: {help}", plan.name))
    }

    /// What else the numbers lack.
    pub fn caveats(&self) -> Vec<String> {
        let (plan, lost, mut caveats) =
            (&self.dump.spec.plan, self.dump.contents.lost, self.warnings.clone());
        if lost > 0 {
            caveats.push(format!(
                "{}: the last {lost} records found no room in the trace\n\
                 help: write to a disk with room, or raise CALI_TRACE_BUFFER_SIZE under the policy `stop`",
                plan.name
            ));
        }
        let added: Vec<String> = lock(&PUBLISHED).sources.iter().map(|(name, _)| name.clone()).collect();
        for missing in plan.sources.iter().filter(|name| !added.contains(name)) {
            caveats.push(format!(
                "the program has added no source {missing:?}\nhelp: those that it has are {added:?}"
            ));
        }
        caveats
    }
}

/// Calls no MPI. The parts of reports over all ranks are saved in files.
pub fn write_all(mut jobs: Vec<Job>, place: Place) {
    jobs.retain(|job| !job.stays_silent(place));
    let mut sampled = Sampled::new(&jobs, place);
    for job in &jobs {
        let is_part = job.sinks.iter().any(Option::is_none);
        job.caveats().iter().for_each(|caveat| say_once(caveat));
        job.emptiness().iter().filter(|_| !is_part).for_each(|emptiness| say_for_host(emptiness));
        sampled.explain(job);
        write_own(job, &sampled, place, |_| true);
    }
    pages::write_own(&jobs, place, |_| true);
    ranks::save_parts(&jobs, place, None);
}

/// Writes the `chosen` reports of `job` that have a sink, but for pages.
pub fn write_own(job: &Job, sampled: &Sampled, place: Place, chosen: impl Fn(&Report) -> bool) {
    for (report, sink) in job.reports().filter(|(report, _)| report.page.is_none() && chosen(report)) {
        let (Some(sink), name) = (sink, job.name()) else { continue };
        let whole = |bytes| write_whole(name, sink, bytes);
        match (&report.view, Showing::alone(report)) {
            (View::Query(query), _) => sink.write(name, &mut |out| stream_answer(&job.dump, query, out)),
            (View::Topdown(view), _) => whole(counting::text(&job.dump, view, place)),
            (View::Samples(view), _) => sampled.report(job, view).into_iter().for_each(whole),
            (_, Showing::Tables(staged @ (Staged::Stages(_) | Staged::Spot(_) | Staged::Loops(_)))) => {
                whole(
                    profiles(job).and_then(|(profile, companion)| staged.alone(&profile, companion.as_ref())),
                );
            }
            _ => sink.write(name, &mut |out| job.dump.write_cali(out)),
        }
    }
}

pub fn write_whole(channel: &str, sink: &Sink, bytes: Result<Vec<u8>, String>) {
    match bytes {
        Ok(bytes) => sink.write(channel, &mut |out| out.write_all(&bytes)),
        Err(error) => say_unmade(channel, &error),
    }
}

/// The last checkpoint then stays.
pub fn say_unmade(channel: &str, error: &str) {
    survival::note_unwritten();
    say_once(&format!("{channel}: no report can be made: {error}"));
}

/// The records of `job`, and of its companion.
pub fn profiles(job: &Job) -> Result<(Profile, Option<Profile>), String> {
    let profile = |dump: &Dump| dump.profile().map_err(|error| error.to_string());
    Ok((profile(&job.dump)?, job.companion.as_ref().map(profile).transpose()?))
}

fn stream_answer(dump: &Dump, query: &str, out: &mut dyn Write) -> io::Result<()> {
    let notes =
        dump.answer(&Query::parse(query).map_err(|error| io::Error::other(error.to_string()))?, out)?;
    notes.iter().for_each(|note| log(1, || format!("{}: {note}", dump.spec.plan.name)));
    Ok(())
}
