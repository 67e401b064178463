//! What to sample, and how.

use crate::Event;

/// The most stack that the kernel copies with a sample.
pub const MAX_STACK_BYTES: u32 = 65_000;

/// How perf events and their rings are spread over the process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// One inherited event and ring per CPU.
    Core,
    /// One event and ring per thread.
    Thread,
}

impl Layout {
    /// The value of `sample.layout`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Core => "core",
            Self::Thread => "thread",
        }
    }
}

/// Where samples come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// `perf_event_open`: the kernel copies the stack, and no signal is sent.
    Perf,
    /// A CPU-time timer per thread, whose signal handler unwinds.
    Timer,
}

/// A request for samples. `None` leaves a choice to the sampler.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// By default cycles where there is a PMU, else the task clock.
    pub event: Option<Event>,
    /// Samples per second of a thread's CPU time.
    pub frequency: u32,
    /// Events per sample, in place of `frequency`.
    pub period: Option<u64>,
    /// By default per core, if the rings fit.
    pub layout: Option<Layout>,
    /// By default perf, and the timer where that is denied.
    pub source: Option<Source>,
    /// Whether samples have call stacks.
    pub callpath: bool,
    /// How much of the stack a perf sample copies.
    pub stack_bytes: u32,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            event: None,
            frequency: 200,
            period: None,
            layout: None,
            source: None,
            callpath: true,
            stack_bytes: 16 << 10,
        }
    }
}

impl Settings {
    /// The stack copy as the kernel takes it: whole words, and none without call paths.
    pub(crate) fn copied_bytes(&self) -> u32 {
        if self.callpath { self.stack_bytes.min(MAX_STACK_BYTES) & !7 } else { 0 }
    }

    /// The period for an event that occurs `per_second` times a second.
    ///
    /// It is 0.8 % short, so that samples do not keep step with a program that works in round intervals.
    pub(crate) fn period_at(&self, per_second: f64) -> u64 {
        ((per_second / f64::from(self.frequency.max(1)) * 0.991_91) as u64).max(1)
    }
}
