//! Whether we become the runtime's tool, which it asks once, and what to say if we have not.

use std::ffi::{c_char, c_uint, c_void};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{OnceLock, TryLockError};

use calicore_adapters::openmp::{self, Event, Observer, Request};
use calicore_configs::systems::openmp::is_forced;
use calicore_configs::{Plan, Variables};
use calicore_os::thread_id;

use super::{IS_FORKED, IS_MEASURED, thread, wants};
use crate::log::{log, say_for_host};
use crate::process::{self, PROCESS};
use crate::{entry, launch, ranks};

const SAMPLE: &str = "or sample with CALI_CALIPER_ATTRIBUTE_DEFAULT_SCOPE=process and callpath-sample-report";

/// Set once the runtime has asked. An error is the message for a channel that then gets no constructs.
static OUTCOME: OnceLock<Result<(), String>> = OnceLock::new();
/// How to start the config that has asked for us, at the first parallel region.
static START: OnceLock<fn()> = OnceLock::new();
static IS_START_DUE: AtomicBool = AtomicBool::new(false);
/// Whether [`explain`] has given a cause.
pub static IS_SAID: AtomicBool = AtomicBool::new(false);

/// The answer of `ompt_start_tool`.
///
/// # Safety
/// The arguments are an OpenMP runtime's.
pub unsafe fn start_tool(version: c_uint, runtime: *const c_char) -> *mut c_void {
    static ASKING: AtomicU32 = AtomicU32::new(0);
    // Among the other tools that we ask may be this very library.
    if ASKING.swap(thread_id(), Relaxed) == thread_id() {
        return std::ptr::null_mut();
    }
    // SAFETY: the caller's promise.
    let request = unsafe { Request::new(version, runtime) };
    // Other tools run outside `discreetly`: their threads and signals are their own business.
    let answer = calicore_os::keeping_errno(|| match entry::discreetly(is_asked_for) {
        Some(Ok(())) => match request.start_other() {
            Some(other) => {
                entry::discreetly(|| refuse(taken_by(&other.origin)));
                other.answer
            }
            None => openmp::accept(&Runtime),
        },
        refusal => {
            entry::discreetly(|| refusal.and_then(Result::err).map(|reason| refuse(reason.to_owned())));
            request.pass_on()
        }
    });
    ASKING.store(0, Relaxed);
    answer
}

fn taken_by(tool: &str) -> String {
    format!(
        "the OpenMP runtime has room for one tool, and that is the one in {tool}\n\
         help: run without that tool, which OMP_TOOL_VERBOSE_INIT=stderr helps to find"
    )
}

fn refuse(reason: String) {
    OUTCOME.get_or_init(|| Err(reason));
    if IS_MEASURED.load(Relaxed) {
        explain(false);
    }
}

/// Looks at the config, and starts nothing: clang starts the runtime before `main` can set a variable.
fn is_asked_for() -> Result<(), &'static str> {
    let (mut variables, mut has_channel) = (Variables::new(), IS_MEASURED.load(Relaxed));
    // The holder may be this thread, or wait for the runtime's lock as it forks.
    let process = PROCESS.try_lock().or_else(|error| match error {
        TryLockError::Poisoned(poisoned) => Ok(poisoned.into_inner()),
        TryLockError::WouldBlock => Err(()),
    });
    let is_free =
        process.map(|process| has_channel |= !process.channels.ids(|it| wants(it.plan())).is_empty());
    if is_free.is_ok() {
        process::configure("", "", |own| variables = own.clone());
    }
    let (given, is_open) = (variables.get("CALI_CONFIG"), !process::is_initialized());
    if is_open {
        variables.load();
    }
    let forced = is_forced(&variables).inspect_err(|message| say_for_host(message)).unwrap_or(None);
    if forced == Some(false) {
        return Err("CALI_USE_OMPT turns that off\nhelp: unset it");
    }
    let start = (is_open && !has_channel).then(|| way_to_start(&variables, given)).flatten();
    if let Some(start) = start {
        START.get_or_init(|| start);
        IS_START_DUE.store(true, Release);
    }
    (has_channel || start.is_some() || forced == Some(true)).then_some(()).ok_or(
        "the OpenMP runtime started before any config asked for them\n\
         help: set CALI_USE_OMPT=1 in the environment",
    )
}

