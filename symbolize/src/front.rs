//! The front of compressed debug information, up to the last unit that some addresses need.
//!
//! Inflating the C library's takes longer than the rest of a report, and often only its first units are needed: every
//! stack starts in them. The linker lays out each section in the order of the units. Where a front is too short all
//! the same, reading it fails, and the caller takes the whole.

use gimli::{AttributeValue, DebugAbbrev, DebugInfo, Dwarf, LittleEndian, SectionId};

use crate::units;
use crate::workspace::{ElfFile, Reader, Workspace};

/// More than one unit's abbreviations take.
const SLACK_BYTES: usize = 32 << 10;

/// `None` unless the sections are deflated, and the index places all of the ascending `addresses` before the last unit.
pub(crate) fn sections<'a>(
    workspace: &'a Workspace,
    file: &ElfFile<'a>,
    addresses: &[u64],
) -> Option<Dwarf<Reader<'a>>> {
    let whole = |id| workspace.dwarf_section(file, id, false);
    let front = |id: SectionId, bytes| match file.elf.deflated_section(id.name()) {
        Some(section) => Some(Reader::new(workspace.keep(section.front(bytes)?), LittleEndian)),
        None => Some(whole(id)),
    };
    file.elf.deflated_section(SectionId::DebugInfo.name())?;
    let index = whole(SectionId::DebugAranges);
    let info = front(SectionId::DebugInfo, units::end_of_needed(&index.into(), addresses)?)?;

    let mut headers = DebugInfo::from(info).units();
    let last = std::iter::from_fn(|| headers.next().ok()?).last()?;
    let abbrev = front(SectionId::DebugAbbrev, last.debug_abbrev_offset().0.checked_add(SLACK_BYTES)?)?;
    let table = last.abbreviations(&DebugAbbrev::from(abbrev)).ok()?;
    let lines = last.entry(&table, last.root_offset()).ok()?.attr_value(gimli::DW_AT_stmt_list)?;
    let AttributeValue::DebugLineRef(lines) = lines else { return None };
    let line = front(SectionId::DebugLine, lines.0.checked_add(last.unit_length() + SLACK_BYTES)?)?;

    let load = |id| match id {
        SectionId::DebugAranges => Ok::<_, ()>(index),
        SectionId::DebugInfo => Ok(info),
        SectionId::DebugAbbrev => Ok(abbrev),
        SectionId::DebugLine => Ok(line),
        _ => Ok(whole(id)),
    };
    Dwarf::load(load).ok()
}
