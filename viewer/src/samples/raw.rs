//! Samples without names, as a checkpoint holds them. `docs/cali-format.md` describes the records.
//!
//! Making them reads no symbol and calls nothing in the C library that allocates.

use calicore_profile::{NodeId, Profile, Properties, Record, Records, Value, ValueType};
use calicore_sampler::{Module, StackId};
use foldhash::HashMap;

use super::{Amounts, Row, Unnamed};
use crate::Summary;
use crate::names::{File, Names, offsets_by_module, parse_place, place_text};
use crate::terms::{CALLPATH, WAITING};

/// A stack, outermost first.
const FRAME: &str = "calicore.frame";
/// A record for each file, whose number frames refer to.
const MODULE: [&str; 3] = ["calicore.module", "calicore.module.path", "calicore.module.version"];
/// As many as a sampler keeps.
const MOST_MODULES: usize = 1 << 20;

/// Without `has_callers`, a stack is only its innermost frame.
pub fn raw(samples: Unnamed, modules: &[std::sync::Arc<Module>], has_callers: bool) -> Profile {
    let mut profile = Profile::from_parts(samples.context, Records::default());
    let offsets = offsets_by_module(modules.len(), samples.stacks.iter().map(|&(_, place)| place));
    for (index, module) in modules.iter().enumerate().filter(|(index, _)| !offsets[*index].is_empty()) {
        let File { path, version } = File::of(module);
        let values = MODULE.into_iter().zip([Value::UInt(index as u64), path.into(), version.into()]);
        let values: Vec<_> = values
            .map(|(name, value)| (profile.attribute(name, value.value_type(), Properties::KEY), value))
            .collect();
        profile.push_record(&[], &values);
    }
    let frame = profile.attribute(FRAME, ValueType::Str, Properties::SKIP_EVENTS);
    let mut nodes: Vec<NodeId> = Vec::with_capacity(samples.stacks.len());
    for (caller, place) in samples.stacks {
        let caller = caller.filter(|_| has_callers).map(|caller| nodes[caller as usize]);
        nodes.push(profile.child(caller, frame, place_text(place).into()));
    }
    for Row { region, stack, keys, amounts } in samples.rows {
        let stack =
            stack.map_or_else(|| profile.child(None, frame, WAITING.into()), |stack| nodes[stack as usize]);
        amounts.push(&mut profile, region.into_iter().chain([stack]), &keys);
    }
    profile
}

/// Whether its samples still need [`name`].
pub fn is_raw(file: &Profile) -> bool {
    let Some(frame) = file.find_attribute(FRAME) else { return false };
    file.records().iter().any(|record| record.refs.iter().any(|&id| file.node(id).attr == frame))
}

/// Reads the files that ran. One that has changed is refused, and the summary's problems say so.
pub fn name(raw: Profile) -> Profile {
    let Some(frame) = raw.find_attribute(FRAME) else { return raw };
    let mut samples = Unnamed { context: raw.context().clone(), stacks: Vec::new(), rows: Vec::new() };
    let mut stack_of = HashMap::<NodeId, StackId>::default();
    for (id, node) in (0..).map_while(|index| raw.node_at(index)).map(|id| (id, raw.node(id))) {
        if let Some(text) = node.value.as_str().filter(|&text| node.attr == frame && text != WAITING) {
            let caller = node.parent.and_then(|parent| stack_of.get(&parent).copied());
            stack_of.insert(id, samples.stacks.len() as StackId);
            samples.stacks.push((caller, parse_place(text)));
        }
    }
    let mut files = Vec::new();
    for record in raw.records().iter() {
        if let Some((index, file)) = module_in(&raw, record) {
            files.resize(files.len().max(index + 1), File::default());
            files[index] = file;
        } else if let Some(stack) = record.refs.iter().find(|&&id| raw.node(id).attr == frame) {
            let (amounts, keys) = Amounts::of(&raw, record);
            let region = record.refs.iter().find(|&id| id != stack).copied();
            samples.rows.push(Row { region, stack: stack_of.get(stack).copied(), keys, amounts });
        }
    }
    let names = Names::of_files(&files, samples.stacks.iter().map(|&(_, place)| place));
    let summary = Summary::of(&raw);
    let has_callers = summary.as_ref().is_none_or(|summary| summary.callpath_processes > 0.0);
    if let Some(mut summary) = summary.filter(|_| !names.problems.is_empty()) {
        summary.problems.extend(names.problems.clone());
        summary.store(&mut samples.context);
    }
    samples.named(&names, |name| has_callers || name != CALLPATH)
}

fn module_in(raw: &Profile, record: Record<'_>) -> Option<(usize, File)> {
    let [index, path, version] = MODULE.map(|name| record.get(raw, raw.find_attribute(name)?));
    let index = usize::try_from(index?.as_integer()?).ok().filter(|&index| index < MOST_MODULES)?;
    Some((
        index,
        File { path: path?.to_string(), version: version.map(Value::to_string).unwrap_or_default() },
    ))
}
