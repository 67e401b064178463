//! What a channel has recorded since it was last cleared: a lane for each thread.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use calicore_configs::Channel;
use calicore_os::lock;
use calicore_regions::{Entry, Region, Step, Table, clock, process_timeline, timelines};
use foldhash::HashMap;

use super::sums::Sums;
use super::trace::{Buffer, Spill, Trace, Tracer};
use super::trigger::Trigger;
use super::{Feed, known};

/// The threads that have ended keep rows of their own up to this number. The rest share theirs.
const ENDED_LANES: usize = 1024;
/// The most that a thread holds of a trace that goes to disk.
const BUFFER_BYTES: usize = 256 << 10;

/// One thread's records.
pub struct Lane {
    pub thread: u32,
    pub table: Arc<Table>,
    pub buffer: Option<Arc<Buffer>>,
    /// What the `pthread` service says of the thread.
    pub identity: Option<Entry>,
}

pub struct Pool {
    pub born_ticks: u64,
    lanes: Mutex<Lanes>,
    pub(super) spill: Option<Arc<Mutex<Spill>>>,
    /// Records that found no room in the trace.
    pub(super) lost: AtomicU64,
}

#[derive(Default)]
struct Lanes {
    live: Vec<Arc<Lane>>,
    ended: Vec<(u32, Sums)>,
    /// The rows of further threads.
    others: Sums,
    /// By thread: the time of regions that were open when the channel stopped.
    stopped: HashMap<u32, Sums>,
    ended_records: u64,
}

/// The records that would end what is open now, with the time since each thread's last record.
pub struct Unfinished {
    records: Vec<(u32, Vec<Entry>)>,
    /// Whether the process is ending, so that they are real ends.
    closes: bool,
}

/// A copy of a pool.
#[derive(Default)]
pub struct Contents {
    /// In nanoseconds.
    pub rows: Vec<Vec<Entry>>,
    /// These two are in ticks.
    pub trace: Trace,
    pub last_records: Vec<Vec<Entry>>,
    pub ns_per_tick: f64,
    pub lost: u64,
}

impl Pool {
    /// A trace's temporary file goes to the first of `folders` that takes it.
    pub fn new(plan: &Channel, folders: Vec<PathBuf>) -> Self {
        let spill = plan.trace.map(|trace| Arc::new(Mutex::new(Spill::new(trace, folders))));
        Self { born_ticks: clock::ticks(), lanes: Mutex::default(), spill, lost: AtomicU64::new(0) }
    }

    pub(super) fn open_lane(
        &self,
        plan: &Channel,
        table: Arc<Table>,
        identity: Option<Entry>,
    ) -> (Arc<Lane>, Option<Tracer>) {
        let capacity = plan.trace.map(|trace| match trace.stops_when_full {
            true => trace.buffer_bytes,
            false => trace.buffer_bytes.min(BUFFER_BYTES),
        });
        let times = plan.timer.map(|_| [known().offset, known().duration]);
        let tracer =
            capacity.zip(self.spill.as_ref()).and_then(|(bytes, spill)| Tracer::new(bytes, spill, times));
        let buffer = tracer.as_ref().map(|tracer| Arc::clone(tracer.buffer()));
        let lane = Arc::new(Lane { thread: calicore_os::thread_id(), table, buffer, identity });
        lock(&self.lanes).live.push(Arc::clone(&lane));
        (lane, tracer)
    }

    /// Takes over the records of a thread that has ended.
    pub(super) fn retire(&self, plan: &Channel, lane: &Arc<Lane>) {
        let mut lanes = lock(&self.lanes);
        lanes.live.retain(|live| !Arc::ptr_eq(live, lane));
        lanes.ended_records += lane.table.rows().iter().map(|row| row.count()).sum::<u64>();
        if let Some((spill, buffer)) = self.spill.as_ref().zip(lane.buffer.as_ref()) {
            buffer.copy_to(&mut lock(spill));
        }
        let stopped = lanes.stopped.remove(&lane.thread).unwrap_or_default();
        if lanes.ended.len() >= ENDED_LANES {
            lanes.others.merge(&stopped);
            lanes.others.absorb(&lane.table, plan.timer.is_some());
        } else if plan.aggregate.is_some() {
            let mut sums = Sums::default();
            sums.absorb(&lane.table, plan.timer.is_some());
            sums.merge(&stopped);
            lanes.ended.push((lane.thread, sums));
        }
    }

    /// Adds records that are of no thread to the trace, if there is one.
    pub fn append(&self, records: &[Vec<Entry>]) {
        let Some(spill) = &self.spill else { return };
        let mut tracer = Tracer::new(BUFFER_BYTES, spill, None);
        let lost =
            records.iter().filter(|record| !tracer.as_mut().is_some_and(|tracer| tracer.add(&[record])));
        self.lost.fetch_add(lost.count() as u64, Ordering::Relaxed);
        tracer.iter().for_each(|tracer| tracer.buffer().copy_to(&mut lock(spill)));
    }

    /// Grows with every record, and is 0 without any.
    pub fn progress(&self) -> u64 {
        let lanes = lock(&self.lanes);
        let of_lane = |lane: &Arc<Lane>| {
            let traced = lane.buffer.as_ref().map_or(0, |buffer| buffer.length());
            lane.table.rows().iter().map(|row| row.count()).sum::<u64>() + traced as u64
        };
        lanes.ended_records
            + self.spill.as_ref().map_or(0, |spill| lock(spill).bytes())
            + lanes.live.iter().map(of_lane).sum::<u64>()
    }

