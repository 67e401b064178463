//! The program's side of NVTX 3, which NVIDIA ships as headers.
//!
//! A tool names its library in the environment. That asks for our tables, and puts its functions in their slots.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::mem::transmute_copy;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use calicore_os::Library;
use calicore_profile::Properties;
use calicore_regions::Attr;

use super::{Handle, Loaded, Look, Tool};

const VARIABLE: &str = "NVTX_INJECTION64_PATH";
const VERSION: u16 = 3;

/// The number of each module's callback ids, by the module's own id. Neither kind of id uses 0.
const IDS: [usize; 7] = [0, 16, 9, 15, 7, 16, 7];
const MOST_IDS: usize = 16;

/// A module and a callback id.
type Id = (usize, usize);
const RANGE_START: Id = (1, 4);
const RANGE_END: Id = (1, 7);
const RANGE_PUSH: Id = (1, 8);
const RANGE_POP: Id = (1, 11);
const DOMAIN_RANGE_START: Id = (5, 2);
const DOMAIN_RANGE_END: Id = (5, 3);
const DOMAIN_RANGE_PUSH: Id = (5, 4);
const DOMAIN_RANGE_POP: Id = (5, 5);
const DOMAIN_CREATE: Id = (5, 12);

/// Opaque, and far enough apart to tell neighbours.
const COLORS: [u32; 12] = [
    0xff4e79a7, 0xfff28e2b, 0xffe15759, 0xff76b7b2, 0xff59a14f, 0xffedc948, 0xffb07aa1, 0xffff9da7,
    0xff9c755f, 0xffbab0ac, 0xff8cd17d, 0xffa0cbe8,
];

type Slot = AtomicPtr<c_void>;

/// The tool's functions. It may change them at any time.
static SLOTS: [[Slot; MOST_IDS]; IDS.len()] =
    [const { [const { AtomicPtr::new(ptr::null_mut()) }; MOST_IDS] }; IDS.len()];
/// The address of each slot, between two nulls.
static TABLES: [[AtomicPtr<Slot>; MOST_IDS + 1]; IDS.len()] =
    [const { [const { AtomicPtr::new(ptr::null_mut()) }; MOST_IDS + 1] }; IDS.len()];

/// `NvtxExportTableCallbacks`.
#[repr(C)]
struct Callbacks {
    size: usize,
    module_table: extern "C" fn(c_uint, Option<&mut *const AtomicPtr<Slot>>, Option<&mut c_uint>) -> c_int,
}

/// `NvtxExportTableVersionInfo`.
#[repr(C)]
struct VersionInfo {
    size: usize,
    version: u32,
    reserved: u32,
    hear_version: extern "C" fn(u32),
}

/// `nvtxEventAttributes_v2`.
#[repr(C)]
struct Event {
    version: u16,
    size: u16,
    category: u32,
    color_type: i32,
    color: u32,
    payload_type: i32,
    reserved: i32,
    payload: u64,
    message_type: i32,
    message: *const c_char,
}

impl Event {
    fn new(look: Look, text: &CStr) -> Self {
        const ARGB: i32 = 1;
        const ASCII: i32 = 1;
        Self {
            version: VERSION,
            size: size_of::<Self>() as u16,
            category: 0,
            color_type: ARGB,
            color: COLORS[look.hue as usize % COLORS.len()],
            payload_type: 0,
            reserved: 0,
            payload: 0,
            message_type: ASCII,
            message: text.as_ptr(),
        }
    }
}

extern "C" fn export_table(id: u32) -> *const c_void {
    extern "C" fn hear_version(_: u32) {}
    static CALLBACKS: Callbacks = Callbacks { size: size_of::<Callbacks>(), module_table };
    static VERSION_INFO: VersionInfo =
        VersionInfo { size: size_of::<VersionInfo>(), version: VERSION as u32, reserved: 0, hear_version };
    match id {
        1 => ptr::from_ref(&CALLBACKS).cast(),
        3 => ptr::from_ref(&VERSION_INFO).cast(),
        _ => ptr::null(),
    }
}

