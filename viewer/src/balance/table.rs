//! The table of `sample.by`, and the line that names the imbalance. It keeps the busiest and the idlest parts only.

use calicore_configs::By;
use calicore_text::{MISSING, aligned, label};
use serde::{Deserialize, Serialize};

use super::parts::{Parts, Readings};

/// Up to as many parts as both make, all are listed, by their numbers.
const BUSIEST: usize = 12;
const IDLEST: usize = 4;

/// A core, L3 group, NUMA node or thread.
#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    pub host: String,
    pub id: u32,
    /// Of a thread.
    pub rank: Option<u32>,
    pub cpus: Vec<u32>,
    /// Parts of different sizes are compared per core.
    pub cores: f64,
    pub samples: f64,
    pub weight: f64,
    /// The region and the function with the most weight.
    pub hottest: [Option<(String, f64)>; 2],
    pub readings: Readings,
}

impl Entry {
    fn load(&self) -> f64 {
        self.weight / self.cores
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Balance {
    /// The busiest first.
    pub kept: Vec<Entry>,
    /// Each over all parts.
    parts: f64,
    idle: f64,
    cores: f64,
    pub samples: f64,
    weight: f64,
}

impl Balance {
    pub fn add(&mut self, entry: Entry) {
        let Entry { cores, samples, weight, .. } = entry;
        self.merge(Self {
            kept: vec![entry],
            parts: 1.0,
            idle: f64::from(u8::from(samples == 0.0)),
            cores,
            samples,
            weight,
        });
    }

    pub fn merge(&mut self, other: Self) {
        self.parts += other.parts;
        self.idle += other.idle;
        self.cores += other.cores;
        self.samples += other.samples;
        self.weight += other.weight;
        self.kept.extend(other.kept);
        // Rounded, so that the order of additions decides nothing.
        self.kept.sort_by_cached_key(|entry| {
            (-(entry.load() * 1e6).round() as i128, entry.host.clone(), entry.id)
        });
        if self.kept.len() > BUSIEST + IDLEST {
            self.kept.drain(BUSIEST..self.kept.len() - IDLEST);
        }
    }

    /// Whether `entry` is further from its share of the samples than any of this many parts is likely to be by chance.
    fn stands_out(&self, entry: &Entry) -> bool {
        let share = entry.cores / self.cores;
        let deviation = (self.samples * share * (1.0 - share)).sqrt();
        let excess = (entry.weight / self.weight - share) * self.samples;
        // The sample is for rounding, which is all the deviation of small counts.
        excess.abs() > 1.0 + (2.0 + (2.0 * self.parts.ln()).sqrt()) * deviation
    }
}

/// Further columns: their titles, and the cells of a part.
pub type Columns<'a> = (Vec<String>, &'a dyn Fn(&Entry) -> Vec<String>);

impl Parts {
    /// The table and its verdict, after [`close`](Self::close). Nothing without `sample.by`.
    pub(crate) fn text(&self, is_time: bool, name_width: usize, (titles, cells): Columns<'_>) -> String {
        let (Some(by), all) = (self.by, &self.balance) else { return String::new() };
        let (option, noun) = (by.name(), noun(by));
        let unplaced = (self.unplaced > 0.0).then(|| {
            format!(
                "note: {} samples have no {noun}, and are left out of sample.by={option}\n  \
                 help: record every process with sample.by={option}, and give all recipes of a run the same\n",
                self.unplaced
            )
        });
        if all.samples == 0.0 {
            return unplaced.unwrap_or_default();
        }
        let amounts = |samples: f64, weight: f64| {
            let amount = format!("{weight:.*}", if is_time { 3 } else { 0 });
            [samples.to_string(), amount, format!("{:.1}", 100.0 * weight / all.weight)]
        };
        let has = |kind: usize| all.kept.iter().any(|entry| entry.hottest[kind].is_some());
        let hottest =
            [(0, "Hottest region"), (1, "Hottest function")].into_iter().filter(|&(kind, _)| has(kind));
        let measure = if is_time { ["Time (sec)", "Time %"] } else { ["Events", "Events %"] };
        let mut head = vec![format!("By {noun}"), "Samples".to_owned()];
        head.extend(measure.map(str::to_owned).into_iter().chain(titles));
        let words = head.len();
        head.extend(hottest.clone().map(|(_, title)| title.to_owned()));

        let row = |entry: &Entry| -> Vec<String> {
            let most = |(kind, _): (usize, _)| match &entry.hottest[kind] {
                Some((name, weight)) => {
                    format!("{} ({:.0} %)", label(name, name_width), 100.0 * weight / entry.weight)
                }
                None => MISSING.to_owned(),
            };
            let start = [self.name(by, entry)].into_iter().chain(amounts(entry.samples, entry.weight));
            start.chain(cells(entry)).chain(hottest.clone().map(most)).collect()
        };
        let (mut shown, folded) = (Vec::from_iter(&all.kept), all.parts - all.kept.len() as f64);
        if folded <= 0.0 {
            shown.sort_by_key(|entry| (&entry.host, entry.rank, entry.id));
        }
        let mut rows: Vec<_> = [head].into_iter().chain(shown.into_iter().map(row)).collect();
        if folded > 0.0 {
            let rest =
                |all_of: f64, of: fn(&Entry) -> f64| (all_of - all.kept.iter().map(of).sum::<f64>()).max(0.0);
            let sums =
                amounts(rest(all.samples, |entry| entry.samples), rest(all.weight, |entry| entry.weight));
            rows.insert(
                rows.len().min(1 + BUSIEST),
                [format!("({folded} more in between)")].into_iter().chain(sums).collect(),
            );
        }
        aligned(&rows, words) + &self.verdict(by, is_time) + &unplaced.unwrap_or_default()
    }

