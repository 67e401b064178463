//! Sets of signals, and the calling thread's mask. Safe in a signal handler.

use std::ffi::c_int;
use std::ptr;

use libc::sigset_t;

/// Just these.
pub fn set_of(signals: impl IntoIterator<Item = c_int>) -> sigset_t {
    // SAFETY: zeroes are an empty set.
    unsafe {
        let mut set = std::mem::zeroed();
        signals.into_iter().for_each(|signal| _ = libc::sigaddset(&mut set, signal));
        set
    }
}

/// Every signal.
pub fn all() -> sigset_t {
    let mut set = set_of([]);
    // SAFETY: `set` is a valid set.
    unsafe { libc::sigfillset(&mut set) };
    set
}

/// The first 64 signals, which are all that the kernel has.
pub fn bits_of(set: &mut sigset_t) -> &mut u64 {
    // SAFETY: a set is an array of words.
    unsafe { &mut *ptr::from_mut(set).cast() }
}

/// On the calling thread.
pub fn is_blocked(signal: c_int) -> bool {
    let mut mask = set_of([]);
    // SAFETY: `mask` is a valid set.
    unsafe {
        libc::pthread_sigmask(libc::SIG_BLOCK, ptr::null(), &mut mask);
        libc::sigismember(&mask, signal) == 1
    }
}

/// On the calling thread.
pub fn unblock(set: &sigset_t) {
    // SAFETY: the set is valid.
    unsafe { libc::pthread_sigmask(libc::SIG_UNBLOCK, set, ptr::null_mut()) };
}

/// Drops a blocked signal that is pending. It is no point of cancellation.
pub fn take_back(signal: c_int) {
    let (set, now) = (set_of([signal]), libc::timespec { tv_sec: 0, tv_nsec: 0 });
    // SAFETY: the pointers are valid or null.
    unsafe {
        libc::syscall(libc::SYS_rt_sigtimedwait, &raw const set, 0_usize, &raw const now, size_of::<u64>())
    };
}
