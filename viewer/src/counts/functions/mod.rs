//! What samples add to a top-down report: the readings of its groups by function and by core.

#[cfg(test)]
mod tests;
mod text;

use std::collections::BTreeMap;

use calicore_sampler::GroupSums;
use calicore_text::MISSING;
use calicore_topdown::{Breakdown, Level, Plan};
use serde::{Deserialize, Serialize};

use super::counted::Counted;
use crate::Summary;
use crate::balance::{Entry, Readings, Spread, Spreads, Style, add_readings};
use crate::names::{File, Names, parse_place};
use crate::text::notes_text;
use text::{Function, Functions, LEAST_PERCENT, MOST_ROWS, note_on_few_samples};

/// Notes that name a rank's own numbers differ on every rank.
const MOST_NOTES: usize = 16;

/// What the samples of some processes add to their report.
#[derive(Serialize, Deserialize)]
pub struct Samples {
    /// Judges the samples.
    pub summary: Summary,
    /// What the groups missed.
    pub gaps: Vec<String>,
    /// For how long a group counts between two of its samples.
    pub period_ns: u64,
    /// Whether any group was sampled.
    pub has_readings: bool,
    /// How many of the processes have their functions here.
    pub with_functions: f64,
    /// Each with its seconds or events. Until [`Counted::name`], they are places in `files`.
    pub functions: BTreeMap<String, (f64, Readings)>,
    /// By the number of their module.
    pub files: Vec<File>,
    /// The functions by rank, once they have names.
    pub spreads: Spreads,
}

impl Samples {
    /// Turns the places of one process into functions: by its `own` names, or else by the files that ran.
    pub(super) fn name(&mut self, own: impl FnOnce() -> Option<Names>, rank: Option<u32>) {
        let places = std::mem::take(&mut self.functions);
        let names = (!places.is_empty()).then(own).flatten();
        let names = names
            .unwrap_or_else(|| Names::of_files(&self.files, places.keys().map(|text| parse_place(text))));
        for (text, sums) in places {
            self.add(names.at(parse_place(&text)).functions[0].to_string(), sums);
        }
        for (rank, (name, (weight, _))) in rank.iter().cycle().zip(&self.functions) {
            self.spreads.add(vec![name.clone()], Spread::of(*rank, *weight));
        }
        self.summary.problems.extend(names.problems);
        self.files.clear();
    }

    fn add(&mut self, name: String, (weight, readings): (f64, Readings)) {
        let sums = self.functions.entry(name).or_default();
        sums.0 += weight;
        add_readings(&mut sums.1, &readings);
    }

    /// Both have names.
    pub(super) fn merged(mut self, other: Self) -> Self {
        other.functions.into_iter().for_each(|(name, sums)| self.add(name, sums));
        self.spreads.merge(other.spreads);
        for gap in other.gaps {
            self.gaps.extend((self.gaps.len() < MOST_NOTES && !self.gaps.contains(&gap)).then_some(gap));
        }
        let mut summary = self.summary.merged(other.summary);
        // The report's own head says whose they are.
        summary.first_end_seconds = summary.last_start_seconds;
        Self {
            summary,
            period_ns: self.period_ns.max(other.period_ns),
            has_readings: self.has_readings || other.has_readings,
            with_functions: self.with_functions + other.with_functions,
            ..self
        }
    }

    fn table<'a>(&self, plans: &'a [Plan], name_width: usize) -> Functions<'a> {
        Functions {
            plans: plans.iter().filter(|_| self.has_readings).collect(),
            functions: self
                .functions
                .iter()
                .map(|(name, (weight, readings))| function(name, *weight, readings))
                .collect(),
            seconds_per_weight: self.summary.measured().time.then_some(1.0),
            period_ns: self.period_ns,
            name_width,
            notes: [self.gaps.clone(), self.summary.notes()].concat(),
        }
    }

    /// Each function with its seconds, and its split on the kind of core that has the most slots.
    pub(super) fn estimates(&self, plans: &[Plan]) -> Vec<(String, Option<f64>, Breakdown)> {
        let table = self.table(plans, 0);
        let row = |function: &Function| {
            let seconds = table.seconds_per_weight.map(|_| function.weight);
            (function.name.clone(), seconds, likeliest(&table, function))
        };
        table.functions.iter().map(row).collect()
    }
}

fn function(name: &str, weight: f64, readings: &Readings) -> Function {
    let sums = |(samples, totals): &(u64, Vec<u64>)| GroupSums { samples: *samples, totals: totals.clone() };
    let readings = readings.iter().map(|groups| groups.iter().map(sums).collect()).collect();
    Function { name: name.to_owned(), weight, readings }
}

fn likeliest(table: &Functions<'_>, function: &Function) -> Breakdown {
    let (all, slots) =
        ((0..table.plans.len()).map(|kind| table.estimate(kind, function)), |it: &Breakdown| {
            it.slots().unwrap_or(0.0)
        });
    all.max_by(|a, b| slots(a).total_cmp(&slots(b))).unwrap_or_default()
}

/// What follows the regions in a top-down report: the functions, their ranks, and the cores.
pub fn sections(counted: &Counted, plans: &[Plan], style: Style) -> Vec<String> {
    let Some(samples) = &counted.samples else { return Vec::new() };
    let mut table = samples.table(plans, style.name_width);
    let is_time = table.seconds_per_weight.is_some();
    let mut metrics = Vec::from_iter(
        table.plans.iter().flat_map(|plan| plan.metrics()).filter(|it| it.level() == Level::One),
    );
    metrics.sort_by_key(|&metric| metric as usize);
    metrics.dedup();
    let cells = |entry: &Entry| {
        let breakdown = likeliest(&table, &function("", entry.weight, &entry.readings));
        Vec::from_iter(
            metrics
                .iter()
                .map(|&metric| breakdown.percent(metric).map_or(MISSING.to_owned(), |it| format!("{it:.1}"))),
        )
    };
    let titles = metrics.iter().map(|metric| metric.title().to_owned()).collect();
    let cores = counted.parts.text(is_time, style.name_width, (titles, &cells));
    if samples.with_functions == 0.0 {
        let rows =
            Vec::from_iter(counted.parts.balance.kept.iter().map(|entry| function("", 0.0, &entry.readings)));
        table.notes.extend(note_on_few_samples(&rows, "in that row"));
        return vec![cores + &notes_text(&table.notes)];
    }
    table.notes.extend((samples.with_functions < counted.summary.processes).then(|| {
        format!(
            "the functions are those of {} of the {} processes\nhelp: topdown.functions also samples those that have annotations",
            samples.with_functions, counted.summary.processes
        )
    }));
    let least = table.functions.iter().map(|function| function.weight).sum::<f64>() * LEAST_PERCENT / 100.0;
    let hottest = samples
        .spreads
        .by_sum()
        .into_iter()
        .filter(|&name| counted.summary.ranks > 1.0 && samples.spreads.0[name].sum >= least);
    let style = Style { is_time, all_ranks: Some(samples.with_functions), ..style };
    vec![table.text(), samples.spreads.table("Functions by rank", hottest.take(MOST_ROWS), style), cores]
}
