//! Finds CUPTI, and refuses a version whose records we have not checked.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr;

use calicore_os::Library as File;

use super::abi;
use crate::loaded::with_objects;

const VARIABLE: &str = "CALICORE_CUPTI";
const NAMES: [&str; 5] =
    ["libcupti.so", "libcupti.so.13", "libcupti.so.12", "libcupti.so.11.8", "libcupti.so.11.7"];
/// From the folder of the CUDA runtime: itself, a toolkit's two layouts, and Python's wheels.
const FROM_RUNTIME: [&str; 4] =
    ["", "../extras/CUPTI/lib64", "../../../extras/CUPTI/lib64", "../../cuda_cupti/lib"];
const FROM_TOOLKIT: [&str; 3] = ["lib64", "extras/CUPTI/lib64", "lib"];

pub type Handle = *mut c_void;
type Callback = unsafe extern "C" fn(Handle, u32, u32, *const c_void);
type Request = unsafe extern "C" fn(*mut *mut u8, *mut usize, *mut usize);
type Return = unsafe extern "C" fn(Handle, u32, *mut u8, usize, usize);

/// CUPTI's functions. Each returns a `CUptiResult`.
pub struct Library {
    pub path: String,
    pub version: u32,
    result_string: unsafe extern "C" fn(u32, *mut *const c_char) -> u32,
    pub subscribe: unsafe extern "C" fn(*mut Handle, Callback, Handle) -> u32,
    pub enable_domain: unsafe extern "C" fn(u32, Handle, u32) -> u32,
    pub enable_callback: unsafe extern "C" fn(u32, Handle, u32, u32) -> u32,
    pub callback_name: unsafe extern "C" fn(u32, u32, *mut *const c_char) -> u32,
    pub register_buffers: unsafe extern "C" fn(Request, Return) -> u32,
    pub enable_kind: unsafe extern "C" fn(u32) -> u32,
    pub disable_kind: unsafe extern "C" fn(u32) -> u32,
    pub flush: unsafe extern "C" fn(u32) -> u32,
    pub next_record: unsafe extern "C" fn(*mut u8, usize, *mut *mut u8) -> u32,
    pub dropped: unsafe extern "C" fn(Handle, u32, *mut usize) -> u32,
    pub device_id: unsafe extern "C" fn(Handle, *mut u32) -> u32,
    pub context_id: unsafe extern "C" fn(Handle, *mut u32) -> u32,
    pub stream_id: unsafe extern "C" fn(Handle, Handle, u8, *mut u32) -> u32,
}

impl Library {
    /// It stays loaded for good.
    pub fn load() -> Result<Self, String> {
        // Without a driver, some releases of CUPTI crash.
        File::open("libcuda.so.1".as_ref()).map_err(|error| {
            format!(
                "there is no NVIDIA driver ({error})\n\
                 help: run on a node with a GPU, and in a container pass the driver in"
            )
        })?;
        let (file, path) = find()?;
        let another = format!("help: set {VARIABLE} to the libcupti.so of {}", abi::CHECKED_RELEASES);
        macro_rules! function {
            ($name:literal) => {{
                let lacks = |_| format!("{path} has no {}\n{another}", $name.to_string_lossy());
                let address = file.address($name).map_err(lacks)?;
                // SAFETY: each type is that of the function in NVIDIA's headers.
                #[allow(clippy::missing_transmute_annotations, reason = "the field has the type")]
                unsafe {
                    std::mem::transmute(address)
                }
            }};
        }
        let get_version: unsafe extern "C" fn(*mut u32) -> u32 = function!(c"cuptiGetVersion");
        let mut library = Self {
            version: 0,
            result_string: function!(c"cuptiGetResultString"),
            subscribe: function!(c"cuptiSubscribe"),
            enable_domain: function!(c"cuptiEnableDomain"),
            enable_callback: function!(c"cuptiEnableCallback"),
            callback_name: function!(c"cuptiGetCallbackName"),
            register_buffers: function!(c"cuptiActivityRegisterCallbacks"),
            enable_kind: function!(c"cuptiActivityEnable"),
            disable_kind: function!(c"cuptiActivityDisable"),
            flush: function!(c"cuptiActivityFlushAll"),
            next_record: function!(c"cuptiActivityGetNextRecord"),
            dropped: function!(c"cuptiActivityGetNumDroppedRecords"),
            device_id: function!(c"cuptiGetDeviceId"),
            context_id: function!(c"cuptiGetContextId"),
            stream_id: function!(c"cuptiGetStreamIdEx"),
            path,
        };
        // SAFETY: the place is valid.
        let result = unsafe { get_version(&mut library.version) };
        library.check("start", result)?;
        if !abi::is_checked(library.version) {
            let Self { path, version, .. } = library;
            return Err(format!(
                "{path} has API version {version}, whose records calicore has not been checked against\n{another}"
            ));
        }
        Ok(library)
    }

