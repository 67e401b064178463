//! Output files: which process gets the name, and writing so that an earlier file is never half replaced.

mod shared_folders;

use std::ffi::CString;
use std::fs::{self, File};
use std::hash::BuildHasher;
use std::io::{self, BufWriter, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use calicore_os::Draft;
pub use shared_folders::resolve;

use crate::launch;
use crate::streams::Descriptor;

/// In place of a [`stamp`]: the file is missing or empty; or another job has the name.
const BLANK: u64 = 0;
const TAKEN: u64 = 1;
/// How far a file server's clock may be ahead.
const CLOCK_SKEW: Duration = Duration::from_millis(250);

/// Files that are older are from earlier runs.
static START: OnceLock<SystemTime> = OnceLock::new();
static HAS_REPLACED: AtomicBool = AtomicBool::new(false);

/// Writes a whole report.
pub type Producer<'a> = &'a mut dyn FnMut(&mut dyn Write) -> io::Result<()>;

/// What stays of a file that is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    Nothing,
    /// Its start.
    Bytes(u64),
    All,
}

/// The file that a channel writes at the end.
#[derive(Clone, Debug)]
pub struct Destination {
    /// As the user gave it, made absolute: the program may change its folder.
    named: PathBuf,
    /// Otherwise the file gets this process's id.
    owns_name: bool,
    /// The [`stamp`] of what may be replaced: the file of an earlier run, or our own last report.
    replaceable: Arc<AtomicU64>,
}

impl Destination {
    pub fn new(name: &Path) -> Self {
        let named = launch::folder().unwrap_or_default().join(name);
        Self::at(std::path::absolute(&named).unwrap_or(named), false)
    }

    fn at(named: PathBuf, owns_name: bool) -> Self {
        // A name with `%attribute%` in it is known only at the flush, so the clock has to tell whose the file is.
        let start = *START.get_or_init(|| match launch::age() {
            // An earlier program of the same script may just have written it.
            Some(age) => SystemTime::now() - age,
            None => SystemTime::now() + CLOCK_SKEW,
        });
        let is_earlier = |file: &fs::Metadata| {
            HAS_REPLACED.load(Relaxed)
                || file.modified().is_ok_and(|time| time < start || time > SystemTime::now())
        };
        let earlier = fs::metadata(&named).ok().filter(is_earlier);
        Self { named, owns_name, replaceable: Arc::new(earlier.map_or(BLANK, stamp).into()) }
    }

    /// A file that keeps its name in every process.
    pub fn shared(name: &Path) -> Self {
        Self { owns_name: true, ..Self::new(name) }
    }

    /// Takes the name, unless a process that is still running has it. Others keep off while the result lives.
    pub fn claim(&mut self) -> Option<Lock> {
        let lock = (!self.is_stream()).then(|| Lock::take(&self.named));
        self.owns_name = !matches!(&lock, Some(Err(error)) if error.kind() == io::ErrorKind::WouldBlock);
        if !self.owns_name {
            self.replaceable.store(TAKEN, Relaxed);
        }
        lock?.ok()
    }

    /// `run.2.cali` for `run.cali`.
    pub fn numbered(&self, number: u64) -> Self {
        Self::at(with_infix(&self.named, &format!(".{number}")), self.keeps_name())
    }

    /// For a forked child.
    pub fn disown(&mut self) {
        (self.owns_name, self.replaceable) = (false, Arc::default());
    }

    /// Before a report: leaves the name to another job that has it, or has written the file since our start.
    /// A lock cannot tell that on every file system. Gives what to say then.
    pub fn give_way(&self, keep: Keep) -> Option<String> {
        if self.keeps_name() && keep != Keep::All && !self.is_stream() {
            let now = fs::metadata(&self.named).map_or(BLANK, stamp);
            if ![BLANK, self.replaceable.load(Relaxed)].contains(&now) {
                self.replaceable.store(TAKEN, Relaxed);
            }
        }
        (self.replaceable.load(Relaxed) == TAKEN).then(|| {
            format!(
                "another job writes {} too, so this report goes to {}\nhelp: give each job its own output",
                self.named.display(),
                self.path().display()
            )
        })
    }

    fn keeps_name(&self) -> bool {
        self.owns_name && self.replaceable.load(Relaxed) != TAKEN
    }

    pub fn named(&self) -> &Path {
        &self.named
    }

    /// `run.cali` for the owner. For others `run.PID.cali`, or `run.RANK.PID.cali`: ids repeat across nodes.
    pub fn path(&self) -> PathBuf {
        if self.keeps_name() || self.is_stream() {
            return self.named.clone();
        }
        let rank = launch::rank().filter(|_| launch::is_one_of_many_ranks()).map(|rank| format!(".{rank}"));
        with_infix(&self.named, &format!("{}.{}", rank.unwrap_or_default(), std::process::id()))
    }

    /// Writes what `produce` gives. It may run twice.
    pub fn write(&self, keep: Keep, produce: Producer<'_>) -> io::Result<()> {
        let result = self.write_file(keep, produce);
        if self.keeps_name() {
            HAS_REPLACED.fetch_or(keep != Keep::All, Relaxed);
            self.replaceable.store(fs::metadata(&self.named).map_or(BLANK, stamp), Relaxed);
        }
        result
    }

