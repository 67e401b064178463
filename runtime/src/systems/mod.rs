//! Joins the adapters to the channels: one module for each system around the program.

pub mod cuda;
pub mod io;
pub mod kokkos;
pub mod memory;
pub mod openmp;
pub mod tools;

use calicore_profile::Context;
use calicore_regions::{Entry, Step, ThreadRegions};

use crate::record::{Contents, Feed};

const ALL: [&dyn System; 6] =
    [&cuda::Cuda, &io::Io, &kokkos::Kokkos, &memory::Memory, &openmp::OpenMp, &tools::Tools];

/// A system does nothing, and loads nothing, until a channel's plan asks for it.
trait System {
    /// Catches up with the channels that are running, whenever they change. The caller holds the process's lock.
    ///
    /// In a forked child the loader must not be called: another thread of the parent may have held its lock.
    fn follow(&self, _started: &[&Feed], _is_forked: bool) {}

    /// What goes with the calling thread's records for this channel, from each start of it on.
    fn rider(&self, _feed: &Feed) -> Option<Box<dyn Rider>> {
        None
    }

    /// Adds to a copy of what the channel holds, and to its globals. The caller holds the process's lock.
    ///
    /// With `is_outside` this is a checkpoint or a dying process: nothing may call `malloc`, the loader or a driver.
    fn complete(&self, _feed: &Feed, _contents: &mut Contents, _globals: &mut Context, _is_outside: bool) {}
}

/// A system's part in one channel on one thread.
pub(crate) trait Rider {
    /// Hears each annotation that the channel's filters take, before it takes effect.
    fn hear(&mut self, _thread: &ThreadRegions, _step: Step, _entry: Entry) {}

    /// If not, it hears also what the channel's filters leave out.
    fn is_filtered(&self) -> bool {
        true
    }

    /// Adds metrics to a record. They stand for the time since the thread's last one.
    fn measure(&mut self, _metrics: &mut Vec<Entry>) {}

    /// Adds to a pushed record what it knows about the values in `info`.
    fn explain(&mut self, _thread: &ThreadRegions, _info: &[Entry], _record: &mut Vec<Entry>) {}
}

pub(crate) fn follow(started: &[&Feed], is_forked: bool) {
    ALL.iter().for_each(|system| system.follow(started, is_forked));
}

pub(crate) fn riders(feed: &Feed) -> Vec<Box<dyn Rider>> {
    ALL.iter().filter_map(|system| system.rider(feed)).collect()
}

pub(crate) fn complete(feed: &Feed, contents: &mut Contents, globals: &mut Context, is_outside: bool) {
    ALL.iter().for_each(|system| system.complete(feed, contents, globals, is_outside));
}

/// Whether [`complete`] has added allocations or the GPU's work, which no thread has a record of.
pub fn has_sums(contents: &Contents) -> bool {
    let counts =
        [c"alloc.count", c"cupti.activity.count", c"cupti.activity.dropped", c"cupti.activity.pending"];
    contents.rows.iter().flatten().any(|entry| counts.contains(&entry.attr.name()))
}
