//! Sees glibc's streams, which reach the kernel through tables of functions and not through import slots.
//!
//! A table has entries for read, write, seek and close, in a row. glibc exports `_IO_file_jumps` and the functions in
//! it. Its other tables, for wide streams and for `popen`, lie around that one. Only a row that starts with those very
//! functions is changed. glibc checks where a stream's table is, but not what is in it.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::transmute;
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use calicore_os::keeping_errno;
use libc::FILE;

use super::Operation::{Read, Write};
use super::{files, transfer};
use crate::arch::with_va_list;
use crate::hooks::{self, Hook, Next};
use crate::loaded::{Object, with_objects};
use crate::rebind::{replace, word};

const WORD: usize = size_of::<usize>();
/// Where a table's row starts.
const READ_INDEX: usize = 14;
/// All of glibc's tables together are smaller than this.
const REACH_BYTES: usize = 8192;
const REMEDY: &str =
    "help: read, write and their relatives are counted; please report this with `ldd --version`";

/// The name, the place in the row, and ours.
const ENTRIES: [(&CStr, usize, *const ()); 3] = [
    (c"_IO_file_read", 0, read as *const ()),
    (c"_IO_file_write", 1, write as *const ()),
    (c"_IO_file_close", 3, close as *const ()),
];

/// glibc's functions, as in [`ENTRIES`].
static NEXT: [AtomicPtr<()>; 3] = [const { AtomicPtr::new(ptr::null_mut()) }; 3];

type Transfer = unsafe extern "C-unwind" fn(*mut FILE, *mut c_void, isize) -> isize;

/// The error is a cause, and after `help:` a remedy.
pub fn install() -> Result<(), String> {
    if !NEXT[0].load(Relaxed).is_null() {
        return Ok(());
    }
    let change = |objects: &[Object<'_>]| {
        objects.iter().find(|object| object.definition(c"gnu_get_libc_version").is_some()).map(change_tables)
    };
    let outcome = with_objects(change).flatten().unwrap_or(Err("the C library is not glibc"));
    outcome.map_err(|cause| format!("{cause}\n{REMEDY}"))?;
    if has_streamless_dprintf() { hooks::install(&PRINTERS) } else { Ok(()) }
}

