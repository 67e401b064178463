//! Follows the values of some attributes through records, as a tree of regions or of frames needs.
//!
//! Each node is walked once for each starting point, so a record at every level of a deep path costs no more
//! than the path.

use std::hash::Hash;

use foldhash::HashMap;

use crate::{AttrId, Context, Entry, NodeId, Record, Value};

/// The paths that the chosen attributes form. `At` is a place in the caller's tree.
#[derive(Debug)]
pub struct Paths<'a, At = ()> {
    context: &'a Context,
    /// By attribute.
    is_chosen: Vec<bool>,
    /// By node: the nearest chosen one, at or above it.
    nearest: Vec<Option<NodeId>>,
    /// Where a path ends, by its starting point.
    ends: HashMap<(At, NodeId), At>,
}

impl<'a, At: Copy + Eq + Hash> Paths<'a, At> {
    /// Of the attributes that are `chosen`.
    pub fn new(context: &'a Context, chosen: impl Fn(AttrId) -> bool) -> Self {
        let is_chosen: Vec<_> = context.attributes().map(|(attr, _)| chosen(attr)).collect();
        let mut nearest = Vec::<Option<NodeId>>::with_capacity(context.node_count());
        while let Some(id) = context.node_at(nearest.len()) {
            let node = context.node(id);
            let above = node.parent.and_then(|parent| nearest[parent.index()]);
            nearest.push(if is_chosen[node.attr.index()] { Some(id) } else { above });
        }
        Self { context, is_chosen, nearest, ends: HashMap::default() }
    }

    /// The chosen values in `entry`, innermost first.
    pub fn within<'b>(&'b self, entry: Entry<'b>) -> impl Iterator<Item = (AttrId, &'b Value)> {
        let (value, leaf) = match entry {
            Entry::Value(attr, value) => (self.is_chosen[attr.index()].then_some((attr, value)), None),
            Entry::Ref(leaf) => (None, Some(leaf)),
        };
        let nodes = leaf.into_iter().flat_map(|leaf| self.chain(leaf)).map(|id| self.context.node(id));
        value.into_iter().chain(nodes.map(|node| (node.attr, &node.value)))
    }

    /// Where the chosen values of `record` lead from `at`, outermost first. A `step` that is known is not repeated.
    pub fn follow(
        &mut self,
        mut at: At,
        record: Record<'_>,
        mut step: impl FnMut(At, AttrId, &Value) -> At,
    ) -> At {
        for entry in record.entries().rev() {
            match entry {
                Entry::Value(attr, value) if self.is_chosen[attr.index()] => at = step(at, attr, value),
                Entry::Value(..) => {}
                Entry::Ref(leaf) => {
                    let (start, mut unknown) = (at, Vec::new());
                    for id in self.chain(leaf) {
                        if let Some(&end) = self.ends.get(&(start, id)) {
                            at = end;
                            break;
                        }
                        unknown.push(id);
                    }
                    for &id in unknown.iter().rev() {
                        at = step(at, self.context.node(id).attr, &self.context.node(id).value);
                        self.ends.insert((start, id), at);
                    }
                }
            }
        }
        at
    }

    /// The chosen nodes on the path to `leaf`, innermost first.
    fn chain(&self, leaf: NodeId) -> impl Iterator<Item = NodeId> {
        let nearest = |id: NodeId| self.nearest[id.index()];
        std::iter::successors(nearest(leaf), move |&id| nearest(self.context.node(id).parent?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Properties, ValueType};

    #[test]
    fn only_chosen_values_are_steps_and_each_is_taken_once_for_each_start() {
        let mut context = Context::new();
        let [digit, other] =
            ["digit", "other"].map(|name| context.attribute(name, ValueType::Int, Properties::DEFAULT));
        let leaf = [(digit, 1), (other, 9), (digit, 2)]
            .into_iter()
            .fold(None, |parent, (attr, value)| Some(context.child(parent, attr, Value::Int(value))));
        let (mut paths, mut steps) = (Paths::new(&context, |attr| attr == digit), 0);
        let ends = [0, 0, 7].map(|start| {
            paths.follow(start, Record::new(leaf.as_slice(), &[]), |at, _, value| {
                steps += 1;
                10 * at + value.as_integer().unwrap()
            })
        });
        assert_eq!((ends, steps), ([12, 12, 712], 4));
        let within = paths.within(Entry::Ref(leaf.unwrap())).map(|(_, value)| value.to_string());
        assert_eq!(Vec::from_iter(within), ["2", "1"]);
    }
}
