//! Profiles of any kind in one shape: what pages, exports and comparisons are made of.
//!
//! Its numbers are those of the text report. Making it costs one step for each node and record.

mod columns;
mod functions;
mod part;
mod place;
mod readings;
mod resources;
mod run;
mod topdown;
mod tree;

use std::collections::BTreeMap;
use std::ops::AddAssign;

use calicore_profile::Profile;
use calicore_topdown::Metric;

pub(crate) use self::columns::{nanoseconds_in, own_rank};
pub use self::resources::{RESOURCES, Resource, Scale};
pub use self::tree::{Kind, Name, Node, NodeIndex, ROOT, Tree};
use crate::Summary;

/// What [`Amount::value`] counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Unit {
    /// The seconds that samples stand for.
    SampledSeconds,
    /// Seconds between the begins and ends of regions, added up over threads and ranks.
    #[default]
    TimedSeconds,
    /// Occurrences of a sampled event other than time.
    Events,
    /// Samples whose period is unknown.
    Samples,
    /// Time in a unit that the file does not name.
    UnknownTime,
}

impl Unit {
    /// Whether values are seconds.
    pub fn is_seconds(self) -> bool {
        matches!(self, Self::SampledSeconds | Self::TimedSeconds)
    }

    /// Whether values come from samples.
    pub fn is_sampled(self) -> bool {
        matches!(self, Self::SampledSeconds | Self::Events | Self::Samples)
    }

    /// The title of a column of values.
    pub fn title(self) -> &'static str {
        match self {
            Self::SampledSeconds | Self::TimedSeconds => "Time (sec)",
            Self::Events => "Events",
            Self::Samples => "Samples",
            Self::UnknownTime => "Time (unit unknown)",
        }
    }
}

/// What was measured at one place.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Amount {
    /// In the digest's [`Unit`]. Finite, and not negative.
    pub value: f64,
    /// How many samples; 0 in a timed profile.
    pub samples: f64,
    /// Seconds that a thread was blocked. They are not part of `value`.
    pub waiting: f64,
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        self.value += other.value;
        self.samples += other.samples;
        self.waiting += other.waiting;
    }
}

/// A line of a source file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Line {
    /// The path, as the debug information has it.
    pub file: Name,
    /// From 1.
    pub number: u32,
}

/// Where something was measured. What the profile does not say is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Site {
    /// The innermost region or frame. Waiting is at its region where there are call paths, and else at a frame `(waiting)`.
    pub node: NodeIndex,
    /// The enclosing symbol of the sampled address, to which the text report gives the self time.
    pub function: Option<Name>,
    /// The line of that address, in the innermost inlined function.
    pub line: Option<Line>,
    /// Its executable or library.
    pub module: Option<Name>,
    /// The MPI rank.
    pub rank: Option<u32>,
    /// The CPU, as the kernel numbers them.
    pub cpu: Option<u32>,
    /// The thread's id.
    pub thread: Option<u32>,
}

/// The exclusive amount at one site. No two rows have the same.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Row {
    /// Where.
    pub site: Site,
    /// How much.
    pub amount: Amount,
}

/// A row of the table of functions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Function {
    /// Its name.
    pub name: Name,
    /// The samples whose enclosing symbol it is.
    pub own: Amount,
    /// Those with it anywhere on their stack, each once.
    pub total: Amount,
}

/// Where the pipeline slots of a region or function went.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Topdown {
    /// Of all slots, by `Metric as usize`. What was not measured is `None`.
    pub percent: [Option<f64>; Metric::ALL.len()],
    /// The time that the percentages describe; 0 if it is unknown.
    pub seconds: f64,
}

impl Topdown {
    /// A category's share of all slots.
    pub fn get(&self, metric: Metric) -> Option<f64> {
        self.percent[metric as usize]
    }

