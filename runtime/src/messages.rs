//! Writes to the standard streams of a foreign process.

use std::ffi::c_int;
use std::io;
use std::mem::MaybeUninit;
use std::sync::Mutex;

use calicore_regions::lock;

/// A copy of standard error, and the device and inode that it had.
static KEPT: Mutex<Option<(c_int, (u64, u64))>> = Mutex::new(None);

unsafe extern "C" {
    static stdout: *mut libc::FILE;
    fn ftrylockfile(stream: *mut libc::FILE) -> c_int;
    fn funlockfile(stream: *mut libc::FILE);
}

/// Tells the user something: a cause, and after `help:` a remedy.
pub fn say(message: &str) {
    _ = write_stderr(format!("calicore: {message}\n").as_bytes());
}

/// Keeps a high, close-on-exec copy of standard error. Many programs close theirs before our report.
pub fn keep_stderr() {
    // SAFETY: duplicating a descriptor touches no memory.
    let copy = [1000, 200].map(|lowest| move || unsafe { libc::fcntl(2, libc::F_DUPFD_CLOEXEC, lowest) });
    *lock(&KEPT) = copy.iter().map(|copy| copy()).find_map(|copy| Some((copy, identity(copy)?)));
}

/// Closes that copy in a forked child: a daemon must not hold its parent's pipe open.
pub fn release_stderr() {
    if let Some(copy) = kept() {
        // SAFETY: the descriptor is still our copy.
        unsafe { libc::close(copy) };
        *lock(&KEPT) = None;
    }
}

pub fn write_stderr(bytes: &[u8]) -> io::Result<()> {
    write_all(kept().unwrap_or(2), bytes)
}

pub fn write_stdout(bytes: &[u8]) -> io::Result<()> {
    write_all(1, bytes)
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

/// The copy, unless the program has closed it or given its number to another file.
fn kept() -> Option<c_int> {
    let (copy, file) = (*KEPT.try_lock().ok()?)?;
    (identity(copy) == Some(file)).then_some(copy)
}

fn identity(descriptor: c_int) -> Option<(u64, u64)> {
    let mut status = MaybeUninit::<libc::stat>::uninit();
    // SAFETY: `status` is a valid place for the result, and is read only after a success.
    let status = unsafe { (libc::fstat(descriptor, status.as_mut_ptr()) == 0).then(|| status.assume_init()) };
    status.map(|status| (status.st_dev, status.st_ino))
}

/// The caller has blocked all signals. A `SIGPIPE` that we cause is taken back, so the program never gets it.
fn write_all(descriptor: c_int, mut bytes: &[u8]) -> io::Result<()> {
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
                        Some(libc::EPIPE) => take_back(libc::SIGPIPE),
                        Some(libc::EFBIG) => take_back(libc::SIGXFSZ),
                        _ => {}
                    }
                    return Err(error);
                }
            },
        }
    }
    Ok(())
}

fn take_back(signal: c_int) {
    let (mut set, now) = (MaybeUninit::uninit(), libc::timespec { tv_sec: 0, tv_nsec: 0 });
    // SAFETY: `sigemptyset` initializes the set, and the other pointers are valid or null.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        libc::sigaddset(set.as_mut_ptr(), signal);
        libc::sigtimedwait(set.as_ptr(), std::ptr::null_mut(), &now);
    }
}
