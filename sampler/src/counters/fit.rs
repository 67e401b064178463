//! Finds out, by trying, what this user can count and which events fit the hardware together.
//!
//! The kernel accepts a group that would fit an idle PMU. With the NMI watchdog on one counter, such a group may
//! then never run. So a trial also waits for the group to run.

use calicore_os::{Discreet, procfs};
use perf_event_open_sys::bindings::{PERF_COUNT_HW_BRANCH_MISSES, PERF_TYPE_HARDWARE};

use super::claim::Claimant;
use super::group::{ENABLED, MAX_EVENTS, OpenGroup, RUNNING, Refusal, Totals};
use super::kernel::{Kernel, Linux};
use crate::Event;

/// Groups take turns at every tick of the kernel, and the slowest kernels tick every 10 ms.
const TURN_NS: u64 = 12_000_000;
/// No look is faster. It limits their number, in case the enabled time stands still.
const LOOK_NS: u64 = 120;

/// A kernel, with what it lets this user count.
#[derive(Clone)]
pub struct Prober<K> {
    pub kernel: K,
    /// Whether counts may include kernel mode.
    pub kernel_mode: bool,
}

impl<K: Kernel> Prober<K> {
    pub fn new(kernel: K) -> Self {
        let kernel_mode = OpenGroup::open(&kernel, &[Event::task_clock()], true, 0).is_ok();
        Self { kernel, kernel_mode }
    }

    /// By when a new group must have had a turn. It queues behind those that are open.
    pub fn patience_ns(&self) -> u64 {
        TURN_NS * (1 + self.kernel.queue() as u64)
    }

    /// Opens `events` as one group on the calling thread, and sees it run.
    pub fn try_group(&self, events: &[Event]) -> Result<(), String> {
        if let Some(event) = events.iter().find(|event| self.is_blind_to(event)) {
            return Err(format!(
                "cannot count `{}`: it happens in kernel mode, which is not counted here\n\
                 help: counting kernel mode needs `sysctl kernel.perf_event_paranoid=1`",
                event.name()
            ));
        }
        let patience_ns = self.patience_ns();
        let group = OpenGroup::open(&self.kernel, events, self.kernel_mode, 0);
        let group = group.map_err(|refusal| explain(events, &refusal))?;
        // There a group does not run while the thread is on the other kind of core.
        if self.kernel.is_hybrid() {
            return Ok(());
        }
        let mut totals = Totals::default();
        for _ in 0..patience_ns / LOOK_NS {
            if !group.read(&mut totals) || totals[RUNNING] == 0 && totals[ENABLED] >= patience_ns {
                break;
            } else if totals[RUNNING] > 0 {
                return Ok(());
            }
        }
        if Claimant::Papi.is_present() {
            return Err(format!(
                "cannot count {}: PAPI's event sets keep their counters, and too few are left\n\
                 help: count fewer events through PAPI, or create its channel last",
                listed(events)
            ));
        }
        Err(format!(
            "cannot count {}: the kernel finds too few free counters\n\
             help: end other profilers, or free the NMI watchdog's counter with `sysctl kernel.nmi_watchdog=0`",
            listed(events)
        ))
    }

    /// Whether `event` would open and always count 0.
    pub fn is_blind_to(&self, event: &Event) -> bool {
        (event.is_in_kernel() || event.modes.user_excluded)
            && (!self.kernel_mode || event.modes.kernel_excluded)
    }

    /// Puts events into as few groups as their order allows. Software events get their own, which always runs.
    pub fn split(&self, events: Vec<Event>, warnings: &mut Vec<String>) -> Vec<Vec<Event>> {
        let mut groups: Vec<Vec<Event>> = Vec::new();
        for event in events {
            let last = groups.iter_mut().rfind(|group| group[0].pmu() == event.pmu());
            let alone = [event];
            match last.filter(|group| self.try_group(&[group, &alone[..]].concat()).is_ok()) {
                Some(group) => group.extend(alone),
                None => match self.try_group(&alone) {
                    Ok(()) => groups.push(alone.into()),
                    Err(warning) => warnings.push(warning),
                },
            }
        }
        groups
    }

    pub fn free_counters(&self, beside: &[Event]) -> usize {
        // No CPU has a fixed counter for this event. A hybrid CPU's PMU is named in the upper half.
        let pmu = beside.first().filter(|event| event.is_raw() && self.kernel.is_hybrid());
        let config =
            u64::from(PERF_COUNT_HW_BRANCH_MISSES) | pmu.map_or(0, |event| u64::from(event.kind) << 32);
        let filler = Event::raw("branch-misses", PERF_TYPE_HARDWARE, [config, 0, 0]);
        let mut events = beside.to_vec();
        let fits = |_: &usize| {
            events.push(filler.clone());
            self.try_group(&events).is_ok()
        };
        (0..MAX_EVENTS).take_while(fits).count()
    }
}

/// How many general counters a group really gets, besides the events `beside`. 0 without a PMU.
///
/// It takes up to 12 ms, and as much for each open group, where the watchdog holds a counter. On a hybrid CPU the first of `beside` picks the PMU,
/// and the watchdog is not seen.
pub fn free_counters(beside: &[Event]) -> usize {
    let _discreet = Discreet::begin();
    Prober::new(Linux).free_counters(beside)
}

fn listed(events: &[Event]) -> String {
    events.iter().map(|event| format!("`{}`", event.name())).collect::<Vec<_>>().join(", ")
}

/// The cause of a refusal, and a remedy.
pub fn explain(events: &[Event], Refusal { event, error }: &Refusal) -> String {
    let doctor =
        "`calicore doctor` shows whether it has hardware counters; page-faults and task-clock need none";
    let (cause, help) = match (error.raw_os_error(), procfs::kernel_setting::<i32>("perf_event_paranoid")) {
        (Some(libc::EACCES), Some(level @ 3..)) => (
            format!("kernel.perf_event_paranoid is {level}"),
            "ask an administrator for `sysctl kernel.perf_event_paranoid=2`",
        ),
        (Some(libc::EACCES), Some(level @ 1..)) if !events[*event].is_software() => (
            format!("it needs more than kernel.perf_event_paranoid={level} allows"),
            "events that see the kernel or other threads need a lower setting, or CAP_PERFMON",
        ),
        (Some(libc::EACCES | libc::EPERM | libc::ENOSYS), _) => (
            format!("perf_event_open is denied: {error}"),
            "in a container, allow that call in the seccomp profile (Docker: --cap-add PERFMON)",
        ),
        (Some(libc::EMFILE | libc::ENFILE), _) => (
            "no descriptor is left".to_owned(),
            "each event takes one per thread; raise `ulimit -Hn`, or count fewer events",
        ),
        (Some(libc::ESRCH), _) => {
            ("the thread has ended".to_owned(), "open a thread's counters while it runs")
        }
        (Some(libc::ENOENT | libc::ENODEV | libc::EOPNOTSUPP), _) => {
            ("this machine has no such counter".to_owned(), doctor)
        }
        (Some(libc::EINVAL | libc::ENOSPC), _) if *event > 0 => (
            format!("it does not fit one group with {}", listed(&events[..*event])),
            "put fewer events in the group, all of one PMU",
        ),
        _ => (
            format!("the kernel refuses it: {error}"),
            "only events that can follow one thread can be counted",
        ),
    };
    format!("cannot count `{}`: {cause}\nhelp: {help}", events[*event].name())
}