    fn write_file(&self, keep: Keep, produce: Producer<'_>) -> io::Result<()> {
        let mut fill = |file: File| {
            let mut out = BufWriter::with_capacity(256 << 10, Descriptor(&file));
            produce(&mut out).and_then(|()| out.flush())?;
            drop(out);
            Ok(file)
        };
        let path = self.path();
        shared_folders::resolve(&path)?;
        make_folders(&path)?;
        if keep != Keep::Nothing || self.is_stream() {
            // Opening a named pipe that nobody reads fails this way, and does not hang the exit.
            let file = shared_folders::open(File::options().append(true).create(true), &path)?;
            if let Keep::Bytes(bytes) = keep {
                file.set_len(bytes.min(file.metadata()?.len()))?;
            }
            return fill(file).map(drop);
        }
        // Through a link, the file that it leads to is replaced.
        let path = shared_folders::resolve(&path)?;
        let in_place = || {
            let file = shared_folders::open(File::options().write(true).create(true), &path)?;
            file.set_len(0).map(|()| file)
        };
        let (draft, file) = match Draft::create(&path) {
            Ok(created) => created,
            // The earlier file is worth more than one that is cut short.
            Err(error) if matches!(error.raw_os_error(), Some(libc::ENOSPC | libc::EDQUOT)) => {
                return Err(error);
            }
            Err(_) => return fill(in_place()?).map(drop),
        };
        if let Ok(earlier) = fs::metadata(&path) {
            _ = file.set_permissions(earlier.permissions());
        }
        // Network file systems report a full disk only when the data is sent.
        fill(file)?.sync_data()?;
        draft.commit().or_else(|_| fill(in_place()?).map(drop))
    }

    /// A device, a pipe or an open descriptor: all processes share it, and it is never replaced.
    pub fn is_stream(&self) -> bool {
        shared_folders::is_descriptor(&self.named)
            || fs::metadata(&self.named).is_ok_and(|file| !file.is_file())
    }
}

/// Changes whenever the file does.
fn stamp(file: fs::Metadata) -> u64 {
    let state = (file.ino(), file.len(), file.mtime(), file.mtime_nsec());
    if file.len() == 0 { BLANK } else { foldhash::quality::FixedState::default().hash_one(state) | 2 }
}

/// Makes the missing folders of `path`. Gives a warning if the file cannot be written later.
pub fn check_output(path: &Path) -> Result<(), String> {
    check_writable(path).map_err(|error| {
        format!(
            "cannot write {}: {error}; the report will go to standard error\n\
             help: give output=FILE in a folder that you may write",
            path.display()
        )
    })
}

fn check_writable(path: &Path) -> io::Result<()> {
    if path.is_dir() || path.as_os_str().as_bytes().ends_with(b"/") {
        return Err(io::Error::from_raw_os_error(libc::EISDIR));
    }
    shared_folders::resolve(path)?;
    make_folders(path)?;
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let subject = CString::new(if path.try_exists()? { path } else { folder }.as_os_str().as_bytes())?;
    // SAFETY: the path is a terminated string.
    match unsafe { libc::faccessat(libc::AT_FDCWD, subject.as_ptr(), libc::W_OK, libc::AT_EACCESS) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

fn make_folders(path: &Path) -> io::Result<()> {
    match path.parent().map(fs::create_dir_all) {
        Some(Err(error)) if error.kind() == io::ErrorKind::AlreadyExists => {
            Err(io::Error::from_raw_os_error(libc::ENOTDIR))
        }
        result => result.unwrap_or(Ok(())),
    }
}

fn with_infix(path: &Path, infix: &str) -> PathBuf {
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(infix);
    path.extension().into_iter().for_each(|extension| name.extend([".".as_ref(), extension]));
    path.with_file_name(name)
}

/// A lock on a file, as the address of a mapping. So no descriptor stays open, and forked children do not get it.
pub struct Lock(usize);

impl Lock {
    fn take(path: &Path) -> io::Result<Self> {
        let file = shared_folders::open(File::options().read(true).append(true).create(true), path)?;
        // SAFETY: the descriptor is open, the kernel picks the address, and the mapping is never accessed.
        unsafe {
            if libc::flock(file.as_raw_fd(), libc::LOCK_EX | libc::LOCK_NB) != 0 {
                return Err(io::Error::last_os_error());
            }
            match libc::mmap(ptr::null_mut(), 1, libc::PROT_NONE, libc::MAP_PRIVATE, file.as_raw_fd(), 0) {
                libc::MAP_FAILED => Err(io::Error::last_os_error()),
                mapping => {
                    libc::madvise(mapping, 1, libc::MADV_DONTFORK);
                    Ok(Self(mapping.addr()))
                }
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // SAFETY: `take` mapped this page, and a forked child forgets its locks.
        unsafe { libc::munmap(ptr::without_provenance_mut(self.0), 1) };
    }
}
