//! Which handler the kernel has for each fatal signal, and which one the program is shown.
//!
//! Ours stands where the action is the default. A handler of the program is left as it is, but for three kinds,
//! after which the process dies with no further call of `sigaction`: see [`relay`] and [`sentry`].
//! Everything here may run in a signal handler, or in the child of `vfork`.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, AtomicU64, AtomicUsize};

use calicore_os::{is_readable, keeping_errno, signal_thread, signals, thread_id};
use libc::{SA_ONSTACK, SA_RESETHAND, SA_SIGINFO, SIG_DFL, SIG_IGN, sighandler_t, siginfo_t};

use super::{arch, dying, libc_next};

/// A handler of the program may throw, or end its thread.
type Handler = unsafe extern "C-unwind" fn(c_int, *mut siginfo_t, *mut c_void);

static SLOTS: [Slot; 10] = [
    Slot::new(libc::SIGSEGV, "SIGSEGV", true),
    Slot::new(libc::SIGBUS, "SIGBUS", true),
    Slot::new(libc::SIGFPE, "SIGFPE", true),
    Slot::new(libc::SIGILL, "SIGILL", true),
    Slot::new(libc::SIGABRT, "SIGABRT", true),
    Slot::new(libc::SIGTERM, "SIGTERM", false),
    Slot::new(libc::SIGINT, "SIGINT", false),
    Slot::new(libc::SIGHUP, "SIGHUP", false),
    Slot::new(libc::SIGQUIT, "SIGQUIT", false),
    Slot::new(libc::SIGXCPU, "SIGXCPU", false),
];
/// The process that has our handlers, or 0.
static OWNER: AtomicU32 = AtomicU32::new(0);
/// Whether every look at an action passes our stand-ins, so that a handler of the program may be wrapped.
static MAY_WRAP: AtomicBool = AtomicBool::new(false);

/// One signal, and the action that the program has given it while a handler of ours stands in its place.
pub struct Slot {
    pub signal: c_int,
    pub name: &'static str,
    /// Whether a thread usually brings it upon itself.
    pub is_fault: bool,
    /// The last that was not the default.
    handler: AtomicUsize,
    flags: AtomicI32,
    mask: AtomicU64,
    restorer: AtomicUsize,
}

/// Installs our handlers.
pub fn arm(may_wrap: bool) {
    MAY_WRAP.store(may_wrap, SeqCst);
    OWNER.store(std::process::id(), SeqCst);
    SLOTS.iter().for_each(Slot::settle);
}

/// In a forked child, which has inherited them.
pub fn adopt() {
    if OWNER.load(SeqCst) != 0 {
        OWNER.store(std::process::id(), SeqCst);
        // Nothing sends the first process of a namespace a signal that it does not handle.
        let unwanted = SLOTS.iter().filter(|slot| !slot.is_fatal() && slot.is_guarded());
        unwanted.for_each(Slot::restore_default);
    }
}

/// `None` until we are armed, and for other signals.
pub fn watched(signal: c_int) -> Option<&'static Slot> {
    SLOTS.iter().find(|slot| slot.signal == signal).filter(|_| OWNER.load(SeqCst) != 0)
}

/// Whether `signal` has the default action, as the program sees it.
pub fn is_default(signal: c_int) -> bool {
    [SIG_DFL, address(fatal)].contains(&exchange(signal, None).sa_sigaction)
}

/// Sends the calling thread a signal with `info`, in place of one that is pending. It has blocked that signal.
pub fn send_again(info: &siginfo_t) {
    signals::take_back(info.si_signo);
    let (process, thread) = (std::process::id(), thread_id());
    // SAFETY: the pointer is valid.
    let queued = unsafe {
        libc::syscall(libc::SYS_rt_tgsigqueueinfo, process, thread, info.si_signo, ptr::from_ref(info))
    };
    if queued != 0 {
        signal_thread(thread, info.si_signo);
    }
}

