//! Kokkos's kernels and regions.
//!
//! As in Caliper they are ordinary regions, which every channel sees while one has asked for them.

pub mod arguments;
pub mod data;

use std::cell::Cell;
use std::ffi::OsString;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use calicore_adapters::kokkos::{given_tool, offer_library};
use calicore_configs::Channel;
use calicore_os::own_file;
use calicore_profile::{Context, ValueType};
use calicore_regions::{Attr, Name, REGION};

use super::System;
use crate::log::say_for_host;
use crate::record::{CONTEXT, Contents, Feed, Known};
use crate::{entry, launch};

/// Whether Kokkos has loaded this library as its tool.
static IS_ATTACHED: AtomicBool = AtomicBool::new(false);
/// Whether a message has said that it has not.
static IS_SAID: AtomicBool = AtomicBool::new(false);
/// What the running channels ask for.
static MAKES_REGIONS: AtomicBool = AtomicBool::new(false);
static IS_ASYNCHRONOUS: AtomicBool = AtomicBool::new(false);
static KERNEL_TYPE: OnceLock<Option<Attr>> = OnceLock::new();

thread_local! {
    /// How many of Kokkos's kernels and regions are open as regions. Any others are around those.
    static OPEN: Cell<u32> = const { Cell::new(0) };
}

pub(super) struct Kokkos;

impl System for Kokkos {
    fn follow(&self, started: &[&Feed], is_forked: bool) {
        let plans = || started.iter().filter_map(|feed| feed.spec.plan.systems.kokkos.as_ref());
        let timed = || plans().filter(|plan| plan.regions);
        let makes_regions = timed().next().is_some();
        if makes_regions {
            KERNEL_TYPE.get_or_init(|| Known::own("kernel_type", ValueType::Str, CONTEXT, &[]));
        }
        MAKES_REGIONS.store(makes_regions, Release);
        IS_ASYNCHRONOUS.store(makes_regions && timed().all(|plan| plan.is_asynchronous), Relaxed);
        data::follow(plans().any(|plan| plan.data));

        static HAS_STARTED: AtomicBool = AtomicBool::new(false);
        let is_first = !started.is_empty() && !HAS_STARTED.swap(true, Relaxed);
        if is_first && plans().next().is_some() && !is_forked && is_preloaded() {
            // SAFETY: a preloaded library starts its first channels in its constructor, before `main`.
            unsafe { offer_library() };
        }
    }

    fn complete(&self, feed: &Feed, _: &mut Contents, _: &mut Context, is_outside: bool) {
        if feed.spec.plan.systems.kokkos.is_none() || is_outside || IS_ATTACHED.load(Relaxed) {
            return;
        }
        let is_helper = launch::is_descendant() && feed.pool.progress() == 0;
        if !is_helper && !IS_SAID.swap(true, Relaxed) {
            say_for_host(&why_unattached());
        }
    }
}

/// Whether a message has said that `plan` gets nothing of Kokkos.
pub(crate) fn is_refused(plan: &Channel) -> bool {
    plan.systems.kokkos.is_some() && IS_SAID.load(Relaxed)
}

fn is_preloaded() -> bool {
    let lists_us =
        |list: OsString| std::env::split_paths(&list).any(|path| Some(path.as_os_str()) == own_file());
    launch::config().is_some()
        && !launch::is_on_the_way()
        && std::env::var_os("LD_PRELOAD").is_some_and(lists_us)
}

fn why_unattached() -> String {
    let cause = match given_tool() {
        Some(tool) => format!("Kokkos has not called calicore under {tool:?}"),
        None => "Kokkos has not called calicore".to_owned(),
    };
    format!(
        "{cause}, so its kernels are missing\n\
         help: set KOKKOS_TOOLS_LIBS, or before Kokkos 3.7 KOKKOS_PROFILE_LIBRARY, to {}",
        own_file().unwrap_or("libcaliper.so".as_ref()).display()
    )
}

/// Kokkos starts. So does the measurement.
pub fn attach() {
    IS_ATTACHED.store(true, Relaxed);
    entry::init();
}

/// Whether Kokkos has to wait for the device around each kernel and region, so that their times are the device's.
pub fn needs_fences() -> bool {
    !IS_ASYNCHRONOUS.load(Relaxed)
}

/// Opens a kernel or a fence, and gives what [`end`] needs. That is 0 for one that is no region.
#[inline]
pub fn begin(kind: &[u8], name: impl Name) -> u64 {
    if MAKES_REGIONS.load(Acquire) { open(kind, name) } else { 0 }
}

/// Also ends what an exception has left open inside it.
#[inline]
pub fn end(id: u64) {
    let (level, name) = ((id >> 32) as u32, id as u32);
    while level > 0 && OPEN.get() >= level {
        // In process scope, the innermost region may be another thread's.
        close((OPEN.get() == level && name != 0).then_some(name));
    }
}

/// Opens a region of the program's. Its end has no id, so inside another it is opened even while no channel asks.
pub fn push(name: impl Name) {
    if OPEN.get() > 0 || MAKES_REGIONS.load(Acquire) {
        open(b"kokkos.user_region", name);
    }
}

/// Ends the innermost one.
pub fn pop() {
    if OPEN.get() > 0 {
        close(None);
    }
}

fn open(kind: &[u8], name: impl Name) -> u64 {
    let Some(&Some(kernel_type)) = KERNEL_TYPE.get() else { return 0 };
    entry::begin(kernel_type, kind);
    OPEN.set(OPEN.get() + 1);
    u64::from(OPEN.get()) << 32 | u64::from(entry::enter(&REGION, name))
}

fn close(name: Option<u32>) {
    OPEN.set(OPEN.get() - 1);
    entry::end(&REGION, name);
    KERNEL_TYPE.get().into_iter().flatten().for_each(|kernel_type| entry::end(kernel_type, None::<u32>));
}
