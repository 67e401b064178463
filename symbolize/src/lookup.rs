//! Joins symbols, PLT entries, unwind tables and DWARF into one answer per address.

use std::panic::{self, AssertUnwindSafe};
use std::path::Path;

use foldhash::HashMap;

use crate::demangle::demangle;
use crate::dwarf::{self, SourceFrame};
use crate::elf::Elf;
use crate::error::Problem;
use crate::plt::Plt;
use crate::symbol_table::SymbolTable;
use crate::unwind::FunctionBounds;
use crate::workspace::{ElfFile, LOST_SECTIONS, Workspace};
use crate::{Binary, arch, debug_files, fortran};

/// A function, and the place in its source.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    /// The demangled name, or `libname.so+0x1234` with the link-time address of the function's start.
    pub function: String,
    /// The source file, as the compiler recorded it.
    pub file: Option<String>,
    /// The line of the address in the last frame; in the others, that of the inlined call.
    pub line: Option<u32>,
}

/// What is at one address.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    /// The enclosing symbol, then the functions inlined into it, outermost first. Never empty.
    pub frames: Vec<Frame>,
}

/// The answers for one binary.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbols {
    /// One for each offset, in their order.
    pub locations: Vec<Location>,
    /// Why names or lines are missing, with a remedy. Being stripped is not a problem.
    pub problem: Option<String>,
}

/// Names the code at file offsets. Subtract 1 from a return address first, to get its call.
///
/// Tables and debug files are read anew for each call, so pass all offsets of a binary together.
/// What is damaged is left out, and gives a [`Symbols::problem`]. The most deeply nested C++ names
/// need 512 KiB of stack.
pub fn symbolize(binary: &Binary, offsets: &[u64]) -> Symbols {
    let mut addresses: Vec<u64> = offsets.iter().filter_map(|&offset| binary.address_of(offset)).collect();
    addresses.sort_unstable();
    addresses.dedup();

    let workspace = Workspace::default();
    let mut known = Vec::new();
    if !addresses.is_empty() {
        match binary.is_intact().then(|| Elf::parse(binary.bytes())) {
            Some(Ok(elf)) => {
                known = guarded(&workspace, binary.path(), || locate(&workspace, binary, elf, &addresses))
            }
            _ => workspace.report(Problem::Overwritten(binary.path().into())),
        }
    }
    let location = |&offset: &u64| {
        let address = binary.address_of(offset);
        let found = address.and_then(|address| known.get(addresses.binary_search(&address).ok()?));
        found.cloned().unwrap_or_else(|| {
            let function = unnamed(binary.path(), address.unwrap_or(offset));
            Location { frames: vec![Frame { function, file: None, line: None }] }
        })
    };
    Symbols { locations: offsets.iter().map(location).collect(), problem: workspace.problem() }
}

/// Should a parser panic on damaged input, that costs only what it was reading.
fn guarded<T>(workspace: &Workspace, path: &Path, read: impl FnOnce() -> Vec<T>) -> Vec<T> {
    panic::catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| {
        workspace.report_damage(path, "its reader panicked");
        Vec::new()
    })
}

fn unnamed(path: &Path, address: u64) -> String {
    format!("{}+{address:#x}", path.file_name().unwrap_or(path.as_os_str()).display())
}

fn locate<'a>(
    workspace: &'a Workspace,
    binary: &'a Binary,
    elf: Elf<'a>,
    addresses: &[u64],
) -> Vec<Location> {
    let file = ElfFile { path: binary.path(), elf };
    if elf.has_lost_sections {
        workspace.report_damage(file.path, LOST_SECTIONS);
    }
    let separate = (!elf.has_dwarf()).then(|| debug_files::separate(workspace, &file)).flatten();
    let extra = separate.or_else(|| debug_files::embedded(workspace, &file));
    let symbols = SymbolTable::read(workspace, &file, extra.as_ref(), addresses);
    let mut namer = Namer {
        path: file.path,
        implied: implied_names(&elf, &symbols),
        symbols,
        bounds: FunctionBounds::new(binary.unwind_sections()),
        plt: Plt::new(elf),
        demangled: HashMap::default(),
    };
    let sources = match separate.unwrap_or(file) {
        debug if debug.elf.has_dwarf() => {
            guarded(workspace, debug.path, || dwarf::frames(workspace, file.path, &debug, addresses))
        }
        _ => Vec::new(),
    };
    let mut sources = sources.into_iter();
    addresses.iter().map(|&address| namer.location(address, sources.next().unwrap_or_default())).collect()
}

