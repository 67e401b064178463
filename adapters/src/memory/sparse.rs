//! An array too large for memory, of which only the parts in use are mapped. It takes no lock, so it survives `fork`.

use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64};

use calicore_os::keeping_errno;

/// The items that are mapped together.
pub const SPARSE_PART: usize = 1 << 16;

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
// SAFETY: as above.
unsafe impl<T: Zeroed> Zeroed for Lazy<T> {}
// SAFETY: each item is.
unsafe impl<T: Zeroed, const N: usize> Zeroed for [T; N] {}

/// Has `PARTS` times [`SPARSE_PART`] items, which start as zeroes.
pub struct Sparse<T, const PARTS: usize>([Lazy<[T; SPARSE_PART]>; PARTS]);

impl<T: Zeroed, const PARTS: usize> Sparse<T, PARTS> {
    /// One that has nothing mapped.
    #[allow(clippy::new_without_default, reason = "it is only of use in a static")]
    pub const fn new() -> Self {
        Self([const { Lazy(AtomicPtr::new(ptr::null_mut())) }; PARTS])
    }

    /// `None` if no item near it has been made.
    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<&'static T> {
        Some(&self.0.get(index / SPARSE_PART)?.get()?[index % SPARSE_PART])
    }

    /// `None` if there is no memory for it.
    #[inline(always)]
    pub fn make(&self, index: usize) -> Option<&'static T> {
        Some(&self.0.get(index / SPARSE_PART)?.make()?[index % SPARSE_PART])
    }
}

/// A `T` of zeroes, which is mapped when it is first needed.
#[repr(transparent)]
pub struct Lazy<T>(AtomicPtr<T>);

impl<T: Zeroed> Lazy<T> {
    #[inline(always)]
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: only `map` sets the pointer, to zeroed memory that stays mapped.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    /// `None` if there is no memory for it.
    #[inline(always)]
    pub fn make(&self) -> Option<&'static T> {
        self.get().or_else(|| self.map())
    }

    /// Allocators and MPI libraries replace `mmap`, so this asks the kernel itself.
    #[cold]
    #[inline(never)]
    fn map(&self) -> Option<&'static T> {
        let (bytes, access) = (size_of::<T>(), libc::PROT_READ | libc::PROT_WRITE);
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: the kernel picks the address, and the mapping is given back only if nobody else has seen it.
        keeping_errno(|| unsafe {
            let start = libc::syscall(libc::SYS_mmap, 0_usize, bytes, access, flags, -1, 0_usize);
            let start = usize::try_from(start).ok()?;
            // One item must not make 2 MiB resident.
            libc::syscall(libc::SYS_madvise, start, bytes, libc::MADV_NOHUGEPAGE);
            let new = ptr::with_exposed_provenance_mut(start);
            if self.0.compare_exchange(ptr::null_mut(), new, AcqRel, Acquire).is_err() {
                libc::syscall(libc::SYS_munmap, start, bytes);
            }
            self.get()
        })
    }
}
