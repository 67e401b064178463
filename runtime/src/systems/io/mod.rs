//! Reads and writes as rows and records.
//!
//! A call is not put on the thread's stack, so other channels never see it, and one that does not return leaves nothing open.

mod events;
mod interrupted;
mod names;
mod totals;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};

use calicore_adapters::hooks;
use calicore_adapters::io::{self, Call, Detail, Observer, Operation, Volume};
use calicore_configs::Channel;
use calicore_configs::systems::io::Io as Plan;
use calicore_profile::Context;
use calicore_regions::{Entry, Node, REGION, ThreadRegions, annotated, clock, with_new_thread, with_thread};

use super::{Rider, System};
use crate::entry::guarded;
use crate::log::{say_for_host, say_once};
use crate::record::{self, Contents, Feed, Tally};

/// A call this long is worth a new look at the clock's rate.
const LONG_TICKS: u64 = 1 << 20;

/// A bit for each [`Form`] that a running channel has.
static FORMS: AtomicU8 = AtomicU8::new(0);
static IS_INSTALLED: AtomicBool = AtomicBool::new(false);
/// The bits of a floating-point number.
static NS_PER_TICK: AtomicU64 = AtomicU64::new(0);

/// How a channel keeps calls.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    /// As bytes in a row.
    Bytes,
    /// As bytes and time in a row.
    Rates,
    /// In the next record of a loop.
    Totals,
    Events,
}

impl Form {
    #[inline(always)]
    fn of(channel: &Channel) -> Option<Self> {
        Some(match channel.systems.io? {
            Plan::Events => Self::Events,
            _ if channel.events.is_none() && channel.loop_monitor.is_some() => Self::Totals,
            Plan::Bytes => Self::Bytes,
            Plan::Rates => Self::Rates,
        })
    }

    #[inline(always)]
    fn is_among(self, forms: u8) -> bool {
        forms & 1 << self as u8 != 0
    }
}

pub(super) struct Io;

impl System for Io {
    fn follow(&self, started: &[&Feed], is_forked: bool) {
        let channels = || started.iter().map(|feed| &feed.spec.plan);
        let detail = channels().filter_map(|channel| channel.systems.io).map(|plan| match plan {
            Plan::Bytes => Detail::Bytes,
            Plan::Rates => Detail::Durations,
            Plan::Events => Detail::Events,
        });
        let detail = detail.max();
        if detail.is_some() && !IS_INSTALLED.load(Relaxed) {
            install(is_forked);
        }
        if IS_INSTALLED.load(Relaxed) {
            io::follow_fork();
            NS_PER_TICK.store(clock::ns_per_tick().to_bits(), Relaxed);
            events::follow(channels());
            FORMS
                .store(channels().filter_map(Form::of).fold(0, |bits, form| bits | 1 << form as u8), Relaxed);
            io::listen(detail.unwrap_or(Detail::Nothing));
        }
    }

    fn rider(&self, feed: &Feed) -> Option<Box<dyn Rider>> {
        let plan = &feed.spec.plan;
        if Form::of(plan) != Some(Form::Totals) || !IS_INSTALLED.load(Relaxed) {
            return None;
        }
        Some(Box::new(totals::Since::now(plan.systems.io == Some(Plan::Rates))))
    }

    fn complete(&self, feed: &Feed, contents: &mut Contents, _: &mut Context, is_outside: bool) {
        if feed.spec.plan.systems.io.is_some() && !annotated() {
            // Reports leave out what is in no region, which here would be everything.
            let has_bytes = |entry: &Entry| entry.attr.name().to_bytes().starts_with(b"sum#io.bytes.");
            let rows = contents.rows.iter_mut().filter(|row| row.iter().any(has_bytes));
            rows.for_each(|row| row.insert(0, Entry { attr: &REGION, ..Entry::path(Node::root()) }));
        }
        if feed.spec.plan.systems.io.is_some() && !is_outside && interrupted::owed_bytes() > 0 {
            say_once(&format!(
                "{} bytes that signal handlers wrote in the middle of a measurement are not counted\n\
                 help: they count with their thread's next read or write",
                interrupted::owed_bytes()
            ));
        }
    }
}

