//! CUDA's calls, kernels and copies, through NVIDIA's CUPTI.
//!
//! Callbacks tell of each launch on the thread that makes it, and the activity API later gives the work that bears
//! the launch's number. CUPTI has one subscriber, so a process has one [`Cupti`], which is never given up:
//! `cuptiFinalize` is not safe while other threads call CUDA.

mod abi;
mod activity;
mod callbacks;
mod library;

use std::ffi::{CStr, c_char};
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

pub use activity::Delivery;
use calicore_configs::systems::cuda::Cuda as Plan;
use callbacks::Role;
pub use callbacks::{Api, Call, Event};
use library::{Handle, Library};

/// By [`Api`].
const API_DOMAINS: [u32; 2] = [abi::CB_DOMAIN_RUNTIME_API, abi::CB_DOMAIN_DRIVER_API];

static CUPTI: OnceLock<Result<Cupti, String>> = OnceLock::new();
static IS_FORKED: AtomicBool = AtomicBool::new(false);

/// Hears what CUDA does. It may hear more than was asked for, and must not panic.
pub trait Observer: Sync {
    /// On the calling thread, as is the next one.
    fn begin(&self, call: &Call<'_>);
    /// Its `begin` may have come before anyone listened.
    fn end(&self, call: &Call<'_>);
    /// On the thread that caused it.
    fn event(&self, event: &Event);
    /// Within [`aside`](Self::aside), on any thread.
    fn deliver(&self, delivery: &Delivery<'_>);
    /// Within `aside`: a cause, and a remedy.
    fn complain(&self, message: &str);
    /// Runs `work` hidden from the program, and catches its panic.
    fn aside(&self, work: &mut dyn FnMut());
}

/// Which records CUPTI is to give up. It does not wait for the GPU.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flush {
    /// Only buffers whose work has all ended.
    Finished,
    /// All. Work that has not ended comes without its times, and never again.
    Forced,
}

/// The process's subscription.
pub struct Cupti {
    library: Library,
    /// CUPTI's handle for it.
    subscriber: usize,
    observer: &'static dyn Observer,
    /// By [`Api`] and callback id.
    roles: [Vec<Role>; 2],
    /// A bit for each domain that is enabled, and for each kind of record.
    domains: AtomicU32,
    kinds: AtomicU32,
    reads_symbols: AtomicBool,
    has_lent_buffers: AtomicBool,
    /// Whether a recorded launch has begun. Until one has, our exit handler may come after CUDA's.
    may_have_work: AtomicBool,
    /// Whether CUDA's exit handlers have begun, or CUPTI has failed. It is then called no more.
    is_closed: AtomicBool,
}

impl Cupti {
    /// Loads CUPTI and subscribes, the first time. The error is a cause and a remedy.
    pub fn start(observer: &'static dyn Observer) -> Result<&'static Self, &'static str> {
        CUPTI.get_or_init(|| Self::new(observer)).as_ref().map_err(String::as_str)
    }

    /// The result of [`start`](Self::start), if that was called.
    pub fn started() -> Option<Result<&'static Self, &'static str>> {
        Some(CUPTI.get()?.as_ref().map_err(String::as_str))
    }

    /// In a forked child, which lacks CUPTI's thread: a flush would wait for it for ever. Only calls are still heard.
    pub fn enter_child() {
        IS_FORKED.store(true, Relaxed);
    }

    /// CUPTI's API version.
    pub fn version(&self) -> u32 {
        self.library.version
    }

    /// Whether work that is launched now will not be delivered.
    pub fn is_closed(&self) -> bool {
        self.is_closed.load(Relaxed) || IS_FORKED.load(Relaxed)
    }

    /// Has CUPTI tell what any of `plans` asks for, and record nothing else. Only one thread calls it at a time.
    ///
    /// Callbacks stay enabled: a call that another thread is in would never end.
    pub fn follow(&self, plans: &[Plan]) {
        self.reads_symbols.store(plans.iter().any(|plan| plan.symbols), Relaxed);
        if !self.is_closed() {
            self.complain(self.listen(plans).and(self.record(plans)));
        }
    }

    /// Delivers records, on this thread or on CUPTI's, before it returns. Not for the callback of an [`Event`].
    pub fn flush(&self, flush: Flush) {
        if self.is_closed() || !self.may_have_work.load(Relaxed) {
            return;
        }
        let flag = if flush == Flush::Forced { abi::ACTIVITY_FLAG_FLUSH_FORCED } else { 0 };
        // SAFETY: the buffers' callbacks are registered.
        self.complain(self.library.check("give up its records", unsafe { (self.library.flush)(flag) }));
        self.observer.deliver(&Delivery { dropped: self.take_dropped(), ..Delivery::default() });
    }

    fn get() -> Option<&'static Self> {
        Self::started()?.ok()
    }

    /// Not in a forked child.
    fn running() -> Option<&'static Self> {
        Self::get().filter(|_| !IS_FORKED.load(Relaxed))
    }

