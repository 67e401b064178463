//! Recognises string literals of the executable. They never change and are never unloaded, so for
//! them, unlike for buffers and for a library's literals, equal pointers do mean equal names.

use std::ops::Range;

/// Whether all of `bytes` lies in a read-only segment of the executable. Safe in a signal handler.
pub(crate) fn is_literal(bytes: &[u8]) -> bool {
    let Range { start, end } = bytes.as_ptr_range();
    // SAFETY: the kernel, or the loader, gives the address and the number of the program headers, which stay mapped.
    let headers = unsafe {
        let first =
            std::ptr::with_exposed_provenance::<libc::Elf64_Phdr>(libc::getauxval(libc::AT_PHDR) as usize);
        std::slice::from_raw_parts(first, libc::getauxval(libc::AT_PHNUM) as usize)
    };
    let Some(table) = headers.iter().find(|header| header.p_type == libc::PT_PHDR) else { return false };
    let bias = headers.as_ptr().addr().wrapping_sub(table.p_vaddr as usize);
    headers.iter().filter(|header| header.p_type == libc::PT_LOAD && header.p_flags & libc::PF_W == 0).any(
        |header| {
            let first = bias.wrapping_add(header.p_vaddr as usize);
            first <= start.addr() && end.addr() < first + header.p_memsz as usize
        },
    )
}

#[test]
fn only_the_executables_constants_are_literals() {
    static WRITABLE: std::sync::atomic::AtomicU8 = std::sync::atomic::AtomicU8::new(1);
    // SAFETY: nothing writes the byte, and the C library's version is a terminated string.
    let (writable, library) =
        unsafe { (&*WRITABLE.as_ptr(), std::ffi::CStr::from_ptr(libc::gnu_get_libc_version())) };
    let (stack, heap) = (std::hint::black_box(*b"solve"), b"solve".to_vec());
    let found =
        [b"solve", &stack[..], &heap, std::slice::from_ref(writable), library.to_bytes()].map(is_literal);
    assert_eq!(found, [true, false, false, false, false]);
}
