//! The one sampler of a process, shared by the channels that are active and want samples.
//!
//! Whenever those change, and at a flush, the sampler is finished and started anew. Each channel
//! adds up the stretches during which it was active.

use std::sync::Arc;

use calicore_sampler::counters::Claimant;
use calicore_sampler::{Layout, Recording, Sampler, Settings, Unit};

use crate::counting::has_report;
use crate::entry::report_fault;
use crate::live::Live;

pub struct Sampling {
    sampler: Sampler,
    channels: Vec<u64>,
}

impl Sampling {
    /// Starts for those of `channels` that want it. What is not as they asked goes to their warnings.
    pub fn start(channels: &mut [Live], is_forked: bool) -> Option<Self> {
        let wants = |live: &&mut Live| live.feed.started.is_some() && live.plan().sampling.is_some();
        let has_topdown = channels.iter().any(|live| !live.feed.spec.counting.probed.is_empty());
        let mut served: Vec<_> = channels.iter_mut().filter(wants).collect();
        // A top-down report takes whatever samples come, so long as its groups are read.
        served.sort_by_key(|live| has_report(live.plan()));
        let wishes: Vec<Settings> =
            served.iter().filter_map(|live| Some(live.plan().sampling.clone()?.settings)).collect();
        let mut settings = Settings {
            callpath: wishes.iter().any(|wish| wish.callpath),
            split: wishes.iter().find_map(|wish| wish.split),
            ..wishes.first()?.clone()
        };
        let name = served[0].plan().name.clone();
        for (live, _) in served.iter_mut().zip(&wishes).filter(|(live, wish)| {
            let served = Settings {
                callpath: wish.callpath,
                split: wish.split.and(settings.split),
                ..settings.clone()
            };
            if has_report(live.plan()) { wish.split != served.split } else { **wish != served }
        }) {
            live.warnings.push(format!(
                "{} is sampled as {name} asks, since they share one sampler\nhelp: give both the same sample.* options",
                live.plan().name
            ));
        }
        settings.groups_yield = wishes.iter().all(|wish| wish.groups.is_empty() || wish.groups_yield);
        for group in wishes.into_iter().flat_map(|wish| wish.groups) {
            if !settings.groups.contains(&group) {
                settings.groups.push(group);
            }
        }
        let earlier = served.iter().find_map(|live| live.recording.as_ref());
        settings.shares_counters = match earlier.filter(|_| settings.event.is_none()) {
            // The stretches of one recording have one unit.
            Some(earlier) => earlier.method.unit == Unit::Nanoseconds,
            // That service counts the event that it samples.
            None if served[0].plan().sampling.as_ref().is_some_and(|sampling| sampling.libpfm) => has_topdown,
            None => Claimant::Groups.is_present() || Claimant::Papi.is_present(),
        };
        if is_forked {
            // Most children soon call exec, and the parent holds the user's share of locked memory.
            settings.layout.get_or_insert(Layout::Thread);
        }
        match Sampler::start(&settings) {
            Ok(mut sampler) => {
                served[0].warnings.append(&mut sampler.warnings);
                Some(Self { sampler, channels: served.iter().map(|live| live.id()).collect() })
            }
            Err(error) => {
                served[0].warnings.push(error.with_outcome("the program runs unprofiled"));
                None
            }
        }
    }

    /// The samples so far, while sampling goes on.
    pub fn peek(&self) -> Option<Stretch> {
        Some(Stretch { channels: self.channels.clone(), recording: Some(Arc::new(self.sampler.peek()?)) })
    }

    pub fn mark_end(&self) {
        self.sampler.mark_end();
    }

    /// Stops, and gives `work` the channels that were served and their samples, on one of our threads.
    pub fn finish<T: Send + 'static>(self, work: impl FnOnce(Stretch) -> T + Send + 'static) -> Option<T> {
        let channels = self.channels;
        self.sampler.finish(move |recording| {
            if recording.is_none() {
                report_fault("the samples are lost");
            }
            work(Stretch { channels, recording: recording.map(Arc::new) })
        })
    }
}

/// The samples between a start and a finish.
pub struct Stretch {
    channels: Vec<u64>,
    recording: Option<Arc<Recording>>,
}

impl Stretch {
    /// Adds them to the `earlier` ones of `channel`, if it was served.
    pub fn add_to(&self, channel: u64, earlier: &mut Option<Arc<Recording>>) {
        match (self.recording.as_ref().filter(|_| self.channels.contains(&channel)), earlier) {
            (None, _) => {}
            (Some(later), Some(earlier)) => Arc::make_mut(earlier).append(later),
            (Some(later), earlier) => *earlier = Some(Arc::clone(later)),
        }
    }
}
