//! Our own threads in a foreign process.
//!
//! They are plain pthreads: `std::thread` would leave a thread-local destructor on the program's
//! thread that starts one. They block every signal, and their annotations are ignored.

use std::ffi::{CStr, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::sync::{Arc, Mutex};

use calicore_regions::{Discreet, Ignored, lock};

/// Untouched pages cost nothing. The C library takes the program's thread-local data out of this too.
const STACK_BYTES: usize = 8 << 20;

type Work = Box<dyn FnOnce() + Send>;

/// A running thread. Dropping the handle detaches it.
pub struct Background(libc::pthread_t);

impl Background {
    pub fn start(name: &'static CStr, work: impl FnOnce() + Send + 'static) -> io::Result<Self> {
        let work: *mut Work = Box::into_raw(Box::new(Box::new(move || {
            // SAFETY: the name is a terminated string.
            unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
            work();
        })));
        let _discreet = Discreet::begin();
        let (mut attributes, mut thread, mut default_bytes) = (MaybeUninit::uninit(), 0, 0);
        // SAFETY: `attributes` is initialized first and destroyed last, and the thread takes over `work`.
        let error = unsafe {
            libc::pthread_attr_init(attributes.as_mut_ptr());
            libc::pthread_attr_getstacksize(attributes.as_ptr(), &mut default_bytes);
            let mut error = libc::EINVAL;
            // The second size is for a program whose thread-local data does not fit the first.
            for bytes in [STACK_BYTES, default_bytes] {
                if error == libc::EINVAL {
                    libc::pthread_attr_setstacksize(attributes.as_mut_ptr(), bytes);
                    error = libc::pthread_create(&mut thread, attributes.as_ptr(), run, work.cast());
                }
            }
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
            error
        };
        if error != 0 {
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

/// Runs `work` on a thread of ours and waits for it, or on this one if none can start.
///
/// That gives it a large stack whatever the caller's is, and a `SIGPIPE` or `SIGXFSZ`
/// that it causes ends with that thread. `None` if it panicked.
pub fn run_aside<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    let task = Arc::new(Mutex::new((Some(work), None)));
    let run = {
        let task = Arc::clone(&task);
        move || {
            let (work, result) = &mut *lock(&task);
            *result = work.take().map(|work| work());
        }
    };
    match Background::start(c"calicore-report", run.clone()) {
        Ok(thread) => thread.join(),
        Err(_) => _ = catch_unwind(AssertUnwindSafe(run)),
    }
    lock(&task).1.take()
}
