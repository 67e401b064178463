//! Counters that a thread reads at its region boundaries: perf event groups, and PAPI.
//!
//! A [`Source`] says what is counted, and each thread opens a [`Reader`] of running totals. Totals are raw. Where
//! the hardware may be shared in turns, a group's times are metrics too: add everything up over visits, threads
//! and ranks, and call [`Timing::estimate`] last.

mod census;
mod claim;
mod countable;
mod derived;
pub(crate) mod descriptor;
mod fit;
mod group;
mod groups;
mod inherited;
mod joined;
mod kernel;
mod ledger;
mod message;
mod named;
mod pace;
mod pages;
mod papi;
mod pfm;
mod plugin;
#[path = "../../../papi/src/table.rs"]
mod plugin_table;
mod preset;
mod rate;
mod readers;
mod shares;
#[cfg(test)]
mod simulated;
mod switches;
mod team;
#[cfg(test)]
mod tests;
mod topdown_papi;
mod usage;

use std::ops::Range;

use calicore_topdown::LEAST_COVERAGE;

pub use claim::{Claim, Claimant, takes_counters};
pub use countable::Countable;
pub(crate) use fit::explain;
pub use fit::free_counters;
pub(crate) use group::Refusal;
pub use groups::{Group, Groups};
pub use named::{libpfm, split_names};
pub use papi::papi;
pub(crate) use preset::foreign_event;
pub use readers::{Remote, ThreadGroups};
pub use team::{INTERVAL, Rest, Seat, Team};
pub use topdown_papi::topdown_through_papi;
pub use usage::Used;

/// What each thread counts.
pub trait Source: Send + Sync {
    /// The attribute names, in the order of a reader's totals.
    fn metrics(&self) -> &[String];

    /// Starts to count the calling thread.
    fn open_thread(&self) -> Result<Box<dyn Reader>, String>;

    /// The metrics that are counted only part of the time, with the metrics that say which part.
    fn timings(&self) -> &[Timing] {
        &[]
    }
}

/// One thread's counters. It is dropped on that thread, or forgotten in a forked child.
pub trait Reader {
    /// Stores one running total per metric, none less than before, without a lock or an allocation.
    /// False if that failed. It may change `errno`.
    fn read(&mut self, totals: &mut [u64]) -> bool;
}

/// Where one group's counts and times are among a source's metrics.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Timing {
    /// The raw counts.
    pub counts: Range<usize>,
    /// The nanoseconds that the thread ran.
    pub enabled: usize,
    /// The nanoseconds of those in which the group counted.
    pub running: usize,
    /// False on a hybrid CPU, where the rest of the time was spent on the other kind of core.
    pub scales: bool,
}

impl Timing {
    /// The count over the whole time, from the sums of the three metrics. `None` if the group never ran, or for too
    /// small a share of the time to be scaled.
    pub fn estimate(&self, count: u64, enabled_ns: u64, running_ns: u64) -> Option<u64> {
        if running_ns >= enabled_ns {
            return Some(count);
        }
        let scaled = (u128::from(count) * u128::from(enabled_ns)).checked_div(running_ns.into())?;
        if !self.scales {
            return Some(count);
        }
        (running_ns as f64 >= LEAST_COVERAGE * enabled_ns as f64)
            .then(|| scaled.try_into().unwrap_or(u64::MAX))
    }
}
