//! The threads of this process, as the kernel knows them.

use std::ffi::{CStr, c_int};

/// The kernel's id of the calling thread.
pub fn thread_id() -> u32 {
    // SAFETY: gettid takes no arguments and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

/// Names the calling thread. Linux keeps 15 bytes.
pub fn name_thread(name: &CStr) {
    // SAFETY: the name is a terminated string.
    unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
}

/// The CPU that the calling thread is on. A failure changes `errno`.
#[inline]
pub fn current_cpu() -> Option<u32> {
    // SAFETY: the call has no preconditions.
    unsafe { libc::sched_getcpu() }.try_into().ok()
}

/// False if there is no such thread.
pub fn signal_thread(thread: u32, signal: c_int) -> bool {
    // SAFETY: the call touches no memory.
    unsafe { libc::syscall(libc::SYS_tgkill, std::process::id(), thread, signal) == 0 }
}

/// Whether the kernel still counts `thread`.
pub fn is_alive(thread: u32) -> bool {
    signal_thread(thread, 0)
}
