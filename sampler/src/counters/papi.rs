//! Counters through PAPI: on each thread, one event set per component.
//!
//! PAPI runs only one set per component and thread. So where the program uses PAPI itself, or another channel does,
//! PAPI only says what its CPU events are made of, and our own groups count them. So it is too for hardware events
//! beside other groups: PAPI pins its sets, which would keep a group that needs all counters from ever running.

use std::ffi::{CString, c_int};
use std::sync::{Arc, Mutex, Weak};

use calicore_os::{Discreet, lock};

use super::claim::{Claim, Claimant, takes_counters};
use super::derived::derived;
use super::fit::Prober;
use super::joined::join;
use super::kernel::Linux;
use super::named::distinct;
use super::plugin::{PapiEvent, Plugin};
use super::preset::native_event;
use super::{Reader, Source, descriptor};
use crate::Event;

/// Alive while a source, or one of its readers, has event sets of the CPU's component.
static CPU_SETS: Mutex<Weak<()>> = Mutex::new(Weak::new());

/// Counts presets and native events, as `papi.NAME`. With `multiplex` they may share the hardware in turns.
///
/// A name that cannot be counted is a warning, and the others go on.
pub fn papi(names: &[String], multiplex: bool, warnings: &mut Vec<String>) -> Option<Arc<dyn Source>> {
    names.first()?;
    let _discreet = Discreet::begin();
    let plugin = Plugin::get().map_err(|(cause, help)| {
        warnings.push(format!("cannot count {}: {cause}\nhelp: {help}", names.join(", ").escape_debug()));
    });
    let plugin = plugin.ok()?;
    let describe =
        |name| plugin.describe(name).map_err(|cause| warnings.push(refusal(name, &[], &cause))).ok();
    let mut events: Vec<_> = distinct(names).filter_map(describe).collect();

    let mut cpu_sets = lock(&CPU_SETS);
    let is_taken = plugin.shared_with_program || cpu_sets.strong_count() > 0;
    let has_rivals = Claimant::Groups.is_present();
    let must_take_turns = |event: &PapiEvent| has_rivals && is_hardware(event) == Some(true);
    let ours = events
        .extract_if(.., |event| event.on_cpu && (is_taken || must_take_turns(event) || is_in_kernel(event)));
    let mut parts = Vec::from_iter(derived(ours.collect(), warnings));
    while let Some(&PapiEvent { component, on_cpu, .. }) = events.first() {
        let wanted = events.extract_if(.., |event| event.component == component).collect();
        let sets = Sets::of_those_that_start(plugin, wanted, multiplex, warnings);
        if on_cpu {
            *cpu_sets = Arc::downgrade(&sets.in_use);
        }
        parts.push(Arc::new(sets));
    }
    join(parts)
}

/// PAPI calls an event unknown also when the kernel forbids or lacks it, so the kernel is asked first.
fn refusal(name: &str, natives: &[String], cause: &str) -> String {
    let prober = Prober::new(Linux);
    let mut events =
        natives.iter().filter_map(|native| native_event(native).ok()).chain([Event::task_clock()]);
    // A name with this in it belongs to another component.
    if !name.contains(":::")
        && let Some(kernels) = events.find_map(|event| prober.try_group(&[event.named(name)]).err())
    {
        return kernels;
    }
    format!(
        "cannot count `{}`: PAPI says: {cause}\n\
         help: `papi_avail -a` and `papi_native_avail` list its events",
        name.escape_debug()
    )
}

/// PAPI counts user mode, where such an event is always 0.
fn is_in_kernel(event: &PapiEvent) -> bool {
    native_event(&event.natives[0]).is_ok_and(|native| native.is_in_kernel())
}

/// `None` if libpfm cannot tell.
fn is_hardware(event: &PapiEvent) -> Option<bool> {
    let natives: Option<Vec<_>> = event.natives.iter().map(|name| native_event(name).ok()).collect();
    Some(takes_counters(&natives?))
}

/// The events of one component.
struct Sets {
    plugin: &'static Plugin,
    events: Vec<PapiEvent>,
    metrics: Vec<String>,
    multiplex: bool,
    in_use: Arc<()>,
    claim: Option<Claim>,
}

