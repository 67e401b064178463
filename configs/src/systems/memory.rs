//! Allocations and resident memory.

use super::{Has, System};
use crate::Service;
use crate::services::Values;
use crate::variables::EXACT_PEAKS;

#[rustfmt::skip]
pub(super) const SERVICES: &[Service] = &[
    Service { name: "alloc", help: "Records the blocks of cali_datatracker.h, and with sysalloc those of the heap", variables: &[
        ("CALI_ALLOC_TRACK_ALLOCATIONS", "true", "Make a record for each allocation and each release"),
        ("CALI_ALLOC_RESOLVE_ADDRESSES", "false", "Add to a snapshot the block that each of its addresses lies in"),
        ("CALI_ALLOC_RECORD_ACTIVE_MEM", "false", "Add the live bytes to each record, as mem.active"),
        ("CALI_ALLOC_RECORD_HIGHWATERMARK", "false", "Add the most live bytes since the record before, as alloc.region.highwatermark"),
    ] },
    Service { name: "allocstats", help: "Adds the number and the sizes of each region's allocations", variables: &[
        ("CALI_ALLOCSTATS_RECORD_HIGHWATERMARK", "false", "Add the most live bytes since the record before, as alloc.region.highwatermark"),
    ] },
    Service { name: "memstat", help: "Adds the process's virtual, resident and data pages to each record", variables: &[] },
    Service { name: "sysalloc", help: "Shows the heap to alloc and allocstats: malloc, new and their relatives", variables: &[
        (EXACT_PEAKS, "false", "Keep high-water marks exact even where threads then wait for each other"),
    ] },
];

/// What a channel asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Memory {
    /// Whether the blocks of the heap count, and not only those that the program labels.
    pub heap: bool,
    /// Whether threads must report every change of the live bytes at once.
    pub is_exact: bool,
    /// A row of statistics for each region.
    pub stats: bool,
    /// A record for each allocation and each release.
    pub events: bool,
    /// The block of each address in a snapshot.
    pub resolves: bool,
    /// The live bytes in each record.
    pub active: bool,
    /// Their peak in each record.
    pub peak: bool,
    /// The kernel's counts of pages in each record.
    pub pages: bool,
}

impl Memory {
    /// Whether blocks matter to it.
    pub fn follows_blocks(self) -> bool {
        self.stats || self.active || self.peak || self.needs_labels()
    }

    /// Whether it tells one block from another.
    pub fn needs_labels(self) -> bool {
        self.events || self.resolves
    }
}

impl System for Memory {
    fn resolve(values: &mut Values, has: Has<'_>) -> Option<Self> {
        let mut flag = |service, variable| has(service) && values.flag(variable);
        let mut plan = Self {
            heap: false,
            is_exact: flag("sysalloc", EXACT_PEAKS),
            stats: has("allocstats"),
            events: flag("alloc", "CALI_ALLOC_TRACK_ALLOCATIONS"),
            resolves: flag("alloc", "CALI_ALLOC_RESOLVE_ADDRESSES"),
            active: flag("alloc", "CALI_ALLOC_RECORD_ACTIVE_MEM"),
            peak: flag("alloc", "CALI_ALLOC_RECORD_HIGHWATERMARK")
                | flag("allocstats", "CALI_ALLOCSTATS_RECORD_HIGHWATERMARK"),
            pages: has("memstat"),
        };
        plan.heap = has("sysalloc") && plan.follows_blocks();
        if has("sysalloc") && !has("alloc") && !plan.stats && values.flag("CALI_CHANNEL_CONFIG_CHECK") {
            values.warn("the service `sysalloc` measures nothing by itself", "add allocstats or alloc");
        }
        (plan.follows_blocks() || plan.pages).then_some(plan)
    }

    fn describe(&self) -> Vec<String> {
        let parts = [
            (self.peak, "the high-water mark"),
            (self.active, "the live bytes"),
            (self.stats, "statistics by region"),
            (self.events, "a record for each block"),
            (self.resolves, "the blocks of addresses"),
        ];
        let parts: Vec<_> = parts.into_iter().filter_map(|(is_on, text)| is_on.then_some(text)).collect();
        let source = if self.heap { "the heap and labelled memory" } else { "labelled memory" };
        let blocks = self.follows_blocks().then(|| format!("of {source}: {}", parts.join(", ")));
        blocks.into_iter().chain(self.pages.then(|| "the process's pages".to_owned())).collect()
    }

    fn makes_records(&self) -> bool {
        self.events || self.stats
    }
}
