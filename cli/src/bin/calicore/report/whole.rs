//! The report that fits files which a run has finished.

use calicore::Reading;
use calicore_configs::{Plan, SampleView};
use calicore_profile::Profile;
use calicore_viewer::samples::{render, render_files};
use calicore_viewer::terms::{CALLPATH, FUNCTION};
use calicore_viewer::{Summary, answer, fitting_query};

use crate::{Failure, failure, warn};

/// Each option that shows something, and the attribute that it needs.
const RECORDED: [(&str, &str); 4] = [
    ("callpath", CALLPATH),
    ("source.function", FUNCTION),
    ("source.location", "sourceloc#cali.sampler.pc"),
    ("source.module", "module#cali.sampler.pc"),
];

/// `profile` has all files merged, and `each` gives them one by one, if it can.
pub fn text_of(
    profile: &Profile,
    reading: &Reading,
    config: &str,
    each: &dyn Fn() -> Option<Vec<Profile>>,
) -> Result<Vec<u8>, Failure> {
    let files: Vec<_> = reading.files.iter().filter(|file| !file.summary.attributes.is_empty()).collect();
    let summaries = files.iter().filter_map(|file| Summary::load(|name| file.global(profile, name).cloned()));
    let summaries: Vec<Summary> = summaries.collect();
    let without = files.len() - summaries.len();
    let Some(mut summary) = summaries.into_iter().reduce(Summary::merged) else {
        if !config.is_empty() {
            warn(
                "-P is left out: these files have no samples that calicore took\nhelp: use cali-query for another view",
            );
        }
        let (query, warning) = fitting_query(profile);
        warning.iter().for_each(|warning| warn(warning));
        return answer(&query, profile).map_err(failure);
    };
    let known_problems = summary.problems.len();
    if without > 0 {
        summary.problems.push(format!(
            "{without} of the files are cut short or from another tool; only their samples count, and only in the tables\n\
             help: report those by themselves"
        ));
    }
    let count = profile.find_attribute("count");
    let counts = profile.records().iter().filter_map(|record| record.get(profile, count?)?.as_f64());
    if without == 0 && counts.sum::<f64>() != summary.samples {
        summary.problems.push(
            "this head does not describe the tables: a file was filtered, joined from several runs or damaged\n\
             help: report the files that the runs wrote"
                .to_owned(),
        );
    }
    let (mut recorded, asked) = (Vec::new(), Plan::parse_for_report(config, &[])?);
    for (flag, attribute) in RECORDED {
        let holders = files.iter().filter(|file| file.attribute_names(profile).any(|name| name == attribute));
        let sampled =
            files.iter().filter(|file| file.global(profile, "calicore.samples") != Some(&0_u64.into()));
        let (holders, sampled) = (holders.count(), sampled.count());
        let asked = asked.sample_views().any(|view| view.asks_for(flag));
        if holders < sampled && (asked || (holders > 0 && flag == "callpath")) {
            let lacking = sampled - holders;
            summary.problems.push(format!("{lacking} of the files were recorded without {flag}\nhelp: record with sample-profile({flag})"));
        }
        recorded.push((flag, holders > 0));
    }
    let plan = Plan::parse_for_report(config, &recorded)?;
    let text = |view: &SampleView| {
        let Some(mut files) = (without == 0).then(each).flatten() else {
            return render(view, &summary, profile);
        };
        if let Some((mut own, first)) = files.first_mut().and_then(|first| Some((Summary::of(first)?, first)))
        {
            own.problems.extend_from_slice(&summary.problems[known_problems..]);
            own.store(first);
        }
        render_files(view, files)
    };
    let texts = plan.sample_views().map(|view| text(view).map_err(failure));
    Ok(calicore_viewer::join_sections(texts.collect::<Result<Vec<_>, _>>()?))
}
