//! Caliper's `ConfigManager`: channels from config strings.

use std::sync::Mutex;

use calicore_configs::{Catalog, ConfigError};
use calicore_os::lock;

use super::{Channel, channel, discreetly, with_room};
use crate::live::Origin;
use crate::process::with_channels;

type Pairs = Vec<(String, String)>;

/// Nothing is read from the environment until [`start`](Self::start). Dropping it deletes its channels, without a flush.
#[derive(Default)]
pub struct Manager(Mutex<State>);

#[derive(Default)]
struct State {
    catalog: Catalog,
    channels: Vec<Channel>,
    /// The last one. It stays.
    error: Option<String>,
}

impl Manager {
    /// One that knows the built-in recipes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the channels of `config`, or else none, and an [`error`](Self::error). With `extras`, options
    /// that no recipe knows go there.
    pub fn add(&self, config: &str, extras: Option<&mut Pairs>) -> bool {
        let Some(channels) = self.create(config, extras) else { return false };
        discreetly(|| lock(&self.0).channels.extend(channels)).is_some()
    }

    /// The same, but the channels are the caller's to start, flush and delete.
    pub fn parse(&self, config: &str) -> Vec<Channel> {
        self.create(config, Some(&mut Vec::new())).unwrap_or_default()
    }

    /// What is wrong with `config`. It changes nothing.
    pub fn check(&self, config: &str, allow_extras: bool) -> Option<String> {
        self.with_state(|state| {
            let plans = state.catalog.clone().parse(config, allow_extras.then_some(&mut Vec::new()));
            plans.err().map(|error| error.to_string())
        })?
    }

    /// The last mistake in a config or a spec.
    pub fn error(&self) -> Option<String> {
        discreetly(|| lock(&self.0).error.clone())?
    }

    /// The same, and forgets it.
    pub fn take_error(&self) -> Option<String> {
        discreetly(|| lock(&self.0).error.take())?
    }

    /// Sets an option for the configs that are added later, in one recipe or in all.
    pub fn set_default(&self, recipe: Option<&str>, key: &str, value: &str) {
        discreetly(|| lock(&self.0).catalog.set_default(recipe, key, value));
    }

    /// Adds options, from JSON.
    pub fn add_option_spec(&self, json: &str) {
        self.attempt(|catalog| catalog.add_option_spec(json));
    }

    /// Adds a recipe, from JSON.
    pub fn add_config_spec(&self, json: &str) {
        self.attempt(|catalog| catalog.add_config_spec(json));
    }

    /// Adds the recipes and options of a JSON file.
    pub fn load(&self, path: &str) {
        self.attempt(|catalog| catalog.load(path.as_ref()));
    }

    /// Starts or resumes its channels.
    pub fn start(&self) {
        let ids = self.ids();
        if !ids.is_empty() {
            channel::start(&ids);
        }
    }

    /// Pauses its channels.
    pub fn stop(&self) {
        let ids = self.ids();
        with_channels(|channels, caller| channels.stop(&ids, caller));
    }

    /// Writes the reports of all that its channels have recorded so far. While MPI runs, all ranks call this.
    pub fn flush(&self) {
        crate::ranks::flush(&self.ids(), false);
    }

    /// Its channels.
    pub fn channels(&self) -> Vec<Channel> {
        discreetly(|| lock(&self.0).channels.clone()).unwrap_or_default()
    }

    /// The names of the recipes that it knows.
    pub fn recipes(&self) -> Vec<String> {
        self.with_state(|state| state.catalog.recipes()).unwrap_or_default()
    }

    /// One line on a recipe.
    pub fn description(&self, name: &str) -> Option<String> {
        self.with_state(|state| state.catalog.description(name))?
    }

    /// That, and its options.
    pub fn documentation(&self, name: &str) -> Option<String> {
        self.with_state(|state| state.catalog.documentation(name))?
    }

    fn ids(&self) -> Vec<u64> {
        self.channels().iter().map(Channel::id).collect()
    }

    fn create(&self, config: &str, extras: Option<&mut Pairs>) -> Option<Vec<Channel>> {
        if config.trim().is_empty() {
            return Some(Vec::new());
        }
        let plans = self.attempt(|catalog| catalog.parse(config, extras))?;
        with_channels(|channels, _| {
            channels
                .create_all(plans, Origin::Manager)
                .into_iter()
                .filter_map(|id| Channel::find(channels, id))
                .collect()
        })
    }

    fn attempt<T>(&self, work: impl FnOnce(&mut Catalog) -> Result<T, ConfigError>) -> Option<T> {
        self.with_state(|state| {
            work(&mut state.catalog).inspect_err(|error| state.error = Some(error.to_string())).ok()
        })?
    }

    fn with_state<T>(&self, work: impl FnOnce(&mut State) -> T) -> Option<T> {
        with_room(|| work(&mut lock(&self.0)))
    }
}

impl Drop for Manager {
    fn drop(&mut self) {
        let ids = self.ids();
        if !ids.is_empty() {
            with_channels(|channels, _| channels.delete(&ids));
        }
    }
}
