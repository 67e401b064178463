//! Learns of objects that are loaded after the hooks were installed.
//!
//! The `_init` that compilers link into each object calls `__gmon_start__` if anything defines it, after relocation
//! and before the constructors. That reaches us where our library is in the global scope, whoever loads the object.
//!
//! For the other cases `dlopen` is hooked. It searches by its caller's run path, so we call it ourselves only with a
//! plain path. Otherwise we jump to it, and look at the thread's next `dlsym` or `dlopen`.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::scan::catch_up;
use super::{Hook, Next, TABLES};
use crate::arch::detour;
use crate::loaded::{Object, any_object};

static DLOPEN: Next = Next::new();
static DLSYM: Next = Next::new();

pub static HOOKS: [Hook; 2] =
    [Hook::new(c"dlopen", dlopen as *const (), &DLOPEN), Hook::new(c"dlsym", dlsym as *const (), &DLSYM)];

/// How many calls with `RTLD_DEEPBIND` have begun.
static DEEP_LOADS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static HAS_LOADED_UNSEEN: Cell<bool> = const { Cell::new(false) };
}

/// Whether the object may have come with `RTLD_DEEPBIND`. Those up to the C library came with the program.
pub fn may_bind_deeply(object: &Object<'_>) -> bool {
    let is_early = || {
        let mut is_listed = false;
        any_object(|other| {
            is_listed = other.path == object.path;
            is_listed || other.definition(c"__libc_start_main").is_some()
        });
        is_listed
    };
    DEEP_LOADS.load(Relaxed) > 0 && !is_early()
}

// SAFETY: only gprof's start-up code defines this name, in an executable, which comes before us.
#[unsafe(no_mangle)]
extern "C" fn __gmon_start__() {
    if TABLES[0].get().is_some() {
        catch_up();
    }
}

// SAFETY: only a caller of `dlopen` gets here, through an import slot.
#[unsafe(naked)]
unsafe extern "C" fn dlopen() {
    detour!(choose_dlopen)
}

// SAFETY: only a caller of `dlsym` gets here, through an import slot.
#[unsafe(naked)]
unsafe extern "C" fn dlsym() {
    detour!(choose_dlsym)
}

unsafe extern "C" fn choose_dlopen(path: *const c_char, flags: c_int) -> *const () {
    settle();
    if path.is_null() || flags & libc::RTLD_NOLOAD != 0 {
        return DLOPEN.address();
    }
    DEEP_LOADS.fetch_add(usize::from(flags & libc::RTLD_DEEPBIND != 0), Relaxed);
    // SAFETY: `dlopen` takes a terminated path.
    let path = unsafe { CStr::from_ptr(path) }.to_bytes();
    if path.contains(&b'/') && !path.contains(&b'$') {
        return open_and_look as *const ();
    }
    HAS_LOADED_UNSEEN.set(true);
    DLOPEN.address()
}

unsafe extern "C-unwind" fn open_and_look(path: *const c_char, flags: c_int) -> *mut c_void {
    // SAFETY: these are the program's arguments for `dlopen`.
    let handle = unsafe {
        DLOPEN.get::<unsafe extern "C-unwind" fn(*const c_char, c_int) -> *mut c_void>()(path, flags)
    };
    if !handle.is_null() {
        catch_up();
    }
    handle
}

extern "C" fn choose_dlsym() -> *const () {
    settle();
    DLSYM.address()
}

fn settle() {
    if HAS_LOADED_UNSEEN.replace(false) {
        catch_up();
    }
}
