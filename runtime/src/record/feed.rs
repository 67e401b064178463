//! The channels, as the program's threads see them.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use calicore_configs::Channel;
use calicore_os::lock;
use calicore_regions::{alert_threads, clock};
use calicore_sampler::counters::Source;

use super::loops::SharedLoop;
use super::validator::Validator;
use super::{Needs, Pool};
use crate::counting::Counting;

/// A source that the program has added: its name, and its running total on the calling thread.
pub type UserSource = (String, Arc<dyn Fn() -> f64 + Send + Sync>);

pub static PUBLISHED: Mutex<Published> = Mutex::new(Published { feeds: Vec::new(), sources: Vec::new() });
/// Counts the changes of [`PUBLISHED`].
pub(super) static VERSION: AtomicU64 = AtomicU64::new(0);

#[derive(Clone)]
pub struct Published {
    pub feeds: Vec<Feed>,
    pub sources: Vec<UserSource>,
}

/// What stays the same for the life of a channel.
pub struct Spec {
    pub id: u64,
    pub plan: Channel,
    pub counters: Vec<Arc<dyn Source>>,
    pub counting: Counting,
    /// The channel that gathers the profile for [`Channel::timeseries`].
    pub series: Option<u64>,
    pub needs: Option<Needs>,
    pub born_ticks: u64,
    pub validator: Validator,
    pub(super) shared_loop: SharedLoop,
}

impl Spec {
    pub fn new(
        id: u64,
        plan: Channel,
        counters: Vec<Arc<dyn Source>>,
        counting: Counting,
        series: Option<u64>,
        needs: Option<Needs>,
    ) -> Self {
        let (validator, shared_loop) = Default::default();
        Self {
            id,
            plan,
            counters,
            counting,
            series,
            needs,
            born_ticks: clock::ticks(),
            validator,
            shared_loop,
        }
    }
}

/// One channel at one time.
#[derive(Clone)]
pub struct Feed {
    pub spec: Arc<Spec>,
    /// A clear replaces it.
    pub pool: Arc<Pool>,
    /// The ticks at which it was started; `None` while it is stopped.
    pub started: Option<u64>,
}

impl Feed {
    /// No record of the pool reaches back further than this.
    pub fn since_ticks(&self) -> Option<u64> {
        self.started.map(|started| started.max(self.pool.born_ticks))
    }
}

/// Changes what is published. Each thread follows at its next annotation.
pub fn publish<T>(change: impl FnOnce(&mut Published) -> T) -> T {
    let result = {
        let mut published = lock(&PUBLISHED);
        VERSION.fetch_add(1, Ordering::SeqCst);
        change(&mut published)
    };
    alert_threads();
    result
}
