//! A sampling profile as tests look at it.

use serde_json::Value;

/// One record. Nested names are joined by `/`.
#[derive(Debug)]
pub struct Record(Value);

impl Record {
    /// The value of a text attribute, or nothing.
    pub fn text(&self, attribute: &str) -> &str {
        self.0[attribute].as_str().unwrap_or_default()
    }

    /// The value of a metric, or 0.
    pub fn number(&self, attribute: &str) -> f64 {
        let value = &self.0[attribute];
        value.as_f64().or_else(|| value.as_str()?.parse().ok()).unwrap_or(0.0)
    }

    /// Its regions.
    pub fn path(&self) -> &str {
        self.text("path")
    }

    /// The sampled function.
    pub fn function(&self) -> &str {
        self.text("source.function#cali.sampler.pc")
    }

    /// Its call path, outermost first.
    pub fn stack(&self) -> &str {
        self.text("source.function#callpath.address")
    }
}

/// The records and globals of one file.
#[derive(Debug)]
pub struct Profile {
    /// The records.
    pub records: Vec<Record>,
    /// The globals.
    pub globals: Record,
}

impl Profile {
    pub(crate) fn from_json(records: &str, globals: &str) -> Self {
        let list = |text: &str| serde_json::from_str::<Vec<Value>>(text).unwrap().into_iter().map(Record);
        Self { records: list(records).collect(), globals: list(globals).next().unwrap() }
    }

    /// The sum of a metric over the records that `chosen` takes.
    pub fn sum(&self, metric: &str, chosen: impl Fn(&Record) -> bool) -> f64 {
        self.records.iter().filter(|record| chosen(record)).map(|record| record.number(metric)).sum()
    }

    /// How many samples `chosen` takes.
    pub fn samples(&self, chosen: impl Fn(&Record) -> bool) -> f64 {
        self.sum("count", chosen)
    }

    /// The CPU seconds of the samples that `chosen` takes.
    pub fn seconds(&self, chosen: impl Fn(&Record) -> bool) -> f64 {
        self.sum("scount", chosen)
    }

    /// The distinct call paths of the samples in `function`, sorted.
    pub fn stacks_of(&self, function: &str) -> Vec<&str> {
        let mut stacks: Vec<_> =
            self.records.iter().filter(|record| record.function() == function).map(Record::stack).collect();
        stacks.sort_unstable();
        stacks.dedup();
        stacks
    }
}
