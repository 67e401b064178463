//! Kokkos's tools interface. These functions have had the same arguments in every version of it.

use std::ffi::{c_int, c_void};

use calicore_runtime::systems::kokkos::{self, arguments, data};

use crate::boundary::{Array, Str, cold, store};

/// How the fences are named that Kokkos makes for a tool's sake. Their time belongs to the kernel that they wait for.
const OUR_FENCE: &[u8] = b"Kokkos Profile Tool Fence";

/// `Kokkos_Profiling_SpaceHandle`. Kokkos does not write the last byte.
#[repr(C)]
struct Space([u8; 63], std::mem::MaybeUninit<u8>);

impl Space {
    fn name(&self) -> &[u8] {
        self.0.split(|&byte| byte == 0).next().unwrap_or_default()
    }
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_init_library(_order: c_int, _version: u64, _devices: u32, _device_info: *mut c_void) {
    kokkos::attach();
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_finalize_library() {
    arguments::flush();
}

/// `requires_global_fencing` is the first field of `Kokkos_Tools_ToolSettings`.
#[unsafe(no_mangle)]
extern "C" fn kokkosp_request_tool_settings(_count: u32, requires_global_fencing: Option<&mut bool>) {
    store(requires_global_fencing, kokkos::needs_fences());
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kokkosp_parse_args(count: c_int, words: Array<'_, Str<'_>>) {
    // SAFETY: the caller's promise.
    let words = unsafe { words.of(count.max(0) as usize) }.unwrap_or_default();
    cold(|| {
        let words: Vec<_> = words.iter().map(|word| String::from_utf8_lossy(word.value())).collect();
        arguments::start(&words.iter().map(AsRef::as_ref).collect::<Vec<_>>());
    });
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_print_help(_program: Str<'_>) {
    cold(arguments::print_help);
}

macro_rules! kernel {
    ($kind:literal, $begin:ident, $end:ident) => {
        #[unsafe(no_mangle)]
        extern "C" fn $begin(name: Str<'_>, _device: u32, id: Option<&mut u64>) {
            store(id, begin($kind, name));
        }

        #[unsafe(no_mangle)]
        extern "C" fn $end(id: u64) {
            end(id);
        }
    };
}

kernel!(b"kokkos.parallel_for", kokkosp_begin_parallel_for, kokkosp_end_parallel_for);
kernel!(b"kokkos.parallel_reduce", kokkosp_begin_parallel_reduce, kokkosp_end_parallel_reduce);
kernel!(b"kokkos.parallel_scan", kokkosp_begin_parallel_scan, kokkosp_end_parallel_scan);

#[inline(never)]
fn begin(kind: &[u8], name: Str<'_>) -> u64 {
    kokkos::begin(kind, name.name())
}

#[inline(never)]
fn end(id: u64) {
    kokkos::end(id);
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_begin_fence(name: Str<'_>, _device: u32, id: Option<&mut u64>) {
    store(id, if name.value().ends_with(OUR_FENCE) { 0 } else { begin(b"kokkos.fence", name) });
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_end_fence(id: u64) {
    end(id);
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_push_profile_region(name: Str<'_>) {
    kokkos::push(name.name());
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_pop_profile_region() {
    kokkos::pop();
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_allocate_data(space: Space, label: Str<'_>, address: usize, bytes: u64) {
    data::allocate(space.name(), label.value(), address, bytes);
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_deallocate_data(_space: Space, _label: Str<'_>, address: usize, _bytes: u64) {
    data::deallocate(address);
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_begin_deep_copy(
    _to_space: Space,
    _to_label: Str<'_>,
    to: usize,
    _from_space: Space,
    _from_label: Str<'_>,
    from: usize,
    bytes: u64,
) {
    data::copy(to, from, bytes);
}

/// Kokkos's tuning expects this beside the begin.
#[unsafe(no_mangle)]
extern "C" fn kokkosp_end_deep_copy() {}