impl Slot {
    const fn new(signal: c_int, name: &'static str, is_fault: bool) -> Self {
        Self {
            signal,
            name,
            is_fault,
            handler: AtomicUsize::new(SIG_DFL),
            flags: AtomicI32::new(0),
            mask: AtomicU64::new(0),
            restorer: AtomicUsize::new(0),
        }
    }

    /// Whether the kernel has our handler in place of the default.
    pub fn is_guarded(&self) -> bool {
        exchange(self.signal, None).sa_sigaction == address(fatal)
    }

    pub fn restore_default(&self) {
        exchange(self.signal, Some(&action_of(SIG_DFL, 0)));
    }

    /// The handler that the program expects where the kernel has `actual`.
    pub fn shown_for(&self, actual: sighandler_t) -> sighandler_t {
        match actual {
            _ if actual == address(fatal) => SIG_DFL,
            _ if actual == address(relay) || actual == address(sentry) => self.handler.load(SeqCst),
            _ => actual,
        }
    }

    /// Turns an action of ours into the program's.
    pub fn disguise(&self, action: &mut libc::sigaction) {
        let shown = self.shown_for(action.sa_sigaction);
        if shown != action.sa_sigaction {
            (action.sa_sigaction, action.sa_flags) = (shown, self.flags.load(SeqCst));
            *signals::bits_of(&mut action.sa_mask) = self.mask.load(SeqCst);
            // SAFETY: this is what the field held.
            action.sa_restorer =
                unsafe { std::mem::transmute::<usize, Option<extern "C" fn()>>(self.restorer.load(SeqCst)) };
        }
    }

    /// Looks at the action that the kernel has now, and puts ours in its place if there is one for it.
    pub fn settle(&self) {
        if OWNER.load(SeqCst) != std::process::id() || !self.is_fatal() {
            return;
        }
        let mut given = exchange(self.signal, None);
        let Some(ours) = self.cover(&given, true) else { return };
        if given.sa_sigaction != SIG_DFL {
            self.handler.store(given.sa_sigaction, SeqCst);
        }
        self.flags.store(given.sa_flags, SeqCst);
        self.mask.store(*signals::bits_of(&mut given.sa_mask), SeqCst);
        self.restorer.store(given.sa_restorer.map_or(0, |restorer| restorer as usize), SeqCst);
        self.replace(given.sa_sigaction, &ours);
    }

    fn is_fatal(&self) -> bool {
        self.is_fault || std::process::id() != 1
    }

    fn cover(&self, given: &libc::sigaction, minds_overflow: bool) -> Option<libc::sigaction> {
        let overflows = [libc::SIGSEGV, libc::SIGBUS].contains(&self.signal);
        let flags = SA_SIGINFO | libc::SA_RESTART | if overflows { SA_ONSTACK } else { 0 };
        match given.sa_sigaction {
            SIG_DFL => Some(action_of(address(fatal), flags)),
            handler if handler == SIG_IGN || self.shown_for(handler) != handler || !MAY_WRAP.load(SeqCst) => {
                None
            }
            _ if minds_overflow && self.signal == libc::SIGSEGV && given.sa_flags & SA_ONSTACK == 0 => {
                Some(action_of(address(sentry), flags))
            }
            _ if given.sa_flags & SA_RESETHAND != 0 || self.signal == libc::SIGABRT => {
                Some(libc::sigaction {
                    sa_sigaction: address(relay),
                    sa_flags: given.sa_flags | SA_SIGINFO,
                    ..*given
                })
            }
            _ => None,
        }
    }

    /// What another thread has set meanwhile stays.
    fn replace(&self, expected: sighandler_t, action: &libc::sigaction) {
        let found = exchange(self.signal, Some(action));
        if found.sa_sigaction != expected {
            exchange(self.signal, Some(&found));
        }
    }

    /// # Safety
    /// The arguments are those of a signal's handler.
    unsafe fn call_program(handler: sighandler_t, signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
        // SAFETY: the program gave it as a handler. The kernel too passes three arguments to one that takes fewer.
        unsafe { std::mem::transmute::<sighandler_t, Handler>(handler)(signal, info, context) }
    }
}

