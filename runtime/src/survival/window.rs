//! `calicore report --pid`: both ends of the way into a running process.
//!
//! The scribe holds a file in memory, which the asker opens through `/proc`. So the kernel lets only the process's
//! own user in, no name can be taken by another, and the program gets no signal. The file's first page has the words
//! that both wait on. The answer follows: each profile's length, then its `.cali` text, and a length of 0 last.
//! Another rank of the job asks for a checkpoint by the same way.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use calicore_os::{PAGE_BYTES, SharedWord, now_ns, own_user, procfs};
use calicore_profile::Profile;
use memmap2::{Advice, MmapOptions, MmapRaw};

use super::files::Snapshot;

/// The scribe's name, after `calicore-`.
pub const THREAD: &str = "scribe";
/// The value of `calicore.end` in an answer.
pub const END: &str = "running";
const FILE: &std::ffi::CStr = c"calicore-window-1";
const PATIENCE: Duration = Duration::from_secs(60);
const GLANCE: Duration = Duration::from_millis(100);

pub struct Window(MmapRaw);

#[repr(C)]
struct Head {
    bell: SharedWord,
    /// The number of the last question, of the last that was answered, and of the last whose answer is whole.
    asked: SharedWord,
    answered: SharedWord,
    succeeded: SharedWord,
    /// The number of the last request for a checkpoint, and of the last that was met.
    requested: SharedWord,
    saved: SharedWord,
    /// The key of this rank's job, or 0.
    job: AtomicU64,
}

impl Window {
    /// For the scribe. Without a file, as where it has to share the program's descriptors, it is only a bell.
    pub fn open() -> io::Result<(Self, Option<File>)> {
        let (map, file) = match Self::create() {
            Some((map, file)) => (map, Some(file)),
            None => (MmapOptions::new().len(PAGE_BYTES).map_anon()?.into(), None),
        };
        map.advise(Advice::DontFork)?;
        Ok((Self(map), file))
    }

    fn create() -> Option<(MmapRaw, File)> {
        // SAFETY: the name is terminated, and the descriptor is new.
        let file = unsafe {
            let descriptor = libc::memfd_create(FILE.as_ptr(), libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING);
            (descriptor >= 0).then(|| File::from_raw_fd(descriptor))
        }?;
        let is_shared = is_window(format!("/proc/self/fd/{}", file.as_raw_fd()).as_ref());
        file.set_len(PAGE_BYTES as u64).ok().filter(|()| !is_shared)?;
        // SAFETY: these calls touch no memory. Without the seal an asker could take the page from under us.
        unsafe {
            libc::fchmod(file.as_raw_fd(), 0o600);
            libc::fcntl(file.as_raw_fd(), libc::F_ADD_SEALS, libc::F_SEAL_SHRINK);
        }
        Some((MmapOptions::new().len(PAGE_BYTES).map_raw(&file).ok()?, file))
    }

    fn head(&self) -> &Head {
        // SAFETY: the page is mapped while `self` lives, and any bytes are valid atomic words.
        unsafe { &*self.0.as_ptr().cast() }
    }

    /// Wakes the scribe.
    pub fn bell(&self) -> &SharedWord {
        &self.head().bell
    }

    /// Lets the ranks with this key ask for checkpoints.
    pub fn show_job(&self, key: u64) {
        self.head().job.store(key, SeqCst);
    }

    /// The number of a request for a checkpoint that has not been met.
    pub fn request(&self) -> Option<u32> {
        Some(self.head().requested.get()).filter(|&request| request > self.head().saved.get())
    }

    /// Meets the requests up to this one.
    pub fn note_saved(&self, request: u32) {
        self.head().saved.raise(request);
    }

    /// Answers a question, if there is one.
    pub fn serve(&self, file: &File, snapshots: impl FnOnce() -> Option<Vec<Snapshot>>) {
        let (head, question) = (self.head(), self.head().asked.get());
        if question != head.answered.get() {
            if snapshots().is_some_and(|snapshots| write_answer(file, &snapshots).is_ok()) {
                head.succeeded.set(question);
            }
            head.answered.set(question);
        }
    }
}

