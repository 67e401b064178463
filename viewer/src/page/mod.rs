//! The HTML report: one file that opens offline.
//!
//! This side gathers the data. The scripts under `viewer/page/` draw it, and `data.js` and
//! `comparison.js` there describe its shape.

mod categories;
mod comparison;
mod document;
mod head;
mod report;
mod resources;
mod shapes;
mod source;

use calicore_configs::Page;
use calicore_profile::Profile;

use self::document::Document;
use crate::{Diff, Digest};

/// The page of one run, given a profile for each of its files or channels.
///
/// A run without samples has a page too, which says why. Files with nothing to show are an error.
pub fn page(profiles: &[Profile], options: Page) -> Result<Vec<u8>, String> {
    let digest = Digest::of(profiles);
    let has_topdown = !digest.region_topdown.is_empty() || !digest.function_topdown.is_empty();
    if digest.rows.is_empty() && digest.summary.is_none() && !has_topdown && !digest.has_resources() {
        return Err("there are no samples, region times, top-down figures or resources to show on a page\n\
                    help: record them with sample-profile(callpath), runtime-profile or topdown-report"
            .to_owned());
    }
    let report = report::of(&digest, options);
    let plain = digest.summary.as_ref().map(ToString::to_string).unwrap_or_default();
    Ok(Document { title: &report.head.title, plain: &plain, scripts: document::REPORT }.with(&report))
}

/// The page that compares two versions of a program, with a differential flame graph.
pub fn diff_page(diff: &Diff) -> Vec<u8> {
    let title = format!("{} → {}", diff.sides[0].label, diff.sides[1].label);
    Document { title: &title, plain: "", scripts: document::COMPARISON }.with(&comparison::of(diff))
}
