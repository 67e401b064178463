//! The signal handler of the timer source. It unwinds the live stack into its thread's slot.
//!
//! It allocates nothing and never blocks on a lock. In code that the keeper has not seen yet,
//! it waits a bounded time for the keeper to read the mappings again.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use calicore_os::{current_cpu, errno, now_ns, set_errno, thread_id};
use calicore_regions::{Region, Timeline, process_timeline};

use super::seat::Seat;
use crate::arch::{self, Registers};
use crate::bell::Bell;
use crate::desk::Desk;
use crate::live::Live;
use crate::space::AddressSpace;
use crate::unwind::{Ending, MAX_FRAMES, Unwinder};
use crate::{Frame, Split};

const CACHED_RULES: usize = 1024;
const BATCH_SAMPLES: usize = 256;
const BATCH_FRAMES: usize = 4 * MAX_FRAMES;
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
    pub split: Option<Split>,
    pub wants_rescan: AtomicBool,
    /// Rings once every slot has the new mappings.
    pub rescanned: Bell,
    pub lost: AtomicU64,
}

pub struct Sample {
    pub region: Region,
    /// Its CPU or thread, if samples are split.
    pub part: Option<u32>,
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

/// One thread's state.
pub struct Slot {
    pub thread: u32,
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
    pub fn new(thread: u32, common: Arc<Common>, space: Arc<AddressSpace>) -> Self {
        let unwinder = Unwinder::new(CACHED_RULES);
        Self {
            thread,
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
        if common.desk.end.get().is_some() {
            return;
        }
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
            .walk(registers, space, &mut Live::default(), max_frames, |frame, _| batch.frames.push(frame));
        if ending == Ending::Unmapped && rescanned {
            *next_rescan_ns = now_ns() + RESCAN_PAUSE_NS;
        } else if ending == Ending::Unmapped && now_ns() >= *next_rescan_ns {
            batch.frames.truncate(start);
            return None;
        }
        let own = timeline.as_ref().map(|timeline| timeline.current()).filter(|region| region.is_in_region());
        let region = own.unwrap_or_else(|| process_timeline().current());
        let ending = if common.callpath { ending } else { Ending::Root };
        let part = common.split.and_then(|split| match split {
            Split::Cpu => current_cpu(),
            Split::Thread => Some(self.thread),
        });
        batch.samples.push(Sample { region, part, ending, weight_ns, frames_end: batch.frames.len() });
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
    seat: *const Seat,
}

/// # Safety
/// Only for the kernel to call, for a signal whose timers all carry the address of a seat.
pub unsafe extern "C" fn on_signal(_: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes a valid `siginfo_t`, which is larger than `TimerSignal`, and a
    // context. A seat is never freed.
    unsafe {
        if (*info).si_code != libc::SI_TIMER {
            return;
        }
        let signal = &*info.cast::<TimerSignal>();
        let Some(Ok(seated)) = signal.seat.as_ref().map(Seat::try_lock) else { return };
        // The signal of a deleted timer may find the seat empty, or another thread's.
        let Some(slot) = seated.as_ref().filter(|slot| slot.thread == thread_id()) else { return };
        let errno = errno();
        let period_ns = slot.common.period_ns;
        let late_ns = period_ns.saturating_mul(signal.overruns as u64);
        let registers = arch::signal_registers(&*context.cast());
        let sample = || slot.sample(registers, period_ns + if late_ns <= LATEST_NS { late_ns } else { 0 });
        if std::panic::catch_unwind(std::panic::AssertUnwindSafe(sample)).is_err() {
            slot.common.desk.failed.store(true, Ordering::Relaxed);
        }
        drop(seated);
        set_errno(errno);
    }
}
