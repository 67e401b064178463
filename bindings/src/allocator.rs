//! The library's allocator: dlmalloc, with a way out when the system has no more to give.

use std::alloc::{GlobalAlloc, Layout};

use dlmalloc::GlobalDlmalloc;

pub struct Private;

fn checked(block: *mut u8) -> *mut u8 {
    if block.is_null() {
        calicore_runtime::entry::out_of_memory();
    }
    block
}

// SAFETY: every method hands its arguments to dlmalloc, and returns what that gave.
unsafe impl GlobalAlloc for Private {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        checked(unsafe { GlobalDlmalloc.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        checked(unsafe { GlobalDlmalloc.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        checked(unsafe { GlobalDlmalloc.realloc(block, layout, bytes) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { GlobalDlmalloc.dealloc(block, layout) }
    }
}
