//! A view of a 64-bit ELF file in which each part fails by itself.
//!
//! `object`'s `ElfFile` refuses a whole file for one bad table. Here a file that lost its section
//! headers still has its segments, its build id and its exported symbols.

use std::borrow::Cow;

use flate2::{Decompress, FlushDecompress};
use object::elf::{self, FileHeader64, ProgramHeader64, SectionHeader64, Sym64};
use object::read::elf::{
    CompressionHeader, Dyn, FileHeader, GnuHashTable, HashTable, NoteIterator, ProgramHeader, SectionHeader,
    SectionTable,
};
use object::{CompressedData, CompressionFormat, LittleEndian, ReadRef, StringTable};

pub(crate) const LE: LittleEndian = LittleEndian;

pub(crate) type Header = FileHeader64<LittleEndian>;
pub(crate) type ElfSection = SectionHeader64<LittleEndian>;
pub(crate) type ElfSymbol = Sym64<LittleEndian>;

/// Deflate cannot do better than 1032 to 1, and debug information stays far below that with zstd.
pub(crate) const MAX_COMPRESSION_RATIO: u64 = 1100;

#[derive(Clone, Copy)]
pub(crate) struct Elf<'a> {
    pub bytes: &'a [u8],
    pub segments: &'a [ProgramHeader64<LittleEndian>],
    /// Empty if the file has no section headers, or has lost them.
    pub sections: SectionTable<'a, Header>,
    pub has_lost_sections: bool,
}

/// A section that is compressed with zlib.
pub(crate) struct Deflated<'a>(CompressedData<'a>);

impl Deflated<'_> {
    /// Its first `bytes`, or all if it has fewer.
    pub fn front(&self, bytes: usize) -> Option<Vec<u8>> {
        let bytes = bytes.min(self.0.uncompressed_size as usize);
        let mut front = Vec::new();
        front.try_reserve_exact(bytes).ok()?;
        Decompress::new(true).decompress_vec(self.0.data, &mut front, FlushDecompress::None).ok()?;
        front.truncate(bytes);
        (front.len() == bytes).then_some(front)
    }
}

/// The GNU build id of an object, from the first page of its mapping or file. It does not allocate.
pub fn build_id_in_header(bytes: &[u8]) -> Option<&[u8]> {
    let segments = header(bytes).ok()?.program_headers(LE, bytes).ok()?;
    segments.iter().find_map(|segment| build_id_in(segment.notes(LE, bytes).ok()??))
}

fn build_id_in<'a>(notes: NoteIterator<'a, Header>) -> Option<&'a [u8]> {
    let mut notes = notes.map_while(Result::ok);
    let note =
        notes.find(|note| note.name() == elf::ELF_NOTE_GNU && note.n_type(LE) == elf::NT_GNU_BUILD_ID)?;
    Some(note.desc()).filter(|id| !id.is_empty())
}

fn header(bytes: &[u8]) -> Result<&Header, &'static str> {
    match Header::parse(bytes) {
        Ok(header) if header.is_little_endian() => Ok(header),
        _ if bytes.is_empty() => Err("it is empty"),
        _ if !bytes.starts_with(&elf::ELFMAG) => Err("it is not an ELF file"),
        _ if bytes.len() < size_of::<Header>() => Err("it is cut short in its ELF header"),
        _ => Err("it is not a 64-bit little-endian ELF file"),
    }
}

/// The text before the first NUL, and the bytes after it.
pub(crate) fn split_at_nul(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let end = bytes.iter().position(|&byte| byte == 0)?;
    Some((&bytes[..end], &bytes[end + 1..]))
}

