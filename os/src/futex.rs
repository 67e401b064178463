//! A number that threads, signal handlers and other processes can wait on: no lock, allocation or descriptor.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use crate::now_ns;

/// For the threads of one process.
pub type Word = Futex<false>;
/// For memory that other processes have mapped too.
pub type SharedWord = Futex<true>;

/// Each change wakes all who wait.
#[derive(Default)]
#[repr(transparent)]
pub struct Futex<const IS_SHARED: bool>(AtomicU32);

impl<const IS_SHARED: bool> Futex<IS_SHARED> {
    const FLAGS: libc::c_int = if IS_SHARED { 0 } else { libc::FUTEX_PRIVATE_FLAG };

    /// One that is 0.
    pub const fn new() -> Self {
        Self(AtomicU32::new(0))
    }

    /// Its value now.
    pub fn get(&self) -> u32 {
        self.0.load(SeqCst)
    }

    /// Sets it.
    pub fn set(&self, value: u32) {
        self.0.store(value, SeqCst);
        self.wake();
    }

    /// Sets it, unless it is greater.
    pub fn raise(&self, value: u32) {
        self.0.fetch_max(value, SeqCst);
        self.wake();
    }

    /// Adds one, and gives the sum.
    pub fn ring(&self) -> u32 {
        let value = self.0.fetch_add(1, SeqCst).wrapping_add(1);
        self.wake();
        value
    }

    /// Sleeps while it is `value`. May return early.
    pub fn wait(&self, value: u32, timeout: Duration) {
        let timeout =
            libc::timespec { tv_sec: timeout.as_secs() as i64, tv_nsec: timeout.subsec_nanos().into() };
        // SAFETY: the word and the timeout outlive the call.
        unsafe {
            libc::syscall(
                libc::SYS_futex,
                self.0.as_ptr(),
                libc::FUTEX_WAIT | Self::FLAGS,
                value,
                &raw const timeout,
            )
        };
    }

    /// Sleeps while it is 0. False if it still is at `deadline_ns`.
    pub fn await_set(&self, deadline_ns: u64) -> bool {
        while self.get() == 0 {
            let Some(left_ns) = deadline_ns.checked_sub(now_ns()) else { return false };
            self.wait(0, Duration::from_nanos(left_ns));
        }
        true
    }

    fn wake(&self) {
        // SAFETY: the word outlives the call.
        unsafe { libc::syscall(libc::SYS_futex, self.0.as_ptr(), libc::FUTEX_WAKE | Self::FLAGS, i32::MAX) };
    }
}

/// Sleeps, and is no point of cancellation.
pub fn sleep_until(deadline_ns: u64) {
    Word::new().await_set(deadline_ns);
}
