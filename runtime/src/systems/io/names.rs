//! Caliper's attributes for I/O, and the context of a call.

use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use calicore_adapters::io::{MAX_VOLUMES, Operation, Volume};
use calicore_os::Discreet;
use calicore_profile::ValueType;
use calicore_regions::{Attr, Datum, Entry, Node, Region, ThreadRegions};

use crate::record::{CONTEXT, Known, METRIC};

pub struct Names {
    pub region: Attr,
    filesystem: Attr,
    mount_point: Attr,
    /// The bytes and the nanoseconds, for reads and for writes.
    pub metrics: [[Attr; 2]; 2],
}

static NAMES: OnceLock<Option<Names>> = OnceLock::new();
/// By volume, with none last, and by operation, with none last.
static CONTEXTS: [[AtomicPtr<Node>; 4]; MAX_VOLUMES + 1] =
    [const { [const { AtomicPtr::new(ptr::null_mut()) }; 4] }; MAX_VOLUMES + 1];

/// False if the program has used up all attributes.
pub fn create() -> bool {
    let text = |name| Known::own(name, ValueType::Str, CONTEXT, &[]);
    let create = || {
        let nanoseconds = [(text("time.unit")?, Datum::Text(b"nsec"))];
        let metrics = |bytes, duration| {
            Some([
                Known::metric(bytes, ValueType::UInt)?,
                Known::own(duration, ValueType::UInt, METRIC, &nanoseconds)?,
            ])
        };
        Some(Names {
            region: text("io.region")?,
            filesystem: text("io.filesystem")?,
            mount_point: text("io.mount.point")?,
            metrics: [
                metrics("io.bytes.read", "io.read.duration.ns")?,
                metrics("io.bytes.written", "io.write.duration.ns")?,
            ],
        })
    };
    NAMES.get_or_init(create).is_some()
}

#[inline]
pub fn get() -> Option<&'static Names> {
    NAMES.get()?.as_ref()
}

/// `io.mount.point`, `io.filesystem` and `io.region`, as far as they are given. It is a path, so its bits tell it from others.
#[inline]
pub fn context(
    thread: &ThreadRegions,
    operation: impl Into<Option<Operation>>,
    volume: Option<Volume>,
) -> Option<Entry> {
    let operation = operation.into();
    let place =
        &CONTEXTS[volume.map_or(MAX_VOLUMES, Volume::index)][operation.map_or(3, |known| known as usize)];
    // SAFETY: the pointer is null or a node's, and those are never freed.
    let known = unsafe { place.load(Acquire).as_ref() };
    known.or_else(|| learn(thread, operation, volume, place)).map(Entry::path)
}

#[cold]
fn learn(
    thread: &ThreadRegions,
    operation: Option<Operation>,
    volume: Option<Volume>,
    place: &AtomicPtr<Node>,
) -> Option<Region> {
    let _discreet = Discreet::begin();
    let names = get()?;
    let mount =
        volume.map(Volume::names).map(|[kind, path]| [(names.mount_point, path), (names.filesystem, kind)]);
    let mut texts =
        mount.into_iter().flatten().chain(operation.map(|known| (names.region, known.name().as_bytes())));
    let child = |parent, (attr, text)| thread.node(parent, thread.entry(attr, Datum::Text(text))?);
    let node = texts.try_fold(Node::root(), child).filter(|node| node.parent().is_some())?;
    place.store(ptr::from_ref(node).cast_mut(), Release);
    Some(node)
}
