//! CalQL, Caliper's query language, and its formatters.
//!
//! Each record passes through `LET`, then `WHERE`, then the aggregation if there is one, and ends in
//! the formatter. [`Query::run`] does that for a profile in memory; a [`Run`] takes records as they
//! are read, from any number of threads, and [`Partial`]s join what several processes have read.
//!
//! This code runs inside the measured program. It starts no thread and never recurses over data.
//!
//! ```
//! use calicore_profile::{Profile, Properties, ValueType};
//! use calicore_query::Query;
//!
//! let mut profile = Profile::new();
//! let region = profile.attribute("region", ValueType::Str, Properties::NESTED);
//! let main = profile.child(None, region, "main".into());
//! profile.push_record(&[main], &[]);
//! profile.push_record(&[main], &[]);
//!
//! let mut text = Vec::new();
//! Query::parse("SELECT count() GROUP BY path FORMAT tree")?.run(&profile, &mut text)?;
//! assert_eq!(text, b"Path count \nmain     2 \n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod aggregate;
pub mod ast;
mod derive;
mod filter;
mod format;
mod parse;
mod partial;
mod run;
pub mod signature;
mod sum;

pub use ast::Query;
pub use format::trims;
pub use parse::{ParseError, quote};
pub use partial::Partial;
pub use run::{Part, Run};
