//! The records of the `sampler` service, and of `libpfm` where it samples.
//!
//! Samples are counted as they come, so a trace lists them by region and stack, and not in the order of time.
//! They stand for CPU time. Each period that a region was blocked has a record with `time.waiting` and a
//! `count` of 0. Where there is no address, as there and in the kernel, it is 0.

use std::collections::BTreeMap;
use std::io;

use calicore_configs::Channel;
use calicore_profile::{AttrId, Context, NodeId, Properties, RecordBuf, Value, ValueType};
use calicore_regions::Region;
use calicore_sampler::{Frame, Place, Recording, StackId, Weight};
use calicore_viewer::names::{Named, Names};
use calicore_viewer::terms::WAITING;

use crate::log::say_once;
use crate::lookup::{CALLPATH, Chains, Labels, address_attribute};
use crate::records::{along_stacks, rows_in_order, waits_in_order};
use crate::stacks::names_of;

/// What samples can differ in: their paths and their address.
type Key = (Vec<NodeId>, Option<u64>);

/// Gives `each` one record a sample under `trace`, and one a row under `aggregate`, with the names that the channel asks for.
pub fn emit(
    recording: &Recording,
    channel: &Channel,
    context: &mut Context,
    region: &mut dyn FnMut(&mut Context, Region) -> Option<NodeId>,
    each: &mut dyn FnMut(&mut Context, &mut RecordBuf) -> io::Result<()>,
) -> io::Result<()> {
    let Some(sampling) = &channel.sampling else { return Ok(()) };
    let frequency = context.attribute("sample.frequency", ValueType::Int, Properties::GLOBAL);
    context.set_global(frequency, i64::from(sampling.settings.frequency).into());
    let sites = Sites::new(recording, channel, sampling.libpfm, context);
    // With events, the time between records is all in theirs.
    let seconds =
        recording.seconds_per_weight().filter(|_| channel.timer.is_some() && channel.events.is_none());
    let nanoseconds = |weight: u64| (weight as f64 * seconds.unwrap_or(0.0) * 1e9).round() as u64;
    let period_ns = 1_000_000_000 / u64::from(sampling.settings.frequency.max(1));
    let mut waits = waits_in_order(recording, channel);
    waits.retain(|&(_, waiting_ns)| !sampling.libpfm && waiting_ns >= period_ns);

    let traces = channel.trace.is_some() || channel.aggregate.is_none();
    let stores = traces.then_some(None).into_iter().chain(channel.aggregate.as_ref().map(Some));
    let mut record = RecordBuf::default();
    for aggregate in stores {
        let address = &context.attr(sites.address).name;
        let by_address =
            aggregate.is_none_or(|aggregate| aggregate.keys.iter().any(|key| **key == **address));
        let metric = |context: &mut Context, name: &str, kind, unit| {
            let attr = context.attribute(
                &format!("{}{name}", aggregate.map_or("", |_| "sum#")),
                kind,
                Properties::METRIC,
            );
            context.set_unit(attr, unit);
            attr
        };
        let count = |context: &mut Context| context.attribute("count", ValueType::UInt, Properties::METRIC);
        let duration = seconds.map(|_| metric(context, "time.duration.ns", ValueType::UInt, "nsec"));
        for (key, Weight { samples, weight }) in sites.rows(context, region, by_address) {
            let (total_ns, records) = (nanoseconds(weight), aggregate.map_or(samples, |_| 1));
            for index in 0..records {
                sites.fill(&mut record, &key);
                let share_ns = total_ns / records + u64::from(index < total_ns % records);
                record.values.extend(duration.map(|attr| (attr, share_ns.into())));
                record.values.extend(aggregate.map(|_| (count(context), samples.into())));
                each(context, &mut record)?;
            }
        }
        for &(open, waiting_ns) in &waits {
            let names =
                by_address.then(|| sites.labels.extend(context, Chains::default(), &Named::label(WAITING)));
            let refs = region(context, open).into_iter().chain(names.unwrap_or_default().nodes());
            let key = (refs.collect(), by_address.then_some(0));
            let waiting = metric(context, "time.waiting", ValueType::Double, "sec");
            let records = aggregate.map_or(waiting_ns / period_ns, |_| 1);
            let seconds = waiting_ns as f64 * 1e-9 / records as f64;
            for _ in 0..records {
                sites.fill(&mut record, &key);
                record.values.extend([(waiting, seconds.into()), (count(context), 0_u64.into())]);
                each(context, &mut record)?;
            }
        }
    }
    Ok(())
}

/// Says where in the code a sample fell.
struct Sites<'a> {
    recording: &'a Recording,
    plan: &'a Channel,
    names: Names,
    address: AttrId,
    labels: Labels,
    /// `libpfm.event_sample_name`.
    event: Option<NodeId>,
    stacks: Option<Stacks>,
}

