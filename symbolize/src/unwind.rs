//! The unwind tables of a binary, and the bounds of functions that they give even after `strip`.

use std::cell::OnceCell;
use std::ops::Range;

use gimli::{
    BaseAddresses, CieOrFde, EhFrame, EhFrameHdr, FrameDescriptionEntry, LittleEndian, UnwindSection,
};
use object::elf::PT_GNU_EH_FRAME;
use object::read::elf::{ProgramHeader, SectionHeader};

use crate::elf::{Elf, LE};
use crate::workspace::Reader;

const ADDRESS_BYTES: u8 = 8;

/// A part of a binary.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Section<'a> {
    /// Its link-time address.
    pub address: u64,
    /// Its contents.
    pub bytes: &'a [u8],
}

/// What an unwinder needs from a binary.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct UnwindSections<'a> {
    /// The sorted index of `eh_frame`. Static programs often have none.
    pub eh_frame_hdr: Option<Section<'a>>,
    /// The unwind rules. Without section headers its end is unknown, and it runs to that of its segment.
    pub eh_frame: Option<Section<'a>>,
}

impl<'a> UnwindSections<'a> {
    /// Believes the segments, which the program itself runs on, before the section headers.
    pub(crate) fn find(elf: &Elf<'a>) -> UnwindSections<'a> {
        let present = |address, bytes: &'a [u8]| (!bytes.is_empty()).then_some(Section { address, bytes });
        let named = |name| present(elf.section(name)?.sh_addr(LE), elf.raw(name)?);
        let segment = elf.segments.iter().find(|segment| segment.p_type(LE) == PT_GNU_EH_FRAME);
        let eh_frame_hdr = segment
            .and_then(|segment| present(segment.p_vaddr(LE), segment.data(LE, elf.bytes).ok()?))
            .or_else(|| named(".eh_frame_hdr"));
        let indexed = eh_frame_hdr.and_then(|header| {
            let bases = BaseAddresses::default().set_eh_frame_hdr(header.address);
            let parsed = EhFrameHdr::new(header.bytes, LittleEndian).parse(&bases, ADDRESS_BYTES).ok()?;
            let address = parsed.eh_frame_ptr().direct().ok()?;
            present(address, elf.bytes_from(address)?)
        });
        let agrees = |section: &Section<'_>| {
            indexed.is_none_or(|other| {
                other.address == section.address && other.bytes.as_ptr() == section.bytes.as_ptr()
            })
        };
        UnwindSections { eh_frame_hdr, eh_frame: named(".eh_frame").filter(agrees).or(indexed) }
    }
}

/// The address range of each function that has unwind rules.
pub(crate) struct FunctionBounds<'a> {
    sections: UnwindSections<'a>,
    /// Built on first use, where the binary's own index is missing or damaged.
    sorted: OnceCell<Vec<Range<u64>>>,
}

impl<'a> FunctionBounds<'a> {
    pub fn new(sections: UnwindSections<'a>) -> FunctionBounds<'a> {
        FunctionBounds { sections, sorted: OnceCell::new() }
    }

    /// The start of the function that contains the address.
    pub fn start_of(&self, address: u64) -> Option<u64> {
        if let Some(start) = self.indexed(address) {
            return start;
        }
        let sorted = self.sorted.get_or_init(|| self.sections.eh_frame.map(scan).unwrap_or_default());
        let before = sorted[..sorted.partition_point(|range| range.start <= address)].last()?;
        before.contains(&address).then_some(before.start)
    }

    /// The answer of the binary's index, if that can be read.
    fn indexed(&self, address: u64) -> Option<Option<u64>> {
        let (header, (eh_frame, bases)) = (self.sections.eh_frame_hdr?, open(self.sections.eh_frame?));
        let bases = bases.set_eh_frame_hdr(header.address);
        let index = EhFrameHdr::new(header.bytes, LittleEndian).parse(&bases, ADDRESS_BYTES).ok()?;
        match index.table()?.fde_for_address(&eh_frame, &bases, address, EhFrame::cie_from_offset) {
            Ok(entry) => Some(Some(entry.initial_address())),
            Err(gimli::Error::NoUnwindInfoForAddress) => Some(None),
            Err(_) => None,
        }
    }
}

fn open(section: Section<'_>) -> (EhFrame<Reader<'_>>, BaseAddresses) {
    let mut eh_frame = EhFrame::new(section.bytes, LittleEndian);
    eh_frame.set_address_size(ADDRESS_BYTES);
    (eh_frame, BaseAddresses::default().set_eh_frame(section.address))
}

fn scan(section: Section<'_>) -> Vec<Range<u64>> {
    let (eh_frame, bases) = open(section);
    let range = |entry: FrameDescriptionEntry<Reader<'_>>| entry.initial_address()..entry.end_address();
    let mut ranges = Vec::new();
    let mut entries = eh_frame.entries(&bases);
    while let Ok(Some(entry)) = entries.next() {
        if let CieOrFde::Fde(partial) = entry {
            ranges.extend(partial.parse(EhFrame::cie_from_offset).map(range));
        }
    }
    ranges.sort_unstable_by_key(|range| (range.start, range.end));
    ranges
}
