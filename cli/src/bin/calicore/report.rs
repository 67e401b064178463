//! `calicore report`: merges profiles and prints the report that fits them.

mod jobs;
mod whole;

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use calicore::{FileReading, Input, Inputs, Reading};
use calicore_configs::Plan;
use calicore_profile::Profile;
use calicore_runtime::survival;
use calicore_viewer::{join_sections, saved};

use crate::destination::{Destination, refuse_input};
use crate::{Failure, failure, formats, misuse, warn};
use jobs::{Job, Source};

#[derive(clap::Args)]
pub struct Arguments {
    /// .cali or .cali.gz files, folders of them or of checkpoints, or - for standard input
    #[arg(required_unless_present = "pid", value_name = "FILE|DIR")]
    paths: Vec<PathBuf>,
    /// The profile so far of this running process of yours
    #[arg(long, value_name = "PID", conflicts_with = "paths", value_parser = clap::value_parser!(u32).range(1..))]
    pid: Option<u32>,
    /// Options such as threshold=0, or another recipe, for files that calicore sampled
    #[arg(short = 'P', long = "config", value_name = "CONFIG")]
    configs: Vec<String>,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE", default_value = "-", hide_default_value = true)]
    output: PathBuf,
    #[command(flatten)]
    formats: formats::Arguments,
}

pub fn report(arguments: &Arguments) -> Result<ExitCode, Failure> {
    let config = arguments.configs.join(",");
    let channels = Plan::parse_for_report(&config, &[])?.channels;
    channels.iter().flat_map(|channel| &channel.warnings).for_each(|warning| warn(warning));
    let mut reports = channels.iter().flat_map(|channel| &channel.reports);
    if reports.any(|report| matches!(report.output, calicore_configs::Output::File(_))) {
        return Err(misuse(
            "-P cannot name a file here\nhelp: use -o FILE, and for sample-profile output=stdout",
        ));
    }
    let inputs = arguments.pid.is_none().then(|| Inputs::find(&arguments.paths));
    inputs.iter().try_for_each(|inputs| refuse_input(&arguments.output, inputs))?;
    let destination = Destination::create(&arguments.output)?;
    let mut reading = Reading::default();
    let jobs = |reading: &mut Reading| match &inputs {
        Some(inputs) => load_jobs(inputs, &arguments.paths, reading),
        None => ask(arguments.pid.unwrap_or_default(), reading),
    };
    let exported = formats::write(&arguments.formats, &arguments.output, || {
        if !config.is_empty() {
            warn("-P is left out, as it shapes only the text report\nhelp: drop it, or give --format text");
        }
        for_viewer(jobs(&mut reading)?, &reading)
    })?;
    let bytes = match (exported, &inputs) {
        (Some(bytes), _) => Some(bytes),
        (None, Some(inputs)) => text_of_files(inputs, arguments, &config, &mut reading)?,
        (None, None) => Some(text_of_jobs(jobs(&mut reading)?, &config, &arguments.output)?),
    };
    if let Some(bytes) = bytes {
        destination.write(&bytes)?;
    }
    Ok(reading.warn("calicore"))
}

/// One profile for each file that `paths` stand for, with its own globals, as pages and comparisons read them.
pub fn load_each(paths: &[PathBuf]) -> Result<Vec<Profile>, Failure> {
    let mut reading = Reading::default();
    let profiles = for_viewer(load_jobs(&Inputs::find(paths), paths, &mut reading)?, &reading)?;
    reading.warnings().iter().for_each(|warning| warn(warning));
    Ok(profiles)
}

/// `None` if there is no profile among the inputs.
fn text_of_files(
    inputs: &Inputs,
    arguments: &Arguments,
    config: &str,
    reading: &mut Reading,
) -> Result<Option<Vec<u8>>, Failure> {
    let profile;
    (profile, *reading) = inputs.load()?;
    if !saved::is_saved(&profile) {
        jobs::warn_of_stray_traces(&arguments.paths, &[]);
        let text = || whole::text_of(&profile, reading, config, &|| whole_files(&profile, reading));
        return reading.found_data().then(text).transpose();
    }
    let jobs = match inputs.list() {
        [input] => jobs::sort(
            vec![Source { input: input.clone(), profile }],
            &arguments.paths,
            &mut reading.problems,
        ),
        all if all.iter().all(|input| file_of(input).is_some()) => {
            load_jobs(inputs, &arguments.paths, reading)?
        }
        _ => {
            return Err(failure("checkpoints cannot be read beside a pipe\nhelp: give files or folders"));
        }
    };
    jobs.iter().for_each(Job::check_ranks);
    text_of_jobs(jobs, config, &arguments.output).map(Some)
}

