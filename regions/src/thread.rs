//! One thread's begins and ends.
//!
//! Only the owning thread uses this state. A transition compares one watched word
//! with its last value and stores one pointer; the rest is on cold paths.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use crate::cache::Cache;
use crate::observer::{EPOCH, OBSERVER};
use crate::os::{keeping_errno, lock};
use crate::timeline::STALE;
use crate::{Discreet, Kind, Name, Region, Signal, Timeline, Watch};
use crate::{fault, now_ns, process, process_timeline, thread_id};

/// A quarter of this wakes the collectors, however small the records that cause the entries are.
const LOG_ENTRIES: u64 = 4096;

/// Whose stack an annotation changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    /// Each thread has a stack of its own.
    #[default]
    Thread,
    /// All threads share one stack.
    Process,
}

/// The annotation state of one thread.
pub struct ThreadRegions {
    scope: Scope,
    /// Begins that were not measured, past a limit, and whose ends are still to come.
    skipped: Cell<u64>,
    /// Points to [`EPOCH`] or to a word that `watch` keeps alive.
    word: Cell<*const AtomicU64>,
    pub(crate) timeline: Arc<Timeline>,
    watch: RefCell<Option<Box<dyn Watch>>>,
    /// The epoch that `watch` belongs to.
    epoch: Cell<u64>,
    /// Set while this thread holds the process stack's lock.
    in_process_scope: Cell<bool>,
    cache: Cache,
}

impl ThreadRegions {
    pub(crate) fn new(scope: Scope) -> Self {
        Self {
            scope,
            skipped: Cell::new(0),
            word: Cell::new(&EPOCH),
            timeline: Arc::new(Timeline::new(LOG_ENTRIES)),
            watch: RefCell::new(None),
            epoch: Cell::new(0),
            in_process_scope: Cell::new(false),
            cache: Cache::new(),
        }
    }

    /// Does the work of [`Self::begin`] in the common case, and says whether it did. It cannot panic.
    #[inline(always)]
    pub fn begin_quickly(&self, kind: Kind, name: impl Name) -> bool {
        let next = self.cache.recent_child(self.timeline.current(), kind, name);
        next.filter(|_| self.is_undisturbed()).map(|next| self.timeline.set(next)).is_some()
    }

    /// Does the work of [`Self::end`] in the common case, and says whether it did. It cannot panic.
    #[inline(always)]
    pub fn end_quickly(&self, kind: Kind, name: Option<impl Name>) -> bool {
        let top = self.timeline.current();
        let matches = top.kind() == kind
            && match name {
                Some(name) => name.plainly_names(top),
                None => true,
            };
        top.parent()
            .filter(|_| matches && self.is_undisturbed())
            .map(|next| self.timeline.set(next))
            .is_some()
    }

    /// Opens the region `name`.
    pub fn begin(&self, kind: Kind, name: impl Name) {
        if self.skipped.get() == 0 {
            let mut measured = true;
            self.transition(|top| {
                let child = self.cache.child(top, kind, name);
                measured = child.is_some();
                child.unwrap_or(top)
            });
            if measured {
                return;
            }
        }
        self.skipped.set(self.skipped.get() + 1);
        self.timeline.refresh();
    }

    /// Closes the region `name`, or without a name the innermost one of this kind.
    pub fn end(&self, kind: Kind, name: Option<impl Name>) {
        if self.skipped.get() > 0 {
            return self.skipped.set(self.skipped.get() - 1);
        }
        self.transition(|top| match top.parent() {
            Some(parent) if top.kind() == kind && name.is_none_or(|name| name.names(top)) => parent,
            _ => self.end_out_of_order(top, kind, name),
        });
    }

    /// The innermost open region.
    pub fn current(&self) -> Region {
        match self.scope {
            Scope::Thread => self.timeline.current(),
            Scope::Process => process_timeline().current(),
        }
    }

    /// Whether there is nothing to log. Never true in process scope, nor while begins are skipped.
    #[inline(always)]
    fn is_undisturbed(&self) -> bool {
        // SAFETY: see the field: `watch` is replaced only together with `word`.
        unsafe { &*self.word.get() }.load(Relaxed) == self.timeline.seen.load(Relaxed)
    }

    #[inline(always)]
    fn transition(&self, step: impl FnOnce(Region) -> Region) {
        if self.scope == Scope::Process {
            return self.process_transition(step);
        }
        let next = step(self.timeline.current());
        if !self.is_undisturbed() {
            self.log_transition();
        }
        self.timeline.set(next);
    }

    /// The thread was sampled, switched out or moved since its last transition.
    #[cold]
    #[inline(never)]
    fn log_transition(&self) {
        // Borrowed already only when a signal handler annotates in the middle of this function.
        let Ok(mut watch) = self.watch.try_borrow_mut() else { return };
        keeping_errno(|| {
            self.follow_observer(&mut watch);
            // The word is read before the clock, so that no sample falls between the two unnoticed.
            let (word, seen, logs) = match watch.as_ref().map_or(Signal::Never, |watch| watch.signal()) {
                Signal::Word(word, seen) => (word, seen, true),
                Signal::Always => (&EPOCH, STALE, true),
                Signal::Never => (&EPOCH, self.epoch.get(), false),
            };
            self.word.set(word);
            self.timeline.seen.store(seen, Relaxed);
            if let Some(watch) = watch.as_ref().filter(|_| logs && self.timeline.log(now_ns())) {
                watch.wake();
            }
        });
    }

    #[inline(never)]
    fn process_transition(&self, step: impl FnOnce(Region) -> Region) {
        // A signal handler that annotates while we hold the lock loses both its begin and its end.
        let Ok(mut watch) = self.watch.try_borrow_mut() else { return };
        self.in_process_scope.set(true);
        keeping_errno(|| {
            self.follow_observer(&mut watch);
            let (timeline, writer) = (process_timeline(), lock(&process::WRITER));
            let next = step(timeline.current());
            let filling = watch.is_some() && timeline.log(now_ns());
            timeline.set(next);
            drop(writer);
            if let Some(watch) = watch.as_ref().filter(|_| filling) {
                watch.wake();
            }
        });
        self.in_process_scope.set(false);
    }

    #[inline]
    fn follow_observer(&self, watch: &mut Option<Box<dyn Watch>>) {
        let epoch = EPOCH.load(Acquire);
        if self.epoch.replace(epoch) != epoch {
            let _discreet = Discreet::begin();
            self.word.set(&EPOCH);
            let observer = lock(&OBSERVER).clone();
            *watch = observer.map(|observer| observer.attach(thread_id(), &self.timeline));
        }
    }

    /// An end that names an outer region closes that one. An end that names no open region changes nothing.
    #[cold]
    fn end_out_of_order(&self, top: Region, kind: Kind, name: Option<impl Name>) -> Region {
        fault::mismatch(kind, name.as_ref().map(Name::bytes), top);
        let ended = top.stack().find(|node| node.kind() == kind && name.is_none_or(|name| name.names(node)));
        match (ended, self.scope) {
            (None, _) => top,
            (Some(ended), Scope::Thread) => ended.parent().unwrap_or(top),
            (Some(ended), Scope::Process) => process::without(top, ended, &self.cache),
        }
    }

    pub(crate) fn holds_process_lock(&self) -> bool {
        self.in_process_scope.get()
    }

    /// Lets go of the parent's sampler, whose rings are not mapped in a forked child.
    pub(crate) fn reset_in_child(&self) {
        self.word.set(&EPOCH);
        self.timeline.forget();
        if let Ok(mut watch) = self.watch.try_borrow_mut() {
            std::mem::forget(watch.take());
        }
    }
}
