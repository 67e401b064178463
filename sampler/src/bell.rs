//! Wakes a thread from anywhere, a signal handler included: no lock, allocation or descriptor.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use crate::background::has_given_up;

/// How often a wait checks that its answer can still come.
pub const GLANCE: Duration = Duration::from_millis(250);

/// Counts its rings, so that none is missed between looking and sleeping.
#[derive(Default)]
pub struct Bell(AtomicU32);

impl Bell {
    pub fn rings(&self) -> u32 {
        self.0.load(SeqCst)
    }

    pub fn ring(&self) {
        self.0.fetch_add(1, SeqCst);
        let operation = libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG;
        // SAFETY: the word outlives the call.
        unsafe { libc::syscall(libc::SYS_futex, self.0.as_ptr(), operation, i32::MAX) };
    }

    /// Sleeps until it has rung at all. `None` if one of our threads has given up, so that it may never ring.
    pub fn await_first_ring(&self) -> Option<()> {
        while self.rings() == 0 {
            if has_given_up() {
                return None;
            }
            self.wait(0, GLANCE);
        }
        Some(())
    }

    /// Sleeps unless it has rung since [`Self::rings`] gave `heard`. May return early.
    pub fn wait(&self, heard: u32, timeout: Duration) {
        let timeout =
            libc::timespec { tv_sec: timeout.as_secs() as i64, tv_nsec: timeout.subsec_nanos().into() };
        let operation = libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG;
        // SAFETY: the word and the timeout outlive the call.
        unsafe { libc::syscall(libc::SYS_futex, self.0.as_ptr(), operation, heard, &raw const timeout) };
    }
}
