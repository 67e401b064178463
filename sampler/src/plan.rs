//! Plans rings and collectors. A pure function, so any machine can be planned on any other.

use std::fmt;

use calicore_text::plural;
use calicore_topology::{Topology, cpu_list};

use crate::arch::PAGE_BYTES;
use crate::{Layout, Limits, Settings};

/// One collector keeps up with this many busy CPUs.
const CPUS_PER_COLLECTOR: usize = 32;
const MOST_RING_BYTES: u64 = 4 << 20;
/// A sample's header and registers.
const SAMPLE_OVERHEAD_BYTES: u64 = 200;
/// The ring of a thread for which memory is short. Its samples copy less of the stack, so that several fit.
pub(crate) const SMALL_RING_BYTES: u64 = 2 * PAGE_BYTES;
/// Threads besides the planned ones that nearly every rank has, such as MPI's.
const SPARE_THREADS: u64 = 3;
/// A collector holds two descriptors. The standard streams and the files that are read for a moment need these.
const OTHER_DESCRIPTORS: u64 = 8;

/// The rings and collectors of one process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    /// Per core or per thread.
    pub layout: Layout,
    /// The data bytes of each ring, a power of two. A ring locks one page more.
    pub ring_bytes: u64,
    /// How many such rings are planned: one per CPU, or one per expected thread.
    pub rings: usize,
    /// The locked memory that this process allows itself.
    pub budget_bytes: u64,
    /// The CPUs that each collector is pinned to. Per core, it also reads those CPUs' rings.
    pub collectors: Vec<Vec<u32>>,
    /// What a limit below the usual one has cost, each with a remedy.
    pub shortfalls: Vec<String>,
    /// Below this, a ring per core is not worth having.
    pub(crate) useful_bytes: u64,
    /// Below this, a ring holds no sample with all of its stack.
    pub(crate) least_bytes: u64,
    /// How many threads are planned to have a ring of their own, beside the rings per core.
    older: usize,
    /// What the rings of one thread's counter groups lock.
    group_bytes: u64,
    fair_bytes: u64,
    /// Whether other ranks go short if this one locks more than is fair.
    has_rivals: bool,
}

impl Plan {
    /// Plans for a process that runs on `home_cpu`, and has one thread so far.
    pub fn new(topology: &Topology, limits: Limits, settings: &Settings, home_cpu: u32) -> Self {
        Self::beside(0, topology, limits, settings, home_cpu)
    }

    /// The same with `older` other threads. They inherit no event, so in either layout each needs a ring.
    pub fn beside(
        older: usize,
        topology: &Topology,
        limits: Limits,
        settings: &Settings,
        home_cpu: u32,
    ) -> Self {
        let stock = Limits::default();
        let usual = Limits {
            user_bytes_per_cpu: limits.user_bytes_per_cpu.max(stock.user_bytes_per_cpu),
            process_bytes: limits.process_bytes.max(stock.process_bytes),
            ..limits
        };
        let [mut plan, usual] =
            [limits, usual].map(|limits| Self::within(older as u64, topology, limits, settings, home_cpu));
        if plan.rings_text() != usual.rings_text() {
            let (limit, bytes, remedy) = match limits.process_bytes < stock.process_bytes {
                true => ("`ulimit -l`", limits.process_bytes, "raise it to 8192"),
                false => ("kernel.perf_event_mlock_kb", limits.user_bytes_per_cpu, "have it raised to 516"),
            };
            plan.shortfalls.push(format!(
                "{limit} is {}, so sampling has {} in place of {}\nhelp: if samples are lost, {remedy}",
                size_text(bytes),
                plan.rings_text(),
                usual.rings_text()
            ));
        }
        let (wanted, most) = (
            plan.collectors.len(),
            (limits.descriptors.saturating_sub(OTHER_DESCRIPTORS) / 2).max(1) as usize,
        );
        if wanted > most {
            plan.collectors = plan.collectors.chunks(wanted.div_ceil(most)).map(<[_]>::concat).collect();
            plan.shortfalls.push(format!(
                "`ulimit -n` is {}, which leaves room for {} of {wanted} collectors\nhelp: if samples are lost, raise it to {}",
                limits.descriptors,
                plan.collectors.len(),
                OTHER_DESCRIPTORS + 2 * wanted as u64
            ));
        }
        plan
    }

