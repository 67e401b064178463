//! Attributes and their values.
//!
//! A begin or an end tries ever more general ways. Those after the first are `extern "C"`: as they cannot unwind,
//! the first jumps to them, and saves no register.

use std::ffi::CStr;

use calicore_os::Discreet;
use calicore_profile::{Properties, ValueType};
use calicore_regions::{Attr, Attribute, Datum, Entry, Name, Reach, Region, ThreadRegions, with_thread};

use super::{discreetly, guarded, on_this_thread};

const ITERATION: &[u8] = calicore_regions::ITERATION.as_bytes();

/// Opens a region, or gives another attribute a text.
#[inline(always)]
pub fn begin(attr: Attr, name: impl Name) {
    if with_thread(
        #[inline(always)]
        |thread| {
            move_known::<false>(thread, thread.known_begin(attr, name)?);
            Some(())
        },
    )
    .flatten()
    .is_none()
    {
        begin_slowly(name, attr);
    }
}

/// As [`begin`], and gives a name for the [`end`] that outlasts `name`. It is 0 if no region was opened.
#[inline(always)]
pub fn enter(attr: Attr, name: impl Name) -> u32 {
    #[inline(never)]
    extern "C" fn enter_known(thread: &ThreadRegions, region: Region) -> u32 {
        move_for_two::<false>(thread, region);
        if thread.stacks()[0] == region { region.index() } else { 0 }
    }
    #[inline(never)]
    extern "C" fn slowly(name: impl Name, attr: Attr) -> u32 {
        begin_slowly(name, attr);
        let is_shared = attr.is(Properties::SCOPE_PROCESS);
        let Some(top) = with_thread(|thread| thread.stacks()[usize::from(is_shared)]) else { return 0 };
        // Other threads may have added to the process's stack.
        let mut candidates = top.stack().take(if is_shared { usize::MAX } else { 1 });
        let is_it = |node| name.plainly_names(node) || name.names(node);
        candidates.find(|&node| node.attribute() == attr && is_it(node)).map_or(0, |node| node.index())
    }
    with_thread(
        #[inline(always)]
        |thread| {
            let region = thread.known_begin(attr, name)?;
            Some(if thread.move_quickly(region, false, Reach::One) {
                region.index()
            } else {
                enter_known(thread, region)
            })
        },
    )
    .flatten()
    .unwrap_or_else(|| slowly(name, attr))
}

/// Ends the value `name` of `attr`, or without a name its innermost one.
#[inline(always)]
pub fn end(attr: Attr, name: Option<impl Name>) {
    if with_thread(
        #[inline(always)]
        |thread| {
            move_known::<true>(thread, thread.known_end(attr, name)?);
            Some(())
        },
    )
    .flatten()
    .is_none()
    {
        end_slowly(name, attr);
    }
}

/// The same for an attribute that may count a loop's iterations.
#[inline(always)]
pub fn end_value(attr: Attr) {
    if !attr.is_plain_iteration() {
        end(attr, None::<u32>);
    } else if with_thread(
        #[inline(always)]
        |thread| thread.iterate_quickly(attr, None),
    ) != Some(true)
    {
        end_slowly(None::<u32>, attr);
    }
}

#[inline(always)]
fn move_known<const IS_END: bool>(thread: &ThreadRegions, region: Region) {
    if !thread.move_quickly(region, IS_END, Reach::One) {
        move_for_two::<IS_END>(thread, region);
    }
}

#[inline(never)]
extern "C" fn move_for_two<const IS_END: bool>(thread: &ThreadRegions, region: Region) {
    if !thread.move_quickly(region, IS_END, Reach::Two) {
        move_for_all::<IS_END>(thread, region);
    }
}

#[inline(never)]
extern "C" fn move_for_all<const IS_END: bool>(thread: &ThreadRegions, region: Region) {
    guarded(
        #[inline(always)]
        || thread.move_known(region, IS_END),
    );
}

#[inline(never)]
extern "C" fn begin_slowly(name: impl Name, attr: Attr) {
    on_this_thread(move |thread| thread.begin(attr, name));
}

