//! What a process may use for its rings and collectors, and how many others want the same.

use std::env;

use calicore_os::{limit, procfs};

/// Where the user and launchers say how many ranks share the node. A launcher may itself run under a later one.
const LOCAL_SIZES: [&str; 8] = [
    "CALICORE_RANKS_PER_NODE",
    "OMPI_COMM_WORLD_LOCAL_SIZE",
    "MPI_LOCALNRANKS",
    "MV2_COMM_WORLD_LOCAL_SIZE",
    "PMI_LOCAL_SIZE",
    "PALS_LOCAL_SIZE",
    "JSM_NAMESPACE_LOCAL_SIZE",
    "LOCAL_WORLD_SIZE",
];
/// What a rank of any other launcher has.
const RANKS: [&str; 3] = ["PMIX_RANK", "PMI_RANK", "ALPS_APP_PE"];

/// The planner's view of a machine's limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// What a user may lock per online CPU, over all processes: `kernel.perf_event_mlock_kb`.
    pub user_bytes_per_cpu: u64,
    /// What each process may lock beyond that: `ulimit -l`.
    pub process_bytes: u64,
    /// How many descriptors a table may have: `ulimit -n`.
    pub descriptors: u64,
    /// How many profiled processes share the node.
    pub ranks: u32,
}

/// The limits of a stock kernel and login, for one process.
impl Default for Limits {
    fn default() -> Self {
        Self { user_bytes_per_cpu: 516 << 10, process_bytes: 8 << 20, descriptors: 1024, ranks: 1 }
    }
}

impl Limits {
    /// The limits that hold here.
    pub fn of_this_process() -> Self {
        let [process_bytes, descriptors] =
            [libc::RLIMIT_MEMLOCK, libc::RLIMIT_NOFILE].map(|resource| limit(resource).rlim_cur);
        let per_cpu = procfs::kernel_setting::<u64>("perf_event_mlock_kb").map(|kib| kib << 10);
        Self {
            user_bytes_per_cpu: per_cpu.unwrap_or(Self::default().user_bytes_per_cpu),
            process_bytes,
            descriptors,
            ranks: ranks_on_node(|name| env::var(name).ok(), siblings),
        }
    }

    /// What each rank can lock on a machine of `cpus`, whichever comes first, and with half of its own limit left to
    /// the program: MPI registers memory against that.
    ///
    /// The kernel charges the user's pool until it is empty, and only then a process's own limit. So whatever all ranks
    /// take beyond the pool has to fit in the limit of the last.
    pub fn fair_bytes(self, cpus: u32) -> u64 {
        let (pool, own) = (self.user_bytes_per_cpu.saturating_mul(cpus.into()), self.process_bytes / 2);
        (pool.saturating_add(own) / u64::from(self.ranks.max(1))).max(own)
    }
}

fn ranks_on_node(variable: impl Fn(&str) -> Option<String>, siblings: impl FnOnce() -> u32) -> u32 {
    let count = |name: &str| most_ranks(&variable(name)?);
    let told = LOCAL_SIZES.into_iter().find_map(count);
    told.or_else(|| Some(count("FLUX_JOB_SIZE")?.div_ceil(count("FLUX_JOB_NNODES")?)))
        .or_else(|| count("SLURM_STEP_TASKS_PER_NODE"))
        .or_else(|| RANKS.iter().any(|name| variable(name).is_some()).then(siblings))
        .map_or(1, |ranks| ranks.max(1))
}

/// Reads a count, or the largest in Slurm's list for all nodes, such as `4(x3),2`.
fn most_ranks(text: &str) -> Option<u32> {
    text.split(',')
        .filter_map(|node| node.split('(').next()?.trim().parse().ok())
        .max()
        .filter(|&ranks| ranks > 0)
}

/// How many processes our parent has started so far.
fn siblings() -> u32 {
    procfs::children_of(std::os::unix::process::parent_id()).len() as u32
}

#[test]
fn ranks_come_from_the_nearest_launcher_or_else_from_its_children() {
    for (variables, ranks) in [
        ("", 1),
        ("MPI_LOCALNRANKS=16", 16),
        ("SLURM_STEP_TASKS_PER_NODE=2(x30),4 PMIX_RANK=3", 4),
        ("SLURM_STEP_TASKS_PER_NODE=1(x8) OMPI_COMM_WORLD_LOCAL_SIZE=96", 96),
        ("SLURM_STEP_TASKS_PER_NODE=1(x4) FLUX_JOB_SIZE=10 FLUX_JOB_NNODES=4", 3),
        ("CALICORE_RANKS_PER_NODE=5 MPI_LOCALNRANKS=16", 5),
        ("CALICORE_RANKS_PER_NODE=many MPI_LOCALNRANKS=0", 1),
        ("PMIX_RANK=0", 7),
    ] {
        let variable = |name: &str| {
            variables.split(' ').find_map(|pair| Some(pair.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
        };
        assert_eq!(ranks_on_node(variable, || 7), ranks, "{variables}");
    }
}
