//! `topdown-report`, from the raw counts of any number of processes. They are added up, and only then divided.

mod advice;
pub mod basics;
mod counted;
mod functions;
mod pool;
mod report;
mod rows;
mod saved;
mod setup;
mod table;
mod tally;

pub use counted::{BySetup, Counted, region_times};
pub use functions::Samples;
pub(crate) use pool::pool_files;
pub use pool::{Percentages, Pools, averages_ranks};
pub(crate) use saved::{for_viewer, render_files};
pub use setup::Setup;
pub use tally::{Part, Sums, Tally, WHOLE, find};

use crate::{Reducible, join_sections};
use report::report;

/// A report for each setup.
pub fn render(mut all: BySetup) -> Result<Vec<u8>, String> {
    all.close_hosts();
    let mixed = (all.0.len() > 1).then(|| {
        format!(
            "note: the processes counted in {} ways, whose counts cannot be added, so each has its own report\n  \
             help: for one report, use hosts of one kind and the same topdown.model on all\n",
            all.0.len()
        )
    });
    let reports = all.0.iter().map(report).collect::<Result<Vec<_>, _>>()?;
    Ok(join_sections(mixed.into_iter().chain(reports).map(String::into_bytes)))
}
