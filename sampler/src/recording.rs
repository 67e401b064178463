//! What a sampler hands over.

use std::sync::Arc;

use calicore_regions::Region;

use crate::tally::Map;
use crate::{Frame, GroupTally, Layout, Machine, Module, Place, Tally};

/// Five ticks of the slowest kernel.
const FEW_TICKS_SECONDS: f64 = 0.05;

/// What the weights of samples count.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unit {
    /// CPU time.
    Nanoseconds,
    /// Cycles, which came at this rate when sampling began.
    Cycles {
        /// Cycles per second of CPU time.
        per_second: f64,
    },
    /// Events that say nothing about time.
    Events,
}

/// How the samples were taken.
#[derive(Clone, Debug, PartialEq)]
pub struct Method {
    /// The event's name.
    pub event: String,
    /// The perf layout; `None` for the timer source.
    pub layout: Option<Layout>,
    /// The events per sample, if those were asked for in place of a frequency.
    pub period: Option<u64>,
    /// What weights count.
    pub unit: Unit,
    /// Whether time in the kernel is sampled too.
    pub kernel: bool,
}

/// What could not be measured, and other totals that a reader needs to judge the samples.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Threads that have a sample.
    pub threads: u64,
    /// Threads that could not be sampled.
    pub unsampled_threads: u64,
    /// Records dropped for lack of room.
    pub lost: u64,
    /// Times that the kernel paused sampling because it came too fast.
    pub throttled: u64,
    /// Samples outside any region, on threads other than the main one.
    pub workers_outside: u64,
}

/// CPU time by the kernel's clocks.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CpuTime {
    /// In the program.
    pub user_seconds: f64,
    /// In the kernel, on its behalf.
    pub kernel_seconds: f64,
    /// In child processes that have ended and were waited for.
    pub children_seconds: f64,
}

impl CpuTime {
    pub(crate) fn of_this_process() -> Self {
        let [[user_seconds, kernel_seconds], children] =
            [libc::RUSAGE_SELF, libc::RUSAGE_CHILDREN].map(|whose| {
                let usage = calicore_os::usage(whose);
                [usage.ru_utime, usage.ru_stime].map(|time| time.tv_sec as f64 + time.tv_usec as f64 * 1e-6)
            });
        Self { user_seconds, kernel_seconds, children_seconds: children.iter().sum() }
    }

    /// The time since `start`, without `own_seconds`, which come out of both parts in proportion.
    pub(crate) fn since(self, start: Self, own_seconds: f64) -> Self {
        let (user, kernel) =
            (self.user_seconds - start.user_seconds, self.kernel_seconds - start.kernel_seconds);
        let share = if user + kernel > own_seconds { 1.0 - own_seconds / (user + kernel) } else { 0.0 };
        let children_seconds = self.children_seconds - start.children_seconds;
        Self { user_seconds: user * share, kernel_seconds: kernel * share, children_seconds }
    }

    /// In the program and in the kernel.
    pub fn total_seconds(self) -> f64 {
        self.user_seconds + self.kernel_seconds
    }
}

/// What a source collected.
#[derive(Clone, Default)]
pub(crate) struct Harvest {
    pub tally: Tally,
    pub groups: GroupTally,
    pub modules: Vec<Arc<Module>>,
    pub waiting_ns: Option<Vec<(Region, u64)>>,
    pub counts: Counts,
    pub problems: Vec<String>,
}

/// The samples of one process.
#[derive(Clone)]
pub struct Recording {
    /// How they were taken.
    pub method: Method,
    /// Samples by region and stack.
    pub tally: Tally,
    /// What the sampled groups counted, by address.
    pub groups: GroupTally,
    /// The files that frames refer to, by index.
    pub modules: Vec<Arc<Module>>,
    /// How long the main thread and annotating threads were blocked in each region; `None` if not measured.
    pub waiting_ns: Option<Vec<(Region, u64)>>,
    /// Totals.
    pub counts: Counts,
    /// What went wrong after the start, each with a remedy.
    pub problems: Vec<String>,
    /// From start to finish.
    pub wall_seconds: f64,
    /// The finish, in seconds since 1970.
    pub end_seconds: f64,
    /// The program's CPU time over the same span.
    pub cpu: CpuTime,
    /// The CPU time of the sampler's own threads.
    pub own_seconds: f64,
    /// The CPUs that the job may use, if samples are split by CPU.
    pub machine: Option<Machine>,
}

