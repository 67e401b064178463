//! What the kernel counts of every thread anyway. Reading it needs no permission and no descriptor.

use calicore_os::clock_ns;

use super::Reader;

/// One such total.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Used {
    /// Nanoseconds on a CPU, in user and kernel mode.
    CpuTime,
    /// Minor and major page faults.
    Faults,
    /// All context switches.
    Switches,
    /// Those in which the thread blocked.
    Waits,
}

/// The totals of the calling thread, or of the process with its ended threads, since it was made.
pub struct Usage {
    is_process: bool,
    kinds: Vec<Used>,
    start: [u64; 4],
}

impl Usage {
    pub fn since_now(kinds: &[Used], is_process: bool) -> Self {
        let usage = Self { is_process, kinds: kinds.to_vec(), start: [0; 4] };
        Self { start: usage.so_far(), ..usage }
    }

    /// In the order of [`Used`].
    fn so_far(&self) -> [u64; 4] {
        let (whose, clock) = match self.is_process {
            true => (libc::RUSAGE_SELF, libc::CLOCK_PROCESS_CPUTIME_ID),
            false => (libc::RUSAGE_THREAD, libc::CLOCK_THREAD_CPUTIME_ID),
        };
        let usage = calicore_os::usage(whose);
        let cpu_ns = if self.kinds.contains(&Used::CpuTime) { clock_ns(clock) } else { 0 };
        let (faults, switches) = (usage.ru_minflt + usage.ru_majflt, usage.ru_nvcsw + usage.ru_nivcsw);
        [cpu_ns, faults as u64, switches as u64, usage.ru_nvcsw as u64]
    }
}

impl Reader for Usage {
    fn read(&mut self, totals: &mut [u64]) -> bool {
        let now = self.so_far();
        for (total, &kind) in totals.iter_mut().zip(&self.kinds) {
            *total = now[kind as usize].saturating_sub(self.start[kind as usize]);
        }
        true
    }
}
