//! The `calicore` command.

mod config;
mod destination;
mod diff;
mod doctor;
mod formats;
mod library;
mod program;
mod report;
mod run;
mod topdown;
mod topology;
mod validate;

use std::io::{self, Write};
use std::process::ExitCode;

use calicore::is_closed_pipe;
use clap::Parser;

/// A profiler for HPC, with Caliper's interface
#[derive(Parser)]
#[command(name = "calicore", version)]
enum Command {
    /// Profile a program, and exit as it does
    #[command(after_help = calicore_configs::help())]
    Run(run::Arguments),
    /// Merge profiles, and print the report that fits what they hold
    Report(report::Arguments),
    /// Compare two runs, or two sets of repeated runs
    Diff(diff::Arguments),
    /// Show what a config would measure, by which queries, into which file
    Config(config::Arguments),
    /// Compute top-down levels 1 and 2 from the output of `perf stat`
    Topdown(topdown::Arguments),
    /// Show a machine's cores, L3 groups and NUMA nodes, and the sampler's plan for it
    Topology(topology::Arguments),
    /// Show what this machine permits, and the remedy for what it does not
    Doctor(doctor::Arguments),
}

/// A message with a cause and a remedy, and the exit status that goes with it.
struct Failure {
    message: String,
    status: u8,
}

/// What was asked for cannot be done.
fn failure(message: impl Into<String>) -> Failure {
    Failure { message: message.into(), status: 1 }
}

/// Bad input has status 2, as a bad flag does.
fn misuse(message: impl Into<String>) -> Failure {
    Failure { message: message.into(), status: 2 }
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        misuse(error.to_string())
    }
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Run(arguments) => run::run(arguments),
        Command::Report(arguments) => report::report(&arguments),
        Command::Diff(arguments) => diff::diff(&arguments),
        Command::Config(arguments) => config::describe(&arguments),
        Command::Topdown(arguments) => topdown::run(&arguments),
        Command::Topology(arguments) => topology::show(&arguments),
        Command::Doctor(arguments) => doctor::run(arguments),
    };
    outcome.unwrap_or_else(|failure| {
        warn(&failure.message);
        ExitCode::from(failure.status)
    })
}

fn warn(message: &str) {
    _ = io::stderr().write_all(format!("calicore: {message}\n").as_bytes());
}

/// Writes to standard output. A reader that has seen enough is no error.
fn print(text: impl AsRef<[u8]>) -> Result<(), Failure> {
    let mut out = io::stdout();
    match out.write_all(text.as_ref()).and_then(|()| out.flush()) {
        Err(error) if !is_closed_pipe(&error) => {
            Err(failure(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}
