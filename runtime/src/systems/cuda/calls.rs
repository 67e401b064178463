//! What CUPTI tells: calls become regions, events become records, and launches and their work go to the book.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use calicore_adapters::cuda::{Api, Call, Cupti, Delivery, Event, Observer};
use calicore_configs::Channel;
use calicore_configs::systems::cuda::Cuda as Plan;
use calicore_os::Discreet;
use calicore_profile::Properties;
use calicore_regions::{Attr, Datum, Entry, Ignored, ThreadRegions, with_new_thread, with_thread};

use super::book::{Book, with_book};
use super::names::names;
use super::{IS_FORKED, plan};
use crate::entry::{discreetly, guarded};
use crate::log::{say_for_host, say_once};
use crate::record::{self, Tap};

/// How many records are settled before a launch may have the lock.
const BATCH: usize = 256;

/// What some running channel asks for. The calls are by `Api`.
static WANTS_CALLS: [AtomicBool; 2] = [const { AtomicBool::new(false) }; 2];

pub fn follow(plans: &[Plan]) {
    WANTS_CALLS[Api::Runtime as usize].store(plans.iter().any(|plan| plan.runtime), Relaxed);
    WANTS_CALLS[Api::Driver as usize].store(plans.iter().any(|plan| plan.driver), Relaxed);
}

pub struct Listener;

impl Observer for Listener {
    fn begin(&self, call: &Call<'_>) {
        let is_region = WANTS_CALLS[call.api as usize].load(Relaxed);
        let Some(names) = names().filter(|_| is_region || call.launch.is_some()) else { return };
        on_thread(|thread| {
            if is_region {
                if let Some(symbol) = call.symbol.filter(|symbol| !symbol.is_empty()) {
                    let name = in_book(|book| book.kernel(symbol)).flatten();
                    thread.begin_value(names.symbol, name.map_or(Datum::Text(symbol), |name| name.datum()));
                }
                let attr = names.calls[call.api as usize];
                if !thread.begin_quickly::<true>(attr, call.name) {
                    thread.begin(attr, call.name);
                }
            }
            if let Some(number) = call.launch {
                // The runtime's call of the driver has the same number, and unless it is a region the same context.
                static LAST: AtomicU64 = AtomicU64::new(u64::MAX);
                if LAST.swap(number, Relaxed) != number || is_region {
                    note_launch(thread, number);
                }
            }
        });
    }

    fn end(&self, call: &Call<'_>) {
        let Some(names) = names() else { return };
        let attr = names.calls[call.api as usize];
        let end = |thread: &ThreadRegions| {
            if thread.get(attr).is_some_and(|open| open.datum() == Datum::Text(call.name)) {
                if !thread.end_quickly::<true>(attr, None::<u32>) {
                    thread.end(attr, None::<u32>);
                }
                if call.symbol.is_some() && thread.get(names.symbol).is_some() {
                    thread.end(names.symbol, None::<u32>);
                }
            }
        };
        guarded(|| with_thread(end));
    }

    fn event(&self, event: &Event) {
        let Some(names) = names() else { return };
        // A record of a time series would flush CUPTI, which this callback must not.
        let wants = |channel: &Channel| {
            channel.timeseries.is_none()
                && if event.is_sync { plan(channel).syncs } else { plan(channel).resources }
        };
        on_thread(|thread| {
            let attr = if event.is_sync { names.sync } else { names.resource };
            let Some(name) = thread.entry(attr, Datum::Text(event.name.as_bytes())) else { return };
            let (mut info, mut length) = ([name; 4], 1);
            for (attr, id) in [names.device, names.context, names.stream].into_iter().zip(event.ids) {
                if let Some(id) = id {
                    (info[length], length) = (Entry { attr, bits: id.into() }, length + 1);
                }
            }
            record::push_wanted(thread, wants, &info[..length]);
        });
    }

    fn deliver(&self, delivery: &Delivery<'_>) {
        with_book(|book| book.add_devices_and_losses(delivery));
        for batch in delivery.work.chunks(BATCH) {
            with_book(|book| batch.iter().for_each(|work| book.add_work(work)));
        }
    }

    fn complain(&self, message: &str) {
        say_for_host(&format!("CUDA is measured only in part: {message}"));
    }

    fn aside(&self, work: &mut dyn FnMut()) {
        discreetly(work);
    }
}

/// As for MPI's calls, the thread gets its state and the variables stay open.
fn on_thread(work: impl FnOnce(&ThreadRegions)) {
    guarded(|| with_new_thread(|| (), work));
}

/// `None` in a forked child, where another thread of the parent may have held the lock.
fn in_book<T>(work: impl FnOnce(&mut Book) -> T) -> Option<T> {
    if IS_FORKED.load(Relaxed) { None } else { discreetly(|| with_book(work))? }
}

fn note_launch(thread: &ThreadRegions, number: u64) {
    let _discreet = Discreet::begin();
    if IS_FORKED.load(Relaxed) {
        return say_once(super::IN_CHILD);
    }
    let mut contexts = Vec::new();
    let wants = |channel: &Channel| plan(channel).takes_work();
    let keep = |tap: &mut Tap| {
        let mut context = tap.context(thread).to_vec();
        if tap.narrow(&mut context) {
            context.retain(|entry| passes_on(tap.plan(), entry.attr));
            contexts.push((tap.id(), context));
        }
    };
    if record::with_running(thread, wants, keep) {
        let is_late = matches!(Cupti::started(), Some(Ok(cupti)) if cupti.is_closed());
        let _ignored = Ignored::begin();
        with_book(|book| book.launch(number, &mut contexts, is_late));
    }
}

/// Whether work gets this part of its launch's context. A metric there is the host's.
fn passes_on(channel: &Channel, attr: Attr) -> bool {
    let is_key = |key: &String| key.as_bytes() == attr.name().to_bytes();
    !attr.is(Properties::AS_VALUE)
        || (channel.trace.is_some() && !attr.is(Properties::AGGREGATABLE))
        || channel.aggregate.as_ref().is_some_and(|sums| sums.keys.iter().any(is_key))
}
