//! Keeps other users from redirecting our files, by links or by files that they have put in a folder such as `/tmp`.
//!
//! Linux has such rules too, but they can be off, and do not cover links that we follow ourselves.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use calicore_os::own_user;

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// Where `path` leads, through links at its end. `canonicalize` would call `malloc`.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        if is_descriptor(&path) {
            return Ok(path);
        }
        let entry_of = |path: &Path| fs::symlink_metadata(path).ok();
        let is_planted = |folder: &&Path| {
            entry_of(folder).is_some_and(|entry| entry.is_symlink() && is_foreign(&entry))
                && is_in_shared_folder(folder)
        };
        if let Some(link) = path.ancestors().skip(1).find(is_planted) {
            return Err(refusal(link));
        }
        let Some(entry) = entry_of(&path) else { return Ok(path) };
        check(&path, &entry)?;
        if !entry.is_symlink() {
            return Ok(path);
        }
        path = path.with_file_name(fs::read_link(&path)?);
    }
    Err(io::Error::from_raw_os_error(libc::ELOOP))
}

/// Opens where `path` leads. It does not wait for the reader of a named pipe.
pub fn open(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    let path = resolve(path)?;
    if is_descriptor(&path) {
        return options.custom_flags(libc::O_NONBLOCK).open(&path);
    }
    let file = options.custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(&path)?;
    check(&path, &file.metadata()?).map(|()| file)
}

/// Whether it names an open file, by a link that only the kernel can follow.
pub fn is_descriptor(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|folder| path.starts_with(folder))
}

fn check(path: &Path, entry: &Metadata) -> io::Result<()> {
    // Another user may have made the link's folder too.
    let is_exposed = || {
        if entry.is_symlink() { path.ancestors().any(is_in_shared_folder) } else { is_in_shared_folder(path) }
    };
    if is_foreign(entry) && is_exposed() { Err(refusal(path)) } else { Ok(()) }
}

fn is_foreign(entry: &Metadata) -> bool {
    entry.uid() != own_user() && entry.uid() != 0
}

fn is_in_shared_folder(path: &Path) -> bool {
    path.parent()
        .and_then(|folder| fs::metadata(folder).ok())
        .is_some_and(|folder| folder.mode() & 0o002 != 0)
}

fn refusal(path: &Path) -> io::Error {
    let cause = format!("{} belongs to another user, in a folder that all may write", path.display());
    io::Error::new(io::ErrorKind::PermissionDenied, cause)
}
