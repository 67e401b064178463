//! ROCTx, from rocprofiler-sdk's library or roctracer's. Both have the same functions.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::transmute;
use std::path::PathBuf;
use std::ptr::NonNull;

use calicore_os::{Library, Scope};
use calicore_profile::Properties;
use calicore_regions::Attr;

use super::{Handle, Loaded, Look, Tool};

const FILES: [&str; 5] = [
    "librocprofiler-sdk-roctx.so.1",
    "librocprofiler-sdk-roctx.so.0",
    "librocprofiler-sdk-roctx.so",
    "libroctx64.so.4",
    "libroctx64.so",
];

type Open<T> = extern "C" fn(*const c_char) -> T;
type Pop = extern "C" fn() -> c_int;
type Stop = extern "C" fn(u64);

struct Roctx {
    push: Open<c_int>,
    pop: Pop,
    start: Open<u64>,
    stop: Stop,
}

/// A library that is already loaded comes first: the profiler listens to that one.
pub fn load() -> Loaded {
    let from_loaded = |scope: Scope| {
        let roctx = Roctx::find(|name| NonNull::new(scope.address(name)))?;
        scope.keep();
        Some(roctx)
    };
    let rocm = std::env::var_os("ROCM_PATH").map_or("/opt/rocm".into(), PathBuf::from).join("lib");
    let mut faults = Vec::new();
    let from_file = |path: PathBuf| {
        let library = Library::open(path.as_os_str());
        // A file that is there, and lacks a library of its own for one, is worth naming.
        let library =
            library.map_err(|error| faults.extend(path.is_absolute().then_some((path, error)))).ok()?;
        Roctx::find(|name| library.address(name).ok())
    };
    let mut paths = FILES.into_iter().map(PathBuf::from).chain(FILES.map(|file| rocm.join(file)));
    if let Some(roctx) = Scope::all("roctx").find_map(from_loaded).or_else(|| paths.find_map(from_file)) {
        return Ok(Box::leak(Box::new(roctx)));
    }
    let cause = faults.into_iter().find(|(path, _)| path.exists()).map_or_else(
        || format!("neither librocprofiler-sdk-roctx nor libroctx64 is on the library path or in {rocm:?}"),
        |(_, error)| error,
    );
    Err(format!(
        "no tool takes ROCTx ranges: {cause}\n\
         help: start the program under `rocprofv3 --marker-trace`, or set ROCM_PATH to ROCm's folder"
    ))
}

impl Roctx {
    fn find(address: impl Fn(&CStr) -> Option<NonNull<c_void>>) -> Option<Self> {
        type Address = NonNull<c_void>;
        // SAFETY: the types are those of roctx.h.
        unsafe {
            Some(Self {
                push: transmute::<Address, Open<c_int>>(address(c"roctxRangePushA")?),
                pop: transmute::<Address, Pop>(address(c"roctxRangePop")?),
                start: transmute::<Address, Open<u64>>(address(c"roctxRangeStartA")?),
                stop: transmute::<Address, Stop>(address(c"roctxRangeStop")?),
            })
        }
    }
}

impl Tool for Roctx {
    fn domain(&self, _: Attr) -> Handle {
        Handle::NONE
    }

    /// There is only one, which is for regions.
    fn has_stack(&self, attr: Attr) -> bool {
        attr.is(Properties::NESTED)
    }

    fn push(&self, _: Look, text: &CStr) {
        (self.push)(text.as_ptr());
    }

    fn pop(&self, _: Look) {
        (self.pop)();
    }

    fn start(&self, _: Look, text: &CStr) -> u64 {
        (self.start)(text.as_ptr())
    }

    fn stop(&self, _: Look, id: u64) {
        (self.stop)(id);
    }
}
