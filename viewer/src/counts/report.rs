//! The text of `topdown-report`.

use std::cell::Cell;

use calicore_text::{MISSING, printable};
use calicore_topdown::{Breakdown, Plan};

use super::advice::{Basics, hottest, of_breakdown};
use super::basics::{CPU_TIME, FAULTS, RATIO_TEAM, RATIOS, SWITCHES, WAITS};
use super::counted::Counted;
use super::functions;
use super::rows::{Row, rows};
use super::table::Table;
use super::tally::{Part, Tally, WHOLE, find};
use crate::balance::Style;
use crate::text::notes_text;

/// The columns before those of counts.
const LEADING_COLUMNS: usize = 3;

struct Report<'a> {
    counted: &'a Counted,
    plans: &'a [Plan],
    parts: &'a [Part<'a>],
    rows: Vec<Row>,
    name_width: usize,
    has_gaps: Cell<bool>,
}

/// The head, the tables with their advice, notes on what limits the numbers, and then what was sampled.
pub fn report(counted: &Counted) -> Result<String, String> {
    let Counted { name_width, shows_ranks, .. } = *counted;
    let (plans, timings) = (counted.setup.plans()?, counted.setup.timings());
    let parts = counted.setup.parts(&timings);
    let rows = rows(&counted.tallies, parts.len());
    let report = Report { counted, plans: &plans, parts: &parts, rows, name_width, has_gaps: false.into() };
    let mut sections = vec![report.head()];
    match plans.len() {
        0 => sections.extend(report.basics()),
        kinds => sections.extend((0..kinds).flat_map(|kind| report.topdown(kind))),
    }
    let style = Style { is_time: true, all_ranks: None, shows_ranks, name_width };
    if counted.summary.ranks > 1.0 {
        sections.push(counted.regions.table(
            "Regions by rank",
            report.rows.iter().map(|row| &row.path[..]),
            style,
        ));
    }
    sections.push(notes_text(&report.notes()));
    sections.extend(functions::sections(counted, &plans, style));
    sections.retain(|section| !section.is_empty());
    Ok(sections.join("\n"))
}