#[inline(never)]
#[expect(improper_ctypes_definitions, reason = "only Rust calls it")]
extern "C" fn end_slowly<N: Name>(name: Option<N>, attr: Attr) {
    on_this_thread(move |thread| {
        if !thread.iterate_quickly(attr, None) {
            thread.end(attr, name)
        }
    });
}

/// Gives `attr` a further value, until its end.
#[inline(always)]
pub fn begin_value(attr: Attr, value: Datum<'_>) {
    match value {
        Datum::Text(text) => begin(attr, text),
        Datum::Int(number)
            if with_thread(
                #[inline(always)]
                |thread| thread.iterate_quickly(attr, Some(number)),
            ) == Some(true) => {}
        _ => begin_value_slowly(attr, value),
    }
}

#[inline(never)]
fn begin_value_slowly(attr: Attr, value: Datum<'_>) {
    on_this_thread(move |thread| thread.begin_value(attr, value));
}

/// Replaces the innermost value of `attr`.
pub fn set(attr: Attr, value: Datum<'_>) {
    on_this_thread(move |thread| thread.set(attr, value));
}

/// The innermost value of `attr`.
pub fn get(attr: Attr) -> Option<Datum<'static>> {
    on_this_thread(|thread| thread.get(attr))?.map(Entry::datum)
}

/// The name of the innermost open region. Safe in a signal handler.
pub fn current_region() -> Option<&'static CStr> {
    let own = with_thread(|thread| thread.stacks()[0]);
    let stacks = own.into_iter().chain([calicore_regions::process_timeline().current()]);
    stacks.flat_map(|top| top.regions()).next()?.text()
}

/// Every value that holds for the calling thread, innermost first.
pub fn context() -> Vec<(Attr, Datum<'static>)> {
    let _discreet = Discreet::begin();
    let record = on_this_thread(|thread| {
        let mut record = Vec::new();
        thread.describe(None, &mut record);
        record
    });
    pairs(record.unwrap_or_default())
}

/// The values that describe the whole run.
pub fn globals() -> Vec<(Attr, Datum<'static>)> {
    let _discreet = Discreet::begin();
    pairs(calicore_regions::globals())
}

pub(super) fn pairs(record: Vec<Entry>) -> Vec<(Attr, Datum<'static>)> {
    let shown =
        record.into_iter().flat_map(Entry::flattened).filter(|entry| !entry.attr.is(Properties::HIDDEN));
    shown.map(|entry| (entry.attr, entry.datum())).collect()
}

/// The attribute `name`. One that exists keeps its type, properties and metadata. `None` past the limit.
pub fn create_attribute(
    name: &[u8],
    value_type: ValueType,
    properties: u32,
    metadata: &[(Attr, Datum<'_>)],
) -> Option<Attr> {
    cached(b"", name, || Attribute::create(name, value_type, properties, metadata))
}

/// The attribute `name`, if there is one.
pub fn find_attribute(name: &[u8]) -> Option<Attr> {
    cached(b"", name, || Attribute::find(name))
}

/// `iteration#NAME`.
pub fn iteration_attribute(loop_name: &[u8]) -> Option<Attr> {
    cached(ITERATION, loop_name, || make_iteration_attribute(loop_name))
}

fn make_iteration_attribute(loop_name: &[u8]) -> Option<Attr> {
    let class = Attribute::create(b"class.iteration", ValueType::Bool, Properties::SKIP_EVENTS.bits(), &[])?;
    let name = [ITERATION, loop_name].concat();
    Attribute::create(&name, ValueType::Int, Properties::AS_VALUE.bits(), &[(class, Datum::Bool(true))])
}

/// The attribute with this id.
#[inline]
pub fn attribute(id: u64) -> Option<Attr> {
    Attribute::with_id(id)
}

/// Every attribute, in the order of creation.
pub fn attributes() -> Vec<Attr> {
    discreetly(|| Attribute::all().collect()).unwrap_or_default()
}

#[inline]
fn cached(prefix: &[u8], name: &[u8], find: impl Fn() -> Option<Attr> + Copy) -> Option<Attr> {
    on_this_thread(|thread| thread.attribute(prefix, name, find)).unwrap_or_else(|| discreetly(find)?)
}
