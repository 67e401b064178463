//! Turns counts by region and stack into the records of a profile, under Caliper's names.

use std::collections::BTreeMap;
use std::sync::Arc;

use calicore_configs::{By, Channel};
use calicore_profile::{AttrId, Context, NodeId, Profile, Properties, Record, Records, Value, ValueType};
use calicore_regions::Region;
use calicore_sampler::{Frame, Place, Recording, StackId, Weight};

use crate::on_request::shown;
use crate::sampled::parts::Splitter;
use crate::stacks::{Named, Names};
use crate::translate::Translator;

/// What a measured value is.
pub const METRIC: Properties =
    Properties::AS_VALUE.union(Properties::SKIP_EVENTS).union(Properties::AGGREGATABLE);
/// What tells records apart, and stands in them.
pub const KEY: Properties = Properties::AS_VALUE.union(Properties::SKIP_EVENTS);
/// In place of a function, for the time that a thread was blocked.
pub const WAITING: &str = "(waiting)";
pub const CALLPATH: &str = "source.function#callpath.address";
pub const FUNCTION: &str = "source.function#cali.sampler.pc";
/// Starts the names of our frames between a program and its MPI or its allocator, which an unprofiled call does not have.
const WRAPPERS: [&str; 2] = ["calicore_adapters::mpi::calls::", "calicore_adapters::memory::calls::"];
/// What a record may say about the sampled address.
const ADDRESS: [&str; 3] = ["module#cali.sampler.pc", FUNCTION, "sourceloc#cali.sampler.pc"];
/// A record's metrics, each with its alias if it is in seconds.
const AMOUNTS: [(&str, Option<&str>); 4] =
    [("count", None), ("scount", Some("time")), ("sample.events", None), ("time.waiting", Some("waiting"))];

/// Values that are no metrics: the CPU, the thread or the rank.
pub type Keys = Vec<(AttrId, Value)>;

/// The metrics of a record, in the order of [`AMOUNTS`].
#[derive(Clone, Copy, Default)]
pub struct Amounts([Option<f64>; 4]);

impl Amounts {
    /// Those of `record`, and its other values.
    pub fn of(context: &Context, record: Record<'_>) -> (Self, Keys) {
        let (mut amounts, mut keys) = (Self::default(), Keys::new());
        for (attr, value) in record.values {
            match AMOUNTS.iter().position(|(name, _)| **name == *context.attr(*attr).name) {
                Some(index) => amounts.0[index] = value.as_f64().filter(|amount| amount.is_finite()),
                None => keys.push((*attr, value.clone())),
            }
        }
        (amounts, keys)
    }

    pub fn add(&mut self, other: Self) {
        for (sum, more) in self.0.iter_mut().zip(other.0) {
            *sum = more.map(|more| sum.unwrap_or(0.0) + more).or(*sum);
        }
    }

    pub fn samples(self) -> f64 {
        self.0[0].unwrap_or(0.0)
    }

    /// The seconds, or else the events, that the samples stand for.
    pub fn weight(self) -> f64 {
        self.0[1].or(self.0[2]).unwrap_or(0.0)
    }

    /// Adds a record of them.
    pub fn push(
        self,
        profile: &mut Profile,
        refs: impl IntoIterator<Item = NodeId>,
        keys: &[(AttrId, Value)],
    ) {
        let mut values = keys.to_vec();
        for ((name, alias), amount) in AMOUNTS.into_iter().zip(self.0) {
            let Some(amount) = amount else { continue };
            let value = if alias.is_some() { Value::Double(amount) } else { Value::UInt(amount as u64) };
            let attr = profile.attribute(name, value.value_type(), METRIC);
            if let Some(alias) = alias.filter(|_| profile.attr(attr).alias().is_none()) {
                profile.set_alias(attr, alias);
                profile.set_unit(attr, "sec");
            }
            values.push((attr, value));
        }
        profile.push_record(&Vec::from_iter(refs), &values);
    }
}

/// The samples of one region, stack and CPU or thread.
pub struct Row {
    pub region: Option<NodeId>,
    /// `None` for waiting.
    pub stack: Option<StackId>,
    pub keys: Keys,
    pub amounts: Amounts,
}

/// The samples of one process, before they have names.
pub struct Unnamed {
    /// Has the regions and the globals.
    pub context: Context,
    /// Each stack's caller, which comes before it, and its innermost place.
    pub stacks: Vec<(Option<StackId>, Place)>,
    pub rows: Vec<Row>,
}

impl Unnamed {
    pub fn of(recording: &Recording, plan: &Channel, by: Option<By>, mut context: Context) -> Self {
        let (mut translator, splitter) = (Translator::default(), Splitter::new(by, recording));
        splitter.describe(&mut context);
        let amounts = |Weight { samples, weight }, waiting| {
            let seconds = recording.seconds_per_weight().map(|seconds| weight as f64 * seconds);
            Amounts([Some(samples as f64), seconds, seconds.is_none().then_some(weight as f64), waiting])
        };
        let mut rows = Vec::new();
        for (open, stack, part, weight) in rows_in_order(recording, plan) {
            let (region, keys) = (translator.node(&mut context, open), splitter.keys(&mut context, part));
            rows.push(Row { region, stack: Some(stack), keys, amounts: amounts(weight, None) });
        }
        for (open, waiting_ns) in waits_in_order(recording, plan) {
            let amounts = amounts(Weight::default(), Some(waiting_ns as f64 * 1e-9));
            rows.push(Row {
                region: translator.node(&mut context, open),
                stack: None,
                keys: Keys::new(),
                amounts,
            });
        }
        let stacks = recording.tally.nodes().iter().map(|&(caller, frame)| (caller, frame.place())).collect();
        Self { context, stacks, rows }
    }

