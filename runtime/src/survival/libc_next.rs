//! The functions that our stand-ins take the place of: the C library's, or those of another tool behind us.

use std::ffi::{CStr, c_int, c_void};
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use calicore_os::{Scope, keeping_errno};

pub static SIGACTION: Next = Next::new(c"sigaction");
pub static SIGNAL: Next = Next::new(c"signal");
/// What `signal` is in strict ISO C.
pub static SYSV_SIGNAL: Next = Next::new(c"__sysv_signal");
pub static SIGSET: Next = Next::new(c"sigset");
pub static PTHREAD_CREATE: Next = Next::new(c"pthread_create");

unsafe extern "C" {
    fn __sigaction(signal: c_int, new: *const libc::sigaction, old: *mut libc::sigaction) -> c_int;
}

pub type Sigaction = unsafe extern "C" fn(c_int, *const libc::sigaction, *mut libc::sigaction) -> c_int;

pub struct Next {
    pub name: &'static CStr,
    address: AtomicPtr<c_void>,
    front: AtomicPtr<c_void>,
}

impl Next {
    const fn new(name: &'static CStr) -> Self {
        Self { name, address: AtomicPtr::new(ptr::null_mut()), front: AtomicPtr::new(ptr::null_mut()) }
    }

    /// The first call asks the loader, so it must not be a signal handler's. Null in a static program.
    pub fn address(&self) -> *mut c_void {
        if self.address.load(Relaxed).is_null() {
            // Nothing follows us if the C library is linked first.
            let next = Some(find(&Scope::NEXT, self.name)).filter(|next| !next.is_null());
            self.address.store(next.unwrap_or_else(|| self.in_front()), Relaxed);
        }
        self.address.load(Relaxed)
    }

    /// What the program calls by this name.
    pub fn in_front(&self) -> *mut c_void {
        if self.front.load(Relaxed).is_null() {
            self.front.store(find(&Scope::GLOBAL, self.name), Relaxed);
        }
        self.front.load(Relaxed)
    }
}

pub fn sigaction() -> Sigaction {
    // SAFETY: the address is null or that of a function with this signature.
    unsafe { std::mem::transmute::<*mut c_void, Option<Sigaction>>(SIGACTION.address()) }
        .unwrap_or(__sigaction)
}

pub fn has_sanitizer() -> bool {
    calicore_adapters::is_defined(c"__sanitizer_set_report_path")
}

fn find(scope: &Scope, name: &CStr) -> *mut c_void {
    keeping_errno(|| scope.address(name))
}
