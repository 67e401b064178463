//! One process's part of a report, as a profile: its records, and a global that says how to show them.
//!
//! A rank saves that where MPI cannot merge, and a checkpoint holds it. `calicore report` reads it.

use std::hash::BuildHasher;

use calicore_configs::{Across, Plan, Report, View};
use calicore_profile::{Profile, Properties, RecordBuf, Records, Value, ValueType};
use serde::{Deserialize, Serialize};

use crate::{LoopSizes, Staged, Tables, counts, join_sections, samples};

/// The global with a [`Showing`], as JSON.
const VIEW: &str = "calicore.view";
/// Marks the records of the companion channel.
const COMPANION: &str = "calicore.companion";

/// How records become a report. The names are part of the file format.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Showing {
    /// By queries.
    Tables(Staged),
    /// With the recipe's config string.
    Samples(String),
    /// As `topdown-report`.
    Topdown,
}

impl Showing {
    /// For ranks.
    pub fn of(report: &Report) -> Self {
        match &report.across {
            Some(Across::Stages(stages)) => Self::Tables(Staged::Stages(stages.clone())),
            _ => Self::alone(report),
        }
    }

    /// For a process that is no rank.
    pub fn alone(report: &Report) -> Self {
        Self::Tables(match (&report.view, &report.across) {
            (View::Samples(view), _) => return Self::Samples(view.config()),
            (View::Topdown(_), _) => return Self::Topdown,
            (View::Records, Some(Across::Stages(stages))) => Staged::Stages(stages.clone()),
            (View::Records, _) => Staged::Query("select * format cali".into()),
            (View::Query(query), _) => Staged::Query(query.clone()),
            (View::Spot(view), _) => Staged::Spot(view.clone()),
            (View::Loops(view), _) => Staged::Loops(view.clone()),
        })
    }

    /// The same for reports that can be merged. A sampling recipe's options may differ.
    pub fn digest(&self) -> u64 {
        let text = if let Self::Samples(_) = self { String::new() } else { self.to_json() };
        foldhash::quality::FixedState::default().hash_one(text)
    }

    /// Makes `profile` a part of such a report.
    pub fn store(&self, profile: &mut Profile) {
        profile.set_named_global(VIEW, self.to_json().into());
    }

    fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    fn of_file(file: &Profile) -> Result<Self, String> {
        let text = file.global_text(VIEW);
        serde_json::from_str(text).map_err(|error| {
            format!(
                "a file's {VIEW} cannot be read: {error}\nhelp: use the calicore that wrote it, or cali-query"
            )
        })
    }
}

/// Adds the `records` of the companion channel to a part.
pub fn with_companion(mut profile: Profile, records: &Profile) -> std::io::Result<Profile> {
    // Without globals, which would take the place of the channel's own.
    let (mut bytes, mut writer) = (Vec::new(), calicore_profile::cali::Writer::default());
    let (mut context, mut marked) = (records.context().clone(), RecordBuf::default());
    let mark = context.attribute(COMPANION, ValueType::Bool, Properties::KEY);
    for record in records.records().iter() {
        (marked.refs, marked.values) =
            (record.refs.to_vec(), [record.values, &[(mark, Value::Bool(true))]].concat());
        writer.record(&context, marked.as_record(), &mut bytes)?;
    }
    _ = profile.read_cali(&bytes[..]);
    Ok(profile)
}

/// The channel's own records, and its companion's.
fn split(file: &Profile) -> (Profile, Profile) {
    let (mark, mut parts) = (file.find_attribute(COMPANION), [Records::default(), Records::default()]);
    for record in file.records().iter() {
        parts[usize::from(record.values.iter().any(|(attr, _)| Some(*attr) == mark))].push(record);
    }
    parts.map(|records| Profile::from_parts(file.context().clone(), records)).into()
}

/// Whether `file` is a part of a report.
pub fn is_saved(file: &Profile) -> bool {
    file.global(VIEW).is_some()
}

/// Whether it is a part of a sampling recipe's report.
pub fn shows_samples(file: &Profile) -> bool {
    matches!(Showing::of_file(file), Ok(Showing::Samples(_)))
}

/// The files of each report, in rank order. Those that are not saved parts come last, each by itself.
fn by_report(mut files: Vec<Profile>) -> Vec<Vec<Profile>> {
    files.sort_by_key(|file| (!is_saved(file), file.global("calicore.rank").and_then(Value::as_integer)));
    let mut reports: Vec<Vec<Profile>> = Vec::new();
    for file in files {
        let is_same = |other: &Profile| {
            [VIEW, "cali.channel"].iter().all(|name| other.global(name) == file.global(name))
        };
        match reports.iter_mut().find(|report| is_saved(&file) && is_same(&report[0])) {
            Some(report) => report.push(file),
            None => reports.push(vec![file]),
        }
    }
    reports
}

/// The reports that the run would have given, from any of its ranks' files.
pub fn render(files: Vec<Profile>) -> Result<Vec<u8>, String> {
    let report = |files: Vec<Profile>| match Showing::of_file(&files[0])? {
        Showing::Tables(staged) => tables(&staged, &counts::pool_files(files, &staged)),
        Showing::Topdown => counts::render_files(files),
        Showing::Samples(config) => {
            let plan = Plan::parse_for_report(&config, &[]).map_err(|error| error.to_string())?;
            let view =
                plan.sample_views().next().ok_or_else(|| format!("{config:?} is no sampling recipe"))?;
            samples::render_files(view, files.into_iter().map(with_names).collect())
        }
    };
    Ok(join_sections(by_report(files).into_iter().map(report).collect::<Result<Vec<_>, _>>()?))
}

fn tables(staged: &Staged, files: &[Profile]) -> Result<Vec<u8>, String> {
    let mut sizes = LoopSizes::default();
    for (own, companion) in files.iter().filter(|_| staged.has_series()).map(split) {
        sizes.merge(staged.loop_sizes(&own, Some(&companion))?);
    }
    let mut all: Option<Tables> = None;
    for (own, companion) in files.iter().map(split) {
        let tables = staged.begin(&own, Some(&companion), &sizes)?;
        match &mut all {
            Some(all) => all.merge(tables),
            None => all = Some(tables),
        }
    }
    all.map_or(Ok(Vec::new()), |all| staged.finish(all))
}

fn with_names(file: Profile) -> Profile {
    if samples::is_raw(&file) { samples::name(file) } else { file }
}

/// The files as the page, the exports and comparisons read them. Those that are not saved parts stay as they are.
pub fn for_viewer(files: Vec<Profile>) -> Result<Vec<Profile>, String> {
    let mut shown = Vec::new();
    for files in by_report(files) {
        match is_saved(&files[0]).then(|| Showing::of_file(&files[0])).transpose()? {
            Some(Showing::Topdown) => shown.push(counts::for_viewer(files)?),
            Some(Showing::Tables(staged)) if staged.has_series() => {
                shown.extend(files.iter().map(|file| split(file).0))
            }
            _ => shown.extend(files.into_iter().map(with_names)),
        }
    }
    Ok(shown)
}
