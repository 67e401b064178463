//! Groups of perf events as a source.

use std::hint::black_box;

use calicore_os::Discreet;

use super::claim::{Claim, takes_counters};
use super::fit::{Prober, explain};
use super::group::{OpenGroup, TIMES};
use super::kernel::{Kernel, Linux};
use super::pages::Pages;
use super::readers::{Remote, ThreadGroups};
use super::{Reader, Source, Timing};
use crate::Event;

/// How long each group counts in a trial.
const TRIAL_NS: u64 = 500_000;
/// By then each of ten groups has had a turn, at the slowest tick.
const LONGEST_TRIAL_NS: u64 = 120_000_000;

/// Events that are always counted over the same stretches of time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    /// Its times, in nanoseconds, are the metrics `NAME.enabled` and `NAME.running`. Without a name it has no
    /// such metrics, which suits software events only: they always run.
    pub name: Option<String>,
    /// The leader first. Each is a metric under its own name.
    pub events: Vec<Event>,
}

/// Groups that the kernel has accepted and run. The metrics are each group's two times and then its counts.
pub struct Groups<K: Kernel = Linux> {
    prober: Prober<K>,
    groups: Vec<Group>,
    metrics: Vec<String>,
    timings: Vec<Timing>,
    _claim: Option<Claim>,
}

impl Groups {
    /// Tries each group on the calling thread. The error names the first that cannot be opened or never runs.
    pub fn new(groups: Vec<Group>) -> Result<Self, String> {
        let _discreet = Discreet::begin();
        Self::tried(Prober::new(Linux), groups)
    }
}

impl<K: Kernel> Groups<K> {
    pub(super) fn tried(prober: Prober<K>, mut groups: Vec<Group>) -> Result<Self, String> {
        groups.retain(|group| !group.events.is_empty());
        groups.iter().try_for_each(|group| prober.try_group(&group.events))?;
        Ok(Self::known_to_run(prober, groups))
    }

    pub(super) fn known_to_run(prober: Prober<K>, groups: Vec<Group>) -> Self {
        let (mut metrics, mut timings) = (Vec::new(), Vec::new());
        for group in &groups {
            if let Some(name) = &group.name {
                let (enabled, first) = (metrics.len(), metrics.len() + TIMES);
                let (counts, scales) = (first..first + group.events.len(), !prober.kernel.is_hybrid());
                timings.push(Timing { counts, enabled, running: enabled + 1, scales });
                metrics.extend([format!("{name}.enabled"), format!("{name}.running")]);
            }
            metrics.extend(group.events.iter().map(|event| event.name().to_owned()));
        }
        let _claim = prober.kernel.claim(groups.iter().filter(|group| takes_counters(&group.events)).count());
        Self { prober, groups, metrics, timings, _claim }
    }

    /// Starts to count the calling thread.
    pub fn open(&self) -> Result<ThreadGroups<K>, String> {
        let _discreet = Discreet::begin();
        let open = self.open_each(0)?;
        // A page that is mapped while its event counts may get an offset that lacks its sign.
        let pages =
            open.iter().zip(&self.groups).map(|(open, group)| Pages::map(open, &group.events)).collect();
        Ok(ThreadGroups::new(self.enable(open)?, pages))
    }

    /// Starts to count another thread of this process, which need not know. Its totals outlast it.
    pub fn open_on(&self, thread: u32) -> Result<Remote<K>, String> {
        let _discreet = Discreet::begin();
        self.enable(self.open_each(thread)?)
    }

    /// The totals of a busy loop on the calling thread, for judging whether the events really count.
    ///
    /// It lasts until each named group has counted for 0.5 ms, or else for 120 ms, and longer among more groups.
    pub fn trial(&self) -> Result<Vec<u64>, String> {
        let (mut reader, mut totals) = (self.open()?, vec![0; self.metrics.len()]);
        let (start_ns, longest_ns) =
            (self.prober.kernel.now_ns(), self.prober.patience_ns().max(LONGEST_TRIAL_NS));
        loop {
            (0..100_000).for_each(|step| _ = black_box(step));
            if !reader.read(&mut totals) {
                return Err(
                    "the counters cannot be read\nhelp: `calicore doctor` checks this machine".to_owned()
                );
            }
            let is_over =
                |timing: &Timing| totals[timing.running] >= TRIAL_NS || totals[timing.enabled] >= longest_ns;
            // The second limit is for a kernel whose times stand still.
            if self.timings.iter().all(is_over) || self.prober.kernel.now_ns() - start_ns > 20 * longest_ns {
                return Ok(totals);
            }
        }
    }

    fn open_each(&self, thread: u32) -> Result<Vec<OpenGroup<K>>, String> {
        let Prober { kernel, kernel_mode } = &self.prober;
        let open = |Group { events, .. }: &Group| {
            OpenGroup::disabled(kernel, events, *kernel_mode, thread)
                .map_err(|refusal| explain(events, &refusal))
        };
        self.groups.iter().map(open).collect()
    }

    fn enable(&self, open: Vec<OpenGroup<K>>) -> Result<Remote<K>, String> {
        for (open, group) in open.iter().zip(&self.groups) {
            open.enable().map_err(|refusal| explain(&group.events, &refusal))?;
        }
        Ok(Remote::new(open, &self.groups))
    }
}

impl<K: Kernel> Source for Groups<K> {
    fn metrics(&self) -> &[String] {
        &self.metrics
    }

    fn open_thread(&self) -> Result<Box<dyn Reader>, String> {
        Ok(Box::new(self.open()?))
    }

    fn timings(&self) -> &[Timing] {
        &self.timings
    }
}
