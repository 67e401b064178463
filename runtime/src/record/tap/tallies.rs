//! Amounts that come too often for a whole record each, such as the bytes of a write.

use std::ptr::NonNull;
use std::sync::Arc;

use calicore_os::{Discreet, keeping_errno};
use calicore_regions::{Entry, Row, ThreadRegions, Transition, clock};
use foldhash::HashMap;

use super::Tap;
use super::store::Record;
use crate::record::trace::Form;

/// Past so many places and kinds, a thread starts to learn them anew.
const MOST_RECENT: usize = 1 << 16;
const LATEST: usize = 64;

/// What has happened on a thread, apart from where.
#[derive(Clone, Copy)]
pub struct Tally<'a> {
    /// Equal for equal `context` and equal attributes of `metrics`, and apart from that of other systems.
    pub kind: u64,
    /// Added to the thread's context.
    pub context: &'a [Entry],
    pub metrics: &'a [Entry],
}

/// Where tallies have gone: one for each kind in each region, with the context that it last had there.
pub struct Recent {
    /// Contexts and kinds of `places` that have only a row. The store's meter keeps each row.
    latest: Box<[Option<Latest>; LATEST]>,
    places: HashMap<u128, Place>,
    /// The thread's count at the last tally, for a channel whose keys may be iterations.
    iteration_changes: u64,
}

type Latest = (Transition, u64, NonNull<Row>);

impl Default for Recent {
    fn default() -> Self {
        Self { latest: Box::new([None; LATEST]), places: HashMap::default(), iteration_changes: 0 }
    }
}

struct Place {
    context: Transition,
    /// One for each that the channel has.
    row: Option<Arc<Row>>,
    form: Option<Form>,
}

impl Recent {
    #[inline(always)]
    fn find(&self, context: Transition, kind: u64) -> Option<&Place> {
        self.places.get(&key(context, kind)).filter(|place| place.context == context)
    }

    fn learn(&mut self, kind: u64, place: Place) {
        let key = key(place.context, kind);
        if let Some(known) = self.places.get_mut(&key) {
            *known = place;
            return;
        }
        let _discreet = Discreet::begin();
        if self.places.len() >= MOST_RECENT {
            self.places.clear();
        }
        self.places.insert(key, place);
    }
}

#[inline(always)]
fn slot(context: Transition, kind: u64) -> usize {
    ((context.place() << 20 ^ kind).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - LATEST.ilog2()))
        as usize
}

#[inline(always)]
fn key(context: Transition, kind: u64) -> u128 {
    u128::from(context.place()) << 64 | u128::from(kind)
}

impl Tap {
    /// Adds to a row, or to the trace, and leaves the time since the last record to the next.
    #[inline(always)]
    pub fn tally(&mut self, thread: &ThreadRegions, tally: Tally<'_>) {
        if let Some(row) = self.latest_row(thread.standstill(), tally.kind) {
            // SAFETY: the store's meter never lets a row go.
            return unsafe { row.as_ref() }.add_untimed(tally.metrics);
        }
        self.tally_slowly(thread, tally);
    }

    /// The row of such tallies, if they have come lately and go to nothing else.
    #[inline(always)]
    pub fn latest_row(&self, context: Transition, kind: u64) -> Option<NonNull<Row>> {
        let (known, its_kind, row) = self.store.as_ref()?.recent.latest[slot(context, kind)]?;
        (known == context && its_kind == kind).then_some(row)
    }

    #[inline(never)]
    fn tally_slowly(&mut self, thread: &ThreadRegions, tally: Tally<'_>) {
        let Some(store) = &mut self.store else { return };
        let changes = thread.iteration_changes();
        if self.keys_iterations && std::mem::replace(&mut store.recent.iteration_changes, changes) != changes
        {
            thread.note_change();
        }
        let (context, born_ticks) = (thread.standstill(), store.born_ticks);
        let times = || (clock::ticks().saturating_sub(born_ticks), 0);
        if let Some(place) = store.recent.find(context, tally.kind)
            && store
                .tracer
                .as_mut()
                .zip(place.form)
                .is_none_or(|(tracer, form)| tracer.repeat(thread, form, tally.metrics, times))
        {
            let Some(row) = place.row.as_deref() else { return };
            row.add_untimed(tally.metrics);
            if place.form.is_none() && !self.keys_iterations {
                store.recent.latest[slot(context, tally.kind)] =
                    Some((context, tally.kind, NonNull::from(row)));
            }
            return;
        }
        keeping_errno(|| self.tally_anew(thread, tally, context));
    }

    fn tally_anew(&mut self, thread: &ThreadRegions, tally: Tally<'_>, context: Transition) {
        let stacks = self.describe(thread);
        self.record.extend_from_slice(tally.context);
        self.identify(thread);
        let (Some(store), plan) = (&mut self.store, &self.feed.spec.plan) else { return };
        let record = Record { shared: &self.record, amounts: tally.metrics };
        let row = plan.aggregate.as_ref().and_then(|aggregate| store.add_untimed(aggregate, record));
        let form = plan.trace.and_then(|_| {
            store.trace_as_form(
                &self.feed,
                thread,
                record,
                (clock::ticks().saturating_sub(store.born_ticks), 0),
            )
        });
        let is_whole = row.is_some() == plan.aggregate.is_some() && form.is_some() == plan.trace.is_some();
        if is_whole && plan.callpath.is_none() && thread.is_typical(context, stacks) {
            store.recent.learn(tally.kind, Place { context, row, form });
        }
    }
}
