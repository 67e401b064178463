//! What the channels hold, read from outside the program while they go on.

use calicore_os::process_cpu_seconds;
use calicore_regions::{annotated, process_timeline, timelines};

use super::Channels;
use crate::counting;
use crate::flush::{HELPER_SECONDS, Job, Place};
use crate::live::{Caller, Live, Origin};
use crate::survival::Glimpse;

impl Channels {
    /// Those that have a report of their own.
    pub fn reporting(&self) -> Vec<&Live> {
        let has_report =
            |live: &&Live| !matches!(live.origin, Origin::Inner(_)) && !live.plan().reports.is_empty();
        self.lives.iter().filter(has_report).collect()
    }

    /// Those of `ids` that have something which no flush has shown, or else all that have started.
    pub fn peek(&self, ids: Option<&[u64]>, caller: &Caller) -> (Vec<Glimpse>, Place) {
        let (place, mut chosen) = (self.place(), self.reporting());
        chosen.retain(|live| ids.is_none_or(|ids| ids.contains(&live.id()) && has_news(live, place)));
        let samples = chosen.iter().any(|live| live.plan().sampling.is_some());
        let stretch = self.sampling.as_ref().filter(|_| samples).and_then(|sampling| sampling.peek());
        let glimpse = |live: &Live| {
            let (start_time, mut dump) = (live.start_time?, live.dump(caller, true));
            stretch.iter().for_each(|stretch| stretch.add_to(live.id(), &mut dump.recording));
            let companion = self.lives.iter().find(|other| Some(other.id()) == live.companion);
            Some(Glimpse {
                dump,
                companion: companion.map(|companion| companion.dump(caller, true)),
                start_time,
            })
        };
        (chosen.into_iter().filter_map(glimpse).collect(), place)
    }

    /// The last flush of a dying process, without the samples of the sampler that is running.
    pub fn last_jobs(&mut self, ids: &[u64], caller: &Caller) -> Vec<Job> {
        self.jobs(ids, caller, true)
    }

    /// Removes their traces' temporary files, after that flush.
    pub fn drop_spills(&self, ids: &[u64]) {
        self.lives.iter().filter(|live| live.belongs_to(ids)).for_each(|live| live.feed.pool.close());
    }
}

fn has_news(live: &Live, place: Place) -> bool {
    let is_in_region = || {
        process_timeline().current().is_in_region()
            || timelines().iter().any(|(_, own)| own.current().is_in_region())
    };
    let measures_cpu = live.plan().sampling.is_some() || counting::has_report(live.plan());
    // Without regions the heap makes no records, and still has its row.
    let counts_heap = live.plan().systems.memory.is_some_and(|memory| memory.heap && memory.stats)
        && (live.feed.started.is_some() && !annotated());
    let is_helper =
        || place.is_descendant && (place.is_forked || !annotated()) && process_cpu_seconds() < HELPER_SECONDS;
    live.feed.pool.progress() != live.flushed_at.unwrap_or(0)
        || ((measures_cpu || counts_heap) && !is_helper())
        || (live.feed.started.is_some() && live.plan().events.is_some() && !place.is_forked && is_in_region())
}
