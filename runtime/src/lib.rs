//! Runs a config in a process, and is calicore's Rust API.
//!
//! Annotate with [`region`], [`phase`], [`Loop`] and [`Attribute`]. `CALI_CONFIG`, or [`config_set`],
//! says what is measured, and the reports are written when the process exits. A [`ConfigManager`]
//! starts and flushes measurements at any time, and [`add_source`] adds a metric of your own.
//! Under `calicore run`, and in a program that also links `libcaliper.so`, the calls go to that
//! library, so that there is one profile.
//!
//! ```
//! let _solve = calicore_runtime::region("solve");
//! for _ in 0..3 {
//!     let _step = calicore_runtime::region("step");
//! }
//! ```

mod api;
mod channels;
mod claims;
mod counting;
mod destination;
mod dump;
pub mod entry;
mod file_names;
mod first_call;
mod flush;
mod fork;
mod host;
pub mod launch;
mod live;
mod log;
mod lookup;
#[doc(hidden)]
pub mod mpi_calls;
mod on_request;
mod outputs;
mod pages;
mod process;
mod ranks;
mod record;
mod records;
mod sampled;
mod samples;
mod sampling;
mod saved;
mod sink;
mod stacks;
mod streams;
mod summary;
#[doc(hidden)]
pub mod survival;
#[doc(hidden)]
pub mod systems;
mod translate;

#[doc(hidden)]
pub use api::link;
pub use api::{Attribute, ConfigManager, Guard, Loop, ManagerError, Value, ValueGuard};
pub use api::{add_source, comm_region, config_preset, config_set, flush, init, phase, region, set_global};
pub use calicore_profile::{Properties, ValueType};
pub use destination::check_output;
pub use host::{is_first_with, is_first_with_for_good};