extern "C" fn module_table(
    module: c_uint,
    table: Option<&mut *const AtomicPtr<Slot>>,
    size: Option<&mut c_uint>,
) -> c_int {
    let module = module as usize;
    let Some(&ids @ 1..) = IDS.get(module) else { return 0 };
    (1..ids).for_each(|id| TABLES[module][id].store(ptr::from_ref(&SLOTS[module][id]).cast_mut(), Relaxed));
    table.into_iter().for_each(|table| *table = TABLES[module].as_ptr());
    size.into_iter().for_each(|size| *size = ids as c_uint);
    1
}

/// Attaches the tool that the environment names. Call it once.
pub fn load() -> Loaded {
    let Some(path) = std::env::var_os(VARIABLE).filter(|path| !path.is_empty()) else {
        return Err(format!(
            "no tool takes NVTX ranges: {VARIABLE} is not set\n\
             help: start the program under one, as in `nsys profile --trace=cuda,nvtx PROGRAM`"
        ));
    };
    let failure = |cause: String| {
        format!(
            "no tool takes NVTX ranges: {cause}\nhelp: let the tool set {VARIABLE}, or give it the path of the tool's library"
        )
    };
    let entry = Library::open(&path).and_then(|library| library.address(c"InitializeInjectionNvtx2"));
    type Initialize = extern "C" fn(extern "C" fn(u32) -> *const c_void) -> c_int;
    // SAFETY: NVTX gives the function of that name this type.
    let initialize: Initialize = unsafe { transmute_copy(&entry.map_err(failure)?) };
    match initialize(export_table) {
        0 => Err(failure(format!("{path:?} has refused to start"))),
        _ => Ok(&Nvtx),
    }
}

/// Calls the function in a slot, if the tool has put one there.
macro_rules! call {
    ($id:expr, fn($($type:ty),*) $(-> $result:ty)? $(, $argument:expr)*) => {
        NonNull::new(SLOTS[$id.0][$id.1].load(Relaxed)).map(|function| {
            // SAFETY: the type is the one that NVTX gives this id.
            let function: extern "C" fn($($type),*) $(-> $result)? = unsafe { transmute_copy(&function) };
            function($($argument),*)
        })
    };
}

struct Nvtx;

impl Tool for Nvtx {
    /// Regions are in the default one.
    fn domain(&self, attr: Attr) -> Handle {
        if attr.is(Properties::NESTED) {
            return Handle::NONE;
        }
        call!(DOMAIN_CREATE, fn(*const c_char) -> *mut c_void, attr.name().as_ptr())
            .map_or(Handle::NONE, Handle)
    }

    fn push(&self, look: Look, text: &CStr) {
        let event = &Event::new(look, text);
        match look.domain {
            Handle::NONE => call!(RANGE_PUSH, fn(&Event) -> c_int, event),
            Handle(domain) => call!(DOMAIN_RANGE_PUSH, fn(*mut c_void, &Event) -> c_int, domain, event),
        };
    }

    fn pop(&self, look: Look) {
        match look.domain {
            Handle::NONE => call!(RANGE_POP, fn() -> c_int),
            Handle(domain) => call!(DOMAIN_RANGE_POP, fn(*mut c_void) -> c_int, domain),
        };
    }

    fn start(&self, look: Look, text: &CStr) -> u64 {
        let event = &Event::new(look, text);
        let id = match look.domain {
            Handle::NONE => call!(RANGE_START, fn(&Event) -> u64, event),
            Handle(domain) => call!(DOMAIN_RANGE_START, fn(*mut c_void, &Event) -> u64, domain, event),
        };
        id.unwrap_or_default()
    }

    fn stop(&self, look: Look, id: u64) {
        match look.domain {
            Handle::NONE => call!(RANGE_END, fn(u64), id),
            Handle(domain) => call!(DOMAIN_RANGE_END, fn(*mut c_void, u64), domain, id),
        };
    }
}
