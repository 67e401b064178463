//! What memory adds to a thread's records: live bytes, their peak, pages, and the blocks that addresses lie in.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use calicore_adapters::memory::gauge::Watch;
use calicore_adapters::memory::statm;
use calicore_os::{Discreet, thread_id};
use calicore_profile::ValueType;
use calicore_regions::{Attr, Datum, Entry, ThreadRegions};

use super::books::Ledger;
use super::names::names;
use super::seat::Seat;
use super::{Plan, labels};
use crate::entry::complain;
use crate::record::{CONTEXT, Known, VALUE};
use crate::systems::Rider;

pub struct Reader {
    plan: Plan,
    ledger: Option<&'static Ledger>,
    watch: Option<Watch>,
    /// Which descriptor it reads the pages through.
    turn: usize,
}

impl Reader {
    pub fn new(plan: Plan, ledger: Option<&'static Ledger>) -> Self {
        static TURNS: AtomicUsize = AtomicUsize::new(0);
        // The main thread's first record stands for all time since the start.
        let watch = |ledger: &'static Ledger| Watch::new(&ledger.total, thread_id() == std::process::id());
        let watch = ledger.filter(|_| plan.peak || plan.active).map(watch);
        // Few threads share one descriptor.
        Self { plan, ledger, watch, turn: if plan.pages { TURNS.fetch_add(1, Relaxed) / 8 } else { 0 } }
    }
}

impl Rider for Reader {
    fn measure(&mut self, metrics: &mut Vec<Entry>) {
        let Some(names) = names() else { return };
        if let Some(watch) = self.watch.as_mut().filter(|_| !self.ledger.is_some_and(Ledger::is_blind)) {
            let [peak, now] = watch.read(Seat::current().map(|seat| &seat.hand));
            metrics.extend(self.plan.active.then_some(Entry { attr: names.active, bits: now }));
            metrics.extend(self.plan.peak.then_some(Entry { attr: names.peak, bits: peak }));
        }
        match self.plan.pages.then(|| statm::read(self.turn)) {
            Some(Ok(pages)) => {
                metrics.extend(names.pages.into_iter().zip(pages).map(|(attr, bits)| Entry { attr, bits }))
            }
            Some(Err(error)) => {
                let _discreet = Discreet::begin();
                complain(&format!(
                    "pages are missing, because /proc/self/statm cannot be read: {error}\n\
                     help: mount /proc and leave a descriptor free, or use mem.highwatermark"
                ));
            }
            None => {}
        }
    }

    fn explain(&mut self, _: &ThreadRegions, info: &[Entry], record: &mut Vec<Entry>) {
        let Some(ledger) = self.ledger.filter(|_| self.plan.resolves) else { return };
        for &Entry { attr, bits } in info.iter().filter(|entry| is_address(entry.attr)) {
            let Some(label) = labels::around(bits as usize, ledger) else { continue };
            let _discreet = Discreet::begin();
            let entry = |prefix, value_type, properties, bits| {
                let name = format!("{prefix}#{}", attr.name().to_string_lossy());
                Some(Entry { attr: Known::own(&name, value_type, properties, &[])?, bits })
            };
            let index = (bits - label.address as u64) / label.element_bytes.max(1) as u64;
            record.extend(entry("alloc.uid", ValueType::UInt, VALUE, label.uid));
            record.extend(entry("alloc.index", ValueType::UInt, VALUE, index));
            record
                .extend(label.name.and_then(|name| entry("alloc.label", ValueType::Str, CONTEXT, name.bits)));
            record.extend(label.more);
        }
    }
}

fn is_address(attr: Attr) -> bool {
    let is_class =
        |&(key, value): &(Attr, _)| key.name() == c"class.memoryaddress" && value == Datum::Bool(true);
    !attr.is_text() && attr.metadata().iter().any(is_class)
}
