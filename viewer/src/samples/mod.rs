//! The reports of sampling recipes: of one process, of a job's ranks, or of files.

mod amounts;
mod merged;
mod raw;
mod unnamed;

use calicore_configs::SampleView;
use calicore_profile::Profile;

pub use amounts::{Amounts, Keys};
pub use merged::Merged;
pub use raw::raw;
pub(crate) use raw::{is_raw, name};
pub use unnamed::{Row, Unnamed};

use crate::balance::recorded_by;
use crate::notes::absent_ranks;
use crate::{Summary, answer, join_sections};

/// What `view` makes of one process's records, which have names. `None` if they have no summary.
pub fn render_one(view: &SampleView, profile: &Profile) -> Option<Result<Vec<u8>, String>> {
    if !view.has_header() || view.by().is_none() {
        return Some(render(view, &Summary::of(profile)?, profile));
    }
    let mut merged = Merged::default();
    merged.add(profile, view.by(), false);
    merged.render(view)
}

/// What `view` makes of the samples in `files`, each of one process or of a job's ranks.
///
/// Without `sample.by`, it is broken down as the files were recorded.
pub fn render_files(view: &SampleView, files: Vec<Profile>) -> Result<Vec<u8>, String> {
    let recorded = files.iter().find_map(|file| recorded_by(file));
    let by = if view.option("sample.by").is_some() { view.by() } else { recorded };
    let mut merged = Merged::default();
    for file in &files {
        let named = is_raw(file).then(|| name(file.clone()));
        merged.add(named.as_ref().unwrap_or(file), by, !view.has_header());
    }
    let Some(summary) = merged.summary() else { return Ok(Vec::new()) };
    summary.problems.extend(absent_ranks(&files, summary.ranks));
    merged.render(view).unwrap_or(Ok(Vec::new()))
}

/// The head and the tables of sums, or the records.
pub fn render(channel: &SampleView, summary: &Summary, profile: &Profile) -> Result<Vec<u8>, String> {
    let header = channel.has_header().then(|| summary.to_string().into_bytes());
    let is_empty = channel.has_header() && summary.samples == 0.0 && summary.waiting_seconds < 0.005;
    let queries = if is_empty { Vec::new() } else { channel.queries(summary.measured()) };
    let answers = queries.iter().map(|query| answer(query, profile)).collect::<Result<Vec<_>, _>>()?;
    let has_rows = |table: &Vec<u8>| table.iter().filter(|&&byte| byte == b'\n').nth(1).is_some();
    let answers = answers.into_iter().filter(|table| !channel.has_header() || has_rows(table));
    Ok(join_sections(header.into_iter().chain(answers)))
}
