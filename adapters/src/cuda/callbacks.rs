//! What CUPTI tells on the program's threads: calls, synchronizations, and contexts and streams that come and go.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use calicore_os::keeping_errno;

use super::library::Handle;
use super::{Cupti, Flush, abi, text};

/// One of CUDA's two interfaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    /// `cudaLaunchKernel` and its like.
    Runtime,
    /// `cuLaunchKernel` and its like. The runtime calls these.
    Driver,
}

/// A call that begins or ends.
pub struct Call<'a> {
    /// Whose function it is.
    pub api: Api,
    /// The function's.
    pub name: &'a [u8],
    /// The kernel's symbol, if it launches one. It is empty at the end, and unless symbols are asked for.
    pub symbol: Option<&'a [u8]>,
    /// The number that its work will bear, if it may give the GPU work that is being recorded.
    pub launch: Option<u64>,
}

/// A moment in the life of a context or a stream.
pub struct Event {
    /// Whether the program has waited for it. Otherwise it is created or destroyed.
    pub is_sync: bool,
    /// Caliper's word for it.
    pub name: &'static str,
    /// The numbers of the GPU, the context and the stream, as far as they are known.
    pub ids: [Option<u32>; 3],
}

/// What a function means for the GPU's work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    None,
    LaunchesKernel,
    Copies,
    Fills,
    /// A graph, or a kernel in an older way.
    LaunchesOther,
    EndsContext,
}

impl Role {
    /// By name, so that the functions of a new release need no table.
    pub fn of(function: &str) -> Self {
        let has = |words: &[&str]| words.iter().any(|word| function.contains(word));
        match () {
            () if has(&["Node", "HostFunc"]) => Self::None,
            () if has(&["LaunchKernel", "LaunchCooperativeKernel"]) && !has(&["MultiDevice"]) => {
                Self::LaunchesKernel
            }
            () if has(&["Launch"]) => Self::LaunchesOther,
            () if has(&["Memcpy"]) => Self::Copies,
            () if has(&["Memset"]) => Self::Fills,
            () if has(&[
                "CtxDestroy",
                "PrimaryCtxRelease",
                "PrimaryCtxReset",
                "DeviceReset",
                "ThreadExit",
            ]) =>
            {
                Self::EndsContext
            }
            () => Self::None,
        }
    }

    /// A bit for each kind of record that it may cause.
    fn kinds(self) -> u32 {
        match self {
            Self::None | Self::EndsContext => 0,
            Self::LaunchesKernel => 1 << abi::ACTIVITY_KIND_CONCURRENT_KERNEL,
            Self::Copies => 1 << abi::ACTIVITY_KIND_MEMCPY,
            Self::Fills => 1 << abi::ACTIVITY_KIND_MEMSET,
            Self::LaunchesOther => u32::MAX,
        }
    }
}

pub unsafe extern "C" fn hear(_: Handle, domain: u32, id: u32, data: *const c_void) {
    let Some(cupti) = Cupti::get().filter(|_| !data.is_null()) else { return };
    // SAFETY: CUPTI passes the type that belongs to the domain and the id.
    keeping_errno(|| unsafe {
        match domain {
            abi::CB_DOMAIN_RUNTIME_API => hear_call(cupti, Api::Runtime, id, &*data.cast()),
            abi::CB_DOMAIN_DRIVER_API => hear_call(cupti, Api::Driver, id, &*data.cast()),
            abi::CB_DOMAIN_RESOURCE | abi::CB_DOMAIN_SYNCHRONIZE => {
                hear_event(cupti, domain, id, data.cast())
            }
            abi::CB_DOMAIN_STATE if id == abi::CBID_STATE_FATAL_ERROR => {
                // CUPTI shuts itself down.
                cupti.is_closed.store(true, Relaxed);
                let result = data.cast::<u32>().read();
                cupti.observer.aside(&mut || cupti.complain(cupti.library.check("go on", result)));
            }
            _ => {}
        }
    });
}