    fn new(observer: &'static dyn Observer) -> Result<Self, String> {
        let (library, mut subscriber) = (Library::load()?, ptr::null_mut());
        // SAFETY: the place is valid, and our library is never unloaded.
        let result = unsafe { (library.subscribe)(&mut subscriber, callbacks::hear, ptr::null_mut()) };
        library.check("start", result)?;
        close_before_earlier_handlers();
        if library.version >= abi::FIRST_WITH_STATE {
            // SAFETY: the subscriber is CUPTI's. If this fails, only a message about CUPTI's own failure is lost.
            unsafe { (library.enable_domain)(1, subscriber, abi::CB_DOMAIN_STATE) };
        }
        let role = |domain, id| {
            let mut name = ptr::null();
            // SAFETY: the place is valid, and CUPTI leaves a constant there, or null for an id that it lacks.
            unsafe {
                let is_known = (library.callback_name)(domain, id, &mut name) == abi::SUCCESS;
                if is_known { Role::of(&String::from_utf8_lossy(text(name))) } else { Role::None }
            }
        };
        let roles =
            API_DOMAINS.map(|domain| (0..abi::CALLBACK_IDS as u32).map(|id| role(domain, id)).collect());
        let (domains, kinds, reads_symbols, has_lent_buffers, may_have_work, is_closed) = Default::default();
        let subscriber = subscriber.expose_provenance();
        Ok(Self {
            library,
            subscriber,
            observer,
            roles,
            domains,
            kinds,
            reads_symbols,
            has_lent_buffers,
            may_have_work,
            is_closed,
        })
    }

    fn subscriber(&self) -> Handle {
        ptr::with_exposed_provenance_mut(self.subscriber)
    }

    fn listen(&self, plans: &[Plan]) -> Result<(), String> {
        let any = |asks: fn(&Plan) -> bool| plans.iter().any(asks);
        let domains = [
            (abi::CB_DOMAIN_RUNTIME_API, any(|plan| plan.runtime)),
            (abi::CB_DOMAIN_DRIVER_API, any(|plan| plan.driver)),
            (abi::CB_DOMAIN_SYNCHRONIZE, any(|plan| plan.syncs)),
            (abi::CB_DOMAIN_RESOURCE, any(|plan| plan.resources)),
        ];
        for (domain, is_wanted) in domains {
            if is_wanted && self.domains.fetch_or(1 << domain, Relaxed) & (1 << domain) == 0 {
                // SAFETY: the subscriber is CUPTI's, and no other thread enables anything.
                let result = unsafe { (self.library.enable_domain)(1, self.subscriber(), domain) };
                self.library.check("tell of CUDA's calls", result)?;
            }
        }
        Ok(())
    }

    fn record(&self, plans: &[Plan]) -> Result<(), String> {
        let any = |asks: fn(&Plan) -> bool| plans.iter().any(asks);
        let (takes_work, copies) = (any(Plan::takes_work), any(|plan| plan.copies));
        if takes_work && !self.has_lent_buffers.load(Relaxed) {
            self.hear_launches()?;
            // SAFETY: our library is never unloaded.
            let result = unsafe { (self.library.register_buffers)(activity::lend, activity::take_back) };
            self.library.check("take buffers", result)?;
            self.has_lent_buffers.store(true, Relaxed);
        }
        let kinds = [
            (abi::ACTIVITY_KIND_DEVICE, takes_work && any(|plan| plan.devices), "record the GPUs"),
            (abi::ACTIVITY_KIND_CONCURRENT_KERNEL, any(|plan| plan.kernels), "record kernels"),
            (abi::ACTIVITY_KIND_MEMCPY, copies, "record copies"),
            (abi::ACTIVITY_KIND_MEMCPY2, copies, "record copies between GPUs"),
            (abi::ACTIVITY_KIND_MEMSET, any(|plan| plan.fills), "record fills"),
        ];
        let mut outcome = Ok(());
        for (kind, is_wanted, aim) in kinds {
            if is_wanted != (self.kinds.load(Relaxed) & (1 << kind) != 0) {
                self.kinds.fetch_xor(1 << kind, Relaxed);
                let change = if is_wanted { self.library.enable_kind } else { self.library.disable_kind };
                // SAFETY: it takes any number.
                let result = unsafe { change(kind) };
                outcome = outcome.and(if is_wanted { self.library.check(aim, result) } else { Ok(()) });
            }
        }
        outcome
    }

    /// A release may name functions that it no longer traces, so one success is enough.
    fn hear_launches(&self) -> Result<(), String> {
        let mut best = None;
        for (domain, roles) in API_DOMAINS.into_iter().zip(&self.roles) {
            for (id, _) in (0..).zip(roles).filter(|(_, role)| **role != Role::None) {
                // SAFETY: the subscriber is CUPTI's, and no other thread enables anything.
                let result = unsafe { (self.library.enable_callback)(1, self.subscriber(), domain, id) };
                best = best.filter(|&best| best == abi::SUCCESS).or(Some(result));
            }
        }
        self.library.check("tell of launches", best.unwrap_or(abi::SUCCESS))
    }

    fn take_dropped(&self) -> u64 {
        let mut dropped = 0;
        // SAFETY: the place is valid, and all buffers are of the global queue.
        unsafe { (self.library.dropped)(ptr::null_mut(), 0, &mut dropped) };
        dropped as u64
    }

    fn complain(&self, outcome: Result<(), String>) {
        outcome.err().into_iter().for_each(|message| self.observer.complain(&message));
    }
}

/// Has the records collected at exit before the handlers that are registered so far: CUDA's end its contexts, and
/// CUPTI's its thread. Our report comes after them all.
fn close_before_earlier_handlers() {
    extern "C" fn close() {
        if let Some(cupti) = Cupti::running() {
            cupti.observer.aside(&mut || cupti.flush(Flush::Forced));
            cupti.is_closed.store(true, Relaxed);
        }
    }
    // SAFETY: our library is never unloaded, so the handler stays mapped.
    unsafe { libc::atexit(close) };
}

/// Empty for null.
///
/// # Safety
/// `text` is null, or terminated and valid for `'a`.
unsafe fn text<'a>(text: *const c_char) -> &'a [u8] {
    // SAFETY: the caller's promise.
    if text.is_null() { b"" } else { unsafe { CStr::from_ptr(text) }.to_bytes() }
}
