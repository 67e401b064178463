//! Caliper's variables. The first of these that has one gives its value: what the program sets, the
//! environment, the chosen profiles, the default profile, what the program presets.

use std::collections::{BTreeMap, BTreeSet};
use std::{env, fmt};

use calicore_regions::Scope;

use crate::error::suggestion;
use crate::profiles::{self, Loaded};
use crate::{Output, list};

const SCOPE: &str = "CALI_CALIPER_ATTRIBUTE_DEFAULT_SCOPE";
const PROPERTIES: &str = "CALI_CALIPER_ATTRIBUTE_PROPERTIES";
const VERBOSITY: &str = "CALI_LOG_VERBOSITY";
/// It holds for the whole process, so a recipe's channel takes it from the environment too.
pub(crate) const EXACT_PEAKS: &str = "CALICORE_SYSALLOC_EXACT";

/// The bits of `cali_attr_properties`, but for the levels.
const PROPERTY_BITS: [(&str, u32); 12] = [
    ("default", 0),
    ("asvalue", 1),
    ("nomerge", 2),
    ("process_scope", 12),
    ("thread_scope", 20),
    ("task_scope", 24),
    ("skip_events", 64),
    ("hidden", 128),
    ("nested", 256),
    ("global", 512),
    ("unaligned", 1024),
    ("aggregatable", 2048),
];

/// The variables of a process, or of one channel.
#[derive(Clone, Debug)]
pub struct Variables {
    set: BTreeMap<String, String>,
    preset: BTreeMap<String, String>,
    pub(crate) loaded: Loaded,
    reads_environment: bool,
    is_of_process: bool,
}

/// Where a variable's value is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin<'a> {
    /// `cali_config_set`.
    Set,
    /// The environment.
    Environment,
    /// The profile of this name.
    Profile(&'a str),
    /// `cali_config_preset`.
    Preset,
}

impl fmt::Display for Origin<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Set => out.write_str("set by the program"),
            Self::Environment => out.write_str("environment"),
            Self::Profile(name) => write!(out, "profile {name}"),
            Self::Preset => out.write_str("preset by the program"),
        }
    }
}

impl Default for Variables {
    fn default() -> Self {
        Self::new()
    }
}

impl Variables {
    /// Those of the process: the environment and, after [`load`](Self::load), the config files.
    pub const fn new() -> Self {
        Self {
            set: BTreeMap::new(),
            preset: BTreeMap::new(),
            loaded: Loaded::new(),
            reads_environment: true,
            is_of_process: true,
        }
    }

    /// Only these. The environment and `caliper.config` count once the environment is allowed.
    pub fn of(pairs: impl IntoIterator<Item = (String, String)>) -> Self {
        Self {
            set: pairs.into_iter().collect(),
            reads_environment: false,
            is_of_process: false,
            ..Self::new()
        }
    }

    /// Gives a value that overrides all others.
    pub fn set(&mut self, name: &str, value: &str) {
        self.set.insert(name.to_owned(), value.to_owned());
    }

    /// Gives a value that all others override.
    pub fn preset(&mut self, name: &str, value: &str) {
        self.preset.insert(name.to_owned(), value.to_owned());
    }

    /// Whether the environment counts.
    pub fn allow_environment(&mut self, allow: bool) {
        self.reads_environment = allow;
    }

    /// Reads `caliper.config` or `CALI_CONFIG_FILE` anew, and applies `CALI_CONFIG_PROFILE`.
    /// Returns what is wrong with them, and with the verbosity.
    pub fn load(&mut self) -> Vec<String> {
        let mut messages = Vec::new();
        let default_file = (self.is_of_process || self.reads_environment).then_some("caliper.config");
        profiles::load(self, default_file, &mut messages);
        messages.extend(self.verbosity().err());
        messages
    }

    /// The config files that were read.
    pub fn files(&self) -> &[String] {
        &self.loaded.files
    }

    /// The profiles in force besides `default`; a later one wins.
    pub fn profiles(&self) -> &[String] {
        &self.loaded.profiles
    }

    /// The value in force.
    pub fn get(&self, name: &str) -> Option<String> {
        self.find(name).map(|(value, _)| value)
    }

    /// Each variable that has a value, by name.
    pub fn in_force(&self) -> Vec<(String, String, Origin<'_>)> {
        let environment = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        let given = self.set.keys().chain(self.preset.keys()).chain(self.loaded.values.keys()).cloned();
        let is_ours = |name: &String| {
            name.starts_with("CALI_") || ["CALICORE_SOURCES", "CALICORE_CHECKPOINT"].contains(&name.as_str())
        };
        let names: BTreeSet<_> = environment.chain(given).filter(is_ours).collect();
        let entry = |name: String| self.find(&name).map(|(value, origin)| (name, value, origin));
        names.into_iter().filter_map(entry).collect()
    }

