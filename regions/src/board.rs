//! The values that do not nest with regions: numbers, globals, and what is set by name.
//!
//! They enter the tree only when a record needs them, so a number that changes in every step
//! costs no memory while nothing is measured.

use calicore_os::Discreet;
use calicore_profile::Properties;

use crate::cache::Cache;
use crate::{Attr, Entry, Fault, MAX_DEPTH, Node, Region, Step, fault};

/// Says whether a record needs an attribute.
pub type Wanted<'a> = &'a dyn Fn(Attr) -> bool;

/// Each iteration writes one, so it shares no cache line with what other threads read.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Line(Entry);

#[derive(Default)]
pub(crate) struct Board {
    /// Oldest first. An attribute that is stored as a value has at most one.
    entries: Vec<Line>,
    /// The path of those that are not stored as values, if it is up to date.
    path: Option<Region>,
}

impl Board {
    pub const fn new() -> Self {
        Self { entries: Vec::new(), path: None }
    }

    #[inline]
    pub fn get(&self, attr: Attr) -> Option<Entry> {
        self.entries().rev().find(|entry| entry.attr == attr)
    }

    #[inline(always)]
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = Entry> + Clone {
        self.entries.iter().map(|line| line.0)
    }

    #[inline]
    pub fn apply(&mut self, step: Step, entry: Entry) {
        let is_value = entry.attr.is(Properties::AS_VALUE);
        if !is_value {
            self.path = None;
        }
        let replaces = step != Step::Begin || is_value;
        match (self.entries.iter().rposition(|old| old.0.attr == entry.attr).filter(|_| replaces), step) {
            (Some(index), Step::End | Step::Close) => _ = self.entries.remove(index),
            // What changes moves to the end, so that it makes no new nodes of the rest.
            (Some(index), _) => {
                self.entries.remove(index);
                self.entries.push(Line(entry));
            }
            (None, Step::End | Step::Close) => {}
            (None, _) if self.entries.len() >= MAX_DEPTH => fault::report(&Fault::TooDeep(entry)),
            (None, _) => {
                let _discreet = (self.entries.len() == self.entries.capacity()).then(Discreet::begin);
                self.entries.push(Line(entry));
            }
        }
    }

    /// Adds the first value of an attribute that is stored as a value, if there is room and `may` agrees.
    #[inline(always)]
    pub fn push_quickly(&mut self, entry: Entry, may: impl FnOnce() -> bool) -> bool {
        let pushes = self.entries.len() < self.entries.capacity() && self.get(entry.attr).is_none() && may();
        if pushes {
            self.entries.push(Line(entry));
        }
        pushes
    }

    /// Removes that value, if it is the newest entry and `may` agrees.
    #[inline(always)]
    pub fn pop_quickly(&mut self, attr: Attr, may: impl FnOnce() -> bool) -> bool {
        self.entries.pop_if(|newest| newest.0.attr == attr && may()).is_some()
    }

    pub fn copy_from(&mut self, other: &Self) {
        let _discreet = (self.entries.capacity() < other.entries.len()).then(Discreet::begin);
        self.entries.clone_from(&other.entries);
        self.path = None;
    }

    /// Adds what a record holds of the board.
    #[inline]
    pub fn describe(&mut self, cache: &Cache, wanted: Option<Wanted<'_>>, record: &mut Vec<Entry>) {
        if self.entries.is_empty() {
            return;
        }
        let is_shown = |entry: &Entry| {
            !entry.attr.is(Properties::HIDDEN) && wanted.is_none_or(|wanted| wanted(entry.attr))
        };
        let shown = self.entries.iter().map(|line| line.0).filter(is_shown);
        let intern = || {
            let in_tree = shown.clone().filter(|entry| !entry.attr.is(Properties::AS_VALUE));
            in_tree.fold(Node::root(), |parent, entry| cache.child_of(parent, entry).unwrap_or(parent))
        };
        let path = if wanted.is_some() { intern() } else { *self.path.get_or_insert_with(intern) };
        record.extend(path.parent().map(|_| Entry::path(path)));
        record.extend(shown.filter(|entry| entry.attr.is(Properties::AS_VALUE)));
    }
}
