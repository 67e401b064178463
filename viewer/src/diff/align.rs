//! Puts all runs into one tree, and compares them row by row.

use std::collections::{BTreeMap, BTreeSet};

use calicore_topdown::Metric;

use super::noise::{self, FALSE_ALARMS, Runs};
use super::{Change, Changes, Shift, Sides};
use crate::digest::{Amount, Digest, Kind, Name, NodeIndex, RESOURCES, ROOT, Resource, Topdown, Tree};

/// A run, and where its names and nodes are in the common tree.
struct Run<'a> {
    digest: &'a Digest,
    names: Vec<Name>,
    nodes: Vec<NodeIndex>,
}

pub struct Aligned<'a> {
    pub tree: Tree,
    runs: Runs<Run<'a>>,
    /// The mean value of a sample on each side.
    sample_values: Option<[f64; 2]>,
}

impl<'a> Aligned<'a> {
    pub fn new(sides: &Sides<'a>) -> Self {
        let mut tree = Tree::default();
        let mut adopt = |digest: &'a Digest| {
            let names: Vec<_> = digest.tree.names.iter().map(|text| tree.intern(text)).collect();
            let mut nodes = vec![ROOT];
            for node in &digest.tree.nodes[1..] {
                nodes.push(tree.child(nodes[node.parent as usize], names[node.name as usize], node.kind));
            }
            Run { digest, names, nodes }
        };
        let runs = sides.map(|(_, runs)| runs.iter().map(&mut adopt).collect());
        let sample_values = sides[0].1[0].unit.is_sampled().then(|| {
            sides.map(|(_, runs)| {
                let mut all = Amount::default();
                runs.iter().for_each(|run| all += run.total());
                all.value / all.samples.max(1.0)
            })
        });
        Self { tree, runs, sample_values }
    }

    fn each<T>(&self, of: impl Fn(&Run<'a>) -> T) -> Runs<T> {
        self.runs.each_ref().map(|runs| runs.iter().map(&of).collect())
    }

    /// Compares the `rows` of a table that each run has.
    fn column<T>(&self, tables: &Runs<Vec<T>>, rows: &[usize], amount: fn(&T) -> Amount) -> Vec<Change> {
        let chosen = |table: &Vec<T>| rows.iter().map(|&row| amount(&table[row])).collect();
        noise::column(
            &tables.each_ref().map(|tables| tables.iter().map(chosen).collect()),
            self.sample_values,
        )
    }

    /// The same for tables of own and total amounts.
    fn table(
        &self,
        tables: &Runs<Vec<[Amount; 2]>>,
        rows: &[usize],
    ) -> impl Iterator<Item = (usize, Changes)> {
        let (own, total) = (self.column(tables, rows, |row| row[0]), self.column(tables, rows, |row| row[1]));
        rows.iter().copied().zip(own.into_iter().zip(total).map(|(own, total)| Changes { own, total }))
    }

    /// The whole run, the regions and the frames are tables of their own.
    pub fn nodes(&self) -> Vec<Changes> {
        let (tree, regions) = (&self.tree, self.tree.regions());
        let tables = self.each(|run| {
            let mut own = vec![Amount::default(); tree.nodes.len()];
            run.digest
                .rows
                .iter()
                .for_each(|row| own[run.nodes[row.site.node as usize] as usize] += row.amount);
            let total = tree.accumulate(own.clone());
            for (index, &region) in
                regions.iter().enumerate().filter(|&(index, &region)| index != region as usize)
            {
                let amount = own[index];
                own[region as usize] += amount;
            }
            own.into_iter().zip(total).map(|(own, total)| [own, total]).collect()
        });
        let (regions, frames): (Vec<_>, _) =
            (1..tree.nodes.len()).partition(|&it| tree.nodes[it].kind == Kind::Region);
        let mut changes: Vec<_> =
            [vec![0], regions, frames].iter().flat_map(|rows| self.table(&tables, rows)).collect();
        changes.sort_by_key(|(index, _)| *index);
        changes.into_iter().map(|(_, changes)| changes).collect()
    }

    pub fn functions(&self) -> Vec<(Name, Changes)> {
        let tables = self.each(|run| {
            let mut table = vec![[Amount::default(); 2]; self.tree.names.len()];
            for function in run.digest.functions() {
                table[run.names[function.name as usize] as usize] = [function.own, function.total];
            }
            table
        });
        let occurs = |&name: &usize| tables.iter().flatten().any(|table| table[name][1].value > 0.0);
        let names: Vec<_> = (0..self.tree.names.len()).filter(occurs).collect();
        let mut functions: Vec<_> =
            self.table(&tables, &names).map(|(name, it)| (name as Name, it)).collect();
        let size = |changes: &Changes| changes.own.difference().abs();
        functions.sort_by(|a, b| {
            size(&b.1).total_cmp(&size(&a.1)).then_with(|| self.tree.text(a.0).cmp(self.tree.text(b.0)))
        });
        functions
    }

    pub fn region_topdown(&self) -> BTreeMap<NodeIndex, Shift> {
        shifts(&self.each(|run| {
            run.digest
                .region_topdown
                .iter()
                .map(|(&it, &topdown)| (run.nodes[it as usize], topdown))
                .collect()
        }))
    }

    /// Each figure is tested by itself.
    pub fn resources(&self) -> Vec<(&'static Resource, BTreeMap<NodeIndex, Change>)> {
        let compare = |(index, resource): (usize, &'static Resource)| {
            let runs: Runs<BTreeMap<NodeIndex, f64>> = self.each(|run| {
                run.digest.resources[index]
                    .iter()
                    .map(|(&it, &value)| (run.nodes[it as usize], value))
                    .collect()
            });
            let change = |node| {
                let value = |run: &BTreeMap<_, _>| {
                    run.get(&node).copied().or(resource.starts_at_zero().then_some(0.0))
                };
                let side = |side: usize| runs[side].iter().map(value).collect::<Option<Vec<_>>>();
                Some((node, noise::compare(&[side(0)?, side(1)?], FALSE_ALARMS, None)))
            };
            let nodes: BTreeSet<_> = runs.iter().flatten().flat_map(BTreeMap::keys).copied().collect();
            let is_in_all = runs.iter().flatten().all(|run| run.contains_key(&ROOT));
            is_in_all.then(|| (resource, nodes.into_iter().filter_map(change).collect()))
        };
        RESOURCES.iter().enumerate().filter_map(compare).collect()
    }

    pub fn function_topdown(&self) -> BTreeMap<Name, Shift> {
        shifts(&self.each(|run| {
            run.digest
                .function_topdown
                .iter()
                .map(|(&it, &topdown)| (run.names[it as usize], topdown))
                .collect()
        }))
    }
}

/// Of the categories that every run measured.
fn shifts(runs: &Runs<BTreeMap<u32, Topdown>>) -> BTreeMap<u32, Shift> {
    let category = |key, metric| {
        let side =
            |side: usize| runs[side].iter().map(|run| run.get(key)?.get(metric)).collect::<Option<Vec<_>>>();
        Some((metric, noise::compare(&[side(0)?, side(1)?], FALSE_ALARMS, None)))
    };
    let shift =
        |key| Shift { categories: Metric::ALL.into_iter().filter_map(|it| category(key, it)).collect() };
    runs[0][0]
        .keys()
        .map(|key| (*key, shift(key)))
        .filter(|(_, shift)| !shift.categories.is_empty())
        .collect()
}
