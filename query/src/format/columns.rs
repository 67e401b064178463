//! Finds columns by name, and a record's values for them.

use std::fmt::Write as _;

use calicore_profile::{AttrId, Attribute, Context, Entry, Properties, Record, Records, Value};

use crate::Query;
use crate::ast::{Field, Select};

/// What a column shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    Attribute(AttrId),
    /// The nested attributes, as one path.
    Path,
    /// An attribute that the input does not have.
    Missing,
}

impl Source {
    pub fn of(context: &Context, field: &Field) -> Self {
        match (find_used(context, field.name()), field) {
            (Some(attr), _) => Self::Attribute(attr),
            (None, Field::Path) => Self::Path,
            (None, Field::Attribute(_)) => Self::Missing,
        }
    }

    /// The column that a user calls `name`, which may be its title.
    pub fn named(query: &Query, context: &Context, name: &str) -> Self {
        find_column(query, context, name)
            .map_or_else(|| Self::of(context, &Field::named(name)), Self::Attribute)
    }

    pub fn takes(self, context: &Context, attr: AttrId) -> bool {
        match self {
            Self::Attribute(own) => own == attr,
            Self::Path => context.attr(attr).is(Properties::NESTED),
            Self::Missing => false,
        }
    }

    /// The record's value here. Several on one path are joined into text, with `/` between them.
    pub fn cell(self, context: &Context, record: Record<'_>) -> Option<Value> {
        match self {
            Self::Missing => None,
            Self::Path => join(self.among(context, record.pairs(context))),
            Self::Attribute(own) => {
                record.narrowed_to(context, own).entries().find_map(|entry| match entry {
                    Entry::Value(attr, value) => (attr == own).then(|| value.clone()),
                    Entry::Ref(_) => join(self.among(context, entry.pairs(context))),
                })
            }
        }
    }

    /// The values of this column among `pairs`.
    pub fn among<'a>(
        self,
        context: &'a Context,
        pairs: impl Iterator<Item = (AttrId, &'a Value)>,
    ) -> impl Iterator<Item = &'a Value> {
        pairs.filter(move |(attr, _)| self.takes(context, *attr)).map(|(_, value)| value)
    }
}

/// One value as it is; more, which come innermost first, as `outer/inner`.
fn join<'a>(mut values: impl Iterator<Item = &'a Value>) -> Option<Value> {
    let innermost = values.next()?;
    let outer: Vec<&Value> = values.collect();
    if outer.is_empty() {
        return Some(innermost.clone());
    }
    let mut text = String::new();
    push_path(&mut text, outer.into_iter().rev().chain([innermost]));
    Some(text.into())
}

/// Appends `values` with `/` between them.
pub(super) fn push_path<'a>(text: &mut String, values: impl IntoIterator<Item = &'a Value>) {
    for (index, value) in values.into_iter().enumerate() {
        if index > 0 {
            text.push('/');
        }
        match value {
            Value::Str(name) => text.push_str(name),
            // Writing to a string cannot fail.
            other => drop(write!(text, "{other}")),
        }
    }
}

/// The attribute called `name`, unless it is a `LET` that never had a result.
pub(crate) fn find_used(context: &Context, name: &str) -> Option<AttrId> {
    context.find_attribute(name).filter(|&attr| context.attr(attr).position != Attribute::UNUSED)
}

/// The attribute that a user calls `name`: by its `AS`, by its name, or by the alias in its file.
pub(crate) fn find_column(query: &Query, context: &Context, name: &str) -> Option<AttrId> {
    let renamed = || {
        query.aliases.iter().filter(|(_, alias)| *alias == name).find_map(|(of, _)| find_used(context, of))
    };
    let is_selected = |name: &str| match &query.select {
        Select::List(fields) => fields.iter().any(|field| field.name() == name),
        Select::Default | Select::All => query.aggregations.is_empty(),
    };
    let aliased =
        || context.attributes().find(|(_, attribute)| attribute.alias() == Some(name)).map(|(attr, _)| attr);
    match find_used(context, name) {
        Some(attr) if is_selected(name) => Some(attr),
        own => renamed().or(own).or_else(aliased),
    }
}

/// An attribute's title: its `AS`, the alias in its file, or its name.
pub(super) fn title<'a>(query: &'a Query, attribute: &'a Attribute) -> &'a str {
    query.aliases.get(&*attribute.name).map(String::as_str).or(attribute.alias()).unwrap_or(&attribute.name)
}

/// A name's `AS`, or the name. Formats that programs read ignore the aliases in files.
pub(super) fn key<'a>(query: &'a Query, name: &'a str) -> &'a str {
    query.aliases.get(name).map_or(name, String::as_str)
}

/// Whether an attribute is left out unless it is selected.
pub(super) fn is_background(attribute: &Attribute) -> bool {
    attribute.properties.intersects(Properties::HIDDEN | Properties::GLOBAL)
}

/// Whether a `SELECT` list has this attribute, or `None` without a list.
pub(super) fn is_listed(query: &Query, attribute: &Attribute) -> Option<bool> {
    let Select::List(fields) = &query.select else { return None };
    let is_nested = attribute.is(Properties::NESTED);
    Some(fields.iter().any(|field| field.name() == &*attribute.name || (is_nested && *field == Field::Path)))
}

/// One column of a table.
#[derive(Debug)]
pub(super) struct Column<'a> {
    pub source: Source,
    pub title: &'a str,
    /// The index of the first record that knew the column.
    pub since: usize,
}

/// The selected columns, or else one for each attribute in the order the records bring them up.
pub(super) fn of_table<'a>(query: &'a Query, context: &'a Context, records: &Records) -> Vec<Column<'a>> {
    if let Select::List(fields) = &query.select {
        let column = |field: &'a Field| Column {
            source: Source::of(context, field),
            title: key(query, field.name()),
            since: 0,
        };
        return fields.iter().map(column).collect();
    }
    let mut seen: Vec<bool> = context.attributes().map(|(_, attribute)| is_background(attribute)).collect();
    let mut columns = Vec::new();
    for (since, record) in records.iter().enumerate() {
        for (attr, _) in record.pairs(context) {
            if !std::mem::replace(&mut seen[attr.index()], true) {
                columns.push(Column {
                    source: Source::Attribute(attr),
                    title: title(query, context.attr(attr)),
                    since,
                });
            }
        }
    }
    columns
}
