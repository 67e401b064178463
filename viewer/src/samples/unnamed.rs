//! Gives the stacks of samples their names, and so turns them into records.

use std::collections::BTreeMap;
use std::sync::Arc;

use calicore_profile::{AttrId, Context, NodeId, Profile, Properties, Records, Value, ValueType};
use calicore_sampler::{Place, StackId};

use super::{Amounts, Keys};
use crate::names::{Named, Names};
use crate::terms::{CALLPATH, FUNCTION, WAITING};

/// Starts the names of our frames between a program and its MPI or its allocator, which an unprofiled call does not have.
const WRAPPERS: [&str; 2] = ["calicore_adapters::mpi::calls::", "calicore_adapters::memory::calls::"];
/// What a record may say about the sampled address.
const ADDRESS: [&str; 3] = ["module#cali.sampler.pc", FUNCTION, "sourceloc#cali.sampler.pc"];

/// The samples of one region, stack and CPU or thread.
pub struct Row {
    /// `None` outside all regions.
    pub region: Option<NodeId>,
    /// `None` for waiting.
    pub stack: Option<StackId>,
    /// The CPU or thread.
    pub keys: Keys,
    /// Their sums.
    pub amounts: Amounts,
}

/// The samples of one process, before they have names.
pub struct Unnamed {
    /// Has the regions and the globals.
    pub context: Context,
    /// Each stack's caller, which comes before it, and its innermost place.
    pub stacks: Vec<(Option<StackId>, Place)>,
    /// Several may have one region, stack and keys.
    pub rows: Vec<Row>,
}

impl Unnamed {
    /// Records with the attributes that are `wanted`, in an order that does not depend on addresses.
    pub fn named(self, names: &Names, wanted: impl Fn(&str) -> bool) -> Profile {
        let mut profile = Profile::from_parts(self.context, Records::default());
        let mut text =
            |name| wanted(name).then(|| profile.attribute(name, ValueType::Str, Properties::SKIP_EVENTS));
        let (callpath, address) = (text(CALLPATH), ADDRESS.map(text));

        // For each stack, its call path, and that which its callees continue.
        let mut callpaths: Vec<[Option<NodeId>; 2]> = Vec::with_capacity(self.stacks.len());
        for &(caller, place) in &self.stacks {
            let (functions, start) =
                (&names.at(place).functions, caller.and_then(|it| callpaths[it as usize][1]));
            let path = chain(
                &mut profile,
                start,
                callpath.iter().flat_map(|&attr| functions.iter().map(move |name| (attr, name))),
            );
            let is_wrapper =
                functions.first().is_some_and(|name| WRAPPERS.iter().any(|prefix| name.starts_with(prefix)));
            callpaths.push([path, if is_wrapper { start } else { path }]);
        }
        let (mut sums, waiting) = (BTreeMap::<_, (Keys, Amounts)>::new(), Named::label(WAITING));
        for Row { region, stack, keys, amounts } in self.rows {
            let named = stack.map_or(&waiting, |stack| names.at(self.stacks[stack as usize].1));
            let location = address[2].and_then(|_| named.location());
            let texts = [Some(&named.module), named.functions.first(), location.as_ref()];
            let site = chain(
                &mut profile,
                None,
                address.into_iter().zip(texts).filter_map(|(attr, text)| attr.zip(text)),
            );
            let refs = [region, stack.and_then(|stack| callpaths[stack as usize][0]), site];
            let part: Vec<_> = keys.iter().map(|(_, value)| value.as_integer()).collect();
            sums.entry((stack.is_none(), refs, part)).or_insert((keys, Amounts::default())).1.add(amounts);
        }
        for ((_, refs, _), (keys, amounts)) in sums {
            amounts.push(&mut profile, refs.into_iter().flatten(), &keys);
        }
        profile
    }
}

fn chain<'a>(
    context: &mut Context,
    start: Option<NodeId>,
    links: impl Iterator<Item = (AttrId, &'a Arc<str>)>,
) -> Option<NodeId> {
    links.fold(start, |parent, (attr, text)| Some(context.child(parent, attr, Value::Str(text.clone()))))
}
