//! The hottest functions of a top-down report, each with the split that its samples estimate.

use calicore_sampler::GroupSums;
use calicore_text::{MISSING, aligned, label};
use calicore_topdown::{Breakdown, Metric, Plan};

use crate::counts::advice::of_breakdown;
use crate::text::notes_text;

/// With fewer samples in a function, a group says more about the function's neighbours than about it.
const LEAST_SAMPLES: u64 = 20;
pub const MOST_ROWS: usize = 20;
pub const LEAST_PERCENT: f64 = 0.5;
const ADVISED_ROWS: usize = 3;

/// A function, with what is inlined into it and without what it calls.
#[derive(Clone, Debug, Default)]
pub struct Function {
    /// Its name.
    pub name: String,
    /// Its share of the samples' weight, in any unit.
    pub weight: f64,
    /// For each plan, for each of its groups. Empty for code that the groups do not count.
    pub readings: Vec<Vec<GroupSums>>,
}

/// The functions of a run.
pub struct Functions<'a> {
    /// One for each kind of core; none if top-down cannot be had.
    pub plans: Vec<&'a Plan>,
    /// In any order.
    pub functions: Vec<Function>,
    /// `None` if the samples do not stand for time.
    pub seconds_per_weight: Option<f64>,
    /// For how long a group counts between two of its samples.
    pub period_ns: u64,
    /// As for regions.
    pub name_width: usize,
    /// What limits the numbers: each a cause, then a line of help.
    pub notes: Vec<String>,
}

impl Functions<'_> {
    /// A table for each kind of core, with advice and notes.
    pub fn text(mut self) -> String {
        let total: f64 = self.functions.iter().map(|function| function.weight).sum();
        self.functions
            .retain(|function| function.weight > 0.0 && function.weight >= total * LEAST_PERCENT / 100.0);
        self.functions.sort_by(|a, b| b.weight.total_cmp(&a.weight).then_with(|| a.name.cmp(&b.name)));
        self.functions.truncate(MOST_ROWS);

        let mut text = String::new();
        if self.functions.is_empty() {
            text += "Hottest functions: none has a sample\n";
        } else if self.plans.is_empty() {
            text += "Hottest functions, without a top-down split\n";
            text += &self.table(total, &[], &vec![Breakdown::default(); self.functions.len()]);
        } else {
            let kinds: Vec<_> = (0..self.plans.len()).map(|kind| self.of_kind(kind, total)).collect();
            text += &kinds.join("\n");
            self.notes.extend(note_on_few_samples(&self.functions, "in the function"));
        }
        text + &notes_text(&self.notes)
    }

    fn of_kind(&self, kind: usize, total: f64) -> String {
        let plan = self.plans[kind];
        let breakdowns: Vec<_> =
            self.functions.iter().map(|function| self.estimate(kind, function)).collect();
        let cores =
            if self.plans.len() > 1 { format!(" on {} cores", plan.model().name()) } else { String::new() };
        let mut text = format!(
            "Hottest functions{cores}: estimates, from a reading after every {:.1} ms of counting\n",
            self.period_ns as f64 * 1e-6
        );
        text += &self.table(total, &plan.metrics(), &breakdowns);
        let advise = |(function, breakdown): (&Function, &Breakdown)| {
            breakdown.bottleneck()?;
            Some(format!("{}: {}\n", label(&function.name, self.name_width), of_breakdown(breakdown)))
        };
        let advice: String =
            self.functions.iter().zip(&breakdowns).take(ADVISED_ROWS).filter_map(advise).collect();
        if advice.is_empty() { text } else { format!("{text}\n{advice}") }
    }

    /// Divides a function's sums, leaving out the groups that have too few samples in it.
    pub fn estimate(&self, kind: usize, function: &Function) -> Breakdown {
        let Some(readings) = function.readings.get(kind) else { return Breakdown::default() };
        // Each group has samples of its own, and so its own idea of the function's time. They need one to be
        // compared by. On a hybrid CPU theirs also holds whatever ran on the other kind of core before a sample.
        let time =
            |index| readings.iter().filter_map(|group| group.totals.get(index).copied()).max().unwrap_or(0);
        let enabled_ns = match self.seconds_per_weight.filter(|_| self.plans.len() > 1) {
            Some(seconds) => time(1).max((function.weight * seconds * 1e9) as u64),
            None => time(0),
        };
        let (mut sums, mut least_ns) = (Vec::new(), enabled_ns);
        for (group, GroupSums { samples, totals }) in self.plans[kind].groups().iter().zip(readings) {
            sums.push(enabled_ns);
            least_ns = least_ns.min(totals.get(1).copied().unwrap_or(0));
            match *samples >= LEAST_SAMPLES && totals.len() == 2 + group.events.len() {
                true => sums.extend(&totals[1..]),
                false => sums.extend(vec![0; 1 + group.events.len()]),
            }
        }
        self.plans[kind].evaluate(&sums).with_coverage(least_ns as f64 / enabled_ns.max(1) as f64)
    }

    fn table(&self, total: f64, metrics: &[Metric], breakdowns: &[Breakdown]) -> String {
        let cell = |value: Option<f64>| value.map_or(MISSING.to_owned(), |value| format!("{value:.1}"));
        let amounts =
            if self.seconds_per_weight.is_some() { ["Time (sec)", "Time %"] } else { ["Events", "Events %"] };
        let titles =
            ["Function"].into_iter().chain(amounts).chain(metrics.iter().map(|metric| metric.title()));
        let mut rows: Vec<Vec<String>> =
            vec![titles.chain(metrics.first().map(|_| "Coverage")).map(str::to_owned).collect()];
        for (Function { name, weight, .. }, breakdown) in self.functions.iter().zip(breakdowns) {
            let amount = self
                .seconds_per_weight
                .map_or(format!("{weight}"), |seconds| format!("{:.3}", weight * seconds));
            let mut row =
                vec![label(name, self.name_width), amount, format!("{:.1}", 100.0 * weight / total)];
            row.extend(metrics.iter().map(|&metric| cell(breakdown.percent(metric))));
            let coverage = breakdown.percentages().next().map(|_| 100.0 * breakdown.coverage());
            row.extend(metrics.first().map(|_| cell(coverage)));
            rows.push(row);
        }
        aligned(&rows, usize::MAX)
    }
}

/// `place` is where the samples of a row were taken.
pub fn note_on_few_samples(rows: &[Function], place: &str) -> Option<String> {
    let mut groups = rows.iter().flat_map(|row| row.readings.iter().flatten());
    groups.any(|group| group.samples < LEAST_SAMPLES).then(|| {
        format!(
            "a category is `{MISSING}` where its group has fewer than {LEAST_SAMPLES} samples {place}\n\
             help: run for longer, or count fewer groups with topdown.level=1"
        )
    })
}
