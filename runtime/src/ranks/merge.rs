//! Merges each report over the ranks, which have all come.

use calicore_adapters::mpi::{Broken, Comm};
use calicore_configs::{Report, View};
use calicore_profile::{Profile, wire};
use calicore_viewer::saved::Showing;
use calicore_viewer::{LoopSizes, Staged, Tables};

use super::save_parts;
use crate::counting;
use crate::flush::{Job, Place, profiles, write_own, write_whole};
use crate::log::say_once;
use crate::pages::{self, Pages};
use crate::sampled::{Sampled, name_together};
use crate::saved;

/// A report, on rank 0.
type Merged = Option<Result<Vec<u8>, String>>;

/// Writes nothing unless every report could be merged. With `bytes`, rank 0's reports go there.
pub fn write(
    comm: &Comm,
    jobs: &[Job],
    place: Place,
    bytes: Option<&mut Option<Vec<u8>>>,
) -> Result<(), Broken> {
    let _names = name_together(jobs, comm)?;
    let (mut sampled, mut reports, mut pages) = (Sampled::new(jobs, place), Vec::new(), Pages::default());
    for job in jobs {
        for (report, sink) in job.reports().filter(|(report, _)| report.across.is_some()) {
            if report.page.is_some() {
                let files = gathered(comm, job, report, &mut sampled, place)?;
                if let Some(sink) = sink {
                    pages.add(job.name(), report, sink, Ok(files));
                }
            } else {
                reports.extend(
                    merged(comm, job, report, &mut sampled, place)?.map(|merged| (job.name(), sink, merged)),
                );
            }
        }
    }
    if let Some(bytes) = bytes.filter(|_| comm.rank() == 0) {
        *bytes = Some(
            reports.iter().filter_map(|(.., merged)| merged.as_deref().ok()).collect::<Vec<_>>().concat(),
        );
    }
    for (name, sink, merged) in reports {
        sink.into_iter().zip([merged]).for_each(|(sink, merged)| write_whole(name, sink, merged));
    }
    pages.write();
    // Until rank 0 has written, each rank keeps what it has.
    comm.broadcast(Vec::new())?;
    write_others(jobs, place);
    Ok(())
}

/// The same for ranks that cannot work together.
pub fn write_apart(jobs: &[Job], place: Place, cause: &Broken) {
    jobs.iter().flat_map(Job::caveats).for_each(|caveat| say_once(&caveat));
    save_parts(jobs, place, Some(cause));
    write_others(jobs, place);
}

/// The reports that are this rank's alone.
fn write_others(jobs: &[Job], place: Place) {
    let (mut sampled, is_own) = (Sampled::new(jobs, place), |report: &Report| report.across.is_none());
    for job in jobs.iter().filter(|job| job.reports().any(|(report, _)| is_own(report))) {
        sampled.explain(job);
        write_own(job, &sampled, place, is_own);
    }
    pages::write_own(jobs, place, is_own);
}

fn merged(
    comm: &Comm,
    job: &Job,
    report: &Report,
    sampled: &mut Sampled,
    place: Place,
) -> Result<Merged, Broken> {
    match (&report.view, Showing::of(report)) {
        (_, Showing::Tables(staged)) => Ok(tables(comm, job, &staged)?.map(|tables| staged.finish(tables))),
        (View::Samples(view), _) => sampled.report_across(job, view, comm),
        (View::Topdown(view), _) => counting::text_across(&job.dump, view, place, comm),
        _ => Ok(None),
    }
}

fn tables(comm: &Comm, job: &Job, staged: &Staged) -> Result<Option<Tables>, Broken> {
    let give_up = |cause: String| comm.give_up(&cause);
    let (profile, companion) = profiles(job).map_err(give_up)?;
    let profile = counting::pool(profile, staged, comm)?;
    let mut sizes = LoopSizes::default();
    if staged.has_series() {
        let encode = |sizes: LoopSizes| serde_json::to_vec(&sizes).unwrap_or_default();
        let decode = |bytes: &[u8]| serde_json::from_slice(bytes).map_err(|error| error.to_string());
        let own = staged.loop_sizes(&profile, companion.as_ref()).map_err(give_up)?;
        let all = comm.reduce(own, encode, |own, bytes| decode(bytes).map(|other| own.merge(other)))?;
        sizes = decode(&comm.broadcast(all.map(encode).unwrap_or_default())?).map_err(give_up)?;
    }
    let own = staged.begin(&profile, companion.as_ref(), &sizes).map_err(give_up)?;
    comm.reduce(own, |tables| tables.encode(), Tables::merge_encoded)
}

/// What a page shows, on rank 0. It has a cell for every rank, so their rows stay apart.
fn gathered(
    comm: &Comm,
    job: &Job,
    report: &Report,
    sampled: &mut Sampled,
    place: Place,
) -> Result<Vec<Profile>, Broken> {
    if let View::Samples(view) = &report.view {
        return Ok(sampled.profile_across(job, view, comm)?.into_iter().collect());
    }
    let mut own = Vec::new();
    saved::profile(&job.dump, None, report, place)
        .and_then(|profile| profile.write_cali(&mut own).map_err(|error| error.to_string()))
        .map_err(|cause| comm.give_up(&cause))?;
    let encode = |files: Vec<Vec<u8>>| {
        let mut out = wire::Writer::default();
        out.list(files.iter(), |out, file| out.bytes(file));
        out.finish()
    };
    let join = |all: &mut Vec<Vec<u8>>, more: &[u8]| {
        let more = wire::Reader::read(more, |from| from.list(|from| Ok(from.bytes()?.to_vec())));
        more.map(|more| all.extend(more)).map_err(|damaged| damaged.to_string())
    };
    let read = |file: Vec<u8>| {
        let mut profile = Profile::new();
        _ = profile.read_cali(&file[..]);
        profile
    };
    Ok(comm.reduce(vec![own], encode, join)?.into_iter().flatten().map(read).collect())
}
