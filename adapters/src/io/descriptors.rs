//! The file system of each descriptor: found at its first use, and forgotten when its number may pass to another file.

use std::ffi::{c_int, c_uint};
use std::mem::MaybeUninit;
use std::ops::RangeInclusive;
use std::panic::catch_unwind;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};

use calicore_os::{Discreet, keeping_errno};
use calicore_regions::{Ignored, is_ignored};

use super::mounts::{self, Volume};

/// The lower half of an entry is one of these, or [`FIRST_VOLUME`] plus an index.
const UNKNOWN: u16 = 0;
const UNCOUNTED: u16 = 1;
const FIRST_VOLUME: u16 = 2;

/// The upper half counts how often it was forgotten, so that an answer that comes too late is not kept.
/// Higher descriptors are looked up at each call.
static TABLE: [AtomicU32; 65_536] = [const { AtomicU32::new(0) }; 65_536];
/// The entries from here on have never been used, and their pages are untouched.
static END: AtomicU32 = AtomicU32::new(0);
/// The process that the table is for. A child of `vfork` shares our memory, but has descriptors of its own.
static OWNER: AtomicU32 = AtomicU32::new(0);

/// Starts afresh in a new process: `daemon` and `forkpty` replace descriptors unseen.
pub fn follow_fork() {
    if OWNER.swap(std::process::id(), Relaxed) != std::process::id() {
        forget_all(0..=c_uint::MAX);
    }
}

/// `None` for what is not open, or not counted.
#[inline(always)]
pub fn volume(descriptor: c_int) -> Option<Volume> {
    match TABLE.get(descriptor as usize).map_or(UNKNOWN, |entry| entry.load(Acquire) as u16) {
        UNKNOWN => learn(descriptor),
        code => code.checked_sub(FIRST_VOLUME).map(Volume),
    }
}

pub fn forget(descriptor: c_int) {
    forget_all(descriptor as c_uint..=descriptor as c_uint);
}

pub fn forget_all(descriptors: RangeInclusive<c_uint>) {
    let (first, last) = descriptors.into_inner();
    let end = END.load(SeqCst).min(last.saturating_add(1));
    for entry in TABLE.get(first as usize..end as usize).unwrap_or_default() {
        _ = entry.fetch_update(SeqCst, Relaxed, |word| Some((word | u32::from(u16::MAX)).wrapping_add(1)));
    }
}

#[cold]
fn learn(descriptor: c_int) -> Option<Volume> {
    // Some of our own threads have another table of descriptors.
    if descriptor < 0 || is_ignored() {
        return None;
    }
    let entry = TABLE.get(descriptor as usize).filter(|_| OWNER.load(Relaxed) == std::process::id());
    let before = entry.map(|entry| {
        END.fetch_max(descriptor as u32 + 1, SeqCst);
        (entry, entry.load(SeqCst))
    });
    let (kind, mount, device) = keeping_errno(|| status(descriptor))?;
    let volume = match kind {
        libc::S_IFSOCK if descriptor <= libc::STDERR_FILENO => Some(Volume::SOCKET),
        // MPI and event loops talk through sockets and through files of no kind, such as an eventfd.
        libc::S_IFSOCK | 0 => None,
        _ => Some(mounts::volume(mount.or_else(|| listed_mount(descriptor)), device)),
    };
    let volume =
        volume.map(|found| if kind == libc::S_IFIFO && found.is_unknown() { Volume::PIPE } else { found });
    if let Some((entry, word)) = before {
        let code = volume.map_or(UNCOUNTED, |volume| FIRST_VOLUME + volume.0);
        _ = entry.compare_exchange(word, word & !u32::from(u16::MAX) | u32::from(code), SeqCst, Relaxed);
    }
    volume
}

/// The kind of file, its mount if the kernel tells, and its device. Raw calls pass by all hooks, and `statx` need not
/// ask a file server.
fn status(descriptor: c_int) -> Option<(libc::mode_t, Option<u64>, libc::dev_t)> {
    let (mut new, mut old) = (MaybeUninit::<libc::statx>::zeroed(), MaybeUninit::<libc::stat>::zeroed());
    let (flags, wanted) =
        (libc::AT_EMPTY_PATH | libc::AT_STATX_DONT_SYNC, libc::STATX_TYPE | libc::STATX_MNT_ID);
    // SAFETY: the path is terminated, each call gets a place of its type, and zeroes are valid there.
    unsafe {
        if libc::syscall(libc::SYS_statx, descriptor, c"".as_ptr(), flags, wanted, new.as_mut_ptr()) == 0 {
            let found = new.assume_init_ref();
            let mount = (found.stx_mask & libc::STATX_MNT_ID != 0).then_some(found.stx_mnt_id);
            let device = libc::makedev(found.stx_dev_major, found.stx_dev_minor);
            return Some((libc::mode_t::from(found.stx_mode) & libc::S_IFMT, mount, device));
        }
        let is_open = libc::syscall(libc::SYS_fstat, descriptor, old.as_mut_ptr()) == 0;
        is_open.then(|| old.assume_init_ref()).map(|found| (found.st_mode & libc::S_IFMT, None, found.st_dev))
    }
}

/// Before Linux 5.8.
fn listed_mount(descriptor: c_int) -> Option<u64> {
    let (_discreet, _ignored) = (Discreet::begin(), Ignored::begin());
    let read = || {
        let text = std::fs::read_to_string(format!("/proc/thread-self/fdinfo/{descriptor}")).ok()?;
        text.lines().find_map(|line| line.strip_prefix("mnt_id:"))?.trim().parse().ok()
    };
    catch_unwind(read).ok()?
}

#[test]
fn both_ways_find_the_same_mount() {
    use std::os::fd::AsRawFd;
    let file = std::fs::File::open("/proc/version").unwrap();
    let (kind, mount, device) = status(file.as_raw_fd()).unwrap();
    let listed = listed_mount(file.as_raw_fd());
    assert!(kind == libc::S_IFREG && listed.is_some() && (mount.is_none() || mount == listed));
    assert_eq!(mounts::volume(listed, device).names(), [&b"proc"[..], b"/proc"]);
}
