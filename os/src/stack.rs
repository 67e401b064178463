//! Stacks of our own: those of the program's threads may be tiny, or full.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr;

use crate::Discreet;
use crate::arch::{self, PAGE_BYTES};

/// Maps `bytes`, of which the lowest page is a guard. Unless `is_reserved`, it takes only address space.
pub fn map_stack(bytes: usize, is_reserved: bool) -> Option<*mut c_void> {
    let reserve = if is_reserved { 0 } else { libc::MAP_NORESERVE };
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_STACK | reserve;
    // SAFETY: the kernel picks the address, so no live mapping is replaced, and the guard is part of it.
    unsafe {
        let stack = libc::mmap(ptr::null_mut(), bytes, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0);
        (stack != libc::MAP_FAILED).then(|| {
            libc::mprotect(stack, PAGE_BYTES, libc::PROT_NONE);
            stack
        })
    }
}

/// Runs `work` on this thread with signals blocked, on a stack of `stack_bytes` with a guard page. Only if there is no
/// memory for that does it use the caller's.
pub fn with_room<T>(stack_bytes: usize, work: impl FnOnce() -> T) -> T {
    unsafe extern "C" fn enter(task: *mut c_void) {
        // SAFETY: this is the task below, which outlives the call.
        unsafe { (*task.cast::<&mut dyn FnMut()>())() }
    }
    let _discreet = Discreet::begin();
    let Some(stack) = map_stack(stack_bytes, true) else { return work() };
    let (mut work, mut outcome) = (Some(work), None);
    let mut task: &mut dyn FnMut() =
        &mut || outcome = work.take().map(|work| catch_unwind(AssertUnwindSafe(work)));
    // SAFETY: the mapping is ours, its end is aligned, and nothing uses it after the call. The task does not unwind.
    unsafe {
        arch::call_on_stack(ptr::from_mut(&mut task).cast(), enter, stack.byte_add(stack_bytes));
        libc::munmap(stack, stack_bytes);
    }
    outcome.expect("the task has run").unwrap_or_else(|panic| resume_unwind(panic))
}
