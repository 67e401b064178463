//! What the process may use, and what it has used.

use std::ffi::c_int;
use std::mem::MaybeUninit;

use libc::{__rlimit_resource_t, rlimit};

/// The user whose rights the process has.
pub fn own_user() -> u32 {
    // SAFETY: the call has no preconditions.
    unsafe { libc::geteuid() }
}

/// The soft and the hard limit; zeroes if the kernel refuses.
pub fn limit(resource: __rlimit_resource_t) -> rlimit {
    let mut limit = rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is a valid place for the result.
    unsafe { libc::getrlimit(resource, &mut limit) };
    limit
}

/// False if the kernel refuses.
pub fn set_limit(resource: __rlimit_resource_t, limit: rlimit) -> bool {
    // SAFETY: `limit` is a valid limit.
    unsafe { libc::setrlimit(resource, &limit) == 0 }
}

/// The totals of `RUSAGE_THREAD`, `RUSAGE_SELF` or `RUSAGE_CHILDREN`.
#[inline]
pub fn usage(whose: c_int) -> libc::rusage {
    let mut usage = MaybeUninit::<libc::rusage>::zeroed();
    // SAFETY: `usage` is a valid place for the result, and zeroes are a valid value.
    unsafe {
        libc::getrusage(whose, usage.as_mut_ptr());
        usage.assume_init()
    }
}
