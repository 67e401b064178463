//! `calicore diff`: compares two versions of a program, and guards against regressions.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::slice::from_ref;

use calicore::Inputs;
use calicore_text::printable_lines;
use calicore_viewer::diff::{Change, Verdict};
use calicore_viewer::digest::ROOT;
use calicore_viewer::{Diff, Digest};

use crate::destination::{Destination, refuse_input};
use crate::formats::Format;
use crate::report::load_each;
use crate::{Failure, misuse, warn};

/// The exit status of a regression. Errors have 1 or 2.
const REGRESSION: u8 = 3;

#[derive(clap::Args)]
#[command(
    override_usage = "calicore diff [OPTIONS] A B\n       calicore diff [OPTIONS] --before RUN... --after RUN...",
    after_help = "A run is one file, or one folder with the files of all its ranks.\n\
                  Exit status: 0 compared, and no regression; 3 a regression; 1 or 2 an error."
)]
pub struct Arguments {
    /// The run before the change, and the run after it
    #[arg(value_name = "A B", conflicts_with_all = ["before", "after"])]
    pair: Vec<PathBuf>,
    /// Repeated runs before the change
    #[arg(long, num_args = 1.., value_name = "RUN", requires = "after")]
    before: Vec<PathBuf>,
    /// Repeated runs after it
    #[arg(long, num_args = 1.., value_name = "RUN", requires = "before")]
    after: Vec<PathBuf>,
    /// Exit with 3 if the run has grown by more than this, and by more than the noise
    #[arg(long, value_name = "PERCENT", value_parser = percent, allow_negative_numbers = true)]
    fail_above: Option<f64>,
    /// Apply --fail-above also to this region, path of regions or function
    #[arg(long, value_name = "NAME", requires = "fail_above")]
    watch: Vec<String>,
    /// Leave out rows that changed by less than this share of the run
    #[arg(long, value_name = "PERCENT", value_parser = percent, default_value = "0.5")]
    threshold: f64,
    /// Write to this file; a name that ends in .html gets a differential flame graph
    #[arg(short, long, value_name = "FILE", default_value = "-", hide_default_value = true)]
    output: PathBuf,
}

fn percent(text: &str) -> Result<f64, String> {
    let number = text.trim_end_matches('%').trim().parse().ok();
    number
        .filter(|number: &f64| number.is_finite() && *number >= 0.0)
        .ok_or("give a number from 0, such as 5 or 2.5".into())
}

/// Names in a message come from files.
fn failure(message: &str) -> Failure {
    crate::failure(printable_lines(message))
}

pub fn diff(arguments: &Arguments) -> Result<ExitCode, Failure> {
    let sides = match &arguments.pair[..] {
        [a, b] => [from_ref(a), from_ref(b)],
        [] if !arguments.before.is_empty() => [&arguments.before[..], &arguments.after[..]],
        runs => {
            return Err(misuse(format!(
                "diff takes two runs, not {}\n\
                 help: put the files of one run's ranks in a folder, and list repeated runs after --before and --after",
                runs.len()
            )));
        }
    };
    let (paths, place, format) = (sides.concat(), arguments.output.display(), Format::of(&arguments.output));
    if !matches!(format, Format::Text | Format::Html) {
        return Err(misuse(format!(
            "diff writes text or a page, and {place} names another format\nhelp: end the name in .txt or .html"
        )));
    }
    if paths.iter().any(|path| path.as_os_str() == "-") {
        return Err(misuse("diff does not read standard input\nhelp: name a file or folder"));
    }
    refuse_input(&arguments.output, &Inputs::find(&paths))?;

    let mut is_whole = true;
    let mut load =
        |runs: &[PathBuf]| runs.iter().map(|run| digest(run, &mut is_whole)).collect::<Result<Vec<_>, _>>();
    let (runs, labels) = ([load(sides[0])?, load(sides[1])?], sides.map(label));
    let mut diff =
        Diff::of([0, 1].map(|side| (&*labels[side], &*runs[side]))).map_err(|message| failure(&message))?;
    if !is_whole {
        diff.warnings.push(
            "some files are damaged or cannot be read, so values are missing\nhelp: record those runs again"
                .to_owned(),
        );
        diff.is_comparable = false;
    }

    let bytes = if format == Format::Html {
        calicore_viewer::diff_page(&diff)
    } else {
        diff.text(arguments.threshold)
    };
    Destination::create(&arguments.output)?.write(&bytes)?;
    if arguments.output.as_os_str() != "-" {
        diff.warnings.iter().for_each(|warning| warn(&printable_lines(warning)));
    }
    match arguments.fail_above {
        Some(limit) => gate(&diff, limit, &arguments.watch),
        None => Ok(ExitCode::from(u8::from(!is_whole))),
    }
}

/// Clears `is_whole` if one of the run's files is damaged.
fn digest(run: &Path, is_whole: &mut bool) -> Result<Digest, Failure> {
    let paths = [run.to_owned()];
    let profiles = load_each(&paths)?;
    *is_whole &= Inputs::find(&paths).load()?.1.warnings().is_empty();
    Ok(Digest::of(&profiles))
}

fn label(runs: &[PathBuf]) -> String {
    match runs {
        [first, _, _, ..] => format!("{} and {} more", first.display(), runs.len() - 1),
        _ => runs.iter().map(|run| run.display().to_string()).collect::<Vec<_>>().join(" and "),
    }
}

/// Says of the whole run and of each watched name whether it has regressed.
fn gate(diff: &Diff, limit: f64, watched: &[String]) -> Result<ExitCode, Failure> {
    if !diff.is_comparable {
        return Err(failure("--fail-above cannot judge these runs\nhelp: see the warnings"));
    }
    let mut changes = vec![("the whole run".to_owned(), diff.nodes[ROOT as usize].total)];
    for name in watched {
        let found = diff.named(name).map_err(|message| failure(&message))?;
        if found.is_empty() {
            return Err(misuse(format!(
                "neither side has a region or function `{name}`\nhelp: --threshold 0 lists them all"
            )));
        }
        changes.extend(found);
    }
    let exceeds = |change: &Change| change.difference() > (limit / 100.0 + 1e-12) * change.before;
    let regresses = |change: &Change| exceeds(change) && change.verdict() != Verdict::Noise;
    // A name that was changed or stripped would pass however slow its code has become.
    let is_lost = |change: &Change| change.vanished() && change.verdict() != Verdict::Noise;
    for (name, change) in &changes {
        let (verdict, help) = match (exceeds(change), regresses(change)) {
            (_, true) => (format!("regression of over {limit} %"), ""),
            _ if is_lost(change) => (
                "no time is left to judge".to_owned(),
                "\nhelp: if it was renamed or removed, change --watch",
            ),
            (true, _) => ("no certain regression".to_owned(), "\nhelp: longer or repeated runs can tell"),
            _ => (format!("no regression of over {limit} %"), ""),
        };
        warn(&printable_lines(&format!("{verdict} in {name}: {}{help}", diff.sentence(*change))));
    }
    let any = |test: &dyn Fn(&Change) -> bool| changes.iter().any(|(_, change)| test(change));
    Ok(ExitCode::from(if any(&regresses) { REGRESSION } else { u8::from(any(&is_lost)) }))
}
