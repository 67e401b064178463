//! Other tools that are told of regions.

mod ranges;

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use calicore_adapters::tools::{self, Handle, Loaded, Look, Tool};
use calicore_configs::systems::tools::{Forwarding, Interface};
use calicore_os::Discreet;
use calicore_profile::Properties;
use calicore_regions::{Attr, Datum, Entry, Step, ThreadRegions};
use foldhash::HashMap;
use foldhash::fast::FixedState;
use ranges::{Owner, Range, Ranges, Run};

use super::{Rider, System};
use crate::launch;
use crate::log::say_for_host;
use crate::record::{Feed, Spec};

/// By [`Interface`]. Only `follow` fills them, so nobody waits for one.
static LOADED: [OnceLock<Loaded>; 3] = [const { OnceLock::new() }; 3];

pub(super) struct Tools;

impl System for Tools {
    fn follow(&self, started: &[&Feed], is_forked: bool) {
        for plan in started.iter().flat_map(|feed| plans(&feed.spec)) {
            LOADED[plan.to as usize].get_or_init(|| load(plan.to, is_forked));
            // A descendant may be a mere helper. It speaks when it annotates.
            if !launch::is_descendant() {
                tool_or_message(plan.to);
            }
        }
        if LOADED.iter().any(|loaded| matches!(loaded.get(), Some(Ok(_)))) {
            ranges::follow(started.iter().filter_map(|feed| run(feed)).collect());
        }
    }

    fn rider(&self, feed: &Feed) -> Option<Box<dyn Rider>> {
        let outlet = |(index, plan): (usize, &Forwarding)| {
            let tool = tool_or_message(plan.to)?;
            let (owner, ranges) = (Owner { run: run(feed)?, to: plan.to }, Ranges::of_process()?);
            let (spec, domains, looks) = (Arc::clone(&feed.spec), HashMap::default(), HashMap::default());
            Some(Outlet { spec, index, owner, tool, ranges, domains, looks })
        };
        let outlets: Vec<_> = plans(&feed.spec).iter().enumerate().filter_map(outlet).collect();
        (!outlets.is_empty()).then(|| Box::new(Outlets(outlets)) as _)
    }
}

fn plans(spec: &Spec) -> &[Forwarding] {
    spec.plan.systems.tools.as_ref().map_or(&[], |tools| &tools.0)
}

fn run(feed: &Feed) -> Option<Run> {
    Some((feed.spec.id, feed.started?))
}

/// The first call for a tool that is absent says why.
fn tool_or_message(interface: Interface) -> Option<&'static dyn Tool> {
    static SAID: [AtomicBool; 3] = [const { AtomicBool::new(false) }; 3];
    let loaded = LOADED[interface as usize].get()?.as_ref();
    if let Some(message) = loaded.err().filter(|_| !SAID[interface as usize].swap(true, Relaxed)) {
        say_for_host(message);
    }
    loaded.ok().copied()
}

fn load(interface: Interface, is_forked: bool) -> Loaded {
    if is_forked {
        let help = "start the channel once before the fork";
        return Err(format!("a forked process cannot load another tool for its regions\nhelp: {help}"));
    }
    let tool = match interface {
        Interface::Nvtx => tools::load_nvtx(),
        Interface::Roctx => tools::load_roctx(),
        Interface::Itt => tools::load_itt(),
    }?;
    // SAFETY: the library is never unloaded. This handler runs before any that the tool has just registered.
    unsafe { libc::atexit(ranges::finish) };
    Ok(tool)
}

struct Outlets(Vec<Outlet>);

impl Rider for Outlets {
    fn hear(&mut self, thread: &ThreadRegions, step: Step, entry: Entry) {
        self.0.iter_mut().for_each(|outlet| outlet.hear(thread, step, entry));
    }

    fn is_filtered(&self) -> bool {
        false
    }
}

/// One thread's way to one tool, from a channel's start to its stop.
struct Outlet {
    spec: Arc<Spec>,
    /// Among the channel's [`plans`].
    index: usize,
    owner: Owner,
    tool: &'static dyn Tool,
    ranges: &'static Ranges,
    /// In both, `None` is for what is left out.
    domains: HashMap<Attr, Option<Handle>>,
    looks: HashMap<Entry, Option<Look>>,
}

impl Outlet {
    fn hear(&mut self, thread: &ThreadRegions, step: Step, entry: Entry) {
        let Some(domain) = self.domain(entry.attr) else { return };
        let (ranges, owner) = (self.ranges, self.owner);
        let close_present = || thread.get(entry.attr).is_some_and(|present| ranges.close(owner, present));
        let opens = match step {
            Step::End | Step::Close => {
                ranges.close(owner, entry);
                false
            }
            // A value that was only ever set has no end, and so no range.
            Step::Set => close_present(),
            Step::Begin => {
                if entry.attr.is(Properties::AS_VALUE) {
                    close_present();
                }
                true
            }
        };
        if let Some(look) = opens.then(|| self.look(domain, entry)).flatten() {
            ranges.open(Range::new(owner, self.tool, entry, look));
        }
    }

    fn domain(&mut self, attr: Attr) -> Option<Handle> {
        self.domains.get(&attr).copied().unwrap_or_else(|| {
            let _discreet = Discreet::begin();
            let names = &plans(&self.spec)[self.index].attributes;
            let is_listed = names.iter().any(|name| name.as_bytes() == attr.name().to_bytes());
            let is_chosen = is_listed || (names.is_empty() && attr.is(Properties::NESTED));
            let is_taken = is_chosen && self.tool.takes(attr);
            let domain = is_taken.then(|| self.ranges.domain(self.owner.to, self.tool, attr));
            *self.domains.entry(attr).or_insert(domain)
        })
    }

    fn look(&mut self, domain: Handle, entry: Entry) -> Option<Look> {
        let plan = &plans(&self.spec)[self.index];
        // From the name, so that it is the same on every thread and rank.
        let hue = |value: &[u8]| {
            let name = if plan.colors_attributes { entry.attr.name().to_bytes() } else { value };
            (FixedState::default().hash_one(name) >> 32) as u32
        };
        let Datum::Text(text) = entry.datum() else {
            return Some(Look { domain, name: Handle::NONE, hue: hue(&entry.bits.to_le_bytes()) });
        };
        if let Some(&look) = self.looks.get(&entry) {
            return look;
        }
        let _discreet = Discreet::begin();
        let name = || ranges::with_text(entry, |text| self.tool.name(text)).unwrap_or(Handle::NONE);
        let look = plan.takes(text).then(|| Look { domain, name: name(), hue: hue(text) });
        *self.looks.entry(entry).or_insert(look)
    }
}

impl Drop for Outlet {
    fn drop(&mut self) {
        ranges::close_own(|owner| owner == self.owner);
    }
}
