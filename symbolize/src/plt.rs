//! Names for the entries of the procedure linkage table, which have no symbols.
//!
//! An entry jumps through a slot, and the relocation that fills the slot names the function. This
//! holds for every linker, whereas the order of the entries does not.

use std::cell::OnceCell;

use foldhash::HashMap;
use object::elf::{self, Rela64};
use object::read::elf::{Rela, SectionHeader, Sym};
use object::{LittleEndian, SymbolIndex};

use crate::arch;
use crate::elf::{Elf, LE};
use crate::symbol_table::SymbolTable;
use crate::unwind::Section;

pub(crate) struct Plt<'a> {
    elf: Elf<'a>,
    sections: Vec<Section<'a>>,
    /// By slot, built on first use.
    relocations: OnceCell<HashMap<u64, &'a Rela64<LittleEndian>>>,
}

impl<'a> Plt<'a> {
    pub fn new(elf: Elf<'a>) -> Plt<'a> {
        let section = |name| Some(Section { address: elf.section(name)?.sh_addr(LE), bytes: elf.raw(name)? });
        let sections = [".plt", ".plt.sec", ".plt.got", ".iplt"].into_iter().filter_map(section).collect();
        Plt { elf, sections, relocations: OnceCell::new() }
    }

    /// The symbol that the entry around the address calls.
    pub fn target_at(&self, address: u64, symbols: &SymbolTable<'a>) -> Option<&'a [u8]> {
        let holds = |plt: &&Section<'_>| address.wrapping_sub(plt.address) < plt.bytes.len() as u64;
        let plt = self.sections.iter().find(holds)?;
        let slot = arch::plt_slot(plt.bytes, plt.address, address)?;
        let relocation = self.relocations.get_or_init(|| self.read_relocations()).get(&slot)?;
        match relocation.r_sym(LE, false) {
            0 => symbols.resolved_by(relocation.r_addend(LE) as u64),
            index => {
                let table = self.elf.sections.symbols(LE, self.elf.bytes, elf::SHT_DYNSYM).ok()?;
                table.symbol(SymbolIndex(index as usize)).ok()?.name(LE, table.strings()).ok()
            }
        }
    }

    fn read_relocations(&self) -> HashMap<u64, &'a Rela64<LittleEndian>> {
        let table = |name| Some(self.elf.section(name)?.rela(LE, self.elf.bytes).ok()??.0);
        let all = [".rela.dyn", ".rela.plt", ".rela.iplt"].into_iter().filter_map(table).flatten();
        all.map(|relocation| (relocation.r_offset(LE), relocation)).collect()
    }
}