    /// A cause and a remedy, unless `result` is success.
    pub fn check(&self, aim: &str, result: u32) -> Result<(), String> {
        match result {
            abi::SUCCESS => Ok(()),
            abi::ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED => {
                Err("another tool is using CUPTI, such as Nsight, cuda-gdb or PyTorch's profiler\n\
                 help: run without it; under Nsight, the recipe nvtx shows the regions there"
                    .to_owned())
            }
            _ => {
                let mut name = ptr::null();
                // SAFETY: the place is valid, and what CUPTI leaves there is a constant.
                let name = unsafe {
                    (self.result_string)(result, &mut name);
                    String::from_utf8_lossy(super::text(name))
                };
                let name = if name.is_empty() { format!("error {result}").into() } else { name };
                Err(format!(
                    "{} cannot {aim}: {name}\n\
                     help: check that nvidia-smi shows a GPU, and set {VARIABLE} to a libcupti.so that suits its driver",
                    self.path
                ))
            }
        }
    }
}

fn find() -> Result<(File, String), String> {
    let opened = |path: PathBuf| Ok::<_, String>((File::open(path.as_os_str())?, path.display().to_string()));
    let named_in = |folder: &Path| NAMES.map(|name| folder.join(name));
    if let Some(given) = folder_from(VARIABLE) {
        let file = named_in(&given).into_iter().find(|file| file.exists()).unwrap_or(given);
        return opened(file).map_err(|error| {
            format!("{VARIABLE} cannot be loaded ({error})\nhelp: set it to a libcupti.so, or to its folder")
        });
    }
    let (loaded, runtime) = (holder_of(c"cuptiSubscribe"), holder_of(c"cudaRuntimeGetVersion"));
    let beside =
        runtime.iter().filter_map(|file| file.parent()).flat_map(|at| FROM_RUNTIME.map(|to| at.join(to)));
    let within = |toolkit: PathBuf| FROM_TOOLKIT.map(|to| toolkit.join(to));
    let toolkits =
        ["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"].into_iter().filter_map(folder_from).flat_map(within);
    // The empty folder leaves the search to the loader.
    let folders = beside.chain(toolkits).chain([PathBuf::new()]).chain(within("/usr/local/cuda".into()));
    let mut files = loaded.into_iter().chain(folders.flat_map(|folder| named_in(&folder)));
    files.find_map(|file| opened(file).ok()).ok_or_else(|| {
        format!(
            "libcupti.so is not beside the CUDA runtime, under CUDA_HOME or in the loader's path\n\
             help: set {VARIABLE} to it; a toolkit has it in lib64 or extras/CUPTI/lib64"
        )
    })
}

fn folder_from(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The loaded library that defines `name`.
fn holder_of(name: &CStr) -> Option<PathBuf> {
    with_objects(|all| {
        let holder =
            all.iter().find(|object| !object.path.is_empty() && object.definition(name).is_some())?;
        Some(OsStr::from_bytes(holder.path.to_bytes()).into())
    })?
}
