//! Context switches from `getrusage`. The perf event is raised in kernel mode, so it counts 0 for an ordinary user.

use super::{Reader, Source};

/// The metrics that all stand for context switches.
pub struct Switches(pub Vec<String>);

impl Source for Switches {
    fn metrics(&self) -> &[String] {
        &self.0
    }

    fn open_thread(&self) -> Result<Box<dyn Reader>, String> {
        Ok(Box::new(Since(so_far())))
    }
}

struct Since(u64);

impl Reader for Since {
    fn read(&mut self, totals: &mut [u64]) -> bool {
        totals.fill(so_far().saturating_sub(self.0));
        true
    }
}

fn so_far() -> u64 {
    let usage = calicore_os::usage(libc::RUSAGE_THREAD);
    (usage.ru_nvcsw + usage.ru_nivcsw) as u64
}
