//! `calicore doctor`: tries what a profile needs, as this user.

use std::fmt::Write;
use std::process::ExitCode;

use calicore_sampler::counters::{free_counters, papi};
use calicore_sampler::topdown::{Probed, Request, load_model};
use calicore_sampler::{Layout, Limits, Plan, Sampler, Settings, Source, abilities};
use calicore_text::plural;
use calicore_topdown::Level;
use calicore_topology::{Topology, is_hybrid};

use crate::{Failure, library, misuse, print, topology, validate};

#[derive(clap::Args)]
pub struct Arguments {
    /// Check top-down on kernels of known character. Status 1: one was classified wrongly; 3: not validated
    #[arg(long)]
    validate: bool,
    /// The top-down model to try [default: this machine's]
    #[arg(long, value_name = "NAME|FILE")]
    model: Option<String>,
}

/// What was found; or what is missing, then a line of help.
type Finding = Result<String, String>;

pub fn run(Arguments { validate, model }: Arguments) -> Result<ExitCode, Failure> {
    if let Some(name) = &model {
        load_model(name).map_err(misuse)?;
    }
    let request = Request { level: Level::Two, model };
    if validate { validate::run(&request) } else { examine(&request) }
}

/// Fails only if nothing can be profiled.
fn examine(request: &Request) -> Result<ExitCode, Failure> {
    let (machine, perf, limits) = (Topology::of_this_machine()?, abilities(), Limits::of_this_process());
    let paranoid = perf.paranoid.map_or("absent".to_owned(), |level| level.to_string());
    let library = library::locate().map(|path| path.display().to_string()).map_err(|failure| failure.message);
    let (rings, timers) = (trial(Source::Perf), trial(Source::Timer));
    let works = library.is_ok() && (rings.is_ok() || timers.is_ok());

    let mut findings: Vec<(&str, Finding)> = vec![
        ("machine", Ok(machine.to_string().lines().next().unwrap_or_default().to_owned())),
        ("library", library),
        (
            "perf events",
            rings
                .as_ref()
                .map(|_| format!("allowed; kernel.perf_event_paranoid is {paranoid}"))
                .map_err(String::clone),
        ),
    ];
    if let (Ok(clock), Ok(layout)) = (&perf.clock, rings) {
        let counters = match perf.cycles {
            Ok(_) if is_hybrid() => Err(
                "two kinds of core count apart, so task-clock is sampled\nhelp: bind the program to one kind, and set sample.event=cycles",
            ),
            Ok(_) => Ok("cycles are sampled"),
            Err(_) => Err(
                "none that can be sampled, so task-clock is\nhelp: times are right without; for cache and branch events, use a machine or a VM with a PMU",
            ),
        };
        let kernel = match clock.kernel {
            true => Ok("sampled, as (kernel) under the calling function"),
            false => Err(
                "shown as one total, without samples\nhelp: use sample.source=timer, or ask an administrator for `sysctl kernel.perf_event_paranoid=1`",
            ),
        };
        let plan = Plan::new(&machine, limits, &Settings::default(), 0);
        let memory = match (layout, plan.layout) {
            (Some(Layout::Core), _) => Ok(topology::describe(limits) + "; a ring per core fits"),
            (_, Layout::Core) => Err("in use, so only a ring per thread fits\nhelp: end this user's other profilers, or raise `ulimit -l`".to_owned()),
            _ => Err(topology::describe(limits) + "; only a ring per thread fits, which misses short-lived threads\nhelp: raise `ulimit -l`, or lower sample.stack"),
        };
        let owned = |finding: Result<&str, &str>| finding.map(str::to_owned).map_err(str::to_owned);
        findings.extend([
            ("counters", owned(counters)),
            ("kernel time", owned(kernel)),
            ("locked memory", memory),
        ]);
    }
    findings.push((
        "timers",
        timers.map(|_| "sample.source=timer works; it is used where perf events are denied".to_owned()),
    ));
    findings.extend([("top-down", topdown(request)), ("PAPI", papi_trial())]);

    let mut text = String::new();
    for (subject, finding) in findings {
        let (verdict, detail) = finding.map_or_else(|missing| ("no", missing), |found| ("ok", found));
        _ = writeln!(text, "{verdict}  {subject:<15}{}", detail.replace('\n', &format!("\n{:19}", "")));
    }
    text +=
        if works { "\nPrograms can be profiled here.\n" } else { "\nPrograms cannot be profiled here.\n" };
    print(text)?;
    Ok(if works { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The model of each kind of core, probed as a report would.
fn topdown(request: &Request) -> Finding {
    let describe = |Probed { plan, groups, .. }: &Probed| {
        let model = plan.model();
        let mut line =
            format!("model {} ({}): {}", model.name(), model.description(), plural(groups.len(), "group"));
        // The kinds of core differ, and a trial would not see the watchdog.
        if model.needs_pmu() && !is_hybrid() {
            _ = write!(line, ", on {} free general counters", free_counters(&[]));
        }
        line + "\n"
    };
    Ok(request.probe()?.iter().map(describe).collect::<String>()
        + "`calicore doctor --validate` checks its results")
}

/// Counts an event that needs no PMU, and asks for a preset.
fn papi_trial() -> Finding {
    let count = |name: &str| {
        let mut warnings = Vec::new();
        let source = papi(&[name.to_owned()], false, &mut warnings).ok_or_else(|| warnings.join("\n"))?;
        source.open_thread().map(drop)
    };
    count("perf::TASK-CLOCK")?;
    Ok(match count("PAPI_TOT_INS") {
        Ok(()) => "counts presets and native events",
        Err(_) => "counts the kernel's software events, but not presets such as PAPI_TOT_INS",
    }
    .to_owned())
}

/// Starts and ends a real sampler, and gives the layout that it got.
fn trial(source: Source) -> Result<Option<Layout>, String> {
    let sampler = Sampler::start(&Settings { source: Some(source), ..Settings::default() });
    let recording = sampler.map_err(|error| error.to_string())?.finish(|recording| recording).flatten();
    recording
        .map(|recording| recording.method.layout)
        .ok_or("the sampler failed\nhelp: please report this".to_owned())
}
