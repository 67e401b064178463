//! The measurement of this process, from its start to its exit.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, Once};

use calicore_configs::{Output, Plan, Variables};
use calicore_regions::{Scope, annotated, lock, on_fault};
use calicore_sampler::{Layout, Sampler, Settings, run_aside};

use crate::destination::{Destination, check_output};
use crate::flush::{Run, Sink, Target, flush};
use crate::streams::{self, STDERR, STDOUT, say};
use crate::{entry, fork, launch};

pub static PROCESS: Mutex<Process> =
    Mutex::new(Process { variables: Variables::new(), scope: None, started: false, session: None });
static INITIALIZED: AtomicBool = AtomicBool::new(false);

pub struct Process {
    variables: Variables,
    /// Fixed at the first annotation, which under `calicore run` is later than the start.
    scope: Option<Scope>,
    started: bool,
    session: Option<Session>,
}

struct Session {
    run: Run,
    sampler: Option<Sampler>,
}

/// Registers the handlers for `fork` and `exit`, once.
pub fn register_handlers() {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| {
        fork::register_handlers();
        // SAFETY: the library is never unloaded, so the handler stays mapped.
        unsafe { libc::atexit(at_exit) };
    });
}

/// Changes a variable, if it has not been read yet.
pub fn configure(name: &str, value: &str, change: impl FnOnce(&mut Variables)) {
    register_handlers();
    let mut process = lock(&PROCESS);
    let before = process.variables.get(name);
    change(&mut process.variables);
    if process.scope.is_some() && process.variables.get(name) != before {
        say(&format!(
            "{} is set to {value:?} too late to take effect\nhelp: set it before the first annotation and before cali_init",
            name.escape_debug()
        ));
    }
}

pub fn is_initialized() -> bool {
    INITIALIZED.load(Ordering::Relaxed)
}

/// Fixes the scope and starts measuring, unless that has happened.
pub fn initialize() -> Scope {
    register_handlers();
    let mut process = lock(&PROCESS);
    if let Some(scope) = process.scope {
        return scope;
    }
    let scope = process.variables.scope().inspect_err(|message| say(message)).unwrap_or_default();
    process.scope = Some(scope);
    INITIALIZED.store(true, Ordering::Relaxed);
    on_fault(|fault| say(&fault.to_string()));
    process.start();
    scope
}

/// Starts measuring a program under `calicore run`.
pub fn start_preloaded() {
    if !launch::is_on_the_way() {
        lock(&PROCESS).start();
    }
}

impl Process {
    fn start(&mut self) {
        if std::mem::replace(&mut self.started, true) {
            return;
        }
        let config = launch::config().or_else(|| self.variables.get("CALI_CONFIG"));
        let Some(config) = config.filter(|config| !config.trim().is_empty()) else { return };
        // The caller's stack may be too small for the parsers.
        let Some(plan) = run_aside(move || Plan::parse(&config)) else { return };
        let plan = match plan {
            Ok(plan) => plan,
            Err(error) => {
                return say(&format!("the program runs unprofiled, because of its config: {error}"));
            }
        };
        let Some(settings) = plan.sampling else { return };
        let descendant = launch::is_descendant();
        STDOUT.note();
        STDERR.note();
        STDERR.keep();
        let mut run = Run {
            settings,
            follows_forks: plan.follows_forks,
            targets: Vec::new(),
            descendant,
            forked: false,
            warnings: Vec::new(),
            hints_at_scope: false,
        };
        for channel in plan.channels {
            let sink = run.open(channel.output());
            run.targets.push(Target { channel, sink });
        }
        self.session = Some(Session::start(run));
    }

    /// In a forked child, where the parent's sampler has no threads: starts an empty one.
    pub fn restart_in_child(&mut self) {
        let Some(Session { mut run, sampler }) = self.session.take() else { return };
        let Some(parents) = sampler else { return };
        std::mem::forget(parents);
        if !run.follows_forks {
            return;
        }
        (run.descendant, run.forked) = (true, true);
        // Most children soon call exec, and the parent holds the user's share of locked memory.
        run.settings = Settings { layout: run.settings.layout.or(Some(Layout::Thread)), ..run.settings };
        run.warnings.clear();
        for target in &mut run.targets {
            if let Sink::File(destination) = &mut target.sink {
                destination.disown();
            }
        }
        self.session = Some(Session::start(run));
    }
}

impl Run {
    fn open(&mut self, output: Output) -> Sink {
        let mut destination = match output {
            Output::Stdout => return Sink::Stdout,
            Output::Stderr => return Sink::Stderr,
            Output::File(name) => Destination::new(&name),
        };
        let shared = self.targets.iter().map(|target| &target.sink);
        if let Some(sink) = shared
            .clone()
            .find(|sink| matches!(sink, Sink::File(other) if other.named() == destination.named()))
        {
            return sink.clone();
        }
        if let Err(warning) = check_output(destination.named()) {
            self.warnings.extend(Some(warning).filter(|warning| !launch::has_said(warning)));
            return Sink::Stderr;
        }
        if !self.descendant && !launch::is_one_of_many_ranks() {
            destination.claim();
        }
        Sink::File(destination)
    }
}

impl Session {
    fn start(mut run: Run) -> Self {
        let sampler = match Sampler::start(&run.settings) {
            Ok(mut sampler) => {
                run.warnings.append(&mut sampler.warnings);
                Some(sampler)
            }
            Err(error) => {
                run.warnings.push(error.with_outcome("the program runs unprofiled"));
                None
            }
        };
        // A descendant may turn out to be a mere helper. It speaks only if it reports.
        if !run.descendant || (sampler.is_none() && !run.forked) {
            run.warnings.drain(..).for_each(|warning| say(&warning));
        }
        Self { run, sampler }
    }
}

extern "C" fn at_exit() {
    let mut ended = None;
    entry::discreetly(|| {
        let mut process = lock(&PROCESS);
        let Some(Session { mut run, sampler: Some(sampler) }) = process.session.take() else { return };
        run.hints_at_scope = annotated() && process.scope == Some(Scope::Thread);
        streams::flush_stdout();
        ended = Some((run, sampler));
    });
    if let Some((run, sampler)) = ended {
        let _ignored = calicore_regions::Ignored::begin();
        sampler.finish(move |recording| match recording {
            Some(recording) if run.stays_silent(&recording) => {}
            Some(recording) => flush(&run, &recording),
            None => entry::report_fault("the samples are lost"),
        });
    }
}
