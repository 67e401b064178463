//! The start of a flush over all ranks: they check that they mean the same reports, and pool their warnings.

use std::hash::BuildHasher;

use calicore_adapters::mpi::{Broken, Comm};
use calicore_viewer::saved::Showing;
use serde::{Deserialize, Serialize};

use crate::flush::Job;
use crate::log::say_once;

/// More distinct warnings than this are left out.
const MAX_CAVEATS: usize = 32;

#[derive(Serialize, Deserialize)]
struct Answer {
    /// A digest of the reports.
    reports: u64,
    /// What any rank has to say.
    caveats: Vec<String>,
    /// What all of them say.
    common: Vec<String>,
}

/// Returns when all ranks have come.
pub fn hold(comm: &Comm, jobs: &[Job]) -> Result<(), Broken> {
    let reports = jobs.iter().flat_map(|job| {
        let reports = job.slots.iter().map(|slot| &job.dump.spec.plan.reports[slot.writer.report]);
        let reports = reports.filter(|report| report.across.is_some());
        reports.map(|report| (job.name(), report.page.is_some(), Showing::of(report).digest()))
    });
    let own = Answer {
        reports: foldhash::quality::FixedState::default().hash_one(reports.collect::<Vec<_>>()),
        caveats: jobs.iter().flat_map(Job::caveats).collect(),
        common: jobs.iter().filter_map(Job::emptiness).collect(),
    };
    let merge = |own: &mut Answer, bytes: &[u8]| {
        let mut other: Answer = serde_json::from_slice(bytes).map_err(|error| error.to_string())?;
        if other.reports != own.reports {
            return Err("the ranks flush different configs".to_owned());
        }
        other.caveats.retain(|caveat| !own.caveats.contains(caveat));
        own.caveats.extend(other.caveats.into_iter().take(MAX_CAVEATS.saturating_sub(own.caveats.len())));
        own.common.retain(|caveat| other.common.contains(caveat));
        Ok(())
    };
    let all = comm.reduce(own, |own| serde_json::to_vec(&own).unwrap_or_default(), merge)?;
    comm.broadcast(Vec::new())?;
    all.iter().flat_map(|all| all.caveats.iter().chain(&all.common)).for_each(|caveat| say_once(caveat));
    Ok(())
}
