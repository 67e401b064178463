//! `format`: a line per record, from text with `%attribute%` or `%[width]attribute%` in it.

use std::io::{self, Write};

use calicore_profile::{Context, Record};
use calicore_text::{printable_fields, push_spaces, width};

use super::columns::Source;
use crate::ast::Field;

/// Caliper pads no further.
const MAX_PADDING: usize = 80;

/// Literal text, and the field after it.
struct Piece<'a> {
    prefix: &'a str,
    source: Source,
    width: usize,
    /// The halves of the padding that go on the left.
    left_halves: usize,
}

impl<'a> Piece<'a> {
    fn new(context: &Context, prefix: &'a str, field: &str) -> Self {
        let bracketed = field.split_once('[').and_then(|(before, rest)| {
            let (layout, after) = rest.split_once(']')?;
            let (digits, left_halves) = match (layout.strip_suffix('r'), layout.strip_suffix('c')) {
                (Some(digits), _) => (digits, 2),
                (_, Some(digits)) => (digits, 1),
                _ => (layout.trim_end_matches('l'), 0),
            };
            Some((if before.is_empty() { after } else { before }, digits.parse().ok()?, left_halves))
        });
        let (name, width, left_halves) = bracketed.unwrap_or((field, 0, 0));
        Self { prefix, source: Source::of(context, &Field::named(name)), width, left_halves }
    }
}

pub(super) fn write<'a>(
    template: &str,
    context: &Context,
    records: impl Iterator<Item = Record<'a>>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let parts: Vec<&str> = template.split('%').collect();
    let pieces: Vec<_> =
        parts.chunks(2).map(|pair| Piece::new(context, pair[0], pair.get(1).unwrap_or(&""))).collect();
    let mut line = String::new();
    for record in records {
        line.clear();
        for piece in &pieces {
            let text = piece.source.cell(context, record).map(|value| value.to_string()).unwrap_or_default();
            let text = printable_fields(&text);
            let padding = piece.width.saturating_sub(width(&text)).min(MAX_PADDING);
            let left = padding * piece.left_halves / 2;
            line.push_str(piece.prefix);
            push_spaces(&mut line, left);
            line.push_str(&text);
            push_spaces(&mut line, padding - left);
        }
        line.push('\n');
        out.write_all(line.as_bytes())?;
    }
    Ok(())
}
