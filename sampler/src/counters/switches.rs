//! Context switches from `getrusage`. The perf event is raised in kernel mode, so it counts 0 for an ordinary user.

use super::usage::{Usage, Used};
use super::{Reader, Source};

/// The metrics that all stand for context switches.
pub struct Switches(pub Vec<String>);

impl Source for Switches {
    fn metrics(&self) -> &[String] {
        &self.0
    }

    fn open_thread(&self) -> Result<Box<dyn Reader>, String> {
        Ok(Box::new(Usage::since_now(&vec![Used::Switches; self.0.len()], false)))
    }
}
