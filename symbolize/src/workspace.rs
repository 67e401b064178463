//! What one call of `symbolize` owns: the files it opens, the sections it inflates, its first problem.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::fmt::Display;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use gimli::{EndianSlice, LittleEndian, SectionId};
use typed_arena::Arena;

use crate::elf::Elf;
use crate::error::Problem;
use crate::mapping::Mapping;

pub(crate) type Reader<'a> = EndianSlice<'a, LittleEndian>;

/// An ELF file, and the path that messages call it by.
#[derive(Clone, Copy)]
pub(crate) struct ElfFile<'a> {
    pub path: &'a Path,
    pub elf: Elf<'a>,
}

#[derive(Default)]
pub(crate) struct Workspace {
    files: Arena<(PathBuf, Mapping)>,
    buffers: Arena<Vec<u8>>,
    problem: OnceCell<Problem>,
    trial: OnceCell<Box<Workspace>>,
}

impl Workspace {
    /// Keeps the first problem only: later ones mostly follow from it.
    pub fn report(&self, problem: Problem) {
        self.problem.get_or_init(|| problem);
    }

    pub fn report_damage(&self, path: &Path, cause: impl Display) {
        self.problem.get_or_init(|| Problem::Damaged { path: path.into(), cause: cause.to_string() });
    }

    pub fn problem(&self) -> Option<String> {
        self.problem.get().map(Problem::to_string)
    }

    /// One that lasts as long as this, for an attempt whose problems are not the user's.
    pub fn trial(&self) -> &Workspace {
        self.trial.get_or_init(Box::default)
    }

    pub fn keep(&self, bytes: Vec<u8>) -> &[u8] {
        self.buffers.alloc(bytes)
    }

    /// A debug file, or `None` if there is no such file.
    pub fn open(&self, path: PathBuf) -> Result<Option<ElfFile<'_>>, Problem> {
        let (path, mapping) = match Mapping::open(&path) {
            Ok(mapping) => &*self.files.alloc((path, mapping)),
            // A folder that we may not enter is no sign that the file is in it.
            Err(cause) if cause.kind() == ErrorKind::NotFound || !path.exists() => return Ok(None),
            Err(cause) => return Err(Problem::Unreadable { path, cause }),
        };
        let damaged = |cause: &str| Problem::Damaged { path: path.clone(), cause: cause.into() };
        match Elf::parse(mapping.bytes()).map_err(damaged)? {
            elf if elf.has_lost_sections => Err(damaged(LOST_SECTIONS)),
            elf => Ok(Some(ElfFile { path, elf })),
        }
    }

    /// A DWARF section, or nothing if it is absent, damaged or not needed for code addresses.
    pub fn dwarf_section<'a>(&'a self, file: &ElfFile<'a>, id: SectionId, is_split: bool) -> Reader<'a> {
        use SectionId::*;
        let name = match id {
            // A package's index refers to all of its sections.
            _ if is_split => id.dwo_name(),
            DebugLoc | DebugLocLists | DebugMacinfo | DebugMacro | DebugNames | DebugTypes => None,
            _ => Some(id.name()),
        };
        let bytes = match name.map(|name| file.elf.debug_section(name)) {
            None => &[],
            Some(Ok(Cow::Borrowed(bytes))) => bytes,
            Some(Ok(Cow::Owned(bytes))) => self.keep(bytes),
            Some(Err(cause)) => {
                self.report_damage(file.path, cause);
                &[]
            }
        };
        Reader::new(bytes, LittleEndian)
    }

    pub fn dwarf<'a>(&'a self, file: &ElfFile<'a>, is_split: bool) -> gimli::Dwarf<Reader<'a>> {
        let load = |id| Ok::<_, std::convert::Infallible>(self.dwarf_section(file, id, is_split));
        let Ok(dwarf) = gimli::Dwarf::load(load);
        dwarf
    }
}

pub(crate) const LOST_SECTIONS: &str = "its section headers are cut off or overwritten";
