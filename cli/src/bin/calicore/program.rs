//! Looks at the program that `calicore run` is about to start.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use object::elf::{FileHeader64, PT_INTERP, PT_LOAD};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{FileKind, NativeEndian, ReadCache, ReadRef};

use crate::Failure;

/// Refuses a damaged program. Gives a warning if the library cannot get into it.
pub fn inspect(name: &OsStr) -> Result<Option<String>, Failure> {
    let Some((file, metadata)) =
        find(name).and_then(|path| Some((File::open(&path).ok()?, path.metadata().ok()?)))
    else {
        return Ok(None);
    };
    let (data, name) = (&ReadCache::new(file), name.display());
    if data.read_bytes_at(0, 4) != Ok(b"\x7fELF") {
        return Ok(None);
    }
    let closed =
        |why: &str, help: &str| Ok(Some(format!("{name} runs unprofiled, because it {why}\nhelp: {help}")));
    if FileKind::parse(data) == Ok(FileKind::Elf32) {
        return closed("is a 32-bit program", "build it for x86-64");
    }
    let segments = FileHeader64::<NativeEndian>::parse(data)
        .and_then(|header| header.program_headers(NativeEndian, data));
    let is_whole = |segment: &&<FileHeader64<NativeEndian> as FileHeader>::ProgramHeader| {
        let (offset, bytes) = segment.file_range(NativeEndian);
        segment.p_type(NativeEndian) != PT_LOAD
            || bytes == 0
            || offset.saturating_add(bytes) <= metadata.len()
    };
    let Some(segments) =
        segments.ok().filter(|all| !all.is_empty() && all.iter().all(|segment| is_whole(&segment)))
    else {
        let message = format!(
            "{name} is damaged: part of its code or its headers is missing\nhelp: build or copy it again"
        );
        return Err(Failure { message, status: 126 });
    };
    // SAFETY: these calls have no preconditions.
    let (user, group) = unsafe { (libc::getuid(), libc::getgid()) };
    let is_loader = name.to_string().contains("ld-linux");
    if !is_loader && segments.iter().all(|segment| segment.p_type(NativeEndian) != PT_INTERP) {
        closed("is linked statically, and no library can be preloaded", "link it without -static")
    } else if (metadata.mode() & libc::S_ISUID != 0 && metadata.uid() != user)
        || (metadata.mode() & libc::S_ISGID != 0 && metadata.gid() != group)
    {
        closed(
            "is set-user-id or set-group-id, and the loader preloads nothing",
            "profile a copy without that bit",
        )
    } else {
        Ok(None)
    }
}

/// The failure of an `exec`, with the status that a shell gives.
pub fn cannot_run(name: &OsStr, error: &io::Error) -> Failure {
    let shown = name.display();
    // A search of PATH that passes a folder which the user may not enter ends in "permission denied".
    let not_in_path = !name.as_bytes().contains(&b'/') && find(name).is_none();
    let error = if not_in_path { &io::Error::from_raw_os_error(libc::ENOENT) } else { error };
    let (status, help) = match error.kind() {
        io::ErrorKind::NotFound if find(name).is_some() => {
            (127, "the interpreter or loader that it names is missing".to_owned())
        }
        io::ErrorKind::NotFound if Path::new(name).is_file() => {
            (127, format!("this folder is not in PATH; write ./{shown}"))
        }
        io::ErrorKind::NotFound => (127, "check the name, or give its path".to_owned()),
        _ => (126, "check that it is a program, and that you may execute it".to_owned()),
    };
    Failure { message: format!("cannot run {shown}: {error}\nhelp: {help}"), status }
}

/// The file that `exec` will take.
fn find(name: &OsStr) -> Option<PathBuf> {
    let folders = if name.as_bytes().contains(&b'/') { ".".into() } else { std::env::var_os("PATH")? };
    let is_program =
        |path: &PathBuf| path.metadata().is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0);
    std::env::split_paths(&folders).map(|folder| folder.join(name)).find(is_program)
}
