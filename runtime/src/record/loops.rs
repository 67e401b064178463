//! The records that loops make: `loop_monitor` and `loop_statistics`.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use calicore_configs::LoopMonitor;
use calicore_os::{Discreet, now_ns};
use calicore_regions::{Attribute, Datum, Entry, LOOP, Region, Step};

use super::known;

/// Lets the threads of a parallel loop count its iterations, though only one of them began it.
#[derive(Default)]
pub struct SharedLoop {
    /// One more than the id of the watched loop's iteration attribute, or 0.
    attribute: AtomicU64,
    iterations: AtomicU64,
}

#[derive(Default)]
pub struct Monitor {
    /// How many loops are around the one that is watched.
    depth: Option<usize>,
    iterations: u64,
    first: Option<i64>,
    last_ns: u64,
}

impl Monitor {
    /// The values of the record that this annotation makes, if it makes one.
    pub fn hear(
        &mut self,
        plan: &LoopMonitor,
        shared: &SharedLoop,
        (step, entry): (Step, Entry),
        stacks: [Region; 2],
    ) -> Option<(Entry, Option<Entry>)> {
        if entry.attr != &LOOP && !entry.attr.is_iteration() {
            return None;
        }
        let open =
            stacks.into_iter().flat_map(|top| top.stack()).filter(|node| node.attribute() == &LOOP).count();
        let is_innermost = self.depth.is_some_and(|depth| depth + 1 == open);
        match (entry.attr == &LOOP, step) {
            (true, Step::Begin) if self.depth.is_none() => {
                let Datum::Text(name) = entry.datum() else { return None };
                if !plan.targets.is_empty()
                    && !plan.targets.iter().any(|target| name.starts_with(target.as_bytes()))
                {
                    return None;
                }
                self.depth = Some(open);
                let attribute = crate::entry::iteration_attribute(name).map(Attribute::id);
                shared.attribute.store(attribute.map_or(0, |id| id + 1), Relaxed);
            }
            (true, Step::End | Step::Close) if is_innermost => self.depth = None,
            (false, Step::Begin | Step::Set) if is_innermost => {
                self.iterations += 1;
                self.first.get_or_insert(entry.bits as i64);
                return None;
            }
            (false, Step::Begin)
                if self.depth.is_none() && shared.attribute.load(Relaxed) == entry.attr.id() + 1 =>
            {
                shared.iterations.fetch_add(1, Relaxed);
                return None;
            }
            (false, Step::End) if is_innermost && self.is_due(plan) => {}
            _ => return None,
        }
        let iterations = std::mem::take(&mut self.iterations) + shared.iterations.swap(0, Relaxed);
        self.last_ns = now_ns();
        let first = self.first.take().map(|first| Entry { attr: known().loop_start, bits: first as u64 });
        Some((Entry { attr: known().loop_iterations, bits: iterations }, first))
    }

    fn is_due(&self, plan: &LoopMonitor) -> bool {
        (plan.iterations > 0 && self.iterations >= plan.iterations)
            || (plan.seconds > 0.0 && (now_ns() - self.last_ns) as f64 * 1e-9 > plan.seconds)
    }
}

/// For each open loop, when its iteration began, and how many it has had.
#[derive(Default)]
pub struct Statistics(Vec<(u64, u64)>);

impl Statistics {
    /// The value of the record that this annotation makes, if it makes one.
    pub fn hear(&mut self, step: Step, entry: Entry) -> Option<Entry> {
        match (entry.attr == &LOOP, step) {
            (true, Step::Begin) => {
                let _discreet = (self.0.len() == self.0.capacity()).then(Discreet::begin);
                self.0.push((now_ns(), 0));
                None
            }
            (true, Step::End | Step::Close) => {
                Some(Entry { attr: known().iteration_count, bits: self.0.pop()?.1 })
            }
            (false, Step::Begin) if entry.attr.is_iteration() => {
                let innermost = self.0.last_mut()?;
                *innermost = (now_ns(), innermost.1 + 1);
                None
            }
            (false, Step::End) if entry.attr.is_iteration() => {
                Some(Entry { attr: known().iteration_duration, bits: now_ns() - self.0.last()?.0 })
            }
            _ => None,
        }
    }
}
