//! Allocations and resident memory.
//!
//! Each channel has a ledger, with an account for each region. A live block remembers its site: the thread, the
//! accounts and the ledgers that it was charged to. So whichever thread releases it, and whenever, credits just those.

mod books;
mod heap;
mod labels;
mod names;
mod rider;
mod seat;

use std::sync::atomic::Ordering::Relaxed;

use calicore_adapters::memory::{self, gauge, statm};
use calicore_configs::systems::memory::Memory as Plan;
use calicore_os::lock;
use calicore_profile::{Context, Properties, ValueType};
pub use labels::{Tracked, is_tracking, track, untrack};

use super::{Rider, System};
use crate::log::say_for_host;
use crate::record::{Contents, Feed};

pub(super) struct Memory;

impl System for Memory {
    fn follow(&self, started: &[&Feed], is_forked: bool) {
        let plans = || started.iter().filter_map(|feed| plan_of(feed));
        if !books::exist() && plans().next().is_none() {
            return;
        }
        if books::open() && is_forked {
            statm::forget();
        }
        _ = (names::names(), seat::exit_key());
        if plans().any(|plan| plan.heap) {
            heap::install(is_forked);
        }
        if plans().any(|plan| plan.is_exact) {
            gauge::IS_EXACT.store(true, Relaxed);
        }
        seat::settle();
        let followers = started.iter().filter(|feed| plan_of(feed).is_some_and(Plan::follows_blocks));
        lock(&books::shared().books).follow(&followers.copied().collect::<Vec<_>>());
    }

    fn rider(&self, feed: &Feed) -> Option<Box<dyn Rider>> {
        let plan = plan_of(feed).filter(|plan| plan.peak || plan.active || plan.resolves || plan.pages)?;
        let ledger = plan.follows_blocks().then(|| lock(&books::shared().books).ledger(feed));
        Some(Box::new(rider::Reader::new(plan, ledger)))
    }

    fn complete(&self, feed: &Feed, contents: &mut Contents, globals: &mut Context, is_outside: bool) {
        let Some(plan) = plan_of(feed).filter(|plan| plan.follows_blocks() && books::exist()) else { return };
        if plan.heap && !is_outside {
            heap::check(memory::refusal());
        }
        seat::settle();
        let (ledger, rows) = lock(&books::shared().books).rows(feed);
        if ledger.is_blind() {
            return;
        }
        contents.rows.extend(rows);
        if let blur @ 1.. = ledger.total.blur_bytes() {
            let properties = Properties::GLOBAL | Properties::SKIP_EVENTS;
            let attr = globals.attribute("alloc.highwatermark.blur", ValueType::UInt, properties);
            globals.set_global(attr, blur.into());
            if !is_outside {
                say_for_host(&format!(
                    "high-water marks may be off by up to {} KiB, because threads allocated at once at a high rate; \
                     counts and sizes are exact\nhelp: CALICORE_SYSALLOC_EXACT=true keeps them exact, and slows those threads",
                    blur >> 10
                ));
            }
        }
    }
}

fn plan_of(feed: &Feed) -> Option<Plan> {
    feed.spec.plan.systems.memory
}
