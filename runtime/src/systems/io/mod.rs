//! Reads and writes.

use super::System;

pub(super) struct Io;

impl System for Io {}
