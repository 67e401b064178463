//! The hooks of the calls that open, close and examine files. They keep the table of descriptors right.

use std::ffi::{c_int, c_uint};
use std::ops::RangeInclusive;
use std::ptr;

use super::Operation::Metadata;
use super::descriptors::{self, forget, forget_all};
use super::stdio::descriptor_of;
use super::{Detail, attend, look_up, mounts, table};
use crate::hooks::Hook;

type Arguments = [usize; 3];

pub static HOOKS: &[Hook] = table! {
    c"open" c"open64" c"__open_2" c"__open64_2" c"openat" c"openat64" c"__openat_2" c"__openat64_2"
    c"creat" c"creat64" => |_, call| open(call, |result| result as c_int);
    c"fopen" c"fopen64" => |_, call| open(call, of_stream);
    c"freopen" c"freopen64" => |[.., old]: Arguments, call| open(|| ending(one(of_stream(old as isize)), call), of_stream);
    c"close" c"__close" => |[descriptor, ..]: Arguments, call| close(descriptor as c_int, call);
    c"fclose" c"pclose" => |[stream, ..]: Arguments, call| ending(one(of_stream(stream as isize)), call);
    c"dup2" c"dup3" => |[_, new, _]: Arguments, call| ending(one(new as c_int), call);
    c"close_range" => |[first, last, _]: Arguments, call| ending(first as c_uint..=last as c_uint, call);
    c"closefrom" c"login_tty" => |_, call| ending(0..=c_uint::MAX, call);
    c"stat" c"stat64" c"lstat" c"lstat64" => |[_, place, _]: Arguments, call| status(place, call);
    c"__xstat" c"__xstat64" c"__lxstat" c"__lxstat64" c"fstatat" c"fstatat64" => |[.., place]: Arguments, call| status(place, call);
    c"fstat" c"fstat64" => |[file, ..]: Arguments, call| attend(Detail::Events, Metadata, file as c_int, call);
    c"__fxstat" c"__fxstat64" => |[_, file, _]: Arguments, call| attend(Detail::Events, Metadata, file as c_int, call);
};

pub fn close(descriptor: c_int, call: impl FnOnce() -> isize) -> isize {
    attend(Detail::Events, Metadata, descriptor, || ending(one(descriptor), call))
}

/// Forgets before the call, since another thread may get the number at once. And after it, since it may have been
/// learned again meanwhile: `fclose` writes, and other threads may use the target of `dup2`.
fn ending(descriptors: RangeInclusive<c_uint>, call: impl FnOnce() -> isize) -> isize {
    forget_all(descriptors.clone());
    let result = call();
    forget_all(descriptors);
    result
}

/// A negative number is beyond the table.
fn one(descriptor: c_int) -> RangeInclusive<c_uint> {
    descriptor as c_uint..=descriptor as c_uint
}

/// The number may have been closed by a raw system call.
fn open(call: impl FnOnce() -> isize, descriptor: fn(isize) -> c_int) -> isize {
    let call = || {
        let result = call();
        forget(descriptor(result));
        result
    };
    look_up(call, |result| descriptors::volume(descriptor(result)))
}

fn of_stream(stream: isize) -> c_int {
    // SAFETY: the callers have a stream that the program is giving to, or has got from, the C library.
    if stream == 0 { -1 } else { unsafe { descriptor_of(ptr::with_exposed_provenance_mut(stream as usize)) } }
}

/// The call fills in the `stat` at `place`.
fn status(place: usize, call: impl FnOnce() -> isize) -> isize {
    let place = ptr::with_exposed_provenance::<libc::stat>(place);
    // SAFETY: the call has succeeded, so the kernel has written there.
    let device = || unsafe { (&raw const (*place).st_dev).read_unaligned() };
    look_up(call, |result| (result as c_int == 0).then(|| mounts::volume(None, device())))
}
