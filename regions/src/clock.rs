//! The clock that times regions: the CPU's cycle counter where it is steady, and else the kernel's clock.
//!
//! Ticks become nanoseconds only in a report, at the rate that was seen over the whole run.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use calicore_os::{cycles, now_ns};

use crate::arch;

static COUNTS_CYCLES: AtomicBool = AtomicBool::new(false);
/// Ticks and nanoseconds at one moment.
static ORIGIN: OnceLock<(u64, u64)> = OnceLock::new();

/// Chooses the clock, once. Call it before [`ticks`].
pub fn start() {
    ORIGIN.get_or_init(|| {
        let sources =
            std::fs::read_to_string("/sys/devices/system/clocksource/clocksource0/available_clocksource");
        let is_wanted = std::env::var_os("CALICORE_CLOCK").is_none_or(|clock| clock != "monotonic");
        let is_chosen = is_wanted && is_trusted(arch::cycles_are_steady(), sources.ok().as_deref());
        COUNTS_CYCLES.store(is_chosen, Ordering::Relaxed);
        moment()
    });
}

/// The kernel takes the counter off its `sources` when it finds it drifting, or different between cores.
fn is_trusted(is_steady: bool, sources: Option<&str>) -> bool {
    is_steady
        && sources.is_some_and(|sources| sources.split_whitespace().any(|name| name == arch::CYCLE_CLOCK))
}

#[inline(always)]
pub(crate) fn counts_cycles() -> bool {
    COUNTS_CYCLES.load(Ordering::Relaxed)
}

/// The time, in units that [`ns_per_tick`] converts.
#[inline(always)]
pub fn ticks() -> u64 {
    if counts_cycles() { cycles() } else { now_ns() }
}

/// The length of a tick.
pub fn ns_per_tick() -> f64 {
    match ORIGIN.get().filter(|_| counts_cycles()) {
        Some(&(first_ticks, first_ns)) => {
            let (ticks, ns) = moment();
            (ns - first_ns) as f64 / ticks.saturating_sub(first_ticks).max(1) as f64
        }
        None => 1.0,
    }
}

/// Of a few readings of both clocks, the one that was interrupted least.
fn moment() -> (u64, u64) {
    let readings = [(); 4].map(|()| (ticks(), now_ns(), ticks()));
    let (before, ns, after) =
        readings.into_iter().min_by_key(|&(before, _, after)| after.wrapping_sub(before)).unwrap_or_default();
    (before.midpoint(after), ns)
}

#[test]
fn cycles_are_counted_only_if_the_cpu_and_the_kernel_both_vouch_for_them() {
    let listed = format!("kvm-clock {} acpi_pm \n", arch::CYCLE_CLOCK);
    let early = format!("{}-early hpet\n", arch::CYCLE_CLOCK);
    assert!(is_trusted(true, Some(&listed)) && !is_trusted(false, Some(&listed)));
    assert_eq!(
        [Some("hpet acpi_pm \n"), Some(&early), None].map(|sources| is_trusted(true, sources)),
        [false; 3]
    );
}
