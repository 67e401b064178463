//! Compares two versions of a program, each run once or several times.

mod align;
mod checks;
mod noise;
mod resources;
mod text;

use std::collections::BTreeMap;

use calicore_topdown::Metric;

use self::align::Aligned;
use crate::digest::{Digest, Kind, Name, NodeIndex, Resource, Tree, Unit};

/// The label and the runs of A, then of B.
pub type Sides<'a> = [(&'a str, &'a [Digest]); 2];

/// A smaller change of a top-down category, in points, is not worth naming.
const LEAST_SHIFT: f64 = 1.0;

/// What a difference is held against.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Noise {
    /// Nothing: timed profiles, with one run on each side.
    Unknown,
    /// The chance of where samples fall. It leaves out how runs differ.
    Sampling,
    /// The spread of repeated runs.
    Runs,
}

/// What a difference means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It lies within the noise.
    Noise,
    /// It is larger than the noise.
    Real,
    /// There is no estimate of the noise.
    Unknown,
}

/// One number on both sides.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Change {
    /// The mean over A's runs.
    pub before: f64,
    /// The mean over B's runs.
    pub after: f64,
    /// How large a difference noise explains.
    pub margin: Option<f64>,
    /// The same if this number was chosen beforehand, and not found among many.
    chosen_margin: Option<f64>,
}

impl Change {
    /// Positive if B has more.
    pub fn difference(&self) -> f64 {
        self.after - self.before
    }

    /// The difference in percent of A, if A has any.
    pub fn percent(&self) -> Option<f64> {
        (self.before > 0.0).then(|| 100.0 * self.difference() / self.before)
    }

    /// Whether the difference exceeds the margin.
    pub fn verdict(&self) -> Verdict {
        match self.margin {
            None => Verdict::Unknown,
            Some(margin) if self.difference().abs() > margin => Verdict::Real,
            Some(_) => Verdict::Noise,
        }
    }

    /// Whether only B has any.
    pub fn appeared(&self) -> bool {
        self.before == 0.0 && self.after > 0.0
    }

    /// Whether only A has any.
    pub fn vanished(&self) -> bool {
        self.after == 0.0 && self.before > 0.0
    }
}

/// The change of a node or function.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Changes {
    /// By itself. For a region that includes its frames, but not the regions within it.
    pub own: Change,
    /// With everything beneath it.
    pub total: Change,
}

/// The top-down categories that both sides measured, in percent of the slots.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Shift {
    /// In the order of [`Metric::ALL`].
    pub categories: Vec<(Metric, Change)>,
}

impl Shift {
    /// The category that explains the change best: the one of level 1 that moved most, or its part if that makes
    /// up half of the move. Retiring only mirrors the stalls, so it comes last. Moves within the noise do not count.
    pub fn moved(&self) -> Option<(Metric, Change)> {
        let size = |change: &Change| change.difference().abs();
        let movers = |parent| {
            self.categories.iter().copied().filter(move |(metric, change)| {
                metric.parent() == parent && size(change) >= LEAST_SHIFT && change.verdict() != Verdict::Noise
            })
        };
        let is_stall = |metric: Metric| metric != Metric::Retiring;
        let (parent, whole) = movers(None)
            .max_by(|a, b| is_stall(a.0).cmp(&is_stall(b.0)).then(size(&a.1).total_cmp(&size(&b.1))))?;
        let parts = movers(Some(parent)).filter(|(_, part)| part.difference() / whole.difference() >= 0.5);
        parts.max_by(|a, b| size(&a.1).total_cmp(&size(&b.1))).or(Some((parent, whole)))
    }
}

/// What is known about A or B.
#[derive(Clone, Debug, Default)]
pub struct Side {
    /// What the user called it.
    pub label: String,
    /// How many repeated runs it has.
    pub runs: usize,
    /// One line on what ran.
    pub description: String,
}