fn load_jobs(inputs: &Inputs, paths: &[PathBuf], all: &mut Reading) -> Result<Vec<Job>, Failure> {
    let mut sources = Vec::new();
    *all = Reading::default();
    for barren in paths.chunks(1).map(Inputs::find).filter(|found| found.list().is_empty()) {
        all.problems.extend(barren.load()?.1.problems);
    }
    for input in inputs.list() {
        let (profile, reading) = load_one(input)?;
        sources.extend(reading.found_data().then(|| Source { input: input.clone(), profile }));
        all.files.extend(reading.files);
        all.problems.extend(reading.problems);
    }
    if sources.iter().any(|source| saved::is_saved(&source.profile)) {
        // A job that was killed leaves its output empty.
        let is_blank = |input: &Input| {
            file_of(input).is_some_and(|path| path.metadata().is_ok_and(|file| file.len() == 0))
        };
        sources.retain(|source| !is_blank(&source.input));
        all.files.retain(|file| !is_blank(&file.input));
    }
    Ok(jobs::sort(sources, paths, &mut all.problems))
}

fn ask(pid: u32, reading: &mut Reading) -> Result<Vec<Job>, Failure> {
    let profiles = survival::ask(pid).map_err(failure)?;
    let sources = profiles.into_iter().map(|profile| Source { input: Input::Stdin, profile }).collect();
    Ok(jobs::sort(sources, &[], &mut reading.problems))
}

fn load_one(input: &Input) -> io::Result<(Profile, Reading)> {
    Inputs::find(&[if let Input::File(path) = input { path.clone() } else { "-".into() }]).load()
}

/// Its path, if it can be read again.
fn file_of(input: &Input) -> Option<&Path> {
    if let Input::File(path) = input { path.is_file().then_some(path) } else { None }
}

/// The files that were merged into `profile`, each by itself. `None` if a pipe was among several.
fn whole_files(profile: &Profile, reading: &Reading) -> Option<Vec<Profile>> {
    if reading.files.len() == 1 {
        return Some(vec![profile.clone()]);
    }
    let files = reading.files.iter().filter(|file| !file.summary.attributes.is_empty());
    files.map(|file| file_of(&file.input).and_then(|_| Some(load_one(&file.input).ok()?.0))).collect()
}

fn for_viewer(jobs: Vec<Job>, reading: &Reading) -> Result<Vec<Profile>, Failure> {
    if jobs.is_empty() {
        return Err(failure(reading.warnings().join("\n")));
    }
    jobs.iter().for_each(Job::check_ranks);
    jobs.iter().filter(|job| job.is_saved()).for_each(|job| warn(&job.title()));
    if jobs.len() > 1 {
        warn("these files are of several jobs, which are added up\nhelp: name the files of one");
    }
    let shown = jobs.into_iter().map(|job| saved::for_viewer(profiles_of(job.sources)).map_err(failure));
    Ok(shown.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
}

fn profiles_of(sources: Vec<Source>) -> Vec<Profile> {
    sources.into_iter().map(|source| source.profile).collect()
}

fn text_of_jobs(jobs: Vec<Job>, config: &str, output: &Path) -> Result<Vec<u8>, Failure> {
    let (mut sections, are_several) = (Vec::new(), jobs.len() > 1);
    let wants_records = output.extension() == Some("cali".as_ref());
    if are_several && wants_records {
        let titles: String = jobs.iter().map(|job| format!("\n  {}", job.title())).collect();
        return Err(failure(format!(
            "these files are of several jobs:{titles}\nhelp: name the files of one"
        )));
    }
    for job in jobs {
        if are_several {
            sections.push(format!("== {} ==\n", job.title()).into_bytes());
        } else if job.is_saved() {
            warn(&job.title());
        }
        if !job.is_saved() {
            sections.push(text_of_whole(&profiles_of(job.sources), config)?);
            continue;
        }
        for report in job.into_reports() {
            sections.push(text_of_parts(profiles_of(report), config, wants_records)?);
        }
    }
    Ok(join_sections(sections))
}

/// What the run would have written. If that is a `.cali` file, and not what the user wants, then its report.
fn text_of_parts(parts: Vec<Profile>, config: &str, wants_records: bool) -> Result<Vec<u8>, Failure> {
    if saved::shows_samples(&parts[0]) && !config.is_empty() {
        return text_of_whole(&saved::for_viewer(parts).map_err(failure)?, config);
    }
    let text = saved::render(parts).map_err(failure)?;
    if text.starts_with(b"__rec=") && !wants_records {
        let mut profile = Profile::new();
        let files = vec![FileReading { input: Input::Stdin, summary: profile.read_cali(&text[..]) }];
        let reading = Reading { files, ..Reading::default() };
        return whole::text_of(&profile, &reading, config, &|| whole_files(&profile, &reading));
    }
    if !config.is_empty() {
        warn("-P is left out for a report without samples\nhelp: use cali-query for another view");
    }
    Ok(text)
}

fn text_of_whole(profiles: &[Profile], config: &str) -> Result<Vec<u8>, Failure> {
    let (mut merged, mut reading) = (Profile::new(), Reading::default());
    for profile in profiles {
        let mut text = Vec::new();
        profile.write_cali(&mut text)?;
        reading.files.push(FileReading { input: Input::Stdin, summary: merged.read_cali(&text[..]) });
    }
    whole::text_of(&merged, &reading, config, &|| Some(profiles.to_vec()))
}
