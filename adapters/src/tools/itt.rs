//! VTune's tasks, through Intel's own static part of ITT, which loads the collector.

use std::ffi::{CStr, c_char, c_int};
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use calicore_os::{Library, take_loader_error};
use calicore_regions::Attr;
use ittapi_sys as itt;

use super::{Handle, Loaded, Look, Tool};

const VARIABLE: &str = "INTEL_LIBITTNOTIFY64";
const ALL_GROUPS: c_int = -1;
const NO_ID: itt::__itt_id = id(0);

unsafe extern "C" {
    /// Loads the collector that the environment names, once. Not 0 if there is one.
    fn __itt_init_ittlib(library: *const c_char, groups: c_int) -> c_int;
}

/// Attaches the collector that the environment names.
pub fn load() -> Loaded {
    // SAFETY: null stands for the environment's library, and nothing else writes the pointer meanwhile.
    let takes_tasks = unsafe {
        __itt_init_ittlib(ptr::null(), ALL_GROUPS) != 0 && { itt::__itt_task_begin_ptr__3_0 }.is_some()
    };
    take_loader_error();
    if takes_tasks {
        return Ok(&Itt);
    }
    let Some(path) = std::env::var_os(VARIABLE).filter(|path| !path.is_empty()) else {
        return Err(format!(
            "no tool takes VTune's tasks: {VARIABLE} is not set\n\
             help: start the program under VTune, as in `vtune -collect hotspots -- PROGRAM`"
        ));
    };
    let entry = Library::open(&path).and_then(|library| library.address(c"__itt_api_init"));
    let cause = entry.err().unwrap_or_else(|| format!("{path:?} does not collect them"));
    Err(format!(
        "no tool takes VTune's tasks: {cause}\n\
         help: let VTune set {VARIABLE}, and turn on its analysis of user tasks"
    ))
}

const fn id(number: u64) -> itt::__itt_id {
    itt::__itt_id { d1: number, d2: 0, d3: 0 }
}

/// Calls a function of the collector, if it has that and has the domain turned on.
macro_rules! call {
    ($function:ident, $look:expr $(, $argument:expr)*) => {{
        let domain = $look.domain.0.cast::<itt::__itt_domain>();
        // SAFETY: the handles are null or the collector's, which may change `flags` at any time.
        unsafe {
            if !domain.is_null()
                && (&raw const (*domain).flags).read_volatile() != 0
                && let Some(function) = itt::$function
            {
                function(domain $(, $argument)*);
            }
        }
    }};
}

struct Itt;

impl Tool for Itt {
    fn domain(&self, attr: Attr) -> Handle {
        // SAFETY: the pointer is the collector's function or none, and the name is terminated.
        let domain = unsafe { itt::__itt_domain_create_ptr__3_0.map(|create| create(attr.name().as_ptr())) };
        domain.map_or(Handle::NONE, |domain| Handle(domain.cast()))
    }

    fn name(&self, text: &CStr) -> Handle {
        // SAFETY: as above.
        let name = unsafe { itt::__itt_string_handle_create_ptr__3_0.map(|create| create(text.as_ptr())) };
        name.map_or(Handle::NONE, |name| Handle(name.cast()))
    }

    /// A name is never freed, so numbers would fill the memory.
    fn takes(&self, attr: Attr) -> bool {
        attr.is_text()
    }

    fn push(&self, look: Look, _: &CStr) {
        call!(__itt_task_begin_ptr__3_0, look, NO_ID, NO_ID, look.name.0.cast());
    }

    fn pop(&self, look: Look) {
        call!(__itt_task_end_ptr__3_0, look);
    }

    fn start(&self, look: Look, _: &CStr) -> u64 {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let number = NEXT.fetch_add(1, Relaxed);
        call!(__itt_task_begin_overlapped_ptr__3_0, look, id(number), NO_ID, look.name.0.cast());
        number
    }

    fn stop(&self, look: Look, number: u64) {
        call!(__itt_task_end_overlapped_ptr__3_0, look, id(number));
    }
}
