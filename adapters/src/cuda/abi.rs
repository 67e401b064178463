//! The numbers of CUPTI's interface that we rely on, under NVIDIA's names.
//!
//! Each release has record types of its own, but all that are listed here keep the fields that we read in one place.
//! `tests/tests/e2e/cuda/headers.rs` compiles this file's numbers against NVIDIA's headers.

/// The values of `CUPTI_API_VERSION` that were checked, up to CUDA 12.9.
const CHECKED: [u32; 10] = [17, 18, 20, 21, 22, 23, 24, 26, 27, 28];
/// From CUDA 13 on, the last two digits count the updates of a series.
const CHECKED_SERIES: std::ops::RangeInclusive<u32> = 1300..=1305;
/// The same for a message.
pub const CHECKED_RELEASES: &str = "CUDA 11.7 to 13.5";

pub fn is_checked(version: u32) -> bool {
    CHECKED.contains(&version) || CHECKED_SERIES.contains(&(version / 100))
}

pub const SUCCESS: u32 = 0;
pub const ERROR_MAX_LIMIT_REACHED: u32 = 12;
pub const ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED: u32 = 39;

pub const API_ENTER: u32 = 0;
pub const CB_DOMAIN_DRIVER_API: u32 = 1;
pub const CB_DOMAIN_RUNTIME_API: u32 = 2;
pub const CB_DOMAIN_RESOURCE: u32 = 3;
pub const CB_DOMAIN_SYNCHRONIZE: u32 = 4;
/// These two are there from [`FIRST_WITH_STATE`] on.
pub const CB_DOMAIN_STATE: u32 = 6;
pub const CBID_STATE_FATAL_ERROR: u32 = 1;
pub const FIRST_WITH_STATE: u32 = 20;
pub const CBID_RESOURCE_CONTEXT_CREATED: u32 = 1;
pub const CBID_RESOURCE_CONTEXT_DESTROY_STARTING: u32 = 2;
pub const CBID_RESOURCE_STREAM_CREATED: u32 = 3;
pub const CBID_RESOURCE_STREAM_DESTROY_STARTING: u32 = 4;
pub const CBID_SYNCHRONIZE_STREAM_SYNCHRONIZED: u32 = 1;
pub const CBID_SYNCHRONIZE_CONTEXT_SYNCHRONIZED: u32 = 2;
/// More than the ids of either API's functions. CUPTI is asked which is which.
pub const CALLBACK_IDS: usize = 2048;

pub const ACTIVITY_KIND_MEMCPY: u32 = 1;
pub const ACTIVITY_KIND_MEMSET: u32 = 2;
pub const ACTIVITY_KIND_DEVICE: u32 = 8;
/// The plain kind for kernels makes them run one at a time.
pub const ACTIVITY_KIND_CONCURRENT_KERNEL: u32 = 10;
/// A copy between two GPUs.
pub const ACTIVITY_KIND_MEMCPY2: u32 = 22;
pub const ACTIVITY_FLAG_FLUSH_FORCED: u32 = 1;
/// By `CUpti_ActivityMemcpyKind`.
pub const DIRECTIONS: [&str; 11] =
    ["<unknown>", "HtoD", "DtoH", "HtoA", "AtoH", "AtoA", "AtoD", "DtoA", "DtoD", "HtoH", "PtoP"];

/// Offsets in a record of work. The times have 8 bytes, and the others 4.
pub struct WorkLayout {
    pub start: usize,
    pub end: usize,
    pub device: usize,
    pub stream: usize,
    pub correlation: usize,
}

pub const KERNEL: WorkLayout = WorkLayout { start: 16, end: 24, device: 40, stream: 48, correlation: 92 };
/// Also that of a fill.
pub const MEMCPY: WorkLayout = WorkLayout { start: 16, end: 24, device: 32, stream: 40, correlation: 44 };
pub const MEMCPY2: WorkLayout = WorkLayout { correlation: 60, ..MEMCPY };
pub const KERNEL_NAME: usize = 104;
pub const COPY_KIND: usize = 4;
pub const BYTES: usize = 8;
pub const DEVICE_ID: usize = 112;
pub const DEVICE_UUID: usize = 120;
pub const DEVICE_IS_CUDA_VISIBLE: usize = 144;

/// `CUpti_CallbackData`.
#[repr(C)]
pub struct CallbackData {
    pub site: u32,
    pub function_name: *const std::ffi::c_char,
    _arguments_and_result: [usize; 2],
    pub symbol_name: *const std::ffi::c_char,
    _context_and_data: [usize; 3],
    pub correlation: u32,
}

/// `CUpti_SynchronizeData`, and the start of `CUpti_ResourceData`.
#[repr(C)]
pub struct Handles {
    pub context: *mut std::ffi::c_void,
    pub stream: *mut std::ffi::c_void,
}
