//! Presents profiles to people.
//!
//! A text report is a [`Summary`] of the run, followed by the output of its recipe's queries.
//! The run and `calicore report` both get it from a profile, through the same code. Nothing here measures or
//! calls MPI: the runtime gathers the data, and carries what is [`Reducible`] between ranks.
//!
//! [`samples`] and [`counts`] make the reports of sampling and of top-down, and [`Staged`] those that are queries.
//! [`saved`] picks among them for the parts that processes have left in files.

pub mod balance;
pub mod counts;
pub mod diff;
pub mod digest;
pub mod export;
mod foreign;
mod loops;
pub mod names;
mod notes;
mod page;
mod reducible;
pub mod samples;
pub mod saved;
mod spot;
mod stages;
mod summary;
pub mod terms;
mod text;

pub use diff::Diff;
pub use digest::Digest;
pub use foreign::fitting_query;
pub use notes::ending_note;
pub use page::{diff_page, page};
pub use reducible::Reducible;
pub use stages::{LoopSizes, Staged, Tables};
pub use summary::Summary;
pub use text::{answer, join_sections};
