//! The built-in recipes and their options, read from `recipes/` on first use.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::LazyLock;

use calicore_sampler::Event;
use serde::Deserialize;

use crate::error::{Mistake, suggestion};
use crate::syntax::Item;

const RECIPES: [&str; 3] = [
    include_str!("../recipes/callpath-sample-report.toml"),
    include_str!("../recipes/sample-report.toml"),
    include_str!("../recipes/sample-profile.toml"),
];

pub static CATALOG: LazyLock<Catalog> = LazyLock::new(|| {
    fn read<T: for<'a> Deserialize<'a>>(text: &str) -> T {
        toml::from_str(text).expect("the tests read every built-in recipe")
    }
    let mut options: BTreeMap<String, Vec<OptionSpec>> = read(include_str!("../recipes/options.toml"));
    Catalog {
        options: options.remove("option").unwrap_or_default(),
        recipes: RECIPES.map(read).into(),
        queries: read(include_str!("../recipes/queries.toml")),
    }
});

pub struct Catalog {
    pub options: Vec<OptionSpec>,
    pub recipes: Vec<Recipe>,
    /// Templates of CalQL, by name.
    pub queries: BTreeMap<String, String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    pub name: String,
    #[serde(default)]
    aliases: Vec<String>,
    help: String,
    pub options: Vec<String>,
    defaults: BTreeMap<String, String>,
    /// A template that lists what records hold besides regions and metrics.
    pub attributes: String,
    /// Whether the output starts with the summary of the run.
    #[serde(default)]
    pub header: bool,
    /// A template that lists query names.
    pub queries: String,
}

#[derive(Deserialize)]
pub struct OptionSpec {
    pub name: String,
    help: String,
    default: Option<String>,
    #[serde(flatten)]
    kind: Kind,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Kind {
    Flag,
    Integer { range: [u64; 2] },
    Percent,
    Choice { choices: Vec<String> },
    Event,
    Text,
}

impl Catalog {
    pub fn recipe(&self, name: &str) -> Option<&Recipe> {
        self.recipes
            .iter()
            .find(|recipe| recipe.name == name || recipe.aliases.iter().any(|alias| alias == name))
    }

    pub fn option(&self, name: &str) -> Option<&OptionSpec> {
        self.options.iter().find(|option| option.name == name)
    }
}

impl Recipe {
    pub fn takes(&self, option: &str) -> bool {
        self.options.iter().any(|name| name == option)
    }

    pub fn default_of(&self, option: &str) -> Option<&str> {
        self.defaults.get(option).or_else(|| CATALOG.option(option)?.default.as_ref()).map(String::as_str)
    }
}

impl OptionSpec {
    /// Checks the value of `item`, and gives it in its plainest spelling.
    pub fn check(&self, item: &Item) -> Result<String, Mistake> {
        let Some(value) = item.value.as_ref().filter(|value| !value.text.is_empty()) else {
            let help = format!("write {}={}", self.name, self.kind.placeholder());
            return match self.kind {
                Kind::Flag if item.value.is_none() => Ok("true".to_owned()),
                _ => {
                    Err(Mistake::new(item.name.span.clone(), format!("`{}` needs a value", self.name), help))
                }
            };
        };
        let (text, lower) = (&value.text, value.text.to_lowercase());
        let checked = match &self.kind {
            Kind::Flag if ["true", "t", "1", "yes", "on"].contains(&&*lower) => Ok("true".to_owned()),
            Kind::Flag if ["false", "f", "0", "no", "off"].contains(&&*lower) => Ok("false".to_owned()),
            Kind::Flag => Err("write true or false".to_owned()),
            Kind::Integer { range: [low, high] } => {
                let number = text
                    .parse::<f64>()
                    .ok()
                    .filter(|n| n.fract() == 0.0 && (*low as f64..=*high as f64).contains(n));
                number
                    .map(|number| number.to_string())
                    .ok_or(format!("write a whole number from {low} to {high}"))
            }
            Kind::Percent => {
                let number = text
                    .trim_end_matches(['%', ' '])
                    .parse::<f64>()
                    .ok()
                    .filter(|n| (0.0..=100.0).contains(n));
                number.map(|number| number.abs().to_string()).ok_or("write a number from 0 to 100".to_owned())
            }
            Kind::Choice { choices } if choices.contains(&lower) => Ok(lower),
            Kind::Choice { choices } => {
                Err(suggestion(text, "the choices are", choices.iter().map(String::as_str)))
            }
            Kind::Event => {
                let mistake = |error: calicore_sampler::UnknownEvent| {
                    Mistake::new(value.span.clone(), error.cause, error.help)
                };
                return Event::parse(text).map(|_| text.clone()).map_err(mistake);
            }
            Kind::Text => Ok(text.clone()),
        };
        let cause = format!("`{}` is no value for `{}`", text.escape_debug(), self.name);
        checked.map_err(|help| Mistake::new(value.span.clone(), cause, help))
    }
}

impl Kind {
    fn placeholder(&self) -> String {
        match self {
            Self::Flag => "true|false".to_owned(),
            Self::Integer { .. } => "N".to_owned(),
            Self::Percent => "PERCENT".to_owned(),
            Self::Choice { choices } => choices.join("|"),
            Self::Event | Self::Text => "NAME".to_owned(),
        }
    }
}

/// Every recipe and option, for a command's help.
pub fn help() -> String {
    let mut text = String::from("Recipes:\n");
    for recipe in &CATALOG.recipes {
        _ = writeln!(text, "  {:<24}{}", recipe.name, recipe.help);
    }
    text += "\nOptions, as in recipe(option=value,flag):\n";
    for option in &CATALOG.options {
        let value = if matches!(option.kind, Kind::Flag) {
            String::new()
        } else {
            format!("={}", option.kind.placeholder())
        };
        _ = writeln!(text, "  {}{value}\n      {}", option.name, option.help);
    }
    text
}
