//! The units that `-gsplit-dwarf` left in `.dwo` files, or that `dwp` packed beside the binary.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use addr2line::SplitDwarfLoad;
use gimli::{Dwarf, DwarfPackage};

use crate::debug_files::{as_path, debug_folders, first_match, folders_of, mismatch};
use crate::error::Problem;
use crate::units::check_nesting;
use crate::workspace::{Reader, Workspace};

pub(crate) struct SplitUnits<'a> {
    workspace: &'a Workspace,
    binary: &'a Path,
    package: OnceCell<Option<(&'a Path, DwarfPackage<Reader<'a>>)>>,
}

impl<'a> SplitUnits<'a> {
    pub fn new(workspace: &'a Workspace, binary: &'a Path) -> SplitUnits<'a> {
        SplitUnits { workspace, binary, package: OnceCell::new() }
    }

    pub fn load(&self, wanted: &SplitDwarfLoad<Reader<'a>>) -> Option<Arc<Dwarf<Reader<'a>>>> {
        let found = self.in_package(wanted).unwrap_or_else(|| self.in_own_file(wanted));
        found.map(Arc::new).map_err(|problem| self.workspace.report(problem)).ok()
    }

    fn places_for(&self, file_name: &Path) -> impl Iterator<Item = PathBuf> {
        folders_of(self.binary).into_iter().chain(debug_folders()).map(move |folder| folder.join(file_name))
    }

    fn open_package(&self) -> Option<(&'a Path, DwarfPackage<Reader<'a>>)> {
        let mut name = self.binary.file_name()?.to_owned();
        name.push(".dwp");
        let found = first_match(self.workspace, self.places_for(name.as_ref()), |file| {
            let section = |id| gimli::Result::Ok(self.workspace.dwarf_section(&file, id, true));
            let package = DwarfPackage::load(section, Reader::default());
            Ok((file.path, package.map_err(|error| damaged(file.path, error))?))
        });
        found.map_err(|refusal| refusal.map(|problem| self.workspace.report(problem))).ok()
    }

    fn in_package(&self, wanted: &SplitDwarfLoad<Reader<'a>>) -> Option<Result<Dwarf<Reader<'a>>, Problem>> {
        let (path, package) = self.package.get_or_init(|| self.open_package()).as_ref()?;
        let found = package.find_cu(wanted.dwo_id, &wanted.parent).transpose()?;
        Some(
            found
                .map_err(|error| damaged(path, error))
                .and_then(|dwarf| checked_id(&dwarf, path).map(|_| dwarf)),
        )
    }

    fn in_own_file(&self, wanted: &SplitDwarfLoad<Reader<'a>>) -> Result<Dwarf<Reader<'a>>, Problem> {
        let [folder, name] =
            [wanted.comp_dir, wanted.path].map(|part| as_path(part.unwrap_or_default().slice()));
        let recorded = folder.join(name);
        let moved = name.file_name().into_iter().flat_map(|name| self.places_for(name.as_ref()));
        let found = first_match(self.workspace, [recorded.clone()].into_iter().chain(moved), |file| {
            let mut dwarf = self.workspace.dwarf(&file, true);
            dwarf.make_dwo(&wanted.parent);
            let matches = checked_id(&dwarf, file.path)? == Some(wanted.dwo_id);
            if matches { Ok(dwarf) } else { Err(mismatch(&file, self.binary, "unit id")) }
        });
        found.map_err(|refusal| {
            refusal.unwrap_or(Problem::Missing { path: recorded, owner: self.binary.into() })
        })
    }
}

fn damaged(path: &Path, cause: impl ToString) -> Problem {
    Problem::Damaged { path: path.into(), cause: cause.to_string() }
}

/// The id of the first unit, which is the one that addr2line reads, if that unit is sound.
fn checked_id(dwarf: &Dwarf<Reader<'_>>, path: &Path) -> Result<Option<gimli::DwoId>, Problem> {
    let header = dwarf.units().next().transpose().ok_or_else(|| damaged(path, "it has no unit"))?;
    let unit = header.and_then(|header| dwarf.unit(header)).map_err(|error| damaged(path, error))?;
    check_nesting(&unit).map_err(|cause| damaged(path, cause))?;
    Ok(unit.dwo_id)
}
