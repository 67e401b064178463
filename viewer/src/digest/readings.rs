//! Which of a file's attributes hold its I/O, memory, GPU and OpenMP figures.
//!
//! A service's own records, a recipe's rows and `spot`'s sums over ranks each name them differently.

use std::ops::Index;

use calicore_profile::{AttrId, Context, Record};

/// One number that a record may have, in bytes, seconds or as its name says.
#[derive(Clone, Copy, Debug)]
pub enum Field {
    Read,
    Written,
    ReadNs,
    WriteNs,
    ReadRate,
    WriteRate,
    Peak,
    Tally,
    Blocks,
    MeanSize,
    MostSize,
    VmSize,
    VmRss,
    VmData,
    Gpu,
    Copied,
    ToGpu,
    FromGpu,
    Untimed,
    Dropped,
    Pending,
    Threads,
    Work,
    Barrier,
    /// The record's own time.
    Elapsed,
}

/// A field, the operation that may stand any number of times before its names, those names, and their factor.
#[rustfmt::skip]
const SOURCES: &[(Field, &str, &[&str], f64)] = {
    use Field::*;
    &[
        (Read, "sum#", &["io.bytes.read", "ibr.bytes"], 1.0),
        (Written, "sum#", &["io.bytes.written", "ibw.bytes"], 1.0),
        (ReadNs, "sum#", &["io.read.duration.ns", "sr.sum#ibr.ns"], 1.0),
        (WriteNs, "sum#", &["io.write.duration.ns", "sr.sum#ibw.ns"], 1.0),
        (ReadRate, "avg#", &["ratio#ibr.bytes/ibr.ns"], 1.0),
        (WriteRate, "avg#", &["ratio#ibw.bytes/ibw.ns"], 1.0),
        (Peak, "max#", &["alloc.region.highwatermark"], 1.0),
        (Peak, "max#", &["mhwm"], 1e6),
        (Tally, "max#", &["alloc.tally"], 1.0),
        (Blocks, "sum#", &["alloc.count"], 1.0),
        (MeanSize, "avg#", &["avg#alloc.size"], 1.0),
        (MostSize, "max#", &["max#alloc.size"], 1.0),
        (VmSize, "max#", &["memstat.vmsize", "mem.vmsize"], 1.0),
        (VmRss, "max#", &["memstat.vmrss", "mem.vmrss"], 1.0),
        (VmData, "max#", &["memstat.data", "mem.data"], 1.0),
        (Gpu, "sum#", &["cupti.activity.duration"], 1e-9),
        (Gpu, "sum#", &["scale#cupti.activity.duration", "scale#t.gpu.c"], 1.0),
        (Copied, "sum#", &["cupti.memcpy.bytes"], 1.0),
        (ToGpu, "sum#", &["cuda.memcpy.htod"], 1e6),
        (FromGpu, "sum#", &["cuda.memcpy.dtoh"], 1e6),
        (Untimed, "sum#", &["cupti.activity.untimed"], 1.0),
        (Dropped, "sum#", &["cupti.activity.dropped"], 1.0),
        (Pending, "sum#", &["cupti.activity.pending"], 1.0),
        (Threads, "max#", &["omp.num.threads", "n.omp.threads"], 1.0),
        (Work, "sum#", &["t.omp.work"], 1.0),
        (Barrier, "sum#", &["t.omp.sync"], 1.0),
        (Elapsed, "sum#", &["time.duration.ns"], 1e-9),
    ]
};

/// The fields of one record.
#[derive(Default)]
pub struct Readings([Option<f64>; Field::Elapsed as usize + 1]);

impl Index<Field> for Readings {
    type Output = Option<f64>;

    fn index(&self, field: Field) -> &Option<f64> {
        &self.0[field as usize]
    }
}

pub struct Reader {
    sources: Vec<(Field, AttrId, f64)>,
    /// A field that is another one in the records that have an attribute, or one value of it.
    cases: Vec<(Field, Field, AttrId, Option<&'static str>)>,
}

impl Reader {
    /// `None` if the file has no such figures.
    pub fn new(context: &Context) -> Option<Self> {
        let mut sources = Vec::new();
        for &(field, operation, names, factor) in SOURCES {
            let is_named = |name: &str| {
                std::iter::successors(Some(name), |name| name.strip_prefix(operation))
                    .any(|name| names.contains(&name))
            };
            let found = context.attributes().filter(|(_, attribute)| is_named(&attribute.name));
            sources.extend(found.map(|(attr, _)| (field, attr, factor)));
        }
        let cases = [
            (Field::Work, Field::Elapsed, "omp.work", None),
            (Field::Barrier, Field::Elapsed, "omp.sync", None),
            (Field::ToGpu, Field::Copied, "cupti.memcpy.kind", Some("HtoD")),
            (Field::FromGpu, Field::Copied, "cupti.memcpy.kind", Some("DtoH")),
        ];
        let case = |(field, from, name, value)| Some((field, from, context.find_attribute(name)?, value));
        let cases: Vec<_> = cases.into_iter().filter_map(case).collect();
        let has_any = !cases.is_empty() || sources.iter().any(|(field, ..)| !matches!(field, Field::Elapsed));
        has_any.then_some(Self { sources, cases })
    }

    /// `number` gives the scaled value of an attribute in `record`, if that is sound.
    pub fn read(
        &self,
        context: &Context,
        record: Record<'_>,
        mut number: impl FnMut(AttrId, f64) -> Option<f64>,
    ) -> Readings {
        let mut readings = Readings::default();
        for &(field, attr, factor) in &self.sources {
            readings.0[field as usize] = readings[field].or_else(|| number(attr, factor));
        }
        for &(field, from, attr, wanted) in &self.cases {
            if record.get(context, attr).is_some_and(|value| wanted.is_none() || value.as_str() == wanted) {
                readings.0[field as usize] = readings[field].or(readings[from]);
            }
        }
        readings
    }
}
