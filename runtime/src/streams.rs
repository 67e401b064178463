//! Writes to the user's standard output and error, from inside a foreign process.
//!
//! By the end, descriptor 2 may be closed, or be the program's data file; and in a descendant it
//! may be a pipe whose contents the parent parses. So it is used only while it is the file that the
//! user gave. Otherwise that file is reached through a copy, or through the process that had it.

use std::ffi::c_int;
use std::fs::{self, File};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, Ordering};

use calicore_os::signals;

use crate::{launch, survival};

/// Where a copy of standard error goes: the first that the descriptor limit allows.
const HIGH: [c_int; 2] = [1000, 200];

pub static STDOUT: Stream = Stream::new(1);
pub static STDERR: Stream = Stream::new(2);

unsafe extern "C" {
    static stdout: *mut libc::FILE;
    fn ftrylockfile(stream: *mut libc::FILE) -> c_int;
    fn funlockfile(stream: *mut libc::FILE);
}

/// Standard output or standard error.
pub struct Stream {
    descriptor: c_int,
    start: OnceLock<Start>,
    /// A close-on-exec copy, or -1.
    copy: AtomicI32,
}

/// The stream as it was when measuring began.
struct Start {
    file: Option<Identity>,
    /// The process that the user started, and its file.
    origin: (u32, String),
}

/// A file, as `device:inode`.
struct Identity {
    name: String,
    kind: libc::mode_t,
}

impl Stream {
    const fn new(descriptor: c_int) -> Self {
        Self { descriptor, start: OnceLock::new(), copy: AtomicI32::new(-1) }
    }

    /// Remembers which file this is. True the first time.
    pub fn note(&self) -> bool {
        let is_first = self.start.get().is_none();
        self.start.get_or_init(|| {
            let file = identity(self.descriptor);
            let own =
                || (std::process::id(), file.as_ref().map(|file| file.name.clone()).unwrap_or_default());
            Start { origin: launch::origin(self.descriptor).unwrap_or_else(own), file }
        });
        is_first
    }

    /// Keeps a copy on a high descriptor. Many programs close standard error before our report.
    pub fn keep(&self) {
        if self.is_captured() {
            return;
        }
        // SAFETY: duplicating a descriptor touches no memory.
        let copy = |lowest: c_int| unsafe { libc::fcntl(self.descriptor, libc::F_DUPFD_CLOEXEC, lowest) };
        self.copy.store(HIGH.into_iter().map(copy).find(|&copy| copy >= 0).unwrap_or(-1), Ordering::Relaxed);
    }

    /// Closes that copy in a forked child: a daemon must not hold its parent's pipe open.
    pub fn release(&self) {
        let copy = self.copy.swap(-1, Ordering::Relaxed);
        if self.is_unchanged(copy) {
            // SAFETY: the descriptor is still our copy.
            unsafe { libc::close(copy) };
        }
    }

    /// Writes to the user's file. The caller has blocked all signals.
    pub fn write(&self, bytes: &[u8]) -> io::Result<()> {
        let Some(Start { origin: (process, users), .. }) = self.start.get() else {
            return write_all(self.descriptor, bytes);
        };
        let own = [self.copy.load(Ordering::Relaxed), self.descriptor]
            .into_iter()
            .find(|&own| self.is_unchanged(own));
        let reopened = (own.is_none() || self.is_captured()).then(|| self.reopen(*process, users)).flatten();
        match reopened.as_ref().map(File::as_raw_fd).or(own) {
            Some(descriptor) => write_all(descriptor, bytes),
            None => Err(io::Error::from_raw_os_error(libc::EBADF)),
        }
    }

    /// Writes without allocating, from a thread that may not have the program's descriptors.
    pub fn write_last_words(&self, bytes: &[u8]) {
        use std::io::Write;
        let mut path = [0_u8; 40];
        let copy = self.copy.load(Ordering::Relaxed);
        if copy >= 0 && write!(&mut path[..], "/proc/self/fd/{copy}").is_ok() {
            // SAFETY: the path is terminated, and the pointer and the length are a slice's.
            unsafe {
                let file = libc::open(
                    path.as_ptr().cast(),
                    libc::O_WRONLY | libc::O_APPEND | libc::O_NONBLOCK | libc::O_NOCTTY,
                );
                libc::write(file, bytes.as_ptr().cast(), bytes.len());
                libc::close(file);
            }
        }
    }

