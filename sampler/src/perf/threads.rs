//! Gives one thread its own ring and its counter groups, within the process's share of locked memory.

use std::sync::Arc;

use calicore_os::{lock, now_ns};
use calicore_regions::annotated;

use super::groups::{self, Readings, SampledGroup};
use super::ledger::Feed;
use super::open::Target;
use super::{Perf, halving};
use crate::StartError;
use crate::arch::PAGE_BYTES;
use crate::plan::SMALL_RING_BYTES;

impl Perf {
    pub(super) fn open_thread(&mut self, thread: u32) -> Result<(), StartError> {
        let mut ledger = lock(&self.shared.ledger);
        let is_inherited = ledger.inherited.as_ref().is_some_and(|threads| threads.contains_key(&thread));
        if (is_inherited && !self.strangers.contains_key(&thread)) || ledger.ring_owners.contains_key(&thread)
        {
            return Ok(());
        }
        let rings = ledger.feeds.iter().filter(|feed| feed.readings.is_none()).count();
        let wanted = self.plan.next_ring_bytes(rings, ledger.locked_bytes()).ok_or(StartError::ShareUsed)?;
        let (since_ns, collector) = (now_ns(), rings % self.collectors.len());
        let ((feed, _), bytes) = halving(wanted, SMALL_RING_BYTES, |bytes| {
            self.open_feed(Target::Thread(thread), bytes, collector)
        })?;
        self.was_denied |= bytes < wanted;
        self.cramped_threads += u64::from(bytes < self.plan.least_bytes);
        lock(&self.shared.by_thread).insert(thread, Arc::clone(&feed.ring));
        ledger.ring_owners.insert(thread, since_ns);
        ledger.feeds.push(feed);
        drop(ledger);
        if self.wants_groups() {
            // Threads beyond the plan share CPUs, so their rings fill slowly.
            let bytes =
                if rings < self.plan.rings { self.settings.group_ring_bytes() } else { 4 * PAGE_BYTES };
            self.add_groups(thread, bytes, collector);
        }
        Ok(())
    }

    pub(super) fn wants_groups(&self) -> bool {
        !(self.settings.groups.is_empty() || self.settings.groups_yield && annotated())
    }

    /// Gives `thread` all groups or none.
    fn add_groups(&mut self, thread: u32, bytes: u64, collector: usize) {
        let count = self.settings.groups.len();
        let locked_bytes = lock(&self.shared.ledger).locked_bytes() + count as u64 * (bytes + PAGE_BYTES);
        let opened: Result<(Vec<_>, Vec<_>), _> = match self.plan.is_fair(locked_bytes) {
            true => (0..count).map(|index| self.open_group(index, thread, bytes, collector)).collect(),
            false => Err(Some(StartError::ShareUsed.to_string())),
        };
        let mut ledger = lock(&self.shared.ledger);
        match opened {
            Ok((groups, feeds)) => {
                self.groups.insert(thread, groups);
                ledger.feeds.extend(feeds);
            }
            Err(Some(cause)) => {
                ledger.groups.refused_threads += 1;
                ledger.groups.refusal.get_or_insert(cause);
            }
            Err(None) => {}
        }
    }

    /// The error is a cause with a remedy, or `None` if the thread has ended.
    fn open_group(
        &self,
        index: usize,
        thread: u32,
        mut bytes: u64,
        collector: usize,
    ) -> Result<(SampledGroup, Feed), Option<String>> {
        let events = &self.settings.groups[index];
        let refused = |refusal| groups::cause(events, &refusal);
        let (group, ring) = loop {
            let group =
                SampledGroup::open(events, &self.settings, self.template.method.kernel, thread, bytes)
                    .map_err(refused)?;
            match self.map(group.clock(), bytes) {
                Ok(ring) => break (group, Arc::new(ring)),
                Err(_) if bytes > 2 * PAGE_BYTES => bytes /= 2,
                Err(error) => return Err(Some(StartError::LockedMemory(error).to_string())),
            }
        };
        // Unwatched, the ring is still read several times a second.
        _ = self.collectors[collector].watch(group.clock());
        group.enable().map_err(refused)?;
        let readings = Some(Readings::new(index, events.len()));
        Ok((group, Feed { ring, owner: Some(thread), collector, read_to: 0, pending: Vec::new(), readings }))
    }
}
