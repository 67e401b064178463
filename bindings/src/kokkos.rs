//! Kokkos's tools interface.
