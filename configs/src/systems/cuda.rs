//! CUDA's calls, kernels and copies.

use super::{Has, System};
use crate::Service;
use crate::services::Values;

pub(super) const SERVICES: &[Service] = &[];

/// What a channel asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cuda {}

impl System for Cuda {
    fn resolve(_values: &mut Values, _has: Has<'_>) -> Option<Self> {
        None
    }

    fn describe(&self) -> Vec<String> {
        Vec::new()
    }

    fn makes_records(&self) -> bool {
        false
    }
}
