//! Top-down counts in a file: how they are stored, and what a report and a viewer make of them.

use calicore_profile::{Context, NodeId, Profile, Properties, Records, Value, ValueType};
use calicore_topdown::{Breakdown, SLOTS_ATTRIBUTE};

use super::counted::{BySetup, Counted};
use super::render;
use super::rows::rows;
use super::setup::damaged;
use crate::notes::absent_ranks;
use crate::terms::{FUNCTION, rank_of};

/// The global with a process's [`Counted`], as JSON.
const COUNTS: &str = "calicore.topdown";

impl Counted {
    /// Writes the counts and their model into a profile's globals.
    pub fn store(&self, context: &mut Context) -> Result<(), String> {
        let counts = serde_json::to_string(self).map_err(|error| error.to_string())?;
        let flags = Properties::GLOBAL | Properties::SKIP_EVENTS | Properties::HIDDEN;
        let attr = context.attribute(COUNTS, ValueType::Str, flags);
        context.set_global(attr, counts.into());
        Ok(())
    }
}

fn load(files: &[Profile]) -> Result<BySetup, String> {
    let mut all = BySetup::default();
    for file in files {
        let counted: Counted =
            serde_json::from_str(file.global_text(COUNTS)).map_err(|error| damaged(&error.to_string()))?;
        if !counted.setup.describes(&counted.tallies) {
            return Err(damaged("they do not fit their groups"));
        }
        all.add(counted.name(|| None, rank_of(file)));
    }
    let absent = absent_ranks(files, all.0.iter().map(|counted| counted.summary.ranks).sum());
    all.0.first_mut().into_iter().zip(absent).for_each(|(first, note)| first.summary.problems.push(note));
    Ok(all)
}

/// The report that the processes of `files` would have given together.
pub fn render_files(files: Vec<Profile>) -> Result<Vec<u8>, String> {
    render(load(&files)?)
}

/// A record for each region without those inside it, and for each function, with its time and its categories.
pub fn for_viewer(files: Vec<Profile>) -> Result<Profile, String> {
    let all = load(&files)?;
    let context = files.first().map(|file| file.context().clone()).unwrap_or_default();
    let mut profile = Profile::from_parts(context, Records::default());
    let region = profile.attribute("region", ValueType::Str, Properties::NESTED);
    let time = profile.attribute("time.duration", ValueType::Double, Properties::METRIC);
    profile.set_unit(time, "sec");
    let problems =
        all.0.iter().flat_map(|counted| counted.summary.problems.iter().chain(&counted.setup.unavailable));
    let problems = Vec::from_iter(problems.map(String::as_str)).join("\n\n");
    if !problems.is_empty() {
        profile.set_named_global("calicore.problems", problems.into());
    }
    for counted in &all.0 {
        let plans = counted.setup.plans()?;
        let rows = rows(&counted.tallies, counted.setup.timings().len());
        let is_whole = rows.len() == 1;
        for row in rows {
            let names = row.path.iter().filter(|_| row.is_timed && !is_whole);
            let path =
                names.fold(None, |parent, name| Some(profile.child(parent, region, name.as_str().into())));
            let breakdown =
                row.own.sums.first().and_then(|sums| sums.longest(&plans)).map(|(.., breakdown)| breakdown);
            push(&mut profile, path, Some(row.own.time_ns as f64 * 1e-9), &breakdown.unwrap_or_default());
        }
        for (name, seconds, breakdown) in counted.samples.iter().flat_map(|samples| samples.estimates(&plans))
        {
            let attr = profile.attribute(FUNCTION, ValueType::Str, Properties::SKIP_EVENTS);
            let function = profile.child(None, attr, name.into());
            push(&mut profile, Some(function), seconds, &breakdown);
        }
    }
    Ok(profile)
}

fn push(profile: &mut Profile, node: Option<NodeId>, seconds: Option<f64>, breakdown: &Breakdown) {
    let amounts = [("time.duration", seconds), (SLOTS_ATTRIBUTE, breakdown.slots())];
    let amounts = amounts.into_iter().filter_map(|(name, amount)| Some((name, amount?)));
    let all = amounts.chain(breakdown.percentages().map(|(metric, percent)| (metric.attribute(), percent)));
    let values: Vec<_> = all
        .map(|(name, amount)| {
            (profile.attribute(name, ValueType::Double, Properties::METRIC), Value::Double(amount))
        })
        .collect();
    profile.push_record(node.as_slice(), &values);
}
