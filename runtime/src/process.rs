//! The measurement of this process, from its start to its exit.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, Once};

use calicore_configs::{Channel, Plan, Variables};
use calicore_os::{Discreet, lock};
use calicore_regions::{Attribute, Entry, Ignored, Scope, ThreadRegions, on_fault, timelines, with_thread};

use crate::channels::Channels;
use crate::live::{Caller, Origin};
use crate::log::{self, say, say_for_host};
use crate::{claims, entry, first_call, fork, launch, survival};

pub static PROCESS: Mutex<Process> =
    Mutex::new(Process { variables: Variables::new(), has_read_config: false, channels: Channels::new() });
/// Set at the first annotation, which under `calicore run` is later than the start.
static INITIALIZED: AtomicBool = AtomicBool::new(false);
static IS_EXITING: AtomicBool = AtomicBool::new(false);

pub struct Process {
    variables: Variables,
    has_read_config: bool,
    pub channels: Channels,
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

/// Runs `work` on the channels, hidden from the program. `None` after a fault of ours.
pub fn with_channels<T>(work: impl FnOnce(&mut Channels, &Caller) -> T) -> Option<T> {
    let _discreet = Discreet::begin();
    let caller = Caller::now();
    entry::discreetly(|| {
        register_handlers();
        work(&mut lock(&PROCESS).channels, &caller)
    })
}

/// The rows of an inner channel, which then starts anew.
pub fn take_rows(channel: u64) -> Vec<Vec<Entry>> {
    with_channels(|channels, caller| channels.take_rows(channel, caller)).unwrap_or_default()
}

/// Changes a variable, if it has not been read yet.
pub fn configure(name: &str, value: &str, change: impl FnOnce(&mut Variables)) {
    register_handlers();
    let mut process = lock(&PROCESS);
    let before = process.variables.get(name);
    change(&mut process.variables);
    if is_initialized() && process.variables.get(name) != before {
        say_for_host(&format!(
            "{} is set to {value:?} too late to take effect\nhelp: set it before the first annotation and before cali_init",
            name.escape_debug()
        ));
    }
}

pub fn is_initialized() -> bool {
    INITIALIZED.load(Ordering::Acquire)
}

/// Reads the variables and starts what they ask for, unless that has happened.
pub fn initialize() {
    if is_initialized() {
        return;
    }
    register_handlers();
    // The loader is asked before the lock is taken: a constructor that waits for ours may hold the loader's.
    crate::survival::stand_ins::prepare();
    crate::ranks::note_world();
    let Some(mut process) = first_call::lock(&PROCESS, is_initialized).filter(|_| !is_initialized()) else {
        return;
    };
    // Whatever happens, it is not tried again. Until then, other threads wait for the lock.
    struct Done;
    impl Drop for Done {
        fn drop(&mut self) {
            INITIALIZED.store(true, Ordering::Release);
        }
    }
    let _done = Done;
    let messages = process.variables.load();
    log::configure(&process.variables);
    messages.iter().filter(|message| !launch::has_said(message)).for_each(|message| say_for_host(message));
    let scope = process.variables.scope().inspect_err(|message| say_for_host(message)).unwrap_or_default();
    let presets = process
        .variables
        .attribute_properties()
        .inspect_err(|message| say_for_host(message))
        .unwrap_or_default();
    Attribute::configure(scope, presets);
    process.channels.hints_at_scope = scope == Scope::Thread;
    on_fault(|fault| say(&fault.to_string()));
    let plans = process.read_config();
    let expected: Vec<_> = plans.iter().map(claims::expect).collect();
    process.start_services();
    drop(expected);
    process.start(plans, Origin::Config);
}

/// Starts measuring a program under `calicore run`.
pub fn start_preloaded() {
    if !launch::is_on_the_way() {
        let mut process = lock(&PROCESS);
        log::configure(&process.variables);
        let plans = process.read_config();
        process.start(plans, Origin::Config);
    }
}

impl Process {
    fn start_services(&mut self) {
        if self.variables.get("CALI_SERVICES_ENABLE").is_none() {
            return;
        }
        match entry::with_room(|| Channel::from_variables("default", &self.variables)) {
            Some(Ok(plan)) => self.start(plan, Origin::Services),
            Some(Err(error)) => say_for_host(&format!(
                "CALI_SERVICES_ENABLE measures nothing, because of its variables: {error}"
            )),
            None => {}
        }
    }

    /// The channels of `CALI_CONFIG`, the first time.
    fn read_config(&mut self) -> Vec<Channel> {
        if std::mem::replace(&mut self.has_read_config, true) {
            return Vec::new();
        }
        let config = launch::config().or_else(|| self.variables.get("CALI_CONFIG"));
        let Some(config) = config.filter(|config| !config.trim().is_empty()) else { return Vec::new() };
        match entry::with_room(|| Plan::parse(&config)) {
            Some(Ok(plan)) => return plan.channels,
            Some(Err(error)) => {
                say_for_host(&format!("CALI_CONFIG: error: {error}\nnote: the program runs unprofiled"))
            }
            None => {}
        }
        Vec::new()
    }

    fn start(&mut self, plans: impl IntoIterator<Item = Channel>, origin: Origin) {
        let ids = self.channels.create_all(plans.into_iter().collect(), origin);
        self.channels.start(&ids);
    }
}

pub fn is_exiting() -> bool {
    IS_EXITING.load(Ordering::Relaxed)
}

extern "C" fn at_exit() {
    IS_EXITING.store(true, Ordering::Relaxed);
    calicore_os::keeping_errno(|| survival::at_exit(write_last_reports));
}

fn write_last_reports() {
    if entry::discreetly(|| lock(&PROCESS).channels.begin_to_finish()) != Some(true) {
        return;
    }
    let mut open = Vec::new();
    if let Some((true, is_forked)) =
        with_channels(|channels, _| (channels.closes_regions(), channels.is_forked()))
    {
        open = if is_forked { open } else { open_regions() };
        let close = |thread: &ThreadRegions| {
            // A signal handler may call `exit` in the middle of a record. Then they are closed like other threads'.
            if !thread.is_interrupted() {
                thread.close_regions(true);
            }
        };
        entry::guarded(|| with_thread(close));
    }
    let write = with_channels(|channels, caller| {
        if let Some(first) = open.first() {
            let more = if open.len() > 1 {
                format!(", and on {} more threads", open.len() - 1)
            } else {
                String::new()
            };
            say(&format!(
                "regions were open at exit, and count up to then: {first:?}{more}\nhelp: end them before the program exits"
            ));
        }
        channels.finish(caller)
    });
    let _ignored = Ignored::begin();
    write.into_iter().for_each(|write| write());
}

/// The path of each stack that has an open region.
fn open_regions() -> Vec<String> {
    let _discreet = Discreet::begin();
    let own = timelines().into_iter().map(|(_, timeline)| timeline.current());
    let tops = std::iter::once(calicore_regions::process_timeline().current())
        .chain(own)
        .filter(|top| top.is_in_region());
    tops.map(path_of).collect()
}

/// Its innermost regions, for a message.
pub fn path_of(top: calicore_regions::Region) -> String {
    let mut names: Vec<_> = top.regions().take(8).map(|node| node.entry().datum().to_string()).collect();
    names.extend(top.regions().nth(8).map(|_| "...".to_owned()));
    names.reverse();
    names.join("/")
}
