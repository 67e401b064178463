//! Presents profiles to people.
//!
//! A text report is a [`Summary`] of the run, followed by the output of its recipe's queries.
//! The run and `calicore report` both get it from a profile, through the same code.

pub mod diff;
pub mod digest;
pub mod export;
mod foreign;
mod loops;
mod notes;
mod page;
mod spot;
mod stages;
mod summary;
mod text;

pub use diff::Diff;
pub use digest::Digest;
pub use foreign::fitting_query;
pub use page::{diff_page, page};
pub use stages::{LoopSizes, Staged, Tables};
pub use summary::Summary;
pub use text::{join_sections, notes_text};
