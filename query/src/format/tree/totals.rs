//! Combines a column's values over a branch's records, and over the branches beneath it.

use calicore_profile::{AttrId, Context, Properties, Value};

use super::build::{Branch, Row, cell};
use crate::Query;
use crate::sum::Sum;

/// How several values of a column make one. The column's name says which is meaningful.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rule {
    Sum,
    /// A sum that already holds the branches beneath.
    Inclusive,
    Min,
    Max,
    /// The least of values that already hold the branches beneath.
    InclusiveMin,
    /// Text, keys, means and ratios do not add up: shown only where a branch's own records agree.
    Label,
}

impl Rule {
    pub fn of(query: &Query, context: &Context, attr: AttrId) -> Self {
        let attribute = context.attr(attr);
        let name = &*attribute.name;
        let is_key = query.group_by.iter().flat_map(|group_by| &group_by.keys).any(|key| key.name() == name);
        let is_inclusive = name.contains(".inclusive")
            || name
                .split('#')
                .any(|part| ["inclusive", "iscale", "ipercent_total", "iscsum"].contains(&part));
        match name.split_once('#').map(|(function, _)| function) {
            _ if is_key || !attribute.is(Properties::AS_VALUE) || name == "mpi.rank" => Self::Label,
            Some("min") if is_inclusive => Self::InclusiveMin,
            Some("min" | "imin") => Self::Min,
            Some("max" | "imax") => Self::Max,
            Some("avg" | "any" | "ratio" | "iratio" | "variance" | "iteration") => Self::Label,
            _ if is_inclusive => Self::Inclusive,
            _ => Self::Sum,
        }
    }
}

#[derive(Clone, Debug, Default)]
struct Total {
    sum: Sum,
    chosen: Option<Value>,
    disagrees: bool,
}

impl Total {
    fn add(&mut self, rule: Rule, value: &Value) {
        match (rule, &self.chosen) {
            (Rule::Sum | Rule::Inclusive, _) if value.is_number() => self.sum.add(value),
            (Rule::Min | Rule::InclusiveMin, Some(chosen)) if value.compare(chosen).is_ge() => {}
            (Rule::Max, Some(chosen)) if value.compare(chosen).is_le() => {}
            (Rule::Min | Rule::InclusiveMin | Rule::Max, _) | (_, None) => self.chosen = Some(value.clone()),
            (_, Some(chosen)) => self.disagrees |= chosen != value,
        }
    }

    fn value(&self) -> Option<Value> {
        self.sum.value().or_else(|| self.chosen.clone().filter(|_| !self.disagrees))
    }
}

/// For each branch, the column over its own records and, with `beneath`, over all under it.
pub(super) fn column(branches: &[Branch], attr: AttrId, rule: Rule, beneath: bool) -> Vec<Option<Value>> {
    let mut totals = vec![Total::default(); branches.len()];
    for (index, branch) in branches.iter().enumerate().rev() {
        let mut total = Total::default();
        branch.rows.iter().filter_map(|row| cell(row, attr)).for_each(|value| total.add(rule, value));
        let is_complete = !beneath
            || matches!(rule, Rule::Label | Rule::InclusiveMin)
            || (rule == Rule::Inclusive && total.value().is_some());
        for child in branch.children.iter().filter(|_| !is_complete).map(|&child| &totals[child]) {
            total.sum.merge(&child.sum);
            if let (Rule::Min | Rule::Max, Some(value)) = (rule, &child.chosen) {
                total.add(rule, value);
            }
        }
        totals[index] = total;
    }
    totals.iter().map(Total::value).collect()
}

/// Leaves each branch one row, of the `columns` combined.
pub(super) fn collapse(branches: &mut [Branch], columns: &[(AttrId, Rule)], beneath: bool) {
    let mut rows = vec![Row::new(); branches.len()];
    for &(attr, rule) in columns {
        for (row, value) in rows.iter_mut().zip(column(branches, attr, rule, beneath)) {
            row.extend(value.map(|value| (attr, value)));
        }
    }
    for (branch, row) in branches.iter_mut().zip(rows) {
        branch.rows = vec![row];
    }
}
