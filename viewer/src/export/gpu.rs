//! The kernels and copies of an event trace, stream by stream, on the clock of its threads.

use std::collections::BTreeMap;

use calicore_profile::{AttrId, Profile, Record};

use crate::digest::own_rank;
use crate::terms::regions_of;

/// A rank, a GPU and one of its streams, as far as they are known.
pub type Stream = [Option<u32>; 3];

/// One kernel, copy or fill.
pub struct Work {
    /// `kernel`, `memcpy` or `memset`.
    pub kind: String,
    pub name: String,
    /// The path of the region that launched it.
    pub region: String,
    pub bytes: Option<i128>,
    pub start_ns: i64,
    pub end_ns: i64,
}

/// Each stream's work by its start. `zero_ns` is when the file's clock was 0, since 1970.
pub fn streams(profile: &Profile, zero_ns: Option<i64>) -> BTreeMap<Stream, Vec<Work>> {
    let (mut streams, find) = (BTreeMap::<_, Vec<_>>::new(), |name| profile.find_attribute(name));
    let (start @ Some(_), end) = (find("cupti.activity.start"), find("cupti.activity.end")) else {
        return streams;
    };
    let number = |record: Record<'_>, attr: Option<AttrId>| record.get(profile, attr?)?.as_integer();
    let text = |record: Record<'_>, attr: Option<AttrId>| Some(record.get(profile, attr?)?.to_string());
    // A record with both clocks ties them closer than the start does, and Caliper's need not count from 1970.
    let (stamp, offset) = (find("cupti.timestamp"), find("time.offset.ns"));
    let tied = profile.records().iter().find_map(|it| Some(number(it, stamp)? - number(it, offset)?));
    let Some(zero_ns) = tied.or(zero_ns.map(i128::from)) else { return streams };
    let time = |record, attr| Some((number(record, attr)? - zero_ns).clamp(0, 1 << 60) as i64);

    let places = ["mpi.rank", "cupti.deviceID", "cupti.streamID"].map(find);
    let [kind, kernel, direction, copied, filled] =
        ["activity.kind", "kernel.name", "memcpy.kind", "memcpy.bytes", "memset.bytes"]
            .map(|name| profile.find_attribute(&format!("cupti.{name}")));
    let file_rank = own_rank(profile);
    for record in profile.records().iter() {
        let Some((start_ns, end_ns)) = time(record, start).zip(time(record, end)) else { continue };
        let kind = text(record, kind).unwrap_or_else(|| "work".to_owned());
        let name = text(record, kernel)
            .or_else(|| Some(format!("{kind} {}", text(record, direction)?)))
            .unwrap_or_else(|| kind.clone());
        let [rank, device, stream] = places.map(|attr| u32::try_from(number(record, attr)?).ok());
        let bytes = number(record, copied).or(number(record, filled));
        let work =
            Work { kind, name, region: regions_of(profile, record).join("/"), bytes, start_ns, end_ns };
        streams.entry([rank.or(file_rank), device, stream]).or_default().push(work);
    }
    streams.values_mut().for_each(|all| all.sort_by_key(|work| (work.start_ns, -work.end_ns)));
    streams
}
