//! What `calicore run` tells the processes under it, through the environment.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, fs};

use calicore_os::procfs;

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

/// Whether the user started some other process, from which this one descends.
pub(crate) fn is_descendant() -> bool {
    IS_SPAWNED.load(Ordering::Relaxed) || (ancestor().is_some() && !IS_WRAPPED.load(Ordering::Relaxed))
}

/// The launched process, if this is another.
fn ancestor() -> Option<u32> {
    config().and(env::var(PID).ok())?.parse().ok().filter(|&pid| pid != std::process::id())
}

/// Notes what MPI has told. A rank that a launcher has started through a script takes that script's place.
pub(crate) fn note_world((rank, size): (u32, u32), is_spawned: bool) {
    let is_this_rank = |pid| {
        let variables = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        // Only the innermost launcher counts: a batch script is Slurm's rank 0, and may call `mpirun`.
        let own = RANKS.iter().find(|name| env::var_os(name).is_some()).map(|name| format!("{name}={rank}"));
        own.is_some_and(|own| variables.split(|&byte| byte == 0).any(|variable| variable == own.as_bytes()))
    };
    IS_WRAPPED.store(ancestor().is_some_and(is_this_rank), Ordering::Relaxed);
    IS_SPAWNED.store(is_spawned, Ordering::Relaxed);
    WORLD.get_or_init(|| (rank, size));
}

/// For a descendant, how long ago the launched process began.
pub(crate) fn age() -> Option<Duration> {
    let ticks = procfs::start_ticks(ancestor()?)? as f64;
    let now: f64 = fs::read_to_string("/proc/uptime").ok()?.split(' ').next()?.parse().ok()?;
    // Both are in hundredths of a second, and cut off.
    Duration::try_from_secs_f64(now + 0.01 - ticks / 100.0).ok()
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
pub fn is_one_of_many_ranks() -> bool {
    size().is_some_and(|size| size > 1)
}

/// The number of ranks, if MPI or a launcher has told it.
pub(crate) fn size() -> Option<u64> {
    let sizes =
        ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS", "FLUX_JOB_SIZE"];
    let given = sizes.iter().filter_map(|name| env::var(name).ok()?.parse().ok());
    given.chain(WORLD.get().map(|&(_, size)| size.into())).max()
}

/// The launcher's number for this rank, and those for all ranks of its host.
pub(crate) fn neighbours() -> Option<(String, Vec<String>)> {
    let variable = |name| env::var(name).ok();
    let counted = |(own, count)| {
        let count: u16 = variable(count)?.parse().ok()?;
        Some((variable(own)?, (0..count).map(|number| number.to_string()).collect()))
    };
    // Slurm's may be those of a step that has started another launcher's daemons.
    let of_slurm = || {
        let own = variable("SLURM_PROCID").filter(|own| own.parse().ok() == rank())?;
        variable("SLURM_STEP_NUM_TASKS").filter(|tasks| tasks.parse().ok() == size())?;
        Some((own, variable("SLURM_GTIDS")?.split(',').map(str::to_owned).collect()))
    };
    [("OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"), ("MPI_LOCALRANKID", "MPI_LOCALNRANKS")]
        .into_iter()
        .find_map(counted)
        .or_else(of_slurm)
}

/// A name that all ranks of this job share, if the launcher gives one. It has only letters, digits and dashes.
pub(crate) fn job() -> Option<String> {
    let variable = |name| env::var(name).ok();
    let of_slurm = || Some(format!("{}-{}", variable("SLURM_JOB_ID")?, variable("SLURM_STEP_ID")?));
    let given = ["PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid"].into_iter().find_map(variable);
    let name = given.or_else(hydra_port).or_else(of_slurm).or_else(|| variable("FLUX_JOB_ID"))?;
    Some(name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "-"))
}

/// MPICH's launcher tells the ranks no name. But its proxies, which are their ancestors, all report to one port.
fn hydra_port() -> Option<String> {
    env::var_os("PMI_RANK")?;
    let parent_of = |&pid: &u32| procfs::parent_of(pid);
    std::iter::successors(Some(std::os::unix::process::parent_id()), parent_of).take(8).find_map(|pid| {
        let command = fs::read_to_string(format!("/proc/{pid}/cmdline")).ok()?;
        let mut words =
            command.split('\0').skip_while(|word| !["--control-port", "--upstream-port"].contains(word));
        Some(words.nth(1)?.rsplit(':').next()?.to_owned())
    })
}

/// This process's rank and the number of ranks, once MPI has told them.
pub(crate) static WORLD: OnceLock<(u32, u32)> = OnceLock::new();

/// Set in a process that `MPI_Comm_spawn` started, whose rank another process has too.
static IS_SPAWNED: AtomicBool = AtomicBool::new(false);
/// Set in a rank whose launched process is a script around it.
static IS_WRAPPED: AtomicBool = AtomicBool::new(false);

/// Where launchers give the rank.
pub const RANKS: [&str; 7] = [
    "OMPI_COMM_WORLD_RANK",
    "PMI_RANK",
    "PMIX_RANK",
    "MV2_COMM_WORLD_RANK",
    "PALS_RANKID",
    "SLURM_PROCID",
    "FLUX_TASK_RANK",
];

/// The rank and the number of ranks, if this is an MPI job or one of several processes of a launcher.
pub(crate) fn world() -> Option<(u64, u64)> {
    rank().zip(size()).filter(|&(_, size)| size > 1 || WORLD.get().is_some())
}

/// This process's MPI rank, if MPI or a launcher has told it.
pub(crate) fn rank() -> Option<u64> {
    let given = || RANKS.iter().find_map(|name| env::var(name).ok()?.parse().ok());
    WORLD.get().map(|&(rank, _)| rank.into()).or_else(given)
}
