//! The mounted file systems that the program has used. The lists only grow, without a lock.

use std::panic::catch_unwind;
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use calicore_os::Discreet;
use calicore_regions::Ignored;
use libc::dev_t;

/// Further ones are unknown.
pub const MAX_VOLUMES: usize = 1024;

/// A type of file system, and a mount point.
type Names = [Vec<u8>; 2];
/// A mount's number, which the kernel uses again, and a device.
type Key = (Option<u64>, dev_t);

const FIXED: [[&[u8]; 2]; 3] = [[b"unknown", b"unknown"], [b"pipefs", b"pipe"], [b"sockfs", b"socket"]];

static NAMES: List<Names, { MAX_VOLUMES - FIXED.len() }> = List::new();
static KEYS: List<(Key, Volume), 4096> = List::new();

/// A file system at one mount point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Volume(pub(super) u16);

impl Volume {
    const UNKNOWN: Self = Self(0);
    pub(super) const PIPE: Self = Self(1);
    pub(super) const SOCKET: Self = Self(2);

    /// Below [`MAX_VOLUMES`].
    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }

    /// Its type and its mount point.
    pub fn names(self) -> [&'static [u8]; 2] {
        match self.index().checked_sub(FIXED.len()).map(|index| NAMES.iter().nth(index)) {
            None => FIXED[self.index()],
            Some(found) => found.map_or(FIXED[0], |[kind, place]| [kind, place]),
        }
    }

    pub(super) fn is_unknown(self) -> bool {
        self == Self::UNKNOWN
    }
}

/// The volume of the mount with this number, or else of the first one of this device. It keeps `errno`.
pub fn volume(mount: Option<u64>, device: dev_t) -> Volume {
    let key = (mount, device);
    KEYS.iter().find(|(known, _)| *known == key).map_or_else(
        || {
            let (_discreet, _ignored) = (Discreet::begin(), Ignored::begin());
            catch_unwind(|| learn(key)).ok().flatten().unwrap_or(Volume::UNKNOWN)
        },
        |&(_, volume)| volume,
    )
}

/// `None`, and nothing is remembered, if the mounts cannot be read: the program may be out of descriptors just now.
fn learn(key: Key) -> Option<Volume> {
    let index =
        find(&std::fs::read("/proc/thread-self/mountinfo").ok()?, key).and_then(|names| NAMES.add(names));
    let volume = index.map_or(Volume::UNKNOWN, |index| Volume((FIXED.len() + index) as u16));
    KEYS.add((key, volume));
    Some(volume)
}

/// A line has the number, the parent's, the device, the root and the mount point. The type follows a lone dash.
fn find(mounts: &[u8], (mount, device): Key) -> Option<Names> {
    let (column, wanted) = match mount {
        Some(number) => (0, number.to_string()),
        None => (2, format!("{}:{}", libc::major(device), libc::minor(device))),
    };
    mounts.split(|&byte| byte == b'\n').find_map(|line| {
        let fields = || line.split(|&byte| byte == b' ');
        fields().nth(column).filter(|&field| field == wanted.as_bytes())?;
        Some([fields().skip(6).skip_while(|&field| field != b"-").nth(1)?, fields().nth(4)?].map(unescaped))
    })
}

/// The kernel writes a blank, a line's end and a backslash as a backslash and three octal digits.
fn unescaped(field: &[u8]) -> Vec<u8> {
    let mut parts = field.split(|&byte| byte == b'\\');
    let mut text = parts.next().unwrap_or_default().to_vec();
    for part in parts {
        match part.get(..3).and_then(|digits| u8::from_str_radix(str::from_utf8(digits).ok()?, 8).ok()) {
            Some(byte) => text.extend([byte].iter().chain(&part[3..])),
            None => text.extend(b"\\".iter().chain(part)),
        }
    }
    text
}

/// Distinct values that are never freed, filled from the front.
struct List<T, const N: usize>([AtomicPtr<T>; N]);

impl<T: PartialEq + Sync + 'static, const N: usize> List<T, N> {
    const fn new() -> Self {
        Self([const { AtomicPtr::new(ptr::null_mut()) }; N])
    }

    fn iter(&self) -> impl Iterator<Item = &'static T> {
        // SAFETY: a value is complete before it is published, and is never freed.
        self.0.iter().map_while(|place| unsafe { place.load(Acquire).as_ref() })
    }

    /// Its index; `None` if the list is full.
    fn add(&self, value: T) -> Option<usize> {
        let new = Box::into_raw(Box::new(value));
        // SAFETY: both point to values that nobody changes.
        let is_equal = |old: *mut T| unsafe { *old == *new };
        let takes = |place: &AtomicPtr<T>| {
            place.compare_exchange(ptr::null_mut(), new, AcqRel, Acquire).map_or_else(is_equal, |_| true)
        };
        let index = self.0.iter().position(takes);
        if index.is_none_or(|index| self.0[index].load(Acquire) != new) {
            // SAFETY: the box was not published.
            drop(unsafe { Box::from_raw(new) });
        }
        index
    }
}

#[test]
fn a_mount_is_found_by_its_number_or_its_device() {
    let mounts = b"22 1 8:1 / / rw shared:1 master:2 - ext4 /dev/sda1 rw\n\
        220 22 8:1 /srv /my\\040data\\134 rw - ext4 /dev/sda1 rw\n\
        31 22 412:77 / /p/lustre1 rw - lustre 10.0.0.1@o2ib:/l1 rw\n\
        32 22 0:9\n";
    let found = |mount, major, minor| {
        find(mounts, (mount, libc::makedev(major, minor)))
            .map(|names| String::from_utf8(names.join(&b' ')).unwrap())
    };
    assert_eq!(found(Some(220), 8, 1).unwrap(), "ext4 /my data\\");
    assert_eq!(found(None, 8, 1).unwrap(), "ext4 /");
    assert_eq!(found(None, 412, 77).unwrap(), "lustre /p/lustre1");
    assert_eq!([found(Some(2), 8, 1), found(Some(32), 0, 9)], [None, None]);
}
