//! The begins and ends that need nothing but the thread's own state.
//!
//! A transition compares one watched word with its last value, looks at the timeline's gate, and stores
//! one pointer. The gate says whether nobody listens, or meters may time the region by themselves, or the
//! listener has to hear. Nothing here panics, locks or allocates, and only the kernel's clock takes a call.

use std::rc::Rc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use calicore_os::cycles;

use crate::timeline::UNHEARD;
use crate::{Attr, Entry, Meter, Name, Region, ThreadRegions, Transition, clock, process};

/// In a gate: the rest points to [`Meters`], and not to the one [`Meter`], which reads the cycle counter.
const GENERAL: usize = 1;
/// Beside that: they are two, and read the cycle counter.
const TWO: usize = 2;

pub(crate) type Meters = Vec<Rc<Meter>>;

/// Which of a thread's annotations the listener needs to hear.
pub enum Attention {
    /// All that these meters, if there are any, cannot time by themselves.
    Metered(Vec<Rc<Meter>>),
    /// All.
    Full,
}

/// The meters that a piece of code can serve. Each one more makes it longer for all.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// None, or one that reads the cycle counter.
    One,
    /// Just two of those.
    Two,
    /// Any, on either clock.
    All,
}

impl ThreadRegions {
    /// The region that a begin would open, if the thread has opened it here lately.
    #[inline(always)]
    pub fn known_begin(&self, attr: Attr, name: impl Name) -> Option<Region> {
        self.cache.recent_child(self.timeline.current(), attr, name)
    }

    /// The region that an end would close, if that is plainly the innermost one.
    #[inline(always)]
    pub fn known_end(&self, attr: Attr, name: Option<impl Name>) -> Option<Region> {
        let top = self.timeline.current();
        if top.attribute() != attr || top.parent().is_none() {
            return None;
        }
        match name {
            Some(name) if !name.plainly_names(top) => None,
            _ => Some(top),
        }
    }

    /// Does the work of [`Self::move_known`] in the common case, and says whether it did.
    #[inline(always)]
    pub fn move_quickly(&self, region: Region, is_end: bool, reach: Reach) -> bool {
        let timeline = &*self.timeline;
        let Some(next) = (if is_end { region.parent() } else { Some(region) }) else { return false };
        let is_free = self.is_undisturbed(timeline)
            && time(timeline.gate.load(Relaxed), || self.transition(region, false, is_end), reach);
        if is_free {
            timeline.set(next);
        }
        is_free
    }

    /// Does the work of [`Self::begin`] in the common case, and says whether it did. `CALLS` takes in all meters.
    #[inline(always)]
    pub fn begin_quickly<const CALLS: bool>(&self, attr: Attr, name: impl Name) -> bool {
        let reach = if CALLS { Reach::All } else { Reach::One };
        let Some(region) = self.known_begin(attr, name) else { return false };
        self.move_quickly(region, false, reach)
    }

    /// The same for [`Self::end`].
    #[inline(always)]
    pub fn end_quickly<const CALLS: bool>(&self, attr: Attr, name: Option<impl Name>) -> bool {
        let reach = if CALLS { Reach::All } else { Reach::One };
        let Some(region) = self.known_end(attr, name) else { return false };
        self.move_quickly(region, true, reach)
    }

    /// The same for the begin of the iteration `number`, or without one for the end of an iteration.
    #[inline(always)]
    pub fn iterate_quickly(&self, attr: Attr, number: Option<i64>) -> bool {
        let Ok(mut board) = self.board.try_borrow_mut() else { return false };
        let transition = || self.transition(self.timeline.current(), true, number.is_none());
        let may = || time(self.timeline.gate.load(Relaxed), transition, Reach::All);
        let is_done = attr.is_plain_iteration()
            && match number {
                Some(number) => board.push_quickly(Entry { attr, bits: number as u64 }, may),
                None => board.pop_quickly(attr, may),
            };
        if is_done {
            self.note_iteration();
        }
        is_done
    }

    /// Says what the listener needs, until [`alert_threads`](crate::alert_threads). Call it with signals blocked.
    pub fn attend(&self, attention: Attention) {
        let Attention::Metered(meters) = attention else { return self.timeline.alert() };
        let meters = Rc::new(meters);
        let tagged = |tag| Rc::as_ptr(&meters).cast_mut().cast::<()>().map_addr(|address| address | tag);
        let gate = match &meters[..] {
            [] => UNHEARD,
            [meter] if clock::counts_cycles() => Rc::as_ptr(meter).cast_mut().cast(),
            [_, _] if clock::counts_cycles() => tagged(GENERAL | TWO),
            _ => tagged(GENERAL),
        };
        let [latest, _] = self.meters.take();
        self.meters.set([meters, latest]);
        self.timeline.gate.store(gate, SeqCst);
    }

    /// Whether meters, or the lack of a listener, make it needless to tell of `transition`.
    #[inline(always)]
    pub(crate) fn time(&self, transition: Transition) -> bool {
        time(self.timeline.gate.load(Relaxed), || transition, Reach::All)
    }

    /// For a node of this thread's own stack.
    #[inline(always)]
    pub(crate) fn transition(&self, node: Region, is_iteration: bool, is_end: bool) -> Transition {
        let changes = self.changes.get() + process::COUNTS.changes.load(Relaxed);
        Transition::new(node, is_iteration, is_end, changes)
    }
}

/// Does all that the listener would, if nobody listens or the meters have learned this transition.
/// `gate` is that of the calling thread.
#[inline(always)]
fn time(gate: *mut (), transition: impl FnOnce() -> Transition, reach: Reach) -> bool {
    if reach != Reach::Two && gate.addr() & GENERAL == 0 {
        // SAFETY: this is null, or `attend` stored it and `meters` keeps what it points to alive.
        let Some(meter) = (unsafe { gate.cast::<Meter>().as_ref() }) else { return true };
        let Some(row) = meter.lesson(transition()) else { return false };
        if let Some(row) = row {
            meter.time(row, cycles());
        }
        return true;
    }
    let meters = gate.map_addr(|address| address & !(GENERAL | TWO)).cast::<Meters>();
    if reach != Reach::One && gate.addr() & TWO != 0 {
        // SAFETY: as above, and `attend` has counted them.
        let [first, second] = unsafe { &*(*meters).as_ptr().cast::<[Rc<Meter>; 2]>() };
        return time_two(first, second, transition());
    }
    // SAFETY: as above.
    reach == Reach::All && unsafe { meters.as_ref() }.is_some_and(|meters| time_all(meters, transition()))
}

#[inline(always)]
fn time_two(first: &Meter, second: &Meter, transition: Transition) -> bool {
    let Some(first_row) = first.lesson(transition) else { return false };
    let Some(second_row) = second.lesson(transition) else { return false };
    let now = cycles();
    if let Some(row) = first_row {
        first.time(row, now);
    }
    if let Some(row) = second_row {
        second.time(row, now);
    }
    true
}

#[inline(never)]
fn time_all(meters: &[Rc<Meter>], transition: Transition) -> bool {
    let is_known = meters.iter().all(|meter| meter.lesson(transition).is_some());
    if is_known {
        let mut now = None;
        for meter in meters {
            if let Some(Some(row)) = meter.lesson(transition) {
                meter.time(row, *now.get_or_insert_with(clock::ticks));
            }
        }
    }
    is_known
}
