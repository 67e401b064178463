//! The annotation hot path: each thread's stack of open regions, and the process's.
//!
//! A stack is one pointer into a tree of regions that is never freed. Entering a
//! known region neither locks nor allocates, and reads no clock unless the thread
//! was sampled since its last transition or a [`Meter`] times it. A [`Timeline`] answers, from any thread,
//! which region was open at the time of a sample.

mod annotate;
mod arch;
mod attribute;
mod board;
mod cache;
pub mod clock;
mod datum;
mod fault;
mod lessons;
mod listener;
mod literal;
mod meter;
mod name;
mod observer;
mod process;
mod quick;
mod registry;
mod shelf;
mod slots;
mod thread;
mod timeline;
mod tree;

pub use attribute::{Attr, Attribute, COMM_REGION, ITERATION, LOOP, MAX_ATTRIBUTES, PHASE, REGION, Scope};
pub use board::Wanted;
pub use datum::{Datum, Entry};
pub use fault::{Fault, mismatches, on_fault};
pub use lessons::{Lessons, Transition};
pub use listener::{Listener, Step, alert_threads, set_listener};
pub use meter::{MAX_ROWS, Meter, Row, Stat, Table};
pub use name::{CName, Name};
pub use observer::{Observer, Signal, Watch, set_observer};
pub use process::{globals, process_timeline};
pub use quick::{Attention, Reach};
pub use registry::{ForkGuard, Ignored, is_ignored, timelines, with_new_thread, with_thread};
pub use thread::ThreadRegions;
pub use timeline::Timeline;
pub use tree::{MAX_DEPTH, MAX_NAME_BYTES, MAX_REGIONS, Node, Region, annotated};
