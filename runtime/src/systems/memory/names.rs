//! The attributes of memory, under Caliper's names.

use std::sync::OnceLock;

use calicore_profile::ValueType::{Addr, Int, Str, UInt};
use calicore_regions::Attr;

use crate::record::{CONTEXT, Known, METRIC, VALUE};

pub struct Names {
    pub peak: Attr,
    pub most_peak: Attr,
    pub active: Attr,
    /// Virtual, resident and data.
    pub pages: [Attr; 3],
    pub tally: Attr,
    pub count: Attr,
    pub mean_size: Attr,
    pub most_size: Attr,
    pub allocated: Attr,
    pub released: Attr,
    pub size: Attr,
    pub uid: Attr,
    pub address: Attr,
}

/// The first call is made under the process's lock. `None` if there are too many attributes.
pub fn names() -> Option<&'static Names> {
    static NAMES: OnceLock<Option<Names>> = OnceLock::new();
    let make = || {
        let own = |name, value_type, properties| Known::own(name, value_type, properties, &[]);
        let metric = |name| own(name, UInt, METRIC);
        let peak = metric("alloc.region.highwatermark")?;
        Some(Names {
            peak,
            most_peak: Known::statistic("max", peak)?,
            active: own("mem.active", UInt, VALUE)?,
            pages: [metric("memstat.vmsize")?, metric("memstat.vmrss")?, metric("memstat.data")?],
            tally: metric("alloc.tally")?,
            count: metric("alloc.count")?,
            mean_size: metric("avg#alloc.size")?,
            most_size: metric("max#alloc.size")?,
            allocated: own("mem.alloc", Str, CONTEXT)?,
            released: own("mem.free", Str, CONTEXT)?,
            size: own("alloc.total_size", Int, METRIC)?,
            uid: own("alloc.uid", UInt, VALUE)?,
            address: own("alloc.address", Addr, VALUE)?,
        })
    };
    NAMES.get_or_init(make).as_ref()
}
