//! Keeps our descriptors out of the program's way.

use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd, OwnedFd};

/// Gives the calling thread, and those that it starts, an empty descriptor table of their own.
///
/// The program then cannot see, close or inherit what they open. Where a sandbox
/// forbids this, the table stays shared.
pub fn leave_the_programs_table() {
    // SAFETY: these calls affect only the calling thread's new table, in which nothing is in use yet.
    unsafe {
        if libc::syscall(libc::SYS_close_range, 0, u32::MAX, libc::CLOSE_RANGE_UNSHARE) != 0 {
            // Before Linux 5.9.
            let Ok(listing) = File::open("/proc/thread-self/fd") else { return };
            drop(listing);
            if libc::unshare(libc::CLONE_FILES) != 0 {
                return;
            }
            for descriptor in crate::procfs::numbers_in("/proc/thread-self/fd") {
                libc::close(descriptor as i32);
            }
        }
    }
    // Nothing of ours may pass for a standard stream.
    for _ in 0..3 {
        _ = File::open("/dev/null").map(File::into_raw_fd);
    }
}

/// Moves a lasting descriptor to a high number, in case the table is shared: programs use `select`.
pub fn raised(descriptor: OwnedFd) -> OwnedFd {
    for lowest in [1024, 960, 192] {
        // SAFETY: duplicating an open descriptor touches no memory.
        let copy = unsafe { libc::fcntl(descriptor.as_raw_fd(), libc::F_DUPFD_CLOEXEC, lowest) };
        if copy >= 0 {
            // SAFETY: the copy is new, so nothing else owns it.
            return unsafe { OwnedFd::from_raw_fd(copy) };
        }
    }
    descriptor
}
