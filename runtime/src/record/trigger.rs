//! Which annotations make a record. A name goes through the filters once on each thread.

use calicore_configs::{Channel, Events};
use calicore_os::Discreet;
use calicore_regions::{Attr, Datum, Entry, Region};
use foldhash::HashMap;

use crate::on_request;

#[derive(Default)]
pub struct Trigger {
    /// Whether a text passes the filters, and whether it starts a branch.
    texts: HashMap<Entry, (bool, bool)>,
    in_branch: HashMap<Region, bool>,
    listed: HashMap<Attr, bool>,
    wanted: HashMap<Entry, bool>,
    shown: HashMap<Region, Region>,
}

impl Trigger {
    /// Whether `events` takes every annotation.
    pub fn takes_all(events: &Events) -> bool {
        let Events { attributes, level, include, exclude, branches, info: _ } = events;
        attributes.is_empty() && *level == 0 && include.is_none() && exclude.is_none() && branches.is_none()
    }

    /// Whether a change of `entry` under the two `stacks` concerns the channel.
    #[inline]
    pub fn takes(&mut self, plan: &Channel, entry: Entry, stacks: [Region; 2]) -> bool {
        self.sees(plan, entry)
            && plan
                .events
                .as_ref()
                .is_none_or(|events| Self::takes_all(events) || self.filter(events, entry, stacks))
    }

    /// Not if only other channels have asked for `entry`.
    #[inline]
    pub fn sees(&mut self, plan: &Channel, entry: Entry) -> bool {
        on_request::wants_of(entry.attr).is_none_or(|wants| match entry.attr.is_text() {
            true => remembered(&mut self.wanted, entry, || wants(plan, entry)),
            false => wants(plan, entry),
        })
    }

    /// Takes what only other channels have asked for out of a record that starts with the thread's stack `top`.
    #[inline]
    pub fn hide_foreign(&mut self, plan: &Channel, top: Region, record: &mut Vec<Entry>) {
        if on_request::exist() && record.first() == Some(&Entry::path(top)) {
            match remembered(&mut self.shown, top, || on_request::shown(plan, top)) {
                shown if shown.parent().is_some() => record[0] = Entry::path(shown),
                _ => _ = record.remove(0),
            }
        }
    }

    fn filter(&mut self, events: &Events, entry: Entry, stacks: [Region; 2]) -> bool {
        let is_listed =
            || events.attributes.iter().any(|name| name.as_bytes() == entry.attr.name().to_bytes());
        if entry.attr.level() < events.level
            || !(events.attributes.is_empty() || remembered(&mut self.listed, entry.attr, is_listed))
        {
            return false;
        }
        let (passes, starts_branch) = match entry.attr.is_text() {
            true => remembered(&mut self.texts, entry, || judge(events, entry)),
            false => (true, false),
        };
        let is_in_branch = |top: Region| {
            remembered(&mut self.in_branch, top, || top.stack().any(|node| judge(events, node.entry()).1))
        };
        passes && (events.branches.is_none() || starts_branch || stacks.into_iter().any(is_in_branch))
    }
}

fn judge(events: &Events, entry: Entry) -> (bool, bool) {
    let Datum::Text(name) = entry.datum() else { return (true, false) };
    let [include, exclude, branches] = [&events.include, &events.exclude, &events.branches]
        .map(|filter| Some(filter.as_ref()?.matches(name)));
    (include != Some(false) && exclude != Some(true), branches == Some(true))
}

fn remembered<K: Eq + std::hash::Hash, V: Copy>(
    known: &mut HashMap<K, V>,
    key: K,
    find: impl FnOnce() -> V,
) -> V {
    known.get(&key).copied().unwrap_or_else(|| {
        let _discreet = Discreet::begin();
        *known.entry(key).or_insert_with(find)
    })
}