impl Report<'_> {
    fn head(&self) -> String {
        let Counted { summary, setup, through_papi, is_shared, .. } = self.counted;
        let mut text = summary.programs.join(", ");
        text.extend((summary.descendant_pid > 0.0).then(|| format!(" (pid {})", summary.descendant_pid)));
        text.extend(
            (summary.processes > 1.0 || self.counted.is_one_of_many)
                .then(|| format!(" ({})", summary.members())),
        );
        let is_whole = self.rows.len() == 1;
        if let Some(reason) = &setup.unavailable {
            text += &format!(": no top-down analysis: {reason}\nThe table shows what can be counted here. ");
        } else {
            let model = |plan: &Plan| format!("{} ({})", plan.model().name(), plan.model().description());
            let models: Vec<_> = self.plans.iter().map(model).collect();
            let is_papi = *through_papi && !is_shared && !is_whole;
            let backend = if is_papi { "PAPI" } else { "perf_event_open" };
            text += &format!(
                ": top-down by the model {}, in user mode, through {backend}\n",
                models.join(" and ")
            );
            text += "Categories are in percent of pipeline slots. ";
        }
        text += match (is_whole, is_shared) {
            (true, _) => "The program entered no region, so one row covers all its threads.",
            (_, true) => "A row includes the regions inside it, and all threads' work while it was open.",
            (_, false) => "A row includes the regions inside it, summed over the threads that entered it.",
        };
        text.extend(
            (summary.processes > 1.0).then_some(" Counts and times are added up over all processes."),
        );
        text.lines().map(|line| printable(line) + "\n").collect()
    }

    fn total(&self, tally: &Tally, metric: &str) -> Option<f64> {
        let (part, index) = find(self.parts, metric)?;
        Some(tally.sums[part].total(&self.parts[part], index)? as f64)
    }

    /// A group is enabled for as long as its threads run.
    fn cpu_seconds(&self, tally: &Tally) -> Option<f64> {
        let enabled = self.plans.first().map(|_| &*self.parts[0].metrics[0]);
        Some(self.total(tally, enabled.unwrap_or(CPU_TIME))? * 1e-9)
    }

    /// On a hybrid part, only that on one kind of core.
    fn cpu_seconds_on(&self, tally: &Tally, kind: usize) -> Option<f64> {
        let all = self.cpu_seconds(tally).filter(|_| self.plans.len() < 2);
        let mut kinds = tally.sums.first().filter(|sums| !sums.counts.is_empty())?.by_plan(self.plans);
        all.or_else(|| kinds.nth(kind).map(|(plan, own, _)| plan.running_ns(own) as f64 * 1e-9))
    }

    fn breakdown(&self, tally: &Tally, kind: usize) -> Breakdown {
        tally.sums[0].by_plan(self.plans).nth(kind).map(|(.., breakdown)| breakdown).unwrap_or_default()
    }

    fn begin_table(&self, kind: usize) -> Table<'_> {
        let mut table = Table::new(&self.rows, self.name_width);
        table.add_numbers("Time (sec)", 4, |row| row.is_timed.then_some(row.all.time_ns as f64 * 1e-9));
        table.add_numbers("CPU (sec)", 4, |row| self.cpu_seconds_on(&row.all, kind));
        table
    }

    /// Adds the columns of `counters=`, then the coverage: the least of theirs and of the `first` part's.
    fn end_table(&self, mut table: Table<'_>, first: Option<&dyn Fn(&Row) -> f64>) -> String {
        for name in &self.counted.setup.perf {
            let metric = format!("perf.{name}");
            if find(self.parts, &metric).is_some() {
                table.add_numbers(name, 0, |row| self.total(&row.all, &metric));
            }
        }
        self.has_gaps.set(self.has_gaps.get() || table.has_gaps(LEADING_COLUMNS));
        let coverage = |row: &Row| {
            let others = self.parts.iter().zip(&row.all.sums).filter(|(part, _)| !part.is_topdown);
            others
                .map(|(part, sums)| sums.coverage(part.timings))
                .fold(first.map_or(1.0, |first| first(row)), f64::min)
        };
        if first.is_some() || self.rows.iter().any(|row| coverage(row) < WHOLE) {
            table.add_numbers("Coverage", 1, |row| Some(100.0 * coverage(row)));
        }
        if self.rows.iter().any(is_estimate) {
            table.add("", |row| Some(if is_estimate(row) { "estimate" } else { "" }.to_owned()));
        }
        table.text()
    }

    /// The table and the advice for one kind of core.
    fn topdown(&self, kind: usize) -> [String; 2] {
        let (plan, mut table) = (&self.plans[kind], self.begin_table(kind));
        let breakdowns: foldhash::HashMap<_, _> =
            self.rows.iter().map(|row| (std::ptr::from_ref(row), self.breakdown(&row.all, kind))).collect();
        let breakdown = |row: &Row| &breakdowns[&std::ptr::from_ref(row)];
        for metric in plan.metrics() {
            table.add_numbers(metric.title(), 1, |row| breakdown(row).percent(metric));
        }
        let first = self.plans[..kind].iter().map(|plan| plan.groups().len()).sum::<usize>();
        let timings = &self.parts[0].timings[first..first + plan.groups().len()];
        let coverage = |row: &Row| {
            if row.all.sums[0].counts.is_empty() { 0.0 } else { row.all.sums[0].coverage(timings) }
        };
        let title =
            (self.plans.len() > 1).then(|| format!("On {}:\n", printable(plan.model().description())));

        let weight = |row: &Row| self.cpu_seconds_on(&row.own, kind).unwrap_or(0.0);
        let verdict = |row: &Row| of_breakdown(&self.breakdown(&row.own, kind));
        let advice = hottest(&self.rows, self.name_width, ("the CPU time", &weight), &verdict);
        [title.unwrap_or_default() + &self.end_table(table, Some(&coverage)), advice]
    }

    fn ratio(&self, tally: &Tally, (_, scale, events): (&str, f64, [&str; 2])) -> Option<f64> {
        let [whole, part] = events.map(|event| self.total(tally, &format!("{RATIO_TEAM}.{event}")));
        Some(scale * part? / whole.filter(|&whole| whole > 0.0)?)
    }

    /// The same without top-down.
    fn basics(&self) -> [String; 2] {
        let mut table = self.begin_table(0);
        for ratio @ (title, _, [whole, _]) in RATIOS {
            if find(self.parts, &format!("{RATIO_TEAM}.{whole}")).is_some() {
                table.add_numbers(title, 2, |row| self.ratio(&row.all, ratio));
            }
        }
        for (title, metric) in [("Page faults", FAULTS), ("Context switches", SWITCHES)] {
            table.add_numbers(title, 0, |row| self.total(&row.all, metric));
        }
        let time = |row: &Row| row.is_timed.then_some(row.own.time_ns as f64 * 1e-9);
        let weight = |row: &Row| time(row).or_else(|| self.cpu_seconds(&row.own)).unwrap_or(0.0);
        let verdict = |row: &Row| {
            let basics = || {
                let [faults, switches, waits] =
                    [FAULTS, SWITCHES, WAITS].map(|metric| self.total(&row.own, metric));
                let (cpu, ratios) =
                    (self.cpu_seconds(&row.own)?, RATIOS.map(|ratio| self.ratio(&row.own, ratio)));
                Some(Basics {
                    time: time(row),
                    cpu,
                    faults: faults?,
                    switches: switches?,
                    waits: waits?,
                    ratios,
                })
            };
            basics().map_or_else(|| "nothing was counted".to_owned(), |basics| basics.verdict())
        };
        [self.end_table(table, None), hottest(&self.rows, self.name_width, ("the time", &weight), &verdict)]
    }

    fn notes(&self) -> Vec<String> {
        let given = self
            .counted
            .summary
            .problems
            .iter()
            .chain(self.counted.setup.plans.iter().flat_map(|plan| &plan.notes));
        let mut notes: Vec<String> = given.cloned().collect();
        if self.has_gaps.get() {
            notes.push(format!(
                "`{MISSING}` was not measured: the events did not occur there, or too little was counted, as their group had the counters for under 1 % of the time\n\
                 help: run longer, or count fewer events, as with topdown.level=1"
            ));
            notes.extend(self.counted.has_rival.then(|| {
                "PAPI's event sets keep their counters, so a group that needs them never runs\n\
                 help: create this channel before PAPI's, or count fewer events through PAPI"
                    .to_owned()
            }));
        }
        if self.rows.iter().any(is_estimate) {
            notes.push(
                "an estimate is a share of an exact count over several regions, as reading all threads at each visit would take over 1 % of the run\n\
                 help: annotate longer regions, or leave out the short ones with exclude_regions"
                    .to_owned(),
            );
        }
        let cpu = |row: &Row| self.cpu_seconds(&row.own).unwrap_or(0.0);
        let all: f64 = self.rows.iter().map(cpu).sum();
        // The time that annotating threads recorded outside their regions is not the workers'.
        let outside = self
            .rows
            .last()
            .filter(|row| !row.is_timed)
            .map_or(0.0, |row| cpu(row) - row.own.time_ns as f64 * 1e-9);
        if !self.counted.is_shared && outside > 0.1 * all && outside > 0.005 {
            notes.push(
                "(no region) has the work of threads that never annotate, and that after a thread's last region\n\
                 help: CALI_CALIPER_ATTRIBUTE_DEFAULT_SCOPE=process gives a region all threads' work"
                    .to_owned(),
            );
        }
        notes
    }
}

fn is_estimate(row: &Row) -> bool {
    row.all.sums.iter().any(|sums| sums.is_estimate)
}
