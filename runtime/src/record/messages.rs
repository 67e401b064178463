//! The records that MPI's messages make: one for each, and the statistics of a communication region.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use calicore_adapters::mpi::calls::{Communicator, Event, Message};
use calicore_os::Discreet;
use calicore_profile::{Properties, ValueType};
use calicore_regions::{Attr, Attribute, COMM_REGION, Datum, Entry, MAX_DEPTH, MAX_NAME_BYTES};
use calicore_regions::{Node, Region, Step, ThreadRegions};
use foldhash::HashSet;

use super::known::{CONTEXT, METRIC, VALUE};

/// Caliper's attributes.
struct Names {
    rank: Attr,
    source: Attr,
    destination: Attr,
    tag: Attr,
    size: Attr,
    root: Attr,
    /// These three are by [`SENT`], [`RECEIVED`] and [`COLLECTIVE`].
    counts: [Attr; 3],
    total_counts: [Attr; 3],
    total_sizes: [Attr; 3],
    total_peers: [Attr; 2],
    flow: Attr,
    comm: Attr,
    comm_size: Attr,
    is_world: Attr,
    members: Attr,
    async_end: Attr,
    async_duration: Attr,
}

const SENT: usize = 0;
const RECEIVED: usize = 1;
const COLLECTIVE: usize = 2;

fn names() -> Option<&'static Names> {
    static NAMES: OnceLock<Option<Names>> = OnceLock::new();
    let own = |name: &str, value_type, properties: Properties| {
        Attribute::create_unlisted(name.as_bytes(), value_type, properties.bits(), &[])
    };
    let value = |name| own(name, ValueType::Int, VALUE);
    let metric = |name| own(name, ValueType::Int, METRIC);
    let metrics = |[a, b, c]: [&'static str; 3]| Some([metric(a)?, metric(b)?, metric(c)?]);
    let create = || {
        Some(Names {
            rank: value("mpi.rank")?,
            source: value("mpi.msg.src")?,
            destination: value("mpi.msg.dst")?,
            tag: value("mpi.msg.tag")?,
            size: metric("mpi.msg.size")?,
            root: value("mpi.coll.root")?,
            counts: metrics(["mpi.send.count", "mpi.recv.count", "mpi.coll.count"])?,
            total_counts: metrics(["total.send.count", "total.recv.count", "total.coll.count"])?,
            total_sizes: metrics(["mpi.send.size", "mpi.recv.size", "mpi.coll.size"])?,
            total_peers: [metric("total.dest.ranks")?, metric("total.src.ranks")?],
            flow: own("mpi.coll.type", ValueType::Int, CONTEXT)?,
            comm: own("mpi.comm", ValueType::Int, CONTEXT)?,
            comm_size: own("mpi.comm.size", ValueType::Int, CONTEXT)?,
            is_world: own("mpi.comm.is_world", ValueType::Bool, CONTEXT)?,
            members: own("mpi.comm.list", ValueType::Str, CONTEXT)?,
            async_end: own("async.end", ValueType::Str, CONTEXT)?,
            async_duration: own("event.duration.ns", ValueType::UInt, METRIC)?,
        })
    };
    NAMES.get().map_or_else(
        || {
            let _discreet = Discreet::begin();
            NAMES.get_or_init(create).as_ref()
        },
        Option::as_ref,
    )
}

fn int(attr: Attr, number: impl Into<i64>) -> Entry {
    Entry { attr, bits: number.into() as u64 }
}

/// `mpi.rank`, once MPI has told it.
#[inline]
pub fn rank() -> Option<Entry> {
    let &(rank, _) = crate::launch::WORLD.get()?;
    Some(int(names()?.rank, rank))
}

/// What `event` adds to its record.
pub fn entries(thread: &ThreadRegions, event: &Event) -> Option<[Option<Entry>; 5]> {
    let names = names()?;
    let size = |bytes: Option<u64>| bytes.map(|bits| Entry { attr: names.size, bits });
    let one = |kind: usize| Some(int(names.counts[kind], 1));
    let context = |comm: Option<&Communicator>| comm.and_then(|comm| node_of(thread, names, comm));
    let of_message = |Message { comm, peer, tag, bytes }, peer_name, kind| {
        [
            context(comm).map(Entry::path),
            Some(int(peer_name, peer)),
            Some(int(names.tag, tag)),
            size(bytes),
            one(kind),
        ]
    };
    Some(match *event {
        Event::Sent(message) => of_message(message, names.destination, SENT),
        Event::Received(message) => of_message(message, names.source, RECEIVED),
        Event::Collective(all) => {
            let flow =
                thread.node(context(all.comm).unwrap_or(Node::root()), int(names.flow, all.flow as i64));
            [
                flow.map(Entry::path),
                one(COLLECTIVE),
                size(all.bytes),
                all.root.map(|root| int(names.root, root)),
                None,
            ]
        }
        Event::Overlapped(bits) => {
            let name = thread.entry(names.async_end, Datum::Text(b"irecv.req_wait_gap"));
            [name, Some(Entry { attr: names.async_duration, bits }), None, None, None]
        }
    })
}

