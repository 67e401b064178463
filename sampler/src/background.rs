//! Our own threads in a foreign process.
//!
//! They are plain pthreads: `std::thread` would leave a thread-local destructor on the program's
//! thread that starts one. They block every signal, and their annotations are ignored.

use std::ffi::{CStr, c_void};
use std::io;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use calicore_os::{Discreet, lock, name_thread, thread_id, with_images};
use calicore_regions::Ignored;

use crate::bell::Bell;
use crate::helper::is_helper;

static GIVEN_UP: AtomicBool = AtomicBool::new(false);

/// A thread that is about to end, or 0, and the process that has it. They take no lock, which a fork could strand.
static LEAVING: AtomicU64 = AtomicU64::new(0);
static LEAVING_IN: AtomicU32 = AtomicU32::new(0);

/// A process in the high half, and how many threads it has started that have no name yet. A fork strands no count.
static NAMELESS: AtomicU64 = AtomicU64::new(0);

fn count_nameless(change: i32) {
    let process = u64::from(std::process::id());
    _ = NAMELESS.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |word| {
        let count = if word >> 32 == process { word as u32 } else { 0 };
        Some(process << 32 | u64::from(count.saturating_add_signed(change)))
    });
}

fn has_nameless() -> bool {
    let word = NAMELESS.load(Ordering::SeqCst);
    word as u32 != 0 && word >> 32 == u64::from(std::process::id())
}

/// What one of our threads is for.
#[derive(Clone, Copy)]
pub enum Role {
    Anchor,
    Keeper,
    Collector,
    Aside,
    Census,
    Helper,
}

impl Role {
    fn name(self) -> &'static CStr {
        match self {
            Self::Anchor => c"calicore-anchor",
            Self::Keeper => c"calicore-keeper",
            Self::Collector => c"calicore-ring",
            Self::Aside => c"calicore-aside",
            Self::Census => c"calicore-census",
            Self::Helper => c"calicore-helper",
        }
    }

    /// No more than is needed, because jobs run under `ulimit -v`. Most may have to run the program's exit handlers.
    fn stack_bytes(self) -> usize {
        // The C library takes the program's thread-local data out of each stack.
        static THREAD_DATA_BYTES: LazyLock<usize> = LazyLock::new(thread_data_bytes);
        *THREAD_DATA_BYTES + if matches!(self, Self::Keeper | Self::Collector) { 1 << 20 } else { 8 << 20 }
    }
}

/// Whether `thread` has one of our names. A thread that we are just starting is given a second to take its own.
pub fn is_ours(thread: u32) -> bool {
    (0..1000).take_while(|_| has_nameless()).for_each(|_| std::thread::sleep(Duration::from_millis(1)));
    let name_of = |thread| std::fs::read(format!("/proc/self/task/{thread}/comm")).unwrap_or_default();
    // The program's threads inherit its name, whatever that is.
    let name = name_of(thread);
    name.starts_with(b"calicore-") && name != name_of(std::process::id())
}

fn thread_data_bytes() -> usize {
    let sum = with_images(|images| {
        let data = images.iter().flat_map(|image| image.segments(libc::PT_TLS));
        data.map(|(header, _)| header.p_memsz + header.p_align).sum::<u64>()
    });
    sum.unwrap_or(0) as usize
}

/// For an allocator that has run out of memory, where Rust would abort the program. On one of our threads this
/// calls `last_words` and never returns, and nothing waits for our threads any more. Elsewhere it does nothing.
pub fn give_up_if_ours(last_words: impl FnOnce()) {
    let mut name = [0_u8; 16];
    // SAFETY: a thread's name has at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    let roles = [Role::Anchor, Role::Keeper, Role::Collector, Role::Aside, Role::Census];
    if roles.iter().any(|role| name.starts_with(role.name().to_bytes_with_nul())) || is_helper(thread_id()) {
        if !GIVEN_UP.swap(true, Ordering::Relaxed) {
            last_words();
        }
        loop {
            std::thread::sleep(Duration::from_secs(3600));
        }
    }
}

pub fn has_given_up() -> bool {
    GIVEN_UP.load(Ordering::Relaxed)
}

type Work = Box<dyn FnOnce() + Send>;

/// A running thread. Dropping the handle detaches it.
pub struct Background(libc::pthread_t);

impl Background {
    pub fn start(role: Role, work: impl FnOnce() + Send + 'static) -> io::Result<Self> {
        let work: *mut Work = Box::into_raw(Box::new(Box::new(move || {
            name_thread(role.name());
            count_nameless(-1);
            work();
        })));
        let _discreet = Discreet::begin();
        let (mut attributes, mut thread, stack_bytes) = (MaybeUninit::uninit(), 0, role.stack_bytes());
        count_nameless(1);
        // SAFETY: `attributes` is initialized first and destroyed last, and the thread takes over `work`.
        let error = unsafe {
            libc::pthread_attr_init(attributes.as_mut_ptr());
            libc::pthread_attr_setstacksize(attributes.as_mut_ptr(), stack_bytes);
            let error = libc::pthread_create(&mut thread, attributes.as_ptr(), run, work.cast());
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
            error
        };
        if error != 0 {
            count_nameless(-1);
            // SAFETY: no thread started, so `work` is still ours.
            drop(unsafe { Box::from_raw(work) });
            return Err(io::Error::from_raw_os_error(error));
        }
        Ok(Self(thread))
    }

    pub fn join(self) {
        // SAFETY: the thread is neither detached nor joined, and the handle ends here.
        unsafe { libc::pthread_join(self.0, ptr::null_mut()) };
        std::mem::forget(self);
    }

    /// Leaves a thread that is about to end to [`Self::join_leaving`]. Ending needs `free`, so `exit` cannot wait for it.
    pub fn let_leave(self) {
        drop(Self::take_leaving());
        LEAVING_IN.store(std::process::id(), Ordering::SeqCst);
        LEAVING.store(ManuallyDrop::new(self).0, Ordering::SeqCst);
    }

    pub fn join_leaving() {
        Self::take_leaving().filter(|_| !has_given_up()).into_iter().for_each(Self::join);
    }

    fn take_leaving() -> Option<Self> {
        let thread = LEAVING.swap(0, Ordering::SeqCst);
        (thread != 0 && LEAVING_IN.load(Ordering::SeqCst) == std::process::id()).then(|| Self(thread))
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        // SAFETY: the thread is neither detached nor joined, and the handle ends here.
        unsafe { libc::pthread_detach(self.0) };
    }
}

extern "C" fn run(work: *mut c_void) -> *mut c_void {
    std::mem::forget(Ignored::begin());
    // SAFETY: `start` passed a boxed `Work` that only this thread uses.
    let work = unsafe { Box::from_raw(work.cast::<Work>()) };
    _ = catch_unwind(AssertUnwindSafe(work));
    ptr::null_mut()
}

/// Runs `work` on a new thread and waits for it, or on this one if none can start. `None` if it failed.
///
/// That gives it a large stack, whatever the caller's is.
pub fn run_aside<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    let task = Arc::new((Bell::default(), Mutex::new((Some(work), None))));
    let run = {
        let task = Arc::clone(&task);
        move || {
            let (work, result) = &mut *lock(&task.1);
            *result = work.take().and_then(|work| catch_unwind(AssertUnwindSafe(work)).ok());
            task.0.ring();
        }
    };
    let thread = Background::start(Role::Aside, run.clone()).inspect_err(|_| run());
    task.0.await_first_ring()?;
    thread.into_iter().for_each(Background::join);
    lock(&task.1).1.take()
}
