//! Loads a tool's library, or CUPTI, for good.

use std::ffi::{CStr, CString, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::ptr::NonNull;

/// One that is never unloaded.
pub struct Library(NonNull<c_void>);

impl Library {
    /// The error is the loader's.
    pub fn open(path: &OsStr) -> Result<Self, String> {
        let path = CString::new(path.as_bytes()).map_err(|error| error.to_string())?;
        // SAFETY: the path is terminated, and the user has asked for the code that it names.
        NonNull::new(unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY) }).map(Self).ok_or_else(take_error)
    }

    pub fn address(&self, name: &CStr) -> Result<NonNull<c_void>, String> {
        // SAFETY: the handle is open, and the name is terminated.
        NonNull::new(unsafe { libc::dlsym(self.0.as_ptr(), name.as_ptr()) }).ok_or_else(take_error)
    }
}

/// Also keeps it from the program's next `dlerror`.
pub fn take_error() -> String {
    // SAFETY: the result is null or terminated, and lasts until this thread's next call of the loader.
    let error = unsafe { libc::dlerror().as_ref().map(|text| CStr::from_ptr(text)) };
    error.map(|text| text.to_string_lossy().into_owned()).unwrap_or_default()
}
