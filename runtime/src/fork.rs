//! Follows `fork`: the child finds our locks free, and starts with an empty profile.

use std::cell::UnsafeCell;
use std::sync::MutexGuard;

use calicore_os::{Discreet, lock};
use calicore_regions::{ForkGuard, Ignored};

use crate::process::{PROCESS, Process};
use crate::record::{PUBLISHED, Published};
use crate::{entry, streams, survival};

/// Released in the order of the fields.
struct Held {
    /// Other libraries' handlers run while our locks are held, and a hook must not wait for those.
    ignored: Ignored,
    regions: ForkGuard,
    published: MutexGuard<'static, Published>,
    process: MutexGuard<'static, Process>,
    _discreet: Discreet,
}

struct Shelf(UnsafeCell<Option<Held>>);

// SAFETY: only the thread that holds the lock of `PROCESS` touches the shelf.
unsafe impl Sync for Shelf {}

static SHELF: Shelf = Shelf(UnsafeCell::new(None));

pub fn register_handlers() {
    // SAFETY: the block is freed once, and the library is never unloaded, so the handlers stay mapped.
    unsafe {
        // A replaced malloc registers its handlers on first use. They must run before ours starts threads.
        libc::free(std::hint::black_box(libc::malloc(1)));
        libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child));
    }
}

extern "C" fn before() {
    let (_discreet, process, published) = (Discreet::begin(), lock(&PROCESS), lock(&PUBLISHED));
    let (regions, ignored) = (ForkGuard::take(), Ignored::begin());
    // SAFETY: this thread holds the lock.
    unsafe { *SHELF.0.get() = Some(Held { ignored, regions, published, process, _discreet }) };
}

fn take() -> Option<Held> {
    // SAFETY: this thread has held the lock since `before`.
    unsafe { (*SHELF.0.get()).take() }
}

extern "C" fn in_parent() {
    drop(take());
}

extern "C" fn in_child() {
    if let Some(Held { ignored, regions, published, mut process, _discreet }) = take() {
        drop(ignored);
        regions.enter_child();
        drop(published);
        streams::STDERR.release();
        survival::enter_child();
        entry::discreetly(|| process.channels.restart_in_child());
        drop(process);
    }
}
