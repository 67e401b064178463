//! The memory of this process, read only where the kernel confirms that it can be. Safe in a signal handler.

use std::ptr;

use calicore_os::is_readable;

use crate::Module;
use crate::arch::PAGE_BYTES;
use crate::space::{AddressSpace, Mapping};
use crate::unwind::Memory;

/// This much of a file's start holds its program headers and build id, and so identifies it.
const HEADER_BYTES: usize = 1024;

/// The calling thread's own stack. Reading it changes `errno`.
#[derive(Default)]
pub struct Live {
    readable_page: Option<u64>,
}

impl Live {
    /// Spares the check of the page that `place` is in.
    pub fn around(place: &u8) -> Self {
        Self { readable_page: Some(ptr::from_ref(place).expose_provenance() as u64 / PAGE_BYTES) }
    }
}

impl Memory for Live {
    fn word(&mut self, address: u64) -> Option<u64> {
        let page = Some(address / PAGE_BYTES);
        if !address.is_multiple_of(8) || (self.readable_page != page && !is_readable(address as usize)) {
            return None;
        }
        self.readable_page = page;
        // SAFETY: the address is aligned, and its page was readable a moment ago.
        Some(unsafe { ptr::with_exposed_provenance::<u64>(address as usize).read_volatile() })
    }

    fn is_current(&mut self, mapping: &Mapping) -> bool {
        has_its_header(mapping)
    }

    /// Code on a live stack is loaded, and so its file is whole.
    fn may_read(&mut self, _: &Module) -> bool {
        true
    }
}

/// A header that the loader has written to identifies nothing.
pub fn forget_altered_headers(space: &mut AddressSpace) {
    space.0.iter_mut().filter(|mapping| !has_its_header(mapping)).for_each(|mapping| mapping.header = None);
}

/// Whether the file's first bytes are still where they were mapped. No record tells of a `dlclose` here.
fn has_its_header(mapping: &Mapping) -> bool {
    let binary = mapping.module.as_ref().and_then(|module| module.binary.as_ref().ok());
    let (Some(address), Some(binary)) = (mapping.header, binary) else { return true };
    let (file, memory) = (binary.bytes(), ptr::with_exposed_provenance(address as usize));
    // Either may be gone: the file, if it was unloaded and then overwritten.
    is_readable(address as usize) && is_readable(file.as_ptr().addr()) && {
        // SAFETY: both ranges start a readable page, or lie inside `file`.
        unsafe { libc::memcmp(memory, file.as_ptr().cast(), file.len().min(HEADER_BYTES)) == 0 }
    }
}

#[test]
fn unreadable_memory_is_refused() {
    let word = 0x1234_u64;
    let mut live = Live::default();
    let address = ptr::from_ref(&word).expose_provenance() as u64;
    assert_eq!(
        [address, address + 1, 0, 8, u64::MAX - 7].map(|at| live.word(at)),
        [Some(word), None, None, None, None]
    );
}
