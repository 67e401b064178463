//! What the kernel says about this process and its threads.

use std::fs;
use std::str::FromStr;

/// The entries of a folder whose names are numbers.
pub fn numbers_in(folder: &str) -> Vec<u32> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// The ids of this process's threads. One may be missing while another one exits.
pub fn threads() -> Vec<u32> {
    numbers_in("/proc/self/task")
}

pub fn is_alive(thread: u32) -> bool {
    // SAFETY: signal 0 only checks that the thread exists.
    unsafe { libc::syscall(libc::SYS_tgkill, std::process::id(), thread, 0) == 0 }
}

/// Once the main thread has called `pthread_exit`, how many other threads there are.
pub fn threads_after_main() -> Option<usize> {
    let stat = fs::read("/proc/self/stat").ok()?;
    // The program's name comes before the last parenthesis, and may hold anything.
    let fields = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
    let mut fields = fields.split_whitespace();
    fields.next().filter(|&state| state == "Z")?;
    fields.nth(16)?.parse::<usize>().ok()?.checked_sub(1)
}

/// A setting under `/proc/sys/kernel`.
pub fn kernel_setting<T: FromStr>(name: &str) -> Option<T> {
    fs::read_to_string(format!("/proc/sys/kernel/{name}")).ok()?.trim().parse().ok()
}

/// The clock of a thread's CPU time, as the kernel encodes it.
pub fn cpu_clock(thread: u32) -> libc::clockid_t {
    (!(thread as i32) << 3) | 6
}

/// Reads a clock; 0 once its thread is gone.
pub fn clock_ns(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a valid place for the result.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
