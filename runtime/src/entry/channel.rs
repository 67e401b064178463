//! Channels that the program makes and controls.

use std::sync::Arc;

use calicore_configs::Variables;
use calicore_os::Discreet;
use calicore_query::Query;
use calicore_regions::{Attr, Datum, Entry, ThreadRegions};

use super::annotations::pairs;
use super::{complain, discreetly, init, on_this_thread, with_room};
use crate::channels::Channels;
use crate::live::{Live, Origin};
use crate::log::say;
use crate::process::with_channels;
use crate::{ranks, record};

/// Names one channel. Once that is deleted, calls do nothing.
#[derive(Clone, Debug)]
pub struct Channel {
    id: u64,
    name: Arc<str>,
}

/// Makes a stopped channel from variables such as `CALI_SERVICES_ENABLE`. It lives until it is deleted.
pub fn create_channel(
    name: &str,
    variables: Vec<(String, String)>,
    reads_environment: bool,
) -> Option<Channel> {
    init();
    let plan = with_room(|| {
        let mut variables = Variables::of(variables);
        variables.allow_environment(reads_environment);
        variables.load().iter().for_each(|message| say(message));
        let plan = calicore_configs::Channel::from_variables(name, &variables);
        let plan = plan.inspect_err(|error| say(&format!("the channel {name:?} measures nothing: {error}")));
        plan.ok()
            .flatten()
            .unwrap_or(calicore_configs::Channel { name: name.to_owned(), ..Default::default() })
    })?;
    with_channels(|channels, _| Channel::create(channels, plan, Origin::Program))
}

/// The channel with this id, if it exists.
pub fn channel(id: u64) -> Option<Channel> {
    with_channels(|channels, _| Channel::find(channels, id))?
}

/// All channels, in the order of creation.
pub fn channels() -> Vec<Channel> {
    init();
    let all = |channels: &mut Channels| {
        channels.ids(|_| true).into_iter().filter_map(|id| Channel::find(channels, id)).collect()
    };
    with_channels(|channels, _| all(channels)).unwrap_or_default()
}

/// Writes the reports that `CALI_SERVICES_ENABLE` and `CALI_CONFIG` ask for.
pub fn flush(clear: bool) {
    init();
    ranks::flush(&ids(|live| matches!(live.origin, Origin::Config | Origin::Services)), clear);
}

/// Writes the reports that would be written at exit, and deletes all channels.
pub fn finalize() {
    init();
    ranks::flush(&ids(|live| live.is_due_at_exit() || live.is_flushed_at_finalize()), false);
    with_channels(|channels, _| channels.delete(&channels.ids(|_| true)));
}

fn ids(chosen: impl Fn(&Live) -> bool) -> Vec<u64> {
    with_channels(|channels, _| channels.ids(chosen)).unwrap_or_default()
}

/// Makes a record with `info` in it, in the channel with this id or in all, if they are active. False if there is none.
pub fn push_snapshot<'a>(channel: Option<u64>, info: impl Iterator<Item = (Attr, Datum<'a>)>) -> bool {
    let push = |thread: &ThreadRegions| {
        record::push(thread, channel, info.filter_map(|(attr, value)| thread.entry(attr, value)))
    };
    on_this_thread(push) == Some(true)
}

/// The context and the measurements of a record that `channel` does not keep.
pub fn pull_snapshot(channel: &Channel) -> Vec<(Attr, Datum<'static>)> {
    let _discreet = Discreet::begin();
    pairs(on_this_thread(|thread| record::pull(thread, channel.id)).flatten().unwrap_or_default())
}

/// Starts several at one moment.
pub(super) fn start(ids: &[u64]) {
    init();
    with_channels(|channels, _| channels.start(ids));
    on_this_thread(record::follow);
}

impl Channel {
    fn create(channels: &mut Channels, plan: calicore_configs::Channel, origin: Origin) -> Self {
        Self { name: plan.name.as_str().into(), id: channels.create(plan, origin) }
    }

    pub(super) fn find(channels: &mut Channels, id: u64) -> Option<Self> {
        Some(Self { id, name: channels.get(id)?.plan().name.as_str().into() })
    }

    /// Ids are never used again.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The recipe's name, or the one that it was created with.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Starts or resumes recording.
    pub fn start(&self) {
        start(&[self.id]);
    }

    /// Pauses recording.
    pub fn stop(&self) {
        with_channels(|channels, caller| channels.stop(&[self.id], caller));
    }

    /// Whether it is recording.
    pub fn is_active(&self) -> bool {
        with_channels(|channels, _| channels.get(self.id).is_some_and(|live| live.feed.started.is_some()))
            == Some(true)
    }

    /// Writes its reports, and with `clear` forgets what they show.
    pub fn flush(&self, clear: bool) {
        ranks::flush(&[self.id], clear);
    }

    /// Forgets what it has recorded.
    pub fn clear(&self) {
        with_channels(|channels, _| channels.clear(&[self.id]));
    }

    /// Ends it, without a flush.
    pub fn delete(&self) {
        with_channels(|channels, _| channels.delete(&[self.id]));
    }

    /// Sets a value that describes this channel's run.
    pub fn set_global(&self, attr: Attr, value: Datum<'_>) {
        let Some(entry) = on_this_thread(|thread| thread.entry(attr, value)).flatten() else { return };
        with_channels(|channels, _| {
            let globals = &mut channels.get(self.id)?.globals;
            globals.retain(|old| old.attr != attr);
            globals.push(entry);
            Some(())
        });
    }

    /// What [`set_global`](Self::set_global) has set.
    pub fn get(&self, attr: Attr) -> Option<Datum<'static>> {
        let find = |channels: &mut Channels| {
            channels.get(self.id)?.globals.iter().find(|entry| entry.attr == attr).copied()
        };
        with_channels(|channels, _| find(channels))?.map(Entry::datum)
    }

    /// The answer to a CalQL query over its records. `None`, and a message, for an invalid one.
    pub fn query(&self, calql: &str, clear: bool) -> Option<Vec<u8>> {
        let query =
            discreetly(|| Query::parse(calql).inspect_err(|error| complain(&error.to_string())).ok())??;
        let answer = move |dump: crate::dump::Dump| {
            let mut bytes = Vec::new();
            dump.answer(&query, &mut bytes).inspect_err(|error| say(&error.to_string())).ok().map(|_| bytes)
        };
        with_channels(|channels, caller| channels.read(self.id, caller, clear, answer))??
    }
}
