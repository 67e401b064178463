//! The seam between annotations and the channels that record them.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use calicore_profile::Properties;

use crate::lessons::CHANGE;
use crate::timeline::{HEARD, UNHEARD};
use crate::{Entry, Region, ThreadRegions, Transition, process};

/// What an annotation does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Adds a value.
    Begin,
    /// Replaces the innermost value.
    Set,
    /// Removes a value.
    End,
    /// Ends a region that was still open when its thread or process ended.
    Close,
}

/// Hears an annotation before it takes effect, on its thread. One that can be learned comes with its transition.
pub type Listener = fn(&ThreadRegions, Step, Entry, Option<Transition>);

pub(crate) static LISTENER: OnceLock<Listener> = OnceLock::new();

/// Sets the listener, once. It hears each thread until it says otherwise through [`ThreadRegions::attend`].
pub fn set_listener(listener: Listener) {
    LISTENER.get_or_init(|| listener);
}

/// Makes every thread bring its next annotation to the listener.
pub fn alert_threads() {
    crate::timelines().iter().for_each(|(_, timeline)| timeline.alert());
}

impl ThreadRegions {
    /// Whether every annotation goes to the listener.
    #[inline]
    pub fn is_alerted(&self) -> bool {
        self.timeline.gate.load(Relaxed) == HEARD
    }

    /// Makes every transition a new one, so that nothing that was learned holds any more.
    #[inline]
    pub fn note_change(&self) {
        self.changes.set(self.changes.get() + CHANGE);
    }

    /// Stands for the stack and the other context as they are now, but for the numbers of iterations.
    #[inline(always)]
    pub fn standstill(&self) -> Transition {
        self.transition(self.timeline.current(), false, false)
    }

    /// Whether a record that was made with `stacks` stands for all of `transition`'s. Another thread may have moved
    /// the process's stack in between, and a signal handler cannot see a board that is being changed.
    pub fn is_typical(&self, transition: Transition, stacks: [Region; 2]) -> bool {
        let is_at_start = |(node, top): (Region, Option<Region>)| {
            !node.attribute().is(Properties::SCOPE_PROCESS) || top == Some(stacks[1])
        };
        self.sees_boards() && transition.start().is_none_or(is_at_start)
    }

    /// Tells whoever needs it that `node` begins or ends, as the innermost one of its stack.
    #[inline(always)]
    pub(crate) fn announce(&self, node: Region, is_end: bool) {
        if self.timeline.gate.load(Relaxed) == UNHEARD {
            return;
        }
        let transition = match node.attribute().is(Properties::SCOPE_PROCESS) {
            true => self.process_transition(node, is_end),
            false => self.transition(node, false, is_end),
        };
        if !self.time(transition) {
            self.tell(if is_end { Step::End } else { Step::Begin }, node.entry(), Some(transition));
        }
    }

    /// Here the node stands for the process's stack, and this thread's stack is part of the context around it.
    #[inline]
    fn process_transition(&self, node: Region, is_end: bool) -> Transition {
        let own = self.timeline.current();
        if self.beside_process.replace(own) != own {
            self.note_change();
        }
        let changes = self.changes.get() + process::COUNTS.board_changes.load(Relaxed);
        Transition::new(node, false, is_end, changes)
    }

    #[inline(always)]
    pub(crate) fn tell(&self, step: Step, entry: Entry, transition: Option<Transition>) {
        if self.timeline.gate.load(Relaxed) != UNHEARD && !entry.attr.is(Properties::SKIP_EVENTS) {
            match LISTENER.get() {
                Some(listener) => listener(self, step, entry, transition),
                None => self.find_no_listener(),
            }
        }
    }

    #[cold]
    fn find_no_listener(&self) {
        self.timeline.gate.store(UNHEARD, SeqCst);
        // A listener that was set just now has alerted us in vain.
        LISTENER.get().into_iter().for_each(|_| self.timeline.alert());
    }
}
