//! The reports of sampling recipes: of one process, over ranks, and from files.
//!
//! Top-down reports share its tables by rank and by core.

pub mod balance;
mod merged;
pub mod parts;
mod raw;
pub mod reduce;
pub mod spread;
mod together;

use std::sync::Arc;

use calicore_adapters::mpi::{Broken, Comm};
use calicore_configs::{SampleView, View};
use calicore_profile::Profile;
use calicore_sampler::{Recording, Settings};
use calicore_viewer::{Summary, join_sections};

pub use raw::{File, is_raw, name};
pub use together::{name_together, named_by_node};

use crate::dump::Dump;
use crate::flush::{Job, Place, answer};
use crate::log::{say, say_once};
use crate::records::{CALLPATH, Unnamed};
use crate::stacks::Names;
use crate::{counting, summary};
use merged::Merged;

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
        let profile = self.profile(job, view)?;
        if !view.has_header() || view.by().is_none() {
            return Some(render(view, &Summary::load(|name| profile.global(name).cloned())?, &profile));
        }
        let mut merged = Merged::default();
        merged.add(&profile, view.by(), false);
        merged.render(view)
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
            self.named = Some((Arc::clone(recording), Names::of(recording)));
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
    let mut samples = Unnamed::of(recording, plan, view.by(), dump.context.clone());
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
    named(dump, view, place, &Names::of(dump.recording.as_ref()?))
}

/// The same with offsets in place of names, which [`name`] adds.
pub fn raw(dump: &Dump, view: &SampleView, place: Place) -> Option<Profile> {
    Some(raw::store(
        unnamed(dump, view, place, &[])?,
        &dump.recording.as_ref()?.modules,
        view.records(CALLPATH),
    ))
}

/// What `view` makes of the samples in `files`, each of one process or of a job's ranks.
///
/// Without `sample.by`, it is broken down as the files were recorded.
pub fn render_files(view: &SampleView, files: Vec<Profile>) -> Result<Vec<u8>, String> {
    let recorded = files.iter().find_map(|file| parts::recorded_by(file));
    let by = if view.option("sample.by").is_some() { view.by() } else { recorded };
    let mut merged = Merged::default();
    for file in &files {
        let named = is_raw(file).then(|| name(file.clone()));
        merged.add(named.as_ref().unwrap_or(file), by, !view.has_header());
    }
    let Some(summary) = merged.summary() else { return Ok(Vec::new()) };
    summary.problems.extend(summary::absent_ranks(&files, summary.ranks));
    merged.render(view).unwrap_or(Ok(Vec::new()))
}

/// The head and the tables of sums, or the records.
pub fn render(channel: &SampleView, summary: &Summary, profile: &Profile) -> Result<Vec<u8>, String> {
    let header = channel.has_header().then(|| summary.to_string().into_bytes());
    let is_empty = channel.has_header() && summary.samples == 0.0 && summary.waiting_seconds < 0.005;
    let queries = if is_empty { Vec::new() } else { channel.queries(summary.measured()) };
    let answers = queries.iter().map(|query| answer(query, profile)).collect::<Result<Vec<_>, _>>()?;
    let has_rows = |table: &Vec<u8>| table.iter().filter(|&&byte| byte == b'\n').nth(1).is_some();
    let answers = answers.into_iter().filter(|table| !channel.has_header() || has_rows(table));
    Ok(join_sections(header.into_iter().chain(answers)))
}
