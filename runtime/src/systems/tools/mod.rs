//! Other tools that are told of regions.

use super::System;

pub(super) struct Tools;

impl System for Tools {}
