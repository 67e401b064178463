//! `ORDER BY`, for formatters with a row per record.

use std::cmp::Ordering;

use calicore_profile::{Context, Record, Records, Value};

use super::columns::Source;
use crate::Query;

/// Orders values, with a missing one below all others.
pub(super) fn compare(a: Option<&Value>, b: Option<&Value>) -> Ordering {
    match (a, b) {
        (Some(a), Some(b)) => a.compare(b),
        _ => a.is_some().cmp(&b.is_some()),
    }
}

/// The records with their indices, sorted by each key in turn. So the last key decides first.
pub(super) fn numbered<'a>(
    query: &Query,
    context: &Context,
    records: &'a Records,
) -> Vec<(usize, Record<'a>)> {
    let mut rows: Vec<_> = records.iter().enumerate().collect();
    for key in &query.order_by {
        let source = Source::named(query, context, &key.name);
        let cells: Vec<_> = records.iter().map(|record| source.cell(context, record)).collect();
        rows.sort_by(|(a, _), (b, _)| {
            let order = compare(cells[*a].as_ref(), cells[*b].as_ref());
            if key.descending { order.reverse() } else { order }
        });
    }
    rows
}

pub(super) fn sorted<'a>(query: &Query, context: &Context, records: &'a Records) -> Vec<Record<'a>> {
    numbered(query, context, records).into_iter().map(|(_, record)| record).collect()
}
