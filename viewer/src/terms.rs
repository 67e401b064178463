//! The names in our profiles that both a run and its reports rely on.

use calicore_profile::{Context, Properties, Record};

/// The global with the host's name.
pub const HOST: &str = "calicore.host";
/// The functions of a sample's stack.
pub const CALLPATH: &str = "source.function#callpath.address";
/// The function that a sample fell in.
pub const FUNCTION: &str = "source.function#cali.sampler.pc";
/// In place of a function, for the time that a thread was blocked.
pub const WAITING: &str = "(waiting)";
/// In place of a region, for what lies outside them all.
pub const NO_REGION: &str = "(no region)";

/// The rank that a profile is from.
pub fn rank_of(context: &Context) -> Option<u32> {
    context.global("calicore.rank")?.as_integer()?.try_into().ok()
}

/// The regions of a record, outermost first.
pub(crate) fn regions_of(context: &Context, record: Record<'_>) -> Vec<String> {
    let regions = record.pairs(context).filter(|(attr, _)| context.attr(*attr).is(Properties::NESTED));
    let mut path: Vec<_> = regions.map(|(_, name)| name.to_string()).collect();
    path.reverse();
    path
}
