//! The hooks of the calls that move bytes.

use std::ffi::c_int;

use super::Operation::{Read, Write};
use super::{Detail, Listener, attend, descriptors, table, transfer};
use crate::hooks::Hook;

pub static HOOKS: &[Hook] = table! {
    c"read" c"__read" c"__read_chk" c"pread" c"pread64" c"__pread64" c"__pread_chk" c"__pread64_chk"
    c"readv" c"preadv" c"preadv64" c"preadv2" c"preadv64v2" => read;
    c"write" c"__write" c"pwrite" c"pwrite64" c"__pwrite64"
    c"writev" c"pwritev" c"pwritev64" c"pwritev2" c"pwritev64v2" => write;
    c"sendfile" c"sendfile64" => |[to, from, _]: [usize; 3], call| copy(from, to, call);
    c"copy_file_range" c"splice" => |[from, _, to]: [usize; 3], call| copy(from, to, call);
    c"fsync" c"fdatasync" => |[file, ..]: [usize; 3], call| attend(Detail::Durations, Write, file as c_int, call);
};

#[inline(always)]
fn read([descriptor, ..]: [usize; 3], call: impl FnOnce() -> isize) -> isize {
    transfer(Read, descriptor as c_int, call)
}

#[inline(always)]
fn write([descriptor, ..]: [usize; 3], call: impl FnOnce() -> isize) -> isize {
    transfer(Write, descriptor as c_int, call)
}

/// The bytes and the time count on both sides. As events, the write has the time, and the read follows it.
fn copy(from: usize, to: usize, call: impl FnOnce() -> isize) -> isize {
    let Some(listener) = Listener::of(Detail::Bytes) else { return call() };
    let Some(target) = descriptors::volume(to as c_int) else { return transfer(Read, from as c_int, call) };
    let source = descriptors::volume(from as c_int);
    let outcome = listener.time(Write, Some(target), call);
    listener.moved(Write, target, outcome);
    if let Some(source) = source {
        listener.time(Read, Some(source), || 0);
        listener.moved(Read, source, outcome);
    }
    outcome.0
}
