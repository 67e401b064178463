//! libpfm's event names, from `libpfm.so.4` where the machine has it.

use std::ffi::{CString, c_char, c_int};
use std::ptr;
use std::sync::{Mutex, OnceLock};

use calicore_os::{Scope, lock};
use perf_event_open_sys::bindings::perf_event_attr;

use super::message::text;
use crate::Event;
use crate::event::Modes;

pub const ABSENT: &str = "libpfm.so.4 is not found";
pub const REMEDY: &str = "install libpfm (Debian: libpfm4) or add its folder to LD_LIBRARY_PATH; \
                          names such as cycles, page-faults and r01c2 need no library";

/// `PFM_PLM0 | PFM_PLM3`.
const KERNEL_AND_USER: c_int = 0x1 | 0x8;
const PFM_OS_PERF_EVENT: c_int = 1;
const PFM_ERR_NOTFOUND: c_int = -4;

/// `pfm_perf_encode_arg_t`.
#[repr(C)]
struct Encoding {
    attributes: *mut perf_event_attr,
    full_name: *mut *mut c_char,
    size: usize,
    index_cpu_flags_padding: [c_int; 4],
}

struct Functions {
    initialize: unsafe extern "C" fn() -> c_int,
    encode: unsafe extern "C" fn(*const c_char, c_int, c_int, *mut Encoding) -> c_int,
    describe_error: unsafe extern "C" fn(c_int) -> *const c_char,
}

/// Why libpfm gives no event for a name.
pub enum Failure {
    Absent,
    Unknown,
    /// It knows the event, but not with these unit masks or modifiers.
    Malformed(String),
}

fn functions() -> Option<&'static Mutex<Functions>> {
    static FUNCTIONS: OnceLock<Option<Mutex<Functions>>> = OnceLock::new();
    let load = || {
        let library = Scope::open("libpfm.so.4".as_ref(), libc::RTLD_NOW).ok()?.keep();
        // SAFETY: the fields have the types that pfmlib.h declares for these names.
        unsafe {
            Some(Mutex::new(Functions {
                initialize: library.symbol(c"pfm_initialize")?,
                encode: library.symbol(c"pfm_get_os_event_encoding")?,
                describe_error: library.symbol(c"pfm_strerror")?,
            }))
        }
    };
    FUNCTIONS.get_or_init(load).as_ref()
}

pub fn is_present() -> bool {
    functions().is_some()
}

pub fn encode(name: &str) -> Result<Event, Failure> {
    let functions = lock(functions().ok_or(Failure::Absent)?);
    // libpfm would take the first of a list.
    let string = CString::new(name).ok().filter(|_| !name.contains(',')).ok_or(Failure::Unknown)?;
    let mut attributes = perf_event_attr::default();
    let mut encoding = Encoding {
        attributes: &raw mut attributes,
        full_name: ptr::null_mut(),
        size: size_of::<Encoding>(),
        index_cpu_flags_padding: [0; 4],
    };
    // SAFETY: the pointers are valid for the calls, and an error's text is static.
    unsafe {
        // It returns at once the second time, unless the program has terminated the library.
        (functions.initialize)();
        match (functions.encode)(string.as_ptr(), KERNEL_AND_USER, PFM_OS_PERF_EVENT, &mut encoding) {
            0 => {}
            PFM_ERR_NOTFOUND => return Err(Failure::Unknown),
            error => return Err(Failure::Malformed(text((functions.describe_error)(error)))),
        }
    }
    let mut event =
        Event::raw(name, attributes.type_, [attributes.config, attributes.config1, attributes.config2]);
    event.modes = Modes {
        user_excluded: attributes.exclude_user() != 0,
        kernel_excluded: attributes.exclude_kernel() != 0,
    };
    Ok(event)
}
