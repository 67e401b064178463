//! How much memory a process may lock for its rings.

use std::env;

use crate::procfs::kernel_setting;

/// Where launchers say how many ranks share the node.
const LOCAL_SIZES: [&str; 7] = [
    "OMPI_COMM_WORLD_LOCAL_SIZE",
    "MPI_LOCALNRANKS",
    "MV2_COMM_WORLD_LOCAL_SIZE",
    "PMI_LOCAL_SIZE",
    "PALS_LOCAL_SIZE",
    "JSM_NAMESPACE_LOCAL_SIZE",
    "SLURM_STEP_TASKS_PER_NODE",
];

/// The planner's view of a machine's limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// What a user may lock per online CPU, over all processes: `kernel.perf_event_mlock_kb`.
    pub user_bytes_per_cpu: u64,
    /// What each process may lock beyond that: `ulimit -l`.
    pub process_bytes: u64,
    /// How many profiled processes share the node.
    pub ranks: u32,
}

/// The limits of a stock kernel and login, for one process.
impl Default for Limits {
    fn default() -> Self {
        Self { user_bytes_per_cpu: 516 << 10, process_bytes: 8 << 20, ranks: 1 }
    }
}

impl Limits {
    /// The limits that hold here.
    pub fn of_this_process() -> Self {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: `limit` is a valid place for the result.
        unsafe { libc::getrlimit(libc::RLIMIT_MEMLOCK, &mut limit) };
        let per_cpu = kernel_setting::<u64>("perf_event_mlock_kb").map(|kib| kib << 10);
        Self {
            user_bytes_per_cpu: per_cpu.unwrap_or(Self::default().user_bytes_per_cpu),
            process_bytes: limit.rlim_cur,
            ranks: LOCAL_SIZES.iter().find_map(|name| most_ranks(&env::var(name).ok()?)).unwrap_or(1),
        }
    }
}

/// Reads a count, or the largest in Slurm's list for all nodes, such as `4(x3),2`.
fn most_ranks(text: &str) -> Option<u32> {
    text.split(',')
        .filter_map(|node| node.split('(').next()?.trim().parse().ok())
        .max()
        .filter(|&ranks| ranks > 0)
}

#[test]
fn ranks_come_from_a_count_or_slurms_list() {
    assert_eq!(["16", "2(x30),4", "0", "many"].map(most_ranks), [Some(16), Some(4), None, None]);
}