struct Stacks {
    /// `callpath.address`, if it is recorded.
    attr: Option<AttrId>,
    skip: usize,
    /// For each stack: its return addresses, were it a caller, and its names.
    paths: Vec<(Option<NodeId>, Chains)>,
}

impl<'a> Sites<'a> {
    fn new(recording: &'a Recording, channel: &'a Channel, libpfm: bool, context: &mut Context) -> Self {
        let (name, kind) =
            if libpfm { ("libpfm.ip", ValueType::UInt) } else { ("cali.sampler.pc", ValueType::Addr) };
        let address = address_attribute(context, name, kind, Properties::AS_VALUE);
        let event = libpfm.then(|| {
            let properties = Properties::SCOPE_THREAD | Properties::SKIP_EVENTS;
            let attr = context.attribute("libpfm.event_sample_name", ValueType::Str, properties);
            context.child(None, attr, recording.method.event.as_str().into())
        });
        let labels = Labels::new(context, name, channel.lookup.as_ref(), None);
        let callpath = channel.callpath.map(|callpath| {
            (callpath, Labels::new(context, CALLPATH, channel.lookup.as_ref(), Some(callpath)))
        });
        let is_named = !labels.is_empty() || callpath.is_some_and(|(_, labels)| !labels.is_empty());
        let names = if is_named { names_of(recording) } else { Names::default() };
        names.problems.iter().for_each(|problem| say_once(problem));

        let stacks = callpath.map(|(callpath, labels)| {
            let attr = callpath
                .addresses
                .then(|| address_attribute(context, CALLPATH, ValueType::Addr, Properties::DEFAULT));
            let paths = along_stacks(recording, |(addresses, chains), frame| {
                let returned_to =
                    address_of(recording, frame).map(|address| address + u64::from(address != 0));
                (
                    link(context, addresses, attr, returned_to),
                    labels.extend(context, chains, names.get(frame)),
                )
            });
            Stacks { attr, skip: callpath.skip, paths }
        });
        Self { recording, plan: channel, names, address, labels, event, stacks }
    }

    /// The samples that a record cannot tell apart, added up.
    fn rows(
        &self,
        context: &mut Context,
        region: &mut dyn FnMut(&mut Context, Region) -> Option<NodeId>,
        by_address: bool,
    ) -> BTreeMap<Key, Weight> {
        let mut rows = BTreeMap::<Key, Weight>::new();
        for (open, stack, _, weight) in rows_in_order(self.recording, self.plan) {
            let mut refs: Vec<NodeId> = region(context, open).into_iter().chain(self.event).collect();
            self.add_callpath(context, stack, &mut refs);
            let frame = Some(self.recording.tally.nodes()[stack as usize].1).filter(|_| by_address);
            if let Some(frame) = frame {
                refs.extend(self.labels.extend(context, Chains::default(), self.names.get(frame)).nodes());
            }
            *rows
                .entry((refs, frame.map(|frame| address_of(self.recording, frame).unwrap_or(0))))
                .or_default() += weight;
        }
        rows
    }

    fn add_callpath(&self, context: &mut Context, stack: StackId, refs: &mut Vec<NodeId>) {
        let Some(Stacks { attr, skip, paths }) = &self.stacks else { return };
        let nodes = self.recording.tally.nodes();
        let Some(kept) = std::iter::successors(Some(stack), |&id| nodes[id as usize].0).nth(*skip) else {
            return;
        };
        let (mut addresses, chains) = paths[kept as usize];
        if kept == stack {
            // The innermost frame has not called anything: its address is the sampled one.
            let (caller, frame) = nodes[stack as usize];
            let callers = caller.and_then(|caller| paths[caller as usize].0);
            addresses = link(context, callers, *attr, address_of(self.recording, frame));
        }
        refs.extend(addresses.into_iter().chain(chains.nodes()));
    }

    fn fill(&self, record: &mut RecordBuf, (refs, address): &Key) {
        record.clear();
        record.refs.extend(refs);
        let value = if self.event.is_some() { Value::UInt } else { Value::Addr };
        record.values.extend(address.map(|address| (self.address, value(address))));
    }
}

fn link(
    context: &mut Context,
    parent: Option<NodeId>,
    attr: Option<AttrId>,
    address: Option<u64>,
) -> Option<NodeId> {
    attr.zip(address).map(|(attr, address)| context.child(parent, attr, Value::Addr(address))).or(parent)
}

/// `None` in the kernel and in code without a file, where no address is kept.
fn address_of(recording: &Recording, frame: Frame) -> Option<u64> {
    match frame.place() {
        Place::Code { module, offset } => Some(recording.modules[module].base.wrapping_add(offset)),
        Place::Truncated => Some(0),
        Place::Kernel | Place::Unknown => None,
    }
}