fn change_tables(glibc: &Object<'_>) -> Result<(), &'static str> {
    let names = ENTRIES.map(|(name, ..)| glibc.definition(name));
    let (Some(table), [Some(read), Some(write), Some(close)]) = (glibc.definition(c"_IO_file_jumps"), names)
    else {
        return Err("this glibc does not export the functions of its streams");
    };
    let slot = |row: usize, index: usize| glibc.slot(ENTRIES[index].0, row + WORD * ENTRIES[index].1);
    let holds =
        |row, index, address| slot(row, index).is_some_and(|slot| word(&slot).load(Relaxed) == address);
    let is_row = |&row: &usize| holds(row, 0, read) && holds(row, 1, write);
    if !is_row(&(table + WORD * READ_INDEX)) {
        return Err("glibc's table of stream functions is not as expected, or another tool has changed it");
    }
    let functions = [read, write, close];
    for (next, address) in NEXT.iter().zip(functions) {
        next.store(ptr::with_exposed_provenance_mut(address), Release);
    }
    for row in (table.saturating_sub(REACH_BYTES)..table + REACH_BYTES).step_by(WORD).filter(is_row) {
        // The close comes first, so that no descriptor is learned whose end could be missed.
        for index in (0..ENTRIES.len()).rev() {
            let ours = ENTRIES[index].2.expose_provenance();
            if !slot(row, index).is_none_or(|slot| replace(glibc, &slot, functions[index], ours)) {
                return Err("glibc's table of stream functions cannot be made writable");
            }
        }
    }
    Ok(())
}

/// Negative if it has none.
///
/// # Safety
/// `stream` is open.
#[inline]
pub unsafe fn descriptor_of(stream: *mut FILE) -> c_int {
    // SAFETY: the caller's promise.
    keeping_errno(|| unsafe { libc::fileno(stream) })
}

unsafe extern "C-unwind" fn read(stream: *mut FILE, bytes: *mut c_void, count: isize) -> isize {
    // SAFETY: these are glibc's arguments for its function, which was stored before the entry changed.
    unsafe {
        let next = transmute::<*mut (), Transfer>(NEXT[0].load(Acquire));
        transfer(Read, descriptor_of(stream), || next(stream, bytes, count))
    }
}

/// glibc's function goes on after a short write, and gives what it has written before an error.
unsafe extern "C-unwind" fn write(stream: *mut FILE, bytes: *mut c_void, count: isize) -> isize {
    // SAFETY: as in `read`.
    unsafe {
        let next = transmute::<*mut (), Transfer>(NEXT[1].load(Acquire));
        transfer(Write, descriptor_of(stream), || next(stream, bytes, count))
    }
}

unsafe extern "C-unwind" fn close(stream: *mut FILE) -> c_int {
    // SAFETY: as in `read`.
    unsafe {
        let next =
            transmute::<*mut (), unsafe extern "C-unwind" fn(*mut FILE) -> c_int>(NEXT[2].load(Acquire));
        files::close(descriptor_of(stream), || next(stream) as isize) as c_int
    }
}

/// Before version 2.37 it makes itself a stream, whose bytes are counted already.
fn has_streamless_dprintf() -> bool {
    // SAFETY: the result is a constant, terminated text.
    let version = unsafe { CStr::from_ptr(libc::gnu_get_libc_version()) }.to_string_lossy();
    version.split('.').map(|number| number.parse().unwrap_or(0)).ge([2_u32, 37])
}

static PLAIN: Next = Next::new();
static CHECKED: Next = Next::new();
static UNUSED: [Next; 2] = [const { Next::new() }; 2];

static PRINTERS: [Hook; 4] = [
    Hook::new(c"vdprintf", vdprintf as *const (), &PLAIN),
    Hook::new(c"__vdprintf_chk", vdprintf_checked as *const (), &CHECKED),
    Hook::new(c"dprintf", dprintf as *const (), &UNUSED[0]),
    Hook::new(c"__dprintf_chk", dprintf_checked as *const (), &UNUSED[1]),
];

unsafe extern "C-unwind" fn vdprintf(descriptor: c_int, format: *const c_char, list: *mut c_void) -> c_int {
    type Print = unsafe extern "C-unwind" fn(c_int, *const c_char, *mut c_void) -> c_int;
    // SAFETY: these are the program's arguments, and glibc has the function.
    transfer(Write, descriptor, || unsafe { PLAIN.get::<Print>()(descriptor, format, list) } as isize)
        as c_int
}

unsafe extern "C-unwind" fn vdprintf_checked(
    descriptor: c_int,
    level: c_int,
    format: *const c_char,
    list: *mut c_void,
) -> c_int {
    type Print = unsafe extern "C-unwind" fn(c_int, c_int, *const c_char, *mut c_void) -> c_int;
    // SAFETY: as in `vdprintf`.
    let call = || unsafe { CHECKED.get::<Print>()(descriptor, level, format, list) } as isize;
    transfer(Write, descriptor, call) as c_int
}

// SAFETY: only a caller of `dprintf` gets here, through an import slot.
#[unsafe(naked)]
unsafe extern "C" fn dprintf() {
    with_va_list!(2, vdprintf)
}

// SAFETY: only a caller of `__dprintf_chk` gets here, through an import slot.
#[unsafe(naked)]
unsafe extern "C" fn dprintf_checked() {
    with_va_list!(3, vdprintf_checked)
}

#[test]
fn dprintf_passes_on_all_its_arguments() {
    use std::io::Read;
    use std::os::fd::AsRawFd;
    hooks::install(&PRINTERS).unwrap();
    let (mut from, to) = std::io::pipe().unwrap();
    let format = c"%d %d %d %d %d %d %.1f %s;".as_ptr();
    // SAFETY: the functions have these types, and the arguments fit the format.
    let counts = unsafe {
        let plain: unsafe extern "C" fn(c_int, *const c_char, ...) -> c_int = transmute(dprintf as *const ());
        let checked: unsafe extern "C" fn(c_int, c_int, *const c_char, ...) -> c_int =
            transmute(dprintf_checked as *const ());
        [
            plain(to.as_raw_fd(), format, 1, 2, 3, 4, 5, 6, 7.5, c"a".as_ptr()),
            checked(to.as_raw_fd(), 1, format, 6, 5, 4, 3, 2, 1, 0.5, c"b".as_ptr()),
        ]
    };
    let mut text = [0; 36];
    from.read_exact(&mut text).unwrap();
    assert_eq!((counts, &text), ([18, 18], b"1 2 3 4 5 6 7.5 a;6 5 4 3 2 1 0.5 b;"));
}
