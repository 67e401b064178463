//! `expand`: a line of `name=value` pairs per record.

use std::cmp::Reverse;
use std::io::{self, Write};

use calicore_profile::{Context, Record};
use calicore_text::printable_fields;

use super::columns::{is_listed, key, push_path};
use crate::Query;

pub(super) fn write<'a>(
    query: &Query,
    context: &'a Context,
    records: impl Iterator<Item = Record<'a>>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let names: Vec<Option<&str>> = (context.attributes())
        .map(|(_, attribute)| {
            is_listed(query, attribute).unwrap_or(true).then(|| key(query, &attribute.name))
        })
        .collect();
    let (mut line, mut pairs) = (String::new(), Vec::new());
    for record in records {
        line.clear();
        for entry in record.entries() {
            pairs.clear();
            pairs.extend(entry.pairs(context).filter(|(attr, _)| names[attr.index()].is_some()));
            // Within a path, Caliper lists the attribute that was defined last first.
            pairs.sort_by_key(|(attr, _)| Reverse(context.rank(*attr)));
            for same in pairs.chunk_by(|a, b| a.0 == b.0) {
                line.push_str(if line.is_empty() { "" } else { "," });
                line.push_str(names[same[0].0.index()].unwrap_or_default());
                line.push('=');
                push_path(&mut line, same.iter().rev().map(|(_, value)| *value));
            }
        }
        if !line.is_empty() {
            line.push('\n');
            out.write_all(printable_fields(&line).as_bytes())?;
        }
    }
    Ok(())
}
