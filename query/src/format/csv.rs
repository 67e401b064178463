//! `csv`: the columns of `table` as RFC 4180 text, with nothing shortened or rounded.

use std::io::{self, Write};

use calicore_profile::{Context, Records, Value};

use super::{columns, order};
use crate::Query;

pub(super) fn write(
    query: &Query,
    raw: bool,
    context: &Context,
    records: &Records,
    out: &mut dyn Write,
) -> io::Result<()> {
    let columns = columns::of_table(query, context, records);
    if columns.is_empty() {
        return Ok(());
    }
    let titles: Vec<_> = columns.iter().map(|column| text_field(column.title, raw)).collect();
    writeln!(out, "{}", titles.join(","))?;
    for record in order::sorted(query, context, records) {
        let cells: Vec<_> = columns.iter().map(|column| column.source.cell(context, record)).collect();
        if cells.iter().any(Option::is_some) {
            let fields: Vec<_> = cells.iter().map(|cell| field(cell.as_ref(), raw)).collect();
            writeln!(out, "{}", fields.join(","))?;
        }
    }
    Ok(())
}

fn field(cell: Option<&Value>, raw: bool) -> String {
    match cell {
        None => String::new(),
        Some(Value::Str(text)) => text_field(text, raw),
        Some(Value::Addr(address)) => format!("{address:#x}"),
        // Bare, `-inf` is a formula.
        Some(value @ Value::Double(x)) if !x.is_finite() => text_field(&value.to_string(), raw),
        Some(Value::Double(x)) => format!("{x:?}"),
        Some(value) => value.to_string(),
    }
}

fn text_field(text: &str, raw: bool) -> String {
    let guard = if !raw && would_be_converted(text) { "'" } else { "" };
    // Some locales split at `;`, and what follows one must not become a cell of its own.
    if text.is_empty() || text.contains([',', ';', '"', '\t', '\n', '\r']) || text.trim() != text {
        format!("\"{guard}{}\"", text.replace('"', "\"\""))
    } else {
        format!("{guard}{text}")
    }
}

/// Whether a spreadsheet would take `text` for a formula, number, date or truth value. Text that
/// starts with `'` is guarded too, so that dropping one leading `'` always restores it.
fn would_be_converted(text: &str) -> bool {
    const MONTHS: [&str; 12] = [
        "january",
        "february",
        "march",
        "april",
        "may",
        "june",
        "july",
        "august",
        "september",
        "october",
        "november",
        "december",
    ];
    let bare = text.trim().to_lowercase();
    let letters = bare.trim_matches(|c: char| c.is_ascii_digit() || ".,:/-+%$€£¥() ".contains(c));
    let is_month = letters.len() >= 3 && MONTHS.iter().any(|month| month.starts_with(letters));
    text.starts_with(['\t', '\r', '\n'])
        || bare.starts_with(['=', '+', '-', '@', '#', '\'', '＝', '＋', '－', '＠'])
        || ["true", "false"].contains(&bare.as_str())
        || (bare.contains(|c: char| c.is_ascii_digit()) && (letters.is_empty() || is_month))
        || (bare.starts_with(|c: char| c.is_ascii_digit() || c == '.')
            && ["e", "t", "am", "pm"].contains(&letters))
}
