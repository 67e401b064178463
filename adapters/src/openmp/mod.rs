//! OpenMP's tools interface, OMPT: its callbacks as plain events, and what else in the process concerns it.
//!
//! The numbers and signatures are those of OpenMP 5.0 to 5.2, so no header is needed.

mod callbacks;
mod constructs;
mod neighbours;

pub use callbacks::{Data, Event, Observer, accept, processor};
pub use constructs::{Activity, ThreadKind, Wait, Work};
pub use neighbours::{OtherTool, Request, earlier_tool, has_runtime_with_tools, runtime_without_tools};
