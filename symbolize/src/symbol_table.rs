//! The code symbols of a binary and its debug files, by address.
//!
//! A symbol names only the bytes that it is known to cover. In a stripped library, the nearest
//! symbol before an address usually belongs to another function.

use object::elf::{self, SymbolType};
use object::read::elf::{ProgramHeader, SectionHeader, Sym};
use object::{SectionIndex, StringTable};

use crate::elf::{Elf, ElfSymbol, LE};
use crate::unwind::FunctionBounds;
use crate::workspace::{ElfFile, Workspace};

/// How many symbols before an address are tried. It must exceed the aliases and labels of one function.
const MAX_OVERLAP: usize = 256;
/// A symbol this short may name other code than its own: it has no size, or it only jumps.
const STUB_BYTES: u64 = 16;

#[derive(Clone, Copy)]
pub(crate) struct Symbol<'a> {
    pub start: u64,
    pub size: u64,
    pub name: &'a [u8],
    kind: SymbolType,
    is_local: bool,
    /// For a function without a size in an unstripped table, the end of its section. Else 0.
    open_until: u64,
}

impl Symbol<'_> {
    /// Among aliases the least is the one that a programmer wrote: `free`, not `cfree` or `__libc_free`.
    fn rank(&self) -> impl Ord {
        let name = self.name.split(|&byte| byte == b'@').next().unwrap_or_default();
        // libc's `clock_gettime` calls the vDSO's, and the two should not look alike.
        let is_vdso = name.starts_with(b"__vdso_");
        let underscores = name.iter().take_while(|&&byte| byte == b'_').count();
        (self.kind == elf::STT_NOTYPE, self.is_local, !is_vdso, underscores, name.len(), name)
    }
}

/// Picks the few symbols that can matter for some addresses, so that the others' names are never read.
struct Sieve<'a> {
    addresses: &'a [u64],
    /// For each address, the last start of a function so far between the address before and it.
    nearest: Vec<u64>,
}

impl Sieve<'_> {
    fn passes(&mut self, start: u64, size: u64, kind: SymbolType) -> bool {
        let next = self.addresses.partition_point(|&address| address < start);
        let covers = self.addresses.get(next).is_some_and(|address| address - start < size);
        // It ends an earlier function that has no size.
        let nearest =
            self.nearest.get_mut(next).filter(|nearest| kind != elf::STT_NOTYPE && start >= **nearest);
        let is_nearest = nearest.map(|nearest| *nearest = start).is_some();
        covers || is_nearest || size <= STUB_BYTES || kind == elf::STT_GNU_IFUNC
    }
}

pub(crate) struct SymbolTable<'a> {
    sorted: Vec<Symbol<'a>>,
}

