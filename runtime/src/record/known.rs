//! The attributes that channels record by themselves, under Caliper's names.

use std::sync::OnceLock;

use calicore_profile::{Properties, ValueType};
use calicore_regions::{Attr, Attribute, Datum, Entry};

pub const CONTEXT: Properties = Properties::SKIP_EVENTS.union(Properties::SCOPE_THREAD);
pub const VALUE: Properties = CONTEXT.union(Properties::AS_VALUE);
pub const METRIC: Properties = VALUE.union(Properties::AGGREGATABLE);

pub struct Known {
    /// These three are in ticks until they are written.
    pub offset: Attr,
    pub duration: Attr,
    pub inclusive: Attr,
    pub region_count: Attr,
    pub unclosed: Attr,
    pub count: Attr,
    pub slot: Attr,
    pub loop_iterations: Attr,
    pub loop_start: Attr,
    pub iteration_duration: Attr,
    pub iteration_count: Attr,
    pub series_start: Attr,
    pub series_number: Attr,
    pub series_duration: Attr,
    pub thread_id: Attr,
    pub is_main_thread: Attr,
    pub return_address: Attr,
}

/// The first call is made under the process's lock.
#[inline]
pub fn known() -> &'static Known {
    static KNOWN: OnceLock<Known> = OnceLock::new();
    KNOWN.get_or_init(Known::new)
}

impl Known {
    #[cold]
    fn new() -> Self {
        use ValueType::{Addr, Bool, Double, Int, Str, UInt};
        let described = |name: &str, value_type, properties, metadata: &[_]| {
            Self::own(name, value_type, properties, metadata).expect("there is room for our own attributes")
        };
        let plain = |name, value_type, properties| described(name, value_type, properties, &[]);
        let nanoseconds = [(plain("time.unit", Str, CONTEXT), Datum::Text(b"nsec"))];
        let code = [(plain("class.symboladdress", Bool, CONTEXT), Datum::Bool(true))];
        Self {
            offset: described("time.offset.ns", UInt, VALUE, &nanoseconds),
            duration: described("time.duration.ns", UInt, METRIC, &nanoseconds),
            inclusive: described("time.inclusive.duration.ns", UInt, METRIC, &nanoseconds),
            region_count: plain("region.count", UInt, METRIC),
            unclosed: plain("region.unclosed", UInt, METRIC),
            count: plain("count", UInt, VALUE),
            slot: plain("aggregate.slot", UInt, VALUE),
            loop_iterations: plain("loop.iterations", Int, METRIC),
            loop_start: plain("loop.start_iteration", Int, VALUE),
            iteration_duration: plain("iter.duration.ns", UInt, METRIC),
            iteration_count: plain("iter.count", UInt, METRIC),
            series_start: plain("timeseries.starttime", Double, VALUE),
            series_number: plain("timeseries.snapshot", UInt, VALUE),
            series_duration: plain("timeseries.duration", Double, METRIC),
            thread_id: plain("pthread.id", UInt, CONTEXT | Properties::UNALIGNED),
            is_main_thread: plain("pthread.is_master", Bool, CONTEXT | Properties::UNALIGNED),
            return_address: described("callpath.address", Addr, CONTEXT, &code),
        }
    }

    /// The program may call an attribute of its own `count`. It keeps that, and ours is apart from it.
    pub fn own(
        name: &str,
        value_type: ValueType,
        properties: Properties,
        metadata: &[(Attr, Datum<'_>)],
    ) -> Option<Attr> {
        Attribute::create_unlisted(name.as_bytes(), value_type, properties.bits(), metadata)
    }

    /// The attribute of a counter or a source.
    pub fn metric(name: &str, value_type: ValueType) -> Option<Attr> {
        Self::own(name, value_type, METRIC, &[])
    }

    /// The attribute of a statistic, such as `sum#NAME`.
    pub fn statistic(function: &str, attr: Attr) -> Option<Attr> {
        Self::own(&format!("{function}#{}", attr.name().to_string_lossy()), attr.value_type(), VALUE, &[])
    }

    /// The entries for a record's offset and duration.
    pub fn times(&self, (offset, ticks): (u64, u64)) -> [Entry; 2] {
        [Entry { attr: self.offset, bits: offset }, Entry { attr: self.duration, bits: ticks }]
    }

    /// Converts a value that is in ticks.
    pub fn in_nanoseconds(&self, entry: Entry, ns_per_tick: f64) -> Entry {
        let is_in_ticks = [self.offset, self.duration, self.inclusive].contains(&entry.attr);
        Entry {
            bits: if is_in_ticks { (entry.bits as f64 * ns_per_tick).round() as u64 } else { entry.bits },
            ..entry
        }
    }
}
