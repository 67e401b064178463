//! Turns a recording's counts by region and stack into rows, in an order that does not depend on addresses.

use calicore_configs::{By, Channel};
use calicore_profile::Context;
use calicore_regions::Region;
use calicore_sampler::{Frame, Recording, StackId, Weight};
use calicore_viewer::balance::Splitter;
use calicore_viewer::samples::{Amounts, Keys, Row, Unnamed};

use crate::on_request::shown;
use crate::translate::Translator;

/// The samples of this process, with their regions in `context`.
pub fn samples_of(recording: &Recording, plan: &Channel, by: Option<By>, mut context: Context) -> Unnamed {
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
    Unnamed { context, stacks, rows }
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
