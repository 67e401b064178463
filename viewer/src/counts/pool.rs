//! Top-down columns of `runtime-report` and `spot` over ranks.
//!
//! Their queries average the ranks' percentages. So the raw counts of each path are added up over all ranks
//! first, and every rank's records get the percentages of those sums. Different models are weighed by their slots.

use std::collections::BTreeMap;

use calicore_profile::{Profile, Properties, Record, Records, Value, ValueType};
use calicore_topdown::{Metric, Plan};
use serde::{Deserialize, Serialize};

use super::setup::StoredPlan;
use super::tally::Sums;
use crate::Staged;
use crate::terms::regions_of;

/// The regions, after what else a report may keep apart.
type Key = Vec<String>;

/// For each key, in the order of [`Metric::ALL`].
#[derive(Serialize, Deserialize)]
pub struct Percentages(Vec<(Key, Vec<Option<f64>>)>);

/// The raw counts of some processes.
#[derive(Default, Serialize, Deserialize)]
pub struct Pools(Vec<Pool>);

/// The raw counts of processes that have the same plans.
#[derive(Serialize, Deserialize)]
struct Pool {
    plans: Vec<StoredPlan>,
    sums: Vec<(Key, Sums)>,
}

fn key_of(profile: &Profile, record: Record<'_>) -> Key {
    let apart = ["pthread.is_master", "calicore.companion"]
        .map(|name| record.get(profile, profile.find_attribute(name)?));
    apart
        .into_iter()
        .map(|value| value.map(Value::to_string).unwrap_or_default())
        .chain(regions_of(profile, record))
        .collect()
}

impl Pool {
    fn of(profile: &Profile) -> Option<Self> {
        let plan = |attribute: &str| {
            let name = attribute.strip_prefix("topdown.")?.strip_suffix(".layout")?.to_owned();
            let text = profile.global(&format!("topdown.{name}.model")).map(Value::to_string);
            Some(StoredPlan {
                name,
                text,
                layout: profile.global_text(attribute).to_owned(),
                notes: Vec::new(),
            })
        };
        let plans: Vec<_> = profile.attributes().filter_map(|(_, attribute)| plan(&attribute.name)).collect();
        let names = load(&plans)?.into_iter().flat_map(|plan| plan.sum_names());
        let attrs: Vec<_> = names.map(|name| profile.find_attribute(&format!("sum#{name}"))).collect();
        let row = |record: Record<'_>| {
            let count = |attr: &Option<_>| u64::try_from(record.get(profile, (*attr)?)?.as_integer()?).ok();
            attrs.iter().find_map(count)?;
            let counts = attrs.iter().map(|attr| count(attr).unwrap_or(0)).collect();
            Some((key_of(profile, record), Sums { counts, ..Sums::default() }))
        };
        let mut pool = Self { plans, sums: Vec::new() };
        pool.add(profile.records().iter().filter_map(row));
        Some(pool)
    }

    fn add(&mut self, more: impl IntoIterator<Item = (Key, Sums)>) {
        let mut all = BTreeMap::from_iter(std::mem::take(&mut self.sums));
        more.into_iter().for_each(|(key, sums)| all.entry(key).or_default().absorb(&sums));
        self.sums = all.into_iter().collect();
    }
}

fn load(plans: &[StoredPlan]) -> Option<Vec<Plan>> {
    plans.iter().map(|plan| plan.plan().ok()).collect()
}

impl Pools {
    /// Those of one process.
    pub fn of(profile: &Profile) -> Self {
        Self(Vec::from_iter(Pool::of(profile)))
    }

    /// Adds those of other processes.
    pub fn merge(&mut self, more: Self) {
        for pool in more.0 {
            match self.0.iter_mut().find(|known| known.plans == pool.plans) {
                Some(known) => known.add(pool.sums),
                None => self.0.push(pool),
            }
        }
    }

    /// What the sums come to.
    pub fn divide(self) -> Percentages {
        let mut all = BTreeMap::<Key, [(f64, f64); Metric::ALL.len()]>::new();
        for Pool { plans, sums } in self.0 {
            let plans = load(&plans).unwrap_or_default();
            for (key, sums) in sums {
                let Some((.., breakdown)) = sums.longest(&plans) else { continue };
                let (means, weight) =
                    (all.entry(key).or_default(), breakdown.slots().unwrap_or(1.0).max(1.0));
                for ((sum, weights), metric) in means.iter_mut().zip(Metric::ALL) {
                    if let Some(percent) = breakdown.percent(metric) {
                        (*sum, *weights) = (*sum + percent * weight, *weights + weight);
                    }
                }
            }
        }
        let mean = |(sum, weights): (f64, f64)| (weights > 0.0).then(|| sum / weights);
        Percentages(all.into_iter().map(|(key, means)| (key, means.map(mean).to_vec())).collect())
    }
}

impl Percentages {
    /// A copy whose records have these in place of their own.
    pub fn apply(&self, profile: &Profile) -> Profile {
        let mut pooled = Profile::from_parts(profile.context().clone(), Records::default());
        for record in profile.records().iter() {
            let (mut values, key) = (record.values.to_vec(), key_of(profile, record));
            if let Ok(index) = self.0.binary_search_by(|(known, _)| known.cmp(&key)) {
                for (metric, percent) in Metric::ALL.into_iter().zip(&self.0[index].1) {
                    values.retain(|(attr, _)| &*pooled.attr(*attr).name != metric.attribute());
                    values.extend(percent.map(|it| {
                        (
                            pooled.attribute(metric.attribute(), ValueType::Double, Properties::METRIC),
                            it.into(),
                        )
                    }));
                }
            }
            pooled.push_record(record.refs, &values);
        }
        pooled
    }
}

/// Whether `staged` needs this, which is the same on all ranks. A report with a row for each rank keeps each rank's own percentages.
pub fn averages_ranks(staged: &Staged) -> bool {
    let cross = match staged {
        Staged::Stages(stages) => &stages.cross,
        Staged::Spot(view) => &view.regions.cross,
        Staged::Query(_) | Staged::Loops(_) => return false,
    };
    cross.contains("avg(avg#topdown.")
}

/// The ranks' files for `staged`, with the percentages of them all.
pub fn pool_files(files: Vec<Profile>, staged: &Staged) -> Vec<Profile> {
    if !averages_ranks(staged) {
        return files;
    }
    let mut pools = Pools::default();
    files.iter().for_each(|file| pools.merge(Pools::of(file)));
    let percentages = pools.divide();
    files.into_iter().map(|file| percentages.apply(&file)).collect()
}
