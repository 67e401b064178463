//! What `topdown-report` counts where it has no top-down. Saved counts go by these names.

/// A ratio's title and scale, then its two events.
pub const RATIOS: [(&str, f64, [&str; 2]); 3] = [
    ("IPC", 1.0, ["cycles", "instructions"]),
    ("Br miss %", 100.0, ["branches", "branch-misses"]),
    ("Cache miss %", 100.0, ["cache-references", "cache-misses"]),
];
/// Comes before the names of the ratios' events, with a dot.
pub const RATIO_TEAM: &str = "generic";
/// In nanoseconds.
pub const CPU_TIME: &str = "usage.cpu.ns";
/// Page faults.
pub const FAULTS: &str = "usage.faults";
/// Context switches.
pub const SWITCHES: &str = "usage.switches";
/// Those of them in which the thread blocked.
pub const WAITS: &str = "usage.waits";
