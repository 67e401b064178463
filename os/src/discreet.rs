//! Keeps our work on the program's threads from the program: its `errno`, its signal handlers and our panics.

use std::mem::MaybeUninit;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::signals;

/// Hides our work on one of the program's threads from the program.
///
/// While it lives no signal handler runs, so none can re-enter a lock that we
/// hold, and threads that we start block every signal. The thread cannot be cancelled
/// in our system calls. Dropping it restores `errno`.
pub struct Discreet {
    errno: libc::c_int,
    mask: libc::sigset_t,
    cancel_state: libc::c_int,
}

const PTHREAD_CANCEL_DISABLE: libc::c_int = 1;

unsafe extern "C" {
    fn pthread_setcancelstate(state: libc::c_int, earlier: *mut libc::c_int) -> libc::c_int;
}

impl Discreet {
    /// Saves `errno` and blocks all signals.
    pub fn begin() -> Self {
        touch_stack();
        let mut saved = Self { errno: errno(), mask: signals::set_of([]), cancel_state: 0 };
        // SAFETY: the pointers are valid.
        unsafe {
            libc::pthread_sigmask(libc::SIG_BLOCK, &signals::all(), &mut saved.mask);
            pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut saved.cancel_state);
        }
        saved
    }
}

/// Lets a stack overflow happen now, while a handler can still save the profile. A signal's frame needs as much.
#[inline(never)]
fn touch_stack() {
    let room = MaybeUninit::<[MaybeUninit<u8>; 3968]>::uninit();
    // SAFETY: the byte is part of `room`, and may be uninitialized.
    unsafe { std::hint::black_box(room.as_ptr()).cast::<MaybeUninit<u8>>().read_volatile() };
}

impl Drop for Discreet {
    fn drop(&mut self) {
        // SAFETY: `mask` is the set that `begin` read.
        unsafe {
            pthread_setcancelstate(self.cancel_state, &mut 0);
            libc::pthread_sigmask(libc::SIG_SETMASK, &self.mask, std::ptr::null_mut());
        }
        set_errno(self.errno);
    }
}

/// The calling thread's.
#[inline]
pub fn errno() -> libc::c_int {
    // SAFETY: the location is this thread's errno.
    unsafe { *libc::__errno_location() }
}

/// The calling thread's.
#[inline]
pub fn set_errno(value: libc::c_int) {
    // SAFETY: the location is this thread's errno.
    unsafe { *libc::__errno_location() = value };
}

/// Runs `work` and undoes what it did to `errno`.
#[inline]
pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the location is this thread's errno, valid while the thread lives.
    unsafe {
        let location = libc::__errno_location();
        let errno = *location;
        let result = work();
        *location = errno;
        result
    }
}

/// Locks even after a panic elsewhere, which must not spread to the program's other threads.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
