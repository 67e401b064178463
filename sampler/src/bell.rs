//! Wakes a thread from anywhere, a signal handler included: no lock, allocation or descriptor.

use std::time::Duration;

use calicore_os::Word;

use crate::background::has_given_up;

/// How often a wait checks that its answer can still come.
pub const GLANCE: Duration = Duration::from_millis(250);

/// Counts its rings, so that none is missed between looking and sleeping.
#[derive(Default)]
pub struct Bell(Word);

impl Bell {
    pub fn rings(&self) -> u32 {
        self.0.get()
    }

    pub fn ring(&self) {
        self.0.ring();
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
        self.0.wait(heard, timeout);
    }
}
