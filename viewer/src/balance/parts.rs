//! `sample.by`: the cores, L3 groups, NUMA nodes or threads that samples fell on.

use std::collections::{BTreeMap, BTreeSet};

use calicore_configs::By;
use calicore_sampler::{Cpu, GroupSums};
use serde::{Deserialize, Serialize};

use super::splitter::part_of;
use super::table::{Balance, Entry};

/// What ran on one part.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Load {
    samples: f64,
    /// Seconds or events.
    weight: f64,
    /// For a thread, its rank.
    pub rank: Option<u32>,
    /// The CPUs of the part, each with its core.
    cpus: BTreeSet<(u32, u32)>,
    /// The weight of each innermost region, and of each function.
    within: [BTreeMap<String, f64>; 2],
    /// What each top-down group counted, for each kind of core.
    pub readings: Readings,
}

/// For each plan, for each of its groups: the samples, and their totals.
pub type Readings = Vec<Vec<(u64, Vec<u64>)>>;

/// Adds `more` to `sums`, group by group.
pub fn add_readings(sums: &mut Readings, more: &Readings) {
    sums.resize(sums.len().max(more.len()), Vec::new());
    for (sums, more) in sums.iter_mut().zip(more) {
        sums.resize(sums.len().max(more.len()), Default::default());
        for ((samples, totals), more) in sums.iter_mut().zip(more) {
            let mut sum = GroupSums { samples: 0, totals: std::mem::take(totals) };
            sum.add(0, more.1.iter().copied());
            (*samples, *totals) = (samples.saturating_add(more.0), sum.totals);
        }
    }
}

impl Load {
    /// Adds samples, with their innermost region and their function.
    pub fn add(&mut self, samples: f64, weight: f64, within: [Option<&str>; 2]) {
        (self.samples, self.weight) = (self.samples + samples, self.weight + weight);
        for (weights, name) in self.within.iter_mut().zip(within) {
            name.into_iter().for_each(|name| *weights.entry(name.to_owned()).or_default() += weight);
        }
    }

    fn merge(&mut self, other: Self) {
        self.add(other.samples, other.weight, [None; 2]);
        self.rank = self.rank.or(other.rank);
        self.cpus.extend(other.cpus);
        for (ours, theirs) in self.within.iter_mut().zip(other.within) {
            theirs.into_iter().for_each(|(name, weight)| *ours.entry(name).or_default() += weight);
        }
        add_readings(&mut self.readings, &other.readings);
    }

    fn entry(self, host: &str, id: u32) -> Entry {
        let hottest =
            |weights: BTreeMap<String, f64>| weights.into_iter().rev().max_by(|a, b| a.1.total_cmp(&b.1));
        let cores = BTreeSet::from_iter(self.cpus.iter().map(|&(_, core)| core)).len().max(1) as f64;
        let Self { samples, weight, rank, readings, .. } = self;
        let cpus = self.cpus.iter().map(|&(cpu, _)| cpu).collect();
        Entry {
            host: host.to_owned(),
            id,
            rank,
            cpus,
            cores,
            samples,
            weight,
            hottest: self.within.map(hottest),
            readings,
        }
    }
}

/// The parts of some processes, and the hosts that they ran on.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Parts {
    pub(super) by: Option<By>,
    /// By host and number, while further processes may add to them.
    open: BTreeMap<String, BTreeMap<u32, Load>>,
    /// The samples of no known part.
    pub unplaced: f64,
    pub(crate) hosts: f64,
    pub(crate) balance: Balance,
}

impl Parts {
    /// Without any part yet.
    pub fn new(by: Option<By>) -> Self {
        Self { by, ..Self::default() }
    }

    /// The parts of `host`. Those of `cpus` count even without a sample.
    pub fn of_host(&mut self, host: &str, cpus: &[Cpu]) -> &mut BTreeMap<u32, Load> {
        if !self.open.contains_key(host) {
            let parts = self.open.entry(host.to_owned()).or_default();
            for (part, cpu) in cpus.iter().filter_map(|cpu| Some((part_of(cpu, self.by?)?, cpu))) {
                parts.entry(part).or_default().cpus.insert((cpu.id, cpu.core));
            }
        }
        self.open.entry(host.to_owned()).or_default()
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.by = self.by.or(other.by);
        (self.hosts, self.unplaced) = (self.hosts + other.hosts, self.unplaced + other.unplaced);
        let is_alike = self.by == other.by;
        for (host, parts) in other.open {
            let ours = self.open.entry(host).or_default();
            for (id, load) in parts {
                if is_alike { ours.entry(id).or_default().merge(load) } else { self.unplaced += load.samples }
            }
        }
        if is_alike { self.balance.merge(other.balance) } else { self.unplaced += other.balance.samples }
    }

    /// Counts the hosts so far, and keeps of their parts what a report shows.
    pub(crate) fn close(&mut self) {
        for (host, parts) in std::mem::take(&mut self.open) {
            self.hosts += f64::from(u8::from(!host.is_empty()));
            parts.into_iter().for_each(|(id, load)| self.balance.add(load.entry(&host, id)));
        }
    }
}