/// # Safety
/// `data` is CUPTI's.
unsafe fn hear_call(cupti: &Cupti, api: Api, id: u32, data: &abi::CallbackData) {
    let role = cupti.roles[api as usize].get(id as usize).copied().unwrap_or(Role::None);
    let launches = role.kinds() & cupti.kinds.load(Relaxed) != 0;
    let is_begin = data.site == abi::API_ENTER;
    // CUDA 11 has left wild pointers there, so it is read no more than must be.
    let symbol =
        if is_begin && cupti.reads_symbols.load(Relaxed) { data.symbol_name } else { std::ptr::null() };
    let call = Call {
        api,
        // SAFETY: the function's name is a constant.
        name: unsafe { text(data.function_name) },
        // SAFETY: the symbol is valid in the launch of a kernel.
        symbol: (role == Role::LaunchesKernel).then(|| unsafe { text(symbol) }),
        launch: launches.then_some(data.correlation.into()),
    };
    if is_begin {
        if launches && !cupti.may_have_work.load(Relaxed) {
            cupti.may_have_work.store(true, Relaxed);
        }
        if role == Role::EndsContext {
            cupti.observer.aside(&mut || cupti.flush(Flush::Finished));
        }
        return cupti.observer.begin(&call);
    }
    cupti.observer.end(&call);
    // The runtime, the driver and CUPTI register their handlers as they start, which each has done after a launch.
    static HAS_LAUNCHED: [AtomicBool; 2] = [const { AtomicBool::new(false) }; 2];
    let has_launched = &HAS_LAUNCHED[api as usize];
    if launches && !has_launched.load(Relaxed) && !has_launched.swap(true, Relaxed) {
        cupti.observer.aside(&mut super::close_before_earlier_handlers);
    }
}

/// # Safety
/// `data` is CUPTI's, of this domain.
unsafe fn hear_event(cupti: &Cupti, domain: u32, id: u32, data: *const abi::Handles) {
    let is_sync = domain == abi::CB_DOMAIN_SYNCHRONIZE;
    let (name, has_stream) = match (is_sync, id) {
        (true, abi::CBID_SYNCHRONIZE_STREAM_SYNCHRONIZED) => ("stream", true),
        (true, abi::CBID_SYNCHRONIZE_CONTEXT_SYNCHRONIZED) => ("context", false),
        (false, abi::CBID_RESOURCE_CONTEXT_CREATED) => ("create_context", false),
        (false, abi::CBID_RESOURCE_CONTEXT_DESTROY_STARTING) => ("destroy_context", false),
        (false, abi::CBID_RESOURCE_STREAM_CREATED) => ("create_stream", true),
        (false, abi::CBID_RESOURCE_STREAM_DESTROY_STARTING) => ("destroy_stream", true),
        _ => return,
    };
    if Cupti::running().is_none() || cupti.is_closed.load(Relaxed) {
        return;
    }
    let (library, [mut device, mut context, mut stream]) = (&cupti.library, [0; 3]);
    // SAFETY: the handles are valid during the callback, and so are the places.
    let ids = unsafe {
        let handles = &*data;
        [
            ((library.device_id)(handles.context, &mut device) == abi::SUCCESS).then_some(device),
            ((library.context_id)(handles.context, &mut context) == abi::SUCCESS).then_some(context),
            (has_stream
                && (library.stream_id)(handles.context, handles.stream, 0, &mut stream) == abi::SUCCESS)
                .then_some(stream),
        ]
    };
    cupti.observer.event(&Event { is_sync, name, ids });
}

#[test]
fn a_function_has_its_role_by_its_name() {
    let check =
        |role, names: &str| names.split(' ').for_each(|name| assert_eq!(Role::of(name), role, "{name}"));
    check(Role::LaunchesKernel, "cudaLaunchKernel_v7000 __cudaLaunchKernel_v13000 cuLaunchKernelEx_ptsz");
    check(Role::LaunchesOther, "cudaGraphLaunch_v10000 cuLaunchGrid");
    check(Role::Copies, "cuMemcpyHtoD_v2 cudaMemcpyPeerAsync_v4000");
    check(Role::Fills, "cudaMemsetAsync_v3020 cuMemsetD8_v2");
    check(Role::EndsContext, "cudaDeviceReset_v3020 cuCtxDestroy_v2 cuDevicePrimaryCtxRelease_v2");
    check(
        Role::None,
        "cudaGraphAddMemcpyNode_v10000 cuLaunchHostFunc cuMemSetAccess cuCtxResetPersistingL2Cache",
    );
}
