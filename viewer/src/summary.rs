//! What a reader needs to judge the samples. A profile keeps it in its globals.

use calicore_configs::Measured;
use calicore_profile::{Context, Value};
use serde::{Deserialize, Serialize};

/// Separates the entries of a list in one global.
const SEPARATOR: &str = "\n\n";
/// Problems that name a rank's own numbers differ on every rank.
const MOST_ENTRIES: usize = 64;

/// The facts about one process, or their sums over several. Counts are floats only to share one path.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    /// The distinct names of the programs.
    pub programs: Vec<String>,
    /// The distinct ways they were sampled, such as `cycles at 200 Hz`.
    pub methods: Vec<String>,
    /// What went wrong while measuring, each with its remedy.
    pub problems: Vec<String>,
    /// The id of a single process that is not the launched one; otherwise 0.
    pub descendant_pid: f64,
    /// From start to end, in the longest process.
    pub wall_seconds: f64,
    /// When the last process started, in seconds since 1970.
    pub last_start_seconds: f64,
    /// When the first one ended.
    pub first_end_seconds: f64,
    /// How many processes.
    pub processes: f64,
    /// Processes that are MPI ranks.
    pub ranks: f64,
    /// The hosts that they ran on; 0 if nobody has counted them.
    pub hosts: f64,
    /// Processes whose samples stand for time.
    pub timed_processes: f64,
    /// Processes sampled by timers, where waiting is not measured.
    pub timer_processes: f64,
    /// Processes whose time in the kernel has no samples.
    pub user_only_processes: f64,
    /// Processes with call paths.
    pub callpath_processes: f64,
    /// Threads that have a sample.
    pub threads: f64,
    /// All samples.
    pub samples: f64,
    /// How many samples the CPU time that they stand for should have given; 0 if that is unknown.
    pub requested_samples: f64,
    /// Records dropped for lack of room.
    pub lost: f64,
    /// Times that the kernel paused sampling.
    pub throttled: f64,
    /// Samples whose stack was deeper than its copy.
    pub too_deep: f64,
    /// Samples whose stack led into code without unwind tables.
    pub untabled: f64,
    /// Samples whose stack did not fit in the tree.
    pub crowded_out: f64,
    /// Samples under `(region unknown)`.
    pub region_unknown: f64,
    /// Samples outside any region on other threads than the main one, where process scope would help.
    pub workers_outside: f64,
    /// CPU time in the program.
    pub user_seconds: f64,
    /// CPU time in the kernel.
    pub kernel_seconds: f64,
    /// CPU time in child processes, which have profiles of their own.
    pub children_seconds: f64,
    /// The CPU time that samples could have covered.
    pub expected_seconds: f64,
    /// The CPU time that they do cover.
    pub sampled_seconds: f64,
    /// How long the main thread and annotating threads were blocked.
    pub waiting_seconds: f64,
    /// The CPU time of the sampler's own threads.
    pub profiler_seconds: f64,
    /// What the hypervisor took at the least, and samples were corrected for.
    pub stolen_seconds: f64,
}

impl Summary {
    /// Writes the summary into a profile's globals.
    pub fn store(&self, context: &mut Context) {
        let mut set = |name: &str, value: Value| context.set_named_global(&format!("calicore.{name}"), value);
        let mut copy = self.clone();
        for (name, list) in copy.lists().into_iter().filter(|(_, list)| !list.is_empty()) {
            set(name, list.join(SEPARATOR).into());
        }
        for (name, number) in copy.numbers() {
            match name.ends_with("seconds") {
                true => set(name, (*number).into()),
                false => set(name, (*number as u64).into()),
            }
        }
    }

    /// Reads what [`Self::store`] wrote, given a file's globals by name. `None` for another tool's file.
    pub fn load(global: impl Fn(&str) -> Option<Value>) -> Option<Self> {
        let (mut summary, global) = (Self::default(), |name| global(&format!("calicore.{name}")));
        for (name, list) in summary.lists() {
            list.extend(
                global(name)
                    .iter()
                    .filter_map(Value::as_str)
                    .flat_map(|text| text.split(SEPARATOR))
                    .map(str::to_owned),
            );
        }
        for (name, number) in summary.numbers() {
            *number = global(name).and_then(|value| value.as_f64()).unwrap_or(0.0);
        }
        (summary.processes >= 1.0).then_some(summary)
    }

    /// The same from a profile's own globals.
    pub fn of(context: &Context) -> Option<Self> {
        Self::load(|name| context.global(name).cloned())
    }

    /// Adds other processes.
    pub fn merged(mut self, mut other: Self) -> Self {
        let wall_seconds = self.wall_seconds.max(other.wall_seconds);
        let last_start_seconds = self.last_start_seconds.max(other.last_start_seconds);
        let first_end_seconds = self.first_end_seconds.min(other.first_end_seconds);
        for ((_, ours), (_, theirs)) in self.lists().into_iter().zip(other.lists()) {
            theirs.retain(|entry| !ours.contains(entry));
            theirs.truncate(MOST_ENTRIES.saturating_sub(ours.len()));
            ours.append(theirs);
        }
        self.numbers().into_iter().zip(other.numbers()).for_each(|((_, ours), (_, theirs))| *ours += *theirs);
        Self { wall_seconds, last_start_seconds, first_end_seconds, descendant_pid: 0.0, ..self }
    }

    /// Which columns the records can fill.
    pub fn measured(&self) -> Measured {
        Measured { time: self.timed_processes > 0.0, waiting: self.timer_processes < self.processes }
    }

    fn lists(&mut self) -> [(&'static str, &mut Vec<String>); 3] {
        [("program", &mut self.programs), ("method", &mut self.methods), ("problems", &mut self.problems)]
    }

    /// The names are part of the file format.
    fn numbers(&mut self) -> [(&'static str, &mut f64); 29] {
        [
            ("descendant.pid", &mut self.descendant_pid),
            ("wall.seconds", &mut self.wall_seconds),
            ("start.seconds", &mut self.last_start_seconds),
            ("end.seconds", &mut self.first_end_seconds),
            ("children.seconds", &mut self.children_seconds),
            ("processes", &mut self.processes),
            ("ranks", &mut self.ranks),
            ("hosts", &mut self.hosts),
            ("processes.timed", &mut self.timed_processes),
            ("processes.timer", &mut self.timer_processes),
            ("processes.user_only", &mut self.user_only_processes),
            ("processes.callpath", &mut self.callpath_processes),
            ("threads", &mut self.threads),
            ("samples", &mut self.samples),
            ("samples.requested", &mut self.requested_samples),
            ("lost", &mut self.lost),
            ("throttled", &mut self.throttled),
            ("samples.too_deep", &mut self.too_deep),
            ("samples.untabled", &mut self.untabled),
            ("samples.crowded_out", &mut self.crowded_out),
            ("samples.region_unknown", &mut self.region_unknown),
            ("samples.workers_outside", &mut self.workers_outside),
            ("user.seconds", &mut self.user_seconds),
            ("kernel.seconds", &mut self.kernel_seconds),
            ("expected.seconds", &mut self.expected_seconds),
            ("sampled.seconds", &mut self.sampled_seconds),
            ("waiting.seconds", &mut self.waiting_seconds),
            ("profiler.seconds", &mut self.profiler_seconds),
            ("stolen.seconds", &mut self.stolen_seconds),
        ]
    }
}
