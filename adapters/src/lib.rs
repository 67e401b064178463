//! What calicore takes from other software in the profiled process: one module per outside system.
//!
//! None of it is needed to build or to run. Each module looks for its system when a config asks for it.

pub mod adiak;
mod arch;
pub mod cuda;
pub mod gpu;
pub mod hooks;
pub mod io;
pub mod kokkos;
mod loaded;
pub mod memory;
pub mod mpi;
pub mod openmp;
pub mod rebind;
pub mod tools;

pub use loaded::{is_defined, is_in_loader};
