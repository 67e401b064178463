//! Lays the rows of a tree out as text.
//!
//! A tree with `frames` or `subtotals` is a report: wider gaps, titles over their numbers, and names
//! shortened as functions. Any other has Caliper's layout to the byte.

use std::io::{self, Write};

use calicore_profile::{AttrId, Context, Value};
use calicore_text::{MIN_WIDTH, clamp, printable, push_cell, shorten, width, width_limit};

use super::build::{Branch, Row, cell};
use crate::Query;
use crate::ast::Tree;
use crate::format::columns::{find_column, title};

const DEFAULT_WIDTH: usize = 48;
const REPORT_WIDTH: usize = 72;

struct Column {
    attr: AttrId,
    title: String,
    decimals: usize,
    width: usize,
    align_right: bool,
}

impl Column {
    fn text(&self, value: &Value) -> String {
        printable(&format!("{value:.*}", self.decimals)).into_owned()
    }
}

/// Writes the header and `lines`, each a branch and its level.
pub(super) fn write(
    query: &Query,
    options: &Tree,
    context: &Context,
    attrs: &[AttrId],
    lines: &[(&Branch, usize)],
    out: &mut dyn Write,
) -> io::Result<()> {
    let is_report = options.is_report();
    let limit =
        width_limit(options.column_width.unwrap_or(if is_report { REPORT_WIDTH } else { DEFAULT_WIDTH }));
    let columns: Vec<Column> = (attrs.iter())
        .map(|&attr| measure(query, options, context, attr, lines, limit))
        .filter(|column| !(is_report && column.title.is_empty()))
        .collect();
    let name = |branch: &Branch| printable(&branch.label.to_string()).into_owned();
    let widest = lines.iter().map(|&(branch, level)| match is_report {
        true => width(&report_label(&name(branch), branch.is_frame, level, limit)),
        false => 2 * level + width(&name(branch)),
    });
    let path_width = widest.max().unwrap_or(0).clamp(MIN_WIDTH, if is_report { usize::MAX } else { limit });

    let mut emit = |label: &str, cells: &mut dyn Iterator<Item = (&Column, String, bool)>| {
        let mut line = String::new();
        push_cell(&mut line, label, path_width, false);
        for (column, text, align_right) in cells {
            line.push_str(if is_report { " " } else { "" });
            push_cell(&mut line, &clamp(&text, column.width), column.width, align_right);
        }
        writeln!(out, "{}", if is_report { line.trim_end() } else { &line })
    };
    emit(
        "Path",
        &mut columns.iter().map(|column| (column, column.title.clone(), is_report && column.align_right)),
    )?;
    for &(branch, level) in lines {
        let (label, further) = match is_report {
            true => (
                report_label(&name(branch), branch.is_frame, level, limit),
                report_label(" |-", false, level, limit),
            ),
            false => caliper_labels(&name(branch), level, path_width),
        };
        if branch.rows.len() != 1 {
            emit(&label, &mut std::iter::empty())?;
        }
        for row in &branch.rows {
            emit(if branch.rows.len() == 1 { &label } else { &further }, &mut cells(&columns, row))?;
        }
    }
    Ok(())
}

fn cells<'a>(columns: &'a [Column], row: &'a Row) -> impl Iterator<Item = (&'a Column, String, bool)> {
    columns.iter().map(|column| {
        let text = cell(row, column.attr).map(|value| column.text(value)).unwrap_or_default();
        (column, text, column.align_right)
    })
}

/// Sizes a column. As in Caliper, one without any value has no title either.
fn measure(
    query: &Query,
    options: &Tree,
    context: &Context,
    attr: AttrId,
    lines: &[(&Branch, usize)],
    limit: usize,
) -> Column {
    let decimals = options.decimals.iter().find(|(name, _)| find_column(query, context, name) == Some(attr));
    let decimals = decimals.map_or(6, |(_, decimals)| *decimals);
    let mut column = Column { attr, title: String::new(), decimals, width: MIN_WIDTH, align_right: false };
    let mut has_values = false;
    for value in lines.iter().flat_map(|(branch, _)| &branch.rows).filter_map(|row| cell(row, attr)) {
        // A number with its middle cut out would read as another number.
        let needed = width(&column.text(value)).min(if value.is_number() { usize::MAX } else { limit });
        column.width = column.width.max(needed);
        column.align_right |= value.is_number() || matches!(value, Value::Addr(_));
        has_values = true;
    }
    if has_values {
        column.title = printable(title(query, context.attr(attr))).into_owned();
        column.width = column.width.max(width(&column.title).min(limit));
    }
    column
}

/// The label of a branch, and that of each of its rows if it has several.
fn caliper_labels(name: &str, level: usize, path_width: usize) -> (String, String) {
    let indent = " ".repeat((2 * level).min(path_width - 2));
    match path_width.checked_sub(2 * level) {
        Some(room @ 1..) => (format!("{indent}{}", clamp(name, room)), format!("{indent} |-")),
        _ => (format!("{indent}.."), format!("{indent}..")),
    }
}

/// Indents by at most half the width, so that deep rows keep their names; they show their level instead.
fn report_label(name: &str, is_frame: bool, level: usize, limit: usize) -> String {
    let most = limit / 4;
    let mut label = "  ".repeat(level.min(most));
    if level > most {
        label += &format!("[{}] ", level + 1);
    }
    label += if is_frame { "> " } else { "" };
    let room = limit.saturating_sub(label.len()).max(MIN_WIDTH);
    label + &shorten(name, room)
}