/// A, B and their differences.
#[derive(Clone, Debug)]
pub struct Diff {
    /// A, then B.
    pub sides: [Side; 2],
    /// What the values count.
    pub unit: Unit,
    /// Where the margins come from.
    pub noise: Noise,
    /// The paths of both sides.
    pub tree: Tree,
    /// For each node of the tree. The root's total is the whole run.
    pub nodes: Vec<Changes>,
    /// By falling size of the change of their self values.
    pub functions: Vec<(Name, Changes)>,
    /// Of regions, each together with those beneath it.
    pub region_topdown: BTreeMap<NodeIndex, Shift>,
    /// Of functions.
    pub function_topdown: BTreeMap<Name, Shift>,
    /// The resources that every run has, by region with those beneath it. Each has the root.
    pub resources: Vec<(&'static Resource, BTreeMap<NodeIndex, Change>)>,
    /// Why the sides may not be comparable: each a cause, then a line of help.
    pub warnings: Vec<String>,
    /// False if one of the warnings is about something that distorts the totals.
    pub is_comparable: bool,
    /// Whether only some runs have call paths, so that the total of a function means two things.
    mixes_callpaths: bool,
}

impl Diff {
    /// Compares A with B, given the label and the runs of each. Fails if there is nothing to compare.
    pub fn of(sides: Sides<'_>) -> Result<Self, String> {
        let (unit, doubts) = (checks::unit(&sides)?, checks::doubts(&sides));
        let aligned = Aligned::new(&sides);
        Ok(Self {
            sides: sides.map(|(label, runs)| Side {
                label: label.to_owned(),
                runs: runs.len(),
                description: checks::describe(runs),
            }),
            unit,
            noise: match (sides.iter().any(|(_, runs)| runs.len() > 1), unit.is_sampled()) {
                (true, _) => Noise::Runs,
                (_, true) => Noise::Sampling,
                _ => Noise::Unknown,
            },
            nodes: aligned.nodes(),
            functions: aligned.functions(),
            region_topdown: aligned.region_topdown(),
            function_topdown: aligned.function_topdown(),
            resources: aligned.resources(),
            tree: aligned.tree,
            is_comparable: doubts.iter().all(|(_, distorts)| !distorts),
            mixes_callpaths: [true, false]
                .into_iter()
                .all(|has| sides.iter().flat_map(|(_, runs)| *runs).any(|run| run.has_callpaths == has)),
            warnings: doubts.into_iter().map(|(warning, _)| warning).collect(),
        })
    }

    /// What the margins mean.
    pub fn explain_noise(&self) -> String {
        let [a, b] = self.sides.each_ref().map(|side| side.runs);
        match self.noise {
            Noise::Unknown => "Timed profiles with one run on each side have no estimate of the noise. Repeated runs give one.".to_owned(),
            Noise::Sampling => "The noise is that of sampling, at 99 %. It leaves out how runs differ, which repeated runs show.".to_owned(),
            Noise::Runs if a + b < 6 => format!("The noise is the spread of {a} and {b} runs, at 99 %. It is wide with so few: give three or more of each."),
            Noise::Runs => format!("The noise is the spread of {a} and {b} runs, at 99 %."),
        }
    }

    /// The total of each region with this name or path, and of the function with this name.
    ///
    /// Each is tested by itself, so its margin is narrower than in a table. Fails if that would mean nothing.
    pub fn named(&self, name: &str) -> Result<Vec<(String, Change)>, String> {
        let tree = &self.tree;
        let regions = (0..)
            .zip(&tree.nodes)
            .skip(1)
            .filter(|(_, node)| node.kind == Kind::Region && name.ends_with(tree.text(node.name)));
        let regions = regions.filter_map(|(index, node)| {
            let path = tree.path(index).join("/");
            (path == name || tree.text(node.name) == name)
                .then(|| (format!("the region {path}"), self.nodes[index as usize].total))
        });
        let function = self.functions.iter().find(|(function, _)| tree.text(*function) == name);
        if function.is_some() && self.mixes_callpaths {
            return Err(format!(
                "only the runs with call paths count what {name} calls\nhelp: record all with the same config"
            ));
        }
        let all = regions.chain(function.map(|(_, changes)| (format!("the function {name}"), changes.total)));
        Ok(all.map(|(title, change)| (title, Change { margin: change.chosen_margin, ..change })).collect())
    }
}