fn write_answer(mut file: &File, snapshots: &[Snapshot]) -> io::Result<()> {
    file.seek(SeekFrom::Start(PAGE_BYTES as u64))?;
    for snapshot in snapshots {
        let mut text = Vec::new();
        snapshot.profile.as_ref().map_err(|error| io::Error::other(error.clone()))?.write_cali(&mut text)?;
        file.write_all(&(text.len() as u64).to_ne_bytes())?;
        file.write_all(&text)?;
    }
    file.write_all(&0_u64.to_ne_bytes())
}

fn is_window(descriptor: &Path) -> bool {
    let name = format!("/memfd:{} ", FILE.to_string_lossy());
    fs::read_link(descriptor).is_ok_and(|target| target.to_string_lossy().starts_with(&name))
}

/// The folder of the scribe of the process whose folder in `/proc` is `process`.
fn scribe_in(process: &Path) -> Option<PathBuf> {
    let name = format!("calicore-{THREAD}\n");
    let mut tasks =
        procfs::numbers_in(process.join("task")).into_iter().map(|id| process.join(format!("task/{id}")));
    tasks.find(|task| fs::read(task.join("comm")).is_ok_and(|comm| comm == name.as_bytes()))
}

/// `None` if that scribe has none that is fit to use.
fn open_file(scribe: &Path) -> io::Result<Option<File>> {
    File::open(scribe.join("fd"))?;
    let mut paths =
        procfs::numbers_in(scribe.join("fd")).into_iter().map(|id| scribe.join(format!("fd/{id}")));
    let Some(path) = paths.find(|path| is_window(path)) else { return Ok(None) };
    let file = File::options().read(true).write(true).open(path)?;
    let is_fit = |file: fs::Metadata| file.uid() == own_user() && file.len() >= PAGE_BYTES as u64;
    Ok(file.metadata().is_ok_and(is_fit).then_some(file))
}

/// Another rank, which has been asked for a checkpoint.
pub struct Sibling {
    scribe: PathBuf,
    window: Window,
    request: u32,
}

impl Sibling {
    /// `None` unless `pid` is a rank of the job with `key`.
    pub fn ask(pid: u32, key: u64) -> Option<Self> {
        let scribe = scribe_in(format!("/proc/{pid}").as_ref())?;
        let window = Window(MmapOptions::new().len(PAGE_BYTES).map_raw(&open_file(&scribe).ok()??).ok()?);
        let request = (window.head().job.load(SeqCst) == key).then(|| window.head().requested.ring())?;
        window.bell().ring();
        Some(Self { scribe, window, request })
    }

    /// Returns when it has one, or has ended, or at `deadline_ns`.
    pub fn await_checkpoint(&self, deadline_ns: u64) {
        let saved = &self.window.head().saved;
        while let Some(met) = Some(saved.get()).filter(|&met| met < self.request) {
            if now_ns() >= deadline_ns || !self.scribe.exists() {
                return;
            }
            saved.wait(met, GLANCE / 10);
        }
    }
}

