//! Whether a launcher started this process, and the MPI that belongs to it.

use std::env;
use std::path::PathBuf;

use calicore::querying::Failure;
use calicore_adapters::mpi::{self, Comm};

use crate::{TOOL, broken};

/// This process's part.
pub enum Job {
    /// It reads all files.
    Alone,
    /// One of several ranks.
    Ranks(Comm),
    /// MPI does not run, and the launcher's first process reads all files.
    Spare,
}

/// The number that a launcher has given this process.
pub fn launched_rank() -> Option<u32> {
    let number = |name| env::var(name).ok()?.parse().ok();
    // A batch script has SLURM_PROCID too, but no step.
    let is_step = number("SLURM_STEP_NUM_TASKS").is_some_and(|tasks| tasks > 1);
    calicore_runtime::launch::RANKS
        .into_iter()
        .filter(|&name| is_step || name != "SLURM_PROCID")
        .find_map(number)
}

/// Starts MPI if there is a launcher, or if the user names a `library`.
pub fn join(library: Option<&PathBuf>) -> Result<Job, Failure> {
    let rank = launched_rank();
    if rank.is_none() && library.is_none() {
        return Ok(Job::Alone);
    }
    let help = "help: give --mpi-library the libmpi.so that belongs to the launcher";
    let is_first = rank.is_none_or(|rank| rank == 0);
    if let Err(cause) = mpi::start(library.map(PathBuf::as_path)) {
        if is_first {
            TOOL.say(&format!("warning: {cause}; one process reads all files\n{help}"));
        }
        return Ok(if is_first { Job::Alone } else { Job::Spare });
    }
    let comm = Comm::of_world(None).map_err(broken)?;
    if comm.size() > 1 {
        return Ok(Job::Ranks(comm));
    }
    mpi::finish();
    // Another launcher's MPI makes each process a job of its own. The first cannot tell.
    if rank == Some(1) {
        TOOL.say(&format!("warning: this MPI sees no other rank; one process reads all files\n{help}"));
    }
    Ok(if is_first { Job::Alone } else { Job::Spare })
}
