//! What went wrong with a binary or its debug files, and what to do about it.

use std::io;
use std::path::PathBuf;

use crate::demangle::printable;

/// A binary could not be opened. The message gives the cause and a remedy.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    /// The file could not be opened or mapped.
    #[error(
        "cannot read {}: {cause}\nhelp: keep the file in place and readable while the program runs",
        path.display()
    )]
    Unreadable {
        /// The binary.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The file's headers are not those of a program or library.
    #[error("cannot use {}: {cause}\nhelp: rebuild or reinstall it", path.display())]
    Malformed {
        /// The binary.
        path: PathBuf,
        /// What is wrong with it.
        cause: &'static str,
    },
}

/// Why names or lines are missing from a binary that could be opened.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Problem {
    #[error(
        "{} was overwritten during the run, so its code is shown as addresses\n\
         help: rebuild after the run, or replace the file with `mv` or `install` rather than `cp`",
        .0.display()
    )]
    Overwritten(PathBuf),
    #[error(
        "{} is damaged ({cause}), so some names or lines may be missing\nhelp: rebuild or reinstall it",
        path.display()
    )]
    Damaged { path: PathBuf, cause: String },
    #[error(
        "cannot read the debug file {}: {cause}\nhelp: make it readable to get source lines",
        path.display()
    )]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error(
        "the debug file {} is not used: its {check} is not the one that {} asks for\n\
         help: it is damaged or from another build; install the matching one",
        path.display(),
        owner.display()
    )]
    Mismatched { path: PathBuf, owner: PathBuf, check: &'static str },
    #[error(
        "cannot find {}, which holds debug information of {}, so inlined frames or lines are missing\n\
         help: put it back, or name its folder in CALICORE_DEBUG_DIRS",
        printable(&path.to_string_lossy()),
        owner.display()
    )]
    Missing { path: PathBuf, owner: PathBuf },
}