/// Names for functions without a symbol, by their start.
///
/// A program begins at `_start`. Some entry points of the vDSO only jump to the function that does their work.
fn implied_names<'a>(elf: &Elf<'a>, symbols: &SymbolTable<'a>) -> HashMap<u64, &'a [u8]> {
    let entries = symbols.iter().filter(|symbol| symbol.name.starts_with(b"__vdso_"));
    let jumps = entries.filter_map(|symbol| {
        let code = elf.bytes_from(symbol.start)?.get(..symbol.size as usize)?;
        Some((arch::sole_jump(code, symbol.start)?, symbol.name))
    });
    jumps.chain(elf.program_entry().map(|address| (address, &b"_start"[..]))).collect()
}

struct Namer<'a> {
    path: &'a Path,
    symbols: SymbolTable<'a>,
    bounds: FunctionBounds<'a>,
    plt: Plt<'a>,
    implied: HashMap<u64, &'a [u8]>,
    demangled: HashMap<(&'a [u8], bool), String>,
}

impl<'a> Namer<'a> {
    fn location(&mut self, address: u64, sources: Vec<SourceFrame<'a>>) -> Location {
        if let Some(target) = self.plt.target_at(address, &self.symbols) {
            let function = self.readable(target, false) + "@plt";
            return Location { frames: vec![Frame { function, file: None, line: None }] };
        }
        let mut sources = sources.into_iter();
        let outermost = sources.next();
        let function = self.enclosing(address, outermost.as_ref());
        let (file, line) = outermost.map_or((None, None), |source| (source.file, source.line));
        let inlined = sources.filter_map(|source| {
            let function = self.readable(source.name?, is_fortran(&source));
            Some(Frame { function, file: source.file, line: source.line })
        });
        Location { frames: [Frame { function, file, line }].into_iter().chain(inlined).collect() }
    }

    fn enclosing(&mut self, address: u64, source: Option<&SourceFrame<'a>>) -> String {
        let in_source = source.and_then(|source| source.name);
        let name = match self.symbols.name_at(address, &self.bounds) {
            // Only the debug information knows what a Fortran program is called.
            Some(symbol) if self.readable(symbol, false) == fortran::MAIN => in_source.or(Some(symbol)),
            symbol => symbol.or(in_source),
        };
        if let Some(name) = name {
            return self.readable(name, source.is_some_and(is_fortran));
        }
        let start = self.bounds.start_of(address).unwrap_or(address);
        match self.implied.get(&start) {
            Some(name) => self.readable(name, false),
            None => unnamed(self.path, start),
        }
    }

    fn readable(&mut self, symbol: &'a [u8], is_fortran: bool) -> String {
        self.demangled.entry((symbol, is_fortran)).or_insert_with(|| demangle(symbol, is_fortran)).clone()
    }
}

/// Split DWARF and link-time optimization hide the unit's language, so the file's name counts too.
fn is_fortran(source: &SourceFrame<'_>) -> bool {
    use gimli::{
        DW_LANG_Fortran03, DW_LANG_Fortran08, DW_LANG_Fortran77, DW_LANG_Fortran90, DW_LANG_Fortran95,
    };
    let languages =
        [DW_LANG_Fortran77, DW_LANG_Fortran90, DW_LANG_Fortran95, DW_LANG_Fortran03, DW_LANG_Fortran08];
    let extensions = ["f", "for", "ftn", "fpp", "f77", "f90", "f95", "f03", "f08", "f18"];
    let extension = source.file.as_ref().and_then(|file| file.rsplit_once('.')).map_or("", |(_, end)| end);
    source.language.is_some_and(|language| languages.contains(&language))
        || extensions.iter().any(|known| known.eq_ignore_ascii_case(extension))
}
