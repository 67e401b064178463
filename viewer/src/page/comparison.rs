//! The data of the page that compares two versions.

use std::collections::BTreeMap;

use calicore_topdown::Metric;
use serde::Serialize;

use super::categories::{self, Category};
use super::resources::Figures;
use super::shapes::{Figure, Measure, Preorder};
use crate::Diff;
use crate::diff::{Change, Shift, Verdict};
use crate::digest::Name;

/// `ComparisonData` in `changes.js`, which describes the fields.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Comparison<'a> {
    sides: [(&'a str, usize, &'a str); 2],
    noise: String,
    warnings: &'a [String],
    unit: Measure,
    tree: Preorder<'a>,
    node_own: Changes,
    node_total: Changes,
    functions: Vec<Name>,
    function_own: Changes,
    function_total: Changes,
    categories: [Category; Metric::ALL.len()],
    region_shifts: BTreeMap<u32, Shifted>,
    function_shifts: BTreeMap<Name, Shifted>,
    resources: Vec<Figures<Changes>>,
}

pub fn of(diff: &Diff) -> Comparison<'_> {
    let tree = Preorder::of(&diff.tree);
    let nodes = || tree.order.iter().map(|&node| &diff.nodes[node as usize]);
    let regions = diff.region_topdown.iter().map(|(&node, shift)| (tree.position(node), shift.into()));
    Comparison {
        sides: diff.sides.each_ref().map(|side| (&*side.label, side.runs, &*side.description)),
        noise: diff.explain_noise(),
        warnings: &diff.warnings,
        unit: diff.unit.into(),
        node_own: nodes().map(|changes| changes.own).collect(),
        node_total: nodes().map(|changes| changes.total).collect(),
        functions: diff.functions.iter().map(|(name, _)| *name).collect(),
        function_own: diff.functions.iter().map(|(_, changes)| changes.own).collect(),
        function_total: diff.functions.iter().map(|(_, changes)| changes.total).collect(),
        categories: categories::all(),
        region_shifts: regions.collect(),
        function_shifts: diff.function_topdown.iter().map(|(&name, shift)| (name, shift.into())).collect(),
        resources: diff
            .resources
            .iter()
            .map(|(it, changes)| Figures::of(it, changes, &tree, |&it| it))
            .collect(),
        tree,
    }
}

/// Changes, a list for each field.
#[derive(Default, Serialize)]
struct Changes {
    before: Vec<Figure>,
    after: Vec<Figure>,
    margins: Vec<Option<Figure>>,
    /// Decided here, before the figures are rounded.
    noisy: Vec<u8>,
}

impl FromIterator<Change> for Changes {
    fn from_iter<I: IntoIterator<Item = Change>>(changes: I) -> Self {
        let mut all = Self::default();
        for change in changes {
            all.before.push(Figure(change.before));
            all.after.push(Figure(change.after));
            all.margins.push(change.margin.map(Figure));
            all.noisy.push((change.verdict() == Verdict::Noise).into());
        }
        all
    }
}

#[derive(Serialize)]
struct Shifted {
    categories: Vec<usize>,
    changes: Changes,
    moved: Option<usize>,
}

impl From<&Shift> for Shifted {
    fn from(shift: &Shift) -> Self {
        Self {
            categories: shift.categories.iter().map(|(metric, _)| *metric as usize).collect(),
            changes: shift.categories.iter().map(|(_, change)| *change).collect(),
            moved: shift.moved().map(|(metric, _)| metric as usize),
        }
    }
}
