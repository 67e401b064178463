//! CUDA's calls, kernels and copies.

use super::{Has, System};
use crate::Service;
use crate::services::Values;

const DOMAINS: &str = "CALI_CUPTI_CALLBACK_DOMAINS";
const ACTIVITIES: &str = "CALI_CUPTITRACE_ACTIVITIES";

#[rustfmt::skip]
pub(super) const SERVICES: &[Service] = &[
    Service { name: "cupti", help: "Makes CUDA's calls regions", variables: &[
        (DOMAINS, "runtime,sync", "runtime and driver for those calls; sync and resource for a record of each such event"),
        ("CALI_CUPTI_RECORD_SYMBOL", "false", "Add the kernel to its launch, as cupti.symbolName"),
    ] },
    Service { name: "cuptitrace", help: "Gives the GPU's kernels and copies to the regions that launched them", variables: &[
        (ACTIVITIES, "correlation,device,runtime,kernel,memcpy", "kernel, memcpy and memset; device adds cupti.device.uuid"),
        ("CALI_CUPTITRACE_CORRELATE_CONTEXT", "true", "Give each the regions of its launch"),
        ("CALI_CUPTITRACE_SNAPSHOT_TIMESTAMPS", "false", "Add cupti.timestamp, on the GPU records' clock, to the host's records"),
        ("CALI_CUPTITRACE_SNAPSHOT_DURATION", "false", "Add cupti.host.duration to the host's records"),
    ] },
];

/// What a channel asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cuda {
    /// The runtime's calls as regions.
    pub runtime: bool,
    /// The driver's calls as regions.
    pub driver: bool,
    /// The kernel's name on its launch.
    pub symbols: bool,
    /// A record of each wait for a stream or a context.
    pub syncs: bool,
    /// A record of each one that is created or destroyed.
    pub resources: bool,
    /// The GPU's kernels.
    pub kernels: bool,
    /// Its copies.
    pub copies: bool,
    /// Its fills.
    pub fills: bool,
    /// The UUID on each of those.
    pub devices: bool,
    /// Whether they get the context of their launch.
    pub correlates: bool,
    /// `cupti.timestamp` on the host's records.
    pub timestamps: bool,
    /// `cupti.host.duration` on them.
    pub host_time: bool,
}

impl Cuda {
    /// Whether it takes any of the GPU's work.
    pub fn takes_work(&self) -> bool {
        self.kernels || self.copies || self.fills
    }
}

impl System for Cuda {
    fn resolve(values: &mut Values, has: Has<'_>) -> Option<Self> {
        let mut plan = Self::default();
        if has("cupti") {
            [plan.runtime, plan.driver, plan.syncs, plan.resources] =
                chosen(values, DOMAINS, ["runtime", "driver", "sync", "resource"], &["none"]);
            plan.symbols = values.flag("CALI_CUPTI_RECORD_SYMBOL");
            values.leave_out(
                &["CALI_CUPTI_SAMPLE_EVENTS", "CALI_CUPTI_SAMPLE_EVENT_ID"],
                "calicore reads no GPU counters",
            );
        }
        if has("cuptitrace") {
            // Caliper needs the other three to find a launch, and writes nothing of them.
            let idle = ["correlation", "runtime", "driver"];
            [plan.kernels, plan.copies, plan.fills, plan.devices] =
                chosen(values, ACTIVITIES, ["kernel", "memcpy", "memset", "device"], &idle);
            plan.correlates = values.flag("CALI_CUPTITRACE_CORRELATE_CONTEXT");
            plan.timestamps = values.flag("CALI_CUPTITRACE_SNAPSHOT_TIMESTAMPS");
            plan.host_time = values.flag("CALI_CUPTITRACE_SNAPSHOT_DURATION");
            values.leave_out(
                &["CALI_CUPTITRACE_FLUSH_ON_SNAPSHOT", "CALI_CUPTITRACE_FLUSH_TRIGGER"],
                "the GPU's records are taken in as CUPTI's buffers fill, and at each flush",
            );
            values.leave_out(
                &["CALI_CUPTITRACE_INFO_ATTRIBUTES"],
                "the GPU's records have the context of their launch",
            );
            values.leave_out(
                &["CALI_CUPTITRACE_UVM_TRANSFERS", "CALI_CUPTITRACE_UVM_PAGEFAULTS"],
                "calicore does not follow unified memory",
            );
        }
        (has("cupti") || has("cuptitrace")).then_some(plan)
    }

    fn describe(&self) -> Vec<String> {
        let line = |parts: &[(bool, &str)], end: &str| {
            let parts: Vec<_> = parts.iter().filter(|(is_on, _)| *is_on).map(|&(_, part)| part).collect();
            (!parts.is_empty()).then(|| format!("{} {end}", parts.join(", ")))
        };
        let lines = [
            line(&[(self.runtime, "runtime calls"), (self.driver, "driver calls")], "as regions"),
            line(&[(self.syncs, "synchronizations"), (self.resources, "contexts and streams")], "as records"),
            line(&[(self.kernels, "kernels"), (self.copies, "copies"), (self.fills, "fills")], "on the GPU"),
        ];
        lines.into_iter().flatten().collect()
    }

    fn makes_records(&self) -> bool {
        self.takes_work() || self.syncs || self.resources
    }
}

/// Which of `known` the list `variable` has. It warns of all others that are not `idle`.
fn chosen(values: &mut Values, variable: &str, known: [&str; 4], idle: &[&str]) -> [bool; 4] {
    let given = values.list(variable, ",:; ");
    for name in given.iter().filter(|name| !known.iter().chain(idle).any(|known| known == name)) {
        let cause =
            format!("`{}` in {variable} is not available in calicore, and is left out", name.escape_debug());
        values.warn(cause, format!("choose from {}", known.join(", ")));
    }
    known.map(|known| given.iter().any(|name| name == known))
}
