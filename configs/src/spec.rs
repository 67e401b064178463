//! Recipes and options as data. The built-in ones are read from TOML, and users' own from JSON.

use std::collections::BTreeMap;

use calicore_sampler::Event;
use calicore_sampler::counters::split_names;
use calicore_sampler::topdown::load_model;
use serde::Deserialize;

use crate::error::suggestion;
use crate::syntax::{Item, Piece};
use crate::{ConfigError, Filter};

pub type Map = BTreeMap<String, String>;

#[derive(Debug, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct Recipe {
    pub name: String,
    pub aliases: Vec<String>,
    pub help: String,
    /// It takes the shared options of these categories, those that it names, and its own.
    pub categories: Vec<String>,
    pub takes: Vec<String>,
    #[serde(rename = "option")]
    pub options: Vec<OptionSpec>,
    pub services: Vec<String>,
    /// Variables.
    pub config: Map,
    /// Templates of variables. One that comes out empty is not set.
    pub derived: Map,
    /// Options that count as given.
    pub defaults: Map,
    /// What templates see for an option that is not given.
    pub presets: Map,
    pub view: ViewKind,
    /// Templates of CalQL, by the names that the view knows.
    pub queries: Map,
    /// For samples: a template that lists what records hold besides regions and metrics.
    pub attributes: String,
    /// For samples: a template that lists names from `queries.toml`.
    pub tables: String,
    /// For samples: whether the output starts with the summary of the run.
    pub header: bool,
    #[serde(skip)]
    pub warnings: Vec<String>,
}

/// What a recipe writes.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum ViewKind {
    /// Whatever its services write.
    #[default]
    Services,
    Query,
    Spot,
    Loops,
    Samples,
    Topdown,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct OptionSpec {
    pub name: String,
    pub help: String,
    #[serde(rename = "type")]
    pub kind: Kind,
    pub range: [u64; 2],
    pub choices: Vec<String>,
    /// What templates see if it is not given.
    pub preset: Option<String>,
    pub category: String,
    pub services: Vec<String>,
    /// Options that it turns on.
    pub inherit: Vec<String>,
    /// Options whose columns are among its own. Its query takes the place of theirs.
    pub covers: Vec<String>,
    /// Variables, with `{}` for the value.
    pub config: Map,
    /// Clauses of CalQL by level, with `{}` for the value, or once for each member of a list.
    pub query: Map,
    /// Attributes that earn a record outside all regions its place in a report. Queries get them as `{outside}`.
    pub outside: Vec<String>,
    /// What calicore would need for it.
    pub lacks: Option<String>,
    #[serde(skip)]
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Flag,
    Integer,
    Seconds,
    /// Seconds, or `false` for 0, or `true` for the preset.
    Interval,
    Percent,
    Choice,
    Event,
    /// A top-down model's name or file.
    Model,
    Text,
    List,
    Filter,
    /// Any value, or none.
    Free,
}

impl Recipe {
    pub fn is_called(&self, name: &str) -> bool {
        self.name == name || self.aliases.iter().any(|alias| alias == name)
    }

    /// Whether it takes this one of the shared options.
    pub fn admits(&self, option: &OptionSpec) -> bool {
        self.categories.contains(&option.category)
            || self.takes.contains(&option.name)
            || option.name == "checkpoint"
    }
}

impl OptionSpec {
    pub fn is_list(&self) -> bool {
        matches!(self.kind, Kind::List | Kind::Filter)
    }

    /// The value of `item` as the user spelled it.
    pub fn spelling(&self, item: &Item) -> Option<String> {
        if !self.is_list() {
            return item.text();
        }
        let (list, first) = (item.list()?, item.value.as_ref()?);
        // In `"f(int)",g`, the quotes belong to the name.
        let is_name = self.kind == Kind::Filter
            && !item.more.is_empty()
            && first.is_quoted()
            && Filter::parse(&first.pattern()).is_err();
        Some(if is_name { item.list_from(first.raw().to_owned()) } else { list })
    }

    /// The members of a list, without their quotes. A perf event keeps the commas between its slashes.
    pub fn members(&self, list: &str) -> Result<Vec<String>, ConfigError> {
        if self.config.contains_key("CALICORE_COUNTERS") {
            return Ok(split_names(&list.replace('"', "")));
        }
        Ok(Piece::new(list).split()?.iter().map(Piece::text).collect())
    }

