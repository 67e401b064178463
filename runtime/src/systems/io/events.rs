//! A call as the records that an `io.region` makes. The end has the bytes, and so the time and the bytes are in one record.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use calicore_adapters::io::{Call, Operation, Volume};
use calicore_configs::{Channel, Events, Filter};
use calicore_os::{Discreet, keeping_errno};
use calicore_regions::{Datum, Entry, Step, ThreadRegions};

use super::{Form, interrupted, names};
use crate::record::{known, push_wanted};

/// A style is a sum of these. Without the first, there is only a record for each call that has moved bytes.
const IS_REGION: u8 = 1;
const HAS_INFO: u8 = 2;
const IS_INCLUSIVE: u8 = 4;

/// A bit for each style that a running channel has.
static STYLES: AtomicU8 = AtomicU8::new(0);

pub fn follow<'a>(channels: impl Iterator<Item = &'a Channel>) {
    let styles = channels.flat_map(|channel| Operation::ALL.map(|operation| style(channel, operation)));
    STYLES.store(styles.flatten().fold(0, |bits, style| bits | 1 << style), Relaxed);
}

pub fn begin(thread: &ThreadRegions, operation: Operation, volume: Option<Volume>) {
    if interrupted::is_busy(thread) {
        return;
    }
    for style in styles().filter(|style| style & IS_REGION != 0) {
        let event = (style & HAS_INFO != 0).then(|| event(thread, Step::Begin, operation)).flatten();
        push(thread, style, operation, [names::context(thread, None, volume), event]);
    }
}

#[inline(never)]
pub fn end(thread: &ThreadRegions, call: &Call) {
    let Some(names) = names::get() else { return };
    let metrics = names.metrics.get(call.operation as usize).filter(|_| call.bytes > 0);
    let bytes = metrics.map(|&[attr, _]| Entry { attr, bits: call.bytes });
    for style in styles().filter(|style| style & IS_REGION != 0 || bytes.is_some()) {
        let has = |part: u8| style & part != 0;
        let entries = [
            names::context(thread, call.operation, call.volume),
            has(HAS_INFO).then(|| event(thread, Step::End, call.operation)).flatten(),
            bytes,
            has(IS_REGION).then(|| Entry { attr: known().region_count, bits: 1 }),
            has(IS_INCLUSIVE).then(|| Entry { attr: known().inclusive, bits: call.ticks }),
        ];
        push(thread, style, call.operation, entries);
    }
}

fn styles() -> impl Iterator<Item = u8> {
    let bits = STYLES.load(Relaxed);
    (0..8).filter(move |style| bits & 1 << style != 0)
}

fn style(channel: &Channel, operation: Operation) -> Option<u8> {
    Form::of(channel).filter(|&form| form == Form::Events)?;
    let Some(events) = channel.events.as_ref().filter(|events| takes(events, operation)) else {
        return Some(0);
    };
    let is_inclusive = channel.timer.is_some_and(|timer| timer.inclusive);
    Some(IS_REGION + u8::from(events.info) * HAS_INFO + u8::from(is_inclusive) * IS_INCLUSIVE)
}

fn takes(events: &Events, operation: Operation) -> bool {
    let matches = |filter: &Filter| {
        let _discreet = Discreet::begin();
        filter.matches(operation.name().as_bytes())
    };
    (events.attributes.is_empty() || events.attributes.iter().any(|name| name == "io.region"))
        && (events.level == 0 && events.branches.is_none())
        && events.include.as_ref().is_none_or(matches)
        && !events.exclude.as_ref().is_some_and(matches)
}

fn event(thread: &ThreadRegions, step: Step, operation: Operation) -> Option<Entry> {
    let region = names::get()?.region;
    keeping_errno(|| {
        Some(Entry {
            attr: region.of_event(step)?,
            ..thread.entry(region, Datum::Text(operation.name().as_bytes()))?
        })
    })
}

fn push<const N: usize>(
    thread: &ThreadRegions,
    wanted: u8,
    operation: Operation,
    entries: [Option<Entry>; N],
) {
    let (mut present, mut count) = ([Entry { attr: known().count, bits: 0 }; N], 0);
    for entry in entries.into_iter().flatten() {
        present[count] = entry;
        count += 1;
    }
    push_wanted(thread, |channel| style(channel, operation) == Some(wanted), &present[..count]);
}
