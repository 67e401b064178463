//! `tree`: a row per region, indented under its parent. This file chooses the columns, orders the
//! levels and decides which rows are shown.

mod build;
mod print;
mod totals;
pub(super) mod trim;

use std::io::{self, Write};

use calicore_profile::{AttrId, Context, Records, Value};
use calicore_text::printable;

use self::build::{Branch, ROOT, cell};
use self::totals::Rule;
use super::columns::{find_column, find_used, is_background};
use super::{globals, order};
use crate::Query;
use crate::ast::{Select, Tree};

pub(super) fn write(
    query: &Query,
    options: &Tree,
    context: &Context,
    records: &Records,
    notes: &mut Vec<String>,
    out: &mut dyn Write,
) -> io::Result<()> {
    if options.print_globals {
        globals::write(context, out)?;
    }
    // After an aggregation, callers are merged already, and exactly.
    let merges_here = options.merge_callers && query.aggregations.is_empty();
    let (mut branches, homeless) = build::build(options, context, records, merges_here);
    if branches.len() == 1 && homeless > 0 {
        notes.push(
            "no record has a region; choose the tree's attributes with tree(path-attributes=\"A,B\")".into(),
        );
    }
    let columns = columns(query, context, &branches);
    let rule = |attr: AttrId| Rule::of(query, context, attr);

    let mut named = |name: &String| {
        let attr = find_column(query, context, name);
        if attr.is_none() && !records.is_empty() {
            notes.push(format!("the tree has no column `{name}`"));
        }
        attr
    };
    let sort = options.sort.as_ref().and_then(&mut named);
    let keep: Vec<AttrId> = options.keep.iter().filter_map(&mut named).collect();
    let sizes = |attr: AttrId| -> Vec<f64> {
        let rule = if rule(attr) == Rule::Label { Rule::Max } else { rule(attr) };
        let totals = totals::column(&branches, attr, rule, true);
        totals.iter().map(|total| total.as_ref().and_then(Value::as_f64).unwrap_or(0.0)).collect()
    };
    let adds_up =
        |attr: &AttrId| matches!(rule(*attr), Rule::Sum | Rule::Inclusive) && sizes(*attr)[ROOT] > 0.0;
    let judged = (options.fold_percent > 0.0)
        .then(|| sort.or_else(|| columns.iter().copied().find(adds_up)))
        .flatten();
    let judges: Vec<Vec<f64>> =
        judged.iter().flat_map(|attr| [attr].into_iter().chain(&keep)).map(|&attr| sizes(attr)).collect();
    let is_large = large_branches(&branches, &judges, options.fold_percent);

    // Rows are sorted by what they show. One that shows nothing stands for what is beneath it.
    let ranks = sort.map(|attr| {
        let own = totals::column(&branches, attr, rule(attr), options.subtotals);
        own.into_iter().zip(sizes(attr)).map(|(own, size)| own.unwrap_or(size.into())).collect::<Vec<Value>>()
    });
    if options.subtotals || merges_here {
        let sort_keys = query.order_by.iter().filter_map(|key| find_column(query, context, &key.name));
        let kept: Vec<_> = columns.iter().copied().chain(sort_keys).map(|attr| (attr, rule(attr))).collect();
        totals::collapse(&mut branches, &kept, options.subtotals);
    }
    if !options.is_report() {
        // Caliper lists the branch that it saw last first.
        branches.iter_mut().for_each(|branch| branch.children.reverse());
    }
    order_by(query, context, &mut branches);
    let is_frame: Vec<bool> = branches.iter().map(|branch| branch.is_frame).collect();
    for branch in &mut branches {
        let by_rank =
            |a: usize, b: usize| order::compare(ranks.as_ref().map(|r| &r[b]), ranks.as_ref().map(|r| &r[a]));
        branch.children.sort_by(|&a, &b| is_frame[a].cmp(&is_frame[b]).then_with(|| by_rank(a, b)));
    }

    let (mut lines, mut folded, mut too_deep) = (Vec::new(), 0, 0);
    let mut pending: Vec<(usize, usize)> =
        branches[ROOT].children.iter().rev().map(|&child| (child, 0)).collect();
    while let Some((index, level)) = pending.pop() {
        match is_large[index] {
            _ if options.depth > 0 && level >= options.depth => too_deep += 1,
            false => folded += 1,
            true => lines.push((&branches[index], level)),
        }
        pending.extend(branches[index].children.iter().rev().map(|&child| (child, level + 1)));
    }
    print::write(query, options, context, &columns, &lines, out)?;

    let count = |rows: usize| {
        if rows == 1 { ("1 row".into(), "is", "it") } else { (format!("{rows} rows"), "are", "them") }
    };
    if folded > 0 {
        let (rows, are, them) = count(folded);
        let hint = printable(options.fold_hint.as_deref().unwrap_or("fold=0"));
        writeln!(out, "({rows} under {} % {are} folded; {hint} shows {them})", options.fold_percent)?;
    }
    if too_deep > 0 {
        let (rows, are, _) = count(too_deep);
        writeln!(out, "({rows} below depth {} {are} not shown)", options.depth)?;
    }
    Ok(())
}

