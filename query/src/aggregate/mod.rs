//! `GROUP BY` and the aggregation functions.
//!
//! Any number of [`Batch`]es take records side by side and are then absorbed in input order. Memory
//! follows the number of groups. Groups come out in the order of their first records.

mod gathered;
mod key;
mod plan;
mod running;
mod spread;

use calicore_profile::{AttrId, Attribute, Context, Record, RecordBuf, Records, ValueType};
use foldhash::fast::RandomState;
use indexmap::IndexMap;

pub(crate) use self::gathered::Gathered;
use self::key::{Key, Keys, RawKey};
use self::plan::{Fold, Output, Plan};
use self::running::{Running, Values};
use crate::Query;

/// A position after every record's.
const NEVER: u64 = u64::MAX;

#[derive(Clone, Debug)]
struct Group {
    /// The position of its first record.
    first: u64,
    /// That of its first record with a value that spreads to the regions above.
    first_spreading: u64,
    /// By slot.
    running: Box<[Running]>,
}

impl Group {
    fn new(folds: &[Fold], first: u64) -> Self {
        Self {
            first,
            first_spreading: NEVER,
            running: folds.iter().map(|&fold| Running::new(fold)).collect(),
        }
    }

    /// Adds this to `groups`, whose records came earlier.
    fn join(self, groups: &mut Groups<Key>, key: Key, folds: &[Fold]) {
        match groups.entry(key) {
            indexmap::map::Entry::Vacant(entry) => drop(entry.insert(self)),
            indexmap::map::Entry::Occupied(entry) => {
                let group = entry.into_mut();
                group.merge(folds, &self.running, |_| true);
                group.first_spreading = group.first_spreading.min(self.first_spreading);
            }
        }
    }

    /// Takes in the slots of `later` that `chosen` picks.
    fn merge(&mut self, folds: &[Fold], later: &[Running], chosen: impl Fn(usize) -> bool) {
        for (slot, running) in self.running.iter_mut().enumerate().filter(|(slot, _)| chosen(*slot)) {
            running.merge(folds[slot], &later[slot]);
        }
    }
}

type Groups<K> = IndexMap<K, Group, RandomState>;

/// The groups of some consecutive records.
#[derive(Debug, Default)]
pub(crate) struct Batch {
    groups: Groups<RawKey>,
    scratch: RawKey,
}

/// A slot that an attribute's values go to.
#[derive(Clone, Copy, Debug)]
struct Feed {
    slot: usize,
    is_source: bool,
    spreads: bool,
}

#[derive(Debug)]
pub(crate) struct Aggregator<'q> {
    query: &'q Query,
    plan: Plan,
    /// By slot.
    folds: Vec<Fold>,
    /// By attribute.
    feeds: Vec<Vec<Feed>>,
    /// The slots that count records, with the attribute that holds a record's own count.
    counters: Vec<(usize, Option<AttrId>)>,
    /// The slots of `max_at`, with the attributes of a value and of its place.
    placed: Vec<(usize, AttrId, AttrId)>,
    keys: Keys,
    groups: Groups<Key>,
}

impl<'q> Aggregator<'q> {
    pub fn new(query: &'q Query) -> Self {
        let plan = Plan::new(&query.aggregations);
        let folds = plan.slots.iter().map(|slot| slot.fold).collect();
        let (feeds, counters, placed) = Default::default();
        Self { query, plan, folds, feeds, counters, placed, keys: Keys::default(), groups: Groups::default() }
    }

    /// Catches up with what `context` has gained.
    pub fn prepare(&mut self, context: &mut Context) {
        self.keys.prepare(self.query.group_by.as_ref(), context);
        self.feeds = vec![Vec::new(); context.attributes().len()];
        self.counters.clear();
        self.placed.clear();
        for (index, slot) in self.plan.slots.iter().enumerate() {
            let find = |name: &Option<String>| context.find_attribute(name.as_ref()?);
            if slot.fold == Fold::Count {
                self.counters.push((index, find(&slot.carrier)));
                continue;
            }
            if let Some(places) = &slot.place {
                let pairs = [&slot.source, &slot.carrier].into_iter().zip(places);
                let found = pairs
                    .filter_map(|(value, place)| Some((index, find(value)?, context.find_attribute(place)?)));
                self.placed.extend(found);
                continue;
            }
            for (attr, is_source) in [(find(&slot.source), true), (find(&slot.carrier), false)] {
                if let Some(attr) = attr {
                    self.feeds[attr.index()].push(Feed { slot: index, is_source, spreads: slot.spreads });
                }
            }
        }
    }

