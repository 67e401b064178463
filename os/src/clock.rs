//! The kernel's clocks.

/// Reads a clock; 0 once its thread is gone.
#[inline]
pub fn clock_ns(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a valid place for the result.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Nanoseconds on `CLOCK_MONOTONIC`, the clock that samples are stamped with.
#[inline]
pub fn now_ns() -> u64 {
    clock_ns(libc::CLOCK_MONOTONIC)
}

/// The CPU time of all threads of this process, ours included.
pub fn process_cpu_seconds() -> f64 {
    clock_ns(libc::CLOCK_PROCESS_CPUTIME_ID) as f64 * 1e-9
}

/// The clock of a thread's CPU time, as the kernel encodes it.
pub fn cpu_clock(thread: u32) -> libc::clockid_t {
    (!(thread as i32) << 3) | 6
}

/// The CPU time of a thread of this process; 0 once it is gone.
pub fn thread_cpu_ns(thread: u32) -> u64 {
    clock_ns(cpu_clock(thread))
}
