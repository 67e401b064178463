//! `cali-query`: filters, aggregates and prints `.cali` files.
//!
//! The exit status is 0, or 1 if any input was left out or the output failed, or 2 for a wrong
//! flag or query.

mod args;
mod help;
mod listings;
mod query;

use std::io::{self, IsTerminal, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use calicore::{Input, Inputs, Output, Reading, is_closed_pipe};
use calicore_query::Query;
use clap::Parser;

use crate::args::Args;

const PROGRAM: &str = "cali-query";
/// Set for the run that `-P` starts under `calicore run`, so that it does not start another.
const PROFILED: &str = "CALICORE_QUERY_PROFILED";

enum Failure {
    Usage(String),
    Run(String),
}

fn main() -> ExitCode {
    let (message, status) = match run(&Args::parse()) {
        Ok(status) => return status,
        Err(Failure::Run(message)) => (message, 1),
        Err(Failure::Usage(message)) => (message, 2),
    };
    let _ = writeln!(io::stderr(), "{PROGRAM}: error: {message}");
    ExitCode::from(status)
}

fn run(args: &Args) -> Result<ExitCode, Failure> {
    if let Some(topic) = &args.help {
        let text = help::on(topic).map_err(Failure::Usage)?;
        return write_status(
            io::stdout().write_all(text.as_bytes()).map(|()| ExitCode::SUCCESS),
            "standard output",
        );
    }
    let query = query::build(args).map_err(Failure::Usage)?;
    if let Some(config) = args.caliper_config.as_ref().filter(|config| !config.is_empty())
        && std::env::var_os(PROFILED).is_none()
    {
        return Err(Failure::Run(format!("-P needs `calicore` beside {PROGRAM}: {}", profile_self(config))));
    }
    if args.files.is_empty() && io::stdin().is_terminal() {
        return Err(Failure::Usage(
            "no input: name .cali files or a folder, or pipe one in; see --help".into(),
        ));
    }

    let mut inputs = Inputs::find(&args.files);
    inputs.threads = args.threads.map(usize::from);
    // A bar would be drawn through records that appear while the input is read.
    inputs.progress = args.output.is_some() || !io::stdout().is_terminal() || !query.streams();
    let Some(path) = &args.output else {
        return write_status(answer(args, &query, &inputs, Output::stdout()), "standard output");
    };
    let name = Input::File(path.clone()).to_string();
    if inputs.contains(path) {
        return Err(Failure::Usage(format!("{name} is both the output and an input; choose another output")));
    }
    write_status(Output::create(path).and_then(|output| answer(args, &query, &inputs, output)), &name)
}

fn write_status(result: io::Result<ExitCode>, destination: &str) -> Result<ExitCode, Failure> {
    match result {
        Err(error) if is_closed_pipe(&error) => Ok(ExitCode::SUCCESS),
        result => result.map_err(|error| Failure::Run(format!("cannot write {destination}: {error}"))),
    }
}

fn answer(args: &Args, query: &Query, inputs: &Inputs, mut output: Output) -> io::Result<ExitCode> {
    let reading = match args.list_globals || args.list_attributes {
        true => list(args, query, inputs, &mut output)?,
        false => inputs.query(query, &mut output)?,
    };
    if reading.found_data() {
        output.commit()?;
    }
    for file in reading.files.iter().filter(|_| args.verbose) {
        let _ = writeln!(io::stderr(), "{PROGRAM}: {}: {} records", file.input, file.summary.records);
    }
    Ok(reading.warn(PROGRAM))
}

fn list(args: &Args, query: &Query, inputs: &Inputs, output: &mut Output) -> io::Result<Reading> {
    let (context, mut reading) = inputs.load_context()?;
    let defined = reading.files.iter().flat_map(|file| file.summary.attributes.iter().copied());
    let (profile, query) = match args.list_globals {
        true => listings::globals(context, query),
        false => (listings::attributes(context, defined), query.clone()),
    };
    if reading.found_data() {
        reading.notes = query.run_with_notes(&profile, output)?;
    }
    Ok(reading)
}

/// Becomes `calicore run -P CONFIG -- cali-query ...`. It returns only if that fails.
fn profile_self(config: &str) -> io::Error {
    std::env::current_exe().map_or_else(
        |error| error,
        |own| {
            let mut command = Command::new(own.with_file_name("calicore"));
            command.args(["run", "-P", config, "--"]).arg(own).args(std::env::args_os().skip(1));
            command.env(PROFILED, "1").exec()
        },
    )
}
