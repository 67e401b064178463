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
mod symbols;
pub mod tools;

pub use loaded::is_defined;

/// Whether `address` is in the dynamic loader. It does not take the lock that `dlopen` holds.
pub fn is_in_loader(address: usize) -> bool {
    loaded::any_object(|object| {
        object.segment_of(address).is_some() && object.definition(c"_rtld_global").is_some()
    })
}