fn install(is_forked: bool) {
    if is_forked {
        return say_for_host(
            "reads and writes are not counted, because the first channel that asks for them starts after a fork\n\
             help: start it before the fork",
        );
    }
    if names::create() {
        interrupted::prepare();
        io::install(&Io).iter().for_each(|message| say_for_host(message));
        IS_INSTALLED.store(hooks::are_allowed(), Relaxed);
    }
}

impl Observer for Io {
    fn begin(&self, operation: Operation, volume: Option<Volume>) {
        on_thread(|thread| events::begin(thread, operation, volume));
    }

    fn end(&self, call: &Call) {
        let is_usual = (call.bytes > 0) & (call.ticks < LONG_TICKS) & (interrupted::owed_bytes() == 0);
        let repeat = |thread: &ThreadRegions| {
            record::take_shortcut(
                thread,
                shortcut(call, FORMS.load(Relaxed)),
                [call.bytes, nanoseconds(call.ticks)],
            )
        };
        if !(is_usual && with_thread(repeat) == Some(true)) {
            end_slowly(call);
        }
    }
}

#[cold]
#[inline(never)]
fn end_slowly(call: &Call) {
    on_thread(|thread| {
        if interrupted::is_busy(thread) {
            return interrupted::put_off(call);
        }
        keep(thread, call);
        if interrupted::owed_bytes() > 0 {
            interrupted::catch_up(&|call| keep(thread, call));
        }
    });
}

/// The key of calls like this one.
#[inline(always)]
fn shortcut(call: &Call, forms: u8) -> u64 {
    let volume = call.volume.map_or(io::MAX_VOLUMES, Volume::index) as u64;
    u64::from(forms) << 48 | (3 * volume + call.operation as u64)
}

/// Unlike an annotation, this leaves the variables open.
#[inline(always)]
fn on_thread(work: impl Fn(&ThreadRegions)) {
    guarded(|| with_thread(&work).unwrap_or_else(|| with_new_thread(|| (), &work)));
}

fn keep(thread: &ThreadRegions, call: &Call) {
    let forms = FORMS.load(Relaxed);
    if Form::Events.is_among(forms) {
        events::end(thread, call);
    }
    // A write of no bytes is an `fsync`, whose time is part of the writes'.
    if call.bytes == 0 && call.operation != Operation::Write {
        return;
    }
    let Some((names, context)) = names::get().zip(names::context(thread, call.operation, call.volume)) else {
        return;
    };
    let [bytes, duration] = names.metrics[call.operation as usize];
    let metrics =
        [Entry { attr: bytes, bits: call.bytes }, Entry { attr: duration, bits: nanoseconds(call.ticks) }];
    let tally = |form: Form, metrics| {
        let tally =
            Tally { kind: 1 << 56 | (form as u64) << 48 | context.bits, context: &[context], metrics };
        let wants = |channel: &Channel| Form::of(channel) == Some(form);
        if record::tally(thread, wants, tally) && forms == 1 << form as u8 {
            record::learn_shortcut(thread, wants, tally.kind, shortcut(call, forms));
        }
    };
    if Form::Bytes.is_among(forms) && call.bytes > 0 {
        tally(Form::Bytes, &metrics[..1]);
    }
    if Form::Rates.is_among(forms) {
        tally(Form::Rates, &metrics);
    }
    if Form::Totals.is_among(forms) {
        totals::add(call.operation, metrics.map(|metric| metric.bits));
    }
}

#[inline(always)]
fn nanoseconds(ticks: u64) -> u64 {
    let rate =
        if ticks < LONG_TICKS { f64::from_bits(NS_PER_TICK.load(Relaxed)) } else { clock::ns_per_tick() };
    (ticks as i64 as f64 * rate + 0.5) as i64 as u64
}
