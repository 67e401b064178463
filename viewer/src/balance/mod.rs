//! How evenly the work is spread: over ranks, and with `sample.by` over cores or threads.
//!
//! Sampling and top-down reports share these tables.

mod parts;
mod splitter;
mod spread;
mod table;

pub use parts::{Load, Parts, Readings, add_readings};
pub use splitter::Splitter;
pub(crate) use splitter::{attribute, cpus_of, recorded_by};
pub(crate) use spread::Style;
pub use spread::{Spread, Spreads};
pub(crate) use table::Entry;
