//! Adds up a thread's rows by context, and gives them Caliper's attributes.

use calicore_profile::{Properties, ValueType};
use calicore_regions::{Attr, Entry, Stat, Table};
use foldhash::HashMap;

use super::{Known, known};

/// In the order of their first records.
#[derive(Clone, Default)]
pub struct Sums {
    rows: Vec<Sum>,
    by_context: HashMap<Vec<Entry>, usize>,
}

#[derive(Clone)]
struct Sum {
    context: Vec<Entry>,
    count: u64,
    /// With the number of records that had each.
    metrics: Vec<(Attr, Stat, u64)>,
}

impl Sum {
    fn add(&mut self, attr: Attr, stat: Stat, records: u64) {
        match self.metrics.iter_mut().find(|(known, ..)| *known == attr) {
            Some((_, known, count)) => (*known, *count) = (known.merged(stat, attr), *count + records),
            None => self.metrics.push((attr, stat, records)),
        }
    }
}

impl Sums {
    pub fn absorb(&mut self, table: &Table, is_timed: bool) {
        let known = known();
        for row in table.rows() {
            // A tally's key ends with a duration, to say that it has none.
            let untimed = row.key().strip_suffix(&[Entry { attr: known.duration, bits: 0 }]);
            let (ends, context): (Vec<Entry>, _) =
                untimed.unwrap_or(row.key()).iter().partition(|entry| entry.attr == known.region_count);
            let (sum, count) = (self.row(context), row.count());
            sum.count += count;
            if !ends.is_empty() {
                sum.add(known.region_count, Stat { sum: count, ..Stat::of(1) }, count);
            }
            if is_timed && untimed.is_none() {
                sum.add(known.duration, row.ticks(), count);
            }
            row.metrics().for_each(|(attr, stat)| sum.add(attr, stat, count));
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for Sum { context, count, metrics } in &other.rows {
            let sum = self.row(context.clone());
            sum.count += count;
            metrics.iter().for_each(|&(attr, stat, records)| sum.add(attr, stat, records));
        }
    }

    /// Adds one record, of which only paths, events and the values named in `keys` are context.
    /// One that is not `whole` is the time so far of a record to come, and adds only to sums.
    pub fn add(&mut self, record: &[Entry], keys: &[String], whole: bool) {
        let sum = self.row(record.iter().copied().filter(|entry| is_context(entry.attr, keys)).collect());
        sum.count += u64::from(whole);
        for entry in record.iter().filter(|entry| is_metric(entry.attr)) {
            if whole {
                sum.add(entry.attr, Stat::of(entry.bits), 1);
            } else if entry.attr == known().duration {
                sum.add(entry.attr, Stat { min: u64::MAX, max: 0, sum: entry.bits }, 0);
            }
        }
    }

    /// Each row as a record, with times in nanoseconds.
    pub fn records(self, ns_per_tick: f64, names: &mut HashMap<Attr, [Option<Attr>; 4]>) -> Vec<Vec<Entry>> {
        let known = known();
        let mut record = |(Sum { context: mut record, count, mut metrics }, slot): (Sum, u64)| {
            metrics.sort_by_key(|(attr, ..)| (*attr != known.region_count, attr.id()));
            for (attr, Stat { min, max, sum }, records) in metrics {
                let [min, max, sum] =
                    [min, max, sum].map(|bits| known.in_nanoseconds(Entry { attr, bits }, ns_per_tick).bits);
                let average = match attr.value_type() {
                    ValueType::Double => (f64::from_bits(sum) / records as f64).to_bits(),
                    ValueType::Int => (sum as i64 / records.max(1) as i64) as u64,
                    _ => sum / records.max(1),
                };
                let names = names
                    .entry(attr)
                    .or_insert_with(|| ["min", "max", "sum", "avg"].map(|name| Known::statistic(name, attr)));
                let values = [(min, records > 0), (max, records > 0), (sum, true), (average, records > 0)];
                let present = names.iter().zip(values).filter(|(_, (_, is_known))| *is_known);
                record.extend(present.filter_map(|(attr, (bits, _))| Some(Entry { attr: (*attr)?, bits })));
            }
            record.extend([Entry { attr: known.count, bits: count }, Entry { attr: known.slot, bits: slot }]);
            record
        };
        self.rows.into_iter().zip(0..).map(&mut record).collect()
    }

    fn row(&mut self, context: Vec<Entry>) -> &mut Sum {
        let index = *self.by_context.entry(context).or_insert_with_key(|context| {
            self.rows.push(Sum { context: context.clone(), count: 0, metrics: Vec::new() });
            self.rows.len() - 1
        });
        &mut self.rows[index]
    }
}

/// Whether records that differ in `attr` stay apart.
#[inline]
pub fn is_context(attr: Attr, keys: &[String]) -> bool {
    !attr.is(Properties::AS_VALUE) || keys.iter().any(|key| key.as_bytes() == attr.name().to_bytes())
}

#[inline]
pub fn is_metric(attr: Attr) -> bool {
    attr.is(Properties::AS_VALUE | Properties::AGGREGATABLE) && !attr.is_text()
}
