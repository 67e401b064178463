//! The annotation hot path: each thread's stack of open regions, and the process's.
//!
//! A stack is one pointer into a tree of regions that is never freed. Entering a
//! known region neither locks nor allocates, and reads no clock unless the thread
//! was sampled since its last transition. A [`Timeline`] answers, from any thread,
//! which region was open at the time of a sample.

mod arch;
mod cache;
mod fault;
mod literal;
mod name;
mod observer;
mod os;
mod process;
mod registry;
mod thread;
mod timeline;
mod tree;

pub use fault::{Fault, on_fault};
pub use name::{CName, Name};
pub use observer::{Observer, Signal, Watch, set_observer};
pub use os::{Discreet, lock, now_ns, thread_id};
pub use process::process_timeline;
pub use registry::{ForkGuard, Ignored, annotated, timelines, with_new_thread, with_thread};
pub use thread::{Scope, ThreadRegions};
pub use timeline::Timeline;
pub use tree::{Kind, MAX_DEPTH, MAX_NAME_BYTES, MAX_REGIONS, Node, Region};
