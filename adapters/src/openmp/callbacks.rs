//! The tool that the runtime calls. Each callback becomes one [`Event`], on the thread that it concerns.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, AtomicU64};

use super::{ThreadKind, Wait, Work};

/// An `ompt_data_t`: a word that the runtime keeps for the tool. It starts as 0.
pub type Data = AtomicU64;

/// An `ompt_scope_endpoint_t`. The third, for something that takes no time, is ignored.
const BEGIN: c_int = 1;
const END: c_int = 2;
/// The `ompt_task_status_t` of a task that will go on later.
const YIELD: c_int = 2;
const SWITCH: c_int = 7;
/// The least `ompt_set_result_t` that promises a callback.
const SOMETIMES: c_int = 3;

/// What has happened on the calling thread.
#[derive(Clone, Copy)]
pub enum Event<'a> {
    /// The runtime has learnt of the thread.
    ThreadBegin(ThreadKind),
    /// The runtime is done with it.
    ThreadEnd,
    /// It is about to form a team, and asks for this many threads.
    ParallelBegin(&'a Data, u32),
    /// The team that it formed last has ended.
    ParallelEnd,
    /// It starts its part of a team.
    Join {
        /// The word of the team's `ParallelBegin`, which is 0 for the program's serial code.
        team: u64,
        /// The threads of the team.
        size: u32,
        /// Its own number there.
        index: u32,
    },
    /// Its part has ended. A worker may learn that only when it is needed again.
    Leave,
    /// It enters a worksharing construct.
    WorkBegin(Work),
    /// It leaves one. GCC's `single` has no such event.
    WorkEnd(Work),
    /// It starts to wait. For a worker, the flag says whether that is the team's last barrier.
    WaitBegin(Wait, bool),
    /// Its wait is over. The flag says whether the team has ended, perhaps long ago.
    WaitEnd(bool),
    /// It turns to another task.
    Switch {
        /// The task that it leaves, if that will go on later.
        suspended: Option<&'a Data>,
        /// The task that it starts or resumes.
        next: &'a Data,
    },
}

/// Hears the runtime. Neither function may unwind.
pub trait Observer: Sync {
    /// The runtime is ready, and makes all the callbacks that are needed, or else none.
    fn started(&self, is_complete: bool);
    /// Hears one event.
    fn hear(&self, event: Event<'_>);
}

type Lookup = unsafe extern "C" fn(*const c_char) -> *const c_void;
type SetCallback = unsafe extern "C" fn(c_int, *const c_void) -> c_int;
type Word<'a> = Option<&'a Data>;

/// An `ompt_start_tool_result_t`.
#[repr(C)]
struct Tool {
    initialize: unsafe extern "C" fn(Lookup, c_int, Word<'_>) -> c_int,
    finalize: extern "C" fn(Word<'_>),
    data: AtomicPtr<c_void>,
}

static TOOL: Tool = Tool { initialize, finalize, data: AtomicPtr::new(std::ptr::null_mut()) };
static OBSERVER: OnceLock<&dyn Observer> = OnceLock::new();

/// The answer of `ompt_start_tool` that makes `observer` the runtime's tool.
pub fn accept(observer: &'static dyn Observer) -> *mut c_void {
    OBSERVER.get_or_init(|| observer);
    std::ptr::from_ref(&TOOL).cast_mut().cast()
}

/// The CPU that the calling thread is on, which is also what LLVM's `ompt_get_proc_id` gives.
pub fn processor() -> Option<u32> {
    calicore_os::keeping_errno(calicore_os::current_cpu)
}

unsafe extern "C" fn initialize(lookup: Lookup, _device: c_int, _data: Word<'_>) -> c_int {
    const SET_CALLBACK: &CStr = c"ompt_set_callback";
    // By their `ompt_callbacks_t`. 16 is `sync_region_wait`: a whole `sync_region` also spans a taskgroup's body.
    let callbacks: [(c_int, *const c_void); 8] = [
        (1, thread_begin as _),
        (2, thread_end as _),
        (3, parallel_begin as _),
        (4, parallel_end as _),
        (6, task_schedule as _),
        (7, implicit_task as _),
        (16, wait as _),
        (20, work as _),
    ];
    // SAFETY: the standard gives this name this type, and each number the signature of our function, or a longer one.
    let is_complete = unsafe {
        let set = std::mem::transmute::<*const c_void, Option<SetCallback>>(lookup(SET_CALLBACK.as_ptr()));
        set.is_some_and(|set| callbacks.into_iter().all(|(number, ours)| set(number, ours) >= SOMETIMES))
    };
    OBSERVER.get().into_iter().for_each(|observer| observer.started(is_complete));
    is_complete.into()
}

/// Nothing waits for the runtime's end, which may come before or after the last report.
extern "C" fn finalize(_data: Word<'_>) {}

#[inline]
fn tell(event: Event<'_>) {
    if let Some(observer) = OBSERVER.get() {
        observer.hear(event);
    }
}

extern "C" fn thread_begin(kind: c_int, _thread: Word<'_>) {
    tell(Event::ThreadBegin(ThreadKind::new(kind)));
}

extern "C" fn thread_end(_thread: Word<'_>) {
    tell(Event::ThreadEnd);
}

extern "C" fn parallel_begin(_task: Word<'_>, _frame: *const c_void, team: Word<'_>, requested: c_uint) {
    tell(Event::ParallelBegin(team.unwrap_or(&Data::new(0)), requested));
}

extern "C" fn parallel_end(_team: Word<'_>) {
    tell(Event::ParallelEnd);
}

extern "C" fn implicit_task(endpoint: c_int, team: Word<'_>, _task: Word<'_>, size: c_uint, index: c_uint) {
    match endpoint {
        BEGIN => {
            let team = team.map_or(0, |team| team.load(std::sync::atomic::Ordering::Acquire));
            tell(Event::Join { team, size, index });
        }
        END => tell(Event::Leave),
        _ => {}
    }
}

extern "C" fn work(kind: c_int, endpoint: c_int) {
    match endpoint {
        BEGIN => tell(Event::WorkBegin(Work::new(kind))),
        END => tell(Event::WorkEnd(Work::new(kind))),
        _ => {}
    }
}

extern "C" fn wait(kind: c_int, endpoint: c_int, team: *const Data, _task: *const Data, code: *const c_void) {
    let wait = Wait::new(kind);
    match endpoint {
        BEGIN => tell(Event::WaitBegin(wait, wait.ends_team(!code.is_null()))),
        END => tell(Event::WaitEnd(team.is_null())),
        _ => {}
    }
}

extern "C" fn task_schedule(prior: Word<'_>, status: c_int, next: Word<'_>) {
    // Without a next task, an event is fulfilled or a dependence is met, and the thread goes on.
    if let Some(next) = next {
        tell(Event::Switch { suspended: prior.filter(|_| matches!(status, YIELD | SWITCH)), next });
    }
}