/// `None` unless `variables` ask for the constructs. `given` is the config before any file was read.
fn way_to_start(variables: &Variables, given: Option<String>) -> Option<fn()> {
    if variables.get("CALI_SERVICES_ENABLE").is_some_and(|list| list.to_lowercase().contains("ompt")) {
        return Some(entry::init);
    }
    let config = launch::config().or_else(|| variables.get("CALI_CONFIG"))?;
    let is_wanted = || Plan::parse(&config).is_ok_and(|plan| plan.channels.iter().any(wants));
    // Only a recipe from a file can ask without the word.
    let may_ask = ["openmp", "load"].iter().any(|word| config.contains(word));
    // This leaves the variables open, so that the program can still choose the scope.
    let start_config = || {
        entry::discreetly(|| {
            ranks::note_world();
            process::start_preloaded();
        });
    };
    let is_in_file = launch::config().is_none() && given.as_ref() != Some(&config);
    (may_ask && entry::with_room(is_wanted)?).then_some(if is_in_file { entry::init } else { start_config })
}

/// Says once why constructs are missing, if that is known. Before a flush, a runtime may still be loaded or started.
pub fn explain(is_flush: bool) {
    let is_helper = launch::is_descendant();
    if IS_SAID.load(Relaxed) || IS_FORKED.load(Relaxed) || (is_helper && OUTCOME.get().is_none() && !is_flush)
    {
        return;
    }
    let reason = match OUTCOME.get() {
        Some(Err(reason)) => Some(reason.clone()),
        outcome => {
            without_tools().or_else(|| outcome.is_none().then(|| never_asked(is_flush && !is_helper))?)
        }
    };
    if let Some(reason) = reason.filter(|_| !IS_SAID.swap(true, Relaxed)) {
        let which = if OUTCOME.get().is_some_and(Result::is_ok) { "Some of " } else { "" };
        say_for_host(&format!("{which}OpenMP's constructs are not measured: {reason}"));
    }
}

fn without_tools() -> Option<String> {
    let runtime = openmp::runtime_without_tools()?;
    Some(format!(
        "GNU's runtime, {runtime}, has no tools interface (OMPT)\n\
         help: run on LLVM's with LD_PRELOAD=libomp.so.5, {SAMPLE}"
    ))
}

fn never_asked(is_last_chance: bool) -> Option<String> {
    let has_runtime = openmp::has_runtime_with_tools();
    let setting =
        std::env::var_os("OMP_TOOL").filter(|it| !it.is_empty() && !it.eq_ignore_ascii_case("enabled"));
    if let Some(setting) = setting.filter(|_| has_runtime) {
        return Some(format!("OMP_TOOL={setting:?} turns the runtime's tools off\nhelp: unset it"));
    }
    is_last_chance.then(|| match openmp::earlier_tool() {
        _ if !has_runtime => format!(
            "the program has loaded no OpenMP runtime with a tools interface (OMPT)\n\
             help: build it with -fopenmp and LLVM's libomp, {SAMPLE}"
        ),
        Some(tool) => taken_by(&tool),
        None => "the OpenMP runtime has not called calicore\n\
                 help: if the program has used OpenMP, start it with CALI_USE_OMPT=1 and LD_PRELOAD=libcaliper.so"
            .to_owned(),
    })
}

struct Runtime;

impl Observer for Runtime {
    fn started(&self, is_complete: bool) {
        entry::discreetly(|| {
            if is_complete {
                OUTCOME.get_or_init(|| Ok(()));
                log(1, || "the OpenMP runtime reports its constructs".to_owned());
            } else {
                refuse(format!(
                    "the OpenMP runtime does not report work and barriers\nhelp: use LLVM's libomp, {SAMPLE}"
                ));
            }
        });
    }

    fn hear(&self, event: Event<'_>) {
        // A program may run OpenMP before its first annotation, or have none.
        if matches!(event, Event::ParallelBegin(..))
            && IS_START_DUE.load(Acquire)
            && IS_START_DUE.swap(false, Acquire)
        {
            START.get().filter(|_| !process::is_initialized()).into_iter().for_each(|start| start());
        }
        entry::guarded(|| thread::hear(event));
    }
}
