//! MPI for a program of ours, which is built without one: loads the library of whatever launched it.

use std::ffi::c_int;
use std::path::{Path, PathBuf};
use std::{env, fs};

use calicore_os::Scope;

use super::library::{Library, call};

const OPEN_MPI: &[&str] = &["libmpi.so.40", "libmpi.so.20", "libmpi.so"];
const MPICH: &[&str] = &[
    "libmpi.so.12",
    "libmpich.so.12",
    "libmpi_gnu.so.12",
    "libmpi_cray.so.12",
    "libmpi_abi.so.1",
    "libmpi.so",
];

/// Loads `library`, or else the launcher's MPI, and calls `MPI_Init`.
pub fn start(library: Option<&Path>) -> Result<(), String> {
    let mut failure = None;
    for path in library.map_or_else(candidates, |path| vec![path.to_owned()]) {
        match Scope::open(path.as_os_str(), libc::RTLD_LAZY | libc::RTLD_GLOBAL).map(Scope::keep) {
            Ok(_) => return initialize(&path),
            Err(error) => failure = Some(error),
        }
    }
    Err(format!("cannot load an MPI library: {}", failure.unwrap_or_default()))
}

fn initialize(path: &Path) -> Result<(), String> {
    let library = Library::get().filter(|library| library.dialect().is_some());
    let library = library.ok_or_else(|| format!("{} is no MPI that calicore knows", path.display()))?;
    // SAFETY: MPI takes two null pointers here.
    unsafe { call!(library, c"PMPI_Init", 0_usize, 0_usize) }.ok_or_else(|| "MPI_Init failed".into())
}

/// Calls `MPI_Finalize`, if MPI runs.
pub fn finish() {
    if let Some(library) = Library::known().filter(|library| library.is_running()) {
        // SAFETY: MPI runs.
        unsafe { call!(library, c"PMPI_Finalize") };
    }
}

/// Beside the launcher first, and then wherever the loader looks.
fn candidates() -> Vec<PathBuf> {
    let is_set = |name| env::var_os(name).is_some();
    let names = if is_set("OMPI_COMM_WORLD_SIZE") || (is_set("PMIX_RANK") && !is_set("PMI_RANK")) {
        OPEN_MPI
    } else {
        MPICH
    };
    let launcher =
        fs::read_link(format!("/proc/{}/exe", std::os::unix::process::parent_id())).unwrap_or_default();
    let prefix = launcher.ancestors().nth(2);
    let folders =
        prefix.iter().flat_map(|prefix| ["lib", "lib64", "lib/release"].map(|name| prefix.join(name)));
    let beside = folders.flat_map(|folder| names.iter().map(move |name| folder.join(name)));
    beside.filter(|path| path.exists()).chain(names.iter().map(PathBuf::from)).collect()
}