    fn find(&self, name: &str) -> Option<(String, Origin<'_>)> {
        let given = |values: &BTreeMap<_, String>, origin| Some((values.get(name)?.clone(), origin));
        let environment = || {
            let value = (self.reads_environment || name == EXACT_PEAKS).then(|| env::var_os(name))??;
            Some((value.to_string_lossy().into_owned(), Origin::Environment))
        };
        let profile =
            || self.loaded.values.get(name).map(|(value, from)| (value.clone(), Origin::Profile(from)));
        given(&self.set, Origin::Set)
            .or_else(environment)
            .or_else(profile)
            .or_else(|| given(&self.preset, Origin::Preset))
    }

    /// The value without white space around it, unless that leaves nothing.
    pub(crate) fn text(&self, name: &str) -> Option<String> {
        self.get(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    /// The scope of regions, or a message with a remedy.
    pub fn scope(&self) -> Result<Scope, String> {
        let value = self.text(SCOPE).unwrap_or_default();
        match value.to_lowercase().as_str() {
            "" | "thread" => Ok(Scope::Thread),
            "process" => Ok(Scope::Process),
            _ => Err(invalid(SCOPE, &value, "thread", "set it to thread or process")),
        }
    }

    /// The properties that replace those which the program gives to the attributes of these names.
    pub fn attribute_properties(&self) -> Result<Vec<(String, u32)>, String> {
        let value = self.text(PROPERTIES).unwrap_or_default();
        let fault = |help: &str| invalid(PROPERTIES, &value, "", help);
        let mut attributes: Vec<(String, u32)> = Vec::new();
        for item in list::split(&value, ",") {
            let (name, properties) = item.split_once('=').unwrap_or(("", &item));
            if !name.is_empty() {
                attributes.push((name.trim().to_owned(), 0));
            }
            // An item without a name goes on with the attribute before it.
            let (_, bits) = attributes.last_mut().ok_or_else(|| {
                fault("write ATTRIBUTE=PROPERTY:PROPERTY, such as region=nested:process_scope")
            })?;
            for property in list::split(properties, ":| ") {
                *bits |= property_bits(&property.to_lowercase()).map_err(|help| fault(&help))?;
            }
        }
        Ok(attributes)
    }

    /// The verbosity, and where the log goes if `CALI_LOG_LOGFILE` says.
    pub fn log(&self) -> (u8, Option<Output>) {
        let file = self.text("CALI_LOG_LOGFILE");
        let file = file.as_deref().map(|name| output(if name == "none" { "/dev/null" } else { name }));
        (self.verbosity().unwrap_or(0), file)
    }

    fn verbosity(&self) -> Result<u8, String> {
        let Some(value) = self.text(VERBOSITY) else { return Ok(0) };
        let level =
            value.parse::<u64>().map_err(|_| invalid(VERBOSITY, &value, "0", "set it to 0, 1 or 2"))?;
        Ok(level.try_into().unwrap_or(u8::MAX))
    }
}

fn property_bits(name: &str) -> Result<u32, String> {
    let level =
        name.strip_prefix("level_").and_then(|level| level.parse::<u32>().ok()).filter(|&level| level < 8);
    let flag = PROPERTY_BITS.iter().find(|(known, _)| *known == name).map(|&(_, bits)| bits);
    flag.or(level.map(|level| level << 16)).ok_or_else(|| {
        let known = PROPERTY_BITS.iter().map(|&(known, _)| known).chain(["level_0 to level_7"]);
        format!("`{}` is no property; {}", name.escape_debug(), suggestion(name, "they are", known))
    })
}

/// A stream or a file, by name.
pub(crate) fn output(name: &str) -> Output {
    match name {
        "stdout" => Output::Stdout,
        "stderr" => Output::Stderr,
        _ => Output::File(name.into()),
    }
}

/// Whether a file of this name is an HTML page.
pub(crate) fn is_page(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, extension)| extension.eq_ignore_ascii_case("html"))
}

/// The message for a bad value. Scripts look for its first words, which are Caliper's.
pub(crate) fn invalid(name: &str, value: &str, default: &str, help: &str) -> String {
    let outcome = if default.is_empty() { "it is left out".to_owned() } else { format!("using {default}") };
    format!("Invalid value {value:?} for {name}; {outcome}\nhelp: {help}")
}
