//! `topdown.functions` and `sample.by`: has the report's groups sampled, and adds up their readings by function
//! and by core.

#[cfg(test)]
mod tests;
mod text;

use std::collections::BTreeMap;

use calicore_configs::{By, Channel, Sampling, TopdownView, View};
use calicore_regions::annotated;
use calicore_sampler::topdown::Probed;
use calicore_sampler::{GroupSums, Recording, Settings, Split};
use calicore_text::MISSING;
use calicore_topdown::{Breakdown, Level};
use calicore_viewer::{Summary, notes_text};
use serde::{Deserialize, Serialize};

use super::counted::Counted;
use crate::dump::Dump;
use crate::flush::Place;
use crate::on_request::shown;
use crate::records::path_of;
use crate::sampled::File;
use crate::sampled::balance::Entry;
use crate::sampled::parts::{Parts, Readings, Splitter, add_readings};
use crate::sampled::spread::{Spread, Spreads, Style};
use crate::stacks::{Names, parse_place, place_text};
use crate::{launch, summary};
use text::{Function, Functions, LEAST_PERCENT, MOST_ROWS, note_on_few_samples};

/// Notes that name a rank's own numbers differ on every rank.
const MOST_NOTES: usize = 16;

/// Unless told, a report covers functions only where it has no regions to show.
fn is_wanted(view: &TopdownView) -> bool {
    view.functions.unwrap_or_else(|| launch::config().is_some() && !annotated())
}

/// Makes `plan` sample, if it has a top-down report that may cover functions or cores.
pub fn request(plan: &mut Channel, kinds: &[Probed]) {
    for report in &plan.reports {
        if let View::Topdown(view) = &report.view
            && (is_wanted(view) || view.by.is_some())
        {
            let groups =
                kinds.iter().flat_map(|kind| &kind.groups).map(|group| group.events.clone()).collect();
            let split = view.by.map(|by| if by == By::Thread { Split::Thread } else { Split::Cpu });
            let groups_yield = view.functions.is_none() && view.by.is_none();
            let settings = Settings { groups, groups_yield, split, ..view.settings.clone() };
            plan.sampling = Some(Sampling { settings, follows_forks: true, libpfm: false, by: view.by });
        }
    }
}

/// What the samples of some processes add to their report.
#[derive(Serialize, Deserialize)]
pub struct Samples {
    summary: Summary,
    /// What the groups missed.
    gaps: Vec<String>,
    period_ns: u64,
    has_readings: bool,
    /// How many of the processes have their functions here.
    with_functions: f64,
    /// Each with its seconds or events. Until [`name`](Self::name), they are places in `files`.
    functions: BTreeMap<String, (f64, Readings)>,
    files: Vec<File>,
    spreads: Spreads,
}

