//! The kernel's counts of the process's pages.
//!
//! Opening the file takes several times as long as reading it, so a few descriptors stay open. The program may close
//! one or take its number, which shows in the inode. These are raw system calls: no hook sees them, and none cancels.

use std::io;
use std::mem::MaybeUninit;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

/// The kernel lets one thread at a time read through a descriptor.
const DESCRIPTORS: usize = 16;

/// A digest of the file's identity above its descriptor, or 0.
static OPEN: [AtomicU64; DESCRIPTORS] = [const { AtomicU64::new(0) }; DESCRIPTORS];

/// The virtual, the resident and the data pages. Threads spread over the descriptors by `turn`. It changes `errno`.
pub fn read(turn: usize) -> io::Result<[u64; 3]> {
    let place = &OPEN[turn % DESCRIPTORS];
    let mut known = place.load(Acquire);
    if known == 0 || identify(known as i32) != Some(known) {
        let new = open()?;
        known = match place.compare_exchange(known, new, AcqRel, Acquire) {
            Ok(_) => new,
            Err(others) => {
                close(new);
                others
            }
        };
    }
    let mut text = [0_u8; 160];
    // SAFETY: the buffer has that many bytes.
    let length =
        unsafe { libc::syscall(libc::SYS_pread64, known as i32, text.as_mut_ptr(), text.len(), 0_usize) };
    let length = usize::try_from(length).map_err(|_| io::Error::last_os_error())?;
    parse(&text[..length]).ok_or_else(|| io::ErrorKind::InvalidData.into())
}

/// In a forked child, whose descriptors show the parent.
pub fn forget() {
    let open = OPEN.iter().map(|place| place.swap(0, AcqRel));
    open.filter(|&known| known != 0 && identify(known as i32) == Some(known)).for_each(close);
}

fn open() -> io::Result<u64> {
    let (path, flags) = (c"/proc/self/statm".as_ptr(), libc::O_RDONLY | libc::O_CLOEXEC);
    // SAFETY: the path is terminated.
    let low = unsafe { libc::syscall(libc::SYS_openat, libc::AT_FDCWD, path, flags) };
    if low < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the call touches no memory. Programs use `select`, and expect the lowest numbers for themselves.
    let copy = |lowest: i32| unsafe { libc::syscall(libc::SYS_fcntl, low, libc::F_DUPFD_CLOEXEC, lowest) };
    let high = [1024, 960, 192].into_iter().map(copy).find(|&high| high >= 0).inspect(|_| close(low as u64));
    identify(high.unwrap_or(low) as i32).ok_or_else(io::Error::last_os_error)
}

fn close(known: u64) {
    // SAFETY: the descriptor is ours.
    unsafe { libc::syscall(libc::SYS_close, known as i32) };
}

fn identify(descriptor: i32) -> Option<u64> {
    let mut status = MaybeUninit::<libc::stat>::uninit();
    // SAFETY: `status` is a valid place, and filled in if the call succeeds.
    let status = unsafe {
        (libc::syscall(libc::SYS_fstat, descriptor, status.as_mut_ptr()) == 0)
            .then(|| status.assume_init())?
    };
    let digest = (status.st_ino ^ status.st_dev.rotate_left(32)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    Some((digest >> 32 | 1) << 32 | descriptor as u64)
}

fn parse(text: &[u8]) -> Option<[u64; 3]> {
    let mut fields = str::from_utf8(text).ok()?.split_ascii_whitespace().map(|field| field.parse().ok());
    // The kernel shows zeroes once the main thread has ended.
    Some([fields.next()??, fields.next()??, fields.nth(3)??]).filter(|&[size, ..]| size != 0)
}

#[test]
fn the_first_second_and_sixth_numbers_are_taken() {
    assert_eq!(parse(b"660 224 201 5 0 89 0\n"), Some([660, 224, 89]));
    assert_eq!([parse(b"660 224"), parse(b"0 0 0 0 0 0 0\n")], [None; 2]);
}
