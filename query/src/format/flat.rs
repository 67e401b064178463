//! `flat`: functions or regions by their share of one metric, whoever called them.

use std::io::{self, Write};

use calicore_profile::{AttrId, Context, Records, Value};
use calicore_text::{printable, push_cell, shorten, width, width_limit};
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::columns::{self, Source, find_column, is_background};
use crate::Query;
use crate::ast::{Field, Flat};
use crate::sum::Sum;

const DEFAULT_WIDTH: usize = 60;

#[derive(Default)]
struct Row<'a> {
    own: Sum,
    total: Sum,
    /// The last record that was added to `total`, from 1.
    counted: usize,
    details: IndexMap<&'a Value, Sum, RandomState>,
}

pub(super) fn write(
    query: &Query,
    options: &Flat,
    context: &Context,
    records: &Records,
    notes: &mut Vec<String>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let source = |name: &Option<String>| name.as_ref().map(|name| Source::of(context, &Field::named(name)));
    let frames = source(&options.frames).or(options.name.is_none().then_some(Source::Path));
    let name = source(&options.name).or(frames).unwrap_or(Source::Missing);
    let detail = source(&options.detail);
    let metric = match &options.metric {
        Some(metric) => find_column(query, context, metric),
        None => first_metric(query, context, records),
    };
    if metric.is_none() && !records.is_empty() {
        notes.push(match &options.metric {
            Some(metric) => format!("flat has no column `{metric}`"),
            None => "flat needs a metric, as in SELECT count()".into(),
        });
    }

    let (mut rows, mut whole) = (IndexMap::<&Value, Row, RandomState>::default(), Sum::default());
    for (record, number) in records.iter().zip(1..) {
        let Some(amount) = metric.and_then(|metric| record.get(context, metric)) else { continue };
        let values = |source: Source| source.among(context, record.pairs(context));
        whole.add(amount);
        let own = values(name).next();
        if let Some(own) = own {
            let row = rows.entry(own).or_default();
            row.own.add(amount);
            if let Some(detail) = detail.and_then(|detail| values(detail).next()) {
                row.details.entry(detail).or_default().add(amount);
            }
        }
        for function in own.into_iter().chain(frames.into_iter().flat_map(values)) {
            let row = rows.entry(function).or_default();
            if std::mem::replace(&mut row.counted, number) != number {
                row.total.add(amount);
            }
        }
    }

    let size = |sum: &Sum| sum.to_f64().unwrap_or(0.0);
    let mut rows: Vec<_> = rows.iter().map(|(name, row)| (size(&row.own), *name, row)).collect();
    rows.retain(|(own, ..)| *own != 0.0);
    rows.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.compare(b.1)));
    rows.truncate(if options.limit == 0 { usize::MAX } else { options.limit });

    let limit = width_limit(options.column_width.unwrap_or(DEFAULT_WIDTH));
    let label = |text: &str| shorten(&printable(text), limit).into_owned();
    let percent = |part: f64| format!("{:.1}", 100.0 * part / size(&whole));
    let mut lines = vec![[
        label(options.title.as_deref().unwrap_or("Name")),
        "Self %".into(),
        "Total %".into(),
        label(options.detail_title.as_ref().or(options.detail.as_ref()).map_or("", String::as_str)),
    ]];
    for (own, name, row) in rows {
        let hottest =
            row.details.iter().max_by(|a, b| size(a.1).total_cmp(&size(b.1)).then_with(|| b.0.compare(a.0)));
        let hottest = hottest.map(|(value, _)| value.to_string()).unwrap_or_default();
        let hottest = hottest.rsplit('/').next().filter(|_| options.detail_basename).unwrap_or(&hottest);
        lines.push([label(&name.to_string()), percent(own), percent(size(&row.total)), label(hottest)]);
    }

    let has_details = lines.iter().skip(1).any(|cells| !cells[3].is_empty());
    let shown = [true, true, frames.is_some(), has_details];
    let widths =
        [0, 1, 2, 3].map(|column| lines.iter().map(|cells| width(&cells[column])).max().unwrap_or(0));
    for cells in &lines {
        let mut line = String::new();
        for column in (0..4).filter(|&column| shown[column]) {
            push_cell(&mut line, &cells[column], widths[column], matches!(column, 1 | 2));
            line.push(' ');
        }
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(())
}

/// The first aggregation's result, or else the first column with numbers of the records' own.
fn first_metric(query: &Query, context: &Context, records: &Records) -> Option<AttrId> {
    if let Some(aggregation) = query.aggregations.first() {
        return context.find_attribute(&aggregation.result_name());
    }
    let mut columns = columns::of_table(query, context, records).into_iter();
    columns.find_map(|column| {
        let Source::Attribute(attr) = column.source else { return None };
        let mut values = records.iter().flat_map(|record| record.values);
        (!is_background(context.attr(attr)) && values.any(|(of, value)| *of == attr && value.is_number()))
            .then_some(attr)
    })
}
