//! The data of a run's page.

use std::collections::{BTreeMap, BTreeSet};

use calicore_configs::Page;
use calicore_topdown::Metric;
use serde::Serialize;

use super::categories::{self, Category};
use super::head::Head;
use super::resources::Figures;
use super::shapes::{Figure, Measure, Preorder};
use super::source::{self, Listing};
use crate::Digest;
use crate::digest::{Kind, Line, Name, RESOURCES, Row, Topdown};

/// `ReportData` in `data.js`, which describes the fields.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report<'a> {
    pub head: Head<'a>,
    unit: Measure,
    has_callpaths: bool,
    has_waiting: bool,
    tree: Preorder<'a>,
    rows: Columns,
    timed: Columns,
    lines: Vec<(Name, u32)>,
    listings: Option<BTreeMap<Name, Listing>>,
    modules: BTreeMap<Name, Name>,
    cpus: Vec<[u32; 5]>,
    hosts: usize,
    ranks: u32,
    categories: [Category; Metric::ALL.len()],
    region_slots: BTreeMap<u32, Slots>,
    function_slots: BTreeMap<Name, Slots>,
    estimates: BTreeMap<Name, Figure>,
    resources: Vec<Figures<Vec<Figure>>>,
}

pub fn of(digest: &Digest, options: Page) -> Report<'_> {
    let tree = Preorder::of(&digest.tree);
    let lines: BTreeSet<Line> = digest.rows.iter().filter_map(|row| row.site.line).collect();
    let lines = Vec::from_iter(lines);
    let ranks_seen = digest.rows.iter().filter_map(|row| Some(row.site.rank?.saturating_add(1))).max();
    let regions = digest.region_topdown.iter().map(|(&node, slots)| (tree.position(node), slots.into()));
    let estimates = digest.estimates.iter().filter(|_| !digest.unit.is_sampled());
    let resources = RESOURCES.iter().zip(&digest.resources).filter(|(_, figures)| !figures.is_empty());
    Report {
        head: Head::of(digest),
        unit: digest.unit.into(),
        has_callpaths: digest.has_callpaths,
        has_waiting: digest.has_waiting,
        rows: Columns::of(digest, &digest.rows, &tree, &lines),
        timed: Columns::of(digest, &digest.timed, &tree, &[]),
        lines: lines.iter().map(|line| (line.file, line.number)).collect(),
        listings: options.source.then(|| source::listings(digest)),
        modules: digest.rows.iter().filter_map(|row| row.site.function.zip(row.site.module)).collect(),
        cpus: cpus(digest),
        hosts: digest.metadata.get("calicore.host").map_or(0, Vec::len),
        ranks: ranks_seen.max(digest.ranks).unwrap_or(0),
        categories: categories::all(),
        region_slots: regions.collect(),
        function_slots: digest.function_topdown.iter().map(|(&name, slots)| (name, slots.into())).collect(),
        estimates: estimates.map(|(&name, &seconds)| (name, Figure(seconds))).collect(),
        resources: resources
            .map(|(it, figures)| Figures::of(it, figures, &tree, |&value| Figure(value)))
            .collect(),
        tree,
    }
}

/// Rows in the order of their nodes, a list for each field. A list that would say nothing is empty.
#[derive(Serialize)]
struct Columns {
    steps: Vec<u32>,
    values: Vec<Figure>,
    samples: Vec<Figure>,
    waiting: Vec<Figure>,
    functions: Vec<i64>,
    lines: Vec<i64>,
    ranks: Vec<i64>,
    cpus: Vec<i64>,
}

impl Columns {
    fn of(digest: &Digest, rows: &[Row], tree: &Preorder<'_>, lines: &[Line]) -> Self {
        let mut rows: Vec<_> = rows.iter().map(|row| (tree.position(row.site.node), row)).collect();
        rows.sort_by_key(|(node, row)| (*node, row.site.line, row.site.rank, row.site.cpu));
        let figures = |field: fn(&Row) -> f64| {
            let column: Vec<_> = rows.iter().map(|(_, row)| Figure(field(row))).collect();
            if column.iter().any(|figure| figure.0 != 0.0) { column } else { Vec::new() }
        };
        let indices = |field: &dyn Fn(&Row) -> Option<u32>| {
            let column: Vec<_> = rows.iter().map(|(_, row)| field(row).map_or(-1, i64::from)).collect();
            if column.iter().any(|&index| index >= 0) { column } else { Vec::new() }
        };
        let steps = rows.iter().scan(0, |last, &(node, _)| Some(node - std::mem::replace(last, node)));
        Self {
            steps: steps.collect(),
            values: figures(|row| row.amount.value),
            samples: figures(|row| row.amount.samples),
            waiting: figures(|row| row.amount.waiting),
            functions: indices(&|row| {
                let leaf = digest.tree.node(row.site.node);
                row.site.function.or((leaf.kind == Kind::Frame).then_some(leaf.name))
            }),
            lines: indices(&|row| Some(lines.binary_search(&row.site.line?).ok()? as u32)),
            ranks: indices(&|row| row.site.rank),
            cpus: indices(&|row| row.site.cpu),
        }
    }
}

/// `Slots` in `topdown.js`.
#[derive(Serialize)]
struct Slots {
    percent: [Option<Figure>; Metric::ALL.len()],
    bottleneck: Option<usize>,
}

impl From<&Topdown> for Slots {
    fn from(slots: &Topdown) -> Self {
        let bottleneck = slots.bottleneck().map(|metric| metric as usize);
        Self { percent: slots.percent.map(|percent| percent.map(Figure)), bottleneck }
    }
}

/// Each CPU that any process was allowed: its number, socket, NUMA node, L3 cache and core.
fn cpus(digest: &Digest) -> Vec<[u32; 5]> {
    let words = digest.metadata.get("calicore.cpus").into_iter().flatten().flat_map(|list| list.split(' '));
    let places = words.filter_map(|word| {
        let numbers: Option<Vec<u32>> = word.split(':').map(|number| number.parse().ok()).collect();
        <[u32; 5]>::try_from(numbers?).ok()
    });
    places.map(|place| (place[0], place)).collect::<BTreeMap<_, _>>().into_values().collect()
}
