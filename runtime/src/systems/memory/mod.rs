//! Allocations and resident memory.

use super::System;

pub(super) struct Memory;

impl System for Memory {}