    /// The largest level 1 category, or its larger part. `None` if one that was not measured could be larger.
    pub fn bottleneck(&self) -> Option<Metric> {
        let parts = |parent| {
            let metrics = Metric::ALL.into_iter().filter(move |metric| metric.parent() == parent);
            metrics.filter_map(|metric| Some((metric, self.get(metric)?)))
        };
        let largest = |parent| parts(parent).max_by(|a, b| a.1.total_cmp(&b.1));
        let (parent, share) = largest(None)?;
        let is_whole = Metric::ALL[..4].iter().all(|&metric| self.get(metric).is_some());
        if !is_whole && share < 100.0 - parts(None).map(|(_, share)| share).sum::<f64>() {
            return None;
        }
        Some(largest(Some(parent)).filter(|part| part.1 >= share * 0.499).map_or(parent, |part| part.0))
    }
}

/// One run: all its processes and channels.
#[derive(Clone, Debug, Default)]
pub struct Digest {
    /// The paths and names that rows refer to.
    pub tree: Tree,
    /// What the rows' values count.
    pub unit: Unit,
    /// The samples if there are any, and else the timed regions.
    pub rows: Vec<Row>,
    /// The timed regions, in seconds, of a run that was also sampled. They are not part of any total.
    pub timed: Vec<Row>,
    /// Whether frames are call paths, and not just the sampled function.
    pub has_callpaths: bool,
    /// Whether waiting was measured.
    pub has_waiting: bool,
    /// Of each region together with those beneath it. That of [`ROOT`] is the whole run's.
    pub region_topdown: BTreeMap<NodeIndex, Topdown>,
    /// Of each function by itself.
    pub function_topdown: BTreeMap<Name, Topdown>,
    /// The CPU seconds of the functions that top-down sampled. They are not part of any total.
    pub estimates: BTreeMap<Name, f64>,
    /// For each of [`RESOURCES`]: its figure in each region that has one, together with those beneath it.
    pub resources: [BTreeMap<NodeIndex, f64>; RESOURCES.len()],
    /// Of all processes that calicore sampled.
    pub summary: Option<Summary>,
    /// How many ranks the run had, if its files say so.
    pub ranks: Option<u32>,
    /// How many files the rows come from.
    pub files: usize,
    /// The ranks that have a file of their own, if no file holds several.
    pub rank_files: Vec<u32>,
    /// Whether the files are evidently from more than one run.
    pub mixes_runs: bool,
    /// Whether the totals are known to leave out something that was measured.
    pub is_partial: bool,
    /// The globals by name, each with its distinct values in the order of the files.
    pub metadata: BTreeMap<String, Vec<String>>,
    /// What limits the numbers, with the summary's notes: each a cause, then a line of help.
    pub warnings: Vec<String>,
}

impl Digest {
    /// Digests one run, given a profile for each of its files or channels.
    pub fn of(profiles: &[Profile]) -> Self {
        run::digest(profiles)
    }

    /// The first value of the global `name`.
    pub fn global(&self, name: &str) -> Option<&str> {
        self.metadata.get(name)?.first().map(String::as_str)
    }

    /// How many ranks are here, and how many the run had, if some are known to be missing.
    pub fn some_ranks(&self) -> Option<(usize, u32)> {
        let merged = self.summary.as_ref().map_or(0, |summary| summary.ranks as usize);
        let (found, all) = (self.rank_files.len().max(merged), self.ranks?);
        (1..all as usize).contains(&found).then_some((found, all))
    }

    /// Whether it has any I/O, memory, GPU or OpenMP figure.
    pub fn has_resources(&self) -> bool {
        self.resources.iter().any(|figures| !figures.is_empty())
    }

    /// The sum of all rows.
    pub fn total(&self) -> Amount {
        let mut total = Amount::default();
        self.rows.iter().for_each(|row| total += row.amount);
        total
    }

    /// For each node, the amount at that node itself. [`Tree::accumulate`] makes totals of them.
    pub fn own(&self) -> Vec<Amount> {
        let mut own = vec![Amount::default(); self.tree.nodes.len()];
        self.rows.iter().for_each(|row| own[row.site.node as usize] += row.amount);
        own
    }

    /// Every function that has a sample on its stack, by falling self value.
    pub fn functions(&self) -> Vec<Function> {
        functions::of(self)
    }
}
