//! Makes this process's part of a report: for a checkpoint, for a page, or where MPI cannot merge.

use calicore_configs::{Report, View};
use calicore_profile::{Profile, Records};
use calicore_viewer::saved::{Showing, with_companion};

use crate::dump::Dump;
use crate::flush::Place;
use crate::{counting, sampled, summary};

/// Samples keep their addresses, so this reads no symbol.
pub fn profile(
    dump: &Dump,
    companion: Option<&Dump>,
    report: &Report,
    place: Place,
) -> Result<Profile, String> {
    build(dump, companion, report, place, false)
}

/// The same with the samples' names.
pub fn named(
    dump: &Dump,
    companion: Option<&Dump>,
    report: &Report,
    place: Place,
) -> Result<Profile, String> {
    build(dump, companion, report, place, true)
}

fn build(
    dump: &Dump,
    companion: Option<&Dump>,
    report: &Report,
    place: Place,
    names: bool,
) -> Result<Profile, String> {
    let mut profile = match &report.view {
        View::Samples(view) => {
            let samples =
                if names { sampled::profile(dump, view, place) } else { sampled::raw(dump, view, place) };
            samples.unwrap_or_else(|| Profile::from_parts(dump.context.clone(), Records::default()))
        }
        View::Topdown(view) => counting::profile(dump, view, place)?,
        _ => dump.profile().map_err(|error| error.to_string())?,
    };
    if let Some(companion) = companion {
        profile = companion
            .profile()
            .and_then(|records| with_companion(profile, &records))
            .map_err(|error| error.to_string())?;
    }
    if report.page.is_some() {
        let program = summary::of_process(place).programs.concat();
        profile.set_named_global("calicore.program", program.into());
        summary::store_machine(&mut profile);
    }
    let is_rank = dump.context.global("mpi.world.size").is_some();
    let showing = if is_rank { Showing::of(report) } else { Showing::alone(report) };
    showing.store(&mut profile);
    Ok(profile)
}
