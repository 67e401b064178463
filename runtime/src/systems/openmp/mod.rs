//! OpenMP's constructs, through OMPT.

mod describe;
mod names;

use calicore_configs::Channel;

pub(crate) use describe::{Describer, thread_type};

use super::System;
use crate::record::Feed;

fn wants(plan: &Channel) -> bool {
    plan.systems.openmp.is_some()
}

pub(super) struct OpenMp;

impl System for OpenMp {
    fn follow(&self, started: &[&Feed], _is_forked: bool) {
        if started.iter().any(|feed| wants(&feed.spec.plan)) {
            names::create();
        }
    }
}
