//! Which of a file's attributes hold its time, its samples and its top-down figures.

use calicore_profile::{AttrId, Attribute, Context, Profile};
use calicore_topdown::{Metric, SLOTS_ATTRIBUTE};

use crate::foreign::{is_metric, is_own_time, seconds_in, unit_of};

/// Level 1 before Caliper 2.12, as fractions. Its level 2 is not a share of all slots.
const OLD_LEVEL_1: [&str; 4] =
    ["topdown.retiring", "topdown.bad_speculation", "topdown.frontend_bound", "topdown.backend_bound"];

/// The global that marks the records of `topdown-report`, in which ranks are added up.
pub const TOPDOWN_COUNTS: &str = "calicore.topdown";

/// An attribute, and what to multiply its values by.
pub type Scaled = (AttrId, f64);

/// A file's column of time.
#[derive(Clone, Copy)]
pub struct Time {
    /// Scaled to seconds, if `is_seconds`.
    pub column: Scaled,
    pub is_seconds: bool,
    /// Whether a region's value holds those of the regions within it.
    pub is_inclusive: bool,
}

pub struct Columns {
    pub count: Option<AttrId>,
    /// The seconds that samples stand for.
    pub scount: Option<AttrId>,
    pub events: Option<AttrId>,
    pub waiting: Option<AttrId>,
    pub time: Option<Time>,
    /// Scaled to percent.
    pub topdown: Vec<(Metric, Scaled)>,
    pub has_old_topdown: bool,
    pub slots: Option<AttrId>,
}

impl Columns {
    pub fn of(context: &Profile) -> Self {
        // The plain attribute, or its result under any number of these operations.
        let under = |operations: &[&str], stem: &str| {
            let matches = |name: &str| {
                let mut parts = name.rsplit('#');
                parts.next() == Some(stem) && parts.all(|part| operations.contains(&part))
            };
            let found = context.attributes().filter(|(_, attribute)| matches(&attribute.name));
            found.max_by_key(|(_, attribute)| attribute.name.len()).map(|(attr, _)| attr)
        };
        let (sum, mean) = (|stem| under(&["sum"], stem), |stem| under(&["avg", "any"], stem));
        let has_old_topdown = mean(OLD_LEVEL_1[2]).is_some();
        let names = match has_old_topdown {
            true => OLD_LEVEL_1.to_vec(),
            false => Metric::ALL.map(Metric::attribute).to_vec(),
        };
        let factor = if has_old_topdown { 100.0 } else { 1.0 };
        let topdown = Metric::ALL.into_iter().zip(names);
        Self {
            count: sum("count"),
            scount: sum("scount"),
            events: sum("sample.events"),
            waiting: sum("time.waiting"),
            time: time(context),
            topdown: topdown.filter_map(|(metric, name)| Some((metric, (mean(name)?, factor)))).collect(),
            has_old_topdown,
            slots: sum(SLOTS_ATTRIBUTE),
        }
    }
}

/// Own time is better than inclusive time, and a known unit better than none.
fn time(context: &Profile) -> Option<Time> {
    let is_used = |attr| context.records().iter().any(|record| record.get(context, attr).is_some());
    let is_spot = context.global("spot.format.version").is_some();
    let candidates = context.attributes().filter(|(_, attribute)| is_metric(attribute));
    let times = candidates.filter_map(|(attr, attribute)| {
        let is_inclusive = is_inclusive_time(&attribute.name);
        let is_own = is_own_time(&attribute.name) && !attribute.name.ends_with("scount")
            || &*attribute.name == "scale#sum#cupti.host.duration";
        let factor = nanoseconds_in(context, attribute).map(|factor| factor / 1e9).or(is_spot.then_some(1.0));
        let time = Time { column: (attr, factor.unwrap_or(1.0)), is_seconds: factor.is_some(), is_inclusive };
        // Spot's time series have their own columns, without the prefix of a sum over ranks.
        let depth = std::cmp::Reverse(if is_spot { attribute.name.matches('#').count() } else { 0 });
        ((is_own || is_inclusive) && is_used(attr)).then_some(((is_inclusive, !time.is_seconds, depth), time))
    });
    times.min_by_key(|(order, _)| *order).map(|(_, time)| time)
}

fn is_inclusive_time(name: &str) -> bool {
    let (operations, stem) = name.rsplit_once('#').unwrap_or(("sum", name));
    let is_sum = operations.split('#').all(|part| ["sum", "scale", "inclusive", "iscale"].contains(&part));
    let is_time = ["time.duration", "time.duration.ns", "cupti.host.duration"].contains(&stem);
    let is_inclusive = operations.contains("inclusive") || operations.contains("iscale");
    is_sum && (is_time && is_inclusive || stem.trim_end_matches(".ns") == "time.inclusive.duration")
}

/// The nanoseconds in one unit of a time, if the file names the unit.
pub fn nanoseconds_in(context: &Context, attribute: &Attribute) -> Option<f64> {
    Some((seconds_in(unit_of(context, attribute)?)?.parse::<f64>().ok()? * 1e9).round())
}

/// The rank of records that name none. A file that combines ranks has the globals of the first.
pub fn own_rank(context: &Context) -> Option<u32> {
    let processes = context.global("calicore.processes").and_then(|count| count.as_integer());
    let is_combined = processes > Some(1)
        || ["spot.format.version", TOPDOWN_COUNTS].iter().any(|name| context.global(name).is_some());
    let rank = context.global("calicore.rank").or_else(|| context.global("mpi.rank"));
    rank.filter(|_| !is_combined)?.to_string().parse().ok()
}
