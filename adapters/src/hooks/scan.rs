//! Rebinds the objects that have been loaded since the last look.

use std::mem::MaybeUninit;
use std::panic::catch_unwind;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use calicore_os::{Discreet, loads, unloads};
use calicore_regions::Ignored;
use foldhash::HashMap;

use super::{Hook, installed, later};
use crate::loaded::{Object, with_objects};
use crate::rebind::{is_ours, replace, word};

/// What the last look covered. These change only under the lock of the loader's list.
static HOOKS_DONE: AtomicUsize = AtomicUsize::new(0);
static OBJECTS_DONE: AtomicUsize = AtomicUsize::new(0);
static LOADS: AtomicU64 = AtomicU64::new(0);
static UNLOADS: AtomicU64 = AtomicU64::new(0);

static REFUSER: OnceLock<String> = OnceLock::new();

/// The first object with a slot that could not be made writable.
pub fn refuser() -> Option<&'static str> {
    REFUSER.get().map(String::as_str)
}

/// Does nothing if there is neither a new object nor a new hook. It keeps `errno` and `dlerror`.
pub fn catch_up() {
    if LOADS.load(Relaxed) == loads() && HOOKS_DONE.load(Relaxed) == installed().count() {
        return;
    }
    let (_discreet, _ignored) = (Discreet::begin(), Ignored::begin());
    // After a panic the program runs on with the slots as they are.
    _ = catch_unwind(|| while look() == Some(false) {});
}

/// False if an object was unloaded in between.
fn look() -> Option<bool> {
    let (count, loads, unloaded) = with_objects(|objects| (objects.len(), loads(), unloads()))?;
    // An object is listed before it is relocated and protected. `dladdr` waits for another thread's `dlopen` to end.
    // SAFETY: the call only fills in the description.
    unsafe { libc::dladdr((look as *const ()).cast(), MaybeUninit::uninit().as_mut_ptr()) };
    with_objects(|objects| {
        let Some(objects) = objects.get(..count).filter(|_| unloads() == unloaded) else { return false };
        let hooks: Vec<&Hook> = installed().collect();
        let has_new_hooks = HOOKS_DONE.swap(hooks.len(), Relaxed) != hooks.len();
        let has_moved = UNLOADS.swap(unloaded, Relaxed) != unloaded;
        let done = OBJECTS_DONE.swap(count, Relaxed);
        let fresh = &objects[if has_new_hooks || has_moved { 0 } else { done.min(count) }..];
        let is_system =
            |object: &Object<'_>| object.is_loader() || object.definition(c"__libc_start_main").is_some();
        let early = &objects[..objects.iter().rposition(is_system).map_or(0, |index| index + 1)];
        hooks.iter().for_each(|hook| find_next(hook, objects, early));
        let found = hooks.into_iter().filter(|hook| !hook.next.address().is_null());
        let by_name = found.map(|hook| (hook.name.to_bytes(), hook)).collect();
        if has_new_hooks {
            pass_stand_ins_by(objects, &by_name);
        }
        // The loader allocates threads' storage, which a hook may be waiting for.
        fresh.iter().filter(|object| !object.is_loader()).for_each(|object| rebind(object, &by_name));
        LOADS.store(loads, Relaxed);
        true
    })
}

/// Objects are listed in the order in which the loader searches them.
fn find_next(hook: &Hook, objects: &[Object<'_>], early: &[Object<'_>]) {
    let mut definers = objects.iter().filter(|object| object.definition(hook.name).is_some());
    let first = definers.next().filter(|object| !object.is_indirect(hook.name));
    // Before version 2.34, the parts of glibc repeat each other's functions.
    let is_twin = |object: &Object<'_>| {
        object.is_loader() || object.definition(c"__pthread_initialize_minimal").is_some()
    };
    let is_contested = !first.is_some_and(is_twin) && definers.any(|object| !is_twin(object));
    if let Some(address) = first.and_then(|object| object.definition(hook.name)) {
        let is_early = first.is_some_and(|first| early.as_ptr_range().contains(&ptr::from_ref(first)));
        hook.next.set(address, is_contested, is_early);
    }
}

/// A stand-in leads through the executable's slot, and would bring the loader's calls and our own to the hook.
fn pass_stand_ins_by(objects: &[Object<'_>], hooks: &HashMap<&[u8], &Hook>) {
    let Some((program, libraries)) = objects.split_first() else { return };
    let detour = |hook: &&Hook| Some((program.stand_in(hook.name)?, hook.next.address().addr()));
    let detours: Vec<_> = hooks.values().filter_map(detour).collect();
    for object in
        libraries.iter().filter(|object| !detours.is_empty() && (object.is_loader() || is_ours(object)))
    {
        for slot in object.protected_words() {
            let bound = word(&slot).load(Relaxed);
            if let Some(&(_, next)) = detours.iter().find(|&&(stand_in, _)| stand_in == bound) {
                replace(object, &slot, bound, next);
            }
        }
    }
}

fn rebind(object: &Object<'_>, hooks: &HashMap<&[u8], &Hook>) {
    let is_ours = is_ours(object);
    if is_ours && !object.path.is_empty() {
        return;
    }
    for import in object.references().chain(object.wrapped()) {
        let Some(hook) = hooks.get(import.name.to_bytes()) else { continue };
        let (bound, next) = (word(&import).load(Relaxed), hook.next.address().addr());
        // Where an unbound slot will lead is known if there is one definition, or one that all objects search first.
        let is_unbound = import.is_lazy && object.segment_of(bound).is_some();
        let is_certain = || {
            !hook.next.is_contested.load(Relaxed)
                || hook.next.is_early.load(Relaxed) && !later::may_bind_deeply(object)
        };
        let leads_to_next = bound == next || is_unbound && bound != hook.ours.addr() && is_certain();
        if leads_to_next
            && (!is_ours || hook.takes_own_executable)
            && !replace(object, &import, bound, hook.ours.expose_provenance())
        {
            REFUSER.get_or_init(|| match object.path.is_empty() {
                true => "the program".to_owned(),
                false => object.path.to_string_lossy().into_owned(),
            });
        }
    }
}
