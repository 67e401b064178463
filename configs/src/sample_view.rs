//! A sampling recipe with its options: how it samples, what it records and which queries it runs.

use std::path::PathBuf;
use std::sync::Arc;

use calicore_sampler::{Event, Layout, Settings, Source, Split};

use crate::built_in::QUERIES;
use crate::spec::{Map, Recipe};
use crate::template::expand;
use crate::{By, Catalog, Sampling};

/// The C library's frames above `main` and above a thread's function. Reports leave them out.
pub const START_UP: &str = "_start,__libc_start_main,__libc_start_main_impl,__libc_start_call_main,\
                        clone,__clone,clone3,__clone3,start_thread,libc.so.6+*";

/// Options that mean nothing to a report on stored samples, and may be wrong on another machine.
const OF_THE_RUN: [&str; 4] = ["output", "output.append", "checkpoint", "sample.event"];

/// Where a channel writes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Output {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
    /// A file, as the user named it.
    File(PathBuf),
    /// A `.cali` file with a new name, made of the date, the pid and random letters.
    Unique {
        /// Where it goes; empty for the working directory.
        folder: PathBuf,
    },
}

/// What the records turned out to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Measured {
    /// Samples stand for time (`scount`), and not for other events (`sample.events`).
    pub time: bool,
    /// Waiting was measured (`time.waiting`).
    pub waiting: bool,
}

/// A sampling recipe whose options are checked.
#[derive(Clone, Debug)]
pub struct SampleView {
    pub(crate) recipe: Arc<Recipe>,
    /// Of every option that has one.
    pub(crate) values: Map,
    /// The options that the config turns on.
    pub(crate) asked: Vec<String>,
}

impl SampleView {
    /// The recipe's name.
    pub fn name(&self) -> &str {
        &self.recipe.name
    }

    /// Whether the output is text for people, which starts with a summary of the run.
    pub fn has_header(&self) -> bool {
        self.recipe.header
    }

    /// Whether the config itself turns `flag` on.
    pub fn asks_for(&self, flag: &str) -> bool {
        self.asked.iter().any(|asked| asked == flag)
    }

    /// What it is broken down by.
    pub fn by(&self) -> Option<By> {
        By::named(self.option("sample.by")?)
    }

    /// Whether it names the slowest rank, and how many ranks entered a region.
    pub fn shows_ranks(&self) -> bool {
        self.option("rank.stats") == Some("true")
    }

    /// A config string that [`Plan::parse_for_report`](crate::Plan::parse_for_report) turns into this view.
    pub fn config(&self) -> String {
        let catalog = Catalog::default();
        let items = self.values.iter().filter_map(|(name, value)| {
            let option = catalog.option(&self.recipe, name).filter(|option| option.lacks.is_none())?;
            let preset = self.recipe.presets.get(name).or(option.preset.as_ref());
            let is_needed = (preset != Some(value) || self.asks_for(name)) && !OF_THE_RUN.contains(&&**name);
            is_needed.then(|| format!("{name}=\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\"")))
        });
        format!("{}({})", self.name(), items.collect::<Vec<_>>().join(","))
    }

    /// Whether its records hold `attribute`.
    pub fn records(&self, attribute: &str) -> bool {
        let variable = |name: &str| self.option(name).unwrap_or_default().to_owned();
        expand(&self.recipe.attributes, variable).split_whitespace().any(|name| name == attribute)
    }

    /// Its CalQL queries, in the order of their output.
    pub fn queries(&self, measured: Measured) -> Vec<String> {
        let pick = |time: &str, events: &str| if measured.time { time } else { events }.to_owned();
        let variable = |name: &str| match (name, self.option(name)) {
            ("metric", _) => pick("scount", "sample.events"),
            ("metric.title", _) => pick("Time (sec)", "Events"),
            ("metric.key", _) => pick("time", "sample.events"),
            ("metric.share", _) => pick("Time %", "Events %"),
            ("waiting", _) => measured.waiting.to_string(),
            ("start-up", _) => START_UP.to_owned(),
            (_, value) => value.unwrap_or_default().to_owned(),
        };
        let names = expand(&self.recipe.tables, variable);
        names
            .split_whitespace()
            .filter_map(|name| QUERIES.get(name))
            .map(|query| expand(query, variable))
            .collect()
    }

    pub(crate) fn sampling(&self) -> Option<Sampling> {
        let settings = Settings {
            event: self.option("sample.event").and_then(|name| Event::parse(name).ok()),
            frequency: self.option("sample.frequency")?.parse().ok()?,
            period: self.option("sample.period").and_then(|period| period.parse().ok()),
            layout: [Layout::Core, Layout::Thread]
                .into_iter()
                .find(|layout| self.option("sample.layout") == Some(layout.name())),
            source: source(self.option("sample.source")?),
            callpath: self.option("callpath") == Some("true"),
            stack_bytes: self.option("sample.stack")?.parse().ok()?,
            split: self.by().map(|by| if by == By::Thread { Split::Thread } else { Split::Cpu }),
            ..Settings::default()
        };
        Some(Sampling {
            settings,
            follows_forks: self.option("sample.forks") == Some("true"),
            libpfm: false,
            by: self.by(),
        })
    }

    /// The value of an option, given or preset.
    pub fn option(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str)
    }
}

/// How `topdown-report` samples functions, given its options' `values`.
pub(crate) fn function_settings(values: &Map) -> Settings {
    let default = Settings::default();
    Settings {
        // Cycles would take a counter from the report's groups.
        event: Event::parse("task-clock").ok(),
        frequency: values.get("sample.frequency").and_then(|it| it.parse().ok()).unwrap_or(default.frequency),
        source: values.get("sample.source").and_then(|name| source(name)),
        callpath: false,
        ..default
    }
}

fn source(name: &str) -> Option<Source> {
    match name {
        "perf" => Some(Source::Perf),
        "timer" => Some(Source::Timer),
        _ => None,
    }
}
