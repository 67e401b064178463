//! Calls a function when a thread ends. A thread-local value with `Drop` would, but may abort the program at exit.

use std::ffi::c_void;

/// A pointer for each thread, which starts as null. The key is never deleted.
#[derive(Clone, Copy)]
pub struct ExitKey(libc::pthread_key_t);

impl ExitKey {
    /// `at_exit` gets a thread's pointer unless that is null, and may set it again. `None` if there is no key left.
    pub fn new(at_exit: unsafe extern "C" fn(*mut c_void)) -> Option<Self> {
        let mut key = 0;
        // SAFETY: `key` is a valid place, and the library is never unloaded, so `at_exit` stays mapped.
        (unsafe { libc::pthread_key_create(&mut key, Some(at_exit)) } == 0).then_some(Self(key))
    }

    /// The calling thread's pointer.
    pub fn get(self) -> *mut c_void {
        // SAFETY: the key exists.
        unsafe { libc::pthread_getspecific(self.0) }
    }

    /// # Safety
    /// The key's function may be called with `pointer` when this thread ends.
    pub unsafe fn set(self, pointer: *const c_void) {
        // SAFETY: the key exists, and the rest is the caller's promise.
        unsafe { libc::pthread_setspecific(self.0, pointer) };
    }
}
