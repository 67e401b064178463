//! What the kernel says about processes and their threads, under `/proc`.

use std::ffi::CStr;
use std::fmt::Display;
use std::fs::{self, File};
use std::mem::offset_of;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::str::FromStr;

/// The entries of a folder whose names are numbers.
///
/// `opendir` would call the program's `malloc`, whose lock a thread that has crashed may hold.
pub fn numbers_in(folder: impl AsRef<Path>) -> Vec<u32> {
    const LENGTH: usize = offset_of!(libc::dirent64, d_reclen);
    const NAME: usize = offset_of!(libc::dirent64, d_name);
    let (mut numbers, mut buffer) = (Vec::new(), vec![0_u8; 32 << 10]);
    let Ok(folder) = File::open(folder) else { return numbers };
    while let filled @ 1.. =
        // SAFETY: the descriptor is open, and the kernel writes no more than the buffer holds.
        unsafe {
            libc::syscall(libc::SYS_getdents64, folder.as_raw_fd(), buffer.as_mut_ptr(), buffer.len())
        }
    {
        let mut entries = &buffer[..filled as usize];
        while entries.len() > NAME {
            let (entry, later) =
                entries.split_at(u16::from_ne_bytes([entries[LENGTH], entries[LENGTH + 1]]).into());
            let name = CStr::from_bytes_until_nul(&entry[NAME..]).ok();
            numbers.extend(name.and_then(|name| name.to_str().ok()?.parse::<u32>().ok()));
            entries = later;
        }
    }
    numbers
}

/// The ids of this process's threads. One may be missing while another one exits.
pub fn threads() -> Vec<u32> {
    numbers_in("/proc/self/task")
}

/// The processes that any thread of `process` has started.
pub fn children_of(process: u32) -> Vec<u32> {
    let mut children = Vec::new();
    for thread in numbers_in(format!("/proc/{process}/task")) {
        let list = fs::read_to_string(format!("/proc/{process}/task/{thread}/children")).unwrap_or_default();
        children.extend(list.split(' ').filter_map(|id| id.parse::<u32>().ok()));
    }
    children
}

/// `None` if `process` is gone.
pub fn parent_of(process: u32) -> Option<u32> {
    Stat::of(process)?.field(4)
}

/// When `process` began, in hundredths of a second since the boot.
pub fn start_ticks(process: u32) -> Option<u64> {
    Stat::of(process)?.field(22)
}

/// Once the main thread has called `pthread_exit`, how many other threads there are.
pub fn threads_after_main() -> Option<usize> {
    let stat = Stat::of("self").filter(|stat| stat.field(3) == Some('Z'))?;
    stat.field::<usize>(20)?.checked_sub(1)
}

/// The fields of a `stat` file from the third on.
struct Stat(String);

impl Stat {
    fn of(process: impl Display) -> Option<Self> {
        Self::parse(&fs::read(format!("/proc/{process}/stat")).ok()?)
    }

    /// The program's name comes before the last parenthesis, and may hold anything.
    fn parse(line: &[u8]) -> Option<Self> {
        Some(Self(str::from_utf8(line.rsplit(|&byte| byte == b')').next()?).ok()?.to_owned()))
    }

    /// By its number in proc(5).
    fn field<T: FromStr>(&self, number: usize) -> Option<T> {
        self.0.split_whitespace().nth(number - 3)?.parse().ok()
    }
}

/// A setting under `/proc/sys/kernel`.
pub fn kernel_setting<T: FromStr>(name: &str) -> Option<T> {
    fs::read_to_string(format!("/proc/sys/kernel/{name}")).ok()?.trim().parse().ok()
}

#[test]
fn fields_are_counted_from_the_end_of_any_name() {
    let stat = Stat::parse(b"7 (a) S 1 \xff) Z 42 7\n").unwrap();
    assert_eq!((stat.field(3), stat.field(4), stat.field::<u32>(6)), (Some('Z'), Some(42), None));
    assert_eq!(parent_of(std::process::id()), Some(std::os::unix::process::parent_id()));
    // Other tests' threads are ending.
    assert!((0..100).any(|_| threads().contains(&crate::thread_id())));
}
