//! `json-split`: rows, columns and a tree of nodes, which is what Hatchet reads.
//!
//! A column of values holds them directly. Any other holds indices into `nodes`.

use std::io::{self, Write};

use calicore_profile::{AttrId, Attribute, Context, Paths, Properties, Record, Value};
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::columns::{is_background, is_listed, key};
use super::globals;
use super::json::{by_name, string, write_value};
use crate::Query;
use crate::ast::{Field, Select};

struct Column<'a> {
    title: &'a str,
    attrs: Vec<AttrId>,
    is_value: bool,
}

/// The `nodes` list.
#[derive(Default)]
struct Hierarchy {
    /// By parent and label, each with the column that first had it.
    nodes: IndexMap<(Option<usize>, String), usize, RandomState>,
}

impl Hierarchy {
    fn child(&mut self, parent: Option<usize>, label: &Value, column: usize) -> Option<usize> {
        let entry = self.nodes.entry((parent, label.to_string()));
        let index = entry.index();
        entry.or_insert(column);
        Some(index)
    }
}

/// The columns by name, then `path`. Without a `SELECT` list, a `GROUP BY` chooses them.
fn columns<'a>(query: &'a Query, context: &'a Context, records: &[Record<'_>]) -> Vec<Column<'a>> {
    let mut is_present = vec![false; context.attributes().len()];
    if query.group_by.is_none() && !matches!(query.select, Select::List(_)) {
        records
            .iter()
            .flat_map(|record| record.pairs(context))
            .for_each(|(attr, _)| is_present[attr.index()] = true);
    }
    let results: Vec<String> =
        query.aggregations.iter().map(|aggregation| aggregation.result_name()).collect();
    let is_chosen = |attr: AttrId, attribute: &Attribute| match &query.group_by {
        Some(group_by) => {
            let mut names = group_by.keys.iter().map(Field::name).chain(results.iter().map(String::as_str));
            names.any(|name| name == &*attribute.name)
                || (attribute.is(Properties::NESTED) && group_by.keys.contains(&Field::Path))
        }
        None => is_present[attr.index()] && !is_background(attribute),
    };
    let (mut columns, mut nested) = (Vec::new(), Vec::new());
    for (attr, attribute) in by_name(context) {
        match is_listed(query, attribute).unwrap_or_else(|| is_chosen(attr, attribute)) {
            false => {}
            true if attribute.is(Properties::NESTED) => nested.push(attr),
            true => {
                let is_value = attribute.is(Properties::AS_VALUE);
                columns.push(Column { title: key(query, &attribute.name), attrs: vec![attr], is_value });
            }
        }
    }
    if !nested.is_empty() {
        columns.push(Column { title: "path", attrs: nested, is_value: false });
    }
    columns
}

pub(super) fn write(
    query: &Query,
    context: &Context,
    records: &[Record<'_>],
    out: &mut dyn Write,
) -> io::Result<()> {
    let (columns, mut hierarchy) = (columns(query, context, records), Hierarchy::default());
    let mut paths = Vec::from_iter(columns.iter().map(|_| None));
    let comma = |index: usize, first: &'static str| if index == 0 { first } else { ", " };

    write!(out, "{{\n  \"data\": [")?;
    for (row, &record) in records.iter().enumerate() {
        write!(out, "{}\n    [ ", if row == 0 { "" } else { "," })?;
        for (index, column) in columns.iter().enumerate() {
            let cell = match column.attrs[..] {
                [attr] if column.is_value => record.get(context, attr).cloned(),
                _ => {
                    let paths = paths[index]
                        .get_or_insert_with(|| Paths::new(context, |attr| column.attrs.contains(&attr)));
                    let node = paths.follow(None, record, |at, _, label| hierarchy.child(at, label, index));
                    node.map(|node| Value::UInt(node as u64))
                }
            };
            out.write_all(comma(index, "").as_bytes())?;
            write_value(&cell.unwrap_or(Value::Double(f64::NAN)), out)?;
        }
        write!(out, " ]")?;
    }

    write!(out, "\n  ],\n  \"columns\": [")?;
    for (index, column) in columns.iter().enumerate() {
        write!(out, "{}{}", comma(index, " "), string(column.title))?;
    }
    write!(out, " ],\n  \"column_metadata\": [")?;
    for (index, column) in columns.iter().enumerate() {
        write!(out, "{}{{ \"is_value\": {}", comma(index, " "), column.is_value)?;
        if let [attr] = column.attrs[..] {
            let metadata =
                context.attr(attr).metadata.iter().rev().map(|(key, value)| (context.attr(*key), value));
            for (key, value) in metadata.filter(|(key, _)| !key.is(Properties::HIDDEN)) {
                write!(out, ", {}: {}", string(&key.name), string(&value.to_string()))?;
            }
        }
        write!(out, " }}")?;
    }
    write!(out, "{} ],\n  \"nodes\": [", if columns.is_empty() { "" } else { " " })?;
    for (index, ((parent, label), &column)) in hierarchy.nodes.iter().enumerate() {
        let (label, column) = (string(label), string(columns[column].title));
        let parent = parent.map(|parent| format!(", \"parent\": {parent}")).unwrap_or_default();
        write!(out, "{}{{ \"label\": {label}, \"column\": {column}{parent} }}", comma(index, " "))?;
    }
    write!(out, " ]")?;
    // A global with the name of one of the four lists would replace it.
    let is_free = |name: &str| !["data", "columns", "column_metadata", "nodes"].contains(&name);
    for (name, text) in globals::joined(context) {
        let name = if is_free(name) { name.into() } else { format!("global.{name}") };
        write!(out, ",\n  {}: {}", string(&name), string(&text))?;
    }
    writeln!(out, "\n}}")
}
