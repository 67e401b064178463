//! Hangs records into a tree by their regions and call paths.
//!
//! Each node of the context is walked once per starting point, so a record at every level of a deep
//! path costs no more than the path. A branch's index is above its parent's.

use calicore_profile::{AttrId, Context, Entry, NodeId, Properties, Record, Records, Value};
use foldhash::HashMap;

use super::trim::trims;
use crate::ast::{Field, Tree};

pub(super) const ROOT: usize = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kind {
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
    context: &'a Context,
    options: &'a Tree,
    /// By attribute.
    kinds: Vec<Kind>,
    branches: Vec<Branch>,
    by_label: HashMap<(usize, Option<AttrId>, Value), usize>,
    /// Where a path of the context ends, by the kind followed and the starting point.
    ends: HashMap<(Kind, usize, NodeId), usize>,
    /// By node and kind: the nearest node of that kind, at or above it.
    nearest: Vec<[Option<NodeId>; 3]>,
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
    let mut nearest = Vec::<[Option<NodeId>; 3]>::new();
    while let Some(id) = context.node_at(nearest.len()) {
        let node = context.node(id);
        let mut by_kind = node.parent.map_or([None; 3], |parent| nearest[parent.index()]);
        by_kind[kinds[node.attr.index()] as usize] = Some(id);
        nearest.push(by_kind);
    }
    let root =
        Branch { label: "".into(), is_frame: false, parent: ROOT, children: Vec::new(), rows: Vec::new() };
    let (by_label, ends) = (HashMap::default(), HashMap::default());
    let mut builder = Builder { context, options, kinds, branches: vec![root], by_label, ends, nearest };

    let mut homeless = 0;
    for record in records.iter() {
        match builder.place(record, leaves_only) {
            ROOT => homeless += 1,
            branch => {
                let row = builder.row(record);
                builder.branches[branch].rows.push(row);
            }
        }
    }
    (builder.branches, homeless)
}

impl Builder<'_> {
    fn place(&mut self, record: Record<'_>, leaves_only: bool) -> usize {
        let mut at = if leaves_only {
            let leaf = record.pairs(self.context).find(|(attr, _)| self.kinds[attr.index()] == Kind::Region);
            leaf.map_or(ROOT, |(attr, value)| self.step(Kind::Region, ROOT, attr, value))
        } else {
            self.descend(Kind::Region, ROOT, record)
        };
        if let (ROOT, Some(label)) = (at, &self.options.no_path) {
            at = self.child(ROOT, None, &label.as_str().into(), false);
        }
        if self.options.frames.is_some() { self.descend(Kind::Frame, at, record) } else { at }
    }

    /// Follows the record's values of one kind down from the branch `at`.
    fn descend(&mut self, kind: Kind, mut at: usize, record: Record<'_>) -> usize {
        let context = self.context;
        for entry in record.entries().rev() {
            match entry {
                Entry::Value(attr, value) => at = self.step(kind, at, attr, value),
                Entry::Ref(leaf) => {
                    let (start, mut unknown) = (at, Vec::new());
                    for id in self.chain(kind, leaf) {
                        if let Some(&end) = self.ends.get(&(kind, start, id)) {
                            at = end;
                            break;
                        }
                        unknown.push(id);
                    }
                    for &id in unknown.iter().rev() {
                        at = self.step(kind, at, context.node(id).attr, &context.node(id).value);
                        self.ends.insert((kind, start, id), at);
                    }
                }
            }
        }
        at
    }

    /// The nodes of one kind on the path to `leaf`, innermost first.
    fn chain(&self, kind: Kind, leaf: NodeId) -> impl Iterator<Item = NodeId> {
        let nearest = move |id: NodeId| self.nearest[id.index()][kind as usize];
        std::iter::successors(nearest(leaf), move |&id| nearest(self.context.node(id).parent?))
    }

    fn step(&mut self, kind: Kind, at: usize, attr: AttrId, value: &Value) -> usize {
        let is_outermost_frame = kind == Kind::Frame && !self.branches[at].is_frame;
        let is_trimmed =
            || value.as_str().is_some_and(|name| self.options.trim.iter().any(|trim| trims(trim, name)));
        if self.kinds[attr.index()] != kind || (is_outermost_frame && is_trimmed()) {
            return at;
        }
        self.child(at, Some(attr), value, kind == Kind::Frame)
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

    fn row(&self, record: Record<'_>) -> Row {
        let mut row = Row::new();
        let mut add = |attr: AttrId, value: &Value| {
            if self.kinds[attr.index()] == Kind::Data && cell(&row, attr).is_none() {
                row.push((attr, value.clone()));
            }
        };
        for entry in record.entries() {
            match entry {
                Entry::Value(attr, value) => add(attr, value),
                Entry::Ref(leaf) => {
                    for id in self.chain(Kind::Data, leaf) {
                        add(self.context.node(id).attr, &self.context.node(id).value);
                    }
                }
            }
        }
        row
    }
}