fn node_of(thread: &ThreadRegions, names: &Names, comm: &Communicator) -> Option<Region> {
    let known = comm.note.load(std::sync::atomic::Ordering::Acquire);
    if known != 0 {
        return Node::with_index(known);
    }
    let _discreet = Discreet::begin();
    let members = match comm.is_world {
        true => Some(int(names.is_world, 1)),
        false => Some(comm.members.iter().map(i32::to_string).collect::<Vec<_>>().join(","))
            .filter(|list| list.len() <= MAX_NAME_BYTES)
            .and_then(|list| thread.entry(names.members, Datum::Text(list.as_bytes()))),
    };
    let path =
        [Some(int(names.comm_size, comm.members.len() as i64)), members, Some(int(names.comm, comm.id))];
    let node =
        path.into_iter().flatten().try_fold(Node::root(), |parent, entry| thread.node(parent, entry))?;
    _ = comm.note.compare_exchange(0, node.index().into(), std::sync::atomic::Ordering::Release, Relaxed);
    Some(node)
}

/// The messages of one thread's open communication regions. An inner one's count for those around it too.
#[derive(Default)]
pub struct Patterns {
    /// Those from `open` on are kept for their memory.
    totals: Vec<Totals>,
    open: usize,
}

#[derive(Default)]
struct Totals {
    counts: [u64; 3],
    /// `None` if a size was unknown.
    sizes: [Option<u64>; 3],
    /// As ranks of the world.
    peers: [HashSet<i32>; 2],
}

impl Patterns {
    pub fn add(&mut self, event: &Event) {
        let in_world = |Message { comm, peer, .. }| {
            comm.and_then(|comm| comm.members.get(peer as usize).copied())
                .filter(|&rank| rank >= 0)
                .unwrap_or(peer)
        };
        let (kind, bytes, peer) = match *event {
            Event::Sent(message) => (SENT, message.bytes, Some(in_world(message))),
            Event::Received(message) => (RECEIVED, message.bytes, Some(in_world(message))),
            Event::Collective(all) => (COLLECTIVE, all.bytes.or(Some(0)), None),
            Event::Overlapped(_) => return,
        };
        for Totals { counts, sizes, peers } in self.totals.iter_mut().take(self.open) {
            counts[kind] += 1;
            sizes[kind] = sizes[kind].zip(bytes).map(|(sum, bytes)| sum.saturating_add(bytes));
            if let Some((peers, peer)) =
                peers.get_mut(kind).zip(peer).filter(|(peers, peer)| !peers.contains(peer))
            {
                let _discreet = (peers.len() == peers.capacity()).then(Discreet::begin);
                peers.insert(peer);
            }
        }
    }

    /// The values of the record that this annotation makes, if it makes one.
    pub fn hear(&mut self, step: Step, entry: Entry) -> Option<[Option<Entry>; 8]> {
        match step {
            _ if entry.attr != &COMM_REGION => None,
            Step::Begin if self.open < MAX_DEPTH => {
                if self.open == self.totals.len() {
                    let _discreet = Discreet::begin();
                    self.totals.push(Totals::default());
                }
                let totals = &mut self.totals[self.open];
                (totals.counts, totals.sizes) = ([0; 3], [Some(0); 3]);
                totals.peers.iter_mut().for_each(HashSet::clear);
                self.open += 1;
                None
            }
            Step::End | Step::Close => {
                self.open = self.open.checked_sub(1)?;
                // Of an MPI that cannot be read we have seen no message, which is not the same as none.
                let names =
                    names().filter(|_| calicore_adapters::mpi::calls::reads_messages() != Some(false))?;
                let Totals { counts, sizes, peers } = &self.totals[self.open];
                let attrs = names.total_counts.into_iter().chain(names.total_sizes).chain(names.total_peers);
                let peers = peers.iter().map(|peers| Some(peers.len() as u64));
                let mut all = attrs.zip(counts.map(Some).into_iter().chain(*sizes).chain(peers));
                Some(std::array::from_fn(|_| {
                    all.next().and_then(|(attr, bits)| Some(Entry { attr, bits: bits? }))
                }))
            }
            _ => None,
        }
    }
}
