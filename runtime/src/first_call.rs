//! How a thread waits for another that is making the first call.
//!
//! The first call may load a library, such as PAPI. A constructor under `dlopen` holds the loader's lock, so if it
//! waited for that call, both would wait for ever.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, TryLockError};
use std::time::{Duration, Instant};

use calicore_os::thread_id;

use crate::log::say_once;

const PATIENCE: Duration = Duration::from_secs(2);

/// The thread that has given up waiting. It holds the loader's lock, so there is one at a time.
static GONE_AHEAD: AtomicU32 = AtomicU32::new(0);

/// `None` once the first call `is_done`, or if the caller has to go on without it.
pub fn lock<T>(mutex: &Mutex<T>, is_done: impl Fn() -> bool) -> Option<MutexGuard<'_, T>> {
    let mut start = None;
    loop {
        match mutex.try_lock() {
            Ok(guard) => return Some(guard),
            Err(TryLockError::Poisoned(error)) => return Some(error.into_inner()),
            Err(TryLockError::WouldBlock) if is_done() || GONE_AHEAD.load(Relaxed) == thread_id() => {
                return None;
            }
            Err(TryLockError::WouldBlock) if start.get_or_insert_with(Instant::now).elapsed() > PATIENCE => {
                break;
            }
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(1)),
        }
    }
    if !is_called_by_loader() {
        return Some(calicore_os::lock(mutex));
    }
    GONE_AHEAD.store(thread_id(), Relaxed);
    say_once(
        "a library's constructor annotates while another thread starts the measurement, so its regions may be missing\n\
         help: call cali_init before starting threads that load libraries",
    );
    None
}

fn is_called_by_loader() -> bool {
    let mut addresses = Vec::new();
    calicore_sampler::walk_stack(&mut addresses);
    addresses.into_iter().any(|address| calicore_adapters::is_in_loader(address as usize))
}
