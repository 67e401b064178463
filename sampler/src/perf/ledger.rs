//! Puts the records of all rings in the order of time, and gives each sample its context.
//!
//! A thread blocks on one CPU and resumes on another; a library is mapped on one and sampled on
//! another. So one thread at a time reads every ring's small records, up to one moment. Of a sample
//! it reads only the head, and leaves the stack to the ring's collector.

use std::sync::{Arc, Mutex};

use calicore_os::{lock, now_ns};
use calicore_regions::{Node, Region, Timeline, process_timeline};

use super::groups::Readings;
use super::record::{Kind, Record};
use super::ring::Ring;
use crate::arch::prefetch;
use crate::modules::Modules;
use crate::space::{AddressSpace, Mapping};
use crate::tally::Map;
use crate::{Counts, Frame, GroupTally, Split, helper};

/// The shortest time between two readings of the process's mappings.
const RESCAN_NS: u64 = 50_000_000;
const SAMPLES_AHEAD: u64 = 6;

/// Threads that began or stopped annotating: when, which, and with what timeline.
pub type Notices = Mutex<Vec<(u64, u32, Option<Arc<Timeline>>)>>;

/// A sample that waits to be unwound.
pub struct Pending {
    pub position: u64,
    pub region: Region,
    /// Its CPU or thread, if samples are split.
    pub part: Option<u32>,
    /// The mappings at the time of the sample.
    pub space: Arc<AddressSpace>,
}

/// A ring, and how far it was read.
pub struct Feed {
    pub ring: Arc<Ring>,
    /// The thread whose ring it is; `None` for a CPU's.
    pub owner: Option<u32>,
    pub collector: usize,
    pub read_to: u64,
    pub pending: Vec<Pending>,
    /// For the ring of a counter group, which holds nothing else.
    pub readings: Option<Readings>,
}

#[derive(Default)]
struct Thread {
    timeline: Option<Arc<Timeline>>,
    /// Since when it has been waiting, and in which region.
    blocked: Option<(u64, Region)>,
}

enum Entry {
    Notice(u32, Option<Arc<Timeline>>),
    Record { feed: usize, position: u64 },
}

/// What the records have told so far.
pub struct Ledger {
    pub feeds: Vec<Feed>,
    pub modules: Modules,
    pub counts: Counts,
    pub groups: GroupTally,
    /// The CPUs' rings have records of these threads. Kept only where some threads are not inherited.
    pub inherited: Option<Map<u32, ()>>,
    /// Threads with a ring of their own, and since when. The CPUs' rings may repeat their later records.
    pub ring_owners: Map<u32, u64>,
    /// Set when a mapping may have gone unrecorded.
    pub space_is_stale: bool,
    split: Option<Split>,
    process: u32,
    space: Arc<AddressSpace>,
    scanned_ns: u64,
    /// The main thread, and those that annotate.
    threads: Map<u32, Thread>,
    /// One bit per thread id, set once the thread has a sample.
    sampled: Map<u32, u64>,
    waiting_ns: Map<Region, u64>,
}

impl Ledger {
    pub fn new(split: Option<Split>) -> Self {
        let process = std::process::id();
        Self {
            feeds: Vec::new(),
            modules: Modules::default(),
            counts: Counts::default(),
            groups: GroupTally::default(),
            inherited: None,
            ring_owners: Map::default(),
            space_is_stale: true,
            split,
            process,
            space: Arc::default(),
            scanned_ns: 0,
            threads: [(process, Thread::default())].into_iter().collect(),
            sampled: Map::default(),
            waiting_ns: Map::default(),
        }
    }

    /// Reads everything up to now, or to `end_ns` if that is earlier.
    pub fn advance(&mut self, notices: &Notices, end_ns: u64) {
        if self.space_is_stale {
            self.rescan();
        }
        let (cutoff_ns, notices) = {
            let mut notices = lock(notices);
            (now_ns().min(end_ns), std::mem::take(&mut *notices))
        };
        let mut entries: Vec<_> = notices
            .into_iter()
            .map(|(time_ns, thread, timeline)| (time_ns, Entry::Notice(thread, timeline)))
            .collect();
        let mut overflowed = false;
        for (index, feed) in self.feeds.iter_mut().enumerate() {
            let head = feed.ring.head();
            overflowed |= feed.ring.is_full();
            while feed.read_to < head {
                let record = Record::at(&feed.ring, feed.read_to);
                if record.time_ns() > cutoff_ns {
                    break;
                }
                if record.kind() == Kind::Sample {
                    // Each head is on a page of its own, and says where the next is. Most records are samples.
                    prefetch(feed.ring.word_at(feed.read_to + SAMPLES_AHEAD * record.bytes()));
                }
                if record.kind() != Kind::Other {
                    entries.push((record.time_ns(), Entry::Record { feed: index, position: feed.read_to }));
                }
                feed.read_to += record.bytes();
            }
        }
        // Stable, and fast on runs that are in order already.
        entries.sort_by_key(|&(time_ns, _)| time_ns);
        let mut feeds = std::mem::take(&mut self.feeds);
        for (_, entry) in entries {
            match entry {
                Entry::Notice(thread, None) if thread != self.process => _ = self.threads.remove(&thread),
                Entry::Notice(thread, timeline) => {
                    self.threads.entry(thread).or_default().timeline = timeline
                }
                Entry::Record { feed, position } => self.apply(&mut feeds[feed], position),
            }
        }
        self.feeds = feeds;
        if overflowed {
            self.recover();
        }
    }

