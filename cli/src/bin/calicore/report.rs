//! `calicore report`: merges profiles and prints the report that fits them.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use calicore::{Inputs, Output, Reading, is_closed_pipe};
use calicore_configs::Plan;
use calicore_profile::Profile;
use calicore_runtime::{answer, render};
use calicore_viewer::{Summary, fitting_query};

use crate::{Failure, warn};

#[derive(clap::Args)]
pub struct Arguments {
    /// .cali or .cali.gz files, folders of them, or - for standard input
    #[arg(required = true, value_name = "FILE|DIR")]
    paths: Vec<PathBuf>,
    /// Options such as threshold=0, or another recipe, for files that calicore sampled
    #[arg(short = 'P', long = "config", value_name = "CONFIG")]
    configs: Vec<String>,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE", default_value = "-", hide_default_value = true)]
    output: PathBuf,
}

pub fn report(arguments: &Arguments) -> Result<ExitCode, Failure> {
    let config = arguments.configs.join(",");
    Plan::parse_for_report(&config, &[])?;
    let (inputs, place) = (Inputs::find(&arguments.paths), arguments.output.display());
    if inputs.contains(&arguments.output) {
        let message =
            format!("{place} is one of the profiles, and would be replaced\nhelp: give -o another name");
        return Err(Failure { message, status: 2 });
    }
    let unwritable = |error| Failure { message: format!("cannot write {place}: {error}"), status: 1 };
    let mut output = Output::create(&arguments.output).map_err(unwritable)?;
    let (profile, reading) = inputs.load()?;
    if reading.found_data() {
        let text = text_of(&profile, &reading, &config)?;
        let written = output.write_all(&text).and_then(|()| output.commit());
        written.or_else(
            |error: io::Error| if is_closed_pipe(&error) { Ok(()) } else { Err(unwritable(error)) },
        )?;
    }
    Ok(reading.warn("calicore"))
}

fn text_of(profile: &Profile, reading: &Reading, config: &str) -> Result<Vec<u8>, Failure> {
    let failure = |message| Failure { message, status: 1 };
    let files: Vec<_> = reading.files.iter().filter(|file| !file.summary.attributes.is_empty()).collect();
    let summaries = files.iter().filter_map(|file| Summary::load(|name| file.global(profile, name).cloned()));
    let summaries: Vec<Summary> = summaries.collect();
    let without = files.len() - summaries.len();
    let Some(mut summary) = summaries.into_iter().reduce(Summary::merged) else {
        if !config.is_empty() {
            warn(
                "-P is left out: these files have no summary of a calicore run\nhelp: use cali-query for another view",
            );
        }
        return answer(&fitting_query(profile), profile).map_err(failure);
    };
    if without > 0 {
        summary.problems.push(format!(
            "{without} of the files are cut short or from another tool; only their samples count, and only in the tables\n\
             help: report those by themselves"
        ));
    }
    let holds = |name| profile.find_attribute(name).is_some();
    let recorded = [
        ("callpath", holds("source.function#callpath.address")),
        ("source.function", holds("source.function#cali.sampler.pc")),
    ];
    let texts = Plan::parse_for_report(config, &recorded)?
        .channels
        .into_iter()
        .map(|channel| render(&channel, &summary, profile).map_err(failure));
    Ok(calicore_viewer::join_sections(texts.collect::<Result<Vec<_>, _>>()?))
}
