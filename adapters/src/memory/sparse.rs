//! An array too large for memory, of which only the parts in use are mapped. It takes no lock, so it survives `fork`.

use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64};

use calicore_os::keeping_errno;

/// The parts of an index: for the root, a branch and a leaf.
const ROOT_BITS: u32 = 14;
const BRANCH_BITS: u32 = 16;
const LEAF_BITS: u32 = 17;

type Leaf<T> = [T; 1 << LEAF_BITS];
type Branch<T> = [AtomicPtr<Leaf<T>>; 1 << BRANCH_BITS];

/// An item of a [`Sparse`] array.
///
/// # Safety
/// Zero bytes are a value of it.
pub unsafe trait Zeroed: Sync + 'static {}

// SAFETY: these are integers and pointers.
unsafe impl Zeroed for AtomicU32 {}
// SAFETY: as above.
unsafe impl Zeroed for AtomicU64 {}
// SAFETY: as above.
unsafe impl<T: 'static> Zeroed for AtomicPtr<T> {}
// SAFETY: each item is.
unsafe impl<T: Zeroed, const N: usize> Zeroed for [T; N] {}

/// Has 2^47 items, which start as zeroes.
pub struct Sparse<T>(AtomicPtr<[AtomicPtr<Branch<T>>; 1 << ROOT_BITS]>);

impl<T: Zeroed> Sparse<T> {
    /// One that has nothing mapped.
    #[allow(clippy::new_without_default, reason = "it is only of use in a static")]
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    /// `None` if no item near it has been made.
    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<&'static T> {
        let [root, branch, leaf] = split(index);
        Some(&follow(&follow(follow(&self.0)?.get(root)?)?[branch])?[leaf])
    }

    /// `None` if there is no memory for it.
    #[inline(always)]
    pub fn make(&self, index: usize) -> Option<&'static T> {
        self.get(index).or_else(|| self.map(index))
    }

    #[cold]
    #[inline(never)]
    fn map(&self, index: usize) -> Option<&'static T> {
        let [root, branch, leaf] = split(index);
        keeping_errno(|| Some(&grow(&grow(grow(&self.0)?.get(root)?)?[branch])?[leaf]))
    }
}

#[inline(always)]
fn split(index: usize) -> [usize; 3] {
    [index >> (BRANCH_BITS + LEAF_BITS), (index >> LEAF_BITS) % (1 << BRANCH_BITS), index % (1 << LEAF_BITS)]
}

#[inline(always)]
fn follow<T: Zeroed>(link: &AtomicPtr<T>) -> Option<&'static T> {
    // SAFETY: only `grow` sets a link, to zeroed memory that stays mapped.
    unsafe { link.load(Acquire).as_ref() }
}

/// Allocators and MPI libraries replace `mmap`, so this asks the kernel itself.
fn grow<T: Zeroed>(link: &AtomicPtr<T>) -> Option<&'static T> {
    follow(link).or_else(|| {
        let (bytes, access) = (size_of::<T>(), libc::PROT_READ | libc::PROT_WRITE);
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: the kernel picks the address, and the mapping is given back only if nobody else has seen it.
        unsafe {
            let start = libc::syscall(libc::SYS_mmap, 0_usize, bytes, access, flags, -1, 0_usize);
            let start = usize::try_from(start).ok()?;
            // One item must not make 2 MiB resident.
            libc::syscall(libc::SYS_madvise, start, bytes, libc::MADV_NOHUGEPAGE);
            let new = ptr::with_exposed_provenance_mut(start);
            if link.compare_exchange(ptr::null_mut(), new, AcqRel, Acquire).is_err() {
                libc::syscall(libc::SYS_munmap, start, bytes);
            }
        }
        follow(link)
    })
}
