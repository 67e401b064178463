//! The hooks for the C library's allocator, for C++'s operators, and for jemalloc's own functions.
//!
//! Each passes its arguments on untouched. An exception from `new` or its handler unwinds through them.

use std::ffi::{CStr, c_int};

use super::{Allocation, Observer};
use crate::hooks::{Hook, Next};

/// A name, and its hook. Pointers, sizes and alignments are all words here.
type Named = (&'static CStr, Hook);

/// The hook for `$name`, which does `$body` with the next definition as `$next`.
macro_rules! hook {
    ($name:literal, |$($argument:ident: $type:ty),*| -> $result:ty, $next:ident => $body:expr) => {{
        static NEXT: Next = Next::new();
        unsafe extern "C-unwind" fn hook<O: Observer>($($argument: $type),*) -> $result {
            // SAFETY: this is the function's signature, and these are its caller's arguments.
            let $next = || unsafe { NEXT.get::<unsafe extern "C-unwind" fn($($type),*) -> $result>()($($argument),*) };
            $body
        }
        ($name, Hook::new($name, hook::<O> as *const (), &NEXT))
    }};
}

/// The same for a function that gives a block of `$bytes`, or null.
macro_rules! giving {
    ($name:literal, |$($argument:ident),*| $bytes:expr) => {
        hook!($name, |$($argument: usize),*| -> usize, next => allocate::<O>($bytes, 1, "malloc", next))
    };
}

/// The same for one that takes back its first argument.
macro_rules! taking {
    ($name:literal, $address:ident $(, $argument:ident)*) => {
        hook!($name, |$address: usize $(, $argument: usize)*| -> (), next => {
            release::<O>($address);
            next()
        })
    };
}

pub fn functions<O: Observer>() -> [Named; 17] {
    [
        giving!(c"malloc", |bytes| bytes),
        giving!(c"valloc", |bytes| bytes),
        giving!(c"pvalloc", |bytes| bytes),
        giving!(c"memalign", |alignment, bytes| bytes),
        giving!(c"aligned_alloc", |alignment, bytes| bytes),
        giving!(c"mallocx", |bytes, flags| bytes),
        hook!(c"calloc", |count: usize, size: usize| -> usize, next => {
            allocate::<O>(count.saturating_mul(size), size, "calloc", next)
        }),
        hook!(c"posix_memalign", |place: *mut usize, alignment: usize, bytes: usize| -> c_int, next => {
            let mut error = 0;
            allocate::<O>(bytes, 1, "malloc", || {
                error = next();
                // SAFETY: the allocator has just stored the block there.
                if error == 0 { unsafe { place.read() } } else { 0 }
            });
            error
        }),
        hook!(c"realloc", |old: usize, bytes: usize| -> usize, next => reallocate::<O>(old, bytes, next)),
        hook!(c"reallocarray", |old: usize, count: usize, size: usize| -> usize, next => {
            reallocate::<O>(old, count.saturating_mul(size), next)
        }),
        hook!(c"rallocx", |old: usize, bytes: usize, flags: usize| -> usize, next => {
            reallocate::<O>(old, bytes, next)
        }),
        taking!(c"free", address),
        taking!(c"cfree", address),
        taking!(c"free_sized", address, bytes),
        taking!(c"free_aligned_sized", address, alignment, bytes),
        taking!(c"dallocx", address, flags),
        taking!(c"sdallocx", address, bytes, flags),
    ]
}

/// Allocators have their own, which do not call `malloc`. The standard library's do, and round sizes up.
pub fn operators<O: Observer>() -> [Named; 20] {
    [
        giving!(c"_Znwm", |bytes| bytes),
        giving!(c"_Znam", |bytes| bytes),
        giving!(c"_ZnwmRKSt9nothrow_t", |bytes, nothrow| bytes),
        giving!(c"_ZnamRKSt9nothrow_t", |bytes, nothrow| bytes),
        giving!(c"_ZnwmSt11align_val_t", |bytes, alignment| bytes),
        giving!(c"_ZnamSt11align_val_t", |bytes, alignment| bytes),
        giving!(c"_ZnwmSt11align_val_tRKSt9nothrow_t", |bytes, alignment, nothrow| bytes),
        giving!(c"_ZnamSt11align_val_tRKSt9nothrow_t", |bytes, alignment, nothrow| bytes),
        taking!(c"_ZdlPv", address),
        taking!(c"_ZdaPv", address),
        taking!(c"_ZdlPvm", address, bytes),
        taking!(c"_ZdaPvm", address, bytes),
        taking!(c"_ZdlPvRKSt9nothrow_t", address, nothrow),
        taking!(c"_ZdaPvRKSt9nothrow_t", address, nothrow),
        taking!(c"_ZdlPvSt11align_val_t", address, alignment),
        taking!(c"_ZdaPvSt11align_val_t", address, alignment),
        taking!(c"_ZdlPvmSt11align_val_t", address, bytes, alignment),
        taking!(c"_ZdaPvmSt11align_val_t", address, bytes, alignment),
        taking!(c"_ZdlPvSt11align_val_tRKSt9nothrow_t", address, alignment, nothrow),
        taking!(c"_ZdaPvSt11align_val_tRKSt9nothrow_t", address, alignment, nothrow),
    ]
}

#[inline(always)]
fn allocate<O: Observer>(
    bytes: usize,
    element_bytes: usize,
    function: &'static str,
    next: impl FnOnce() -> usize,
) -> usize {
    let call = O::enter();
    let address = next();
    if let Some(call) = call.as_ref().filter(|_| address != 0) {
        O::allocated(call, Allocation { address, bytes, element_bytes, function });
    }
    address
}

/// A `delete` that calls `free` comes here twice, and finds nothing the second time.
#[inline(always)]
fn release<O: Observer>(address: usize) {
    if let Some(block) = O::take(address) {
        O::released(block);
    }
}

/// The old and the new block are never live together, whether or not the allocator has to copy.
#[inline(always)]
fn reallocate<O: Observer>(old: usize, bytes: usize, next: impl FnOnce() -> usize) -> usize {
    let known = O::take(old);
    allocate::<O>(bytes, 1, "realloc", || {
        let address = next();
        match known {
            Some(block) if address == 0 && bytes != 0 => O::put_back(old, block),
            Some(block) => O::released(block),
            None => {}
        }
        address
    })
}
