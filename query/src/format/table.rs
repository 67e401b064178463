//! `table`: a row per record, in aligned columns.

use std::io::{self, Write};

use calicore_profile::{Context, Record, Records, Value, ValueType};
use calicore_text::{MIN_WIDTH, clamp, printable, push_cell, width, width_limit};

use super::columns::{self, Column, Source};
use super::{globals, order};
use crate::Query;
use crate::ast::Table;

const DEFAULT_WIDTH: usize = 60;

pub(super) fn write(
    query: &Query,
    options: &Table,
    context: &Context,
    records: &Records,
    out: &mut dyn Write,
) -> io::Result<()> {
    if options.print_globals {
        globals::write(context, out)?;
    }
    let columns = columns::of_table(query, context, records);
    let limit = width_limit(options.column_width.unwrap_or(DEFAULT_WIDTH));
    // Cells are made twice rather than kept: as text they are many times the size of the records.
    let cell = |column: &Column, record: Record<'_>| match column.source.cell(context, record) {
        Some(Value::Str(text)) => (printable(&text).into_owned(), false),
        Some(value) => (value.to_string(), value.is_number()),
        None => (String::new(), false),
    };

    let mut widths: Vec<usize> =
        columns.iter().map(|column| width(&printable(column.title)).clamp(MIN_WIDTH, limit)).collect();
    for record in records.iter() {
        for (column, widest) in columns.iter().zip(&mut widths) {
            // A number with its middle cut out would read as another number.
            let (text, is_number) = cell(column, record);
            *widest = width(&text).min(if is_number { usize::MAX } else { limit }).max(*widest);
        }
    }

    let mut line = String::new();
    for (column, &width) in columns.iter().zip(&widths) {
        push_cell(&mut line, &clamp(&printable(column.title), width), width, false);
    }
    writeln!(out, "{line}")?;

    let sort_keys: Vec<_> =
        query.order_by.iter().map(|key| Source::named(query, context, &key.name)).collect();
    for (index, record) in order::numbered(query, context, records) {
        line.clear();
        let mut has_values = sort_keys.iter().any(|key| key.cell(context, record).is_some());
        for (column, &width) in columns.iter().zip(&widths).take_while(|(column, _)| column.since <= index) {
            let (text, is_number) = cell(column, record);
            has_values |= !text.is_empty();
            push_cell(
                &mut line,
                &clamp(&text, width),
                width,
                is_number || holds_numbers(context, column.source),
            );
        }
        if has_values {
            writeln!(out, "{line}")?;
        }
    }
    Ok(())
}

fn holds_numbers(context: &Context, source: Source) -> bool {
    let Source::Attribute(attr) = source else { return false };
    matches!(context.attr(attr).value_type, ValueType::Int | ValueType::UInt | ValueType::Double)
}