    #[inline]
    pub fn add(&self, context: &Context, batch: &mut Batch, position: u64, record: Record<'_>) {
        let Batch { groups, scratch } = batch;
        self.keys.read(record, scratch);
        let group = match groups.get_mut(scratch) {
            Some(group) => group,
            None => groups.entry(scratch.clone()).or_insert(Group::new(&self.folds, position)),
        };
        for (attr, value) in record.values {
            for &Feed { slot, is_source, spreads } in &self.feeds[attr.index()] {
                match is_source {
                    true => group.running[slot].add_source(self.folds[slot], value),
                    false => group.running[slot].add_carried(self.folds[slot], value),
                }
                if spreads {
                    group.first_spreading = group.first_spreading.min(position);
                }
            }
        }
        for &(slot, value, place) in &self.placed {
            let value = record.values.iter().find(|(attr, _)| *attr == value);
            if let Some(((_, value), place)) = value.zip(record.get(context, place)) {
                group.running[slot].add_placed(value, place);
            }
        }
        for &(slot, carrier) in &self.counters {
            let own = record.values.iter().find(|(attr, _)| Some(*attr) == carrier);
            // Old files declare `count` as int or double; the result is unsigned for all.
            let count =
                own.and_then(|(_, count)| count.as_integer().or(count.as_f64().map(|count| count as i128)));
            let count = count.map_or(1, |count| count.clamp(0, u64::MAX.into()) as u64);
            group.running[slot].count(count);
        }
    }

    pub fn absorb(&mut self, context: &mut Context, batch: Batch) {
        for (key, later) in batch.groups {
            let mut key = self.keys.canonical(context, key);
            key.chains.path.take_if(|path| self.query.names_no_path(context.node(*path)));
            later.join(&mut self.groups, key, &self.folds);
        }
    }

    /// A record per group: the key, then the results.
    pub fn finish(mut self, context: &mut Context) -> Records {
        let mut totals = Group::new(&self.folds, 0);
        self.groups.values().for_each(|group| totals.merge(&self.folds, &group.running, |_| true));
        let totals = Values { folds: &self.folds, running: &totals.running };

        let spreads: Vec<bool> = self.plan.slots.iter().map(|slot| slot.spreads).collect();
        if self.query.merges_callers() {
            self.groups = spread::over_callers(self.groups, context, &self.folds, &spreads);
        } else if spreads.contains(&true) {
            spread::to_parents(&mut self.groups, context, &self.folds, &spreads);
        }

        // Caliper makes an attribute when it first needs it, and the order of a tree's columns shows that.
        let start = self.groups.values().map(|group| group.first).min();
        let mut attrs: Vec<Option<AttrId>> = (self.plan.outputs.iter())
            .map(|output| {
                let source = match &output.source {
                    Some(name) => Some(context.attr(context.find_attribute(name)?)),
                    None => None,
                };
                let position = source.map_or(0, |source| source.position).max(start?);
                let value_type = output.value_type.or(source.map(|source| source.value_type))?;
                (!output.late && position != Attribute::UNUSED)
                    .then(|| create(context, output, value_type, position))
            })
            .collect();

        let (mut records, mut record) = (Records::default(), RecordBuf::default());
        for (Key { chains, mut values }, group) in self.groups {
            values.sort_by_key(|(attr, _)| context.rank(*attr));
            let leading = values.len();
            record.clear();
            record.values.append(&mut values);
            record.refs.extend(chains.other.into_iter().chain(chains.path));
            let running = Values { folds: &self.folds, running: &group.running };
            for (output, attr) in self.plan.outputs.iter().zip(&mut attrs) {
                if let Some(value) = running.evaluate(&output.formula, totals) {
                    let last = Attribute::UNUSED - 1;
                    let attr = *attr.get_or_insert_with(|| create(context, output, value.value_type(), last));
                    // `GROUP BY count` with `count()`: the key and the result share a name, and the result wins.
                    match record.values[..leading].iter_mut().find(|(key, _)| *key == attr) {
                        Some(key) => key.1 = value,
                        None => record.values.push((attr, value)),
                    }
                }
            }
            records.push(Record { leading, ..record.as_record() });
        }
        records
    }
}

fn create(context: &mut Context, output: &Output, value_type: ValueType, position: u64) -> AttrId {
    let attr = context.reserve_attribute(&output.name, value_type, output.properties);
    context.used_at(attr, position);
    attr
}
