//! Gives the work of a GPU to the regions that launched it, whoever made the GPU.
//!
//! A vendor's module tells of launches, each with a number, and later of the [`Work`] that bears those numbers.
//! The [`Ledger`] joins the two, and [`Totals`] adds them up.

mod ledger;
#[cfg(test)]
mod tests;

pub use ledger::{Ledger, Limits};

/// One kernel, copy or fill that a GPU ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Work<T> {
    /// The number of the call that launched it. All nodes of a graph have one number.
    pub launch: u64,
    /// What it was: a [`Task`], or what its user makes of that.
    pub task: T,
    /// The vendor's number of the GPU.
    pub device: u32,
    /// The vendor's number of the queue.
    pub stream: u32,
    /// Nanoseconds on the vendor's clock, or 0 if unknown.
    pub start_ns: u64,
    /// The same.
    pub end_ns: u64,
    /// Those that a copy or a fill wrote.
    pub bytes: Option<u64>,
}

/// What a GPU did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task<'a> {
    /// With its symbol.
    Kernel(&'a [u8]),
    /// With its direction, such as `HtoD`.
    Copy(&'static str),
    /// Memory was set to one value.
    Fill,
}

impl<T> Work<T> {
    /// `None` if it had not ended when its record was given up, or could not be timed.
    pub fn duration_ns(&self) -> Option<u64> {
        self.end_ns.checked_sub(self.start_ns).filter(|_| self.start_ns != 0)
    }

    /// The same with another description.
    pub fn with_task<U>(&self, task: U) -> Work<U> {
        let Self { launch, device, stream, start_ns, end_ns, bytes, task: _ } = *self;
        Work { launch, task, device, stream, start_ns, end_ns, bytes }
    }
}

/// Work that is added up. Work that overlaps, on several streams or GPUs, counts in full.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    /// All of it.
    pub count: u64,
    /// That without a duration.
    pub untimed: u64,
    /// `None` if none has a duration.
    pub duration_ns: Option<u64>,
    /// `None` for kernels.
    pub bytes: Option<u64>,
}

impl Totals {
    /// Adds one piece of work.
    pub fn add<T>(&mut self, work: &Work<T>) {
        let plus = |sum: Option<u64>, more: Option<u64>| {
            more.map(|more| more.saturating_add(sum.unwrap_or(0))).or(sum)
        };
        self.count += 1;
        self.untimed += u64::from(work.duration_ns().is_none());
        self.duration_ns = plus(self.duration_ns, work.duration_ns());
        self.bytes = plus(self.bytes, work.bytes);
    }
}
