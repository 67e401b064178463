//! The signal handler of the timer source. It unwinds the live stack into its thread's slot.
//!
//! It allocates nothing and never blocks on a lock. In code that the keeper has not seen yet,
//! it waits a bounded time for the keeper to read the mappings again.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use calicore_regions::{Node, Region, Timeline, now_ns, process_timeline};

use crate::arch::{self, PAGE_BYTES, Registers};
use crate::bell::Bell;
use crate::desk::Desk;
use crate::space::{AddressSpace, Mapping};
use crate::unwind::{Ending, MAX_FRAMES, Memory, Unwinder};
use crate::{Frame, Module};

const CACHED_RULES: usize = 1024;
const BATCH_SAMPLES: usize = 256;
const BATCH_FRAMES: usize = 4 * MAX_FRAMES;
/// This much of a file's start holds its program headers and build id, and so identifies it.
const HEADER_BYTES: usize = 1024;
/// A signal that is later than this was blocked. Where the time went meanwhile is unknown.
const LATEST_NS: u64 = 100_000_000;
const RESCAN_WAIT: Duration = Duration::from_millis(50);
/// After a rescan that did not help, a thread asks for none for this long.
const RESCAN_PAUSE_NS: u64 = 1_000_000_000;

/// What all slots share.
pub struct Common {
    pub desk: Arc<Desk>,
    pub period_ns: u64,
    pub callpath: bool,
    pub wants_rescan: AtomicBool,
    /// Rings once every slot has the new mappings.
    pub rescanned: Bell,
    pub lost: AtomicU64,
}

pub struct Sample {
    pub region: Region,
    pub ending: Ending,
    pub weight_ns: u64,
    /// Where its frames end in the batch.
    pub frames_end: usize,
}

/// Samples that wait for the keeper. The vectors never grow beyond their capacity.
pub struct Batch {
    pub samples: Vec<Sample>,
    pub frames: Vec<Frame>,
}

impl Batch {
    pub fn new() -> Self {
        Self { samples: Vec::with_capacity(BATCH_SAMPLES), frames: Vec::with_capacity(BATCH_FRAMES) }
    }
}

/// One thread's state. Its timer's signal carries its address.
pub struct Slot {
    pub common: Arc<Common>,
    /// The handler only tries this lock, and the keeper holds it for a moment.
    pub state: Mutex<State>,
}

pub struct State {
    pub batch: Batch,
    pub space: Arc<AddressSpace>,
    pub timeline: Option<Arc<Timeline>>,
    unwinder: Unwinder,
    next_rescan_ns: u64,
}

impl Slot {
    pub fn new(common: Arc<Common>, space: Arc<AddressSpace>) -> Self {
        let unwinder = Unwinder::new(CACHED_RULES);
        Self {
            common,
            state: Mutex::new(State {
                batch: Batch::new(),
                space,
                timeline: None,
                unwinder,
                next_rescan_ns: 0,
            }),
        }
    }

    fn sample(&self, registers: Registers, weight_ns: u64) {
        let common = &*self.common;
        let heard = common.rescanned.rings();
        if self.try_sample(registers, weight_ns, false).is_none() {
            common.wants_rescan.store(true, Ordering::SeqCst);
            common.desk.bell.ring();
            common.rescanned.wait(heard, RESCAN_WAIT);
            self.try_sample(registers, weight_ns, true);
        }
    }

    /// Records a sample, or counts it as lost. `None` if it is worth another try with fresh mappings.
    fn try_sample(&self, registers: Registers, weight_ns: u64, rescanned: bool) -> Option<()> {
        let common = &*self.common;
        let state = (0..1000).find_map(|_| self.state.try_lock().ok());
        let has_room = |batch: &Batch| {
            batch.samples.len() < BATCH_SAMPLES && batch.frames.len() + MAX_FRAMES <= BATCH_FRAMES
        };
        let Some(mut state) = state.filter(|state| has_room(&state.batch)) else {
            common.lost.fetch_add(1, Ordering::Relaxed);
            return Some(());
        };
        let State { batch, space, timeline, unwinder, next_rescan_ns } = &mut *state;
        let (start, max_frames) = (batch.frames.len(), if common.callpath { MAX_FRAMES } else { 1 });
        let ending = unwinder
            .walk(registers, space, &mut Live::default(), max_frames, |frame| batch.frames.push(frame));
        if ending == Ending::Unmapped && rescanned {
            *next_rescan_ns = now_ns() + RESCAN_PAUSE_NS;
        } else if ending == Ending::Unmapped && now_ns() >= *next_rescan_ns {
            batch.frames.truncate(start);
            return None;
        }
        let own =
            timeline.as_ref().map(|timeline| timeline.current()).filter(|&region| region != Node::root());
        let region = own.unwrap_or_else(|| process_timeline().current());
        let ending = if common.callpath { ending } else { Ending::Root };
        batch.samples.push(Sample { region, ending, weight_ns, frames_end: batch.frames.len() });
        if batch.samples.len() == BATCH_SAMPLES / 2 || batch.frames.len() >= MAX_FRAMES {
            drop(state);
            common.desk.bell.ring();
        }
        Some(())
    }
}

