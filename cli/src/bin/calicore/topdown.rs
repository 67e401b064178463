//! `calicore topdown`.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use calicore::decode_text;
use calicore_topdown::{Conditions, Level, Model, Processor, model_names, perf_stat, select, select_model};

use crate::{Failure, misuse, print, warn};

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(long, value_name = "NAME|FILE", help = model_help())]
    model: Option<String>,
    /// How to print the categories
    #[arg(long, value_enum, default_value = "text", conflicts_with = "events")]
    format: Format,
    /// Print the `perf stat` command that counts the model's groups
    #[arg(long, conflicts_with = "file")]
    events: bool,
    /// With --events: the deepest level to count
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u8).range(1..=2), conflicts_with = "file")]
    level: u8,
    /// With --events: whether SMT is on [default: as on this machine if the model is its own, or else on]
    #[arg(long, value_name = "on|off", value_parser = clap::builder::BoolishValueParser::new(),
          hide_possible_values = true, conflicts_with = "file")]
    smt: Option<bool>,
    /// With --events: the general counters that are free
    #[arg(long, value_name = "N", conflicts_with = "file")]
    counters: Option<u32>,
    /// With --events: do without Intel's slots and metric events, which guests lack
    #[arg(long, conflicts_with = "file")]
    guest: bool,
    /// What `perf stat` printed, in its plain form or with `-x,` or `-j`; `-` is standard input
    #[arg(required_unless_present = "events")]
    file: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

fn model_help() -> String {
    format!(
        "A model file, or one of {} [default: this machine's]",
        model_names().collect::<Vec<_>>().join(", ")
    )
}

pub fn run(arguments: &Arguments) -> Result<ExitCode, Failure> {
    let model = match &arguments.model {
        Some(name) => Model::load(name, |path| read(File::open(path)?))?,
        None => own_model()?,
    };
    match &arguments.file {
        Some(path) => analyze(&model, path, arguments.format)?,
        None => print(command(model, arguments)? + "\n")?,
    }
    Ok(ExitCode::SUCCESS)
}

fn own_model() -> Result<Model, Failure> {
    let mut choices = select(&Processor::detect()).map_err(|reason| {
        let reason = reason.to_string();
        let names = model_names().collect::<Vec<_>>().join(", ");
        let cause = reason.lines().next().unwrap_or_default();
        misuse(format!("{cause}\nhelp: name the measured processor with --model: {names}"))
    })?;
    Ok(choices.remove(0).model)
}

/// A thousands separator in an 8-bit locale becomes a replacement character, which serves as well.
fn read(stream: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    decode_text(stream).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn analyze(model: &Model, path: &Path, format: Format) -> Result<(), Failure> {
    let (name, text) = match path.to_str() {
        Some("-") => ("standard input".to_owned(), read(io::stdin())),
        _ => (path.display().to_string(), File::open(path).and_then(read)),
    };
    let text = text.map_err(|error| {
        misuse(format!("cannot read {name}: {error}\nhelp: give the file of `perf stat -o FILE`, or `-`"))
    })?;
    let analysis = perf_stat::analyze(model, &text, &name)?;
    analysis.warnings.iter().for_each(|warning| warn(warning));
    print(match format {
        Format::Text => analysis.to_text(),
        Format::Json => analysis.to_json(),
    })
}

fn command(model: Model, arguments: &Arguments) -> Result<String, Failure> {
    let processor = Processor::detect();
    let own = select_model(model.clone(), &processor).ok();
    let (pmu, found) = match own.filter(|choice| model.is_for(&processor, &choice.pmu.name)) {
        Some(choice) => (choice.pmu.name, choice.conditions),
        // Groups that fit with SMT and the watchdog fit everywhere.
        None => (
            model.pmu_names().next().unwrap_or_default().to_owned(),
            Conditions { has_smt: true, has_watchdog: true, has_perf_metrics: true, ..Conditions::default() },
        ),
    };
    let conditions = Conditions {
        has_smt: arguments.smt.unwrap_or(found.has_smt),
        has_perf_metrics: found.has_perf_metrics && !arguments.guest,
        free_counters: arguments.counters,
        ..found
    };
    let level = if arguments.level == 1 { Level::One } else { Level::Two };
    Ok(perf_stat::command(&model.cross_check_plan(level, conditions)?, &pmu))
}
