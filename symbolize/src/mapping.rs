//! A file mapped for reading, and whether it is still the file that was mapped.
//!
//! No descriptor stays open: the program may close or count its descriptors at any time.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{self, Path, PathBuf};

use calicore_os::is_readable;
use memmap2::Mmap;

/// How much of each end of the file is fingerprinted. The ends hold the headers and the build id.
const END_BYTES: usize = 4096;

pub(crate) struct Mapping {
    map: Mmap,
    source: PathBuf,
    metadata: Metadata,
    fingerprint: [u32; 2],
}

impl Mapping {
    pub fn open(source: &Path) -> io::Result<Mapping> {
        // Opening a pipe would wait for a writer, and opening a device may act on it.
        if !fs::metadata(source)?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(source)?;
        let metadata = file.metadata()?;
        // SAFETY: the mapping is only read, as untrusted bytes. Another process can still change
        // the file, as it can the program's own code; readers ask `is_intact` first.
        let map = unsafe { Mmap::map(&file) }?;
        let source = path::absolute(source).unwrap_or_else(|_| source.into());
        Ok(Mapping { fingerprint: fingerprint(&map), map, source, metadata })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.map
    }

    /// The file's, when it was mapped.
    pub fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    /// A file that was deleted, renamed or replaced under its name is intact: the mapping keeps it.
    pub fn is_intact(&self) -> bool {
        let identity = |file: &Metadata| (file.dev(), file.ino());
        let version = |file: &Metadata| (file.len(), file.mtime(), file.mtime_nsec());
        let was_written = fs::metadata(&self.source).is_ok_and(|now| {
            identity(&now) == identity(&self.metadata) && version(&now) != version(&self.metadata)
        });
        // The file may also have been written under another name.
        !was_written && end_is_readable(&self.map) && fingerprint(&self.map) == self.fingerprint
    }
}

fn fingerprint(bytes: &[u8]) -> [u32; 2] {
    let len = bytes.len().min(END_BYTES);
    [&bytes[..len], &bytes[bytes.len() - len..]].map(crc32fast::hash)
}

/// Reading past the end of a file that has shrunk gives `SIGBUS`.
fn end_is_readable(bytes: &[u8]) -> bool {
    bytes.last_chunk::<8>().is_none_or(|last| is_readable(last.as_ptr().addr()))
}