/// Stands for the default action.
unsafe extern "C-unwind" fn fatal(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let Some(slot) = watched(signal) else { return };
    keeping_errno(|| {
        if slot.is_guarded() {
            // SAFETY: the kernel has called, with these two.
            unsafe { dying::take(slot, &*info, &mut *context.cast()) }
        } else if slot.is_fault || dying::has_begun() {
            // A handler that found us behind our stand-ins' back passes the signal on, maybe without the rest.
            dying::end_by(slot);
        }
    });
}

/// Runs a handler after which the default comes back unseen: by `SA_RESETHAND`, or in `abort`.
unsafe extern "C-unwind" fn relay(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let Some(slot) = watched(signal) else { return };
    let handler = slot.handler.load(SeqCst);
    keeping_errno(|| {
        let (flags, mask) = (slot.flags.load(SeqCst), slot.mask.load(SeqCst));
        slot.settle();
        // The kernel resets only the handler, and has left our flags.
        slot.flags.store(flags, SeqCst);
        slot.mask.store(mask, SeqCst);
    });
    // SAFETY: the kernel has called.
    unsafe {
        Slot::call_program(handler, signal, info, context);
        if signal == libc::SIGABRT && is_in_abort(&*info, &*context.cast()) {
            keeping_errno(|| {
                slot.restore_default();
                slot.settle();
                send_again(&*info);
            });
        }
    }
}

/// Stands before a handler of `SIGSEGV` that the kernel could not run after a stack overflow, such as gfortran's or
/// Open MPI's. For any other cause it steps aside, and the signal comes again.
unsafe extern "C-unwind" fn sentry(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let Some(slot) = watched(signal) else { return };
    // SAFETY: the kernel has called, with these two.
    let (info, context) = unsafe { (&*info, &mut *context.cast::<libc::ucontext_t>()) };
    keeping_errno(|| {
        let is_by_fault = info.si_code > 0;
        if is_by_fault && !is_readable(arch::stack_pointer(context).wrapping_sub(arch::LEAST_FRAME_BYTES)) {
            slot.restore_default();
            slot.settle();
            return dying::take(slot, info, context);
        }
        let mut given = action_of(address(sentry), 0);
        slot.disguise(&mut given);
        slot.replace(address(sentry), &slot.cover(&given, false).unwrap_or(given));
        if !is_by_fault {
            send_again(info);
        }
    });
}

/// Whether `abort` has raised the signal: the stack has a return into it, a few small frames up.
fn is_in_abort(info: &siginfo_t, context: &libc::ucontext_t) -> bool {
    let abort = libc::abort as *const () as usize;
    let places = (0..48).map(|word| arch::stack_pointer(context) + word * size_of::<usize>());
    // SAFETY: the word is readable and aligned.
    let read = |place| unsafe { ptr::with_exposed_provenance::<usize>(place).read_volatile() };
    info.si_code == libc::SI_TKILL
        && places
            .take_while(|&place| is_readable(place))
            .any(|place| (abort..abort + 512).contains(&read(place)))
}

fn address(handler: Handler) -> sighandler_t {
    handler as sighandler_t
}

/// One that blocks all signals.
fn action_of(handler: sighandler_t, flags: c_int) -> libc::sigaction {
    libc::sigaction { sa_sigaction: handler, sa_mask: signals::all(), sa_flags: flags, sa_restorer: None }
}

/// The kernel's action, which `new` then replaces.
fn exchange(signal: c_int, new: Option<&libc::sigaction>) -> libc::sigaction {
    let mut old = action_of(SIG_IGN, 0);
    // SAFETY: the pointers are valid or null, and a new handler is ours or the program's.
    unsafe { libc_next::sigaction()(signal, new.map_or(ptr::null(), ptr::from_ref), &mut old) };
    old
}
