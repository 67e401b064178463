//! What OpenMP adds to a record: the thread's place and activity, and for a worker the context of its team.

use std::cell::RefCell;

use calicore_adapters::openmp::ThreadKind;
use calicore_configs::Channel;
use calicore_os::thread_id;
use calicore_profile::Properties;
use calicore_regions::{Attr, Entry, Node, Region, ThreadRegions};

use super::names::{self, Names};
use super::thread::{self, State, push};
use super::wants;
use crate::record::Spec;

/// For one channel on one thread.
pub struct Describer {
    channel: u64,
    names: &'static Names,
    /// The type that the thread has before the runtime knows it.
    kind: Option<ThreadKind>,
    /// Without these two, all workers' waits make one record.
    shows_thread: bool,
    shows_processor: bool,
}

impl Describer {
    /// `None` unless the channel asks for the constructs.
    pub fn new(spec: &Spec) -> Option<Self> {
        let names = names::names().filter(|_| wants(&spec.plan))?;
        let shows = |attr| spec.needs.as_ref().is_none_or(|needs| needs.has(attr, &RefCell::default()));
        Some(Self {
            channel: spec.id,
            names,
            kind: (thread_id() == std::process::id()).then_some(ThreadKind::INITIAL),
            shows_thread: shows(names.thread_id),
            shows_processor: shows(names.processor),
        })
    }

    /// Completes a record that has the thread's own context.
    pub fn describe(&self, regions: &ThreadRegions, record: &mut Vec<Entry>) {
        let (names, thread) = (self.names, thread::current());
        let kind = thread.and_then(|thread| thread.kind.get()).or(self.kind);
        if let Some((thread, base)) = thread.and_then(|thread| Some((thread, thread.base.get()?))) {
            let inherited = thread.inherited.try_borrow();
            let inherited = inherited.iter().flat_map(|all| all.iter());
            for &(_, entry) in inherited.filter(|(channel, _)| *channel == self.channel) {
                inherit(regions, base, entry, record);
            }
        }
        let State { activity, place, parallel } = thread.map(|thread| thread.state.get()).unwrap_or_default();
        let number = |attr, number: Option<u32>| Some(Entry { attr, bits: number?.into() });
        let entries = [
            kind.and_then(|kind| names.thread_type.entry(regions, kind.0)),
            number(
                names.processor,
                thread.filter(|_| self.shows_processor).and_then(|it| it.seat.processor()),
            ),
            number(names.parallel, parallel),
            number(names.threads, place.map(|(_, size)| size)),
            number(names.thread_id, place.filter(|_| self.shows_thread).map(|(index, _)| index)),
            activity.work().and_then(|work| names.work.entry(regions, work.0)),
            activity.wait.and_then(|wait| names.sync.entry(regions, wait.0)),
        ];
        entries.into_iter().flatten().for_each(|entry| push(record, entry));
    }
}

/// For the time since a thread's last record, which only for the main thread is known from outside.
pub fn thread_type(plan: &Channel, thread: u32) -> Option<Entry> {
    let names = names::names().filter(|_| wants(plan) && thread == std::process::id())?;
    names.thread_type.known(ThreadKind::INITIAL.0)
}

/// The attribute of a value, or of the innermost node of a path.
pub fn attribute_of(entry: Entry) -> Attr {
    entry.as_path().map_or(entry.attr, Node::attribute)
}

/// The thread's stack, if `entry` is that and holds a region.
fn own_regions(entry: Entry) -> Option<Region> {
    entry.as_path().filter(|top| top.is_in_region() && !top.attribute().is(Properties::SCOPE_PROCESS))
}

/// Adds an entry of the team's context. The worker's own regions go inside the team's, and its own values win.
fn inherit(regions: &ThreadRegions, base: Region, entry: Entry, record: &mut Vec<Entry>) {
    match (own_regions(entry), record.first().copied().and_then(own_regions)) {
        (Some(team), Some(own)) => record[0] = Entry::path(graft(regions, team, base, own)),
        (Some(team), None) => {
            push(record, Entry::path(graft(regions, team, base, Node::root())));
            record.rotate_right(1);
        }
        _ if entry.as_path().is_none() && record.iter().any(|own| own.attr == entry.attr) => {}
        _ if record.contains(&entry) => {}
        _ => push(record, entry),
    }
}

/// The stack `own` inside the stack `team`. The worker had `base` open as it joined.
fn graft(regions: &ThreadRegions, team: Region, base: Region, own: Region) -> Region {
    let is_like = |a: Region, b: Region| a.attribute() == b.attribute() && a.name() == b.name();
    // A region that all threads began in an earlier team is in both stacks.
    let mut outward = team.stack();
    let is_shared = base.regions().all(|region| outward.any(|other| is_like(region, other)));
    let base = if is_shared { base } else { Node::root() };
    let kept = base.stack().find(|&node| own.stack().any(|open| open == node));
    let ended = base.stack().take_while(|&node| Some(node) != kept);
    let team = ended.fold(team, |top, node| top.parent().filter(|_| is_like(top, node)).unwrap_or(top));
    let inner = own.stack().take_while(|&node| Some(node) != kept);
    // Outermost first, without a list: stacks are short, and allocating would take system calls.
    let nodes = (0..inner.clone().count()).rev().filter_map(|index| inner.clone().nth(index));
    nodes.fold(team, |parent, node| {
        let entry = regions.entry(node.attribute(), node.entry().datum());
        entry.and_then(|entry| regions.node(parent, entry)).unwrap_or(parent)
    })
}
