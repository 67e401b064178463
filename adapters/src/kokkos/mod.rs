//! Has Kokkos load this library as its tool.
//!
//! Kokkos reads the library's name from the environment in `Kokkos::initialize`. Before 3.7 it knows only the old
//! variable. Since then it warns of that one, and aborts if the two differ.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::{env, fs, ptr};

use crate::symbols::Scope;

const VARIABLE: &str = "KOKKOS_TOOLS_LIBS";
const OLD_VARIABLE: &str = "KOKKOS_PROFILE_LIBRARY";

/// The file that this code was loaded from.
pub fn own_library() -> Option<&'static OsStr> {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: a call that succeeds fills `info`, and the name lasts as long as its object, which is never unloaded.
    unsafe {
        (libc::dladdr(own_library as *const c_void, info.as_mut_ptr()) != 0)
            .then(|| OsStr::from_bytes(CStr::from_ptr(info.assume_init().dli_fname).to_bytes()))
    }
}

/// The tool that the user has given Kokkos in the environment or on the command line, as they wrote it.
pub fn given_tool() -> Option<String> {
    let setting = |name| {
        let value = env::var_os(name).filter(|value| Some(value.as_os_str()) != own_library())?;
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
    let Some(library) = own_library().filter(|_| given_tool().is_none()) else { return };
    let variable = if knows_only_old_variable() { OLD_VARIABLE } else { VARIABLE };
    // SAFETY: the caller's promise.
    unsafe { env::set_var(variable, library) };
}

/// Kokkos has no symbol for its version, and is often static. But the object that holds it has the names that it reads.
fn knows_only_old_variable() -> bool {
    struct Search {
        /// Of a function of Kokkos. Without one, the executable is searched.
        address: Option<usize>,
        is_old: bool,
    }
    unsafe extern "C" fn look(object: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
        // SAFETY: the loader passes an object with that many headers, and `search` is the one below.
        let (base, headers, search) = unsafe {
            let headers = std::slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into());
            ((*object).dlpi_addr, headers, &mut *search.cast::<Search>())
        };
        let segments = || headers.iter().filter(|header| header.p_type == libc::PT_LOAD);
        let start = |header: &libc::Elf64_Phdr| base.wrapping_add(header.p_vaddr) as usize;
        let holds = |address: usize| {
            segments().any(|header| address.wrapping_sub(start(header)) < header.p_memsz as usize)
        };
        if !search.address.is_none_or(holds) {
            return 0;
        }
        // Constants are among the code only if they have no segment of their own.
        let has_own = segments().any(|header| header.p_flags == libc::PF_R);
        let flags = if has_own { libc::PF_R } else { libc::PF_R | libc::PF_X };
        let has = |name: &str| {
            segments().filter(|header| header.p_flags == flags).any(|header| {
                let (bytes, length) = (ptr::with_exposed_provenance(start(header)), header.p_filesz as usize);
                // SAFETY: the segment is readable, and stays loaded during this call.
                !unsafe { libc::memmem(bytes, length, name.as_ptr().cast(), name.len()) }.is_null()
            })
        };
        search.is_old = has(OLD_VARIABLE) && !has(VARIABLE);
        1
    }
    let finalize = Scope::GLOBAL.address(c"_ZN6Kokkos8finalizeEv");
    let mut search = Search { address: (!finalize.is_null()).then(|| finalize.addr()), is_old: false };
    // SAFETY: `look` gets the pointer that it expects. The executable is the first object.
    unsafe { libc::dl_iterate_phdr(Some(look), ptr::from_mut(&mut search).cast()) };
    search.is_old
}
