//! What a language binding calls. Nothing here panics into its caller or changes `errno`.

mod annotations;
mod channel;
mod manager;
pub mod mpi;

use std::ffi::CStr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub use annotations::*;
use calicore_os::Discreet;
pub use calicore_profile::ValueType;
pub use calicore_regions::{Attr, Attribute, COMM_REGION, Datum, LOOP, PHASE, REGION};
use calicore_regions::{Ignored, ThreadRegions, with_new_thread, with_thread};
pub use channel::{
    Channel, channel, channels, create_channel, finalize, flush, pull_snapshot, push_snapshot,
};
pub use manager::Manager;

use crate::{launch, log, process, ranks, record, streams};

/// The release of Caliper whose interface this is.
pub const CALIPER_VERSION: &CStr = c"2.15.0";

/// Sets a variable over the environment.
pub fn config_set(name: &str, value: &str) {
    discreetly(|| process::configure(name, value, |variables| variables.set(name, value)));
}

/// Sets a variable that the environment overrides.
pub fn config_preset(name: &str, value: &str) {
    discreetly(|| process::configure(name, value, |variables| variables.preset(name, value)));
}

/// Says whether variables are read from the environment.
pub fn allow_environment(allow: bool) {
    discreetly(|| process::configure("", "", |variables| variables.allow_environment(allow)));
}

/// Reads the config and starts measuring, once.
pub fn init() {
    on_this_thread(record::follow);
}

/// Whether the program has annotated or called [`init`].
pub fn is_initialized() -> bool {
    process::is_initialized()
}

/// Adds a source that channels can name. `read` gives a running total for the calling thread.
/// False, and a message, if the name is empty or taken.
pub fn add_source(name: &str, read: Box<dyn Fn() -> f64 + Send + Sync>) -> bool {
    let added = discreetly(|| {
        process::register_handlers();
        record::publish(|published| {
            let is_free = !name.is_empty() && published.sources.iter().all(|(taken, _)| taken != name);
            published.sources.extend(is_free.then(|| (name.to_owned(), Arc::from(read))));
            is_free
        })
    });
    if added == Some(false) {
        discreetly(|| {
            log::say_once(&format!(
                "the source {name:?} is not added\nhelp: give it a name that no other source has"
            ))
        });
    }
    added == Some(true)
}

/// Tells the user of a mistake of the program's: a cause, and after `help:` a remedy. Each is said once.
pub fn complain(message: &str) {
    discreetly(|| log::say_once(message));
}

/// For the library's constructor: starts measuring if `calicore run` asked for it.
pub fn on_load() {
    discreetly(|| {
        // Now, so that the report comes after the destructors of the program's static objects.
        process::register_handlers();
        if launch::config().is_some() {
            process::start_preloaded();
        }
        ranks::watch_for_init();
    });
}

/// For an allocator that has run out of memory. On our own threads it ends the measurement, and not the program.
pub fn out_of_memory() {
    calicore_sampler::give_up_if_ours(|| {
        let message = b"calicore: out of memory; there will be no profile\nhelp: raise `ulimit -v`\n";
        streams::STDERR.write_last_words(message);
    });
}

/// Says once that calicore has a fault.
pub fn report_fault(detail: &str) {
    static SAID: AtomicBool = AtomicBool::new(false);
    if !SAID.swap(true, Ordering::Relaxed) {
        log::say(&format!(
            "internal fault; the profile may be incomplete, and the program runs on: {detail}\nhelp: please report this"
        ));
    }
}

/// Runs `work` on the calling thread's state, which its first call creates. `None` if the thread is being ignored.
#[inline(always)]
pub(crate) fn on_this_thread<T>(work: impl FnOnce(&ThreadRegions) -> T) -> Option<T> {
    if with_thread(|_| ()).is_none() || !process::is_initialized() {
        adopt_thread();
    }
    guarded(
        #[inline(always)]
        || with_thread(work),
    )?
}

#[cold]
fn adopt_thread() {
    // MPI's calls give a thread its state, and leave the variables open.
    if with_thread(|_| ()).is_some() {
        discreetly(process::initialize);
    }
    guarded(|| with_new_thread(|| _ = catch_unwind(process::initialize), |_| ()));
}

/// After a panic in `work`, the calling thread's annotations are ignored for good.
#[inline(always)]
pub(crate) fn guarded<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).inspect_err(|_| std::mem::forget(Ignored::begin())).ok()
}

/// Runs `work` on a large stack: the caller's may be too small for parsers and reports. A thread would need
/// `malloc`, which a signal handler that calls `exit` may have interrupted. `None` if it panics.
pub(crate) fn with_room<T>(work: impl FnOnce() -> T) -> Option<T> {
    discreetly(|| calicore_os::with_room(8 << 20, work))
}

/// Runs `work` with signals blocked and annotations ignored. `None` if it panics.
pub(crate) fn discreetly<T>(work: impl FnOnce() -> T) -> Option<T> {
    let (_discreet, _ignored) = (Discreet::begin(), Ignored::begin());
    catch_unwind(AssertUnwindSafe(work)).ok()
}
