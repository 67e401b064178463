//! Sources from lists of event names.

use std::sync::Arc;

use calicore_os::Discreet;

use super::fit::Prober;
use super::groups::{Group, Groups};
use super::joined::join;
use super::kernel::{Kernel, Linux};
use super::switches::Switches;
use super::{Source, pfm};
use crate::Event;

/// Counts events by libpfm's names or our own, as `libpfm.counter.NAME`.
///
/// A name that cannot be counted is a warning, and the others go on.
pub fn libpfm(names: &[String], warnings: &mut Vec<String>) -> Option<Arc<dyn Source>> {
    let _discreet = Discreet::begin();
    let (mut events, mut unread) = (Vec::new(), Vec::new());
    for name in distinct(names) {
        match Event::parse(name) {
            Ok(event) => events.push(event.named(name)),
            Err(_) if !pfm::is_present() => unread.push(format!("`{}`", name.escape_debug())),
            Err(error) => warnings.push(error.to_string()),
        }
    }
    if !unread.is_empty() {
        warnings.push(format!("cannot count {}: {}\nhelp: {}", unread.join(", "), pfm::ABSENT, pfm::REMEDY));
    }
    counted(Prober::new(Linux), events, "libpfm.counter.", warnings)
}

/// Splits a list at commas, but for those between the slashes of `cpu/event=0xc2,umask=1/`.
pub fn split_names(list: &str) -> Vec<String> {
    let mut in_terms = false;
    let ends_a_name = |character| {
        in_terms ^= character == '/';
        character == ',' && !in_terms
    };
    list.split(ends_a_name).map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned).collect()
}

pub(super) fn distinct(names: &[String]) -> impl Iterator<Item = &str> {
    let firsts = names.iter().enumerate().filter(|(index, name)| !names[..*index].contains(name));
    firsts.map(|(_, name)| name.as_str())
}

/// Counts what it can of `events`, each as `prefix` and its name.
pub(super) fn counted<K: Kernel>(
    prober: Prober<K>,
    mut events: Vec<Event>,
    prefix: &str,
    warnings: &mut Vec<String>,
) -> Option<Arc<dyn Source>> {
    let metric = |event: &Event| format!("{prefix}{}", event.name());
    let switches = events.extract_if(.., |event| event.is_switches() && prober.is_blind_to(event));
    let switches = Switches(switches.map(|event| metric(&event)).collect());
    let (mut groups, mut timed) = (Vec::new(), 0);
    for events in prober.split(events, warnings) {
        let name = (!events[0].is_software()).then(|| format!("{prefix}group{timed}"));
        timed += usize::from(name.is_some());
        groups.push(Group { name, events: events.iter().map(|event| event.named(&metric(event))).collect() });
    }
    if timed > 0 && prober.kernel.is_hybrid() {
        let warning = "this CPU has two kinds of core, and each hardware event counts on one\n\
                       help: bind the program to that kind";
        warnings.push(warning.to_owned());
    }
    join(vec![Arc::new(Groups::known_to_run(prober, groups)), Arc::new(switches)])
}
