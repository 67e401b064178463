//! A comparison for the terminal.

use calicore_text::{aligned, keep_ends, printable};

use super::{Change, Changes, Diff, Shift, Verdict};
use crate::digest::{Kind, NodeIndex, ROOT, Unit};
use crate::join_sections;
use crate::text::counted;

const NAME_WIDTH: usize = 60;
/// Deeper regions are not indented further.
const DEEPEST_INDENT: usize = 20;

impl Diff {
    /// The runs, then tables of regions, functions and resources.
    ///
    /// Rows that changed by under `threshold` percent of the larger run are left out, unless top-down moved in them.
    pub fn text(&self, threshold: f64) -> Vec<u8> {
        let whole = self.nodes[ROOT as usize].total;
        let least = threshold / 100.0 * whole.before.max(whole.after);
        let matters = |changes: &Changes, shift: Option<&Shift>, is_region: bool| {
            let is_large = changes.total.before.max(changes.total.after) >= least;
            let total = changes.total;
            // A caller is listed only if what it calls has really changed.
            changes.own.difference().abs() >= least
                || total.difference().abs() >= least && (is_region || total.verdict() != Verdict::Noise)
                || is_large && shift.is_some_and(|shift| shift.moved().is_some())
        };

        let (regions, mut hidden) = self.regions(
            |node| matters(&self.nodes[node as usize], self.region_topdown.get(&node), true),
            |node| self.nodes[node as usize].total.difference().abs(),
        );
        let rows = regions.into_iter().map(|(node, depth)| {
            let name = if node == ROOT { "(whole run)" } else { self.tree.text(self.tree.node(node).name) };
            let Changes { own, total } = self.nodes[node as usize];
            self.row(
                shorten(name, depth),
                total,
                (node != ROOT).then_some(own),
                self.region_topdown.get(&node),
            )
        });
        let regions = table("Region, total", "Self change", rows.filter(|_| self.has_times()).collect());

        let shown = self
            .functions
            .iter()
            .filter(|(name, changes)| matters(changes, self.function_topdown.get(name), false));
        let mut rows: Vec<_> = shown
            .map(|(name, it)| {
                self.row(
                    shorten(self.tree.text(*name), 0),
                    it.own,
                    Some(it.total),
                    self.function_topdown.get(name),
                )
            })
            .collect();
        hidden += self.functions.len() - rows.len();
        // A top-down profile has no times of functions to compare.
        for (name, shift) in self
            .function_topdown
            .iter()
            .filter(|(_, shift)| self.functions.is_empty() && shift.moved().is_some())
        {
            let mut row: [String; 8] = Default::default();
            (row[0], row[7]) = (shorten(self.tree.text(*name), 0), describe(shift));
            rows.push(row);
        }
        let functions = table("Function, self", "Total change", rows);
        let (resources, unchanged) = self.resource_table(threshold);
        hidden += unchanged;

        let mut foot = String::new();
        if hidden > 0 {
            let rows = counted(hidden as f64, "row");
            foot += &format!("Left out: {rows} with little change; --threshold 0 shows all.\n");
        }
        if whole.margin.is_some() {
            foot += "~ marks a change within the noise. ";
        }
        foot += &format!("{}\n", self.explain_noise());
        join_sections([self.head(), regions, functions, resources, foot].map(String::into_bytes))
    }

    fn has_times(&self) -> bool {
        self.nodes[ROOT as usize].total.before > 0.0
    }

    fn head(&self) -> String {
        let mut lines = Vec::new();
        for (letter, side) in ['A', 'B'].into_iter().zip(&self.sides) {
            let runs = if side.runs > 1 { format!("mean of {} runs; ", side.runs) } else { String::new() };
            lines.push(format!("{letter}: {} ({runs}{})", side.label, side.description));
        }
        let title = if self.unit == Unit::SampledSeconds { "CPU time (sec)" } else { self.unit.title() };
        lines.extend(
            self.has_times().then(|| format!("{title}: {}", self.sentence(self.nodes[ROOT as usize].total))),
        );
        let notes = self
            .warnings
            .iter()
            .map(|warning| format!("warning: {}", warning.replace("\nhelp:", "\n  help:")));
        let text =
            lines.iter().map(|line| printable(line).into_owned()).chain(notes).collect::<Vec<_>>().join("\n");
        text.lines().map(|line| printable(line) + "\n").collect()
    }

