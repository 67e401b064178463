//! What counters and the program's own sources have counted on one thread since its last record.

use std::sync::Arc;

use calicore_profile::ValueType;
use calicore_regions::{Attr, Entry};
use calicore_sampler::counters::Reader;

use super::feed::UserSource;
use super::{Known, Spec};
use crate::counting::Seats;
use crate::log::say_once;

#[derive(Default)]
pub struct Readings {
    /// `None` until the channel is first active.
    counters: Option<Vec<Counter>>,
    seats: Option<Seats>,
    sources: Vec<Source>,
    /// Whether there is nothing to read.
    is_empty: bool,
}

struct Counter {
    reader: Box<dyn Reader>,
    attrs: Vec<Attr>,
    /// The totals of this reading and of the one before.
    totals: [Vec<u64>; 2],
    has_last: bool,
}

struct Source {
    attr: Attr,
    read: Arc<dyn Fn() -> f64 + Send + Sync>,
    last: f64,
}

impl Readings {
    /// Opens what is not open yet. With `restarts`, what was counted so far is dropped.
    pub fn follow(&mut self, spec: &Spec, added: &[UserSource], restarts: bool) {
        self.counters.get_or_insert_with(|| {
            let open = |source: &Arc<dyn calicore_sampler::counters::Source>| {
                let reader = source.open_thread().inspect_err(|problem| say_once(problem)).ok()?;
                let attrs = source.metrics().iter().map(|name| Known::metric(name, ValueType::UInt));
                let totals = [(); 2].map(|()| vec![0; source.metrics().len()]);
                Some(Counter { reader, attrs: attrs.collect::<Option<_>>()?, totals, has_last: false })
            };
            spec.counters.iter().filter_map(open).collect()
        });
        for (name, read) in added.iter().filter(|(name, _)| spec.plan.sources.contains(name)) {
            let attr = Known::metric(name, ValueType::Double);
            let attr = attr.filter(|&attr| self.sources.iter().all(|source| source.attr != attr));
            self.sources.extend(attr.map(|attr| Source { attr, read: Arc::clone(read), last: read() }));
        }
        self.is_empty = spec.counters.is_empty() && spec.counting.is_empty() && self.sources.is_empty();
        if restarts {
            let mut seats = self.seats.take().unwrap_or_else(|| Seats::new(&spec.counting));
            self.add_to(&mut Vec::new());
            seats.restart();
            self.seats = Some(seats);
        }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.is_empty
    }

    /// A counter that cannot be read is left out, and so is a source that gives no finite number.
    pub fn add_to(&mut self, record: &mut Vec<Entry>) {
        for Counter { reader, attrs, totals: [now, last], has_last } in self.counters.iter_mut().flatten() {
            let has_now = reader.read(now);
            if std::mem::replace(has_last, has_now) && has_now {
                let counts = now.iter().zip(&*last).map(|(now, last)| now.saturating_sub(*last));
                record.extend(attrs.iter().zip(counts).map(|(&attr, bits)| Entry { attr, bits }));
            }
            std::mem::swap(now, last);
        }
        self.seats.iter_mut().for_each(|seats| seats.add_to(record));
        for Source { attr, read, last } in &mut self.sources {
            let now = read();
            let amount = now - std::mem::replace(last, now);
            record.extend(amount.is_finite().then_some(Entry { attr, bits: amount.to_bits() }));
        }
    }
}
