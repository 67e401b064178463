//! `libcaliper.so`: the C ABI. The headers in `include/caliper/` document each function.
//!
//! No function unwinds into its caller or changes `errno`, and each takes null for any pointer.
//!
//! # Safety
//! Every export has one contract, which the comments call the caller's promise: a pointer
//! is null or valid for what its header says, a string without a length is terminated, text in a
//! variant is still there, and an object of ours has not been deleted.

mod allocator;
mod annotation;
mod attributes;
mod boundary;
mod capsule;
mod channels;
mod control;
mod datatracker;
mod fortran;
mod kokkos;
mod manager;
mod mpi;
mod openmp;
mod region_times;
mod regions;
mod snapshots;
mod stand_ins;
mod types;
mod values;
mod variant;

use calicore_runtime::entry;

/// The program's malloc may be replaced, annotated or locked, so our memory is our own.
#[cfg_attr(not(feature = "system-allocator"), global_allocator)]
#[cfg_attr(feature = "system-allocator", expect(dead_code))]
static ALLOCATOR: allocator::Private = allocator::Private;

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = on_load;

extern "C" fn on_load() {
    // SAFETY: no thread of ours exists yet. Registered first, these handlers hold the allocator's lock innermost.
    unsafe { dlmalloc::enable_alloc_after_fork() };
    std::panic::set_hook(Box::new(|panic| entry::report_fault(&panic.to_string())));
    calicore_runtime::mpi_calls::on_load();
    entry::on_load();
}
