//! Charges the heap's blocks to the regions that allocate them.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use calicore_adapters::memory::{self, Allocation, Observer, blocks};
use calicore_regions::{Node, Region, ThreadRegions, is_ignored, process_timeline, with_thread};

use super::books::{self, Group};
use super::labels::{self, Label};
use super::seat::{Seat, Site};
use crate::entry::discreetly;
use crate::log::say_for_host;

/// Set once a block may have been missed.
static IS_UNSEEN: AtomicBool = AtomicBool::new(false);

#[inline]
pub fn is_unseen() -> bool {
    IS_UNSEEN.load(Relaxed)
}

pub fn install(is_forked: bool) {
    static HAS_TRIED: AtomicBool = AtomicBool::new(false);
    if !HAS_TRIED.swap(true, Relaxed) {
        let late =
            "its measurement starts in a forked child\nhelp: start it before the fork, or use mem.pages";
        check(if is_forked { Some(late.to_owned()) } else { memory::install::<Heap>().err() });
    }
}

/// Stops showing the heap if there is a `cause`, which has its remedy.
pub fn check(cause: Option<String>) {
    if let Some(cause) = cause.filter(|_| !IS_UNSEEN.swap(true, Relaxed)) {
        say_for_host(&format!("heap memory is not measured, because {cause}"));
    }
}

#[cold]
fn give_up() {
    let cause = "there is no room for the table of its blocks; high-water marks end here\n\
                 help: raise `ulimit -v`, or use mem.pages";
    if !is_unseen() {
        discreetly(|| check(Some(cause.to_owned())));
    }
}

struct Heap;

struct Call {
    seat: &'static Seat,
    group: &'static Group,
    stacks: [Region; 2],
}

impl Drop for Call {
    #[inline(always)]
    fn drop(&mut self) {
        self.seat.is_busy.set(false);
    }
}

struct Block {
    site: &'static Site,
    bytes: usize,
    label: Option<Box<Label>>,
}

impl Observer for Heap {
    type Call = Call;
    type Block = Block;

    #[inline(always)]
    fn enter() -> Option<Call> {
        let group = books::heap_group()?;
        // `new` comes here again when it calls `malloc`.
        let seat = Seat::current();
        if seat.is_some_and(|seat| seat.is_busy.get()) {
            return None;
        }
        // In the middle of a record it is we who allocate, in a library that reads counters for one.
        let of_thread =
            |thread: &ThreadRegions| thread.guest.try_borrow_mut().is_ok().then(|| thread.stacks());
        let stacks = with_thread(of_thread)
            .unwrap_or_else(|| (!is_ignored()).then(|| [Node::root(), process_timeline().current()]))?;
        let seat = seat.or_else(Seat::get)?;
        seat.is_busy.set(true);
        Some(Call { seat, group, stacks })
    }

    /// Only the cold paths could panic, and they catch it.
    #[inline(always)]
    fn allocated(&Call { seat, group, stacks }: &Call, block: Allocation) {
        let Some(site) = seat.site(group, stacks) else { return give_up() };
        if !blocks::insert(block.address, blocks::Block { owner: site.number, bytes: block.bytes }, evict) {
            return give_up();
        }
        if group.needs_labels {
            labels::allocated(group, block);
        }
        site.charge(seat, block.bytes);
    }

    #[inline(always)]
    fn take(address: usize) -> Option<Block> {
        blocks::remove(address).and_then(|block| recall(address, block))
    }

    fn put_back(address: usize, Block { site, bytes, label }: Block) {
        blocks::insert(address, blocks::Block { owner: site.number, bytes }, |_, _| ());
        label.into_iter().for_each(labels::put_back);
    }

    #[inline(always)]
    fn released(Block { site, bytes, label }: Block) {
        if let Some(label) = label {
            labels::released(label);
        }
        site.credit(bytes);
    }
}

#[inline(always)]
fn recall(address: usize, blocks::Block { owner, bytes }: blocks::Block) -> Option<Block> {
    let site = Site::with_number(owner)?;
    Some(Block { site, bytes, label: if site.group.needs_labels { labels::take(address) } else { None } })
}

#[cold]
#[inline(never)]
fn evict(address: usize, block: blocks::Block) {
    recall(address, block).into_iter().for_each(Heap::released);
}