    /// Whether a checked value turns it on. One without a type is a flag unless it uses its value.
    pub fn is_on(&self, value: &str) -> bool {
        let uses_value = || self.config.values().chain(self.query.values()).any(|text| text.contains("{}"));
        match self.kind {
            Kind::Flag => value == "true",
            Kind::Free => truth(value) != Some(false) || uses_value(),
            _ => true,
        }
    }

    /// Checks the value of `item`, and gives it in its plainest spelling.
    pub fn check(&self, item: &Item) -> Result<String, ConfigError> {
        let (text, place) = match (self.spelling(item), &item.value) {
            (None, _) if matches!(self.kind, Kind::Flag | Kind::Free) => return Ok("true".to_owned()),
            (Some(text), Some(place)) if !text.is_empty() => (text, place),
            _ => {
                let help = format!("write {}={}", self.name, self.placeholder());
                return Err(item.place.error(format!("`{}` needs a value", self.name), help));
            }
        };
        let number = |text: &str, low: f64, high: f64| {
            text.trim().parse::<f64>().ok().filter(|number| (low..=high).contains(number)).map(f64::abs)
        };
        let (lower, [low, high]) = (text.to_lowercase(), self.range);
        let checked = match self.kind {
            Kind::Flag => truth(&text).map(|on| on.to_string()).ok_or("write true or false".to_owned()),
            Kind::Integer => number(&text, low as f64, high as f64)
                .filter(|number| number.fract() == 0.0)
                .map(|number| number.to_string())
                .ok_or(format!("write a whole number from {low} to {high}")),
            Kind::Seconds => number(&text, 0.0, 1e9)
                .map(|number| number.to_string())
                .ok_or("write a number of seconds, such as 0.5".to_owned()),
            Kind::Interval => number(&text, 0.0, 1e9)
                .or((truth(&text) == Some(false)).then_some(0.0))
                .map(|number| number.to_string())
                .or(self.preset.clone().filter(|_| truth(&text) == Some(true)))
                .ok_or("write a number of seconds, or false".to_owned()),
            Kind::Percent => number(text.trim_end_matches('%'), 0.0, 100.0)
                .map(|number| number.to_string())
                .ok_or("write a number from 0 to 100".to_owned()),
            Kind::Choice if self.choices.contains(&lower) => Ok(lower),
            Kind::Choice => {
                Err(suggestion(&text, "the choices are", self.choices.iter().map(String::as_str)))
            }
            // Which presets there are depends on the machine, so `Choice` only warns.
            Kind::Event if is_preset(&text) => return Ok(text),
            Kind::Event => {
                return Event::parse(&text)
                    .map(|_| text)
                    .map_err(|error| place.error(error.cause, error.help));
            }
            Kind::Model => {
                return load_model(&text).map(|_| text).map_err(|error| {
                    let (cause, help) =
                        error.rsplit_once("\nhelp: ").unwrap_or((&error, "see docs/topdown.md"));
                    ConfigError::unplaced(cause, help)
                });
            }
            Kind::Filter => return Filter::parse(&text).map(|_| text),
            Kind::Text | Kind::List | Kind::Free => return Ok(text),
        };
        let cause = format!("`{}` is no value for `{}`", text.escape_debug(), self.name);
        checked.map_err(|help| place.error(cause, help))
    }

    pub fn placeholder(&self) -> String {
        match self.kind {
            Kind::Flag => "true|false",
            Kind::Integer => "N",
            Kind::Seconds => "SECONDS",
            Kind::Interval => "SECONDS|false",
            Kind::Percent => "PERCENT",
            Kind::Choice => return self.choices.join("|"),
            Kind::Event => "NAME",
            Kind::Model => "NAME|FILE",
            Kind::Text | Kind::Free => "TEXT",
            Kind::List => "A,B,...",
            Kind::Filter => "PATTERN,...",
        }
        .to_owned()
    }
}

/// Whether `event` is spelled like one of PAPI's presets.
pub fn is_preset(event: &str) -> bool {
    event.get(..5).is_some_and(|start| start.eq_ignore_ascii_case("PAPI_"))
}

pub fn truth(text: &str) -> Option<bool> {
    match text.trim().to_lowercase().as_str() {
        "true" | "t" | "yes" | "on" => Some(true),
        "false" | "f" | "no" | "off" => Some(false),
        other => other.parse::<u64>().ok().map(|number| number != 0),
    }
}
