//! What the program gets in place of some functions of the C library. Until a config measures, they only pass the call on.
//!
//! They let the program see and set its signals' actions as if we had no handlers, give its threads a stack
//! for those handlers, and let it be without our threads where the kernel asks for that.
//!
//! # Safety
//! Each has the contract of the function that it is named after, which the comments call the caller's promise.

use std::ffi::{c_int, c_long, c_void};
use std::mem::transmute;
use std::ptr;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use calicore_adapters::rebind::rebind;
use calicore_os::{errno, keeping_errno, set_errno, signals};
pub use libc::{pthread_attr_t, pthread_t, sighandler_t};

use super::libc_next::{self, Next, PTHREAD_CREATE, SIGACTION, SIGNAL, SIGSET, SYSV_SIGNAL, Sigaction};
use super::spare_stack::{self, Start};
use super::{actions, arch};

/// What `sigaction` takes.
pub type Action = libc::sigaction;
type Signal = unsafe extern "C" fn(c_int, sighandler_t) -> sighandler_t;
type Create =
    unsafe extern "C" fn(*mut pthread_t, *const pthread_attr_t, *const c_void, *mut c_void) -> c_int;

/// Counts the calls of [`sigaction`] that neither set nor read an action.
static PROBES: AtomicU32 = AtomicU32::new(0);

/// Finds the functions behind ours, before a signal handler may need them.
pub fn prepare() {
    for next in [&SIGACTION, &SIGNAL, &SYSV_SIGNAL, &SIGSET, &PTHREAD_CREATE] {
        next.address();
        next.in_front();
    }
}

/// Whether the program's calls come here. Not if the library came by `dlopen`, or is part of a Rust program.
pub(super) fn are_in_front() -> bool {
    let before = PROBES.load(Relaxed);
    // SAFETY: the address is null or that of `sigaction`, which takes null pointers.
    unsafe {
        transmute::<*mut c_void, Option<Sigaction>>(SIGACTION.in_front())
            .map(|sigaction| sigaction(libc::SIGTERM, ptr::null(), ptr::null_mut()));
    }
    PROBES.load(Relaxed) != before
}

/// Makes the objects that are loaded now call those for signals, unless another tool stands there.
pub(super) fn step_in_front() {
    let ours = [
        (&SIGACTION, sigaction as *const ()),
        (&SIGNAL, signal as *const ()),
        (&SYSV_SIGNAL, sysv_signal as *const ()),
    ];
    if ours.iter().all(|(next, _)| !next.address().is_null() && next.address() == next.in_front()) {
        rebind(|name| ours.iter().find(|(next, _)| next.name == name).map(|(_, function)| function.addr()));
    }
}

/// `sigaction`.
///
/// # Safety
/// See the module.
pub unsafe extern "C" fn sigaction(
    signal: c_int,
    new: *const libc::sigaction,
    old: *mut libc::sigaction,
) -> c_int {
    if new.is_null() && old.is_null() {
        PROBES.fetch_add(1, Relaxed);
    }
    let slot = actions::watched(signal);
    // SAFETY: the caller's promise.
    let result = unsafe { libc_next::sigaction()(signal, new, old) };
    if let Some(slot) = slot.filter(|_| result == 0) {
        // SAFETY: the caller's promise.
        unsafe { old.as_mut() }.into_iter().for_each(|old| slot.disguise(old));
        if !new.is_null() {
            keeping_errno(|| slot.settle());
        }
    }
    result
}

/// `signal`.
///
/// # Safety
/// See the module.
pub unsafe extern "C" fn signal(signal: c_int, handler: sighandler_t) -> sighandler_t {
    // SAFETY: the caller's promise.
    unsafe { set_handler(&SIGNAL, signal, handler) }
}

/// `__sysv_signal`.
///
/// # Safety
/// See the module.
pub unsafe extern "C" fn sysv_signal(signal: c_int, handler: sighandler_t) -> sighandler_t {
    // SAFETY: the caller's promise.
    unsafe { set_handler(&SYSV_SIGNAL, signal, handler) }
}

/// `sigset`.
///
/// # Safety
/// See the module.
pub unsafe extern "C" fn sigset(signal: c_int, handler: sighandler_t) -> sighandler_t {
    // SAFETY: the caller's promise.
    unsafe { set_handler(&SIGSET, signal, handler) }
}

unsafe fn set_handler(next: &Next, signal: c_int, handler: sighandler_t) -> sighandler_t {
    // SAFETY: the caller's promise, and `next` is a form of `signal`.
    let old =
        unsafe { transmute::<*mut c_void, Option<Signal>>(next.address()).map(|set| set(signal, handler)) };
    let old = old.unwrap_or(libc::SIG_ERR);
    let Some(slot) = actions::watched(signal).filter(|_| old != libc::SIG_ERR) else { return old };
    let shown = slot.shown_for(old);
    keeping_errno(|| slot.settle());
    shown
}

/// `pthread_create`.
///
/// # Safety
/// See the module.
pub unsafe extern "C" fn pthread_create(
    thread: *mut pthread_t,
    attributes: *const pthread_attr_t,
    routine: *const c_void,
    argument: *mut c_void,
) -> c_int {
    // SAFETY: the address is null or that of `pthread_create`.
    let Some(create) = (unsafe { transmute::<*mut c_void, Option<Create>>(PTHREAD_CREATE.address()) }) else {
        return libc::ENOSYS;
    };
    // Our own threads block every signal.
    let is_wanted = actions::watched(libc::SIGSEGV).is_some() && !signals::is_blocked(libc::SIGSEGV);
    let spare =
        is_wanted.then(|| keeping_errno(|| spare_stack::prepare(Start { routine, argument }))).flatten();
    // SAFETY: the caller's promise. The spare stack is the new thread's, or else still ours.
    unsafe {
        let Some(spare) = spare else { return create(thread, attributes, routine, argument) };
        let error = create(thread, attributes, arch::start_thread as *const c_void, spare);
        if error != 0 {
            keeping_errno(|| spare_stack::release(spare));
        }
        error
    }
}

/// `unshare`.
pub fn unshare(flags: c_int) -> c_int {
    // SAFETY: the call touches no memory.
    alone(|| unsafe { libc::syscall(libc::SYS_unshare, flags) })
}

/// `setns`.
pub fn setns(descriptor: c_int, kind: c_int) -> c_int {
    // SAFETY: the call touches no memory.
    alone(|| unsafe { libc::syscall(libc::SYS_setns, descriptor, kind) })
}

/// Makes a system call that may be refused to a process with threads, and if it is, again without ours.
fn alone(call: impl Fn() -> c_long) -> c_int {
    let (before, mut outcome) = (errno(), (call(), errno()));
    if matches!(outcome, (-1, libc::EINVAL | libc::EUSERS)) {
        super::without_threads(|| outcome = (call(), errno()));
    }
    set_errno(if outcome.0 == 0 { before } else { outcome.1 });
    outcome.0 as c_int
}
