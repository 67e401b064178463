//! Points the import slots of loaded objects at our stubs, where the loader has bound them past us.
//!
//! Only `JUMP_SLOT` and `GLOB_DAT` words change, each by one atomic exchange; symbol tables and code never do. A slot
//! that holds anything but a definition of its name is another tool's, or not loaded yet, and stays as it is.

use std::ffi::CStr;
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use calicore_os::{PAGE_BYTES, is_writable, lock};

use crate::loaded::{Import, Object, any_object, with_objects};

/// Whether this code is in `object`.
pub fn is_ours(object: &Object<'_>) -> bool {
    object.segment_of((is_ours as *const ()).addr()).is_some()
}

/// Gives each import for which `stub_of` has an address that address. The result is the number of slots that
/// should have changed, but could not be made writable.
pub fn rebind(stub_of: impl Fn(&CStr) -> Option<usize>) -> usize {
    let change_all = |objects: &[Object<'_>]| {
        let mut refused = 0;
        for object in objects.iter().filter(|object| !is_ours(object)) {
            for (stub, import) in object.imports().filter_map(|import| Some((stub_of(import.name)?, import)))
            {
                let bound = word(&import).load(Relaxed);
                let mut definitions =
                    objects.iter().filter_map(|other| Some((is_ours(other), other.definition(import.name)?)));
                let is_past_us = match import.is_lazy && object.segment_of(bound).is_some() {
                    true => definitions.next().is_some_and(|(is_ours, _)| !is_ours),
                    false => definitions.any(|found| found == (false, bound)),
                };
                refused += usize::from(is_past_us && !replace(object, &import, bound, stub));
            }
        }
        refused
    };
    with_objects(change_all).unwrap_or(0)
}

/// The paths of the objects that are bound past us, by now, for a name that `chosen` takes.
pub fn bypassers(chosen: impl Fn(&CStr) -> bool) -> Vec<String> {
    let list = |objects: &[Object<'_>]| {
        let is_past_us = |import: Import<'_>| {
            let bound = Some(word(&import).load(Relaxed));
            chosen(import.name)
                && objects.iter().any(|other| !is_ours(other) && other.definition(import.name) == bound)
        };
        let found = objects.iter().filter(|object| !is_ours(object) && object.imports().any(is_past_us));
        found.map(|object| object.path.to_string_lossy().into_owned()).collect()
    };
    with_objects(list).unwrap_or_default()
}

/// Makes weak references null again that only our export has satisfied: programs test them to learn what there is.
pub fn withdraw(is_export: impl Fn(&CStr) -> bool) {
    if !any_object(|object| object.has_weak_import(&is_export)) {
        return;
    }
    with_objects(|objects| {
        for object in objects {
            for import in
                object.imports().filter(|import| import.is_weak && !import.is_lazy && is_export(import.name))
            {
                let definitions = || {
                    objects.iter().filter_map(|other| Some((is_ours(other), other.definition(import.name)?)))
                };
                let bound = word(&import).load(Relaxed);
                if definitions().eq([(true, bound)]) {
                    replace(object, &import, bound, 0);
                }
            }
        }
    });
}

pub(crate) fn word<'a>(import: &Import<'a>) -> &'a AtomicUsize {
    // SAFETY: a slot is an aligned word of a loaded object.
    unsafe { AtomicUsize::from_ptr(ptr::with_exposed_provenance_mut(import.slot)) }
}

/// Exchanges the word if it still holds `old`. False if its page cannot be made writable.
pub(crate) fn replace(object: &Object<'_>, import: &Import<'_>, old: usize, new: usize) -> bool {
    // Another of our threads must not protect the page in between.
    static WRITER: Mutex<()> = Mutex::new(());
    let _writer = lock(&WRITER);
    let page = ptr::with_exposed_provenance_mut(import.slot / PAGE_BYTES * PAGE_BYTES);
    // SAFETY: the page holds data that the loader has made read-only, and ends up so again.
    let protect = |access| unsafe { libc::mprotect(page, PAGE_BYTES, access) } == 0;
    // A page that another tool has left writable must stay so.
    let is_locked = !is_writable(import.slot);
    if is_locked && !(object.protects(import.slot) && protect(libc::PROT_READ | libc::PROT_WRITE)) {
        return false;
    }
    _ = word(import).compare_exchange(old, new, SeqCst, Relaxed);
    if is_locked {
        protect(libc::PROT_READ);
    }
    true
}

#[test]
fn a_slot_is_rebound_once_and_its_page_stays_read_only() {
    extern "C" fn stub() -> libc::pid_t {
        -7
    }
    let slot = || {
        with_objects(|all| all[0].imports().find(|import| import.name == c"getsid").map(|import| import.slot))
    };
    let slot = slot().flatten().unwrap();
    // SAFETY: the call has no preconditions.
    let session = || unsafe { libc::getsid(0) };
    assert!(session() >= 0 && !is_writable(slot));
    let address = (stub as *const ()).addr();
    with_objects(|all| {
        let import = all[0].imports().find(|import| import.slot == slot).unwrap();
        let bound = word(&import).load(Relaxed);
        assert!(replace(&all[0], &import, bound, address) && replace(&all[0], &import, bound, 0));
    });
    // SAFETY: the slot is readable.
    let bound = unsafe { ptr::with_exposed_provenance::<usize>(slot).read_volatile() };
    assert_eq!((bound, is_writable(slot)), (address, false));
}
