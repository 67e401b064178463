//! The texts in which PAPI and libpfm describe their errors.

use std::ffi::CStr;

/// # Safety
/// `string` is null or a terminated string.
pub unsafe fn text(string: *const libc::c_char) -> String {
    if string.is_null() {
        return "no cause is given".to_owned();
    }
    // SAFETY: the caller vouches for it.
    unsafe { CStr::from_ptr(string) }.to_string_lossy().into_owned()
}
