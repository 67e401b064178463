//! From an offset in an ELF file to its function, file, line and inlined frames.
//!
//! A [`Binary`] is cheap to open and is kept while its code may run. [`symbolize`] does the real
//! work, once per binary, for all offsets together. Nothing here prints, starts a thread or a
//! process, or keeps a descriptor open.
//!
//! ```
//! use calicore_symbolize::{Binary, symbolize};
//!
//! let binary = Binary::open_as("/proc/self/exe".as_ref(), "/opt/solver".as_ref())?;
//! // Offset 16 is in the ELF header, which no function covers.
//! assert_eq!(symbolize(&binary, &[16]).locations[0].frames[0].function, "solver+0x10");
//! # Ok::<(), calicore_symbolize::OpenError>(())
//! ```

mod arch;
mod binary;
mod cpp;
mod debug_files;
mod demangle;
mod dwarf;
mod elf;
mod error;
mod fortran;
mod front;
mod lookup;
mod mapping;
mod plt;
mod split_dwarf;
mod symbol_table;
mod units;
mod unwind;
mod workspace;

pub use binary::Binary;
pub use elf::build_id_in_header;
pub use error::OpenError;
pub use lookup::{Frame, Location, Symbols, symbolize};
pub use unwind::{Section, UnwindSections};

/// The readable form of a C++ or Rust symbol, such as a GPU kernel's. It may need a large stack.
pub fn readable_name(symbol: &[u8]) -> String {
    demangle::demangle(symbol, false)
}
