//! `calicore doctor`: tries what a profile needs, as this user.

use std::fmt::Write;
use std::process::ExitCode;

use calicore_sampler::{Layout, Limits, Plan, Sampler, Settings, Source, abilities};
use calicore_topology::{Topology, is_hybrid};

use crate::{Failure, library, print, topology};

/// What was found; or what is missing, then a line of help.
type Finding = Result<String, String>;

/// Fails only if nothing can be profiled.
pub fn examine() -> Result<ExitCode, Failure> {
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

/// Starts and ends a real sampler, and gives the layout that it got.
fn trial(source: Source) -> Result<Option<Layout>, String> {
    let sampler = Sampler::start(&Settings { source: Some(source), ..Settings::default() });
    let recording = sampler.map_err(|error| error.to_string())?.finish(|recording| recording).flatten();
    recording
        .map(|recording| recording.method.layout)
        .ok_or("the sampler failed\nhelp: please report this".to_owned())
}
