//! Kokkos's kernels and regions.