    /// Keeps the time of the regions that are open as the channel stops.
    pub fn keep(&self, plan: &Channel, unfinished: &Unfinished) {
        let Some(aggregate) = &plan.aggregate else { return };
        let mut lanes = lock(&self.lanes);
        for (thread, record) in &unfinished.records {
            lanes.stopped.entry(*thread).or_default().add(record, &aggregate.keys, false);
        }
    }

    pub fn contents(&self, plan: &Channel, unfinished: &Unfinished) -> Contents {
        let (lanes, ns_per_tick) = (lock(&self.lanes), clock::ns_per_tick());
        let mut contents =
            Contents { ns_per_tick, lost: self.lost.load(Ordering::Relaxed), ..Contents::default() };
        if let Some(spill) = &self.spill {
            let mut spill = lock(spill);
            let later: Vec<_> =
                lanes.live.iter().filter_map(|lane| Some(lane.buffer.as_ref()?.contents(&spill))).collect();
            contents.trace = spill.copy(later.into_iter());
            contents.last_records.extend(
                unfinished.records.iter().filter(|_| unfinished.closes).map(|(_, record)| record.clone()),
            );
        }
        let Some(aggregate) = &plan.aggregate else { return contents };
        let mut by_thread = HashMap::<u32, Sums>::default();
        for lane in &lanes.live {
            by_thread.entry(lane.thread).or_default().absorb(&lane.table, plan.timer.is_some());
        }
        for (thread, stopped) in &lanes.stopped {
            by_thread.entry(*thread).or_default().merge(stopped);
        }
        for (thread, record) in &unfinished.records {
            by_thread.entry(*thread).or_default().add(record, &aggregate.keys, unfinished.closes);
        }
        let mut all: Vec<_> = by_thread.into_iter().chain(lanes.ended.iter().cloned()).collect();
        all.sort_by_key(|&(thread, _)| (thread != std::process::id(), thread));
        let (all, mut names) =
            (all.into_iter().map(|(_, sums)| sums).chain([lanes.others.clone()]), HashMap::default());
        contents.rows = all.flat_map(|sums| sums.records(ns_per_tick, &mut names)).collect();
        contents
    }

    /// Removes the temporary file.
    pub fn close(&self) {
        self.spill.iter().for_each(|spill| lock(spill).close());
    }
}

impl Unfinished {
    /// Other threads cannot be asked, so their records have only their stacks. `caller` has its whole context.
    pub fn of(feed: &Feed, caller: (u32, &[Entry]), now: u64, closes: bool) -> Self {
        let (plan, known) = (&feed.spec.plan, known());
        let mut unfinished = Self { records: Vec::new(), closes };
        let (Some(events), Some(since)) = (&plan.events, feed.since_ticks()) else { return unfinished };
        if plan.timer.is_none() && !closes {
            return unfinished;
        }
        let lanes: HashMap<u32, _> =
            lock(&feed.pool.lanes).live.iter().map(|lane| (lane.thread, Arc::clone(lane))).collect();
        let (mut trigger, mut hider) = (Trigger::default(), Trigger::default());
        let mut shared = Some(process_timeline().current());
        for (thread, timeline) in timelines() {
            let (own, lane, is_caller) = (timeline.current(), lanes.get(&thread), thread == caller.0);
            let (whole, own) = (own, crate::on_request::shown(plan, own));
            // The process's regions are timed by a thread that began one.
            let top =
                shared.take_if(|_| !own.is_in_region() && timeline.holds_process_region()).unwrap_or(own);
            let mut ticks = now.saturating_sub(lane.map_or(0, |lane| lane.table.last_ticks()).max(since));
            let mut is_taken = |node: &Region| trigger.takes(plan, node.entry(), [node, node]);
            for region in top.regions().filter(&mut is_taken).take(if closes { usize::MAX } else { 1 }) {
                let mut record = if is_caller { caller.1.to_vec() } else { vec![Entry::path(top)] };
                hider.hide_foreign(plan, whole, &mut record);
                if closes || !Trigger::takes_all(events) {
                    record
                        .iter_mut()
                        .filter(|entry| **entry == Entry::path(top))
                        .for_each(|entry| *entry = Entry::path(region));
                }
                record.extend(lane.and_then(|lane| lane.identity));
                record.extend(crate::systems::openmp::thread_type(plan, thread));
                record.extend(plan.mpi.as_ref().and_then(|_| super::messages::rank()));
                let mut add = |attr, bits| record.push(Entry { attr, bits });
                if closes {
                    let end = region.attribute().of_event(Step::Close).filter(|_| events.info);
                    end.into_iter().for_each(|attr| add(attr, region.entry().bits));
                    [known.region_count, known.unclosed].into_iter().for_each(|attr| add(attr, 1));
                }
                if plan.timer.is_some() {
                    add(known.offset, now.saturating_sub(feed.spec.born_ticks));
                    add(known.duration, std::mem::take(&mut ticks));
                }
                unfinished.records.push((thread, record));
            }
        }
        unfinished
    }
}
