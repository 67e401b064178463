//! OpenMP's constructs, through OMPT.
//!
//! They stand on no stack of regions. Each thread keeps its place in its teams, and only the channels that ask add that
//! to their records. A worker's records get the regions of the thread that formed the team. Its time between teams is
//! in no record.

mod attach;
mod describe;
mod names;
mod records;
mod teams;
mod thread;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use calicore_configs::Channel;
use calicore_profile::Context;

pub use attach::start_tool;
pub(crate) use describe::{Describer, thread_type};

use super::System;
use crate::record::{Contents, Feed};

/// Whether a running channel asks for the constructs.
static IS_MEASURED: AtomicBool = AtomicBool::new(false);
/// In a forked child the loader is not to be asked, and the parent has said what there is to say.
static IS_FORKED: AtomicBool = AtomicBool::new(false);

fn wants(plan: &Channel) -> bool {
    plan.systems.openmp.is_some()
}

/// Whether a message has said that `plan` lacks constructs.
pub(crate) fn is_refused(plan: &Channel) -> bool {
    wants(plan) && attach::IS_SAID.load(Relaxed)
}

pub(super) struct OpenMp;

impl System for OpenMp {
    fn follow(&self, started: &[&Feed], is_forked: bool) {
        IS_FORKED.store(is_forked, Relaxed);
        let is_measured = started.iter().any(|feed| wants(&feed.spec.plan));
        if is_measured {
            names::create();
        }
        if !IS_MEASURED.swap(is_measured, Relaxed) && is_measured {
            attach::explain(false);
        }
    }

    fn complete(&self, feed: &Feed, _: &mut Contents, _: &mut Context, is_outside: bool) {
        if wants(&feed.spec.plan) && !is_outside {
            attach::explain(true);
        }
    }
}
