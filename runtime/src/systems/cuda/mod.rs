//! CUDA's calls, kernels and copies.

use super::System;

pub(super) struct Cuda;

impl System for Cuda {}
