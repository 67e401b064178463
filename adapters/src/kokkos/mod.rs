//! Has Kokkos load this library as its tool.
//!
//! Kokkos reads the library's name from the environment in `Kokkos::initialize`. Before 3.7 it knows only the old
//! variable. Since then it warns of that one, and aborts if the two differ.

use std::{env, fs, ptr};

use calicore_os::{Scope, any_image, own_file};

const VARIABLE: &str = "KOKKOS_TOOLS_LIBS";
const OLD_VARIABLE: &str = "KOKKOS_PROFILE_LIBRARY";

/// The tool that the user has given Kokkos in the environment or on the command line, as they wrote it.
pub fn given_tool() -> Option<String> {
    let setting = |name| {
        let value = env::var_os(name).filter(|value| Some(value.as_os_str()) != own_file())?;
        Some(format!("{name}={}", value.display()))
    };
    [VARIABLE, OLD_VARIABLE].into_iter().find_map(setting).or_else(|| {
        let command = fs::read("/proc/self/cmdline").ok()?;
        let flag = command.split(|&byte| byte == 0).find(|word| word.starts_with(b"--kokkos-tools-lib"))?;
        Some(String::from_utf8_lossy(flag).into_owned())
    })
}

/// Names this library to Kokkos, unless the user has named one.
///
/// # Safety
/// No other thread uses the environment, as is the case before `main`.
pub unsafe fn offer_library() {
    let Some(library) = own_file().filter(|_| given_tool().is_none()) else { return };
    let variable = if knows_only_old_variable() { OLD_VARIABLE } else { VARIABLE };
    // SAFETY: the caller's promise.
    unsafe { env::set_var(variable, library) };
}

/// Kokkos has no symbol for its version, and is often static. But the object that holds it has the names that it reads.
fn knows_only_old_variable() -> bool {
    // Without this function, the executable is searched, which comes first.
    let finalize = Scope::GLOBAL.address(c"_ZN6Kokkos8finalizeEv");
    let mut is_old = false;
    any_image(|image| {
        if !finalize.is_null() && image.segment_of(finalize.addr()).is_none() {
            return false;
        }
        let with = |flags| image.segments(libc::PT_LOAD).filter(move |(header, _)| header.p_flags == flags);
        // Constants are among the code only if they have no segment of their own.
        let flags = if with(libc::PF_R).next().is_some() { libc::PF_R } else { libc::PF_R | libc::PF_X };
        let has = |name: &str| {
            with(flags).any(|(header, range)| {
                let (bytes, length) = (ptr::with_exposed_provenance(range.start), header.p_filesz as usize);
                // SAFETY: the segment is readable, and stays loaded during this call.
                !unsafe { libc::memmem(bytes, length, name.as_ptr().cast(), name.len()) }.is_null()
            })
        };
        is_old = has(OLD_VARIABLE) && !has(VARIABLE);
        true
    });
    is_old
}
