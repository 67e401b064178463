//! Typed values of variables. A bad one gets a warning, and the default takes its place.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

use super::table::default_of;
use crate::spec::truth;
use crate::variables::invalid;
use crate::{Filter, Variables, list};

pub(crate) struct Values<'a> {
    pub variables: &'a Variables,
    pub warnings: Vec<String>,
}

impl Values<'_> {
    pub fn warn(&mut self, cause: impl Display, help: impl Display) {
        self.warnings.push(format!("{cause}\nhelp: {help}"));
    }

    /// Warns of each of Caliper's variables in `names` that is set to anything but off, as calicore lacks it.
    pub fn leave_out(&mut self, names: &[&str], cause: &str) {
        for name in names {
            if self.variables.text(name).is_some_and(|value| truth(&value) != Some(false)) {
                self.warn(format!("{name} is left out: {cause}"), "unset it");
            }
        }
    }

    pub fn text(&self, name: &str) -> String {
        self.variables.text(name).unwrap_or_else(|| default_of(name).to_owned())
    }

    /// Each item once, in the order given.
    pub fn list(&self, name: &str, separators: &str) -> Vec<String> {
        distinct(list::split(&self.text(name), separators))
    }

    pub fn parsed<T: Default>(&mut self, name: &str, wanted: &str, parse: impl Fn(&str) -> Option<T>) -> T {
        let value = self.text(name);
        parse(&value.to_lowercase()).unwrap_or_else(|| {
            let default = default_of(name);
            self.warnings.push(invalid(name, &value, default, &format!("set it to {wanted}")));
            parse(default).unwrap_or_default()
        })
    }

    pub fn flag(&mut self, name: &str) -> bool {
        self.parsed(name, "true or false", truth)
    }

    pub fn integer<T>(&mut self, name: &str, range: RangeInclusive<T>) -> T
    where
        T: Default + Display + FromStr + PartialOrd,
    {
        let wanted = format!("a whole number from {} to {}", range.start(), range.end());
        self.parsed(name, &wanted, |value| value.parse().ok().filter(|number| range.contains(number)))
    }

    pub fn filter(&mut self, name: &str) -> Option<Filter> {
        let filter = Filter::parse(&self.variables.text(name)?);
        filter.map_err(|error| self.warnings.push(format!("{name} is left out: {error}"))).ok()
    }
}

pub(super) fn distinct(items: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut seen = std::collections::BTreeSet::new();
    items.into_iter().filter(|item| seen.insert(item.clone())).collect()
}
