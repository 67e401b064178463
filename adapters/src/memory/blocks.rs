//! The live blocks of the heap, by address.
//!
//! An address decides its place in the table, and the allocator gives it to one thread at a time. So plain loads and
//! stores do, and threads share a cache line here only where they share nearby memory. A small block takes 4 bytes
//! for each 16 of the heap around it, and a large one 16 for each 256, in pages that are resident only where blocks start.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::sparse::{Lazy, SPARSE_PART, Sparse, Zeroed};
use crate::arch::ADDRESS_BITS;

/// No two blocks of this size or more start in the same aligned range of this size.
const LARGE_BYTES: usize = 1 << SIZE_BITS;
const SIZE_BITS: u32 = 8;
const SMALL_BYTES: usize = 16;
const AREA_BYTES: usize = 2 << 20;
const HEADER_BYTES: usize = 512;
/// Owners are numbered from 1 to below this.
pub const OWNERS: u32 = 1 << (u32::BITS - SIZE_BITS);

const AREAS_PER_ALIGNMENT: usize = (1 << ADDRESS_BITS) / AREA_BYTES;
static AREAS: Sparse<Lazy<Area>, { SMALL_BYTES * AREAS_PER_ALIGNMENT / SPARSE_PART }> = Sparse::new();

/// The blocks of one alignment that start in an aligned range of [`AREA_BYTES`].
struct Area {
    /// The owner above the size, or 0.
    small: [AtomicU32; AREA_BYTES / SMALL_BYTES],
    /// The owner above the last bits of the address, or 0; and the size.
    large: [[AtomicU64; 2]; AREA_BYTES / LARGE_BYTES],
}

// SAFETY: each field is.
unsafe impl Zeroed for Area {}

/// What the table keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    /// The caller's number for whoever is charged.
    pub owner: u32,
    /// Its size.
    pub bytes: usize,
}

/// Each alignment has areas of its own, so only allocators that use it pay for it.
#[inline(always)]
fn area_index(address: usize) -> Option<usize> {
    (address >> ADDRESS_BITS == 0).then(|| address % SMALL_BYTES * AREAS_PER_ALIGNMENT + address / AREA_BYTES)
}

/// Adds a block that the caller holds. One that was released unseen may be in its way, and goes to `evict`.
///
/// False if there is no room.
#[inline(always)]
pub fn insert(address: usize, Block { owner, bytes }: Block, mut evict: impl FnMut(usize, Block)) -> bool {
    let Some(area) = area_index(address).and_then(|index| AREAS.make(index)?.make()) else { return false };
    if bytes < LARGE_BYTES {
        if let Some(old) = area.look_up::<true>(address) {
            evict(address, old);
        }
        area.small(address).store(owner << SIZE_BITS | bytes as u32, Release);
        return true;
    }
    if let Some(old) = area.look_up_small::<true>(address) {
        evict(address, old);
    }
    let [tag, size] = area.large(address);
    let old = tag.load(Acquire) as usize;
    if old != 0 {
        let block = Block { owner: (old >> SIZE_BITS) as u32, bytes: size.load(Relaxed) as usize };
        evict(address - address % LARGE_BYTES + old % LARGE_BYTES, block);
    }
    size.store(bytes as u64, Relaxed);
    tag.store(u64::from(owner) << SIZE_BITS | (address % LARGE_BYTES) as u64, Release);
    true
}

/// Takes out the block that starts at `address`, which the caller holds.
#[inline(always)]
pub fn remove(address: usize) -> Option<Block> {
    look_up::<true>(address)
}

/// The block that `address` is in, if it is no further from the start than a header or an alignment puts it.
pub fn find(address: usize) -> Option<Block> {
    let mut offsets = std::iter::once(0).chain((address % 8..=HEADER_BYTES.min(address)).step_by(8));
    offsets.find_map(|offset| look_up::<false>(address - offset).filter(|block| offset < block.bytes.max(1)))
}

#[inline(always)]
fn look_up<const REMOVES: bool>(address: usize) -> Option<Block> {
    AREAS.get(area_index(address)?)?.get()?.look_up::<REMOVES>(address)
}

impl Area {
    #[inline(always)]
    fn small(&self, address: usize) -> &AtomicU32 {
        &self.small[address % AREA_BYTES / SMALL_BYTES]
    }

    #[inline(always)]
    fn large(&self, address: usize) -> &[AtomicU64; 2] {
        &self.large[address % AREA_BYTES / LARGE_BYTES]
    }

    /// The table of large blocks is the denser one, and likelier to be in the cache.
    #[inline(always)]
    fn look_up<const REMOVES: bool>(&self, address: usize) -> Option<Block> {
        match self.look_up_large::<REMOVES>(address) {
            None => self.look_up_small::<REMOVES>(address),
            found => found,
        }
    }

    #[inline(always)]
    fn look_up_small<const REMOVES: bool>(&self, address: usize) -> Option<Block> {
        let place = self.small(address);
        let word = Some(place.load(Acquire)).filter(|&word| word != 0)?;
        if REMOVES {
            place.store(0, Relaxed);
        }
        Some(Block { owner: word >> SIZE_BITS, bytes: word as usize % LARGE_BYTES })
    }

    #[inline(always)]
    fn look_up_large<const REMOVES: bool>(&self, address: usize) -> Option<Block> {
        let [tag, size] = self.large(address);
        let word = tag.load(Acquire) as usize;
        // One branch, as a small block's neighbour is a large one by chance.
        if (word == 0) | (word % LARGE_BYTES != address % LARGE_BYTES) {
            return None;
        }
        let block = Block { owner: (word >> SIZE_BITS) as u32, bytes: size.load(Relaxed) as usize };
        if REMOVES {
            tag.store(0, Relaxed);
        }
        Some(block)
    }
}

#[test]
fn neighbours_of_any_size_and_alignment_stay_apart() {
    let (mut address, mut all) = (0x7000_0000_0000, Vec::new());
    for (owner, bytes) in (OWNERS - 900..).zip([0, 1, 3, 8, 255, 256, 257, 17, 5 << 30].repeat(100)) {
        all.push((address, Block { owner, bytes }));
        assert!(insert(address, Block { owner, bytes }, |_, old| panic!("{old:?} is evicted")));
        address += bytes.max(1);
    }
    for (address, block) in all {
        assert_eq!((find(address), remove(address), remove(address)), (Some(block), Some(block), None));
    }
    assert!(!insert(1 << ADDRESS_BITS, Block { owner: 1, bytes: 1 }, |_, _| ()));
}

#[test]
fn a_block_that_was_released_unseen_is_evicted() {
    let mut evicted = Vec::new();
    for (address, bytes) in [(0x1010, 8), (0x1010, 300), (0x1020, 400), (0x1020, 9)] {
        insert(address, Block { owner: 1, bytes }, |address, old| evicted.push((address, old.bytes)));
    }
    assert_eq!(evicted, [(0x1010, 8), (0x1010, 300), (0x1020, 400)]);
}
