//! OMPT's entry point.

use std::ffi::{c_char, c_uint, c_void};

/// An OpenMP runtime calls it once, as it starts. Null declines.
#[unsafe(no_mangle)]
unsafe extern "C" fn ompt_start_tool(version: c_uint, runtime: *const c_char) -> *mut c_void {
    // SAFETY: the caller's promise.
    unsafe { calicore_runtime::systems::openmp::start_tool(version, runtime) }
}
