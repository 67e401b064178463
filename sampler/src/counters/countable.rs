//! Counters that can follow all threads of the process, as well as one.

use std::sync::Arc;

use calicore_os::{Discreet, is_alive, procfs};

use super::fit::Prober;
use super::groups::{Group, Groups};
use super::inherited::Inheriting;
use super::kernel::{Kernel, Linux};
use super::named::distinct;
use super::readers::Remote;
use super::usage::{Usage, Used};
use super::{Reader, Source, Timing};
use crate::Event;
use crate::background::is_ours;

/// Totals that any thread may read.
pub(super) type Gauge = Box<dyn Reader + Send>;

impl<K: Kernel> Reader for Remote<K> {
    fn read(&mut self, totals: &mut [u64]) -> bool {
        Remote::read(self, totals)
    }
}

/// What a [`Team`](super::Team) counts.
pub struct Countable {
    name: String,
    metrics: Vec<String>,
    kind: Kind,
    /// Whether two copies on one thread would have to take turns.
    pub(super) takes_counters: bool,
}

enum Kind {
    Groups {
        own: Groups,
        inherited: Groups<Inheriting>,
        /// Has the same metrics, and takes the place of `own` on a thread that reads itself.
        backend: Option<Arc<dyn Source>>,
    },
    Usage(Vec<Used>),
}

impl Countable {
    /// Groups that are known to run. A thread reads itself through `backend`, if there is one.
    pub fn of_groups(name: &str, groups: Vec<Group>, backend: Option<Arc<dyn Source>>) -> Self {
        let _discreet = Discreet::begin();
        let takes_counters = groups.iter().flat_map(|group| &group.events).any(|event| !event.is_software());
        let prober = Prober::new(Linux);
        let inheriting = Prober { kernel: Inheriting, kernel_mode: prober.kernel_mode };
        let (inherited, own) =
            (Groups::known_to_run(inheriting, groups.clone()), Groups::known_to_run(prober, groups));
        let metrics = own.metrics().to_vec();
        Self {
            name: name.to_owned(),
            metrics,
            kind: Kind::Groups { own, inherited, backend },
            takes_counters,
        }
    }

    /// The kernel's own accounts, each under a metric's name.
    pub fn of_usage(name: &str, wanted: impl IntoIterator<Item = (String, Used)>) -> Self {
        let (metrics, kinds) = wanted.into_iter().unzip();
        Self { name: name.to_owned(), metrics, kind: Kind::Usage(kinds), takes_counters: false }
    }

    /// Whatever [`Event::parse`] reads, as `perf.NAME`: hardware events in groups that fit, and the others apart.
    ///
    /// A name that cannot be counted is a warning, and the others go on.
    pub fn of_names(names: &[String], warnings: &mut Vec<String>) -> Vec<Self> {
        let _discreet = Discreet::begin();
        let parse = |name| {
            let event = Event::parse(name).map_err(|error| warnings.push(error.to_string()));
            Some(event.ok()?.named(name))
        };
        let (mut events, prober): (Vec<_>, _) =
            (distinct(names).filter_map(parse).collect(), Prober::new(Linux));
        let metric = |event: &Event| format!("perf.{}", event.name());
        let switches = events.extract_if(.., |event| event.is_switches() && prober.is_blind_to(event));
        let switches =
            Self::of_usage("perf.switches", switches.map(|event| (metric(&event), Used::Switches)));
        let (mut software, mut hardware) = (Vec::new(), Vec::new());
        for events in prober.split(events, warnings) {
            let events: Vec<_> = events.iter().map(|event| event.named(&metric(event))).collect();
            match events[0].is_software() {
                true => software.push(Group { name: None, events }),
                false => hardware.push(Group { name: Some(format!("perf.group{}", hardware.len())), events }),
            }
        }
        let all = [
            Self::of_groups("perf", hardware, None),
            Self::of_groups("perf.software", software, None),
            switches,
        ];
        all.into_iter().filter(|countable| !countable.metrics.is_empty()).collect()
    }

