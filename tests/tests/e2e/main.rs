//! calicore as its users meet it. One program, so that it is installed once.

mod adiak;
mod attribution;
mod bad_input;
mod breakdown;
mod build_systems;
mod c_api;
mod callpaths;
mod commands;
mod counters;
mod counters_shared;
mod cpp_api;
mod cuda;
mod diff;
mod exports;
mod fortran;
mod io;
mod kokkos;
mod launching;
mod many_threads;
mod memory;
mod mpi_calls;
mod mpi_query;
mod mpi_reports;
mod mpi_samples;
mod openmp;
mod other_kernels;
mod outside;
mod page;
mod python;
mod readers;
mod real_programs;
mod regions;
mod repeats;
mod reports;
mod rust_api;
mod services;
mod services_stacks;
mod survival;
mod timing;
mod tools;
mod topdown;
mod topdown_functions;
mod topdown_processors;
mod transparency;
mod unharmed;

/// Every way to take samples that works here: both layouts of perf, and timers.
fn sources() -> Vec<&'static str> {
    [perf_layouts(), vec!["sample.source=timer"]].concat()
}

fn perf_layouts() -> Vec<&'static str> {
    let layouts = ["sample.source=perf,sample.layout=core", "sample.source=perf,sample.layout=thread"];
    layouts.into_iter().filter(|_| calicore_tests::perf_is_allowed()).collect()
}

/// Samples follow CPU time closely, but the kernel's ticks blur them. What a hypervisor has stolen
/// may have gone to any one region, and so widens the margins.
#[track_caller]
fn assert_about(found: f64, expected: f64, context: impl std::fmt::Debug) {
    let blur = 1.0 + 2.0 * calicore_tests::stolen_per_second();
    let range = 0.7 / blur * expected..1.35 * blur * expected;
    assert!(range.contains(&found), "{found}, not {expected} with a blur of {blur}: {context:?}");
}
