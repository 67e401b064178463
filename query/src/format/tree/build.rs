//! Hangs records into a tree by their regions and call paths.
//!
//! A branch's index is above its parent's.

use calicore_profile::{AttrId, Context, Paths, Properties, Record, Records, Value};
use foldhash::HashMap;

use super::trim::trims;
use crate::ast::{Field, Tree};

pub(super) const ROOT: usize = 0;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Region,
    Frame,
    /// Not part of the tree's shape: a column.
    Data,
}

/// A record's innermost value of each attribute that is not part of the tree's shape.
pub(super) type Row = Vec<(AttrId, Value)>;

pub(super) fn cell(row: &Row, attr: AttrId) -> Option<&Value> {
    row.iter().find(|(of, _)| *of == attr).map(|(_, value)| value)
}

#[derive(Debug)]
pub(super) struct Branch {
    pub label: Value,
    pub is_frame: bool,
    pub parent: usize,
    pub children: Vec<usize>,
    pub rows: Vec<Row>,
}

struct Builder<'a> {
    options: &'a Tree,
    branches: Vec<Branch>,
    by_label: HashMap<(usize, Option<AttrId>, Value), usize>,
}

/// The branches, from the root on, and the number of records that have no place in them.
/// With `leaves_only`, a record hangs under its innermost region alone.
pub(super) fn build(
    options: &Tree,
    context: &Context,
    records: &Records,
    leaves_only: bool,
) -> (Vec<Branch>, usize) {
    let listed = |name: &str| options.path_attributes.iter().any(|field| field.name() == name);
    let uses_nested = options.path_attributes.is_empty() || options.path_attributes.contains(&Field::Path);
    let kinds: Vec<Kind> = (context.attributes())
        .map(|(_, attribute)| match &*attribute.name {
            name if options.frames.as_deref() == Some(name) => Kind::Frame,
            name if listed(name) || (uses_nested && attribute.is(Properties::NESTED)) => Kind::Region,
            _ => Kind::Data,
        })
        .collect();
    let root =
        Branch { label: "".into(), is_frame: false, parent: ROOT, children: Vec::new(), rows: Vec::new() };
    let mut builder = Builder { options, branches: vec![root], by_label: HashMap::default() };
    let [mut regions, mut frames, data] = [Kind::Region, Kind::Frame, Kind::Data]
        .map(|kind| Paths::new(context, |attr| kinds[attr.index()] == kind));

    let mut homeless = 0;
    for record in records.iter() {
        let mut region = |at, attr, value: &Value| builder.child(at, Some(attr), value, false);
        let mut at = if leaves_only {
            let leaf = record.pairs(context).find(|(attr, _)| kinds[attr.index()] == Kind::Region);
            leaf.map_or(ROOT, |(attr, value)| region(ROOT, attr, value))
        } else {
            regions.follow(ROOT, record, region)
        };
        if let (ROOT, Some(label)) = (at, &options.no_path) {
            at = builder.child(ROOT, None, &label.as_str().into(), false);
        }
        match frames.follow(at, record, |at, attr, value| builder.frame(at, attr, value)) {
            ROOT => homeless += 1,
            branch => builder.branches[branch].rows.push(row(&data, record)),
        }
    }
    (builder.branches, homeless)
}

impl Builder<'_> {
    fn frame(&mut self, at: usize, attr: AttrId, value: &Value) -> usize {
        let is_trimmed = |name| self.options.trim.iter().any(|trim| trims(trim, name));
        if !self.branches[at].is_frame && value.as_str().is_some_and(is_trimmed) {
            return at;
        }
        self.child(at, Some(attr), value, true)
    }

    fn child(&mut self, parent: usize, attr: Option<AttrId>, label: &Value, is_frame: bool) -> usize {
        *self.by_label.entry((parent, attr, label.clone())).or_insert_with(|| {
            let index = self.branches.len();
            self.branches[parent].children.push(index);
            self.branches.push(Branch {
                label: label.clone(),
                is_frame,
                parent,
                children: Vec::new(),
                rows: Vec::new(),
            });
            index
        })
    }
}

fn row(data: &Paths<'_, usize>, record: Record<'_>) -> Row {
    let mut row = Row::new();
    for (attr, value) in record.entries().flat_map(|entry| data.within(entry)) {
        if cell(&row, attr).is_none() {
            row.push((attr, value.clone()));
        }
    }
    row
}
