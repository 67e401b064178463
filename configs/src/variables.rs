//! Caliper's variables. What the program sets beats the environment, which beats what it presets.

use std::collections::BTreeMap;
use std::env;

use calicore_regions::Scope;

const SCOPE: &str = "CALI_CALIPER_ATTRIBUTE_DEFAULT_SCOPE";

/// The variables that the program gave through `cali_config_set` and `cali_config_preset`.
#[derive(Debug, Default)]
pub struct Variables {
    set: BTreeMap<String, String>,
    preset: BTreeMap<String, String>,
}

impl Variables {
    /// None yet.
    pub const fn new() -> Self {
        Self { set: BTreeMap::new(), preset: BTreeMap::new() }
    }

    /// Gives a value that overrides the environment.
    pub fn set(&mut self, name: &str, value: &str) {
        self.set.insert(name.to_owned(), value.to_owned());
    }

    /// Gives a value that the environment overrides.
    pub fn preset(&mut self, name: &str, value: &str) {
        self.preset.insert(name.to_owned(), value.to_owned());
    }

    /// The value in force.
    pub fn get(&self, name: &str) -> Option<String> {
        let from_environment = || Some(env::var_os(name)?.to_string_lossy().into_owned());
        self.set.get(name).cloned().or_else(from_environment).or_else(|| self.preset.get(name).cloned())
    }

    /// The scope of regions, or a message with a remedy.
    pub fn scope(&self) -> Result<Scope, String> {
        match self.get(SCOPE).unwrap_or_default().trim().to_lowercase().as_str() {
            "" | "thread" => Ok(Scope::Thread),
            "process" => Ok(Scope::Process),
            other => {
                Err(format!("{SCOPE} is {other:?}, which is no scope\nhelp: set it to thread or process"))
            }
        }
    }
}
