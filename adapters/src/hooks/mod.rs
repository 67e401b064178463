//! Stands between the program and functions of the C library, from when a config asks for it.
//!
//! [`install`] points the import slots of all objects at our functions, the C library's own slots among them. A slot
//! changes only if it leads to the first definition of its name, and our function passes the call on to that one, be
//! it a replacement allocator's or another tool's. Nothing is ever put back. Our own object and the loader pass the
//! hooks by, and so do pointers that the program has already copied or gets from `dlsym`.

mod later;
mod scan;

use std::ffi::CStr;
use std::mem::transmute_copy;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use crate::loaded::any_object;
use crate::rebind::is_ours;

/// The variable that forbids hooks when it is 0.
pub const SWITCH: &str = "CALICORE_HOOKS";

/// The tables that are installed, filled from the front.
static TABLES: [OnceLock<&[Hook]>; 16] = [const { OnceLock::new() }; 16];

/// The function that a hook passes its calls on to.
pub struct Next {
    address: AtomicPtr<()>,
    /// Whether a second object defines the name, so that callers may differ in what they reach.
    is_contested: AtomicBool,
    /// Whether its object came with the program. A later one may be hidden from others, and be unloaded.
    is_early: AtomicBool,
}

impl Next {
    /// One that is not found yet.
    #[allow(clippy::new_without_default, reason = "it is only of use in a static")]
    pub const fn new() -> Self {
        Self {
            address: AtomicPtr::new(ptr::null_mut()),
            is_contested: AtomicBool::new(false),
            is_early: AtomicBool::new(false),
        }
    }

    /// Null while no object defines the name. It is set before the hook can be called.
    #[inline(always)]
    pub fn address(&self) -> *const () {
        self.address.load(Acquire)
    }

    /// The address as a function pointer.
    ///
    /// # Safety
    /// `F` is the function's pointer type, and the caller is its hook, or has seen that the address is not null.
    #[inline(always)]
    pub unsafe fn get<F: Copy>(&self) -> F {
        const { assert!(size_of::<F>() == size_of::<*const ()>()) };
        // SAFETY: the caller's promise.
        unsafe { transmute_copy(&self.address()) }
    }

    fn set(&self, address: usize, is_contested: bool, is_early: bool) {
        self.is_early.store(is_early, Relaxed);
        self.is_contested.store(is_contested, Relaxed);
        self.address.store(ptr::with_exposed_provenance_mut(address), Release);
    }
}

/// One function of ours, and the name whose calls it takes.
pub struct Hook {
    name: &'static CStr,
    ours: *const (),
    next: &'static Next,
    takes_own_executable: bool,
}

// SAFETY: the pointer is a function's address, and is only handed on.
unsafe impl Sync for Hook {}

impl Hook {
    /// `ours` has the signature of `name`, and calls `next`. Only one table may have a hook for a name.
    pub const fn new(name: &'static CStr, ours: *const (), next: &'static Next) -> Self {
        Self { name, ours, next, takes_own_executable: false }
    }

    /// Also takes the calls of a Rust program that this code is part of. Then our own calls reach the hook too.
    pub const fn in_own_executable(self) -> Self {
        Self { takes_own_executable: true, ..self }
    }
}

/// Puts the hooks in place, in the objects that are loaded now or later. A name that no object defines is passed over.
///
/// The first call for a table waits for the loader; further ones do nothing. The error is a cause, to follow
/// "because", and after `help:` a remedy. Unless [`are_allowed`] is false, the other slots have then been changed.
pub fn install(hooks: &'static [Hook]) -> Result<(), String> {
    if !are_allowed() {
        return Err(format!("{SWITCH} is 0\nhelp: unset it"));
    }
    if !TABLES.iter().map_while(|place| place.get()).any(|known| ptr::eq(*known, hooks)) {
        for table in [&later::HOOKS[..], hooks] {
            let has_room = TABLES.iter().any(|place| ptr::eq(*place.get_or_init(|| table), table));
            assert!(has_room, "too many tables of hooks");
        }
        scan::catch_up();
    }
    match scan::refuser() {
        None => Ok(()),
        Some(path) => Err(format!(
            "the import table of {path:?} cannot be changed\nhelp: allow mprotect, or link it with -z norelro"
        )),
    }
}

/// Whether the user has not forbidden hooks. The answer never changes.
pub fn are_allowed() -> bool {
    static ARE_ALLOWED: OnceLock<bool> = OnceLock::new();
    *ARE_ALLOWED.get_or_init(|| std::env::var_os(SWITCH).is_none_or(|value| value != "0"))
}

/// Whether this code is part of a Rust program, and not of a library.
pub fn are_in_executable() -> bool {
    any_object(|object| object.path.is_empty() && is_ours(object))
}

fn installed() -> impl Iterator<Item = &'static Hook> {
    TABLES.iter().map_while(|place| place.get()).copied().flatten()
}

#[test]
fn a_hook_takes_the_calls_and_passes_them_on() {
    static NEXT: Next = Next::new();
    static ABSENT: Next = Next::new();
    extern "C" fn one_more() -> libc::gid_t {
        // SAFETY: this is the hook of `getegid`.
        unsafe { NEXT.get::<extern "C" fn() -> libc::gid_t>()() + 1 }
    }
    static HOOKS: [Hook; 2] = [
        Hook::new(c"getegid", one_more as *const (), &NEXT).in_own_executable(),
        Hook::new(c"no_such_function", one_more as *const (), &ABSENT),
    ];
    #[inline(never)]
    fn group() -> libc::gid_t {
        // SAFETY: the call has no preconditions.
        unsafe { libc::getegid() }
    }
    let group = std::hint::black_box(group as fn() -> libc::gid_t);
    let before = group();
    assert_eq!((install(&HOOKS), install(&HOOKS)), (Ok(()), Ok(())));
    assert_eq!((group(), ABSENT.address()), (before + 1_u32, ptr::null()));
}
