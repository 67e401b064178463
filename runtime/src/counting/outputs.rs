//! Gathers the counts of a flush for their reports: those of this process, or of all ranks.

use calicore_adapters::mpi::{Broken, Comm};
use calicore_configs::TopdownView;
use calicore_profile::{Profile, Records};
use calicore_sampler::Recording;
use calicore_sampler::counters::Claimant;
use calicore_viewer::balance::Parts;
use calicore_viewer::counts::{
    BySetup, Counted, Percentages, Pools, Setup, averages_ranks, region_times, render,
};
use calicore_viewer::names::Names;
use calicore_viewer::terms::rank_of;
use calicore_viewer::{Staged, Summary, ending_note};

use super::functions;
use crate::dump::Dump;
use crate::flush::Place;
use crate::ranks::reduce::across;
use crate::stacks::names_of_frames;
use crate::summary;

/// Only a thread can read its own counters, which it does when it annotates.
fn unread(dump: &Dump) -> Option<String> {
    let end = dump.context.global("calicore.end")?.as_str()?;
    (["checkpoint", "running"].contains(&end) && !dump.spec.counting.is_shared()).then(|| {
        "what a thread has counted since its last annotation stands under (no region), and is missing in its open regions\n\
         help: go by the regions that have ended"
            .to_owned()
    })
}

/// Reads no symbol: [`Counted::name`] comes before a merge or a report.
fn counted(dump: &Dump, view: &TopdownView, place: Place) -> Result<Counted, String> {
    let (tallies, counting) = (dump.tallies().map_err(|error| error.to_string())?, &dump.spec.counting);
    let regions = rank_of(&dump.context).map(|rank| region_times(rank, &tallies.all, tallies.parts.len()));
    let mut parts = Parts::new(view.by);
    let samples = functions::samples(dump, view, place, &mut parts);
    parts.of_host(&summary::host(), &[]);
    Ok(Counted {
        setup: Setup::new(
            counting.plans(),
            counting.unavailable.clone(),
            &tallies.parts,
            dump.spec.plan.perf.clone(),
        ),
        summary: Summary {
            problems: ending_note(&dump.context).into_iter().chain(unread(dump)).collect(),
            ..summary::of_process(place)
        },
        is_one_of_many: false,
        is_shared: counting.is_shared(),
        through_papi: counting.through_papi,
        has_rival: Claimant::Papi.is_present() && !counting.through_papi,
        tallies: tallies.all,
        regions: regions.unwrap_or_default(),
        samples,
        parts,
        name_width: view.column_width,
        shows_ranks: view.shows_ranks,
    })
}

/// Those of the frames that samples fell in, without their callers.
fn innermost_names(recording: &Recording) -> Names {
    let frames = recording.tally.rows().map(|(_, stack, _)| recording.tally.nodes()[stack as usize].1);
    names_of_frames(&recording.modules, frames)
}

fn own(dump: &Dump, view: &TopdownView, place: Place) -> Result<BySetup, String> {
    let (mut own, names) = (BySetup::default(), || dump.recording.as_deref().map(innermost_names));
    own.add(counted(dump, view, place)?.name(names, rank_of(&dump.context)));
    Ok(own)
}

/// The report of this process.
pub fn text(dump: &Dump, view: &TopdownView, place: Place) -> Result<Vec<u8>, String> {
    render(own(dump, view, place)?)
}

/// The report over all ranks, on rank 0. Every rank calls it.
pub fn text_across(
    dump: &Dump,
    view: &TopdownView,
    place: Place,
    comm: &Comm,
) -> Result<Option<Result<Vec<u8>, String>>, Broken> {
    Ok(across(own(dump, view, place).map_err(|cause| comm.give_up(&cause))?, comm)?.map(render))
}

/// The raw counts and their model, for a later report. It reads no symbol.
pub fn profile(dump: &Dump, view: &TopdownView, place: Place) -> Result<Profile, String> {
    let mut profile = Profile::from_parts(dump.context.clone(), Records::default());
    counted(dump, view, place)?.store(&mut profile)?;
    summary::store_machine(&mut profile);
    Ok(profile)
}

/// This rank's records for `staged`, with the percentages of all ranks. Every rank calls it.
pub fn pool(profile: Profile, staged: &Staged, comm: &Comm) -> Result<Profile, Broken> {
    if !averages_ranks(staged) {
        return Ok(profile);
    }
    let merge = |pools: &mut Pools, bytes: &[u8]| {
        serde_json::from_slice(bytes).map(|more| pools.merge(more)).map_err(|error| error.to_string())
    };
    let all =
        comm.reduce(Pools::of(&profile), |pools| serde_json::to_vec(&pools).unwrap_or_default(), merge)?;
    let bytes = comm.broadcast(serde_json::to_vec(&all.unwrap_or_default().divide()).unwrap_or_default())?;
    let percentages: Percentages =
        serde_json::from_slice(&bytes).map_err(|error| comm.give_up(&error.to_string()))?;
    Ok(percentages.apply(&profile))
}
