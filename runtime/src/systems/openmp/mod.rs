//! OpenMP's constructs.

use super::System;

pub(super) struct OpenMp;

impl System for OpenMp {}
