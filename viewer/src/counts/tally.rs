//! Raw counts and times, added up over visits, threads and processes, and what they stand for.

use calicore_sampler::counters::Timing;
use calicore_topdown::{Breakdown, Plan};
use serde::{Deserialize, Serialize};

/// The least coverage that rounds to 100.0 %.
pub const WHOLE: f64 = 0.9995;

/// Metrics that are read together: a team's, or those of a source whose groups take turns.
pub struct Part<'a> {
    /// The counts and their groups' times; for a team, then those of [`INTERVAL`](calicore_sampler::counters::INTERVAL).
    pub metrics: &'a [String],
    /// How many of them are counts and times of groups.
    pub width: usize,
    /// One for each group.
    pub timings: &'a [Timing],
    /// Whether they are the plans' sums.
    pub is_topdown: bool,
}

impl Part<'_> {
    fn timing_of(&self, index: usize) -> Option<&Timing> {
        self.timings.iter().find(|timing| timing.counts.contains(&index))
    }

    /// Whether this metric is an event's count, and not a time that goes with it.
    pub fn is_count(&self, index: usize) -> bool {
        index < self.width
            && self.timings.iter().all(|timing| ![timing.enabled, timing.running].contains(&index))
    }
}

/// The sums of one part.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sums {
    /// Empty if nothing was counted.
    pub counts: Vec<u64>,
    /// In process scope: the time.
    pub span_ns: u64,
    /// That part of it which sweeps have measured.
    pub swept_ns: u64,
    /// Whether not every visit was swept.
    pub is_estimate: bool,
}

impl Sums {
    /// Adds those of another path.
    pub fn absorb(&mut self, other: &Self) {
        self.counts.resize(self.counts.len().max(other.counts.len()), 0);
        for (sum, &count) in self.counts.iter_mut().zip(&other.counts) {
            *sum = sum.saturating_add(count);
        }
        self.span_ns = self.span_ns.saturating_add(other.span_ns);
        self.swept_ns = self.swept_ns.saturating_add(other.swept_ns);
        self.is_estimate |= other.is_estimate;
    }

    /// What a raw count of this metric stands for. `None` if its group never ran.
    pub fn estimate(&self, part: &Part<'_>, index: usize, count: u64) -> Option<u64> {
        self.counts.first()?;
        let whole = |timing: &Timing| {
            timing.estimate(count, self.counts[timing.enabled], self.counts[timing.running])
        };
        part.timing_of(index).map_or(Some(count), whole)
    }

    /// The estimate of all of a metric.
    pub fn total(&self, part: &Part<'_>, index: usize) -> Option<u64> {
        self.estimate(part, index, *self.counts.get(index)?)
    }

    /// The share of the time, from 0 to 1, in which sweeps took counts.
    pub fn swept_share(&self) -> f64 {
        if self.span_ns == 0 { 1.0 } else { self.swept_ns as f64 / self.span_ns as f64 }
    }

    /// The share of the time that the least counted of these groups saw.
    pub fn coverage(&self, timings: &[Timing]) -> f64 {
        let share = |timing: &Timing| match (self.counts.get(timing.running), self.counts.get(timing.enabled))
        {
            (Some(&running_ns), Some(&enabled_ns)) if running_ns < enabled_ns => {
                running_ns as f64 / enabled_ns as f64
            }
            _ => 1.0,
        };
        timings
            .iter()
            .map(share)
            .fold(self.swept_share(), |least, share| least.min(share * self.swept_share()))
    }

    /// Each plan with its own sums and their breakdown.
    pub fn by_plan<'a>(
        &'a self,
        plans: impl IntoIterator<Item = &'a Plan>,
    ) -> impl Iterator<Item = (&'a Plan, &'a [u64], Breakdown)> {
        let mut rest = &self.counts[..];
        plans.into_iter().map(move |plan| {
            let own = rest.split_off(..plan.width()).unwrap_or_default();
            (plan, own, plan.evaluate(own))
        })
    }

    /// The same for the kind of core that ran longest.
    pub fn longest<'a>(
        &'a self,
        plans: impl IntoIterator<Item = &'a Plan>,
    ) -> Option<(&'a Plan, &'a [u64], Breakdown)> {
        self.by_plan(plans).max_by_key(|(plan, own, _)| plan.running_ns(own))
    }
}

/// The records whose counts are divided together.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tally {
    /// The regions, outermost first.
    pub path: Vec<String>,
    /// Without the regions inside.
    pub time_ns: u64,
    /// By part.
    pub sums: Vec<Sums>,
}

impl Tally {
    /// Adds the counts of another path or process.
    pub fn absorb(&mut self, other: &Self) {
        self.time_ns = self.time_ns.saturating_add(other.time_ns);
        self.sums.iter_mut().zip(&other.sums).for_each(|(sum, part)| sum.absorb(part));
    }
}

/// The part that has `metric`, and its index there.
pub fn find(parts: &[Part<'_>], metric: &str) -> Option<(usize, usize)> {
    let within = |part: &Part<'_>| part.metrics.iter().position(|name| name == metric);
    parts.iter().enumerate().find_map(|(number, part)| Some((number, within(part)?)))
}
