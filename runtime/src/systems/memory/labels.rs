//! Blocks with a name and a number: those that the program tracks, and under the service `alloc` those of the heap.
//!
//! They are kept in the order of their addresses, behind one of many locks. Each change blocks signals, and allocates.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use calicore_adapters::memory::{Allocation, blocks};
use calicore_os::{Discreet, lock};
use calicore_regions::{Attr, Datum, Entry, Node, ThreadRegions, is_ignored};
use calicore_regions::{with_new_thread, with_thread};

use super::books::{self, Group, IS_TRACKING, Ledger};
use super::names::names;
use super::seat::{Seat, Site};
use crate::entry::{guarded, on_this_thread};
use crate::record;

const SHARDS: usize = 256;
/// How many tracked ranges that end before an address are passed over, in search of one around them.
const NESTED: usize = 64;

/// By address, and then by the channel that it is tracked for.
type Map = BTreeMap<(usize, u64), Box<Label>>;

pub struct Labels {
    tracked: Mutex<Map>,
    /// Spread by megabyte.
    heap: Vec<Mutex<Map>>,
}

impl Default for Labels {
    fn default() -> Self {
        Self { tracked: Mutex::default(), heap: (0..SHARDS).map(|_| Mutex::default()).collect() }
    }
}

fn shard(address: usize) -> &'static Mutex<Map> {
    let index = (address as u64 >> 20).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56;
    &books::shared().labels.heap[index as usize]
}

#[derive(Clone, Copy)]
pub struct Label {
    pub address: usize,
    bytes: usize,
    pub element_bytes: usize,
    pub uid: u64,
    /// As `mem.alloc`.
    pub name: Option<Entry>,
    /// The path of the further values that the program gave.
    pub more: Option<Entry>,
    group: &'static Group,
    /// Who is charged for a tracked range.
    site: Option<&'static Site>,
}

impl Label {
    fn new(thread: &ThreadRegions, group: &'static Group, memory: &Tracked<'_>) -> Box<Self> {
        static MADE: AtomicU64 = AtomicU64::new(1);
        let &Tracked { address, bytes, element_bytes, label, .. } = memory;
        let names = names().filter(|_| group.needs_labels);
        let name = names.and_then(|names| thread.entry(names.allocated, Datum::Text(label)));
        let uid = MADE.fetch_add(1, Relaxed);
        Box::new(Self { address, bytes, element_bytes, uid, name, more: None, group, site: None })
    }

    /// Makes the records for its allocation, or for its release.
    fn announce(&self, thread: &ThreadRegions, is_release: bool) {
        let Some(names) = names() else { return };
        let (attr, size) = match is_release {
            true => (names.released, self.bytes.wrapping_neg()),
            false => (names.allocated, self.bytes),
        };
        let values = [(names.size, size as u64), (names.uid, self.uid), (names.address, self.address as u64)];
        let context = self.more.into_iter().chain(self.name.map(|name| Entry { attr, ..name }));
        let entries = context.chain(values.map(|(attr, bits)| Entry { attr, bits }));
        for ledger in self.group.ledgers.iter().filter(|ledger| ledger.plan.events) {
            record::push(thread, Some(ledger.channel), entries.clone());
        }
    }
}

/// Runs `work` on the calling thread's state, which a thread that has never annotated gets.
fn on_any_thread(work: impl FnOnce(&ThreadRegions)) {
    let _discreet = Discreet::begin();
    guarded(|| with_new_thread(|| (), work));
}

#[inline(never)]
pub(super) fn allocated(group: &'static Group, block: Allocation) {
    let Allocation { address, bytes, element_bytes, function } = block;
    on_any_thread(|thread| {
        let memory = Tracked { channel: None, address, bytes, element_bytes, label: function.as_bytes() };
        let label = Label::new(thread, group, &memory);
        label.announce(thread, false);
        lock(shard(address)).insert((address, 0), label);
    });
}

/// Our own work may hold any lock, so a block that it releases keeps its label until its address is used again.
#[inline(never)]
pub(super) fn take(address: usize) -> Option<Box<Label>> {
    let _discreet = (!is_ignored()).then(Discreet::begin)?;
    lock(shard(address)).remove(&(address, 0))
}

