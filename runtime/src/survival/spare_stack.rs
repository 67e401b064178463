//! Alternate signal stacks, without which no handler runs after a stack overflow.
//!
//! A thread that has one of its own keeps it. Ours take address space, and one page of memory at most.

use std::ffi::c_void;
use std::ptr;
use std::sync::OnceLock;

use calicore_os::{ExitKey, PAGE_BYTES, keeping_errno, map_stack};

/// With its guard page. Handlers of the program that ask for an alternate stack run on it too.
const BYTES: usize = 256 << 10;

/// Its destructor frees a thread's stack. Without it none is given.
static KEY: OnceLock<ExitKey> = OnceLock::new();

/// What a new thread is to run. It is returned in two registers.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Start {
    pub routine: *const c_void,
    pub argument: *mut c_void,
}

/// From now on threads get stacks. Not under a sanitizer, which frees whatever alternate stack it finds.
pub fn allow() {
    if !super::libc_next::has_sanitizer()
        && let Some(key) = ExitKey::new(release)
    {
        _ = KEY.set(key);
    }
}

/// Gives the calling thread one, unless it has any.
pub fn provide() {
    if KEY.get().is_some() && current().ss_flags & libc::SS_DISABLE != 0 {
        map().into_iter().for_each(adopt);
    }
}

/// One for a thread that is about to start, with `start` stored in it for [`enter`].
pub fn prepare(start: Start) -> Option<*mut c_void> {
    let spare = KEY.get().and_then(|_| map())?;
    // SAFETY: the page after the guard is mapped, aligned and ours.
    unsafe { spare.byte_add(PAGE_BYTES).cast::<Start>().write(start) };
    Some(spare)
}

/// Takes up a stack on its new thread.
///
/// # Safety
/// `spare` comes from [`prepare`], and no other thread has it.
pub unsafe extern "C" fn enter(spare: *mut c_void) -> Start {
    // SAFETY: the caller's promise.
    let start = unsafe { spare.byte_add(PAGE_BYTES).cast::<Start>().read() };
    keeping_errno(|| {
        if current().ss_flags & libc::SS_DISABLE != 0 {
            adopt(spare);
        } else {
            // SAFETY: the caller's promise.
            unsafe { release(spare) };
        }
    });
    start
}

/// Frees a stack, unless the calling thread is running on it.
///
/// # Safety
/// `spare` is one of ours, and no other thread has it.
pub unsafe extern "C" fn release(spare: *mut c_void) {
    let none = libc::stack_t { ss_sp: ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };
    // SAFETY: the caller's promise. The kernel refuses to disable a stack that is in use.
    unsafe {
        if current().ss_sp != spare.byte_add(PAGE_BYTES) || libc::sigaltstack(&none, ptr::null_mut()) == 0 {
            libc::munmap(spare, BYTES);
        }
    }
}

fn map() -> Option<*mut c_void> {
    map_stack(BYTES, false)
}

fn adopt(spare: *mut c_void) {
    let Some(&key) = KEY.get() else { return };
    // SAFETY: the stack is mapped until the key's destructor has disabled it. An earlier one is out of use.
    unsafe {
        let earlier = key.get();
        if !earlier.is_null() {
            release(earlier);
        }
        let stack =
            libc::stack_t { ss_sp: spare.byte_add(PAGE_BYTES), ss_flags: 0, ss_size: BYTES - PAGE_BYTES };
        key.set(spare);
        libc::sigaltstack(&stack, ptr::null_mut());
    }
}

fn current() -> libc::stack_t {
    let mut stack = libc::stack_t { ss_sp: ptr::null_mut(), ss_flags: 0, ss_size: 0 };
    // SAFETY: `stack` is a valid place for the result.
    unsafe { libc::sigaltstack(ptr::null(), &mut stack) };
    stack
}
