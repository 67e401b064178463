//! How the time of a region or function is spread over the ranks. Its size does not depend on their number.

use std::collections::BTreeMap;

use calicore_text::{aligned, indented};
use serde::{Deserialize, Serialize};

/// One amount from each of some ranks.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Spread {
    min: f64,
    pub(crate) max: f64,
    pub(crate) sum: f64,
    ranks: f64,
    /// The first that has the most.
    slowest: u32,
}

impl Spread {
    /// That of one rank.
    pub fn of(rank: u32, amount: f64) -> Self {
        Self { min: amount, max: amount, sum: amount, ranks: 1.0, slowest: rank }
    }

    fn merge(&mut self, other: Self) {
        if other.max > self.max || (other.max == self.max && other.slowest < self.slowest) {
            (self.max, self.slowest) = (other.max, other.slowest);
        }
        (self.min, self.sum, self.ranks) =
            (self.min.min(other.min), self.sum + other.sum, self.ranks + other.ranks);
    }
}

/// By a region's path, or by a function's name alone.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Vec<(Vec<String>, Spread)>", into = "Vec<(Vec<String>, Spread)>")]
pub struct Spreads(pub(crate) BTreeMap<Vec<String>, Spread>);

impl From<Vec<(Vec<String>, Spread)>> for Spreads {
    fn from(list: Vec<(Vec<String>, Spread)>) -> Self {
        Self(list.into_iter().collect())
    }
}

impl From<Spreads> for Vec<(Vec<String>, Spread)> {
    fn from(spreads: Spreads) -> Self {
        spreads.0.into_iter().collect()
    }
}

/// How a table of spreads looks.
#[derive(Clone, Copy)]
pub struct Style {
    /// Otherwise the amounts are events.
    pub is_time: bool,
    /// With samples: the number of all ranks, as one without any has spent next to nothing there.
    pub all_ranks: Option<f64>,
    /// `rank.stats`.
    pub shows_ranks: bool,
    pub name_width: usize,
}

impl Spreads {
    /// Adds further ranks at `path`.
    pub fn add(&mut self, path: Vec<String>, spread: Spread) {
        self.0.entry(path).and_modify(|known| known.merge(spread)).or_insert(spread);
    }

    pub(crate) fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(path, spread)| self.add(path, spread));
    }

    /// The paths as a tree, in which those with the greater sum come first.
    pub(crate) fn by_sum(&self) -> Vec<&[String]> {
        let sum = |path: &[String]| self.0.get(path).map_or(0, |spread| (spread.sum * 1e6).round() as i128);
        let mut paths: Vec<_> = self.0.keys().map(Vec::as_slice).collect();
        paths.sort_by_cached_key(|&path| {
            Vec::from_iter((0..path.len()).map(|depth| (-sum(&path[..=depth]), &path[depth])))
        });
        paths
    }

    /// A row for each of `paths`, or nothing without any.
    pub(crate) fn table<'a>(
        &self,
        title: &str,
        paths: impl IntoIterator<Item = &'a [String]>,
        style: Style,
    ) -> String {
        let (noun, decimals) = if style.is_time { ("time", 3) } else { ("events", 0) };
        let columns = if style.shows_ranks { 6 } else { 4 };
        let [min, avg, max] = ["Min", "Avg", "Max"].map(|which| format!("{which} {noun}/rank"));
        let mut rows = vec![
            [title.to_owned(), min, avg, max, "Slowest rank".to_owned(), "Ranks".to_owned()][..columns]
                .to_vec(),
        ];
        for (path, spread) in paths.into_iter().filter_map(|path| Some((path, self.0.get(path)?))) {
            let ranks = style.all_ranks.unwrap_or(0.0).max(spread.ranks);
            let least = if spread.ranks < ranks { 0.0 } else { spread.min };
            let [min, avg, max] =
                [least, spread.sum / ranks, spread.max].map(|amount| format!("{amount:.decimals$}"));
            let name = indented(path, style.name_width);
            rows.push(
                [name, min, avg, max, spread.slowest.to_string(), spread.ranks.to_string()][..columns]
                    .to_vec(),
            );
        }
        if rows.len() > 1 { aligned(&rows, columns) } else { String::new() }
    }
}
