//! The rows of `topdown-report`: the tallies as a tree.

use foldhash::HashMap;

use super::tally::{Sums, Tally};
use crate::terms::NO_REGION;

const WHOLE_PROGRAM: &str = "(whole program)";

pub struct Row {
    /// Outermost first.
    pub path: Vec<String>,
    /// Without the regions inside it, and with them.
    pub own: Tally,
    pub all: Tally,
    pub has_children: bool,
    /// False for what lies outside the regions, whose threads have no one time.
    pub is_timed: bool,
}

/// Each region before those inside it, in the order of their first visits; then what lies outside them all.
pub fn rows(tallies: &[Tally], parts: usize) -> Vec<Row> {
    let row = |path: &[String]| {
        let none = Tally { sums: vec![Sums::default(); parts], ..Tally::default() };
        Row { path: path.to_vec(), own: none.clone(), all: none, has_children: false, is_timed: true }
    };
    // Each with the indices of its ancestors and its own.
    let mut rows: Vec<(Vec<usize>, Row)> = Vec::new();
    let (mut outside, mut known) = (row(&[NO_REGION.to_owned()]), HashMap::default());
    for tally in tallies {
        let mut line = Vec::new();
        for (depth, name) in tally.path.iter().enumerate() {
            let index = *known.entry((line.last().copied(), name)).or_insert(rows.len());
            line.push(index);
            if index == rows.len() {
                rows.push((line.clone(), row(&tally.path[..=depth])));
            }
            rows[index].1.all.absorb(tally);
            rows[index].1.has_children |= depth + 1 < tally.path.len();
        }
        line.last().map_or(&mut outside.own, |&index| &mut rows[index].1.own).absorb(tally);
    }
    outside.is_timed = rows.is_empty();
    if rows.is_empty() {
        outside.path = vec![WHOLE_PROGRAM.to_owned()];
        outside.own.time_ns = outside.own.sums.first().map_or(0, |sums| sums.span_ns);
    }
    outside.all = outside.own.clone();
    rows.sort_by(|a, b| a.0.cmp(&b.0));
    rows.into_iter().map(|(_, row)| row).chain([outside]).collect()
}
