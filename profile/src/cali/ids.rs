//! What each id of one file stands for, at each line.
//!
//! Files joined with `cat` define the same id again. Records are decoded after later definitions
//! have been read, so a replaced meaning is kept until its records are done.

use foldhash::HashMap;

use crate::{AttrId, NodeId, ValueType};

/// What a node is good for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    /// A step of a path that records may refer to.
    Path,
    /// A type, or something between a type and an attribute.
    Metadata,
    /// An attribute, with the type that this file gives it.
    Attribute(AttrId, ValueType),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Meaning {
    pub node: NodeId,
    pub role: Role,
    /// The node's depth, if it is on a path.
    pub depth: u32,
    /// The line that completed the definition.
    pub since: u64,
}

#[derive(Debug, Default)]
pub(super) struct IdMap {
    current: HashMap<u64, Meaning>,
    /// Earlier meanings, oldest first.
    replaced: HashMap<u64, Vec<Meaning>>,
}

impl IdMap {
    pub fn define(&mut self, id: u64, meaning: Meaning) {
        if let Some(earlier) = self.current.insert(id, meaning) {
            self.replaced.entry(id).or_default().push(earlier);
        }
    }

    /// What `id` means to a record or node in `line`.
    #[inline]
    pub fn get(&self, id: u64, line: u64) -> Option<Meaning> {
        let meaning = self.current.get(&id)?;
        if meaning.since <= line {
            return Some(*meaning);
        }
        let earlier = self.replaced.get(&id)?;
        earlier[..earlier.partition_point(|meaning| meaning.since <= line)].last().copied()
    }

    /// Whether every id has one meaning in all lines that are still to be decoded.
    pub fn is_stable(&self) -> bool {
        self.replaced.is_empty()
    }

    /// Drops the meanings that no line after `line` can have.
    pub fn forget_up_to(&mut self, line: u64) {
        self.replaced.retain(|id, earlier| {
            let outdated = earlier.partition_point(|meaning| meaning.since <= line).saturating_sub(1);
            earlier.drain(..outdated);
            self.current.get(id).is_some_and(|meaning| meaning.since > line)
        });
    }
}