impl Recording {
    /// Adds what a later sampler of this process took. Memory grows with distinct stacks and files only.
    ///
    /// The same threads mostly run in both, so the counts of threads are those of the busier part.
    pub fn append(&mut self, later: &Self) {
        self.wall_seconds += later.wall_seconds;
        self.end_seconds = later.end_seconds;
        self.own_seconds += later.own_seconds;
        self.machine = self.machine.take().or_else(|| later.machine.clone());
        let scale = self.scale_for(later);
        self.cpu.user_seconds += later.cpu.user_seconds;
        self.cpu.kernel_seconds += later.cpu.kernel_seconds;
        self.cpu.children_seconds += later.cpu.children_seconds;
        let counts = &mut self.counts;
        counts.threads = counts.threads.max(later.counts.threads);
        counts.unsampled_threads = counts.unsampled_threads.max(later.counts.unsampled_threads);
        counts.lost += later.counts.lost;
        counts.throttled += later.counts.throttled;
        counts.workers_outside += later.counts.workers_outside;
        later.problems.iter().for_each(|problem| self.note(problem));

        if let Some(waits) = &later.waiting_ns {
            let mut sums: Map<Region, u64> = self.waiting_ns.take().into_iter().flatten().collect();
            waits.iter().for_each(|&(region, waiting_ns)| *sums.entry(region).or_default() += waiting_ns);
            self.waiting_ns = Some(sums.into_iter().collect());
        }
        let Some(scale) = scale else {
            self.counts.lost += later.tally.total().samples;
            return self.note(&format!(
                "after a restart, samples were of {} and not of {}, so they count as lost\n\
                 help: see `calicore doctor`; sample.source=perf prevents the change",
                later.method.event, self.method.event
            ));
        };
        let indices: Vec<u32> = later.modules.iter().map(|module| self.index_of(module)).collect();
        let frame_of = |frame: Frame| match frame.place() {
            Place::Code { module, offset } => Frame::new(indices[module], offset),
            _ => frame,
        };
        self.groups.append(&later.groups, frame_of);
        self.tally.append(&later.tally, frame_of, |weight| (weight as f64 * scale).round() as u64);
    }

    /// What turns a weight of `later` into one of ours, if anything does.
    fn scale_for(&self, later: &Self) -> Option<f64> {
        match (self.method.unit, later.method.unit) {
            (Unit::Events, Unit::Events) => (self.method.event == later.method.event).then_some(1.0),
            // The clocks correct the whole, not each part: a short part would be corrected for its noise.
            (Unit::Cycles { .. }, Unit::Cycles { .. }) | (Unit::Nanoseconds, Unit::Nanoseconds) => Some(1.0),
            _ => Some(later.seconds_per_weight()? / self.seconds_per_weight()?),
        }
    }

    fn index_of(&mut self, module: &Arc<Module>) -> u32 {
        let known = self.modules.iter().rposition(|ours| ours.continues_as(module));
        known.unwrap_or_else(|| {
            self.modules.push(Arc::clone(module));
            self.modules.len() - 1
        }) as u32
    }

    fn note(&mut self, problem: &str) {
        if !self.problems.iter().any(|known| known == problem) {
            self.problems.push(problem.to_owned());
        }
    }

    /// The CPU time that the samples would add up to if none were missed.
    pub fn expected_seconds(&self) -> f64 {
        if self.method.kernel { self.cpu.total_seconds() } else { self.cpu.user_seconds }
    }

    /// The CPU seconds that one unit of weight stands for; `None` for an event that does not measure time.
    ///
    /// All samples together never stand for more than the CPU clocks have counted.
    pub fn seconds_per_weight(&self) -> Option<f64> {
        self.nominal_seconds_per_weight().map(|seconds| seconds * self.clock_share())
    }

    /// The part of the samples' time that the CPU clocks confirm, at most 1.
    ///
    /// The task clock and perf's times run on while a hypervisor has taken the CPU away, and the CPU clocks do not.
    /// Multiply times from [`Self::groups`] by this.
    pub fn clock_share(&self) -> f64 {
        // The kernel splits a process's time into user and kernel by its ticks, of which a short run has too few.
        let most = self.expected_seconds().max(self.cpu.total_seconds().min(FEW_TICKS_SECONDS));
        let sampled = self.nominal_seconds();
        if most > 0.0 && sampled > most { most / sampled } else { 1.0 }
    }

