//! What OpenMP adds to a record.

use calicore_adapters::openmp::ThreadKind;
use calicore_configs::Channel;
use calicore_regions::{Entry, ThreadRegions, thread_id};

use super::names::{self, Names};
use super::wants;
use crate::record::Spec;

/// For one channel on one thread.
pub struct Describer {
    names: &'static Names,
    kind: Option<ThreadKind>,
}

impl Describer {
    /// `None` unless the channel asks for the constructs.
    pub fn new(spec: &Spec) -> Option<Self> {
        let names = names::names().filter(|_| wants(&spec.plan))?;
        Some(Self { names, kind: (thread_id() == std::process::id()).then_some(ThreadKind::INITIAL) })
    }

    /// Completes a record that has the thread's own context.
    pub fn describe(&self, regions: &ThreadRegions, record: &mut Vec<Entry>) {
        record.extend(self.kind.and_then(|kind| self.names.thread_type.entry(regions, kind.0)));
    }
}

/// For the time since a thread's last record, which only for the main thread is known from outside.
pub fn thread_type(plan: &Channel, thread: u32) -> Option<Entry> {
    let names = names::names().filter(|_| wants(plan) && thread == std::process::id())?;
    names.thread_type.known(ThreadKind::INITIAL.0)
}