pub(super) fn put_back(label: Box<Label>) {
    let _discreet = Discreet::begin();
    lock(shard(label.address)).insert((label.address, 0), label);
}

#[inline(never)]
pub(super) fn released(label: Box<Label>) {
    on_any_thread(move |thread| label.announce(thread, true));
}

/// The block of `ledger` that has `address` in it. A tracked range comes before the heap's block around it.
pub(super) fn around(address: usize, ledger: &Ledger) -> Option<Label> {
    let (_discreet, labels) = (Discreet::begin(), &books::shared().labels);
    let search = |map: &Mutex<Map>, tries| {
        let holds = |label: &Label| address - label.address < label.bytes && label.group.has(ledger);
        lock(map).range(..=(address, u64::MAX)).rev().take(tries).map(|(_, label)| **label).find(holds)
    };
    // A large block may start in any megabyte before.
    let mut shards = std::iter::once(shard(address)).chain(&labels.heap).filter(|_| ledger.plan.heap);
    search(&labels.tracked, NESTED).or_else(|| shards.find_map(|map| search(map, 1)))
}

/// Memory that the program has given a label.
pub struct Tracked<'a> {
    /// The only channel that is to see it.
    pub channel: Option<u64>,
    /// Where it starts.
    pub address: usize,
    /// At most `isize::MAX`.
    pub bytes: usize,
    /// The unit of indices into it.
    pub element_bytes: usize,
    /// Its name.
    pub label: &'a [u8],
}

/// Whether [`track`] and [`untrack`] may do anything. Like an annotation, it starts what the variables ask for.
#[inline]
pub fn is_tracking() -> bool {
    on_this_thread(|_| IS_TRACKING.load(Relaxed)) == Some(true)
}

/// Counts `memory` in the running channels, in place of any that is tracked at its address. Its records have `more`.
pub fn track<'a>(memory: &Tracked<'_>, more: impl Iterator<Item = (Attr, Datum<'a>)>) {
    if !is_tracking() {
        return;
    }
    untrack(memory.channel, memory.address);
    let _discreet = Discreet::begin();
    on_this_thread(|thread| {
        let shared = books::shared();
        let is_chosen = |ledger: &Ledger| memory.channel.is_none_or(|id| id == ledger.channel);
        // A channel that counts the heap has this block already.
        let counted = blocks::find(memory.address).and_then(|block| Site::with_number(block.owner));
        let is_new =
            |ledger: &Ledger| is_chosen(ledger) && counted.is_none_or(|site| !site.group.has(ledger));
        let (group, charged) = {
            let mut books = lock(&shared.books);
            (books.running(is_chosen)?, books.running(is_new))
        };
        let (seat, mut label) = (Seat::get()?, Label::new(thread, group, memory));
        let mut entries = more.filter_map(|(attr, value)| thread.entry(attr, value));
        let path = entries.try_fold(Node::root(), |parent, entry| thread.node(parent, entry));
        label.more = path.filter(|path| path.parent().is_some()).map(Entry::path);
        label.site = charged.and_then(|group| seat.site(group, thread.stacks()));
        label.announce(thread, false);
        label.site.into_iter().for_each(|site| site.charge(seat, memory.bytes));
        lock(&shared.labels.tracked).insert((memory.address, memory.channel.unwrap_or(u64::MAX)), label);
        Some(())
    });
}

/// Ends what [`track`] has begun at `address`, for `channel` or for any. Other addresses are passed over.
pub fn untrack(channel: Option<u64>, address: usize) {
    if !is_tracking() {
        return;
    }
    let _discreet = Discreet::begin();
    let take = || {
        let mut tracked = lock(&books::shared().labels.tracked);
        let keys = (address, channel.unwrap_or(0))..=(address, channel.unwrap_or(u64::MAX));
        let key = *tracked.range(keys).next()?.0;
        tracked.remove(&key)
    };
    for label in std::iter::from_fn(take) {
        guarded(|| with_thread(|thread| label.announce(thread, true)));
        label.site.into_iter().for_each(|site| site.credit(label.bytes));
    }
}
