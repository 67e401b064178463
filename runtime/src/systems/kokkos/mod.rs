//! Kokkos's kernels and regions.

use super::System;

pub(super) struct Kokkos;

impl System for Kokkos {}
