//! The one stack of process scope, which all threads share.
//!
//! It cannot watch every core's ring, so under a sampler each transition takes a
//! lock and logs its time.

use std::sync::Mutex;

use crate::cache::Cache;
use crate::tree::Key;
use crate::{Region, Timeline};

/// At ten million transitions a second, this gives a woken collector 75 ms.
const LOG_ENTRIES: u64 = 1 << 20;

static TIMELINE: Timeline = Timeline::new(LOG_ENTRIES);
/// Makes one thread at a time the timeline's writer.
pub(crate) static WRITER: Mutex<()> = Mutex::new(());

/// The timeline of process scope.
pub fn process_timeline() -> &'static Timeline {
    &TIMELINE
}

/// The stack `top` without the region `ended`, whose inner regions belong to other threads and stay open.
pub(crate) fn without(top: Region, ended: Region, cache: &Cache) -> Region {
    let _discreet = crate::Discreet::begin();
    let inner: Vec<Region> = top.stack().take_while(|&node| node != ended).collect();
    let outer = ended.parent().unwrap_or(ended);
    inner.iter().rev().fold(outer, |parent, node| cache.find(Key { parent, ..node.key() }).unwrap_or(parent))
}
