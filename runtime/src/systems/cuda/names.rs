//! The attributes, under Caliper's names.

use std::sync::OnceLock;

use calicore_configs::Channel;
use calicore_profile::{Properties, ValueType};
use calicore_regions::{Attr, Datum};

use crate::on_request;
use crate::record::{CONTEXT, Known, METRIC, VALUE, known};

pub struct Names {
    /// By `Api`.
    pub calls: [Attr; 2],
    pub symbol: Attr,
    pub sync: Attr,
    pub resource: Attr,
    pub device: Attr,
    pub context: Attr,
    pub stream: Attr,
    pub uuid: Attr,
    pub kind: Attr,
    pub kernel: Attr,
    pub direction: Attr,
    pub copied: Attr,
    pub filled: Attr,
    pub start: Attr,
    pub end: Attr,
    pub duration: Attr,
    pub timestamp: Attr,
    pub host_duration: Attr,
    /// Each statistic of the timer's duration, and the same of `host_duration`.
    pub host_statistics: Vec<(Attr, Attr)>,
    /// These four are ours.
    pub count: Attr,
    pub untimed: Attr,
    pub dropped: Attr,
    pub pending: Attr,
}

static NAMES: OnceLock<Option<Names>> = OnceLock::new();

/// `None` until a channel has asked for CUDA.
#[inline]
pub fn names() -> Option<&'static Names> {
    NAMES.get()?.as_ref()
}

/// The caller holds the process's lock.
pub fn create() {
    NAMES.get_or_init(Names::new);
}

impl Names {
    fn new() -> Option<Self> {
        use ValueType::{Str, UInt};
        let text = |name| Known::own(name, Str, CONTEXT, &[]);
        let number = |name, properties| Known::own(name, UInt, properties, &[]);
        let unit = [(text("time.unit")?, Datum::Text(b"nsec"))];
        let host_duration = Known::own("cupti.host.duration", UInt, METRIC, &unit)?;
        let statistic =
            |name| Known::statistic(name, known().duration).zip(Known::statistic(name, host_duration));
        let call = |name, wants| on_request::attribute(name, Str, Properties::NESTED, wants);
        Some(Self {
            calls: [
                call("cupti.runtimeAPI", |plan, _| super::plan(plan).runtime)?,
                call("cupti.driverAPI", |plan: &Channel, _| super::plan(plan).driver)?,
            ],
            symbol: on_request::attribute("cupti.symbolName", Str, CONTEXT, |plan, _| {
                super::plan(plan).symbols
            })?,
            sync: text("cupti.sync")?,
            resource: text("cupti.resource")?,
            device: number("cupti.deviceID", CONTEXT)?,
            context: number("cupti.contextID", CONTEXT)?,
            stream: number("cupti.streamID", CONTEXT)?,
            uuid: text("cupti.device.uuid")?,
            kind: text("cupti.activity.kind")?,
            kernel: text("cupti.kernel.name")?,
            direction: text("cupti.memcpy.kind")?,
            copied: number("cupti.memcpy.bytes", METRIC)?,
            filled: number("cupti.memset.bytes", METRIC)?,
            start: number("cupti.activity.start", VALUE)?,
            end: number("cupti.activity.end", VALUE)?,
            duration: Known::own("cupti.activity.duration", UInt, METRIC, &unit)?,
            timestamp: number("cupti.timestamp", VALUE)?,
            host_duration,
            host_statistics: ["min", "max", "sum", "avg"].into_iter().filter_map(statistic).collect(),
            count: number("cupti.activity.count", METRIC)?,
            untimed: number("cupti.activity.untimed", METRIC)?,
            dropped: number("cupti.activity.dropped", METRIC)?,
            pending: number("cupti.activity.pending", METRIC)?,
        })
    }
}