/// What the process `pid` has measured so far: a saved profile for each of its reports.
pub fn ask(pid: u32) -> Result<Vec<Profile>, String> {
    let process = Process { pid, folder: format!("/proc/{pid}").into() };
    process.check()?;
    let failure = |error: io::Error| {
        format!(
            "cannot ask process {pid}: {error}\nhelp: its last checkpoint may serve, by `calicore report FOLDER`"
        )
    };
    let mut file = process.open_window()?;
    let map = MmapOptions::new().len(PAGE_BYTES).map_raw(&file).map_err(failure)?;
    let (window, start) = (Window(map), Instant::now());
    let be_patient = || {
        process.check()?;
        (start.elapsed() < PATIENCE).then_some(()).ok_or_else(|| failure(io::ErrorKind::TimedOut.into()))
    };
    // SAFETY: the descriptor is open. Askers take turns.
    while unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_EX | libc::LOCK_NB) } != 0 {
        be_patient()?;
        std::thread::sleep(GLANCE);
    }
    let (head, question) = (window.head(), window.head().asked.ring());
    head.bell.ring();
    while let Some(answered) = Some(head.answered.get()).filter(|&answered| answered != question) {
        be_patient()?;
        head.answered.wait(answered, GLANCE);
    }
    if head.succeeded.get() != question {
        return Err(failure(io::Error::other("it has no room for the answer")));
    }
    let profiles = read_answer(&mut file).map_err(failure)?;
    if profiles.is_empty() {
        return Err(format!("process {pid} has no report to write\nhelp: ask while a config measures"));
    }
    Ok(profiles)
}

fn read_answer(file: &mut File) -> io::Result<Vec<Profile>> {
    let (mut profiles, mut length) = (Vec::new(), [0; 8]);
    file.seek(SeekFrom::Start(PAGE_BYTES as u64))?;
    while let bytes @ 1.. = file.read_exact(&mut length).map(|()| u64::from_ne_bytes(length))? {
        let mut profile = Profile::new();
        if !profile.read_cali(Read::take(&mut *file, bytes)).damage.is_empty() {
            return Err(io::Error::other("its answer is damaged"));
        }
        profiles.push(profile);
    }
    let (mode, end) = (libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE, file.metadata()?.len());
    // SAFETY: the descriptor is open. This gives the job its memory back.
    unsafe { libc::fallocate(file.as_raw_fd(), mode, PAGE_BYTES as i64, end as i64) };
    Ok(profiles)
}

/// The one that is asked.
struct Process {
    pid: u32,
    folder: PathBuf,
}

impl Process {
    /// That it exists, is ours, and can answer.
    fn check(&self) -> Result<(), String> {
        let (pid, status) = (self.pid, fs::read(self.folder.join("status")).unwrap_or_default());
        let status = String::from_utf8_lossy(&status);
        let field = |name| status.lines().find_map(|line| line.strip_prefix(name)).map(str::split_whitespace);
        let first = |name| field(name).and_then(|mut words| words.next());
        let is_over = first("State:") == Some("Z") && first("Threads:") == Some("1");
        let Some(user) = field("Uid:").and_then(|mut users| users.nth(1)).filter(|_| !is_over) else {
            return Err(format!(
                "there is no process {pid} on this host\n\
                 help: ask on the host that runs the job; after its end, use `calicore report FOLDER`"
            ));
        };
        if user != own_user().to_string() {
            return Err(format!(
                "process {pid} belongs to another user, with the id {user}\nhelp: only that user can ask"
            ));
        }
        if matches!(first("State:"), Some("T" | "t")) {
            return Err(format!(
                "process {pid} is stopped, and cannot answer\nhelp: let it go on, by `kill -CONT {pid}` or in its debugger"
            ));
        }
        Ok(())
    }

    fn open_window(&self) -> Result<File, String> {
        let pid = self.pid;
        let scribe = scribe_in(&self.folder).ok_or_else(|| {
            format!(
                "process {pid} is not being profiled\n\
                 help: give the id of the program itself, and not of its shell or launcher, once a config measures it"
            )
        })?;
        let closed = |cause: &dyn std::fmt::Display| {
            format!(
                "cannot reach process {pid}: {cause}\nhelp: its last checkpoint may serve, by `calicore report FOLDER`"
            )
        };
        // A scribe that has just started may not have its file yet.
        for _ in 0..20 {
            if let Some(file) = open_file(&scribe).map_err(|error| closed(&error))? {
                return Ok(file);
            }
            std::thread::sleep(GLANCE);
        }
        Err(closed(&"it runs in a sandbox, has changed its user, or has another version of calicore"))
    }
}
