//! The topology as a plain value, and its text form.
//!
//! Every source fills the same [`Survey`], so equal machines give equal values.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use calicore_text::plural;

use crate::cpu_list;

/// One logical CPU. Cores, L3 groups and packages count from 0, in the order of their first CPU.
#[derive(Clone, Debug, PartialEq)]
pub struct Cpu {
    /// The kernel's number for this CPU.
    pub id: u32,
    /// Its core; hardware threads of one core share the number.
    pub core: u32,
    /// Its L3 group. Without an L3 cache, CPUs that share a NUMA node and a package form a group.
    pub l3: u32,
    /// The kernel's number for the nearest NUMA node.
    pub numa: u32,
    /// Its package.
    pub package: u32,
}

/// The CPUs that a job may use, and what they share.
#[derive(Clone, Debug, PartialEq)]
pub struct Topology {
    /// The CPUs that the cgroup's cpuset allows, whatever the affinity mask, by ascending id.
    pub cpus: Vec<Cpu>,
    /// How many CPUs are online, allowed or not.
    pub machine_cpus: u32,
    /// False for a description of another machine.
    pub is_this_machine: bool,
}

/// The topology that a profile was recorded on.
pub type Machine = Topology;

impl Topology {
    /// The number of cores with an allowed CPU.
    pub fn cores(&self) -> usize {
        distinct(self.cpus.iter().map(|cpu| cpu.core))
    }

    /// The number of packages with an allowed CPU.
    pub fn packages(&self) -> usize {
        distinct(self.cpus.iter().map(|cpu| cpu.package))
    }

    /// The allowed CPUs of each L3 group, indexed by [`Cpu::l3`].
    pub fn l3_groups(&self) -> Vec<Vec<u32>> {
        self.ids_by(|cpu| cpu.l3).into_values().collect()
    }

    /// Each NUMA node that has allowed CPUs, ascending, with those CPUs.
    pub fn numa_nodes(&self) -> Vec<(u32, Vec<u32>)> {
        self.ids_by(|cpu| cpu.numa).into_iter().collect()
    }

    fn ids_by(&self, key: impl Fn(&Cpu) -> u32) -> BTreeMap<u32, Vec<u32>> {
        let mut groups = BTreeMap::<u32, Vec<u32>>::new();
        for cpu in &self.cpus {
            groups.entry(key(cpu)).or_default().push(cpu.id);
        }
        groups
    }
}

/// A summary line, then one line per NUMA node, with no newline at the end.
impl fmt::Display for Topology {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nodes = self.numa_nodes();
        write!(
            out,
            "{} ({}), {}, {}, {}",
            plural(self.cores(), "core"),
            plural(self.cpus.len(), "CPU"),
            plural(self.l3_groups().len(), "L3 group"),
            plural(nodes.len(), "NUMA node"),
            plural(self.packages(), "package"),
        )?;
        if self.cpus.len() < self.machine_cpus as usize {
            write!(out, "; the cpuset allows {} of {} CPUs", self.cpus.len(), self.machine_cpus)?;
        }
        let node_width = nodes.last().map_or(0, |(node, _)| node.to_string().len());
        for (node, ids) in &nodes {
            let cpus = || self.cpus.iter().filter(|cpu| cpu.numa == *node);
            let packages: Vec<u32> = cpus().map(|cpu| cpu.package).collect();
            let mut cores_by_l3 = BTreeMap::<u32, BTreeSet<u32>>::new();
            for cpu in cpus() {
                cores_by_l3.entry(cpu.l3).or_default().insert(cpu.core);
            }
            let sizes: Vec<usize> = cores_by_l3.values().map(BTreeSet::len).collect();
            let cores = match sizes.as_slice() {
                [first, rest @ ..] if rest.iter().all(|size| size == first) => plural(*first, "core"),
                _ => sizes.iter().map(usize::to_string).collect::<Vec<_>>().join("+") + " cores",
            };
            write!(
                out,
                "\n  NUMA node {node:>node_width$}: package {}, {} of {cores}, CPUs {}",
                cpu_list(&packages),
                plural(sizes.len(), "L3 group"),
                cpu_list(ids),
            )?;
        }
        Ok(())
    }
}

fn distinct(values: impl Iterator<Item = u32>) -> usize {
    values.collect::<BTreeSet<_>>().len()
}

/// For each CPU id, a label that the CPUs of one group share.
pub(crate) type Labels = BTreeMap<u32, u32>;

/// What a source found. A CPU may be missing from any of the labels.
#[derive(Default)]
pub(crate) struct Survey {
    pub online: Vec<u32>,
    /// Ascending.
    pub allowed: Vec<u32>,
    pub cores: Labels,
    pub l3: Labels,
    /// Labelled by the kernel's node number.
    pub numa: Labels,
    pub packages: Labels,
}

impl Survey {
    pub fn into_topology(self, is_this_machine: bool) -> Topology {
        let (mut cores, mut groups, mut packages) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
        let cpus = self.allowed.iter().map(|&id| {
            let numa = self.numa.get(&id).copied().unwrap_or(0);
            let package = number(&mut packages, self.packages.get(&id));
            let core = number(&mut cores, self.cores.get(&id).ok_or(id));
            let l3 = number(&mut groups, self.l3.get(&id).ok_or((package, numa)));
            Cpu { id, core, l3, numa, package }
        });
        Topology { cpus: cpus.collect(), machine_cpus: self.online.len() as u32, is_this_machine }
    }
}

/// Numbers keys in the order of their first appearance.
fn number<K: Ord>(seen: &mut BTreeMap<K, u32>, key: K) -> u32 {
    let next = seen.len() as u32;
    *seen.entry(key).or_insert(next)
}
