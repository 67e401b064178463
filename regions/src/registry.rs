//! Finds the calling thread's state, and follows threads through exit and fork.
//!
//! Thread-local storage holds one pointer and nothing with a
//! destructor, so annotations work in constructors, exit handlers and thread destructors.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use calicore_os::{Discreet, ExitKey, lock, thread_id};

use crate::attribute::{REGISTRY, Registry};
use crate::board::Board;
use crate::observer::{EPOCH, OBSERVER};
use crate::{Observer, ThreadRegions, Timeline, process, process_timeline, tree};

struct Slot {
    regions: ThreadRegions,
    /// Rounds of key destructors to sit out, so that the program's own can still annotate.
    reprieves: Cell<u8>,
}

/// In place of a slot: this thread's annotations are ignored.
const IGNORED: *const Slot = ptr::without_provenance(1);

calicore_os::thread_word! {
    /// Runs `work` on the one pointer that each thread has. It starts as null.
    fn with_thread_pointer at "calicore_thread"
}

#[inline(always)]
fn current() -> *const Slot {
    with_thread_pointer(Cell::get).cast()
}

fn replace_current(slot: *const Slot) -> *const Slot {
    with_thread_pointer(|pointer| pointer.replace(slot.cast())).cast()
}

static THREADS: Mutex<BTreeMap<u32, Arc<Timeline>>> = Mutex::new(BTreeMap::new());
static EXIT_KEY: OnceLock<Option<ExitKey>> = OnceLock::new();

/// Runs `work` on the calling thread's state. `None` if it has none, or is being ignored.
#[inline(always)]
pub fn with_thread<T>(work: impl FnOnce(&ThreadRegions) -> T) -> Option<T> {
    let slot = current();
    // SAFETY: any other value is this thread's own slot, which only `release` frees, after clearing it.
    if slot.addr() > IGNORED.addr() { Some(work(unsafe { &(*slot).regions })) } else { None }
}

/// Whether the calling thread is one of ours, is doing our work, or has ended. It needs no state.
#[inline(always)]
pub fn is_ignored() -> bool {
    current() == IGNORED
}

/// Gives the calling thread its state and runs `work` on it, unless the thread is being ignored.
///
/// `prepare` runs first, with the thread's annotations ignored.
#[cold]
#[inline(never)]
pub fn with_new_thread(prepare: impl FnOnce(), work: impl FnOnce(&ThreadRegions)) {
    if current().is_null() {
        let _discreet = Discreet::begin();
        replace_current(IGNORED);
        prepare();
        let slot = Box::new(Slot { regions: ThreadRegions::new(), reprieves: Cell::new(2) });
        lock(&THREADS).insert(thread_id(), Arc::clone(&slot.regions.timeline));
        let slot = Box::into_raw(slot);
        release_at_exit(slot);
        replace_current(slot);
    }
    with_thread(work);
}

/// The live threads that have annotated, by thread id.
pub fn timelines() -> Vec<(u32, Arc<Timeline>)> {
    lock(&THREADS).iter().map(|(&id, timeline)| (id, Arc::clone(timeline))).collect()
}

fn release_at_exit(slot: *mut Slot) {
    if let Some(key) = EXIT_KEY.get_or_init(|| ExitKey::new(release)) {
        // SAFETY: the slot is this thread's, and lives until `release` frees it.
        unsafe { key.set(slot.cast()) };
    }
}

unsafe extern "C" fn release(slot: *mut c_void) {
    let slot = slot.cast::<Slot>();
    // SAFETY: the key's value is this thread's live slot.
    let reprieves = unsafe { &(*slot).reprieves };
    if reprieves.get() > 0 {
        reprieves.set(reprieves.get() - 1);
        return release_at_exit(slot);
    }
    let _discreet = Discreet::begin();
    replace_current(IGNORED);
    // SAFETY: as above.
    _ = catch_unwind(AssertUnwindSafe(|| unsafe { &(*slot).regions }.close_regions(false)));
    lock(&THREADS).remove(&thread_id());
    // SAFETY: the slot came from `Box::into_raw`, and the thread's pointer no longer leads to it.
    drop(unsafe { Box::from_raw(slot) });
}

/// While this lives, the calling thread's annotations are ignored.
///
/// Our own work may call into the program, through a replaced `malloc` for one, and must not re-enter us.
pub struct Ignored(*const Slot);

impl Ignored {
    /// Starts ignoring the calling thread.
    pub fn begin() -> Self {
        Self(replace_current(IGNORED))
    }
}

impl Drop for Ignored {
    fn drop(&mut self) {
        replace_current(self.0);
    }
}

/// Holds this crate's locks across a `fork`, so that the child finds them free.
pub struct ForkGuard {
    _writer: Option<MutexGuard<'static, Board>>,
    _nodes: MutexGuard<'static, tree::Nodes>,
    _attributes: MutexGuard<'static, Registry>,
    observer: MutexGuard<'static, Option<Arc<dyn Observer>>>,
    threads: MutexGuard<'static, BTreeMap<u32, Arc<Timeline>>>,
}

impl ForkGuard {
    /// Takes the locks. In the parent, dropping the guard frees them.
    pub fn take() -> Self {
        // A signal handler may fork in the middle of this thread's own transition.
        let held = with_thread(ThreadRegions::holds_process_lock) == Some(true);
        Self {
            _writer: (!held).then(|| lock(&process::BOARD)),
            _nodes: lock(&tree::NODES),
            _attributes: lock(&REGISTRY),
            observer: lock(&OBSERVER),
            threads: lock(&THREADS),
        }
    }

    /// In the child: keeps the open regions, and forgets the sampler, the logs and all other threads.
    pub fn enter_child(mut self) {
        std::mem::forget(self.observer.take());
        EPOCH.fetch_add(1, Ordering::Release);
        self.threads.clear();
        process_timeline().forget();
        with_thread(|thread| {
            thread.reset_in_child();
            self.threads.insert(thread_id(), Arc::clone(&thread.timeline));
        });
    }
}