impl<'a> SymbolTable<'a> {
    /// Merges the tables of the binary with those of `extra`, its debug file. It knows only the ascending `addresses`.
    pub fn read(
        workspace: &Workspace,
        binary: &ElfFile<'a>,
        extra: Option<&ElfFile<'a>>,
        addresses: &[u64],
    ) -> SymbolTable<'a> {
        let sieve = &mut Sieve { addresses, nearest: vec![0; addresses.len()] };
        let mut table = SymbolTable { sorted: Vec::new() };
        let mut has_exports = false;
        for file in [binary].into_iter().chain(extra) {
            for kind in [elf::SHT_SYMTAB, elf::SHT_DYNSYM] {
                let found = file.elf.sections.symbols(LE, file.elf.bytes, kind);
                if found.is_ok_and(|found| {
                    table.add(&binary.elf, &file.elf, found.symbols(), found.strings(), sieve)
                }) {
                    has_exports |= kind == elf::SHT_DYNSYM && found.is_ok_and(|found| !found.is_empty());
                } else {
                    workspace.report_damage(file.path, "a symbol table cannot be read in full");
                }
            }
        }
        if !has_exports && let Some((symbols, strings)) = binary.elf.loader_symbols() {
            table.add(&binary.elf, &binary.elf, symbols, strings, sieve);
        }
        table.sorted.sort_unstable_by_key(|symbol| symbol.start);
        table
    }

    /// Returns whether the code symbols were sound.
    fn add(
        &mut self,
        binary: &Elf<'_>,
        file: &Elf<'_>,
        symbols: &[ElfSymbol],
        strings: StringTable<'a>,
        sieve: &mut Sieve<'_>,
    ) -> bool {
        let code = binary.loads().filter(|segment| segment.p_flags(LE).contains(elf::PF_X));
        let code: Vec<_> = code.take(64).map(|segment| (segment.p_vaddr(LE), segment.p_memsz(LE))).collect();
        let is_unstripped = symbols.iter().any(|symbol| symbol.st_type() == elf::STT_FILE);
        let mut is_sound = true;
        for symbol in symbols {
            let (start, size, kind) = (symbol.st_value(LE), symbol.st_size(LE), symbol.st_type());
            if !matches!(kind, elf::STT_FUNC | elf::STT_GNU_IFUNC | elf::STT_NOTYPE)
                || symbol.is_undefined(LE)
            {
                continue;
            }
            let room = |&(first, len): &(u64, u64)| len.checked_sub(start.checked_sub(first)?);
            let Some(room) = code.iter().filter_map(room).max() else { continue };
            if size <= room && !sieve.passes(start, size, kind) {
                continue;
            }
            match symbol.name(LE, strings) {
                // `$x` and its like mark kinds of bytes, not functions.
                Ok([] | [b'$', ..]) => {}
                Ok(name) if size <= room => {
                    let section = || {
                        let index = SectionIndex(symbol.st_shndx(LE).index()?.into());
                        let section = file.sections.section(index).ok()?;
                        section.sh_addr(LE).checked_add(section.sh_size(LE))
                    };
                    let is_open = size == 0 && kind != elf::STT_NOTYPE && is_unstripped;
                    let open_until = is_open.then(section).flatten().unwrap_or(0);
                    let is_local = symbol.st_bind() == elf::STB_LOCAL;
                    self.sorted.push(Symbol { start, size, name, kind, is_local, open_until });
                }
                _ => is_sound = false,
            }
        }
        is_sound
    }

    pub fn iter(&self) -> impl Iterator<Item = &Symbol<'a>> {
        self.sorted.iter()
    }

    /// The symbols that start at or before the address, nearest first.
    fn before(&self, address: u64) -> impl Iterator<Item = &Symbol<'a>> {
        let end = self.sorted.partition_point(|symbol| symbol.start <= address);
        self.sorted[..end].iter().rev().take(MAX_OVERLAP)
    }

    fn best_at(&self, start: u64, fits: impl Fn(&Symbol<'a>) -> bool) -> Option<&'a [u8]> {
        let aliases = self.before(start).take_while(|symbol| symbol.start == start);
        aliases.filter(|symbol| fits(symbol)).min_by_key(|symbol| symbol.rank()).map(|symbol| symbol.name)
    }

    /// The name of the innermost symbol that covers the address.
    pub fn name_at(&self, address: u64, bounds: &FunctionBounds<'_>) -> Option<&'a [u8]> {
        let covers = |symbol: &Symbol<'_>| address - symbol.start < symbol.size;
        if let Some(symbol) = self.before(address).find(|symbol| covers(symbol)) {
            return self.best_at(symbol.start, covers);
        }
        // Assembly often declares no size. Then the unwind rules give it, or else the next symbol.
        match bounds.start_of(address) {
            Some(start) => self.best_at(start, |symbol| symbol.size == 0),
            None => {
                let nearest = self.before(address).find(|symbol| symbol.kind != elf::STT_NOTYPE)?;
                self.best_at(nearest.start, |symbol| address < symbol.open_until)
            }
        }
    }

    /// The name of the indirect function whose resolver starts at the address.
    pub fn resolved_by(&self, address: u64) -> Option<&'a [u8]> {
        self.best_at(address, |symbol| symbol.kind == elf::STT_GNU_IFUNC)
    }
}
