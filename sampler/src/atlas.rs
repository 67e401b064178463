//! Where code is and was in this process, for walks outside a sampler.
//!
//! An atlas never changes; reading the mappings again gives a new one. So a forked child finds a whole
//! one whatever the parent's other threads were doing, and takes over the lock that they held.

use std::ops::Range;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32};
use std::time::Duration;

use calicore_os::Discreet;

use crate::modules::Modules;
use crate::space::{AddressSpace, Mapping};
use crate::{Frame, Module, live};

/// User addresses end below this bit. Above it, a walk's address counts the files that were at its place before.
const TENANT_SHIFT: u32 = 48;
const MAX_TENANTS: u64 = 1 << 14;

/// From `Arc::into_raw`, or null. Used under a [`Turn`].
static LATEST: AtomicPtr<Atlas> = AtomicPtr::new(ptr::null_mut());
/// The process that has the turn, or 0.
static TURN: AtomicU32 = AtomicU32::new(0);

/// Finds the file and offset of an address, also after the file was unloaded, if a walk has seen it.
#[derive(Default)]
pub struct Atlas {
    modules: Modules,
    /// What is mapped now.
    pub(crate) present: AddressSpace,
    /// Every file that was ever seen, at the addresses that walks give for it.
    history: AddressSpace,
    /// The present mappings that have taken another's place, with the bits that tell them apart.
    tenants: Vec<(Range<u64>, u64)>,
    /// This library's code; empty where it is part of the program.
    pub(crate) own_code: Range<u64>,
}

impl Atlas {
    /// Reads the mappings. If that fails, the atlas stays as it was.
    pub fn now() -> Arc<Self> {
        Self::replacing(|_| true)
    }

    /// One that is newer than `known`. Only the first thread that asks reads the mappings.
    pub(crate) fn newer_than(known: Option<&Arc<Self>>) -> Arc<Self> {
        Self::replacing(|latest| known.is_some_and(|known| Arc::ptr_eq(known, latest)))
    }

    /// The files that frames refer to, by index.
    pub fn modules(&self) -> &[Arc<Module>] {
        &self.modules.0
    }

    /// What is at `address`. Subtract 1 from a return address first. Address 0 stands for missing callers.
    pub fn frame(&self, address: u64) -> Frame {
        match address {
            0 => Frame::TRUNCATED,
            _ => self.history.find(address).map_or(Frame::UNKNOWN, |mapping| mapping.frame(address)),
        }
    }

    /// The address that keeps meaning the code that is at `address` now.
    #[inline]
    pub(crate) fn lasting(&self, address: u64) -> u64 {
        self.tenants
            .iter()
            .find(|(range, _)| range.contains(&address))
            .map_or(address, |(_, bits)| address | bits)
    }

    fn replacing(is_stale: impl FnOnce(&Arc<Self>) -> bool) -> Arc<Self> {
        let _discreet = Discreet::begin();
        let _turn = Turn::take();
        let pointer = LATEST.load(Acquire);
        // SAFETY: `LATEST` owns a count, which only the thread that has the turn gives up.
        let latest = (!pointer.is_null()).then(|| unsafe {
            Arc::increment_strong_count(pointer);
            Arc::from_raw(pointer)
        });
        if let Some(latest) = latest.clone().filter(|latest| !is_stale(latest)) {
            return latest;
        }
        let latest = latest.unwrap_or_default();
        let Some(next) = latest.successor().map(Arc::new) else { return latest };
        LATEST.store(Arc::into_raw(Arc::clone(&next)).cast_mut(), Release);
        if !pointer.is_null() {
            // SAFETY: this is the count that `LATEST` owned.
            drop(unsafe { Arc::from_raw(pointer) });
        }
        next
    }

    fn successor(&self) -> Option<Self> {
        let mut next =
            Self { modules: self.modules.clone(), history: self.history.clone(), ..Self::default() };
        let mut present = AddressSpace::scan(&mut next.modules).ok()?;
        live::forget_altered_headers(&mut present);
        // SAFETY: the call has no preconditions.
        let program = unsafe { libc::getauxval(libc::AT_ENTRY) };
        let (ours, c_library) = (Self::successor as *const () as u64, libc::getauxval as *const () as u64);
        for mapping in &mut present.0 {
            // These stay for as long as this code does, so a walk need not check them.
            if [program, ours, c_library].into_iter().any(|address| mapping.contains(address)) {
                mapping.header = None;
            }
            if mapping.contains(ours) && !mapping.contains(program) {
                next.own_code = mapping.start..mapping.end;
            }
            next.remember(mapping);
        }
        next.present = present;
        Some(next)
    }

    fn remember(&mut self, mapping: &Mapping) {
        let shifted = |tenant: u64| {
            let bits = tenant << TENANT_SHIFT;
            Mapping { start: mapping.start | bits, end: mapping.end | bits, ..mapping.clone() }
        };
        let fits = |new: &Mapping| {
            let from = self.history.0.partition_point(|old| old.end <= new.start);
            let mut covered = self.history.0[from..].iter().take_while(|old| old.start < new.end);
            covered.all(|old| old.frame(old.start.max(new.start)) == new.frame(old.start.max(new.start)))
        };
        let lasting = (0..MAX_TENANTS).map(shifted).find(fits).unwrap_or_else(|| shifted(MAX_TENANTS));
        if lasting.start != mapping.start {
            self.tenants.push((mapping.start..mapping.end, lasting.start ^ mapping.start));
        }
        self.history.insert(lasting);
    }
}

/// A lock that a forked child takes away from its parent's threads.
struct Turn;

impl Turn {
    fn take() -> Self {
        let process = std::process::id();
        while TURN.swap(process, AcqRel) == process {
            std::thread::sleep(Duration::from_micros(50));
        }
        Self
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        TURN.store(0, Release);
    }
}
