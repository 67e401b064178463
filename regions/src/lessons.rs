//! What a thread has learned to do at begins and ends that it has seen before.

use std::cell::Cell;

use crate::slots::Slots;
use crate::{MAX_REGIONS, Node, Region};

/// What one change of the context adds to its count, which stands above the other parts of a [`Transition`].
pub(crate) const CHANGE: u64 = 1 << 23;
const IS_END: u64 = 1;
const IS_ITERATION: u64 = 2;

const FIRST_SLOTS: usize = 1024;
/// Other threads' nodes may leave wide gaps between this one's, which must not cost it memory without bound.
const MOST_SLOTS_PER_LESSON: usize = 32;

/// A begin or an end, with all of the context that decides its record, but for the numbers of iterations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Transition(pub(crate) u64);

impl Transition {
    /// Of `node`, or of an iteration inside it. `changes` counts those of the context around the stack, from one.
    #[inline(always)]
    pub(crate) fn new(node: Region, is_iteration: bool, is_end: bool, changes: u64) -> Self {
        const { assert!(4 * (2 * MAX_REGIONS as u64 + 2) <= CHANGE) };
        let kind = u64::from(is_iteration) * IS_ITERATION + u64::from(is_end) * IS_END;
        Self(changes + u64::from(node.index()) * 4 + kind)
    }

    /// The part that stays when the context around the stack changes.
    #[inline(always)]
    pub fn place(self) -> u64 {
        self.0 % CHANGE
    }

    /// Its node, and the innermost one of that stack before it. `None` for an iteration.
    pub(crate) fn start(self) -> Option<(Region, Option<Region>)> {
        let node = Node::with_index(self.place() / 4).filter(|_| self.0 & IS_ITERATION == 0)?;
        Some((node, if self.0 & IS_END == 0 { node.parent() } else { Some(node) }))
    }
}

/// A `T` for each transition. It grows until the transitions of a thread have a slot each, and forgets only past that.
pub struct Lessons<T> {
    slots: Slots<(u64, T)>,
    /// How many have been in use.
    used: Cell<usize>,
}

impl<T: Copy + Default> Default for Lessons<T> {
    fn default() -> Self {
        Self { slots: Slots::new(FIRST_SLOTS, (0, T::default())), used: Cell::new(0) }
    }
}

impl<T: Copy> Lessons<T> {
    /// What was learned of `transition`.
    #[inline(always)]
    pub fn get(&self, transition: Transition) -> Option<T> {
        let (known, lesson) = self.slots.at(transition.0 as usize).get();
        (known == transition.0).then_some(lesson)
    }

    /// Replaces that.
    pub fn learn(&self, transition: Transition, lesson: T) {
        let place = transition.place() as usize;
        let (known, _) = self.slots.at(place).get();
        let rival = Transition(known).place() as usize;
        // Growing leaves copies in slots that are not theirs.
        if known == 0 || !(rival ^ place).is_multiple_of(self.slots.len()) {
            self.used.set(self.used.get() + 1);
        } else if rival != place {
            let enough = 2 << (rival ^ place).trailing_zeros();
            if enough <= MOST_SLOTS_PER_LESSON * self.used.get() {
                self.slots.grow(enough);
                self.used.set(self.used.get() + 1);
            }
        }
        self.slots.at(place).set((transition.0, lesson));
    }
}

#[test]
fn many_transitions_keep_their_lessons_and_distant_ones_take_no_memory() {
    let of = |node: u64, changes: u64| Transition(changes * CHANGE + 4 * node);
    let lessons = Lessons::default();
    (0..5000).for_each(|node| lessons.learn(of(node, 1), node));
    assert!(
        (0..5000).all(|node| lessons.get(of(node, 1)) == Some(node) && lessons.get(of(node, 2)).is_none())
    );

    let sparse = Lessons::default();
    (0..4).for_each(|step| sparse.learn(of(step << 18, 1), step));
    assert_eq!((sparse.slots.len(), sparse.get(of(3 << 18, 1))), (FIRST_SLOTS, Some(3)));
}
