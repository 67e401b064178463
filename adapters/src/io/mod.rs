//! Reads and writes: sees the program's calls, and finds the file system of each.
//!
//! Bytes count when they pass between the process and the kernel, so those of stdio count when its buffer is filled or
//! emptied. A hook holds no state across its call, which may be cancelled or left by `longjmp`. For a descriptor that it
//! knows, it neither locks nor makes a system call.

mod descriptors;
mod files;
mod mounts;
mod stdio;
mod transfers;

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use calicore_regions::{clock, is_ignored};

pub use descriptors::follow_fork;
pub use mounts::{MAX_VOLUMES, Volume};

use crate::hooks;

/// What a call does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// Takes bytes from a descriptor.
    Read,
    /// Gives bytes to a descriptor, or waits until they are stored.
    Write,
    /// Opens or closes a file, or asks for its status.
    Metadata,
}

impl Operation {
    /// In the order of their numbers.
    pub const ALL: [Self; 3] = [Self::Read, Self::Write, Self::Metadata];

    /// The value of `io.region`.
    pub fn name(self) -> &'static str {
        ["read", "write", "metadata"][self as usize]
    }
}

/// A call that has returned.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    /// What it did.
    pub operation: Operation,
    /// Where; `None` if it found no file.
    pub volume: Option<Volume>,
    /// What it moved.
    pub bytes: u64,
    /// How long it took; 0 below [`Detail::Durations`].
    pub ticks: u64,
}

/// How much the observer hears. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// Hooks only keep track of descriptors.
    Nothing,
    /// The ends of calls that have moved bytes.
    Bytes,
    /// Their durations, and the ends of `fsync` and `fdatasync`.
    Durations,
    /// The begin and the end of every call.
    Events,
}

/// Hears of the program's calls, on their threads. It must not unwind, nor change `errno`.
pub trait Observer: Sync {
    /// A call begins. One that names its file by a path has no volume yet.
    fn begin(&self, operation: Operation, volume: Option<Volume>);
    /// It has returned.
    fn end(&self, call: &Call);
}

static OBSERVER: OnceLock<&dyn Observer> = OnceLock::new();
static DETAIL: AtomicU8 = AtomicU8::new(Detail::Nothing as u8);

/// Puts the hooks in place. Each error is a cause, and after `help:` a remedy. The first call waits for the loader.
pub fn install(observer: &'static dyn Observer) -> Vec<String> {
    OBSERVER.get_or_init(|| observer);
    follow_fork();
    // Closes come first, so that no descriptor is learned whose end could be missed.
    let imports = hooks::install(files::HOOKS).and(hooks::install(transfers::HOOKS));
    let amount = if hooks::are_allowed() { "some reads and writes" } else { "reads and writes" };
    let imports = imports.map_err(|cause| format!("{amount} are not counted, because {cause}"));
    let streams = hooks::are_allowed().then(stdio::install).unwrap_or(Ok(()));
    let streams = streams.map_err(|cause| format!("the bytes of C's stdio are not counted, because {cause}"));
    [imports, streams].into_iter().filter_map(Result::err).collect()
}

/// Says what the observer hears from now on.
pub fn listen(detail: Detail) {
    DETAIL.store(detail as u8, Relaxed);
}

/// The calls that the observer hears of, at one moment.
#[derive(Clone, Copy)]
struct Listener(&'static dyn Observer, u8);

impl Listener {
    /// `None` unless it hears at least `detail`.
    #[inline(always)]
    fn of(detail: Detail) -> Option<Self> {
        let now = DETAIL.load(Relaxed);
        if now < detail as u8 { None } else { Some(Self(*OBSERVER.get()?, now)) }
    }

    #[inline(always)]
    fn hears(self, detail: Detail) -> bool {
        self.1 >= detail as u8
    }

    /// Tells of the begin, and gives the result and the ticks of `call`.
    #[inline(always)]
    fn time(
        self,
        operation: Operation,
        volume: Option<Volume>,
        call: impl FnOnce() -> isize,
    ) -> (isize, u64) {
        if !self.hears(Detail::Durations) {
            return (call(), 0);
        }
        if self.hears(Detail::Events) {
            self.0.begin(operation, volume);
        }
        let start = clock::ticks();
        let result = call();
        // A thread that has moved to a core whose counter lags finds a negative time.
        (result, clock::ticks().saturating_sub(start))
    }

    /// `result` is a number of bytes, or negative.
    #[inline(always)]
    fn moved(self, operation: Operation, volume: Volume, (result, ticks): (isize, u64)) -> isize {
        if result > 0 || self.hears(Detail::Events) {
            self.0.end(&Call { operation, volume: Some(volume), bytes: result.max(0) as u64, ticks });
        }
        result
    }
}

/// Makes a call that reads from or writes to `descriptor`.
#[inline(always)]
fn transfer(operation: Operation, descriptor: c_int, call: impl FnOnce() -> isize) -> isize {
    match Listener::of(Detail::Bytes).and_then(|to| Some((to, descriptors::volume(descriptor)?))) {
        Some((to, volume)) => to.moved(operation, volume, to.time(operation, Some(volume), call)),
        None => call(),
    }
}

/// Makes a call that moves no bytes, of which a listener of `detail` hears.
fn attend(detail: Detail, operation: Operation, descriptor: c_int, call: impl FnOnce() -> isize) -> isize {
    let Some((to, volume)) = Listener::of(detail).and_then(|to| Some((to, descriptors::volume(descriptor)?)))
    else {
        return call();
    };
    let (result, ticks) = to.time(operation, Some(volume), call);
    to.0.end(&Call { operation, volume: Some(volume), bytes: 0, ticks });
    result
}

/// Makes a call that names its file by a path. `find` gets its result.
fn look_up(call: impl FnOnce() -> isize, find: impl FnOnce(isize) -> Option<Volume>) -> isize {
    let Some(to) = Listener::of(Detail::Events).filter(|_| !is_ignored()) else { return call() };
    let (result, ticks) = to.time(Operation::Metadata, None, call);
    to.0.end(&Call { operation: Operation::Metadata, volume: find(result), bytes: 0, ticks });
    result
}

/// A function of up to six integers and pointers. The words beyond its own, and the upper half of an `int`, are junk.
type Function = unsafe extern "C-unwind" fn(usize, usize, usize, usize, usize, usize) -> isize;

/// A table of hooks. Each group of names has a function that gets the arguments, and a closure that makes the call.
macro_rules! table {
    ($($($name:literal)+ => $around:expr;)+) => {
        &[$($({
            static NEXT: $crate::hooks::Next = $crate::hooks::Next::new();
            unsafe extern "C-unwind" fn hook(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> isize {
                // SAFETY: this is the function's hook, and passes on the registers that its caller has set.
                $around([a, b, c], move || unsafe { NEXT.get::<$crate::io::Function>()(a, b, c, d, e, f) })
            }
            $crate::hooks::Hook::new($name, hook as *const (), &NEXT).in_own_executable()
        }),+),+]
    };
}

use table;
