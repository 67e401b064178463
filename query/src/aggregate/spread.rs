//! Moves inclusive values from a region to the regions above it, once all records are in.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use calicore_profile::{Context, NodeId};
use foldhash::HashSet;

use super::key::{Chains, Key};
use super::plan::Fold;
use super::{Group, Groups, NEVER};

fn at_path(key: &Key, path: Option<NodeId>) -> Key {
    Key { chains: Chains { path, ..key.chains }, values: key.values.clone() }
}

/// Adds each group to its parent, deepest first, making the parents that have no record of their own.
pub(super) fn to_parents(groups: &mut Groups<Key>, context: &Context, folds: &[Fold], spreads: &[bool]) {
    let depth = |key: &Key| key.chains.path.map_or(0, |path| context.node(path).depth);
    let mut queue: BinaryHeap<(u32, usize)> = groups.keys().map(depth).zip(0..).collect();
    while let Some((level @ 2.., index)) = queue.pop() {
        let Some((key, child)) = groups.get_index(index).filter(|(_, child)| child.first_spreading != NEVER)
        else {
            continue;
        };
        let (key, child) =
            (at_path(key, key.chains.path.and_then(|path| context.node(path).parent)), child.clone());
        let known = groups.len();
        let parent = groups.entry(key).or_insert_with(|| {
            queue.push((level - 1, known));
            Group::new(folds, NEVER)
        });
        parent.merge(folds, &child.running, |slot| spreads[slot]);
        parent.first = parent.first.min(child.first_spreading);
        parent.first_spreading = parent.first_spreading.min(child.first_spreading);
    }
    // As in Caliper, a parent without an earlier record follows the child that first needed it.
    groups.sort_by_cached_key(|key, group| (group.first, Reverse(depth(key))));
}

/// Regroups by the innermost region. An inclusive value goes to each region on its path once, so
/// recursion does not count twice.
pub(super) fn over_callers(
    groups: Groups<Key>,
    context: &mut Context,
    folds: &[Fold],
    spreads: &[bool],
) -> Groups<Key> {
    let (mut merged, mut seen) = (Groups::<Key>::default(), HashSet::default());
    let mut add = |key: Key, group: &Group, is_own: bool| {
        let target = merged.entry(key).or_insert_with(|| Group::new(folds, group.first));
        target.merge(folds, &group.running, |slot| is_own || spreads[slot]);
    };
    for (key, group) in groups {
        if key.chains.path.is_none() {
            add(key, &group, true);
            continue;
        }
        seen.clear();
        let mut next = key.chains.path;
        while let Some(id) = next {
            let node = context.node(id).clone();
            let region = context.child(None, node.attr, node.value);
            if seen.insert(region) {
                add(at_path(&key, Some(region)), &group, seen.len() == 1);
            }
            next = node.parent.filter(|_| group.first_spreading != NEVER);
        }
    }
    merged
}
