//! Tells each annotating thread which ring's head to watch.

use std::sync::Arc;

use calicore_os::{Discreet, current_cpu, lock, now_ns};
use calicore_regions::{Observer, Signal, Timeline, Watch};

use super::Shared;
use super::ring::{RETIRED, Ring};

/// The sampler as region stacks see it.
pub struct Rings {
    pub shared: Arc<Shared>,
    /// Indexed by CPU id; empty in the thread layout.
    pub by_cpu: Vec<Option<Arc<Ring>>>,
    pub needs_adoptions: bool,
}

impl Observer for Rings {
    fn attach(self: Arc<Self>, thread: u32, timeline: &Arc<Timeline>) -> Box<dyn Watch> {
        if self.needs_adoptions {
            self.shared.desk.introduce(thread);
        }
        self.post(thread, Some(Arc::clone(timeline)));
        let own = lock(&self.shared.by_thread).get(&thread).cloned();
        Box::new(ThreadWatch { rings: self, thread, own })
    }
}

impl Rings {
    fn post(&self, thread: u32, timeline: Option<Arc<Timeline>>) {
        // The time is read under the lock, so that it is never before a cutoff that has passed.
        let mut notices = lock(&self.shared.notices);
        notices.push((now_ns(), thread, timeline));
    }
}

struct ThreadWatch {
    rings: Arc<Rings>,
    thread: u32,
    own: Option<Arc<Ring>>,
}

/// A retired ring never moves again, so a thread that watched it would miss the next sampler.
fn watching(ring: &Ring, head: u64) -> Signal<'_> {
    if head == RETIRED { Signal::Always } else { Signal::Word(ring.head_word(), head) }
}

impl Watch for ThreadWatch {
    fn signal(&self) -> Signal<'_> {
        if let Some(ring) = &self.own {
            return watching(ring, ring.head());
        }
        if self.rings.by_cpu.is_empty() {
            return Signal::Never;
        }
        let cpu = current_cpu();
        let Some(Some(ring)) = cpu.and_then(|cpu| self.rings.by_cpu.get(cpu as usize)) else {
            return Signal::Always;
        };
        let head = ring.head();
        // Had the thread left before it read the head, the record of that would go unnoticed.
        if current_cpu() == cpu { watching(ring, head) } else { Signal::Always }
    }

    fn wake(&self) {
        self.rings.shared.desk.bell.ring();
    }
}

impl Drop for ThreadWatch {
    fn drop(&mut self) {
        let _discreet = Discreet::begin();
        self.rings.post(self.thread, None);
    }
}
