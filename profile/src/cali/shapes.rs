//! The fast path for records: most of a trace's lines repeat an earlier one up to `,data=`.
//!
//! That start, the line's shape, is looked up by its bytes instead of being parsed and resolved again.
//! A miss, or anything unusual in the values, leaves the line to the general path, which alone
//! reports faults.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;

use super::syntax;
use crate::{AttrId, NodeId, RecordBuf, Value, ValueType};

const SLOTS: usize = 512;

#[derive(Clone, Debug, Default)]
struct Shape<'a> {
    text: &'a [u8],
    refs: Vec<NodeId>,
    attrs: Vec<(AttrId, ValueType)>,
}

/// Where a line's shape ends, and its slot.
#[derive(Clone, Copy, Debug)]
pub(super) struct Probe {
    length: usize,
    slot: usize,
}

/// The shapes last seen in one block, one per slot. No id may change its meaning meanwhile.
#[derive(Debug, Default)]
pub(super) struct Shapes<'a> {
    slots: Vec<Shape<'a>>,
    hasher: RandomState,
}

impl<'a> Shapes<'a> {
    /// `None` if a block of so few records cannot gain.
    pub fn for_block(records: usize) -> Option<Self> {
        (records > SLOTS)
            .then(|| Self { slots: vec![Shape::default(); SLOTS], hasher: RandomState::default() })
    }

    /// `fields` is the line after its `__rec=ctx`.
    #[inline]
    pub fn probe(&self, fields: &[u8]) -> Probe {
        // No other field name has a `d`, and ids are digits.
        let length =
            memchr::memchr(b'd', fields).map_or(fields.len(), |at| fields.len().min(at + "data=".len()));
        let mut hasher = self.hasher.build_hasher();
        hasher.write(&fields[..length]);
        Probe { length, slot: hasher.finish() as usize % SLOTS }
    }

    /// Overwrites `record`, and says whether it now holds the line.
    #[inline]
    pub fn decode(&self, probe: Probe, fields: &[u8], record: &mut RecordBuf) -> bool {
        let (shape, (text, mut data)) = (&self.slots[probe.slot], fields.split_at(probe.length));
        if shape.text != text {
            return false;
        }
        record.refs.clear();
        record.refs.extend(shape.refs.iter().copied());
        record.values.resize(shape.attrs.len(), (AttrId::NAME, Value::UInt(0)));
        for (index, (&(attr, value_type), pair)) in shape.attrs.iter().zip(&mut record.values).enumerate() {
            pair.0 = attr;
            let Some(rest) = syntax::leading_value(value_type, data, &mut pair.1) else { return false };
            data = match rest {
                [b'=', next @ ..] if index + 1 < shape.attrs.len() => next,
                [] => return index + 1 == shape.attrs.len(),
                _ => return false,
            };
        }
        data.is_empty()
    }

    /// Keeps the shape of a line whose `data`, if it has any, is its last field.
    pub fn remember(
        &mut self,
        probe: Probe,
        fields: &'a [u8],
        refs: &[NodeId],
        attrs: impl Iterator<Item = (AttrId, ValueType)>,
    ) {
        let shape = &mut self.slots[probe.slot];
        shape.text = &fields[..probe.length];
        refs.clone_into(&mut shape.refs);
        shape.attrs.clear();
        shape.attrs.extend(attrs);
    }
}
