//! The I/O, memory, GPU and OpenMP figures of regions, and how each adds up over records, ranks and regions.

use std::collections::BTreeMap;

use super::NodeIndex;
use super::readings::{Field, Readings};

/// What a resource's numbers count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    /// Bytes.
    Bytes,
    /// What the title says.
    Count,
    /// Seconds.
    Seconds,
    /// A rate or a share, in the unit of the title.
    Ratio,
}

/// How the values of several records make one.
#[derive(Clone, Copy, Debug)]
enum Rule {
    Sum(Field),
    Most(Field),
    /// The sum of a record's first number over that of its second.
    Ratio(fn(&Readings) -> Option<[f64; 2]>),
}

/// One kind of figure.
#[derive(Debug)]
pub struct Resource {
    /// As in the text reports, where those have the same figure.
    pub title: &'static str,
    /// One sentence.
    pub meaning: &'static str,
    /// What it counts.
    pub scale: Scale,
    rule: Rule,
}

const fn resource(title: &'static str, scale: Scale, rule: Rule, meaning: &'static str) -> Resource {
    Resource { title, meaning, scale, rule }
}

/// In the order in which they are shown.
#[rustfmt::skip]
pub static RESOURCES: [Resource; 22] = {
    use {Field::*, Rule::*, Scale::{Bytes, Count, Seconds}};
    [
        resource("Bytes read", Bytes, Sum(Read), "The bytes that were read."),
        resource("Bytes written", Bytes, Sum(Written), "The bytes that were written."),
        resource("Read Mbit/s", Scale::Ratio, Ratio(|it| bandwidth(it, Read, ReadNs, ReadRate)),
            "All bytes read over all time inside those calls: the rate that one thread sees."),
        resource("Write Mbit/s", Scale::Ratio, Ratio(|it| bandwidth(it, Written, WriteNs, WriteRate)),
            "All bytes written over all time inside those calls: the rate that one thread sees."),
        resource("Mem HWM", Bytes, Most(Peak), "The most heap that was live in one process."),
        resource("Alloc tMax", Bytes, Most(Tally), "The most that was live of one region's own blocks, in one process."),
        resource("Alloc count", Count, Sum(Blocks), "The number of allocations."),
        resource("Avg Bytes/alloc", Bytes, Ratio(|it| Some([it[MeanSize]? * it[Blocks]?, it[Blocks]?])),
            "The mean size of an allocation."),
        resource("Max Bytes/alloc", Bytes, Most(MostSize), "The largest allocation."),
        resource("VmSize", Count, Most(VmSize), "The most virtual pages of one process."),
        resource("VmRSS", Count, Most(VmRss), "The most resident pages of one process."),
        resource("Data", Count, Most(VmData), "The most pages of data and stack in one process."),
        resource("GPU time", Seconds, Sum(Gpu), "The time of the kernels and copies that were launched here."),
        resource("Copy CPU->GPU", Bytes, Sum(ToGpu), "The bytes that were copied to the GPU."),
        resource("Copy GPU->CPU", Bytes, Sum(FromGpu), "The bytes that were copied from the GPU."),
        resource("Untimed GPU records", Count, Sum(Untimed), "Kernels and copies whose time is missing."),
        resource("Dropped GPU records", Count, Sum(Dropped), "Records that CUPTI had no room for. Their time is missing."),
        resource("Pending launches", Count, Sum(Pending), "Launches that had no record yet. Their time is missing."),
        resource("#Threads", Count, Most(Threads), "The largest OpenMP team."),
        resource("Time (work)", Seconds, Sum(Work), "The time that OpenMP's threads worked."),
        resource("Time (barrier)", Seconds, Sum(Barrier), "The time that OpenMP's threads waited in barriers."),
        resource("Work %", Scale::Ratio, Ratio(work_share), "The share of OpenMP's work in its work and barriers."),
    ]
};

/// Megabits and seconds. A file that has only the rate gives the seconds back through it.
fn bandwidth(readings: &Readings, bytes: Field, nanoseconds: Field, rate: Field) -> Option<[f64; 2]> {
    let megabits = readings[bytes].unwrap_or(0.0) * 8e-6;
    let by_rate = || Some(megabits / readings[rate].filter(|&rate| rate > 0.0)?);
    Some([megabits, readings[nanoseconds].map(|ns| ns * 1e-9).or_else(by_rate)?])
}

fn work_share(readings: &Readings) -> Option<[f64; 2]> {
    let (work, barrier) = (readings[Field::Work], readings[Field::Barrier]);
    let [work, barrier] = work.or(barrier).map(|_| [work, barrier].map(|it| it.unwrap_or(0.0)))?;
    Some([100.0 * work, work + barrier])
}

/// One resource's running values, by region. Only a ratio uses the second.
pub type Running = BTreeMap<NodeIndex, [f64; 2]>;

impl Resource {
    /// Whether a region without a figure has none of it. A ratio is then unknown.
    pub fn starts_at_zero(&self) -> bool {
        !matches!(self.rule, Rule::Ratio(_))
    }

    /// What one record adds.
    pub(super) fn read(&self, readings: &Readings) -> Option<[f64; 2]> {
        match self.rule {
            Rule::Sum(field) | Rule::Most(field) => Some([readings[field]?, 0.0]),
            Rule::Ratio(terms) => terms(readings),
        }
    }

    pub(super) fn add(&self, running: &mut Running, node: NodeIndex, more: [f64; 2]) {
        let [first, second] = running.entry(node).or_default();
        match self.rule {
            Rule::Most(_) => *first = first.max(more[0]),
            Rule::Sum(_) | Rule::Ratio(_) => (*first, *second) = (*first + more[0], *second + more[1]),
        }
    }

    pub(super) fn value(&self, [first, second]: [f64; 2]) -> Option<f64> {
        if self.starts_at_zero() { Some(first) } else { Some(first / second).filter(|it| it.is_finite()) }
    }
}
