//! The begins and ends that need nothing but the thread's own state.
//!
//! A transition compares one watched word with its last value, looks at the timeline's gate, and stores
//! one pointer. The gate says whether nobody listens, or meters may time the region by themselves, or the
//! listener has to hear. Nothing here panics, locks or allocates, and without `CALLS` nothing makes a call.

use std::rc::Rc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use calicore_profile::{Properties, ValueType};

use crate::listener::LISTENER;
use crate::timeline::{HEARD, UNHEARD};
use crate::{Attr, Entry, Meter, Name, Node, Region, Step, ThreadRegions, Transition, arch, clock, process};

/// In a gate: the rest points to [`Meters`], and not to the one [`Meter`], which reads the cycle counter.
const GENERAL: usize = 1;

pub(crate) type Meters = Vec<Rc<Meter>>;

/// Which of a thread's annotations the listener needs to hear.
pub enum Attention {
    /// All that these meters, if there are any, cannot time by themselves.
    Metered(Vec<Rc<Meter>>),
    /// All.
    Full,
}

impl ThreadRegions {
    /// Does the work of [`Self::begin`] in the common case, and says whether it did.
    #[inline(always)]
    pub fn begin_quickly<const CALLS: bool>(&self, attr: Attr, name: impl Name) -> bool {
        match self.cache.recent_child(self.timeline.current(), attr, name) {
            Some(next) => self.move_quickly::<CALLS>(next, next, false),
            None => false,
        }
    }

    /// Does the work of [`Self::end`] in the common case, and says whether it did.
    #[inline(always)]
    pub fn end_quickly<const CALLS: bool>(&self, attr: Attr, name: Option<impl Name>) -> bool {
        let top = self.timeline.current();
        let matches = top.attribute() == attr
            && match name {
                Some(name) => name.plainly_names(top),
                None => true,
            };
        match top.parent() {
            Some(next) if matches => self.move_quickly::<CALLS>(top, next, true),
            _ => false,
        }
    }

    /// The same for the begin of the iteration `number`, or without one for the end of an iteration.
    #[inline(always)]
    pub fn iterate_quickly(&self, attr: Attr, number: Option<i64>) -> bool {
        let Ok(mut board) = self.board.try_borrow_mut() else { return false };
        let time = || self.time_quickly::<true>(self.timeline.current(), true, number.is_none());
        is_plain_iteration(attr)
            && match number {
                Some(number) => board.push_quickly(Entry { attr, bits: number as u64 }, time),
                None => board.pop_quickly(attr, time),
            }
    }

    #[inline(always)]
    fn move_quickly<const CALLS: bool>(&self, changed: Region, next: Region, is_end: bool) -> bool {
        let timeline = &*self.timeline;
        let is_free = self.is_undisturbed() && self.time_quickly::<CALLS>(changed, false, is_end);
        if is_free {
            timeline.set(next);
        }
        is_free
    }

    /// Does all that the listener would, if nobody listens or the meters have learned this transition.
    #[inline(always)]
    fn time_quickly<const CALLS: bool>(&self, node: Region, is_iteration: bool, is_end: bool) -> bool {
        let gate = self.timeline.gate.load(Relaxed);
        if gate == UNHEARD {
            return true;
        }
        let transition = Transition::new(node, is_iteration, is_end, self.all_changes());
        if gate.addr() & GENERAL != 0 {
            let meters = gate.map_addr(|address| address & !GENERAL).cast::<Meters>();
            // SAFETY: this is null, or `attend` stored it and `meters` keeps what it points to alive.
            return CALLS && unsafe { meters.as_ref() }.is_some_and(|meters| time_all(meters, transition));
        }
        // SAFETY: as above.
        let meter = unsafe { &*gate.cast::<Meter>() };
        let Some(row) = meter.lesson(transition) else { return false };
        if let Some(row) = row {
            meter.time(row, arch::cycles());
        }
        true
    }

    /// Says what the listener needs, until [`alert_threads`](crate::alert_threads). Call it with signals blocked.
    pub fn attend(&self, attention: Attention) {
        let Attention::Metered(meters) = attention else { return self.timeline.alert() };
        let meters = Rc::new(meters);
        let gate = match &meters[..] {
            [] => UNHEARD,
            [meter] if clock::counts_cycles() => Rc::as_ptr(meter).cast_mut().cast(),
            _ => Rc::as_ptr(&meters).cast_mut().cast::<()>().map_addr(|address| address | GENERAL),
        };
        let [latest, _] = self.meters.take();
        self.meters.set([meters, latest]);
        self.timeline.gate.store(gate, SeqCst);
    }

    /// Whether every annotation goes to the listener.
    #[inline]
    pub fn is_alerted(&self) -> bool {
        self.timeline.gate.load(Relaxed) == HEARD
    }

    /// The annotation that the listener is hearing, if it is one that a [`Meter`] can repeat.
    /// Ask before [`describe`](Self::describe).
    #[inline]
    pub fn transition(&self, step: Step, entry: Entry) -> Option<Transition> {
        let (attr, top) = (entry.attr, self.timeline.current());
        let node = match step {
            _ if attr.is(Properties::SCOPE_PROCESS) => return None,
            Step::Begin | Step::End if is_plain_iteration(attr) => top,
            Step::Begin if attr.is_stacked() && attr.is_text() => Node::with_index(entry.bits)?,
            Step::End if top.entry() == entry => top,
            _ => return None,
        };
        Some(Transition::new(node, !attr.is_stacked(), step == Step::End, self.all_changes()))
    }

    /// A word that is the same only while the stack and the other context, but for iteration numbers, are.
    #[inline]
    pub fn context_word(&self) -> u64 {
        Transition::new(self.timeline.current(), false, false, self.all_changes()).0
    }

    /// Makes meters forget what they have learned.
    #[inline]
    pub fn note_change(&self) {
        self.changes.set(self.changes.get() + 1);
    }

    #[inline(always)]
    fn all_changes(&self) -> u64 {
        self.changes.get() + process::COUNTS.changes.load(Relaxed)
    }

    #[inline]
    pub(crate) fn tell(&self, step: Step, entry: Entry) {
        if self.timeline.gate.load(Relaxed) != UNHEARD && !entry.attr.is(Properties::SKIP_EVENTS) {
            match LISTENER.get() {
                Some(listener) => listener(self, step, entry),
                None => {
                    self.timeline.gate.store(UNHEARD, SeqCst);
                    // A listener that was set just now has alerted us in vain.
                    LISTENER.get().into_iter().for_each(|_| self.timeline.alert());
                }
            }
        }
    }
}

#[inline(never)]
fn time_all(meters: &[Rc<Meter>], transition: Transition) -> bool {
    let is_known = meters.iter().all(|meter| meter.lesson(transition).is_some());
    if is_known {
        let now = clock::ticks();
        for meter in meters {
            if let Some(Some(row)) = meter.lesson(transition) {
                meter.time(row, now);
            }
        }
    }
    is_known
}

/// Whether `attr` is like those that the loop macros make, so that a meter need not tell it from them.
#[inline(always)]
pub(crate) fn is_plain_iteration(attr: Attr) -> bool {
    let properties = Properties::AS_VALUE | Properties::SCOPE_THREAD;
    attr.is_iteration() && attr.value_type() == ValueType::Int && attr.properties() == properties.bits()
}
