//! Source lines and inlined frames, from DWARF through addr2line.

use std::path::Path;
use std::sync::Arc;

use addr2line::{Context, LookupContinuation, LookupResult};
use gimli::{Dwarf, Section};

use crate::demangle::printable;
use crate::split_dwarf::SplitUnits;
use crate::workspace::{ElfFile, Reader, Workspace};
use crate::{debug_files, front, units};

/// A frame as the debug information has it.
pub(crate) struct SourceFrame<'a> {
    /// The linkage name if there is one, else the name in the source.
    pub name: Option<&'a [u8]>,
    pub language: Option<gimli::DwLang>,
    pub file: Option<String>,
    pub line: Option<u32>,
}

/// The frames at each of the ascending `addresses`, outermost first; none where DWARF does not tell.
pub(crate) fn frames<'a>(
    workspace: &'a Workspace,
    binary: &'a Path,
    file: &ElfFile<'a>,
    addresses: &[u64],
) -> Vec<Vec<SourceFrame<'a>>> {
    let trial = workspace.trial();
    let early =
        front::sections(trial, file, addresses).map(|front| read(trial, binary, file, front, addresses));
    early
        .filter(|_| trial.problem().is_none())
        .unwrap_or_else(|| read(workspace, binary, file, workspace.dwarf(file, false), addresses))
}

fn read<'a>(
    workspace: &'a Workspace,
    binary: &'a Path,
    file: &ElfFile<'a>,
    mut dwarf: Dwarf<Reader<'a>>,
    addresses: &[u64],
) -> Vec<Vec<SourceFrame<'a>>> {
    if let Some(supplement) = debug_files::supplement(workspace, file) {
        dwarf.set_sup(workspace.dwarf(&supplement, false));
    }
    let selection = units::select(&dwarf, addresses);
    if let Some(cause) = &selection.damage {
        workspace.report_damage(file.path, cause);
        // addr2line gives up on all units at the first bad header. It can do without the index.
        dwarf.debug_info = dwarf.debug_info.reader().range_to(..selection.readable_bytes).into();
        dwarf.debug_aranges = Reader::default().into();
    }

    let split = SplitUnits::new(workspace, binary);
    let mut answers: Vec<gimli::Result<Vec<SourceFrame<'a>>>> = Vec::new();
    for &is_claimed in &selection.only_in_dropped_code {
        // An error stands for "not answered yet".
        answers.push(if is_claimed { Ok(Vec::new()) } else { Err(gimli::Error::MissingUnitDie) });
    }
    // A function may have its name in a unit that holds none of the addresses, as when LLVM inlines
    // across units. Such a lookup fails, and is repeated with all sound units.
    for hidden in [Some(&selection.unneeded), None] {
        if answers.iter().all(Result::is_ok) {
            break;
        }
        let mut view = share(&dwarf);
        units::hide(&mut view, selection.damaged.iter().chain(hidden.into_iter().flatten()));
        let context = Context::from_dwarf(view);
        for (answer, &address) in answers.iter_mut().zip(addresses).filter(|(answer, _)| answer.is_err()) {
            *answer =
                context.as_ref().map_err(|error| *error).and_then(|context| find(context, &split, address));
        }
    }
    let settle = |answer: gimli::Result<_>| {
        answer.inspect_err(|error| workspace.report_damage(file.path, format_args!("DWARF: {error}")))
    };
    answers.into_iter().map(|answer| settle(answer).unwrap_or_default()).collect()
}

/// The same sections, with an abbreviation cache of their own.
fn share<'a>(dwarf: &Dwarf<Reader<'a>>) -> Dwarf<Reader<'a>> {
    Dwarf { sup: dwarf.sup.as_ref().map(Arc::clone), abbreviations_cache: Default::default(), ..*dwarf }
}

fn find<'a>(
    context: &Context<Reader<'a>>,
    split: &SplitUnits<'a>,
    address: u64,
) -> gimli::Result<Vec<SourceFrame<'a>>> {
    let mut lookup = context.find_frames(address);
    let mut found = loop {
        match lookup {
            LookupResult::Output(found) => break found?,
            LookupResult::Load { load, continuation } => lookup = continuation.resume(split.load(&load)),
        }
    };
    let mut frames = Vec::new();
    while let Some(frame) = found.next()? {
        let (function, location) = (frame.function.as_ref(), frame.location.as_ref());
        frames.push(SourceFrame {
            name: function.map(|function| function.name.slice()).filter(|name| !name.is_empty()),
            language: function.and_then(|function| function.language),
            file: location.and_then(|location| location.file).filter(|file| !file.is_empty()).map(printable),
            line: location.and_then(|location| location.line),
        });
    }
    frames.reverse();
    Ok(frames)
}
