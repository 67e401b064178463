//! The changes of I/O, memory, GPU and OpenMP figures, for the terminal.

use super::text::{shorten, table};
use super::{Change, Diff, Verdict};
use crate::digest::{ROOT, Resource, Scale};
use crate::text::grouped;

impl Diff {
    /// Each resource of the whole run, and beneath it the regions in which it changed by `threshold` percent of that.
    /// Also gives the number of rows that are left out.
    pub(super) fn resource_table(&self, threshold: f64) -> (String, usize) {
        let (mut rows, mut hidden) = (Vec::new(), 0);
        for (resource, changes) in &self.resources {
            let whole = changes[&ROOT];
            let size = |node| changes.get(&node).map(|change| change.difference().abs());
            let least = threshold / 100.0 * whole.before.max(whole.after);
            let (regions, _) =
                self.regions(|node| size(node) >= Some(least), |node| size(node).unwrap_or(0.0));
            let before = rows.len();
            for (node, depth) in regions {
                let name =
                    if node == ROOT { resource.title } else { self.tree.text(self.tree.node(node).name) };
                rows.extend(changes.get(&node).map(|&change| row(resource, shorten(name, depth), change)));
            }
            hidden += changes.len() - (rows.len() - before);
        }
        (table("Resource, total", "", rows), hidden)
    }
}

fn row(resource: &Resource, name: String, change: Change) -> [String; 8] {
    let write = |value| written(resource, value);
    let sign = if change.difference() < 0.0 { '-' } else { '+' };
    let mark = if change.verdict() == Verdict::Noise { " ~" } else { "  " };
    let percent = match change.percent() {
        _ if change.appeared() => "new".to_owned(),
        _ if change.vanished() => "gone".to_owned(),
        percent => percent.map(|percent| format!("{percent:+.1}")).unwrap_or_default(),
    };
    [
        name,
        write(change.before),
        write(change.after),
        format!("{sign}{}{mark}", write(change.difference().abs())),
        percent,
        change.margin.map(write).unwrap_or_default(),
        String::new(),
        String::new(),
    ]
}

/// A figure that is not negative.
pub fn written(resource: &Resource, value: f64) -> String {
    match resource.scale {
        Scale::Bytes | Scale::Count => grouped(value.round()),
        Scale::Seconds => format!("{value:.6}"),
        Scale::Ratio => format!("{value:.1}"),
    }
}