    /// Whether this is a descendant's pipe to its parent. A script's `2> log` is not: that is the user's wish too.
    fn is_captured(&self) -> bool {
        let Some(Start { file: Some(file), origin: (process, users) }) = self.start.get() else {
            return false;
        };
        *process != std::process::id()
            && file.name != *users
            && matches!(file.kind, libc::S_IFIFO | libc::S_IFSOCK)
    }

    fn is_unchanged(&self, descriptor: c_int) -> bool {
        let at_start = self.start.get().and_then(|start| start.file.as_ref());
        identity(descriptor).zip(at_start).is_some_and(|(now, then)| now.name == then.name)
    }

    /// Opens the file `users`, if `process` still has it.
    fn reopen(&self, process: u32, users: &str) -> Option<File> {
        use std::os::unix::fs::MetadataExt;
        let paths =
            [self.descriptor, HIGH[0], HIGH[1]].map(|descriptor| format!("/proc/{process}/fd/{descriptor}"));
        let is_it =
            |path: &String| fs::metadata(path).is_ok_and(|file| name_of(file.dev(), file.ino()) == users);
        File::options()
            .append(true)
            .custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY)
            .open(paths.into_iter().find(is_it)?)
            .ok()
    }
}

/// Names the file of `descriptor` for descendants. A regular file that is being written at its end
/// is switched to appending, so that later output does not overwrite what they add.
pub fn share(descriptor: c_int) -> String {
    let Some(file) = identity(descriptor) else { return "closed".to_owned() };
    let bytes = fs::metadata(format!("/proc/self/fd/{descriptor}")).map(|file| file.len());
    // SAFETY: these calls touch no memory.
    unsafe {
        let is_at_end = bytes.is_ok_and(|bytes| bytes == libc::lseek(descriptor, 0, libc::SEEK_CUR) as u64);
        if descriptor == 2 && file.kind == libc::S_IFREG && is_at_end {
            libc::fcntl(descriptor, libc::F_SETFL, libc::fcntl(descriptor, libc::F_GETFL) | libc::O_APPEND);
        }
    }
    file.name
}

impl io::Write for &Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Stream::write(self, bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Writes through [`write_all`].
pub struct Descriptor<'a>(pub &'a File);

impl io::Write for Descriptor<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        write_all(self.0.as_raw_fd(), bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Sends what the program has printed ahead of our report, unless another thread is printing.
pub fn flush_stdout() {
    // SAFETY: the C library's stream object lives as long as the process, even once it is closed.
    unsafe {
        if ftrylockfile(stdout) == 0 {
            libc::fflush(stdout);
            funlockfile(stdout);
        }
    }
}

fn name_of(device: u64, inode: u64) -> String {
    format!("{device}:{inode}")
}

fn identity(descriptor: c_int) -> Option<Identity> {
    let mut status = MaybeUninit::<libc::stat>::uninit();
    // SAFETY: `status` is a valid place for the result, and is read only after a success.
    let status =
        unsafe { (libc::fstat(descriptor, status.as_mut_ptr()) == 0).then(|| status.assume_init()) }?;
    Some(Identity { name: name_of(status.st_dev, status.st_ino), kind: status.st_mode & libc::S_IFMT })
}

/// The caller has blocked all signals. A `SIGPIPE` that we cause is taken back, so the program never gets it.
pub fn write_all(descriptor: c_int, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        // SAFETY: the pointer and the length are a slice's.
        match unsafe { libc::write(descriptor, bytes.as_ptr().cast(), bytes.len()) } {
            written @ 1.. => bytes = &bytes[written as usize..],
            _ => match io::Error::last_os_error() {
                error if error.kind() == io::ErrorKind::Interrupted => {}
                error if error.kind() == io::ErrorKind::WouldBlock => {
                    let mut waiting = libc::pollfd { fd: descriptor, events: libc::POLLOUT, revents: 0 };
                    // SAFETY: `waiting` is one valid entry.
                    unsafe { libc::poll(&mut waiting, 1, -1) };
                }
                error => {
                    match error.raw_os_error() {
                        Some(libc::EPIPE) => signals::take_back(libc::SIGPIPE),
                        Some(libc::EFBIG) => signals::take_back(libc::SIGXFSZ),
                        _ => {}
                    }
                    return Err(error);
                }
            },
        }
    }
    Ok(())
}

/// Gives a function that unblocks the signals that people end a job with, unless the program blocks or handles them.
pub fn termination_allower() -> impl FnOnce() {
    let is_fatal = |&signal: &c_int| survival::is_default(signal) && !signals::is_blocked(signal);
    let fatal = signals::set_of(
        [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM].into_iter().filter(is_fatal),
    );
    move || signals::unblock(&fatal)
}