    pub fn locked_bytes(&self) -> u64 {
        self.feeds.iter().map(|feed| feed.ring.bytes() as u64).sum()
    }

    /// How long each region waited, with open waits counted up to `end_ns`.
    pub fn waiting_ns(&self, end_ns: u64) -> Vec<(Region, u64)> {
        let mut waiting_ns = self.waiting_ns.clone();
        for (since_ns, region) in self.threads.values().filter_map(|thread| thread.blocked) {
            *waiting_ns.entry(region).or_default() += end_ns.saturating_sub(since_ns);
        }
        waiting_ns.into_iter().collect()
    }

    fn apply(&mut self, feed: &mut Feed, position: u64) {
        let record = Record::at(&feed.ring, position);
        let ((process, thread), time_ns, kind) = (record.ids(), record.time_ns(), record.kind());
        if let Some(readings) = &mut feed.readings {
            return self.apply_to_group(readings, record);
        }
        if let Kind::Lost(records) = kind {
            self.counts.lost += records;
            return self.recover();
        }
        // Before Linux 5.13, forked children write into our rings.
        if process != self.process {
            return;
        }
        if let Some(inherited) = self.inherited.as_mut().filter(|_| feed.owner.is_none()) {
            inherited.insert(if let Kind::Spawned(child) = kind { child } else { thread }, ());
            if self.ring_owners.get(&thread).is_some_and(|&since_ns| since_ns <= time_ns) {
                return;
            }
        }
        match kind {
            Kind::Sample if helper::was_helper(process, thread, time_ns) => {}
            Kind::Sample => {
                if record.user_address().is_some_and(|address| self.space.find(address).is_none()) {
                    self.rescan();
                }
                let region = self.region_of(thread, time_ns);
                self.counts.workers_outside += u64::from(thread != self.process && region == Node::root());
                let (bits, bit) = (self.sampled.entry(thread / 64).or_default(), 1 << (thread % 64));
                self.counts.threads += u64::from(*bits & bit == 0);
                *bits |= bit;
                let (part, space) = (self.part_of(record), Arc::clone(&self.space));
                feed.pending.push(Pending { position, region, part, space });
            }
            Kind::Blocked if self.threads.contains_key(&thread) => {
                let region = self.region_of(thread, time_ns);
                self.threads.entry(thread).or_default().blocked = Some((time_ns, region));
            }
            Kind::Resumed => self.resume(thread, time_ns),
            Kind::Mapped => {
                let mapped = record.mapped();
                let module = self.modules.find(
                    &mapped.name,
                    mapped.identity,
                    mapped.start,
                    mapped.bytes,
                    mapped.offset,
                );
                let (start, end) = (mapped.start, mapped.start + mapped.bytes);
                Arc::make_mut(&mut self.space).insert(Mapping {
                    start,
                    end,
                    offset: mapped.offset,
                    module,
                    header: None,
                });
            }
            Kind::Throttled => self.counts.throttled += 1,
            _ => {}
        }
    }

    fn apply_to_group(&mut self, readings: &mut Readings, record: Record<'_>) {
        match record.kind() {
            Kind::Sample => {
                let frame = record.user_address().map_or(Frame::KERNEL, |address| {
                    if self.space.find(address).is_none() {
                        self.rescan();
                    }
                    self.space.find(address).map_or(Frame::UNKNOWN, |mapping| mapping.frame(address))
                });
                readings.count(record, frame, self.part_of(record), &mut self.groups);
            }
            Kind::Lost(records) => {
                self.groups.lost += records;
                readings.note_gap();
            }
            Kind::Throttled => readings.note_gap(),
            _ => {}
        }
    }

    fn part_of(&self, sample: Record<'_>) -> Option<u32> {
        match self.split? {
            Split::Cpu => sample.cpu(),
            Split::Thread => Some(sample.ids().1),
        }
    }

    /// The thread's own region, or else the process's.
    fn region_of(&self, thread: u32, time_ns: u64) -> Region {
        let timeline = self.threads.get(&thread).and_then(|thread| thread.timeline.as_ref());
        let own = timeline.map(|timeline| timeline.region_at(time_ns)).filter(|region| region.is_in_region());
        own.unwrap_or_else(|| process_timeline().region_at(time_ns))
    }

    fn resume(&mut self, thread: u32, time_ns: u64) {
        if let Some((since_ns, region)) =
            self.threads.get_mut(&thread).and_then(|thread| thread.blocked.take())
        {
            *self.waiting_ns.entry(region).or_default() += time_ns.saturating_sub(since_ns);
        }
    }

    /// Records were dropped: a wait may have ended, a library may have come, and a thread may watch the wrong ring.
    fn recover(&mut self) {
        self.space_is_stale = true;
        for thread in self.threads.values_mut() {
            thread.blocked = None;
            thread.timeline.iter().for_each(|timeline| timeline.refresh());
        }
    }

    /// Lays the present mappings over the known ones, so that earlier samples still find what was unloaded.
    fn rescan(&mut self) {
        if now_ns() < self.scanned_ns + RESCAN_NS {
            return;
        }
        if let Ok(present) = AddressSpace::scan(&mut self.modules) {
            let space = Arc::make_mut(&mut self.space);
            present.0.into_iter().for_each(|mapping| space.insert(mapping));
        }
        (self.scanned_ns, self.space_is_stale) = (now_ns(), false);
    }
}
