//! Which core, L3 group, NUMA node or thread a sample belongs to, and how a profile says so.

use calicore_configs::By;
use calicore_profile::{Context, Properties, Value, ValueType};
use calicore_sampler::{Cpu, Recording};

use crate::samples::Keys;

/// The global with `sample.by`.
const BY: &str = "calicore.by";
/// The global with each allowed CPU as `cpu:socket:numa:l3:core`.
const CPUS: &str = "calicore.cpus";
const OF_CPU: [&str; 5] =
    ["cpuinfo.socket", "cpuinfo.numa_node", "cpuinfo.l3", "cpuinfo.core", "cpuinfo.cpu"];
const THREAD: &str = "thread.id";

/// The attribute that numbers the parts.
pub fn attribute(by: By) -> &'static str {
    match by {
        By::Core => OF_CPU[3],
        By::L3 => OF_CPU[2],
        By::Numa => OF_CPU[1],
        By::Thread => THREAD,
    }
}

/// What a profile was recorded by.
pub fn recorded_by(context: &Context) -> Option<By> {
    By::named(context.global_text(BY))
}

/// The CPUs that a profile lists.
pub fn cpus_of(context: &Context) -> Vec<Cpu> {
    let cpu = |text: &str| {
        let numbers: Vec<u32> = text.split(':').map(|number| number.parse().ok()).collect::<Option<_>>()?;
        let [id, package, numa, l3, core] = numbers.try_into().ok()?;
        Some(Cpu { id, core, l3, numa, package })
    };
    context.global_text(CPUS).split(' ').filter_map(cpu).collect()
}

pub fn part_of(cpu: &Cpu, by: By) -> Option<u32> {
    match by {
        By::Core => Some(cpu.core),
        By::L3 => Some(cpu.l3),
        By::Numa => Some(cpu.numa),
        By::Thread => None,
    }
}

/// Turns the CPU or thread that a sampler has noted into a part.
pub struct Splitter<'a> {
    /// `None` also if the sampler was split in the other way, for another channel.
    by: Option<By>,
    /// Those that the process may use, by id.
    pub cpus: &'a [Cpu],
}

impl<'a> Splitter<'a> {
    /// For the samples of `recording`.
    pub fn new(by: Option<By>, recording: &'a Recording) -> Self {
        let cpus = recording.machine.as_ref().map_or(&[][..], |machine| &machine.cpus);
        Self { by: by.filter(|&by| (by == By::Thread) == recording.machine.is_none()), cpus }
    }

    fn cpu(&self, id: u32) -> Option<&Cpu> {
        self.cpus.get(self.cpus.binary_search_by_key(&id, |cpu| cpu.id).ok()?)
    }

    /// `None` for a CPU that is not known.
    pub fn part(&self, noted: u32) -> Option<u32> {
        match self.by? {
            By::Thread => Some(noted),
            by => part_of(self.cpu(noted)?, by),
        }
    }

    /// Sets the globals.
    pub fn describe(&self, context: &mut Context) {
        let Some(by) = self.by else { return };
        context.set_named_global(BY, by.name().into());
        let text = |Cpu { id, core, l3, numa, package }: &Cpu| format!("{id}:{package}:{numa}:{l3}:{core}");
        if !self.cpus.is_empty() {
            context.set_named_global(CPUS, self.cpus.iter().map(text).collect::<Vec<_>>().join(" ").into());
        }
    }

    /// The part, and all that it lies in.
    pub fn keys(&self, context: &mut Context, noted: Option<u32>) -> Keys {
        let Some((by, noted)) = self.by.zip(noted) else { return Keys::new() };
        let mut key =
            |name, id: u32| (context.attribute(name, ValueType::Int, Properties::KEY), Value::Int(id.into()));
        if by == By::Thread {
            return vec![key(THREAD, noted)];
        }
        let Some(cpu) = self.cpu(noted) else { return Keys::new() };
        let ids = |cpu: &Cpu| [cpu.package, cpu.numa, cpu.l3, cpu.core, cpu.id];
        // An L3 cache may span NUMA nodes, and a NUMA node sockets.
        let is_determined = |level: usize| match by {
            By::Core => true,
            _ if level > 2 || (by == By::Numa && level > 1) => false,
            _ => self
                .cpus
                .iter()
                .all(|other| part_of(other, by) != part_of(cpu, by) || ids(other)[level] == ids(cpu)[level]),
        };
        (0..OF_CPU.len())
            .filter(|&level| is_determined(level))
            .map(|level| key(OF_CPU[level], ids(cpu)[level]))
            .collect()
    }
}