impl Samples {
    /// Reads no symbol. Adds to `parts`, which are of this host.
    pub fn of(dump: &Dump, view: &TopdownView, place: Place, parts: &mut Parts) -> Option<Self> {
        let recording = dump.recording.as_deref().filter(|_| is_wanted(view) || view.by.is_some())?;
        let (groups, probed) = (&recording.groups, &dump.spec.counting.probed[..]);
        let has_readings = recording.method.layout.is_some()
            && (groups.refusal.is_none() || groups.frames().next().is_some());
        // The rate may be another recipe's, and regions do not matter here.
        let summary = summary::of(place, &view.settings, recording, &[]);
        let mut samples = Self {
            summary: Summary { requested_samples: 0.0, region_unknown: 0.0, workers_outside: 0.0, ..summary },
            // Without plans, the head of the report has said why.
            gaps: if probed.is_empty() { Vec::new() } else { gaps(recording) },
            period_ns: groups.period_ns,
            has_readings,
            with_functions: f64::from(u8::from(is_wanted(view))),
            functions: BTreeMap::new(),
            files: recording.modules.iter().map(|module| File::of(module)).collect(),
            spreads: Spreads::default(),
        };
        let (splitter, scale) =
            (Splitter::new(view.by, recording), recording.seconds_per_weight().unwrap_or(1.0));
        let (loads, mut unplaced) = (parts.of_host(&summary::host(), splitter.cpus), 0.0);
        let none: Readings = probed.iter().map(|kind| vec![Default::default(); kind.groups.len()]).collect();
        for (region, stack, noted, weight) in recording.tally.rows_by() {
            let (place, amount) =
                (recording.tally.nodes()[stack as usize].1.place(), weight.weight as f64 * scale);
            if is_wanted(view) {
                // The groups count user mode only.
                let readings =
                    || if place == calicore_sampler::Place::Kernel { Readings::new() } else { none.clone() };
                samples.functions.entry(place_text(place)).or_insert_with(|| (0.0, readings())).0 += amount;
            }
            let Some(part) = noted.and_then(|noted| splitter.part(noted)) else {
                unplaced += weight.samples as f64;
                continue;
            };
            let name = path_of(shown(&dump.spec.plan, region)).pop().map(String::from_utf8_lossy);
            let load = loads.entry(part).or_default();
            load.add(weight.samples as f64, amount, [name.as_deref(), None]);
            load.rank = summary::rank(&dump.context).filter(|_| view.by == Some(By::Thread));
        }
        let clock_share = recording.clock_share();
        for (kind, probed) in probed.iter().enumerate() {
            for (index, group) in probed.groups.iter().enumerate() {
                let reading = |GroupSums { samples, totals }: &GroupSums| {
                    let (mut one, mut totals) = (none.clone(), totals.clone());
                    totals.iter_mut().take(2).for_each(|time| *time = (*time as f64 * clock_share) as u64);
                    one[kind][index] = (*samples, totals);
                    one
                };
                for (frame, sums) in groups.of(&group.events) {
                    if let Some((_, readings)) =
                        samples.functions.get_mut(&place_text(frame.place())).filter(|it| !it.1.is_empty())
                    {
                        add_readings(readings, &reading(sums));
                    }
                }
                for (part, sums) in groups
                    .parts_of(&group.events)
                    .filter_map(|(noted, sums)| Some((splitter.part(noted)?, sums)))
                {
                    add_readings(&mut loads.entry(part).or_default().readings, &reading(sums));
                }
            }
        }
        parts.unplaced += unplaced;
        Some(samples)
    }

    /// Turns the places of one process into functions: by its `recording`, or else by the files that ran.
    pub fn name(&mut self, recording: Option<&Recording>, rank: Option<u32>) {
        let places = std::mem::take(&mut self.functions);
        let names = match recording {
            Some(recording) if !places.is_empty() => {
                let frames =
                    recording.tally.rows().map(|(_, stack, _)| recording.tally.nodes()[stack as usize].1);
                Names::of_frames(&recording.modules, frames)
            }
            _ => Names::of_files(&self.files, places.keys().map(|text| parse_place(text))),
        };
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
    pub fn merged(mut self, other: Self) -> Self {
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

    fn table<'a>(&self, probed: &'a [Probed], name_width: usize) -> Functions<'a> {
        Functions {
            plans: probed.iter().filter(|_| self.has_readings).map(|kind| &kind.plan).collect(),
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
    pub fn estimates(&self, probed: &[Probed]) -> Vec<(String, Option<f64>, Breakdown)> {
        let table = self.table(probed, 0);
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
pub fn sections(counted: &Counted, probed: &[Probed], style: Style) -> Vec<String> {
    let Some(samples) = &counted.samples else { return Vec::new() };
    let mut table = samples.table(probed, style.name_width);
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

/// What the groups missed: each a cause, then a line of help.
fn gaps(Recording { method, groups, .. }: &Recording) -> Vec<String> {
    let timer = method.layout.is_none().then(|| {
        "samples came from timers, which cannot read counters\nhelp: use sample.source=perf; see `calicore doctor`".to_owned()
    });
    let refusal = groups.refusal.as_ref().map(|cause| {
        format!("on {} of the threads, no counters were sampled: {cause}", groups.refused_threads)
    });
    let lost = (groups.lost > 0).then(|| {
        format!("{} readings of counters were lost, and are left out\nhelp: leave a core free for the profiler, or raise `ulimit -l`", groups.lost)
    });
    [timer, refusal, lost].into_iter().flatten().collect()
}
