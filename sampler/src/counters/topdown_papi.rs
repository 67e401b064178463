//! The sums of a top-down plan, from one of PAPI's event sets.
//!
//! PAPI multiplexes events one by one, which would take the two sides of a difference from different times.
//! So it counts a plan only if all its events fit the counters at once.

use std::sync::Arc;

use calicore_os::clock_ns;
use calicore_topdown::Plan;

use super::papi::papi;
use super::{Claimant, Reader, Source};

/// For each sum, its event's place among PAPI's totals, or `None` for a time.
type Places = Arc<[Option<usize>]>;

struct Sums {
    set: Arc<dyn Source>,
    places: Places,
    metrics: Vec<String>,
}

/// A source of the plan's sums, or why PAPI cannot count them.
pub fn topdown_through_papi(plan: &Plan) -> Result<Arc<dyn Source>, String> {
    let events = plan.groups().iter().flat_map(|group| &group.events);
    let (names, mut warnings): (Vec<_>, _) = (events.map(|event| event.papi.clone()).collect(), Vec::new());
    let other_use = match Claimant::Groups.is_present() {
        true => "other hardware events are counted too, and PAPI would not take turns with them",
        false => "PAPI's event sets are in other use",
    };
    let set =
        papi(&names, false, &mut warnings).filter(|set| warnings.is_empty() && set.timings().is_empty());
    let cause = || {
        let cause = warnings.first().and_then(|warning| warning.lines().next());
        cause.unwrap_or(other_use).to_owned()
    };
    let (set, mut places) = (set.ok_or_else(cause)?, Vec::new());
    for group in plan.groups() {
        places.extend([None, None]);
        for event in &group.events {
            let place = set.metrics().iter().position(|name| name.eq_ignore_ascii_case(&event.attribute()));
            places.push(Some(place.ok_or_else(|| format!("PAPI has another name for `{}`", event.papi))?));
        }
    }
    Ok(Arc::new(Sums { set, places: places.into(), metrics: plan.sum_names() }))
}

impl Source for Sums {
    fn metrics(&self) -> &[String] {
        &self.metrics
    }

    fn open_thread(&self) -> Result<Box<dyn Reader>, String> {
        let (counts, places) = (vec![0; self.set.metrics().len()], Arc::clone(&self.places));
        Ok(Box::new(SumReader { set: self.set.open_thread()?, places, counts }))
    }
}

struct SumReader {
    set: Box<dyn Reader>,
    places: Places,
    counts: Vec<u64>,
}

impl Reader for SumReader {
    fn read(&mut self, totals: &mut [u64]) -> bool {
        if !self.set.read(&mut self.counts) {
            return false;
        }
        // The set counts whenever the thread runs.
        let cpu_ns = clock_ns(libc::CLOCK_THREAD_CPUTIME_ID);
        for (total, place) in totals.iter_mut().zip(self.places.iter()) {
            *total = place.map_or(cpu_ns, |place| self.counts[place]);
        }
        true
    }
}
