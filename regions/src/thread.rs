//! One thread's state, and how it keeps a sampler informed.
//!
//! Only the owning thread uses this state.

use std::any::Any;
use std::cell::{Cell, OnceCell, Ref, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use calicore_os::{Discreet, keeping_errno, lock, now_ns, thread_id};
use calicore_profile::Properties;

use crate::board::{Board, Wanted};
use crate::cache::Cache;
use crate::lessons::CHANGE;
use crate::observer::{EPOCH, OBSERVER};
use crate::quick::Meters;
use crate::timeline::STALE;
use crate::{Attr, Entry, Node, Region, Signal, Timeline, Watch};
use crate::{process, process_timeline};

/// A quarter of this wakes the collectors, however small the records that cause the entries are.
const LOG_ENTRIES: u64 = 4096;

/// The annotation state of one thread.
#[repr(align(128))]
pub struct ThreadRegions {
    /// Begins that were not measured, past a limit, and whose ends are still to come.
    pub(crate) skipped: Cell<u64>,
    /// Points to [`EPOCH`] or to a word that `watch` keeps alive.
    word: Cell<*const AtomicU64>,
    pub(crate) timeline: Arc<Timeline>,
    watch: RefCell<Option<Box<dyn Watch>>>,
    /// The epoch that `watch` belongs to.
    epoch: Cell<u64>,
    /// Set while this thread holds the lock of process scope.
    in_process_scope: Cell<bool>,
    pub(crate) cache: Cache,
    /// Apart from `cache`, so that a quick begin never finds a region of process scope.
    pub(crate) process_cache: OnceCell<Cache>,
    pub(crate) board: RefCell<Board>,
    /// Counts the changes of `board`, but for iteration numbers, in steps of [`CHANGE`].
    pub(crate) changes: Cell<u64>,
    /// Counts those.
    iteration_changes: Cell<u64>,
    /// This thread's stack when it last moved the process's.
    pub(crate) beside_process: Cell<Region>,
    /// A copy of the process's board, and at which count of its changes.
    process_board: RefCell<(u64, Board)>,
    /// In a forked child, the stacks at the fork. Their regions are the parent's to end.
    pub(crate) inherited: Cell<[Region; 2]>,
    /// What the timeline's gate may point to, and the one before: a signal handler may replace it in mid-use.
    pub(crate) meters: Cell<[Rc<Meters>; 2]>,
    /// For the listener's own use. It is dropped when the thread ends.
    pub guest: RefCell<Option<Box<dyn Any>>>,
}

impl ThreadRegions {
    pub(crate) fn new() -> Self {
        Self {
            skipped: Cell::new(0),
            word: Cell::new(&EPOCH),
            timeline: Arc::new(Timeline::new(LOG_ENTRIES)),
            watch: RefCell::new(None),
            epoch: Cell::new(0),
            in_process_scope: Cell::new(false),
            cache: Cache::new(),
            process_cache: OnceCell::new(),
            board: RefCell::default(),
            changes: Cell::new(CHANGE),
            iteration_changes: Cell::new(0),
            beside_process: Cell::new(Node::root()),
            process_board: RefCell::default(),
            inherited: Cell::new([Node::root(); 2]),
            meters: Cell::default(),
            guest: RefCell::new(None),
        }
    }

    /// The innermost entry of this thread's stack, and of the process's.
    #[inline]
    pub fn stacks(&self) -> [Region; 2] {
        [self.timeline.current(), process_timeline().current()]
    }

    /// Adds the context to a record: the thread's, then the process's. Values outside the stacks may be left out.
    #[inline]
    pub fn describe(&self, wanted: Option<Wanted<'_>>, record: &mut Vec<Entry>) {
        self.describe_under(self.stacks(), wanted, record);
    }

    /// The same with the [`stacks`](Self::stacks) of a moment ago.
    #[inline]
    pub fn describe_under(
        &self,
        [own, shared]: [Region; 2],
        wanted: Option<Wanted<'_>>,
        record: &mut Vec<Entry>,
    ) {
        if own.parent().is_some() {
            record.push(Entry::path(own));
        }
        if let Ok(mut board) = self.board.try_borrow_mut() {
            board.describe(&self.cache, wanted, record);
        }
        if shared.parent().is_some() {
            record.push(Entry::path(shared));
        }
        let Ok(mut copy) = self.process_board.try_borrow_mut() else { return };
        let (known, copy) = &mut *copy;
        if *known != process::COUNTS.board_changes.load(Relaxed) {
            self.with_process_board(|board| {
                copy.copy_from(board);
                *known = process::COUNTS.board_changes.load(Relaxed);
            });
        }
        copy.describe(&self.cache, wanted, record);
    }

    /// Not in a signal handler that has interrupted their use.
    pub(crate) fn sees_boards(&self) -> bool {
        self.board.try_borrow_mut().is_ok()
            && self.process_board.try_borrow_mut().is_ok()
            && !self.in_process_scope.get()
    }

    /// Grows whenever [`iterations`](Self::iterations) change.
    #[inline(always)]
    pub fn iteration_changes(&self) -> u64 {
        self.iteration_changes.get()
    }

    #[inline(always)]
    pub(crate) fn note_iteration(&self) {
        self.iteration_changes.set(self.iteration_changes.get() + 1);
    }

    /// Shows `each` the part of the context that a transition leaves out. False if it cannot be seen now.
    #[inline]
    pub fn iterations(&self, each: impl FnMut(Entry)) -> bool {
        let show = |board: Ref<'_, Board>| {
            board.entries().filter(|entry| entry.attr.is_plain_iteration()).for_each(each)
        };
        self.board.try_borrow().map(show).is_ok()
    }

    /// Whether a region that this thread has begun is open.
    pub fn is_in_own_region(&self) -> bool {
        self.timeline.current().is_in_region() || self.timeline.holds_process_region()
    }

    /// Whether this is a signal handler that has interrupted an annotation.
    pub fn is_interrupted(&self) -> bool {
        self.in_process_scope.get() || self.watch.try_borrow().is_err() || self.guest.try_borrow().is_err()
    }

    /// Whether there is nothing to log in `timeline`, its own. Never true while begins are skipped.
    #[inline(always)]
    pub(crate) fn is_undisturbed(&self, timeline: &Timeline) -> bool {
        // SAFETY: see the field: `watch` is replaced only together with `word`.
        unsafe { &*self.word.get() }.load(Relaxed) == timeline.seen.load(Relaxed)
    }

    /// Replaces the stack that `attr` belongs to by what `step` makes of it.
    #[inline(always)]
    pub(crate) fn move_stack(&self, attr: Attr, step: impl FnOnce(Region) -> Region) {
        if attr.is(Properties::SCOPE_PROCESS) {
            return self.move_process_stack(step);
        }
        let next = step(self.timeline.current());
        if !self.is_undisturbed(&self.timeline) {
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
    fn move_process_stack(&self, step: impl FnOnce(Region) -> Region) {
        // A signal handler that annotates while we hold the lock loses both its begin and its end.
        let Ok(mut watch) = self.watch.try_borrow_mut() else { return };
        self.follow_observer(&mut watch);
        let filling = self.with_process_board(|_| {
            let timeline = process_timeline();
            let next = step(timeline.current());
            self.timeline.note_process_move(timeline.current(), next);
            let filling = watch.is_some() && timeline.log(now_ns());
            timeline.set(next);
            count(&process::COUNTS.changes);
            filling
        });
        if let Some(watch) = watch.as_ref().filter(|_| filling == Some(true)) {
            keeping_errno(|| watch.wake());
        }
    }

    /// `None` in a signal handler that has interrupted this very function.
    #[inline]
    pub(crate) fn with_process_board<T>(&self, work: impl FnOnce(&mut Board) -> T) -> Option<T> {
        if self.in_process_scope.replace(true) {
            return None;
        }
        let result = keeping_errno(|| work(&mut lock(&process::BOARD)));
        self.in_process_scope.set(false);
        Some(result)
    }

    #[inline]
    fn follow_observer(&self, watch: &mut Option<Box<dyn Watch>>) {
        let epoch = EPOCH.load(Acquire);
        if self.epoch.replace(epoch) != epoch {
            let _discreet = Discreet::begin();
            self.word.set(&EPOCH);
            self.timeline.refresh();
            let observer = lock(&OBSERVER).clone();
            *watch = observer.map(|observer| observer.attach(thread_id(), &self.timeline));
        }
    }

    pub(crate) fn holds_process_lock(&self) -> bool {
        self.in_process_scope.get()
    }

    /// Lets go of the parent's sampler, whose rings are not mapped in a forked child, and of its channels.
    pub(crate) fn reset_in_child(&self) {
        self.word.set(&EPOCH);
        self.inherited.set(self.stacks());
        self.timeline.forget();
        self.timeline.alert();
        if let Ok(mut watch) = self.watch.try_borrow_mut() {
            std::mem::forget(watch.take());
        }
        if let Ok(mut guest) = self.guest.try_borrow_mut() {
            std::mem::forget(guest.take());
        }
    }
}

/// Counts a change, in a word with one writer at a time.
pub(crate) fn count(word: &AtomicU64) {
    word.store(word.load(Relaxed) + CHANGE, Relaxed);
}