    fn within(older: u64, topology: &Topology, limits: Limits, settings: &Settings, home_cpu: u32) -> Self {
        let (cpus, ranks) = (topology.cpus.len().max(1) as u64, u64::from(limits.ranks.max(1)));
        let sample_bytes = SAMPLE_OVERHEAD_BYTES + u64::from(settings.copied_bytes());
        let least_bytes = least_ring_bytes(settings.copied_bytes());
        let useful_bytes = (7 * sample_bytes).next_power_of_two().max(64 << 10);
        // A tenth of a second outlasts a collector's wait for a CPU.
        let wanted =
            (bytes_per_second(settings) / 10).next_power_of_two().clamp(2 * useful_bytes, MOST_RING_BYTES);

        let fair_bytes = limits.fair_bytes(topology.machine_cpus);
        let budget_bytes = fair_bytes.min(((cpus << 20) / ranks).max(16 << 20));
        let group_bytes = settings.groups.len() as u64 * (settings.group_ring_bytes() + PAGE_BYTES);
        let largest = |room: u64, rings: u64, wanted: u64| {
            let room = (room / rings).saturating_sub(PAGE_BYTES + group_bytes).min(wanted);
            room.checked_ilog2().map_or(0, |bits| 1 << bits)
        };

        let mut collectors = collector_groups(topology);
        // Waking a collector costs as much as many samples. Per core there are no later rings to save for.
        let room = budget_bytes.saturating_sub(older * (useful_bytes + PAGE_BYTES));
        let per_core = largest(room, cpus, (4 * wanted).min(MOST_RING_BYTES));
        let (layout, rings, ring_bytes) =
            match if group_bytes > 0 { Some(Layout::Thread) } else { settings.layout } {
                None if per_core >= useful_bytes => (Layout::Core, cpus, per_core),
                Some(Layout::Core) if largest(budget_bytes, cpus, wanted) >= least_bytes => {
                    (Layout::Core, cpus, per_core.max(least_bytes))
                }
                _ => {
                    let home = collectors.iter().position(|group| group.contains(&home_cpu)).unwrap_or(0);
                    collectors.rotate_left(home);
                    collectors.truncate(collectors.len().div_ceil(ranks as usize));
                    let room = budget_bytes.saturating_sub(SPARE_THREADS * (least_bytes + PAGE_BYTES));
                    let most = room / (SMALL_RING_BYTES + PAGE_BYTES + group_bytes);
                    let rings = cpus.div_ceil(ranks).max(older + 1).min(most).max(1);
                    // MPI's threads start before a team does, so the team's last ones get the spare rings.
                    let rest = budget_bytes
                        .saturating_sub(SPARE_THREADS * (useful_bytes + PAGE_BYTES + group_bytes));
                    let beside_spares = Some(largest(rest, rings, wanted))
                        .filter(|&bytes| rings > 1 && bytes >= useful_bytes);
                    (
                        Layout::Thread,
                        rings,
                        beside_spares.unwrap_or(largest(room, rings, wanted)).max(SMALL_RING_BYTES),
                    )
                }
            };
        Self {
            layout,
            ring_bytes,
            rings: rings as usize,
            budget_bytes,
            collectors,
            shortfalls: Vec::new(),
            useful_bytes: useful_bytes.min(ring_bytes),
            older: if layout == Layout::Core { older as usize } else { 0 },
            least_bytes,
            group_bytes,
            fair_bytes,
            has_rivals: ranks > 1 && fair_bytes > limits.process_bytes / 2,
        }
    }

    /// The memory that the planned rings lock, with those of counter groups.
    pub fn locked_bytes(&self) -> u64 {
        self.rings as u64 * (self.ring_bytes + PAGE_BYTES + self.group_bytes)
    }

