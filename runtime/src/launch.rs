//! What `calicore run` tells the processes under it, through the environment.

use std::env;
use std::path::PathBuf;

/// The config string. It takes the place of `CALI_CONFIG`.
pub const CONFIG: &str = "CALICORE_RUN_CONFIG";
/// The id of the launched process, which owns the output's name.
pub const PID: &str = "CALICORE_RUN_PID";
/// The folder that relative output names start from.
pub const FOLDER: &str = "CALICORE_RUN_FOLDER";
/// The warnings that `calicore run` has printed, which no process repeats.
pub const SAID: &str = "CALICORE_RUN_SAID";
/// Which files the launched process had as standard output and error, as [`streams`] gives it.
pub const STREAMS: &str = "CALICORE_RUN_STREAMS";

/// Programs that start MPI ranks.
pub const MPI_LAUNCHERS: &str = "mpirun mpiexec orterun prterun srun aprun jsrun lrun ibrun";
/// Programs that only lead to others.
const ON_THE_WAY: &str = "sh ash bash dash ksh ksh93 mksh zsh csh tcsh bsd-csh fish env time timeout nice nohup \
    setsid stdbuf taskset numactl chrt ionice setarch setpriv prlimit runuser xargs hwloc-bind ssh \
    orted prted prte hydra_pmi_proxy hydra_bstrap_proxy calicore";

/// Whether `list` has the program `name`, with or without a suffix as in `mpirun.openmpi`.
pub fn lists(list: &str, name: &str) -> bool {
    let stem = name.split_once('.').filter(|(_, suffix)| ["openmpi", "mpich", "hydra"].contains(suffix));
    list.split_whitespace().any(|known| known == stem.map_or(name, |(stem, _)| stem))
}

pub(crate) fn config() -> Option<String> {
    Some(env::var_os(CONFIG)?.to_string_lossy().into_owned())
}

/// Whether `calicore run` started some other process, from which this one descends.
pub(crate) fn is_descendant() -> bool {
    config().is_some() && env::var(PID).is_ok_and(|pid| pid != std::process::id().to_string())
}

/// The value of [`STREAMS`]. It also prepares those files for reports that descendants add to them.
pub fn streams() -> String {
    [1, 2].map(crate::streams::share).join(" ")
}

/// The launched process, and the identity that its descriptor 1 or 2 had.
pub(crate) fn origin(descriptor: i32) -> Option<(u32, String)> {
    let streams = config().and(env::var(STREAMS).ok())?;
    Some((env::var(PID).ok()?.parse().ok()?, streams.split(' ').nth(descriptor as usize - 1)?.to_owned()))
}

pub(crate) fn has_said(warning: &str) -> bool {
    env::var(SAID).is_ok_and(|said| said.contains(warning))
}

pub(crate) fn folder() -> Option<PathBuf> {
    config().and(env::var_os(FOLDER)).map(PathBuf::from)
}

/// Whether this is a shell, a launcher or the like, which stays silent.
pub(crate) fn is_on_the_way() -> bool {
    let name = env::current_exe().ok().and_then(|path| Some(path.file_name()?.to_str()?.to_owned()));
    name.is_some_and(|name| lists(ON_THE_WAY, &name) || lists(MPI_LAUNCHERS, &name))
}

/// Whether an MPI launcher started this process beside others.
pub(crate) fn is_one_of_many_ranks() -> bool {
    let sizes =
        ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS", "FLUX_JOB_SIZE"];
    sizes.iter().any(|name| env::var(name).is_ok_and(|size| size.parse().is_ok_and(|size: u64| size > 1)))
}

/// This process's MPI rank, if a launcher has told it.
pub(crate) fn rank() -> Option<u64> {
    let ranks = [
        "OMPI_COMM_WORLD_RANK",
        "PMI_RANK",
        "PMIX_RANK",
        "MV2_COMM_WORLD_RANK",
        "SLURM_PROCID",
        "FLUX_TASK_RANK",
    ];
    ranks.iter().find_map(|name| env::var(name).ok()?.parse().ok())
}
