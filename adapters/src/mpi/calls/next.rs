//! Finds the function that a call would have reached without us.
//!
//! `dlsym` passes over our exports, so it gives another PMPI tool's definition or MPI's own, in whatever order they
//! are linked. Under `RTLD_LOCAL` the answer depends on the caller: one Python module may have brought a real MPI,
//! and another a serial stand-in.

use std::ffi::CStr;
use std::ops::Range;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use calicore_os::{Discreet, Scope};

use super::table::{Role, SYMBOL_COUNT, SYMBOLS};
use crate::loaded::with_objects;
use crate::rebind::is_ours;

/// By stub: the function for all callers, or 0. It stays 0 for those that we must always see.
pub static TARGETS: [AtomicUsize; SYMBOL_COUNT] = [const { AtomicUsize::new(0) }; SYMBOL_COUNT];
/// By stub: a list that only grows.
static BY_CALLER: [AtomicPtr<Local>; SYMBOL_COUNT] =
    [const { AtomicPtr::new(ptr::null_mut()) }; SYMBOL_COUNT];

#[derive(Clone, Copy)]
pub struct Target {
    pub address: usize,
    /// Whether it is in a local scope without the profiling interface, and so not in the process's MPI.
    pub is_stand_in: bool,
}

struct Local {
    callers: Range<usize>,
    target: Target,
    older: *const Local,
}

/// The target of the stub `index`, when it is to return to `caller`.
#[inline]
pub fn find(index: usize, caller: usize) -> Option<Target> {
    match TARGETS[index].load(Relaxed) {
        0 => find_by_caller(index, caller),
        address => Some(Target { address, is_stand_in: false }),
    }
}

fn find_by_caller(index: usize, caller: usize) -> Option<Target> {
    // SAFETY: an entry is complete before it is published, and is never freed.
    let entry = |pointer: *const Local| unsafe { pointer.as_ref() };
    let mut known = std::iter::successors(entry(BY_CALLER[index].load(Acquire)), |local| entry(local.older));
    known
        .find(|local| local.callers.contains(&caller))
        .map(|local| local.target)
        .or_else(|| search(index, caller))
}

#[cold]
fn search(index: usize, caller: usize) -> Option<Target> {
    let _discreet = Discreet::begin();
    let name = SYMBOLS[index].c_name();
    let global = lookup(&Scope::GLOBAL, name);
    let (is_global, callers, scopes) = with_objects(|objects| {
        // An executable that takes a function's address stands in for it with an entry that leads back to us.
        let is_global = objects.iter().any(|object| {
            global.is_some_and(|address| object.segment_of(address).is_some())
                && object.definition(name).is_some()
        });
        let home = objects.iter().find(|object| object.segment_of(caller).is_some());
        let definers = objects.iter().filter(|object| !is_ours(object) && object.definition(name).is_some());
        let scopes = home.into_iter().chain(definers).filter(|object| !object.path.is_empty());
        let scopes: Vec<_> = scopes.map(|object| object.path.to_owned()).collect();
        (is_global, home.and_then(|object| object.segment_of(caller)), scopes)
    })?;
    if is_global {
        if ![Role::Init, Role::Finalize, Role::Abort].contains(&SYMBOLS[index].function.row().role) {
            TARGETS[index].store(global?, Relaxed);
        }
        return Some(Target { address: global?, is_stand_in: false });
    }
    let address = scopes.iter().find_map(|path| lookup(&Scope::loaded(path)?, name))?;
    let library = with_objects(|objects| {
        objects
            .iter()
            .find(|object| object.segment_of(address).is_some())
            .map(|object| object.path.to_owned())
    });
    // It is never closed: we remember the address, so the library has to stay.
    let library = Scope::loaded(&library??)?.keep();
    let target = Target { address, is_stand_in: library.address(c"PMPI_Initialized").is_err() };
    let callers = callers.unwrap_or(caller..caller + 1);
    let local = Box::into_raw(Box::new(Local { callers, target, older: ptr::null() }));
    _ = BY_CALLER[index].fetch_update(Release, Acquire, |older| {
        // SAFETY: no other thread sees the entry yet.
        unsafe { (*local).older = older };
        Some(local)
    });
    Some(target)
}

fn lookup(scope: &Scope, name: &CStr) -> Option<usize> {
    Some(scope.address(name).expose_provenance()).filter(|&address| address != 0)
}
