//! Records: borrowed, owned, and packed into a list.

use crate::{AttrId, Context, NodeId, Value};

/// One measurement: the paths it was taken under, and its own values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Record<'a> {
    /// The innermost node of each path. Where several hold regions, the first is the innermost.
    pub refs: &'a [NodeId],
    /// Values that stand in the record itself.
    pub values: &'a [(AttrId, Value)],
    /// How many of `values` are listed ahead of `refs`, as a group's keys are.
    pub leading: usize,
}

/// One part of a [`Record`].
#[derive(Clone, Copy, Debug)]
pub enum Entry<'a> {
    /// A path in the context tree.
    Ref(NodeId),
    /// A value of the record's own.
    Value(AttrId, &'a Value),
}

impl<'a> Record<'a> {
    /// A record of `refs`, then `values`.
    #[inline]
    pub fn new(refs: &'a [NodeId], values: &'a [(AttrId, Value)]) -> Self {
        Self { refs, values, leading: 0 }
    }

    /// The parts in the order they are listed.
    #[inline]
    pub fn entries(self) -> impl DoubleEndedIterator<Item = Entry<'a>> {
        let (before, after) = self.values.split_at(self.leading.min(self.values.len()));
        let entry = |(attr, value): &'a (AttrId, Value)| Entry::Value(*attr, value);
        before
            .iter()
            .map(entry)
            .chain(self.refs.iter().map(|&id| Entry::Ref(id)))
            .chain(after.iter().map(entry))
    }

    /// Every attribute and value, with each path innermost first.
    #[inline]
    pub fn pairs(self, context: &'a Context) -> impl Iterator<Item = (AttrId, &'a Value)> {
        self.entries().flat_map(move |entry| entry.pairs(context))
    }

    /// The record without its paths if none can have `attr`, so that finding a metric costs no walk.
    #[inline]
    pub fn narrowed_to(self, context: &Context, attr: AttrId) -> Self {
        if context.attr(attr).in_tree { self } else { Self::new(&[], self.values) }
    }

    /// The first, and so the innermost, value of `attr`.
    #[inline]
    pub fn get(self, context: &'a Context, attr: AttrId) -> Option<&'a Value> {
        let mut pairs = self.narrowed_to(context, attr).pairs(context);
        pairs.find(|(candidate, _)| *candidate == attr).map(|(_, value)| value)
    }
}

impl<'a> Entry<'a> {
    /// The one value, or those of the path, innermost first.
    #[inline]
    pub fn pairs(self, context: &'a Context) -> impl Iterator<Item = (AttrId, &'a Value)> {
        let (mut next, mut own) = match self {
            Self::Ref(id) => (Some(id), None),
            Self::Value(attr, value) => (None, Some((attr, value))),
        };
        std::iter::from_fn(move || {
            let Some(id) = next else { return own.take() };
            let node = context.node(id);
            next = node.parent;
            Some((node.attr, &node.value))
        })
    }
}

/// An owned [`Record`], to be filled and reused.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RecordBuf {
    /// See [`Record::refs`].
    pub refs: Vec<NodeId>,
    /// See [`Record::values`].
    pub values: Vec<(AttrId, Value)>,
}

impl RecordBuf {
    /// Borrows the contents.
    #[inline]
    pub fn as_record(&self) -> Record<'_> {
        Record::new(&self.refs, &self.values)
    }

    /// Empties the record and keeps its memory.
    #[inline]
    pub fn clear(&mut self) {
        self.refs.clear();
        self.values.clear();
    }
}

/// A list of records, without an allocation for each.
#[derive(Clone, Debug, Default)]
pub struct Records {
    refs: Vec<NodeId>,
    values: Vec<(AttrId, Value)>,
    ends: Vec<End>,
}

#[derive(Clone, Copy, Debug, Default)]
struct End {
    refs: usize,
    values: usize,
    leading: usize,
}

impl Records {
    /// Appends a copy of `record`.
    pub fn push(&mut self, record: Record<'_>) {
        self.refs.extend_from_slice(record.refs);
        self.values.extend_from_slice(record.values);
        self.ends.push(End { refs: self.refs.len(), values: self.values.len(), leading: record.leading });
    }

    /// Appends all of `other`.
    pub fn append(&mut self, other: Self) {
        let (refs, values) = (self.refs.len(), self.values.len());
        let moved = |end: End| End { refs: end.refs + refs, values: end.values + values, ..end };
        self.ends.extend(other.ends.into_iter().map(moved));
        self.refs.extend(other.refs);
        self.values.extend(other.values);
    }

    /// The number of records.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there is no record.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The records, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Record<'_>> + Clone {
        self.ends.iter().enumerate().map(|(index, end)| {
            let start = index.checked_sub(1).map_or(End::default(), |before| self.ends[before]);
            Record {
                refs: &self.refs[start.refs..end.refs],
                values: &self.values[start.values..end.values],
                leading: end.leading,
            }
        })
    }
}
