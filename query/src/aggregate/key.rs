//! Which group a record belongs to.
//!
//! Each node of the context tree is reduced once, from its parent's result, to the key attributes on
//! its path. A record's key then costs one lookup per path, however deep that is.

use std::hash::{Hash, Hasher};

use calicore_profile::{AttrId, Attribute, Context, NodeId, Properties, Record, Value};
use foldhash::HashMap;

use crate::ast::{Field, GroupBy};

/// A path reduced to its key attributes: the regions, and the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Chains {
    pub path: Option<NodeId>,
    pub other: Option<NodeId>,
}

impl Hash for Chains {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        let number = |chain: Option<NodeId>| chain.map_or(0, |id| id.index() as u64 + 1);
        state.write_u64(number(self.path) << 32 | number(self.other));
    }
}

/// A key that can be made without changing the context. Several may stand for one group.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct RawKey {
    /// Those of the first path that has any key. Most records have no more.
    first: Chains,
    more: Vec<Chains>,
    values: Vec<(AttrId, Value)>,
}

impl Hash for RawKey {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.first.hash(state);
        self.more.iter().for_each(|chains| chains.hash(state));
        self.values.iter().for_each(|pair| pair.hash(state));
    }
}

/// What identifies a group.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub chains: Chains,
    pub values: Vec<(AttrId, Value)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Use {
    Never,
    /// In the context tree only.
    InTree,
    /// Also where it stands in the record itself.
    Always,
}

#[derive(Debug, Default)]
pub(super) struct Keys {
    /// By attribute.
    uses: Vec<Use>,
    /// By node.
    reduced: Vec<Chains>,
    /// An outer and an inner chain, joined.
    joined: HashMap<(NodeId, NodeId), NodeId>,
}

impl Keys {
    /// Catches up with the attributes and nodes that `context` has gained.
    pub fn prepare(&mut self, group_by: Option<&GroupBy>, context: &mut Context) {
        self.uses = context.attributes().map(|(_, attribute)| use_of(attribute, group_by, context)).collect();
        while let Some(id) = context.node_at(self.reduced.len()) {
            let node = context.node(id);
            let mut chains = node.parent.map_or_else(Chains::default, |parent| self.reduced[parent.index()]);
            if self.uses[node.attr.index()] != Use::Never {
                let is_nested = context.attr(node.attr).is(Properties::NESTED);
                let chain = if is_nested { &mut chains.path } else { &mut chains.other };
                let is_whole = *chain == node.parent;
                *chain =
                    Some(if is_whole { id } else { context.child(*chain, node.attr, node.value.clone()) });
            }
            self.reduced.push(chains);
        }
    }

    /// Overwrites `key` with that of `record`.
    #[inline]
    pub fn read(&self, record: Record<'_>, key: &mut RawKey) {
        key.first = Chains::default();
        key.more.clear();
        key.values.clear();
        for chains in record.refs.iter().map(|node| self.reduced[node.index()]) {
            if key.first == Chains::default() {
                key.first = chains;
            } else if chains != Chains::default() {
                key.more.push(chains);
            }
        }
        for pair in record.values {
            if self.uses[pair.0.index()] == Use::Always {
                key.values.push(pair.clone());
            }
        }
        if key.values.len() > 1 {
            key.values.sort_by_key(|(attr, _)| *attr);
        }
    }

    /// Joins the record's chains into one of each kind, the last outermost.
    pub fn canonical(&mut self, context: &mut Context, key: RawKey) -> Key {
        let mut chains = Chains::default();
        for inner in key.more.iter().rev().chain([&key.first]) {
            chains.path = self.join(context, chains.path, inner.path);
            chains.other = self.join(context, chains.other, inner.other);
        }
        Key { chains, values: key.values }
    }

    fn join(
        &mut self,
        context: &mut Context,
        outer: Option<NodeId>,
        inner: Option<NodeId>,
    ) -> Option<NodeId> {
        let (Some(outer), Some(_)) = (outer, inner) else { return outer.or(inner) };
        let (mut end, mut next, mut missing) = (outer, inner, Vec::new());
        while let Some(id) = next {
            if let Some(&known) = self.joined.get(&(outer, id)) {
                end = known;
                break;
            }
            missing.push(id);
            next = context.node(id).parent;
        }
        for &id in missing.iter().rev() {
            let node = context.node(id);
            end = context.child(Some(end), node.attr, node.value.clone());
            self.joined.insert((outer, id), end);
        }
        Some(end)
    }
}

/// An attribute is a key by its name, by the name of its metadata (a class), or as part of the path.
fn use_of(attribute: &Attribute, group_by: Option<&GroupBy>, context: &Context) -> Use {
    let Some(GroupBy { keys, .. }) = group_by else { return Use::InTree };
    let is_key = |name: &str| keys.iter().any(|key| matches!(key, Field::Attribute(key) if key == name));
    if is_key(&attribute.name)
        || attribute.metadata.iter().any(|(class, _)| is_key(&context.attr(*class).name))
    {
        Use::Always
    } else if attribute.is(Properties::NESTED) && keys.contains(&Field::Path) {
        Use::InTree
    } else {
        Use::Never
    }
}