    fn name(&self, by: By, entry: &Entry) -> String {
        let mut name = format!("{} {}", noun(by), entry.id);
        // The kernel's numbers are those that a user binds to.
        if by == By::Core && !entry.cpus.is_empty() && entry.cpus != [entry.id] {
            name += &format!(" (CPU {})", Vec::from_iter(entry.cpus.iter().map(u32::to_string)).join(","));
        }
        match entry.rank {
            Some(rank) => format!("{name} of rank {rank}"),
            None if self.hosts > 1.0 => format!("{name} of {}", label(&entry.host, 0)),
            None => name,
        }
    }

    fn verdict(&self, by: By, is_time: bool) -> String {
        let (all, noun) = (&self.balance, noun(by));
        let (Some(most), Some(least)) = (all.kept.first(), all.kept.last()) else { return String::new() };
        if all.parts < 2.0 {
            return format!("No imbalance: there is only one {noun}.\n");
        }
        if !all.stands_out(most) && !all.stands_out(least) {
            let each = all.samples / all.parts;
            return format!(
                "No imbalance beyond sampling noise over {} {noun}s, at {each:.0} samples each.\n",
                all.parts
            );
        }
        let times = |entry: &Entry| entry.load() / (all.weight / all.cores);
        let (measure, per_core) = (
            if is_time { "CPU time" } else { "events" },
            if all.cores > all.parts { " per core" } else { "" },
        );
        let rest = match all.idle {
            0.0 => format!("{} has {:.2} times", self.name(by, least), times(least)),
            1.0 => format!("{} is idle", self.name(by, least)),
            idle => format!("{idle} of them are idle"),
        };
        format!(
            "Imbalance: {} has {:.2} times the average {measure}{per_core} of {} {noun}s, and {rest}.\n",
            self.name(by, most),
            times(most),
            all.parts
        )
    }
}

fn noun(by: By) -> &'static str {
    match by {
        By::Core => "core",
        By::L3 => "L3 group",
        By::Numa => "NUMA node",
        By::Thread => "thread",
    }
}
