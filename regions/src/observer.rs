//! The seam between region stacks and a sampler.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use calicore_os::lock;

use crate::Timeline;

/// What tells a thread that it has to log its next transition.
pub enum Signal<'a> {
    /// A word that changes whenever the thread is sampled or leaves its CPU (a ring's head), and its value.
    Word(&'a AtomicU64, u64),
    /// Nothing does, so every transition is logged.
    Always,
    /// Samples read the current region themselves, so no transition is logged.
    Never,
}

/// A sampler's view of one thread.
pub trait Watch {
    /// What the calling thread watches from now on. Must not lock or allocate.
    fn signal(&self) -> Signal<'_>;
    /// A log is filling up. Must not lock or allocate.
    fn wake(&self);
}

/// A sampler.
pub trait Observer: Send + Sync {
    /// Called once on each thread that annotates, with its signals blocked.
    fn attach(self: Arc<Self>, thread_id: u32, timeline: &Arc<Timeline>) -> Box<dyn Watch>;
}

pub(crate) static OBSERVER: Mutex<Option<Arc<dyn Observer>>> = Mutex::new(None);
/// Counts changes of the observer. Threads that have nothing else to watch, watch this.
pub(crate) static EPOCH: AtomicU64 = AtomicU64::new(0);

/// Sets or removes the sampler. Each thread follows at its next transition.
pub fn set_observer(observer: Option<Arc<dyn Observer>>) {
    *lock(&OBSERVER) = observer;
    EPOCH.fetch_add(1, Ordering::Release);
    for (_, timeline) in crate::timelines() {
        timeline.refresh();
    }
}