impl Sets {
    fn of_those_that_start(
        plugin: &'static Plugin,
        wanted: Vec<PapiEvent>,
        multiplex: bool,
        warnings: &mut Vec<String>,
    ) -> Self {
        let mut sets = Self {
            plugin,
            events: wanted,
            metrics: Vec::new(),
            multiplex,
            in_use: Arc::default(),
            claim: None,
        };
        if sets.start(&sets.events).is_err() {
            for event in std::mem::take(&mut sets.events) {
                let together = [&sets.events[..], std::slice::from_ref(&event)].concat();
                let Some(cause) = sets.start(&together).err() else {
                    sets.events = together;
                    continue;
                };
                warnings.push(match sets.start(std::slice::from_ref(&event)) {
                    Err(cause) => refusal(&event.name, &event.natives, &cause),
                    Ok(_) => format!(
                        "cannot count `{}` together with the events before it: PAPI says: {cause}\n\
                         help: set CALI_PAPI_ENABLE_MULTIPLEXING=true, or count it in another run",
                        event.name
                    ),
                });
            }
        }
        let is_pinned = sets.events.iter().any(|event| event.on_cpu && is_hardware(event) != Some(false));
        sets.claim = is_pinned.then(|| Claimant::Papi.claim(1));
        sets.metrics = sets.events.iter().map(|event| format!("papi.{}", event.name)).collect();
        sets
    }

    /// Starts a set of `events`, which are not none, on the calling thread.
    fn start(&self, events: &[PapiEvent]) -> Result<Set, String> {
        let names =
            events.iter().map(|event| CString::new(&*event.name).unwrap_or_default()).collect::<Vec<_>>();
        let names = names.iter().map(|name| name.as_ptr()).collect::<Vec<_>>();
        let (component, mut handle) = (events[0].component, 0);
        let descriptors = events.iter().map(|event| event.natives.len()).sum();
        descriptor::hold(descriptors);
        // SAFETY: `names` has that many terminated strings, and `handle` is a valid place for the result.
        let status = unsafe {
            (self.plugin.table.start)(component, self.multiplex, names.as_ptr(), names.len(), &mut handle)
        };
        self.plugin.check(status).inspect_err(|_| descriptor::release(descriptors))?;
        let values = events.iter().map(|event| Value { is_real: event.is_real, latest: 0 }).collect();
        Ok(Set { plugin: self.plugin, handle, values, descriptors, _in_use: Arc::clone(&self.in_use) })
    }
}

impl Source for Sets {
    fn metrics(&self) -> &[String] {
        &self.metrics
    }

    fn open_thread(&self) -> Result<Box<dyn Reader>, String> {
        let _discreet = Discreet::begin();
        let set = self.start(&self.events).map_err(|cause| {
            format!(
                "a thread cannot count {}: PAPI says: {cause}\n\
                 help: each event takes a descriptor per thread (`ulimit -Hn`), and some components count on only one",
                self.metrics.join(", ")
            )
        })?;
        Ok(Box::new(set))
    }
}

struct Value {
    is_real: bool,
    /// A scaled or derived total may fall, which ours must not.
    latest: u64,
}

/// An event set that runs on the calling thread.
struct Set {
    plugin: &'static Plugin,
    handle: c_int,
    values: Vec<Value>,
    /// How many PAPI has opened for it, at most.
    descriptors: usize,
    _in_use: Arc<()>,
}

impl Reader for Set {
    fn read(&mut self, totals: &mut [u64]) -> bool {
        let totals = &mut totals[..self.values.len()];
        // SAFETY: `totals` has room for that many values.
        if unsafe { (self.plugin.table.read)(self.handle, totals.as_mut_ptr().cast(), totals.len()) } != 0 {
            return false;
        }
        for (total, value) in totals.iter_mut().zip(&mut self.values) {
            let whole = if value.is_real { f64::from_bits(*total).round() as i64 } else { *total as i64 };
            value.latest = value.latest.max(whole.max(0) as u64);
            *total = value.latest;
        }
        true
    }
}

impl Drop for Set {
    fn drop(&mut self) {
        let _discreet = Discreet::begin();
        (self.plugin.table.stop)(self.handle, self.values.len(), !self.plugin.shared_with_program);
        descriptor::release(self.descriptors);
    }
}