    /// The ring for one more thread, when there are `rings` and `locked_bytes` in all. Rings shrink as memory runs
    /// out. `None` if even the smallest would be taken from another rank.
    pub fn next_ring_bytes(&self, rings: usize, locked_bytes: u64) -> Option<u64> {
        let left = self.fair_bytes.saturating_sub(locked_bytes);
        let for_older = self.older as u64 * (self.useful_bytes + PAGE_BYTES);
        let spare = self.fair_bytes.saturating_sub(self.locked_bytes() + for_older);
        let leaving = |rest: u64, bytes: u64| (rest + bytes + PAGE_BYTES <= left).then_some(bytes);
        let to_come = (self.rings + self.older + SPARE_THREADS as usize).checked_sub(rings + 1);
        (leaving(0, self.ring_bytes).filter(|_| rings < self.rings))
            .or(leaving(
                to_come.map_or(spare / 2, |count| {
                    (spare / 2).min(count as u64 * (self.least_bytes + PAGE_BYTES))
                }),
                self.useful_bytes,
            ))
            .or(leaving(if to_come.is_some() { 0 } else { spare / 4 }, self.least_bytes.min(self.ring_bytes)))
            .or(leaving(0, SMALL_RING_BYTES))
            .or((!self.has_rivals).then_some(SMALL_RING_BYTES))
    }

    /// Whether rings of so many bytes leave the other ranks theirs.
    pub(crate) fn is_fair(&self, locked_bytes: u64) -> bool {
        !self.has_rivals || locked_bytes <= self.fair_bytes
    }

    pub(crate) fn rings_text(&self) -> String {
        format!("a ring of {} per {}", size_text(self.ring_bytes), self.owner())
    }

    fn owner(&self) -> &'static str {
        if self.layout == Layout::Core { "CPU" } else { "thread" }
    }
}

/// What the samples of one busy CPU fill. A fixed period has no known rate.
pub(crate) fn bytes_per_second(settings: &Settings) -> u64 {
    let per_second = if settings.period.is_some() { 10_000 } else { u64::from(settings.frequency) };
    (SAMPLE_OVERHEAD_BYTES + u64::from(settings.copied_bytes())) * per_second
}

/// The smallest ring that holds a sample which copies so much of the stack.
pub(crate) fn least_ring_bytes(copied_bytes: u32) -> u64 {
    (SAMPLE_OVERHEAD_BYTES + u64::from(copied_bytes) + 256).next_power_of_two().max(SMALL_RING_BYTES)
}

/// Splits each NUMA node into even groups of at most [`CPUS_PER_COLLECTOR`], along its L3 groups.
fn collector_groups(topology: &Topology) -> Vec<Vec<u32>> {
    let mut cpus: Vec<_> = topology.cpus.iter().collect();
    cpus.sort_by_key(|cpu| (cpu.numa, cpu.l3, cpu.core));
    let mut groups: Vec<Vec<u32>> = Vec::new();
    for node in cpus.chunk_by(|a, b| a.numa == b.numa) {
        let first = groups.len();
        for l3 in node.chunk_by(|a, b| a.l3 == b.l3) {
            for part in l3.chunks(l3.len().div_ceil(l3.len().div_ceil(CPUS_PER_COLLECTOR))) {
                let ids = part.iter().map(|cpu| cpu.id);
                match groups[first..]
                    .last_mut()
                    .filter(|group| group.len() + part.len() <= CPUS_PER_COLLECTOR)
                {
                    Some(group) => group.extend(ids),
                    None => groups.push(ids.collect()),
                }
            }
        }
    }
    groups.iter_mut().for_each(|group| group.sort_unstable());
    groups
}

/// A size in KiB or MiB.
pub fn size_text(bytes: u64) -> String {
    match bytes {
        ..0x10_0000 => format!("{} KiB", bytes >> 10),
        _ if bytes.trailing_zeros() >= 20 => format!("{} MiB", bytes >> 20),
        _ => format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20)),
    }
}

/// The layout and its memory, one line per collector, and the shortfalls, with no newline at the end.
impl fmt::Display for Plan {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "layout {}: {}, for {}; locks {} of a budget of {}",
            self.layout.name(),
            self.rings_text(),
            plural(self.rings, self.owner()),
            size_text(self.locked_bytes()),
            size_text(self.budget_bytes),
        )?;
        let width = self.collectors.len().saturating_sub(1).to_string().len();
        for (number, cpus) in self.collectors.iter().enumerate() {
            write!(out, "\n  collector {number:>width$}: pinned to CPUs {}", cpu_list(cpus))?;
        }
        self.shortfalls.iter().try_for_each(|shortfall| write!(out, "\n{shortfall}"))
    }
}