/// The selected attributes, or else those that the rows have, in the order of their definition.
fn columns(query: &Query, context: &Context, branches: &[Branch]) -> Vec<AttrId> {
    if let Select::List(fields) = &query.select {
        return fields.iter().filter_map(|field| find_used(context, field.name())).collect();
    }
    let mut is_present = vec![false; context.attributes().len()];
    for (attr, _) in branches.iter().flat_map(|branch| &branch.rows).flatten() {
        is_present[attr.index()] = true;
    }
    let mut columns: Vec<AttrId> = (context.attributes())
        .filter(|(attr, attribute)| {
            is_present[attr.index()] && (query.select == Select::All || !is_background(attribute))
        })
        .map(|(attr, _)| attr)
        .collect();
    columns.sort_by_key(|&attr| context.rank(attr));
    columns
}

/// Which branches reach `percent` of the whole in one of the `judges`, or have such a branch beneath.
fn large_branches(branches: &[Branch], judges: &[Vec<f64>], percent: f64) -> Vec<bool> {
    let judges: Vec<_> = judges.iter().filter(|sizes| sizes[ROOT] > 0.0).collect();
    let mut is_large = vec![judges.is_empty(); branches.len()];
    for (index, branch) in branches.iter().enumerate().rev() {
        is_large[index] |= judges.iter().any(|sizes| sizes[index] * 100.0 >= sizes[ROOT] * percent);
        is_large[branch.parent] |= is_large[index];
    }
    is_large
}

/// Caliper's `ORDER BY`: a branch ranks by the least value in or beneath it, or with `DESC` the greatest.
fn order_by(query: &Query, context: &Context, branches: &mut [Branch]) {
    for key in &query.order_by {
        let attr = find_column(query, context, &key.name);
        let directed = |order: std::cmp::Ordering| if key.descending { order.reverse() } else { order };
        let ranks = match attr {
            Some(attr) => {
                totals::column(branches, attr, if key.descending { Rule::Max } else { Rule::Min }, true)
            }
            None if key.name == "path" => branches.iter().map(|branch| Some(branch.label.clone())).collect(),
            None => continue,
        };
        for branch in branches.iter_mut() {
            branch.children.sort_by(|&a, &b| directed(order::compare(ranks[a].as_ref(), ranks[b].as_ref())));
            branch.rows.sort_by(|a, b| {
                match (attr.and_then(|attr| cell(a, attr)), attr.and_then(|attr| cell(b, attr))) {
                    (Some(a), Some(b)) => directed(a.compare(b)),
                    (a, b) => a.is_none().cmp(&b.is_none()),
                }
            });
        }
    }
}
