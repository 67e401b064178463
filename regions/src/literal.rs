//! Recognises string literals of the executable. They never change and are never unloaded, so for
//! them, unlike for buffers and for a library's literals, equal pointers do mean equal names.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// The lowest and the highest address that a literal may have. They only narrow, and spare most buffers the search.
static BOUNDS: [AtomicUsize; 2] = [AtomicUsize::new(0), AtomicUsize::new(usize::MAX)];

/// Whether all these bytes lie in a read-only segment of the executable. Safe in a signal handler.
#[inline]
pub(crate) fn is_literal(start: usize, bytes: usize) -> bool {
    (BOUNDS[0].load(Relaxed)..BOUNDS[1].load(Relaxed)).contains(&start) && search(start, bytes)
}

#[cold]
fn search(start: usize, bytes: usize) -> bool {
    if BOUNDS[1].load(Relaxed) == usize::MAX {
        BOUNDS[0].store(read_only_segments().map(|segment| segment.start).min().unwrap_or(0), Relaxed);
        BOUNDS[1].store(read_only_segments().map(|segment| segment.end).max().unwrap_or(0), Relaxed);
    }
    read_only_segments().any(|segment| segment.start <= start && start + bytes <= segment.end)
}

fn read_only_segments() -> impl Iterator<Item = Range<usize>> {
    // SAFETY: the kernel, or the loader, gives the address and the number of the program headers, which stay mapped.
    let headers = unsafe {
        let first =
            std::ptr::with_exposed_provenance::<libc::Elf64_Phdr>(libc::getauxval(libc::AT_PHDR) as usize);
        std::slice::from_raw_parts(first, libc::getauxval(libc::AT_PHNUM) as usize)
    };
    let table = headers.iter().find(|header| header.p_type == libc::PT_PHDR);
    let bias = table.map(|table| headers.as_ptr().addr().wrapping_sub(table.p_vaddr as usize));
    let is_read_only =
        |header: &&libc::Elf64_Phdr| header.p_type == libc::PT_LOAD && header.p_flags & libc::PF_W == 0;
    headers.iter().filter(is_read_only).filter_map(move |header| {
        let first = bias?.wrapping_add(header.p_vaddr as usize);
        Some(first..first + header.p_memsz as usize)
    })
}

#[test]
fn only_the_executables_constants_are_literals() {
    static WRITABLE: std::sync::atomic::AtomicU8 = std::sync::atomic::AtomicU8::new(1);
    // SAFETY: nothing writes the byte, and the C library's version is a terminated string.
    let (writable, library) =
        unsafe { (&*WRITABLE.as_ptr(), std::ffi::CStr::from_ptr(libc::gnu_get_libc_version())) };
    let (stack, heap) = (std::hint::black_box(*b"solve"), b"solve".to_vec());
    let found = [b"solve", &stack[..], &heap, std::slice::from_ref(writable), library.to_bytes()]
        .map(|bytes| is_literal(bytes.as_ptr().addr(), bytes.len()));
    assert_eq!(found, [true, false, false, false, false]);
}
