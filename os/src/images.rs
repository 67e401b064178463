//! The executable and the libraries that are loaded, as the loader lists them.
//!
//! Nothing here takes the lock that `dlopen` holds while it runs constructors.

use std::ffi::{CStr, c_int, c_void};
use std::ops::Range;
use std::{ptr, slice};

use libc::{Elf64_Phdr, PT_LOAD, dl_phdr_info};

/// The executable or a library. It stays loaded for `'a`.
#[derive(Clone, Copy)]
pub struct Image<'a> {
    path: &'a CStr,
    bias: usize,
    headers: &'a [Elf64_Phdr],
}

impl<'a> Image<'a> {
    /// # Safety
    /// `info` is the loader's, and its image stays loaded for `'a`.
    unsafe fn new(info: &dl_phdr_info) -> Option<Self> {
        // SAFETY: the caller's promise.
        (!info.dlpi_phdr.is_null() && !info.dlpi_name.is_null()).then(|| unsafe {
            Self {
                path: CStr::from_ptr(info.dlpi_name),
                bias: info.dlpi_addr as usize,
                headers: slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()),
            }
        })
    }

    /// Empty for the executable.
    #[inline]
    pub fn path(&self) -> &'a CStr {
        self.path
    }

    /// The last part of its path.
    pub fn file_name(&self) -> &'a [u8] {
        self.path.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default()
    }

    /// Where an address of its file is in memory.
    #[inline]
    pub fn place(&self, address: usize) -> usize {
        self.bias.wrapping_add(address)
    }

    /// Its program headers of one kind, each with its place in memory.
    #[inline]
    pub fn segments(&self, kind: u32) -> impl Iterator<Item = (&'a Elf64_Phdr, Range<usize>)> {
        self.headers.iter().filter(move |header| header.p_type == kind).map(|header| {
            let start = self.place(header.p_vaddr as usize);
            (header, start..start.saturating_add(header.p_memsz as usize))
        })
    }

    /// The segment that has `address` in it.
    pub fn segment_of(&self, address: usize) -> Option<Range<usize>> {
        self.segments(PT_LOAD).map(|(_, range)| range).find(|range| range.contains(&address))
    }
}

/// Runs `work` on all, in the order of loading. None is unloaded meanwhile. `work` must not call `dlopen` or `dlsym`.
pub fn with_images<T>(work: impl FnOnce(&[Image<'_>]) -> T) -> Option<T> {
    // The outer walk only holds the lock, which is recursive.
    at_first(|_| {
        let mut images = Vec::new();
        walk(&mut |info| {
            // SAFETY: the loader gave this, and the outer walk keeps the image loaded.
            images.extend(unsafe { Image::new(info) });
            true
        });
        work(&images)
    })
}

/// Whether `test` takes any. It is asked in the order of loading, until it does. This allocates nothing.
pub fn any_image(mut test: impl FnMut(Image<'_>) -> bool) -> bool {
    let mut found = false;
    walk(&mut |info| {
        // SAFETY: the loader gave this, and keeps the image loaded during the call.
        found = unsafe { Image::new(info) }.is_some_and(&mut test);
        !found
    });
    found
}

/// Grows whenever one is loaded.
pub fn loads() -> u64 {
    at_first(|info| info.dlpi_adds).unwrap_or(0)
}

/// Grows whenever one is unloaded.
pub fn unloads() -> u64 {
    at_first(|info| info.dlpi_subs).unwrap_or(0)
}

fn at_first<T>(work: impl FnOnce(&dl_phdr_info) -> T) -> Option<T> {
    let (mut work, mut result) = (Some(work), None);
    walk(&mut |info| {
        result = work.take().map(|work| work(info));
        false
    });
    result
}

type Visit<'a> = &'a mut dyn FnMut(&dl_phdr_info) -> bool;

/// Goes on while `visit` is true.
fn walk(mut visit: Visit<'_>) {
    unsafe extern "C" fn step(info: *mut dl_phdr_info, _: usize, visit: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description, and the pointer from below.
        c_int::from(!unsafe { (*visit.cast::<Visit<'_>>())(&*info) })
    }
    // SAFETY: `step` gets the pointer that it expects.
    unsafe { libc::dl_iterate_phdr(Some(step), ptr::from_mut(&mut visit).cast()) };
}
