//! The service `kokkoslookup`: Kokkos's deep copies and views.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use calicore_configs::Channel;
use calicore_os::Discreet;
use calicore_profile::ValueType;
use calicore_regions::{Attr, Datum, Entry};

use crate::entry::on_this_thread;
use crate::record::{self, CONTEXT, Known, METRIC, VALUE};
use crate::systems::memory::{self, Tracked};

/// Whether a running channel has the service.
static IS_WANTED: AtomicBool = AtomicBool::new(false);
static ATTRIBUTES: OnceLock<Option<Attributes>> = OnceLock::new();

struct Attributes {
    space: Attr,
    to: Attr,
    from: Attr,
    size: Attr,
}

impl Attributes {
    fn new() -> Option<Self> {
        let class = [(Known::own("class.memoryaddress", ValueType::Bool, CONTEXT, &[])?, Datum::Bool(true))];
        Some(Self {
            space: Known::own("kokkos.space", ValueType::Str, CONTEXT, &[])?,
            to: Known::own("kokkos.dst.addr", ValueType::Addr, VALUE, &class)?,
            from: Known::own("kokkos.src.addr", ValueType::Addr, VALUE, &class)?,
            size: Known::own("kokkos.size", ValueType::UInt, METRIC, &[])?,
        })
    }

    fn if_wanted() -> Option<&'static Self> {
        ATTRIBUTES.get()?.as_ref().filter(|_| IS_WANTED.load(Relaxed))
    }
}

pub(super) fn follow(is_wanted: bool) {
    if is_wanted {
        ATTRIBUTES.get_or_init(Attributes::new);
    }
    IS_WANTED.store(is_wanted, Relaxed);
}

fn wants(channel: &Channel) -> bool {
    channel.systems.kokkos.as_ref().is_some_and(|plan| plan.data)
}

/// A deep copy begins.
pub fn copy(to: usize, from: usize, bytes: u64) {
    let Some(attributes) = Attributes::if_wanted() else { return };
    let info = [(attributes.to, to as u64), (attributes.from, from as u64), (attributes.size, bytes)];
    on_this_thread(|thread| {
        record::push_wanted(thread, wants, &info.map(|(attr, bits)| Entry { attr, bits }))
    });
}

/// A view has got its memory.
pub fn allocate(space: &[u8], label: &[u8], address: usize, bytes: u64) {
    let Some(attributes) = Attributes::if_wanted() else { return };
    let _discreet = Discreet::begin();
    let mut channels = Vec::new();
    on_this_thread(|thread| record::contexts(thread, wants, |id, _| channels.push(id)));
    let bytes = bytes.min(isize::MAX as u64) as usize;
    for channel in channels.into_iter().map(Some) {
        let view = Tracked { channel, address, bytes, element_bytes: 1, label };
        memory::track(&view, std::iter::once((attributes.space, Datum::Text(space))));
    }
}

/// That is freed.
pub fn deallocate(address: usize) {
    // Also after the channel's stop.
    if ATTRIBUTES.get().is_some() {
        memory::untrack(None, address);
    }
}
