//! Finds the library that `calicore run` preloads.

use std::env;
use std::fs::{self, DirBuilder};
use std::hash::{DefaultHasher, Hasher};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use calicore_os::own_user;

use crate::{Failure, failure};

const NAME: &str = "libcalicore.so.0";

#[cfg(feature = "embedded-library")]
const EMBEDDED: Option<&[u8]> = Some(include_bytes!(env!("CALICORE_EMBEDDED_LIBRARY")));
#[cfg(not(feature = "embedded-library"))]
const EMBEDDED: Option<&[u8]> = None;

/// A path to the library that `LD_PRELOAD` can hold.
pub fn locate() -> Result<PathBuf, Failure> {
    if let Some(bytes) = EMBEDDED {
        return unpack(bytes);
    }
    let program = env::current_exe()?;
    let folder = program.parent().unwrap_or(Path::new("."));
    // Installed, or in cargo's target folder.
    let places = [folder.join("../lib").join(NAME), folder.join("libcaliper.so")];
    match places.iter().find_map(|place| place.canonicalize().ok()) {
        Some(path) if suits_the_loader(&path) => Ok(path),
        Some(path) => unpack(&fs::read(path)?),
        None => {
            let message = format!(
                "cannot find {}\nhelp: run `make install` again, and keep bin and lib side by side",
                places[0].display()
            );
            Err(failure(message))
        }
    }
}

/// The loader splits `LD_PRELOAD` at blanks and colons, and expands `$`.
fn suits_the_loader(path: &Path) -> bool {
    path.is_absolute() && !path.as_os_str().as_bytes().iter().any(|byte| b" :$".contains(byte))
}

/// Puts the library in a private folder named after its contents, in the first cache that works.
fn unpack(bytes: &[u8]) -> Result<PathBuf, Failure> {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    let user = own_user();
    let homes =
        [env::var_os("XDG_CACHE_HOME").map(PathBuf::from), env::home_dir().map(|home| home.join(".cache"))];
    let caches = homes.into_iter().flatten().map(|home| home.join("calicore"));
    let caches =
        caches.chain([env::temp_dir(), "/tmp".into()].map(|shared| shared.join(format!("calicore-{user}"))));
    let mut causes = String::new();
    for cache in caches.filter(|cache| suits_the_loader(cache)) {
        let stored = private_folder(&cache, user).and_then(|cache| {
            let path = cache.join(format!("{:016x}", hasher.finish())).join(NAME);
            store(bytes, &cache, &path).map(|()| path)
        });
        match stored {
            Ok(path) => return Ok(path),
            Err(error) => causes += &format!("\n  {}: {error}", cache.display()),
        }
    }
    let message = format!(
        "cannot unpack the library:{causes}\nhelp: set XDG_CACHE_HOME to a folder of yours that may hold programs"
    );
    Err(failure(message))
}

/// Makes `cache`, and gives a path to it that no other user can point elsewhere.
fn private_folder(cache: &Path, user: u32) -> io::Result<PathBuf> {
    DirBuilder::new().recursive(true).mode(0o700).create(cache)?;
    let folder = cache.symlink_metadata()?;
    if !folder.is_dir() || folder.uid() != user || folder.mode() & 0o022 != 0 {
        return Err(io::Error::other("others can change this folder"));
    }
    // In a user namespace, root's folders have another id.
    let (cache, owners) = (cache.canonicalize()?, [user, 0, fs::metadata("/")?.uid()]);
    for path in cache.ancestors() {
        let above = path.symlink_metadata()?;
        // In a sticky folder, only its owner can rename ours.
        let is_open = above.mode() & 0o022 != 0 && above.mode() & 0o1000 == 0;
        let is_moved = path == cache && (above.dev(), above.ino()) != (folder.dev(), folder.ino());
        if !above.is_dir() || !owners.contains(&above.uid()) || is_open || is_moved {
            return Err(io::Error::other(format!("others can change {}", path.display())));
        }
    }
    if !suits_the_loader(&cache) {
        return Err(io::Error::other("its real path has a blank, a colon or a dollar sign"));
    }
    Ok(cache)
}

fn store(bytes: &[u8], cache: &Path, path: &Path) -> io::Result<()> {
    if forbids_programs(cache)? {
        return Err(io::Error::other("it is mounted noexec"));
    }
    if fs::read(path).is_ok_and(|present| present == bytes) {
        return Ok(());
    }
    DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(cache))?;
    // Many ranks may do this at once, on many nodes; none sees a part of the file.
    let mut draft = tempfile::NamedTempFile::new_in(cache)?;
    io::Write::write_all(&mut draft, bytes)?;
    match draft.persist_noclobber(path) {
        Err(_) if fs::read(path).is_ok_and(|present| present == bytes) => Ok(()),
        Err(refused) => refused.file.persist(path).map(drop).map_err(io::Error::from),
        Ok(_) => Ok(()),
    }
}

fn forbids_programs(folder: &Path) -> io::Result<bool> {
    let (folder, mut system) =
        (std::ffi::CString::new(folder.as_os_str().as_bytes())?, std::mem::MaybeUninit::uninit());
    // SAFETY: the path is a terminated string, and `system` is read only after a success.
    Ok(unsafe {
        libc::statvfs(folder.as_ptr(), system.as_mut_ptr()) == 0
            && system.assume_init().f_flag & libc::ST_NOEXEC != 0
    })
}