impl<'a> Elf<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Elf<'a>, &'static str> {
        let header = header(bytes)?;
        let segments =
            header.program_headers(LE, bytes).map_err(|_| "its program headers are damaged or cut off")?;
        let sections = header.sections(LE, bytes).ok();
        let sections = sections.filter(|table| table.iter().all(|one| table.section_name(LE, one).is_ok()));
        Ok(Elf {
            bytes,
            segments,
            has_lost_sections: sections.is_none(),
            sections: sections.unwrap_or_default(),
        })
    }

    /// Where a dynamically linked program begins. Old linkers give libraries an entry that means nothing.
    pub fn program_entry(&self) -> Option<u64> {
        self.segments.iter().find(|segment| segment.p_type(LE) == object::elf::PT_INTERP)?;
        Some(Header::parse(self.bytes).ok()?.e_entry(LE))
    }

    pub fn build_id(&self) -> Option<&'a [u8]> {
        // The segments of a debug file may describe the binary that it came from, so sections go first.
        let mut sections = self.sections.iter();
        let in_section = sections.find_map(|section| build_id_in(section.notes(LE, self.bytes).ok()??));
        in_section.or_else(|| build_id_in_header(self.bytes))
    }

    pub fn loads(&self) -> impl Iterator<Item = &'a ProgramHeader64<LittleEndian>> + use<'a> {
        self.segments.iter().filter(|segment| segment.p_type(LE) == elf::PT_LOAD)
    }

    /// The file's bytes from a link-time address to the end of its segment.
    pub fn bytes_from(&self, address: u64) -> Option<&'a [u8]> {
        self.loads().find_map(|segment| {
            let skipped = address.checked_sub(segment.p_vaddr(LE))?;
            let len = segment.p_filesz(LE).checked_sub(skipped).filter(|&len| len > 0)?;
            let rest = self.bytes.get(segment.p_offset(LE).checked_add(skipped)? as usize..)?;
            Some(rest.get(..len as usize).unwrap_or(rest))
        })
    }

    /// A section that has bytes in this file.
    pub fn section(&self, name: &str) -> Option<&'a ElfSection> {
        let (_, section) = self.sections.section_by_name(LE, name.as_bytes())?;
        (section.sh_type(LE) != elf::SHT_NOBITS).then_some(section)
    }

    /// A section's bytes as they are in the file.
    pub fn raw(&self, name: &str) -> Option<&'a [u8]> {
        self.section(name)?.data(LE, self.bytes).ok()
    }

    pub fn has_dwarf(&self) -> bool {
        self.section(".debug_info").or_else(|| self.section(".zdebug_info")).is_some()
    }

    /// A debug section, uncompressed. It is empty if the file has none of that name.
    pub fn debug_section(&self, name: &str) -> Result<Cow<'a, [u8]>, String> {
        let stored = self.stored_section(name).map_err(|why| format!("{name} {why}"))?;
        stored.decompress().map_err(|_| format!("{name} does not decompress"))
    }

    /// The same as it is in the file, if that is compressed with zlib.
    pub fn deflated_section(&self, name: &str) -> Option<Deflated<'a>> {
        self.stored_section(name).ok().filter(|stored| stored.format == CompressionFormat::Zlib).map(Deflated)
    }

    fn stored_section(&self, name: &str) -> Result<CompressedData<'a>, &'static str> {
        let plain = self.section(name);
        let Some(section) = plain.or_else(|| self.section(&name.replacen(".debug", ".zdebug", 1))) else {
            return Ok(CompressedData::none(&[]));
        };
        let bytes = section.data(LE, self.bytes).map_err(|_| "reaches past the end of the file")?;
        let compression = section.compression(LE, self.bytes).map_err(|_| "has a bad header")?;
        let (format, uncompressed_size, data) = match (compression, bytes.split_first_chunk::<12>()) {
            (Some((header, ..)), _) => {
                let format = match header.ch_type(LE) {
                    elf::ELFCOMPRESS_ZLIB => CompressionFormat::Zlib,
                    elf::ELFCOMPRESS_ZSTD => CompressionFormat::Zstandard,
                    _ => return Err("has an unknown compression"),
                };
                (format, header.ch_size(LE), bytes.get(size_of_val(header)..).unwrap_or_default())
            }
            _ if plain.is_some() => return Ok(CompressedData::none(bytes)),
            (None, Some((&[b'Z', b'L', b'I', b'B', size @ ..], data))) => {
                (CompressionFormat::Zlib, u64::from_be_bytes(size), data)
            }
            (None, _) => return Err("has a bad header"),
        };
        if uncompressed_size / MAX_COMPRESSION_RATIO > data.len() as u64 {
            return Err("claims an impossible size");
        }
        Ok(CompressedData { format, data, uncompressed_size })
    }

    /// The dynamic symbols as the loader finds them, without section headers.
    pub fn loader_symbols(&self) -> Option<(&'a [ElfSymbol], StringTable<'a>)> {
        let dynamic = self.segments.iter().find_map(|segment| segment.dynamic(LE, self.bytes).ok()?)?;
        let table = |tag| self.bytes_from(dynamic.iter().find(|entry| entry.d_tag(LE) == tag)?.d_val(LE));
        let count = match table(elf::DT_HASH) {
            Some(hash) => HashTable::<Header>::parse(LE, hash).ok()?.symbol_table_length(),
            None => {
                GnuHashTable::<Header>::parse(LE, table(elf::DT_GNU_HASH)?).ok()?.symbol_table_length(LE)?
            }
        };
        let strings = table(elf::DT_STRTAB)?;
        let symbols = table(elf::DT_SYMTAB)?.read_slice_at(0, count as usize).ok()?;
        Some((symbols, StringTable::new(strings, 0, strings.len() as u64)))
    }
}
