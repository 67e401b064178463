//! Stands between the program and its MPI library.
//!
//! A stub for each name of each binding forwards the arguments as they are to the next definition of that name. The
//! loader binds the program to the stubs, or else [`intercept`] does. While nobody listens a stub is two jumps. What
//! MPI calls inside a call, as its Fortran layer and ROMIO do, is forwarded unseen.

mod call;
mod messages;
mod next;
mod table;

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use call::Call;
pub use messages::{Collective, Communicator, Event, Flow, Message, reads_messages};
pub use table::Function;
use table::{FUNCTION_COUNT, Role, SYMBOL_COUNT, SYMBOLS, Symbol};

use crate::arch::{Frame, STUB_BYTES, dispatcher, numbered_stubs};
use crate::{loaded, rebind};

/// Hears of the program's calls, on their threads. It must not unwind, nor change `errno`.
pub trait Observer: Sync {
    /// MPI is about to start.
    fn initializing(&self);
    /// MPI has started, and the call that did it is still timed.
    fn has_rank(&self);
    /// That call has ended.
    fn initialized(&self);
    /// MPI is about to end.
    fn finalizing(&self);
    /// The program is about to end the job.
    fn aborting(&self, code: i32);
    /// A call that is timed begins.
    fn begin(&self, function: Function);
    /// It ends, if only by an exception.
    fn end(&self);
    /// A call that is timed has moved a message.
    fn tell(&self, event: &Event);
    /// A cause, and after `help:` a remedy.
    fn complain(&self, message: std::fmt::Arguments<'_>);
}

/// What a call gives if no library defines its function: `MPI_ERR_OTHER` in the standard ABI.
const NO_FUNCTION: usize = 16;

static OBSERVER: OnceLock<&dyn Observer> = OnceLock::new();
/// Whether stubs have more to do than to jump.
static IS_BUSY: AtomicBool = AtomicBool::new(false);
static FOLLOWS_MESSAGES: AtomicBool = AtomicBool::new(false);
static IS_TIMED: [AtomicBool; FUNCTION_COUNT] = [const { AtomicBool::new(false) }; FUNCTION_COUNT];

thread_local! {
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// Sets the observer, once.
pub fn observe(observer: &'static dyn Observer) {
    OBSERVER.get_or_init(|| observer);
}

/// Says which functions are timed from now on, and whether their messages are told.
pub fn listen(is_timed: impl Fn(Function) -> bool, wants_messages: bool) {
    // It stays on: requests and communicators outlive a channel's pause, and their handles are used again.
    let follows_messages = FOLLOWS_MESSAGES.fetch_or(wants_messages, Relaxed) || wants_messages;
    Function::all().for_each(|function| IS_TIMED[function.index()].store(is_timed(function), Relaxed));
    IS_BUSY.store(follows_messages || IS_TIMED.iter().any(|flag| flag.load(Relaxed)), Relaxed);
}

/// Rebinds the loaded objects whose calls pass by our exports, because MPI or another tool comes before us.
/// The result is the number of import slots that could not be changed.
pub fn intercept() -> usize {
    static DONE: AtomicU64 = AtomicU64::new(0);
    let generation = calicore_os::loads();
    let is_mpi =
        |object: &loaded::Object<'_>| !rebind::is_ours(object) && object.definition(c"MPI_Init").is_some();
    if DONE.swap(generation, Relaxed) == generation || !loaded::any_object(is_mpi) {
        return 0;
    }
    rebind::rebind(|name| Some((stubs as *const ()).addr() + STUB_BYTES * Symbol::find(name)?))
}

/// A library whose calls should be timed but pass us by, since it was loaded after [`intercept`].
pub fn unseen_caller() -> Option<String> {
    let is_timed = |name: &_| {
        Symbol::find(name).is_some_and(|index| IS_TIMED[SYMBOLS[index].function.index()].load(Relaxed))
    };
    // Open MPI's own plugins are not the program's.
    let is_foreign = |path: &String| {
        path.rsplit('/').next().is_some_and(|name| !name.is_empty() && !name.starts_with("mca_"))
    };
    IS_BUSY.load(Relaxed).then(|| rebind::bypassers(is_timed))?.into_iter().find(is_foreign)
}

/// For the constructor of a library with our exports: a weak reference to a function that nobody has stays null.
pub fn withdraw_from_weak_references() {
    rebind::withdraw(|name| Symbol::find(name).is_some());
}

// SAFETY: only a caller of one of MPI's functions gets here, through an import slot.
#[unsafe(naked)]
unsafe extern "C" fn stubs() {
    numbered_stubs!(SYMBOL_COUNT, enter)
}

/// Where the stubs jump to.
///
/// # Safety
/// Nothing else may.
#[doc(hidden)]
#[unsafe(naked)]
pub unsafe extern "C" fn enter() {
    dispatcher!(IS_BUSY, next::TARGETS, handle)
}

unsafe extern "C-unwind" fn handle(frame: *const Frame, index: usize) -> usize {
    let symbol = &SYMBOLS[index];
    // SAFETY: the dispatcher passes the frame of a call to the stub `index`.
    let Some(target) = next::find(index, unsafe { (*frame).return_address }) else {
        complain(format_args!(
            "the program calls {}, which no loaded library defines, so the call fails\n\
             help: link the program with an MPI that has this function",
            symbol.name()
        ));
        return NO_FUNCTION;
    };
    // SAFETY: as above.
    let mut call = unsafe { Call::new(symbol, frame, target.address) };
    let Some(&observer) = OBSERVER.get() else { return call.forward() };
    let role = if target.is_stand_in { Role::Other } else { symbol.function.row().role };
    if role == Role::Abort {
        observer.aborting(call.int(1).unwrap_or(1));
    }
    if IS_INSIDE.replace(true) {
        return call.forward();
    }
    let mut visit = Visit(None);
    match role {
        Role::Init => observer.initializing(),
        Role::Finalize => observer.finalizing(),
        _ => {}
    }
    let is_timed = IS_TIMED[symbol.function.index()].load(Relaxed);
    if is_timed {
        observer.begin(symbol.function);
        visit.0 = Some(observer);
    }
    let result = if role != Role::Other && role != Role::Abort && FOLLOWS_MESSAGES.load(Relaxed) {
        messages::forward(&mut call, &|event| {
            if is_timed {
                observer.tell(&event);
            }
        })
    } else {
        call.forward()
    };
    if role == Role::Init && call.has_succeeded(result) {
        observer.has_rank();
        visit.end_timing();
        observer.initialized();
    }
    result
}

/// A thread's outermost call. An error handler may throw through it.
struct Visit(Option<&'static dyn Observer>);

impl Visit {
    #[inline(always)]
    fn end_timing(&mut self) {
        if let Some(observer) = self.0.take() {
            observer.end();
        }
    }
}

impl Drop for Visit {
    #[inline(always)]
    fn drop(&mut self) {
        self.end_timing();
        IS_INSIDE.set(false);
    }
}

#[cold]
fn complain(message: std::fmt::Arguments<'_>) {
    if let Some(observer) = OBSERVER.get() {
        observer.complain(message);
    }
}
