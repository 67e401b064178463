//! Puts the result of the tallies into the records, so that any query adds and averages them rightly.
//!
//! A count is scaled by its group's times in its tally. Each row of a tally gets the tally's percentages, and the first one
//! its slots. A record of a trace gets the percentages of its own counts.

use calicore_configs::View;
use calicore_profile::{Context, Properties, RecordBuf, Value, ValueType};
use calicore_query::{Query, ast::Format};
use calicore_topdown::SLOTS_ATTRIBUTE;
use calicore_viewer::counts::{Sums, Tally, WHOLE};
use calicore_viewer::terms::NO_REGION;

use super::tally::{Role, Tallies};

/// In percent. All records have it, if one is under [`WHOLE`].
const COVERAGE: &str = "counters.coverage";
/// 1 where not every visit was swept. All records have it, if one has a 1.
const ESTIMATED: &str = "counters.estimated";

pub struct Settlement<'a> {
    tallies: Tallies<'a>,
    /// By tally: whether a row has got its slots.
    is_paid: Vec<bool>,
    shows_coverage: bool,
    shows_estimates: bool,
    /// `runtime-report` has no row for records without a region, so their counts get one.
    names_no_region: bool,
}

impl<'a> Settlement<'a> {
    /// After all records are noted. `None` if the channel counts nothing that needs it.
    pub fn new(tallies: Tallies<'a>) -> Option<Self> {
        tallies.parts.first()?;
        let (plan, sums) = (&tallies.spec.plan, || tallies.all.iter().flat_map(|tally| &tally.sums));
        let is_tree = |view: &View| matches!(view, View::Query(query) if Query::parse(query).is_ok_and(|it| matches!(it.format, Format::Tree(_))));
        Some(Self {
            is_paid: vec![false; tallies.all.len()],
            shows_coverage: tallies.all.iter().any(|tally| coverage(&tallies, tally) < WHOLE),
            shows_estimates: sums().any(|sums| sums.is_estimate),
            names_no_region: plan.groups_by_path
                && !tallies.spec.counting.is_empty()
                && plan.reports.iter().any(|report| is_tree(&report.view)),
            tallies,
        })
    }

    pub fn apply(&mut self, context: &mut Context, record: &mut RecordBuf) {
        let index = self.tallies.place(context, record.as_record());
        let (tallies, is_row) = (&self.tallies, self.tallies.is_row(record.as_record()));
        let (tally, mut own) = (&tallies.all[index], Tally::default());
        tallies.add(&mut own, record.as_record());
        if own.sums.iter().all(|sums| sums.counts.is_empty() && sums.span_ns == 0) {
            return;
        }
        let is_named = self.names_no_region && tally.path.is_empty();
        record.values.retain_mut(|(attr, value)| match tallies.role(*attr) {
            Role::Amount { part, index, .. } if tallies.parts[part].is_topdown => {
                index < tallies.parts[part].width
            }
            Role::Amount { part: number, index, .. } => {
                let (part, own) = (&tallies.parts[number], &own.sums[number]);
                let count = own
                    .counts
                    .get(index)
                    .filter(|_| part.is_count(index) && own.total(part, index).is_some());
                count
                    .and_then(|&count| tally.sums[number].estimate(part, index, count))
                    .map(|it| *value = it.into())
                    .is_some()
            }
            Role::Statistic { part: number, index } => {
                let (part, sums) = (&tallies.parts[number], &tally.sums[number]);
                !part.is_topdown
                    && !sums.is_estimate
                    && part.is_count(index)
                    && sums.total(part, index) == sums.counts.get(index).copied()
            }
            Role::Time | Role::None => !is_named,
        });
        if is_named {
            let region = context.attribute("region", ValueType::Str, Properties::NESTED);
            record.refs.insert(0, context.child(None, region, NO_REGION.into()));
            put(context, record, "aggregate.slot", Value::UInt(u32::MAX.into()));
        }
        if let Some(part) = tallies.parts.iter().position(|part| part.is_topdown) {
            let sums = &if is_row { tally } else { &own }.sums[part];
            let is_first = !is_row || !std::mem::replace(&mut self.is_paid[index], true);
            let prefix = is_first.then_some(if is_row { "sum#" } else { "" });
            add_topdown(tallies, sums, prefix, &mut |name, value| put(context, record, name, value));
        }
        if self.shows_coverage {
            put(context, record, COVERAGE, (100.0 * coverage(tallies, tally)).into());
        }
        if self.shows_estimates {
            put(context, record, ESTIMATED, u64::from(tally.sums.iter().any(|sums| sums.is_estimate)).into());
        }
    }
}

fn put(context: &mut Context, record: &mut RecordBuf, name: &str, value: Value) {
    let attr = context.attribute(name, value.value_type(), Properties::METRIC);
    if record.values.iter().all(|(known, _)| *known != attr) {
        record.values.push((attr, value));
    }
}

