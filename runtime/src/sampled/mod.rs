//! Gathers the samples of a flush for their reports: those of this process, or of all ranks.

mod together;

use std::sync::Arc;

use calicore_adapters::mpi::{Broken, Comm};
use calicore_configs::{SampleView, View};
use calicore_profile::Profile;
use calicore_sampler::{Recording, Settings};
use calicore_viewer::names::Names;
use calicore_viewer::samples::{self, Merged, Unnamed};
use calicore_viewer::terms::CALLPATH;

pub use together::{name_together, named_by_node};

use crate::dump::Dump;
use crate::flush::{Job, Place};
use crate::log::{say, say_once};
use crate::ranks::reduce;
use crate::records::samples_of;
use crate::stacks::names_of;
use crate::{counting, summary};

/// The samples of one flush. Channels that ran together have one recording, whose addresses are named once.
pub struct Sampled {
    place: Place,
    has_header: bool,
    named: Option<(Arc<Recording>, Names)>,
}

impl Sampled {
    pub fn new(jobs: &[Job], place: Place) -> Self {
        let mut views = jobs.iter().flat_map(Job::views);
        Self {
            place,
            has_header: views.any(|view| matches!(view, View::Samples(view) if view.has_header())),
            named: None,
        }
    }

    /// Comes before the reports of `job`. A file for programs has no head, so what limits its numbers is said here.
    pub fn explain(&mut self, job: &Job) {
        let Dump { spec, recording, .. } = &job.dump;
        let Some((recording, sampling)) = recording.as_ref().zip(spec.plan.sampling.as_ref()) else { return };
        let is_new = self.names(recording).is_none();
        // A part that is saved keeps its addresses, and its notes.
        let mut reports =
            job.reports().filter(|(report, _)| matches!(report.view, View::Samples(_))).peekable();
        let (is_recipe, is_written) = (reports.peek().is_some(), reports.any(|(_, sink)| sink.is_some()));
        if is_written {
            self.prepare(job);
        }
        if is_new && is_recipe == is_written && !self.has_header && !counting::has_report(&spec.plan) {
            let problems = self.names(recording).map_or(&[][..], |names| &names.problems);
            summary::of(self.place, &sampling.settings, recording, problems)
                .notes()
                .iter()
                .for_each(|note| say(note));
        }
    }

    /// `None` if nothing was sampled.
    pub fn report(&self, job: &Job, view: &SampleView) -> Option<Result<Vec<u8>, String>> {
        samples::render_one(view, &self.profile(job, view)?)
    }

    /// The report over all ranks, on rank 0, if any was sampled. Every rank calls it.
    pub fn report_across(
        &mut self,
        job: &Job,
        view: &SampleView,
        comm: &Comm,
    ) -> Result<Option<Result<Vec<u8>, String>>, Broken> {
        let Some(mut merged) = self.across(job, view, !view.has_header(), comm)? else { return Ok(None) };
        if let Some(summary) = merged.summary().filter(|_| !self.has_header) {
            summary.notes().iter().for_each(|note| say_once(note));
        }
        Ok(merged.render(view))
    }

    /// The same as records that have `mpi.rank`.
    pub fn profile_across(
        &mut self,
        job: &Job,
        view: &SampleView,
        comm: &Comm,
    ) -> Result<Option<Profile>, Broken> {
        Ok(self.across(job, view, true, comm)?.and_then(|mut merged| merged.profile()))
    }

    fn across(
        &mut self,
        job: &Job,
        view: &SampleView,
        apart: bool,
        comm: &Comm,
    ) -> Result<Option<Merged>, Broken> {
        self.prepare(job);
        let mut own = Merged::default();
        if let Some(profile) = self.profile(job, view) {
            own.add(&profile, view.by(), apart);
        }
        let mut all = reduce::across(own, comm)?;
        if let Some(summary) = all.as_mut().and_then(Merged::summary) {
            // They have met, whatever their hosts' clocks say.
            summary.first_end_seconds = summary.first_end_seconds.max(summary.last_start_seconds);
            let size = f64::from(comm.size());
            summary.problems.extend((summary.processes < size).then(|| {
                format!(
                    "{} of the {size} ranks were not sampled, and are left out\nhelp: start the recipe on every rank, and run `calicore doctor` on their hosts",
                    size - summary.processes
                )
            }));
        }
        Ok(all)
    }

    fn prepare(&mut self, job: &Job) {
        if let Some(recording) = job.dump.recording.as_ref().filter(|it| self.names(it).is_none()) {
            self.named = Some((Arc::clone(recording), names_of(recording)));
        }
    }

    fn profile(&self, job: &Job, view: &SampleView) -> Option<Profile> {
        named(&job.dump, view, self.place, self.names(job.dump.recording.as_ref()?)?)
    }

    fn names(&self, recording: &Arc<Recording>) -> Option<&Names> {
        self.named.as_ref().filter(|(earlier, _)| Arc::ptr_eq(earlier, recording)).map(|(_, names)| names)
    }
}

fn shows_functions(view: &View) -> bool {
    matches!(view, View::Samples(_) | View::Topdown(_))
}

/// With the summary in its globals.
fn unnamed(dump: &Dump, view: &SampleView, place: Place, problems: &[String]) -> Option<Unnamed> {
    let (plan, recording) = (&dump.spec.plan, dump.recording.as_ref()?);
    let settings = Settings { callpath: view.records(CALLPATH), ..plan.sampling.as_ref()?.settings.clone() };
    let mut samples = samples_of(recording, plan, view.by(), dump.context.clone());
    summary::store(
        &summary::of(place, &settings, recording, problems),
        recording,
        &settings,
        &mut samples.context,
    );
    Some(samples)
}

fn named(dump: &Dump, view: &SampleView, place: Place, names: &Names) -> Option<Profile> {
    Some(unnamed(dump, view, place, &names.problems)?.named(names, |name| view.records(name)))
}

/// The records of one process, with its summary. `None` if nothing was sampled.
pub fn profile(dump: &Dump, view: &SampleView, place: Place) -> Option<Profile> {
    named(dump, view, place, &names_of(dump.recording.as_ref()?))
}

/// The same with offsets in place of names, which a report of the file adds.
pub fn raw(dump: &Dump, view: &SampleView, place: Place) -> Option<Profile> {
    Some(samples::raw(
        unnamed(dump, view, place, &[])?,
        &dump.recording.as_ref()?.modules,
        view.records(CALLPATH),
    ))
}
