//! Adds up a channel's raw counts and times over visits and threads.

use calicore_profile::{AttrId, Context, NodeId, Properties, Record};
use calicore_sampler::counters::INTERVAL;
use calicore_viewer::counts::{Part, Sums, Tally, find};
use foldhash::HashMap;

use super::TOPDOWN;
use crate::record::Spec;

/// What an attribute is to a tally.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    None,
    Time,
    /// A part, and a metric of it. In an aggregate's row it is a sum.
    Amount {
        part: usize,
        index: usize,
        is_sum: bool,
    },
    /// The least, greatest or mean amount.
    Statistic {
        part: usize,
        index: usize,
    },
}

/// Whether it is an aggregate's row, its paths, and the values that are its keys.
type Place = (bool, Vec<NodeId>, Vec<String>);

/// In the order of their first records.
pub struct Tallies<'a> {
    pub spec: &'a Spec,
    pub parts: Vec<Part<'a>>,
    pub all: Vec<Tally>,
    /// By attribute.
    roles: Vec<Role>,
    by_place: HashMap<Place, usize>,
    by_path: HashMap<(bool, Vec<(AttrId, String)>), usize>,
}

impl<'a> Tallies<'a> {
    pub fn new(spec: &'a Spec) -> Self {
        let teams = spec.counting.teams.iter().map(|team| Part {
            metrics: team.metrics(),
            width: team.metrics().len() - INTERVAL.len(),
            timings: team.countable().timings(),
            is_topdown: team.countable().name() == TOPDOWN,
        });
        let sources = spec.counters.iter().filter(|source| !source.timings().is_empty()).map(|source| Part {
            metrics: source.metrics(),
            width: source.metrics().len(),
            timings: source.timings(),
            is_topdown: false,
        });
        let (all, roles, by_place, by_path) = Default::default();
        Self { spec, parts: teams.chain(sources).collect(), all, roles, by_place, by_path }
    }

    pub fn role(&self, attr: AttrId) -> Role {
        self.roles.get(attr.index()).copied().unwrap_or(Role::None)
    }

    /// Adds a record to its tally.
    pub fn note(&mut self, context: &Context, record: Record<'_>) {
        let index = self.place(context, record);
        let mut tally = std::mem::take(&mut self.all[index]);
        self.add(&mut tally, record);
        self.all[index] = tally;
    }

    /// Adds a record that has been placed to any tally.
    pub fn add(&self, tally: &mut Tally, record: Record<'_>) {
        tally.sums.resize(self.parts.len(), Sums::default());
        for (attr, value) in record.values {
            let amount = value.as_integer().and_then(|amount| u64::try_from(amount).ok()).unwrap_or(0);
            match self.role(*attr) {
                Role::Time => tally.time_ns += amount,
                Role::Amount { part, index, .. } => {
                    let (sums, width) = (&mut tally.sums[part], self.parts[part].width);
                    match index.checked_sub(width) {
                        None => {
                            sums.counts.resize(width, 0);
                            sums.counts[index] = sums.counts[index].saturating_add(amount);
                        }
                        Some(0) => sums.span_ns += amount,
                        Some(1) => sums.swept_ns += amount,
                        Some(_) => sums.is_estimate |= amount > 0,
                    }
                }
                _ => {}
            }
        }
    }

    pub fn is_row(&self, record: Record<'_>) -> bool {
        let is_raw = |attr| matches!(self.role(attr), Role::Amount { is_sum: false, .. });
        self.spec.plan.aggregate.is_some() && !record.values.iter().any(|(attr, _)| is_raw(*attr))
    }

    /// The index of a record's tally. An aggregate keeps its contexts apart, unless its report joins them by path.
    pub fn place(&mut self, context: &Context, record: Record<'_>) -> usize {
        let new: Vec<_> =
            context.attributes().skip(self.roles.len()).map(|(_, it)| self.role_of(&it.name)).collect();
        self.roles.extend(new);
        let (plan, is_row) = (&self.spec.plan, self.is_row(record));
        let keys = plan.aggregate.iter().filter(|_| is_row).flat_map(|aggregate| &aggregate.keys);
        let value = |key: &String| Some(record.get(context, context.find_attribute(key)?)?.to_string());
        let place = (is_row, record.refs.to_vec(), keys.map(|key| value(key).unwrap_or_default()).collect());
        if let Some(&index) = self.by_place.get(&place) {
            return index;
        }
        let named = |is_chosen: &dyn Fn(AttrId) -> bool| -> Vec<_> {
            let pairs = record.pairs(context).filter(|(attr, _)| is_chosen(*attr));
            pairs.map(|(attr, value)| (attr, value.to_string())).collect()
        };
        let path = named(&|attr| context.attr(attr).is(Properties::NESTED));
        let mut index = self.all.len();
        if plan.groups_by_path || !is_row {
            // `main_thread_only` filters by this.
            let thread = named(&|attr| &*context.attr(attr).name == "pthread.is_master");
            index = *self.by_path.entry((is_row, [&path[..], &thread].concat())).or_insert(index);
        }
        if index == self.all.len() {
            let path = path.into_iter().rev().map(|(_, name)| name).collect();
            self.all.push(Tally { path, time_ns: 0, sums: vec![Sums::default(); self.parts.len()] });
        }
        self.by_place.insert(place, index);
        index
    }

    fn role_of(&self, name: &str) -> Role {
        let split =
            name.split_once('#').filter(|(function, _)| ["sum", "min", "max", "avg"].contains(function));
        let (function, metric) = split.unwrap_or(("", name));
        match (function, find(&self.parts, metric)) {
            ("sum", None) if metric == "time.duration.ns" => Role::Time,
            (_, None) => Role::None,
            ("" | "sum", Some((part, index))) => Role::Amount { part, index, is_sum: function == "sum" },
            (_, Some((part, index))) => Role::Statistic { part, index },
        }
    }
}