    /// By how much the samples' time exceeded the CPU clocks', if that is more than chance explains. The hypervisor
    /// has then stolen at least this much. It is left out of [`Self::seconds_per_weight`].
    pub fn stolen_seconds(&self) -> Option<f64> {
        let (share, samples) = (self.clock_share(), self.tally.total().samples as f64);
        let is_clock = self.method.layout.is_some() && self.method.unit == Unit::Nanoseconds;
        // Only the clocks' total is exact.
        let excess = self.nominal_seconds() - self.cpu.total_seconds();
        let is_clear = excess > 0.05 * self.nominal_seconds() && (1.0 - share) * samples >= 5.0;
        (is_clock && is_clear).then(|| (1.0 - share) * self.nominal_seconds())
    }

    fn nominal_seconds(&self) -> f64 {
        self.nominal_seconds_per_weight().unwrap_or(0.0) * self.tally.total().weight as f64
    }

    fn nominal_seconds_per_weight(&self) -> Option<f64> {
        match self.method.unit {
            Unit::Nanoseconds => Some(1e-9),
            Unit::Cycles { per_second } => {
                // The clock rate changes under load, so the run's own rate is better, if every cycle was seen.
                let Counts { lost, throttled, unsampled_threads, .. } = self.counts;
                let (start, run) =
                    (1.0 / per_second, self.expected_seconds() / self.tally.total().weight as f64);
                let complete =
                    lost + throttled + unsampled_threads == 0 && (0.25..2.0).contains(&(run / start));
                Some(if complete { run } else { start })
            }
            Unit::Events => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use calicore_regions::Node;

    use super::*;
    use crate::unwind::Ending;

    /// Samples of 5 ms of the task clock in user mode.
    fn recording(samples: u64, user_seconds: f64, kernel_seconds: f64) -> Recording {
        let mut tally = Tally::default();
        (0..samples).for_each(|_| tally.add(Node::root(), None, &[Frame::UNKNOWN], Ending::Root, 5_000_000));
        let (event, layout) = ("task-clock".to_owned(), Some(Layout::Core));
        Recording {
            method: Method { event, layout, period: None, unit: Unit::Nanoseconds, kernel: false },
            tally,
            groups: GroupTally::default(),
            modules: Vec::new(),
            waiting_ns: None,
            counts: Counts::default(),
            problems: Vec::new(),
            wall_seconds: 1.0,
            end_seconds: 1.0,
            cpu: CpuTime { user_seconds, kernel_seconds, children_seconds: 0.0 },
            own_seconds: 0.0,
            machine: None,
        }
    }

    /// What the samples stand for, and what was stolen.
    fn milliseconds(recording: &Recording) -> (f64, Option<f64>) {
        let seconds = recording.tally.total().weight as f64 * recording.seconds_per_weight().unwrap();
        ((seconds * 1e3).round(), recording.stolen_seconds().map(|seconds| (seconds * 1e3).round()))
    }

    #[test]
    fn samples_never_stand_for_more_than_the_clocks_counted() {
        assert_eq!(milliseconds(&recording(180, 0.6, 0.01)), (600.0, Some(300.0)));
        assert_eq!(milliseconds(&recording(122, 0.6, 0.0)), (600.0, None));
        // Missed samples are not made up for.
        assert_eq!(milliseconds(&recording(100, 0.6, 0.0)), (500.0, None));
        let mut cycles = recording(180, 0.6, 0.0);
        (cycles.method.unit, cycles.counts.lost) = (Unit::Cycles { per_second: 1e9 }, 1);
        assert_eq!(milliseconds(&cycles), (600.0, None));
    }

    #[test]
    fn a_short_run_keeps_its_time_whichever_mode_its_ticks_fell_in() {
        assert_eq!(milliseconds(&recording(2, 0.0, 0.012)), (10.0, None));
        assert_eq!(milliseconds(&recording(3, 0.0, 0.012)), (12.0, None));
        assert_eq!(milliseconds(&recording(1, 0.0, 0.0)), (5.0, None));
        assert_eq!(milliseconds(&recording(0, 0.001, 0.0)), (0.0, None));
    }

    #[test]
    fn appended_parts_are_corrected_once() {
        let mut whole = recording(180, 0.6, 0.0);
        whole.append(&recording(80, 0.4, 0.0));
        assert_eq!(milliseconds(&whole), (1000.0, Some(300.0)));
        let mut whole = recording(0, 0.003, 0.0);
        (1..100).for_each(|part| whole.append(&recording(part % 2, 0.003, 0.0)));
        assert_eq!(milliseconds(&whole), (250.0, None));
    }
}
