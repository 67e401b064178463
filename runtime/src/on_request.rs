//! Annotations that we make ourselves, such as MPI's calls, and that only the channels which ask for them see.
//!
//! They are on the thread's one stack, so they are timed as cheaply as the program's own. The other channels pass over
//! them, and take them out of their paths with [`shown`].

use std::sync::OnceLock;

use calicore_configs::Channel;
use calicore_profile::{Properties, ValueType};
use calicore_regions::{Attr, Attribute, Entry, Node, Region};

/// Whether a channel asks for this value. The answer for one channel and one value never changes.
pub type Wants = fn(&Channel, Entry) -> bool;

/// Filled from the front.
static ALL: [OnceLock<(Attr, Wants)>; 32] = [const { OnceLock::new() }; 32];

/// An attribute of thread scope, apart from one that the program has under this name. It may be asked for again.
pub fn attribute(name: &str, value_type: ValueType, properties: Properties, wants: Wants) -> Option<Attr> {
    let properties = (properties | Properties::SCOPE_THREAD).bits();
    let attr = Attribute::create_unlisted(name.as_bytes(), value_type, properties, &[])?;
    ALL.iter().any(|place| place.get_or_init(|| (attr, wants)).0 == attr).then_some(attr)
}

/// Whether any stack may hold one.
#[inline]
pub fn exist() -> bool {
    ALL[0].get().is_some()
}

/// `None` for the program's own attributes.
#[inline]
pub fn wants_of(attr: Attr) -> Option<Wants> {
    ALL.iter().map_while(OnceLock::get).find(|(known, _)| *known == attr).map(|&(_, wants)| wants)
}

/// The stack `top` without what only other channels than `plan` have asked for.
pub fn shown(plan: &Channel, top: Region) -> Region {
    let is_foreign = |node: &Node| wants_of(node.attribute()).is_some_and(|wants| !wants(plan, node.entry()));
    if exist() { top.omitting(is_foreign) } else { top }
}
