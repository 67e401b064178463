//! Which compilation units addr2line gets to see.
//!
//! addr2line reads the abbreviations and file names of every unit before its first answer, while a
//! profile touches few units. It also recurses once per level of inlining, so one damaged byte that
//! nests all entries would overflow the stack. It passes over a unit whose first entry it cannot
//! read, so a unit is hidden by giving it an empty abbreviation table.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use gimli::{Abbreviations, DebugAbbrevOffset, DebugAranges, Dwarf, Unit, UnitHeader, UnitType};

use crate::workspace::Reader;

/// Compilers stay below 100, even for expression templates.
const MAX_DEPTH: isize = 512;

/// Units are named by the offset of their abbreviation table, which several may share.
#[derive(Default)]
pub(crate) struct Selection {
    /// Those whose code has none of the addresses.
    pub unneeded: HashSet<usize>,
    pub damaged: HashSet<usize>,
    /// What is wrong with the first damaged unit.
    pub damage: Option<String>,
    /// The length of `.debug_info` up to the first header that cannot be read.
    pub readable_bytes: usize,
    /// For each address, whether only code that the linker dropped claims it.
    pub only_in_dropped_code: Vec<bool>,
}

/// Which of the ascending addresses lie in the ranges seen so far.
struct Coverage<'a> {
    addresses: &'a [u64],
    is_covered: Vec<bool>,
    /// The linker gives address 0 to the functions that it drops, and they keep their lengths.
    dropped_end: u64,
}

impl<'a> Coverage<'a> {
    fn new(addresses: &'a [u64]) -> Self {
        Self { addresses, is_covered: vec![false; addresses.len()], dropped_end: 0 }
    }

    /// Returns whether the range is real code and holds one of the addresses.
    fn add(&mut self, range: gimli::Range) -> bool {
        if range.begin == 0 {
            self.dropped_end = self.dropped_end.max(range.end);
            return false;
        }
        let index = |bound| self.addresses.partition_point(|&address| address < bound);
        let held = self.is_covered.get_mut(index(range.begin)..index(range.end)).unwrap_or_default();
        held.fill(true);
        !held.is_empty()
    }
}

/// Sorts the units by whether they hold one of the ascending `addresses`.
pub(crate) fn select(dwarf: &Dwarf<Reader<'_>>, addresses: &[u64]) -> Selection {
    let mut selection = Selection::default();
    let mut coverage = Coverage::new(addresses);
    let indexed = index(&dwarf.debug_aranges, &mut coverage).unwrap_or_else(|error| {
        selection.damage = Some(format!(".debug_aranges: {error}"));
        HashMap::default()
    });
    let mut needed = HashSet::default();
    let mut headers = dwarf.units();
    loop {
        let header = match headers.next() {
            Ok(Some(header)) => header,
            Ok(None) => break,
            Err(error) => {
                selection.damage.get_or_insert(format!(".debug_info: {error}"));
                break;
            }
        };
        let (offset, table) = (header.offset().0, header.debug_abbrev_offset().0);
        selection.readable_bytes = offset + header.length_including_self();
        match is_needed(dwarf, header, indexed.get(&offset).copied(), &mut coverage) {
            Ok(true) => needed.insert(table),
            Ok(false) => selection.unneeded.insert(table),
            Err(cause) => {
                selection.damage.get_or_insert(format!("the DWARF unit at {offset:#x}: {cause}"));
                selection.damaged.insert(table)
            }
        };
    }
    selection.unneeded.retain(|table| !needed.contains(table));
    let covered = addresses.iter().zip(coverage.is_covered);
    selection.only_in_dropped_code =
        covered.map(|(&address, is_covered)| !is_covered && address < coverage.dropped_end).collect();
    selection
}

/// Where a unit starts that comes after all that hold the ascending `addresses`. `None` if `ranges` lacks one of them.
pub(crate) fn end_of_needed(ranges: &DebugAranges<Reader<'_>>, addresses: &[u64]) -> Option<usize> {
    let mut coverage = Coverage::new(addresses);
    let units = index(ranges, &mut coverage).ok().filter(|_| !coverage.is_covered.contains(&false))?;
    let last = units.iter().filter_map(|(&start, &is_needed)| is_needed.then_some(start)).max()?;
    units.into_keys().filter(|&start| start > last).min()
}

pub(crate) fn hide<'t>(dwarf: &mut Dwarf<Reader<'_>>, tables: impl IntoIterator<Item = &'t usize>) {
    let empty = Arc::new(Abbreviations::default());
    for &table in tables {
        dwarf.abbreviations_cache.set::<Reader<'_>>(DebugAbbrevOffset(table), empty.clone());
    }
}

/// For each unit that has code in `.debug_aranges`, whether it holds one of the addresses.
fn index(
    ranges: &DebugAranges<Reader<'_>>,
    coverage: &mut Coverage<'_>,
) -> gimli::Result<HashMap<usize, bool>> {
    let mut units = HashMap::default();
    let mut headers = ranges.headers();
    while let Some(header) = headers.next()? {
        let mut entries = header.entries();
        // An error concerns one entry, such as a linker's marker for code that it dropped.
        while let Some(entry) = entries.next().transpose() {
            if let Ok(entry) = entry {
                *units.entry(header.debug_info_offset().0).or_default() |= coverage.add(entry.range());
            }
        }
    }
    Ok(units)
}

fn is_needed<'a>(
    dwarf: &Dwarf<Reader<'a>>,
    header: UnitHeader<Reader<'a>>,
    indexed: Option<bool>,
    coverage: &mut Coverage<'_>,
) -> Result<bool, String> {
    match (indexed, header.type_()) {
        (Some(false), _) | (_, UnitType::Type { .. } | UnitType::SplitType { .. }) => return Ok(false),
        // These have no code, but others refer to them.
        (_, UnitType::Partial) => return Ok(true),
        _ => {}
    }
    let describe = |error: gimli::Error| error.to_string();
    let unit = dwarf.unit(header).map_err(describe)?;
    let (mut has_code, mut is_hit) = (false, indexed.is_some());
    let mut ranges = dwarf.unit_ranges(&unit).map_err(describe)?;
    while let Some(range) = ranges.next().map_err(describe)? {
        has_code = true;
        is_hit |= coverage.add(range);
    }
    // Link-time optimization leaves the names of functions in units without code.
    if has_code && !is_hit { Ok(false) } else { check_nesting(&unit).map(|()| true) }
}

/// Reads through a unit's entries, and refuses it if they nest deeper than a compiler would.
pub(crate) fn check_nesting(unit: &Unit<Reader<'_>>) -> Result<(), String> {
    let is_shallow = || {
        let mut entries = unit.entries_raw(None)?;
        while !entries.is_empty() && entries.next_depth() < MAX_DEPTH {
            if let Some(abbreviation) = entries.read_abbreviation()? {
                entries.skip_attributes(abbreviation.attributes())?;
            }
        }
        gimli::Result::Ok(entries.is_empty())
    };
    match is_shallow() {
        Ok(true) => Ok(()),
        Ok(false) => Err(format!("its entries nest more than {MAX_DEPTH} deep")),
        Err(error) => Err(error.to_string()),
    }
}
