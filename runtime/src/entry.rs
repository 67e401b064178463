//! What a language binding calls. Nothing here panics into its caller or changes `errno`.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};

use calicore_regions::{Discreet, Ignored, Kind, Name, Scope, ThreadRegions, with_new_thread, with_thread};

use crate::{launch, process, streams};

/// Opens a region.
#[inline(always)]
pub fn begin(kind: Kind, name: impl Name) {
    if with_thread(
        #[inline(always)]
        |thread| thread.begin_quickly(kind, name),
    ) != Some(true)
    {
        begin_slowly(name, kind);
    }
}

/// Closes the region `name`, or without a name the innermost one of this kind.
#[inline(always)]
pub fn end(kind: Kind, name: Option<impl Name>) {
    if with_thread(
        #[inline(always)]
        |thread| thread.end_quickly(kind, name),
    ) != Some(true)
    {
        end_slowly(name, kind);
    }
}

/// Sets a variable over the environment.
pub fn config_set(name: &str, value: &str) {
    discreetly(|| process::configure(name, value, |variables| variables.set(name, value)));
}

/// Sets a variable that the environment overrides.
pub fn config_preset(name: &str, value: &str) {
    discreetly(|| process::configure(name, value, |variables| variables.preset(name, value)));
}

/// Reads the config and starts measuring, once.
pub fn init() {
    discreetly(|| _ = process::initialize());
}

/// Whether the program has annotated or called [`init`].
pub fn is_initialized() -> bool {
    process::is_initialized()
}

/// For the library's constructor: starts measuring if `calicore run` asked for it.
pub fn on_load() {
    discreetly(|| {
        // Now, so that the report comes after the destructors of the program's static objects.
        process::register_handlers();
        if launch::config().is_some() {
            process::start_preloaded();
        }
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
        streams::say(&format!(
            "internal fault; the profile may be incomplete, and the program runs on: {detail}\nhelp: please report this"
        ));
    }
}

#[inline(never)]
fn begin_slowly(name: impl Name, kind: Kind) {
    annotate(move |thread| thread.begin(kind, name));
}

#[inline(never)]
fn end_slowly(name: Option<impl Name>, kind: Kind) {
    annotate(move |thread| thread.end(kind, name));
}

#[inline(always)]
fn annotate(work: impl Fn(&ThreadRegions) + Copy) {
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        if with_thread(work).is_none() {
            with_new_thread(|| catch_unwind(process::initialize).unwrap_or(Scope::Thread), work);
        }
    }));
    if outcome.is_err() {
        std::mem::forget(Ignored::begin());
    }
}

pub(crate) fn discreetly(work: impl FnOnce()) {
    let (_discreet, _ignored) = (Discreet::begin(), Ignored::begin());
    _ = catch_unwind(AssertUnwindSafe(work));
}