    /// Those `pairs` of generic events that can be counted here, in user mode, as `NAME.EVENT`. Each is a group.
    pub fn of_ratios(name: &str, pairs: &[[&str; 2]]) -> Option<Self> {
        let _discreet = Discreet::begin();
        let prober = Prober::new(Linux);
        let event = |generic: &&str| {
            let mut event = Event::parse(generic).ok()?.named(&format!("{name}.{generic}"));
            event.modes.kernel_excluded = true;
            Some(event)
        };
        let pairs = pairs.iter().filter_map(|pair| pair.iter().map(event).collect::<Option<Vec<_>>>());
        let group = |(index, events)| Group { name: Some(format!("{name}.group{index}")), events };
        let groups: Vec<_> =
            pairs.filter(|pair| prober.try_group(pair).is_ok()).enumerate().map(group).collect();
        (!groups.is_empty()).then(|| Self::of_groups(name, groups, None))
    }

    /// What the names of its team's own metrics start with.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The attribute names, in the order of the totals.
    pub fn metrics(&self) -> &[String] {
        &self.metrics
    }

    /// As [`Source::timings`].
    pub fn timings(&self) -> &[Timing] {
        match &self.kind {
            Kind::Groups { own, .. } => own.timings(),
            Kind::Usage(_) => &[],
        }
    }

    /// Takes `spent_ns` of our own out of the CPU times among `amounts`. Each group keeps its coverage.
    pub(super) fn discount(&self, amounts: &mut [u64], spent_ns: u64) {
        let shorten = |time_ns: u64, by_ns: u64| time_ns.saturating_sub(by_ns).max(time_ns.min(1));
        for &Timing { enabled, running, .. } in self.timings() {
            let part_ns =
                u128::from(spent_ns) * u128::from(amounts[running]) / u128::from(amounts[enabled].max(1));
            amounts[running] = shorten(amounts[running], part_ns as u64);
            amounts[enabled] = shorten(amounts[enabled], spent_ns);
        }
        if let Kind::Usage(kinds) = &self.kind {
            let times = amounts.iter_mut().zip(kinds).filter(|(_, kind)| **kind == Used::CpuTime);
            times.for_each(|(time_ns, _)| *time_ns = shorten(*time_ns, spent_ns));
        }
    }

    /// Counts the calling thread. Other threads can read it too, unless a backend counts.
    pub(super) fn open_own(&self) -> Result<(Box<dyn Reader>, Option<Gauge>), String> {
        Ok(match &self.kind {
            Kind::Groups { backend: Some(backend), .. } => (backend.open_thread()?, None),
            Kind::Groups { own, .. } => {
                let groups = own.open()?;
                let remote = groups.remote();
                (Box::new(groups), Some(Box::new(remote)))
            }
            Kind::Usage(kinds) => (Box::new(Usage::since_now(kinds, false)), None),
        })
    }

    /// Counts another thread, and none that it starts.
    pub(super) fn open_on(&self, thread: u32) -> Option<Gauge> {
        let Kind::Groups { own, .. } = &self.kind else { return None };
        Some(Box::new(own.open_on(thread).ok()?))
    }

    /// Gauges that add up to all of the program's threads, present and to come.
    pub(super) fn open_all(&self, warnings: &mut Vec<String>) -> Vec<Gauge> {
        let inherited = match &self.kind {
            Kind::Groups { inherited, .. } => inherited,
            Kind::Usage(kinds) => return vec![Box::new(Usage::since_now(kinds, true))],
        };
        let open = |thread| match inherited.open_on(thread) {
            Ok(remote) => Some(Box::new(remote) as Gauge),
            Err(problem) => {
                warnings.extend((is_alive(thread) && !warnings.contains(&problem)).then_some(problem));
                None
            }
        };
        let mut threads = procfs::threads();
        threads.retain(|&thread| !is_ours(thread));
        // Without /proc, 0 stands for the caller.
        threads.extend(threads.is_empty().then_some(0));
        threads.into_iter().filter_map(open).collect()
    }
}
