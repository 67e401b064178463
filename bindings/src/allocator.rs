//! The library's allocator: dlmalloc, with a way out when the system has no more to give.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::UnsafeCell;
use std::ptr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use dlmalloc::GlobalDlmalloc;

const RESERVE_BYTES: usize = 2 << 20;

/// For the program's threads, which cannot give up as ours do. It is mapped with the library, and given out only once.
struct Reserve(UnsafeCell<[u8; RESERVE_BYTES]>, AtomicUsize);

// SAFETY: the count gives each byte to one caller.
unsafe impl Sync for Reserve {}

static RESERVE: Reserve = Reserve(UnsafeCell::new([0; RESERVE_BYTES]), AtomicUsize::new(0));

impl Reserve {
    /// Zeroed memory, or null.
    fn take(&self, layout: Layout) -> *mut u8 {
        let bytes = layout.size().saturating_add(layout.align());
        let claim = |used: usize| used.checked_add(bytes).filter(|&end| end <= RESERVE_BYTES);
        self.1.fetch_update(Relaxed, Relaxed, claim).map_or(ptr::null_mut(), |used| {
            self.0.get().cast::<u8>().map_addr(|start| (start + used).next_multiple_of(layout.align()))
        })
    }

    fn holds(&self, block: *mut u8) -> bool {
        block.addr().wrapping_sub(self.0.get().addr()) < RESERVE_BYTES
    }
}

pub struct Private;

fn checked(block: *mut u8, layout: Layout) -> *mut u8 {
    if block.is_null() {
        calicore_runtime::entry::out_of_memory();
        return RESERVE.take(layout);
    }
    block
}

// SAFETY: a block is dlmalloc's and goes back to it, or is a part of the reserve that nobody else gets.
unsafe impl GlobalAlloc for Private {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        checked(unsafe { GlobalDlmalloc.alloc(layout) }, layout)
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        checked(unsafe { GlobalDlmalloc.alloc_zeroed(layout) }, layout)
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: the caller's promise covers the block and the new size. A failed `realloc` leaves the block as it is.
        unsafe {
            let resized = if RESERVE.holds(block) {
                ptr::null_mut()
            } else {
                GlobalDlmalloc.realloc(block, layout, bytes)
            };
            if !resized.is_null() {
                return resized;
            }
            let new = self.alloc(Layout::from_size_align_unchecked(bytes, layout.align()));
            if !new.is_null() {
                new.copy_from_nonoverlapping(block, layout.size().min(bytes));
                self.dealloc(block, layout);
            }
            new
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if !RESERVE.holds(block) {
            // SAFETY: the caller's promise.
            unsafe { GlobalDlmalloc.dealloc(block, layout) }
        }
    }
}