/// The least of any part.
fn coverage(tallies: &Tallies<'_>, tally: &Tally) -> f64 {
    let shares = tallies.parts.iter().zip(&tally.sums).map(|(part, sums)| match part.is_topdown {
        // On a hybrid part, that of the kind of core that is shown.
        true if !sums.counts.is_empty() => {
            let shown = sums.longest(tallies.spec.counting.plans());
            shown.map_or(1.0, |(plan, own, _)| plan.coverage(own)) * sums.swept_share()
        }
        _ => sums.coverage(part.timings),
    });
    shares.fold(1.0, f64::min)
}

/// The percentages on the kind of core that ran longest. With a `prefix` for their names, also slots and counts.
fn add_topdown(tallies: &Tallies<'_>, sums: &Sums, prefix: Option<&str>, put: &mut dyn FnMut(&str, Value)) {
    let Some((plan, raw, breakdown)) = sums.longest(tallies.spec.counting.plans()) else { return };
    breakdown.percentages().for_each(|(metric, percent)| put(metric.attribute(), percent.into()));
    let Some(prefix) = prefix else { return };
    let mut put_count = |name: &str, count: f64| {
        put(&format!("{prefix}{name}"), (count.round() as u64).into());
    };
    if let Some(slots) = breakdown.slots() {
        put_count(SLOTS_ATTRIBUTE, slots);
        for (metric, percent) in breakdown.percentages() {
            metric.slots_attribute().into_iter().for_each(|name| put_count(&name, slots * percent / 100.0));
        }
    }
    if tallies.spec.plan.topdown.as_ref().is_some_and(|topdown| topdown.shows_counts) {
        for (event, count) in plan.counts(raw) {
            count.into_iter().for_each(|count| put_count(&event.attribute(), count));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use calicore_configs::{Aggregate, Channel};
    use calicore_sampler::counters::{Reader, Source, Timing};

    use super::*;
    use crate::counting::Counting;
    use crate::record::Spec;

    /// One group that takes turns, as those of `libpfm` and `papi` do.
    struct Turns([String; 3], [Timing; 1]);

    impl Source for Turns {
        fn metrics(&self) -> &[String] {
            &self.0
        }

        fn open_thread(&self) -> Result<Box<dyn Reader>, String> {
            Err("it is never read".to_owned())
        }

        fn timings(&self) -> &[Timing] {
            &self.1
        }
    }

    /// For records of a region, its time enabled, its time running and a count: each one's count and coverage.
    fn settled(is_aggregate: bool, raw: &[(&str, [u64; 3])]) -> Vec<[Option<f64>; 2]> {
        let timing = Timing { counts: 2..3, enabled: 0, running: 1, scales: true };
        let source = Turns(["enabled", "running", "misses"].map(str::to_owned), [timing]);
        let names = source.0.clone().map(|name| if is_aggregate { format!("sum#{name}") } else { name });
        let plan = Channel { aggregate: is_aggregate.then(Aggregate::default), ..Channel::default() };
        let (spec, mut context) =
            (Spec::new(0, plan, vec![Arc::new(source)], Counting::default(), None, None), Context::new());
        let region = context.attribute("region", ValueType::Str, Properties::NESTED);
        let attrs = names.each_ref().map(|name| context.attribute(name, ValueType::UInt, Properties::METRIC));
        let record = |&(name, values): &(&str, [u64; 3])| RecordBuf {
            refs: vec![context.child(None, region, name.into())],
            values: attrs.into_iter().zip(values.map(Value::UInt)).collect(),
        };
        let (records, mut tallies) = (raw.iter().map(record).collect::<Vec<_>>(), Tallies::new(&spec));
        records.iter().for_each(|record| tallies.note(&context, record.as_record()));
        let mut settlement = Settlement::new(tallies).unwrap();
        let settle = |mut record: RecordBuf| {
            settlement.apply(&mut context, &mut record);
            [&names[2], COVERAGE]
                .map(|name| record.as_record().get(&context, context.find_attribute(name)?)?.as_f64())
        };
        records.into_iter().map(settle).collect()
    }

    #[test]
    fn counts_are_scaled_by_their_regions_summed_times_and_missing_where_their_group_never_ran() {
        let raw = [
            ("a", [100, 50, 7]),
            ("a", [200, 50, 3]),
            ("a", [100, 0, 0]),
            ("b", [9, 0, 0]),
            ("c", [9, 9, 0]),
        ];
        let expected = [
            [Some(28.0), Some(25.0)],
            [Some(12.0), Some(25.0)],
            [None, Some(25.0)],
            [None, Some(0.0)],
            [Some(0.0), Some(100.0)],
        ];
        assert_eq!((settled(true, &raw), settled(false, &raw)), (expected.to_vec(), expected.to_vec()));
        assert_eq!(settled(true, &[("a", [9, 9, 5])]), [[Some(5.0), None]]);
    }
}