    /// Records with the attributes that are `wanted`, in an order that does not depend on addresses.
    pub fn named(self, names: &Names, wanted: impl Fn(&str) -> bool) -> Profile {
        let mut profile = Profile::from_parts(self.context, Records::default());
        let mut text =
            |name| wanted(name).then(|| profile.attribute(name, ValueType::Str, Properties::SKIP_EVENTS));
        let (callpath, address) = (text(CALLPATH), ADDRESS.map(text));

        // For each stack, its call path, and that which its callees continue.
        let mut callpaths: Vec<[Option<NodeId>; 2]> = Vec::with_capacity(self.stacks.len());
        for &(caller, place) in &self.stacks {
            let (functions, start) =
                (&names.at(place).functions, caller.and_then(|it| callpaths[it as usize][1]));
            let path = chain(
                &mut profile,
                start,
                callpath.iter().flat_map(|&attr| functions.iter().map(move |name| (attr, name))),
            );
            let is_wrapper =
                functions.first().is_some_and(|name| WRAPPERS.iter().any(|prefix| name.starts_with(prefix)));
            callpaths.push([path, if is_wrapper { start } else { path }]);
        }
        let (mut sums, waiting) = (BTreeMap::<_, (Keys, Amounts)>::new(), Named::label(WAITING));
        for Row { region, stack, keys, amounts } in self.rows {
            let named = stack.map_or(&waiting, |stack| names.at(self.stacks[stack as usize].1));
            let location = address[2].and_then(|_| named.location());
            let texts = [Some(&named.module), named.functions.first(), location.as_ref()];
            let site = chain(
                &mut profile,
                None,
                address.into_iter().zip(texts).filter_map(|(attr, text)| attr.zip(text)),
            );
            let refs = [region, stack.and_then(|stack| callpaths[stack as usize][0]), site];
            let part: Vec<_> = keys.iter().map(|(_, value)| value.as_integer()).collect();
            sums.entry((stack.is_none(), refs, part)).or_insert((keys, Amounts::default())).1.add(amounts);
        }
        for ((_, refs, _), (keys, amounts)) in sums {
            amounts.push(&mut profile, refs.into_iter().flatten(), &keys);
        }
        profile
    }
}

fn chain<'a>(
    context: &mut Context,
    start: Option<NodeId>,
    links: impl Iterator<Item = (AttrId, &'a Arc<str>)>,
) -> Option<NodeId> {
    links.fold(start, |parent, (attr, text)| Some(context.child(parent, attr, Value::Str(text.clone()))))
}

/// A value for each stack, by its id, made from its caller's and its innermost frame.
pub fn along_stacks<T: Copy + Default>(recording: &Recording, mut step: impl FnMut(T, Frame) -> T) -> Vec<T> {
    let nodes = recording.tally.nodes();
    let mut values: Vec<T> = Vec::with_capacity(nodes.len());
    for &(caller, frame) in nodes {
        values.push(step(caller.map_or(T::default(), |caller| values[caller as usize]), frame));
    }
    values
}

/// The samples of each region, stack and CPU or thread, in an order that does not depend on addresses.
///
/// The regions have only those of our own annotations that `plan` asks for, so rows may repeat.
pub fn rows_in_order(recording: &Recording, plan: &Channel) -> Vec<(Region, StackId, Option<u32>, Weight)> {
    let rows = recording
        .tally
        .rows_by()
        .map(|(region, stack, part, weight)| (shown(plan, region), stack, part, weight));
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by_cached_key(|&(region, stack, part, _)| (path_of(region), stack, part));
    rows
}

/// The nanoseconds that each region waited, in the same order.
pub fn waits_in_order(recording: &Recording, plan: &Channel) -> Vec<(Region, u64)> {
    let mut sums = foldhash::HashMap::<Region, u64>::default();
    for &(region, waiting_ns) in recording.waiting_ns.iter().flatten() {
        *sums.entry(shown(plan, region)).or_default() += waiting_ns;
    }
    let mut waits = Vec::from_iter(sums);
    waits.sort_by_cached_key(|&(region, _)| path_of(region));
    waits
}

/// The names of the regions, outermost first.
pub fn path_of(region: Region) -> Vec<&'static [u8]> {
    let mut path: Vec<_> = region.stack().map(|node| node.name()).collect();
    path.reverse();
    path
}

/// The same for a record.
pub fn regions_of(context: &Context, record: Record<'_>) -> Vec<String> {
    let regions = record.pairs(context).filter(|(attr, _)| context.attr(*attr).is(Properties::NESTED));
    let mut path: Vec<_> = regions.map(|(_, name)| name.to_string()).collect();
    path.reverse();
    path
}