    /// A change in words.
    pub fn sentence(&self, change: Change) -> String {
        let percent = change.percent().map(|percent| format!(", {percent:+.1} %")).unwrap_or_default();
        let noise = match (change.verdict(), change.margin) {
            (Verdict::Noise, Some(margin)) => format!("within the noise of {}", self.number(margin, false)),
            (_, Some(margin)) => format!("beyond the noise of {}", self.number(margin, false)),
            (_, None) => "with no estimate of the noise".to_owned(),
        };
        format!(
            "{} to {}{percent}, {noise}",
            self.number(change.before, false),
            self.number(change.after, false)
        )
    }

    /// The regions that matter and those around them, with their depths and the largest change first; and how many others there are.
    pub(super) fn regions(
        &self,
        matters: impl Fn(NodeIndex) -> bool,
        size: impl Fn(NodeIndex) -> f64,
    ) -> (Vec<(NodeIndex, usize)>, usize) {
        let (mut children, mut hidden) = (vec![Vec::new(); self.nodes.len()], 0);
        for node in
            (1..self.nodes.len() as NodeIndex).rev().filter(|&node| self.tree.node(node).kind == Kind::Region)
        {
            match matters(node) || !children[node as usize].is_empty() {
                true => children[self.tree.node(node).parent as usize].push(node),
                false => hidden += 1,
            }
        }
        let (mut rows, mut next) = (Vec::new(), vec![(ROOT, 0)]);
        while let Some((node, depth)) = next.pop() {
            rows.push((node, depth));
            children[node as usize].sort_by(|&a, &b| size(a).total_cmp(&size(b)));
            next.extend(children[node as usize].iter().map(|&child| (child, depth + 1)));
        }
        (rows, hidden)
    }

    fn row(&self, name: String, change: Change, other: Option<Change>, shift: Option<&Shift>) -> [String; 8] {
        let marked = |change: Change| {
            self.number(change.difference(), true)
                + if change.verdict() == Verdict::Noise { " ~" } else { "  " }
        };
        let is_absent =
            |side: fn(&Change) -> f64| side(&change) == 0.0 && other.is_none_or(|it| side(&it) == 0.0);
        let percent = match change.percent() {
            _ if change.appeared() && is_absent(|it| it.before) => "new".to_owned(),
            _ if change.vanished() && is_absent(|it| it.after) => "gone".to_owned(),
            percent => percent.map(|percent| format!("{percent:+.1}")).unwrap_or_default(),
        };
        [
            name,
            self.number(change.before, false),
            self.number(change.after, false),
            marked(change),
            percent,
            change.margin.map(|margin| self.number(margin, false)).unwrap_or_default(),
            other.map(marked).unwrap_or_default(),
            shift.map(describe).unwrap_or_default(),
        ]
    }

    /// With at least four digits of the whole run.
    fn number(&self, value: f64, is_signed: bool) -> String {
        let whole = self.nodes[ROOT as usize].total;
        let decimals = (3.0 - whole.before.max(whole.after).log10().floor()).clamp(2.0, 9.0) as usize;
        let decimals = if self.unit.is_sampled() && !self.unit.is_seconds() { 0 } else { decimals };
        if is_signed { format!("{value:+.decimals$}") } else { format!("{value:.decimals$}") }
    }
}

/// A table without its empty columns. Nothing if there is no row.
pub(super) fn table(first: &str, other: &str, rows: Vec<[String; 8]>) -> String {
    let titles = [first, "A", "B", "Change  ", "%", "Noise", &format!("{other}  "), "Top-down (% of slots)"]
        .map(str::to_owned);
    let columns =
        Vec::from_iter((0..titles.len()).filter(|&column| rows.iter().any(|row| !row[column].is_empty())));
    let cells = |row: &[String; 8]| columns.iter().map(|&column| row[column].clone()).collect();
    let lines = Vec::from_iter([&titles].into_iter().filter(|_| !rows.is_empty()).chain(&rows).map(cells));
    aligned(&lines, columns.partition_point(|&column| column < 7))
}

fn describe(shift: &Shift) -> String {
    let words = |(metric, change): (calicore_topdown::Metric, Change)| {
        format!("{} {:.1} to {:.1}", metric.title(), change.before, change.after)
    };
    shift.moved().map(words).unwrap_or_default()
}

/// Indents a name, and keeps both ends of a long one.
pub(super) fn shorten(name: &str, depth: usize) -> String {
    "  ".repeat(depth.min(DEEPEST_INDENT)) + &keep_ends(&printable(name), NAME_WIDTH, "..")
}