/// The start of `siginfo_t` for a timer's signal.
#[repr(C)]
struct TimerSignal {
    number_error_code: [c_int; 3],
    padding: c_int,
    timer: c_int,
    overruns: c_int,
    slot: *const Slot,
}

/// # Safety
/// Only for the kernel to call, for a signal whose timers all carry the address of their thread's live slot.
pub unsafe extern "C" fn on_signal(_: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes a valid `siginfo_t`, which is larger than `TimerSignal`, and a
    // context. A slot outlives its thread or, when sampling ends, the process. errno is this thread's.
    unsafe {
        if (*info).si_code != libc::SI_TIMER {
            return;
        }
        let signal = &*info.cast::<TimerSignal>();
        let Some(slot) = signal.slot.as_ref() else { return };
        let errno = *libc::__errno_location();
        let period_ns = slot.common.period_ns;
        let late_ns = period_ns.saturating_mul(signal.overruns as u64);
        let registers = arch::signal_registers(&*context.cast());
        let sample = || slot.sample(registers, period_ns + if late_ns <= LATEST_NS { late_ns } else { 0 });
        if std::panic::catch_unwind(std::panic::AssertUnwindSafe(sample)).is_err() {
            slot.common.desk.failed.store(true, Ordering::Relaxed);
        }
        *libc::__errno_location() = errno;
    }
}

/// The memory of this process, read only where the kernel confirms that it can be.
#[derive(Default)]
struct Live {
    readable_page: Option<u64>,
}

impl Memory for Live {
    fn word(&mut self, address: u64) -> Option<u64> {
        let page = Some(address / PAGE_BYTES);
        if !address.is_multiple_of(8) || (self.readable_page != page && !is_readable(address)) {
            return None;
        }
        self.readable_page = page;
        // SAFETY: the address is aligned, and its page was readable a moment ago.
        Some(unsafe { ptr::with_exposed_provenance::<u64>(address as usize).read_volatile() })
    }

    fn is_current(&mut self, mapping: &Mapping) -> bool {
        has_its_header(mapping)
    }

    /// Code on a live stack is loaded, and so its file is whole.
    fn may_read(&mut self, _: &Module) -> bool {
        true
    }
}

/// Whether the file's first bytes are still where they were mapped. No record tells of a `dlclose` here.
pub fn has_its_header(mapping: &Mapping) -> bool {
    let binary = mapping.module.as_ref().and_then(|module| module.binary.as_ref().ok());
    let (Some(address), Some(binary)) = (mapping.header, binary) else { return true };
    let (file, memory) = (binary.bytes(), ptr::with_exposed_provenance(address as usize));
    // Either may be gone: the file, if it was unloaded and then overwritten.
    is_readable(address) && is_readable(file.as_ptr().addr() as u64) && {
        // SAFETY: both ranges start a readable page, or lie inside `file`.
        unsafe { libc::memcmp(memory, file.as_ptr().cast(), file.len().min(HEADER_BYTES)) == 0 }
    }
}

/// The kernel reads the new mask before it looks at the invalid `how`, so the error tells, and nothing changes.
fn is_readable(address: u64) -> bool {
    // SAFETY: the call always fails, and only reads. errno is this thread's.
    unsafe {
        libc::syscall(libc::SYS_rt_sigprocmask, -1, address, 0, 8) != 0
            && *libc::__errno_location() == libc::EINVAL
    }
}

#[test]
fn unreadable_memory_is_refused() {
    let word = 0x1234_u64;
    let mut live = Live::default();
    let address = ptr::from_ref(&word).expose_provenance() as u64;
    assert_eq!(
        [address, address + 1, 0, 8, u64::MAX - 7].map(|at| live.word(at)),
        [Some(word), None, None, None, None]
    );
}
