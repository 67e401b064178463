//! What a process counted with, as plain data. Only processes with equal setups can add their counts.

use calicore_sampler::counters::Timing;
use calicore_topdown::{Model, Plan};
use serde::{Deserialize, Serialize};

use super::tally::{Part, Tally};

/// The plan for one kind of core. The names of the fields are part of the file format, here and below.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredPlan {
    pub name: String,
    /// The model's file. `None` for the built-in one of that name.
    pub text: Option<String>,
    pub layout: String,
    pub notes: Vec<String>,
}

impl StoredPlan {
    fn of(plan: &Plan) -> Self {
        let (name, text) = (plan.model().name().to_owned(), Some(plan.model().text().to_owned()));
        Self { name, text, layout: plan.layout(), notes: plan.notes().to_vec() }
    }

    pub fn plan(&self) -> Result<Plan, String> {
        let model = match &self.text {
            Some(text) => Model::parse(text, &format!("{}.toml", self.name)),
            None => Model::builtin(&self.name),
        };
        let plan = Plan::from_layout(&model.map_err(|error| error.to_string())?, &self.layout);
        plan.map_err(|error| error.to_string())
    }
}

#[derive(PartialEq, Eq, Serialize, Deserialize)]
struct StoredPart {
    metrics: Vec<String>,
    /// Each group's first count, the end of its counts, its time enabled and its time running; and whether it scales.
    groups: Vec<([usize; 4], bool)>,
    is_topdown: bool,
}

/// The plans and groups of a process.
#[derive(PartialEq, Eq, Serialize, Deserialize)]
pub struct Setup {
    pub(super) plans: Vec<StoredPlan>,
    parts: Vec<StoredPart>,
    /// `counters=`.
    pub(super) perf: Vec<String>,
    /// Why there are no plans.
    pub(super) unavailable: Option<String>,
}

impl Setup {
    /// `plans` has one for each kind of core, or else `unavailable` says why there is none. `perf` is `counters=`.
    pub fn new<'a>(
        plans: impl Iterator<Item = &'a Plan>,
        unavailable: Option<String>,
        parts: &[Part<'_>],
        perf: Vec<String>,
    ) -> Self {
        let group = |it: &Timing| ([it.counts.start, it.counts.end, it.enabled, it.running], it.scales);
        let part = |part: &Part<'_>| StoredPart {
            metrics: part.metrics[..part.width].to_vec(),
            groups: part.timings.iter().map(group).collect(),
            is_topdown: part.is_topdown,
        };
        Self {
            plans: plans.map(StoredPlan::of).collect(),
            parts: parts.iter().map(part).collect(),
            perf,
            unavailable,
        }
    }

    /// The plans, if they fit the counts.
    pub(super) fn plans(&self) -> Result<Vec<Plan>, String> {
        let plans = self.plans.iter().map(StoredPlan::plan).collect::<Result<Vec<_>, _>>()?;
        let sum = |of: fn(&Plan) -> usize| plans.iter().map(of).sum::<usize>();
        let sizes = (sum(Plan::width), sum(|plan| plan.groups().len()));
        let fits = |part: &StoredPart| sizes.0 > 0 && (part.metrics.len(), part.groups.len()) == sizes;
        (plans.is_empty() || self.parts.first().is_some_and(fits))
            .then_some(plans)
            .ok_or_else(|| damaged("they do not fit their model"))
    }

    /// Whether every index into the sums of `tallies` is within them.
    pub(super) fn describes(&self, tallies: &[Tally]) -> bool {
        let is_whole = |part: &StoredPart| {
            part.groups.iter().all(|([.., enabled, running], _)| *enabled.max(running) < part.metrics.len())
        };
        let fits = |tally: &Tally| {
            tally.sums.len() == self.parts.len()
                && tally
                    .sums
                    .iter()
                    .zip(&self.parts)
                    .all(|(sums, part)| [0, part.metrics.len()].contains(&sums.counts.len()))
        };
        self.parts.iter().all(is_whole) && tallies.iter().all(fits)
    }

    pub(super) fn timings(&self) -> Vec<Vec<Timing>> {
        let timing = |&([start, end, enabled, running], scales): &([usize; 4], bool)| Timing {
            counts: start..end,
            enabled,
            running,
            scales,
        };
        self.parts.iter().map(|part| part.groups.iter().map(timing).collect()).collect()
    }

    /// With what [`timings`](Self::timings) gave.
    pub(super) fn parts<'a>(&'a self, timings: &'a [Vec<Timing>]) -> Vec<Part<'a>> {
        let part = |(StoredPart { metrics, is_topdown, .. }, timings): (&'a _, &'a Vec<_>)| Part {
            metrics,
            width: metrics.len(),
            timings,
            is_topdown: *is_topdown,
        };
        self.parts.iter().zip(timings).map(part).collect()
    }
}

pub fn damaged(cause: &str) -> String {
    format!(
        "a file's top-down counts cannot be read: {cause}\nhelp: use the calicore that wrote it, and leave out files that are damaged"
    )
}
