//! Cores, caches and NUMA nodes as a plain value; CPU identity; pinning.
//!
//! [`Topology`] holds no handle and describes any machine: this one, or another one given as
//! hwloc's XML or synthetic string. Nothing here sets a variable, starts a process or moves a
//! thread, apart from [`pin_current_thread`].
//!
//! ```
//! let node = calicore_topology::Topology::from_synthetic("Package:2 L3Cache:2 Core:8 PU:2")?;
//! assert_eq!((node.cores(), node.cpus.len(), node.l3_groups().len()), (32, 64, 4));
//! # Ok::<(), calicore_topology::TopologyError>(())
//! ```

mod cgroup;
mod cpu_list;
mod error;
mod hwloc;
mod identity;
mod machine;
mod pin;
mod processor;
mod sources;
mod synthetic;
mod sysfs;

pub use cpu_list::{cpu_list, parse as parse_cpu_list};
pub use error::TopologyError;
pub use identity::{cpu_model, is_hybrid};
pub use machine::{Cpu, Machine, Topology};
pub use pin::pin_current_thread;
pub use processor::{Pmu, Processor};
