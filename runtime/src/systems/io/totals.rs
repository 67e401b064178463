//! A thread's running totals, for channels whose records are blocks of a loop's iterations.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use calicore_adapters::io::Operation;
use calicore_regions::Entry;

use super::names;
use crate::systems::Rider;

thread_local! {
    /// As [`names::Names::metrics`]. They are atomic for the sake of signal handlers.
    static TOTALS: [[AtomicU64; 2]; 2] = const { [const { [const { AtomicU64::new(0) }; 2] }; 2] };
}

pub fn add(operation: Operation, amounts: [u64; 2]) {
    TOTALS.with(|totals| {
        for (total, amount) in totals[operation as usize].iter().zip(amounts) {
            total.fetch_add(amount, Relaxed);
        }
    });
}

fn read() -> [[u64; 2]; 2] {
    TOTALS.with(|totals| totals.each_ref().map(|pair| pair.each_ref().map(|total| total.load(Relaxed))))
}

/// The totals at the thread's last record.
pub struct Since {
    totals: [[u64; 2]; 2],
    has_durations: bool,
}

impl Since {
    pub fn now(has_durations: bool) -> Self {
        Self { totals: read(), has_durations }
    }
}

impl Rider for Since {
    fn measure(&mut self, metrics: &mut Vec<Entry>) {
        let Some(names) = names::get() else { return };
        let earlier = std::mem::replace(&mut self.totals, read());
        for (operation, attrs) in names.metrics.iter().enumerate() {
            for (index, &attr) in attrs.iter().enumerate().take(1 + usize::from(self.has_durations)) {
                let bits = self.totals[operation][index].wrapping_sub(earlier[operation][index]);
                metrics.push(Entry { attr, bits });
            }
        }
    }
}
