//! Samples the calling process, and counts the samples by region and raw call stack.
//!
//! [`Sampler::start`] takes [`Settings`]; [`Sampler::finish`] gives a [`Recording`] of addresses,
//! which nothing here turns into names. Samples come from `perf_event_open`, or from CPU-time
//! timers where that is denied. Memory grows with distinct stacks, never with run time.
//!
//! [`walk_stack`] needs no sampler: it unwinds its caller, and an [`Atlas`] tells where the addresses are.

mod arch;
mod atlas;
mod background;
mod bell;
mod control;
pub mod counters;
mod desk;
mod error;
mod event;
mod group_tally;
mod helper;
mod keeper;
mod limits;
mod live;
mod modules;
mod perf;
mod plan;
mod recording;
mod settings;
mod space;
mod tally;
mod timer;
pub mod topdown;
mod unwind;
mod walk;

pub use atlas::Atlas;
pub use background::{give_up_if_ours, is_ours, run_aside};
pub use calicore_topology::{Cpu, Machine};
pub use control::Sampler;
pub use error::StartError;
pub use event::{Event, UnknownEvent};
pub use group_tally::{GroupSums, GroupTally};
pub use helper::{is_program_over, spawn_helper};
pub use limits::Limits;
pub use modules::{Frame, Module, Place};
pub use perf::{Abilities, abilities};
pub use plan::{Plan, size_text};
pub use recording::{Counts, CpuTime, Method, Recording, Unit};
pub use settings::{Layout, MAX_STACK_BYTES, Settings, Source, Split};
pub use tally::{StackId, Tally, Weight};
pub use walk::walk_stack;
