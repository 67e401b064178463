//! Whether runs can be compared.

use std::collections::BTreeSet;

use super::Sides;
use super::resources::written;
use crate::digest::{Digest, RESOURCES, ROOT, Unit};
use crate::text::{counted, grouped, seconds};

/// A run that lost more than this share of its records has numbers that are too low.
const TOLERATED_LOSS: f64 = 0.01;
/// Time outside the tables matters once it changes by this share of the run, and by this many seconds.
const UNSEEN_CHANGE: (f64, f64) = (0.1, 0.1);

/// Each run, with the name that messages give it.
fn named<'a>(sides: &Sides<'a>) -> Vec<(String, &'a Digest)> {
    let side = |(letter, (_, runs)): (char, &(&str, &'a [Digest]))| {
        let is_alone = runs.len() == 1;
        let name =
            move |number| if is_alone { letter.to_string() } else { format!("run {number} of {letter}") };
        (1..).map(name).zip(*runs)
    };
    ['A', 'B'].into_iter().zip(sides).flat_map(side).collect()
}

/// The unit of all runs. Fails if a comparison would mean nothing.
pub fn unit(sides: &Sides<'_>) -> Result<Unit, String> {
    if sides.iter().any(|(_, runs)| runs.is_empty()) {
        return Err("A or B has no run\nhelp: give a profile of each".to_owned());
    }
    let (runs, is_repeated) = (named(sides), sides.iter().any(|(_, runs)| runs.len() > 1));
    let (first_name, first) = &runs[0];
    // A program without regions has its bytes and blocks, and no time.
    let is_untimed = runs.iter().all(|(_, run)| run.total().value <= 0.0 && run.has_resources());
    for (name, run) in &runs {
        if run.total().value <= 0.0 && !is_untimed {
            return Err(format!(
                "{name} has no samples and no region times\n\
                 help: record with sample-profile or runtime-profile; a sampled run must last long enough for a sample"
            ));
        }
        if run.unit != first.unit || run.unit == Unit::Events && events(run) != events(first) {
            return Err(format!(
                "{first_name} has {}, and {name} has {}\nhelp: record both with the same config",
                measure(first),
                measure(run)
            ));
        }
        if run.mixes_runs {
            return Err(format!(
                "{name} holds the files of several runs, which would be added up\n\
                 help: give each run a folder of its own, and list repeated runs after --before and --after"
            ));
        }
        if is_repeated && run.rank_files.len() == 1 && run.some_ranks().is_some() {
            return Err(format!(
                "{name} is only rank {} of a run\nhelp: give the folder with the files of all its ranks as one run",
                run.rank_files[0]
            ));
        }
    }
    for (label, runs) in sides {
        let identity = |run: &Digest| {
            let start =
                ["starttime.sec", "starttime.nsec", "launchdate"].map(|name| run.metadata.get(name).cloned());
            (start, run.rows.iter().map(|row| row.amount.value.to_bits()).collect::<Vec<_>>())
        };
        let dated: Vec<_> =
            runs.iter().map(identity).filter(|(start, _)| start.iter().any(Option::is_some)).collect();
        if dated.iter().collect::<BTreeSet<_>>().len() < dated.len() {
            return Err(format!(
                "{label} holds one run twice, which would hide the spread\nhelp: list each run once"
            ));
        }
    }
    Ok(first.unit)
}

fn events(run: &Digest) -> String {
    run.metadata
        .get("sample.event")
        .map_or_else(|| "an unnamed event".to_owned(), |names| names.join(" and "))
}

fn measure(run: &Digest) -> String {
    match run.unit {
        Unit::SampledSeconds => "sampled CPU time".to_owned(),
        Unit::TimedSeconds => "timed regions".to_owned(),
        Unit::Events => format!("samples of {}", events(run)),
        Unit::Samples => "samples of an unknown period".to_owned(),
        Unit::UnknownTime => "times in an unknown unit".to_owned(),
    }
}

/// The CPU time that has no samples: in the kernel, in child processes, or in threads that were missed.
fn unsampled_seconds(run: &Digest) -> f64 {
    run.summary.as_ref().map_or(0.0, |it| {
        let kernel = if it.user_only_processes > 0.0 { it.kernel_seconds } else { 0.0 };
        // Among several processes, the children have files of their own.
        let children = if it.processes <= it.ranks.max(1.0) { it.children_seconds } else { 0.0 };
        // Each thread leaves up to a period unsampled.
        let slack = it.threads * it.sampled_seconds / it.samples.max(1.0);
        kernel + children + (it.expected_seconds - it.sampled_seconds - slack).max(0.0)
    })
}

/// Says where sampled time misses a change of the run.
fn unseen(sides: &Sides<'_>) -> Vec<(String, bool)> {
    let means = |fact: fn(&Digest) -> f64| {
        sides.map(|(_, runs)| runs.iter().map(fact).sum::<f64>() / runs.len() as f64)
    };
    let [sampled, _] = means(|run| run.total().value);
    let change = |[a, b]: [f64; 2]| {
        let matters = (b - a).abs() > (UNSEEN_CHANGE.0 * (sampled + a)).max(UNSEEN_CHANGE.1);
        matters.then(|| (format!("went from {} to {}", seconds(a), seconds(b)), b > a))
    };
    let unsampled = change(means(unsampled_seconds)).map(|(words, grew)| {
        let help = "`calicore report` on each says where it is; runtime-profile measures elapsed time";
        (format!("CPU time without samples {words}, and is not compared\nhelp: {help}"), grew)
    });
    let has_waiting = sides.iter().flat_map(|(_, runs)| *runs).all(|run| run.has_waiting);
    let waiting = change(means(|run| run.total().waiting)).filter(|_| has_waiting).map(|(words, _)| {
        (format!("waiting {words}, and is not compared\nhelp: runtime-profile measures elapsed time"), false)
    });
    unsampled.into_iter().chain(waiting).collect()
}

/// Names the resources that only some runs have. A file does not tell none from not measured.
fn lacking_resources(runs: &[(String, &Digest)]) -> Option<String> {
    let lacking = RESOURCES.iter().enumerate().filter_map(|(index, resource)| {
        let whole = |run: &Digest| run.resources[index].get(&ROOT).copied();
        runs.iter().find(|(_, run)| whole(run).is_none())?;
        let (name, value) = runs.iter().find_map(|(name, run)| Some((name, whole(run)?)))?;
        Some(format!("{} ({} in {name})", resource.title, written(resource, value)))
    });
    let lacking = lacking.reduce(|all, next| format!("{all}, {next}"))?;
    Some(format!(
        "what only some runs have is not compared: {lacking}\n\
         help: record all with the same options; if they were, the others had none of it"
    ))
}

/// What speaks against the comparison, each with whether it distorts the totals.
pub fn doubts(sides: &Sides<'_>) -> Vec<(String, bool)> {
    let (runs, mut doubts) = (named(sides), Vec::new());
    let mut differs = |distorts, fact: &dyn Fn(&Digest) -> Option<String>, help: &str| {
        let mut facts = runs.iter().filter_map(|(name, run)| Some((name, fact(run)?)));
        let Some((first_name, first)) = facts.next() else { return };
        if let Some((name, other)) = facts.find(|(_, other)| *other != first) {
            doubts
                .push((format!("{first_name} has {first}, and {name} has {other}\nhelp: {help}"), distorts));
        }
    };
    let same_config = "record both with the same config";
    let ranks = |run: &Digest| Some(counted(run.ranks.unwrap_or(1).into(), "rank"));
    differs(true, &ranks, "values are sums over the ranks, so compare runs of one size");
    let files = |run: &Digest| run.ranks.is_none().then(|| counted(run.files as f64, "file"));
    differs(true, &files, "a run's files are added up; list repeated runs after --before and --after");
    let event = |run: &Digest| run.summary.as_ref().map(|_| format!("samples of {}", events(run)));
    differs(false, &event, "set the same sample.event");
    let kernel = |run: &Digest| {
        let is_left_out = run.summary.as_ref()?.user_only_processes > 0.0;
        Some(if is_left_out { "no samples in the kernel" } else { "samples in the kernel" }.to_owned())
    };
    differs(true, &kernel, "set the same sample.source, and record as the same user");
    let paths =
        |run: &Digest| Some(if run.has_callpaths { "call paths" } else { "no call paths" }.to_owned());
    differs(false, &paths, same_config);
    let processor = |run: &Digest| Some(format!("the processor {}", run.global("calicore.cpu.model")?));
    differs(false, &processor, "compare runs on one kind of machine");

    for (name, run) in &runs {
        if let Some(cause) = run.global("calicore.end") {
            doubts.push((format!("{name} was cut short ({cause})\nhelp: compare runs that ended"), true));
        }
        if let Some((found, all)) = run.some_ranks() {
            doubts.push((format!("{name} has files of only {found} of its {all} ranks\nhelp: give the folder with all of them"), true));
        }
        if run.is_partial {
            let cause =
                format!("{name} has files that were filtered or damaged, or that differ in their unit");
            doubts.push((format!("{cause}\nhelp: `calicore report` on them says more"), true));
        }
        if let Some(summary) = run.summary.as_ref().filter(|it| it.lost + it.throttled > 0.0) {
            let (lost, throttled) = (counted(summary.lost, "record"), counted(summary.throttled, "time"));
            doubts.push((
                format!("{name} lost {lost} and was throttled {throttled}, so its values are too low\nhelp: lower sample.frequency"),
                summary.lost + summary.throttled > TOLERATED_LOSS * summary.samples,
            ));
        }
        // Such as a counter that failed, or a library whose names could not be read.
        let problems = run.summary.iter().flat_map(|summary| &summary.problems).map(String::as_str);
        let others = run.global("calicore.problems").filter(|_| run.summary.is_none());
        for problem in problems.chain(others.into_iter().flat_map(|text| text.split("\n\n"))) {
            if run.global("calicore.end").is_none() && !doubts.iter().any(|(it, _)| it.ends_with(problem)) {
                doubts.push((format!("in {name}, {problem}"), false));
            }
        }
    }
    doubts.extend(lacking_resources(&runs).map(|warning| (warning, false)));
    if runs.iter().all(|(_, run)| run.total().value <= 0.0) {
        let help = "annotate the program, or add sample-profile to the config";
        doubts.push((
            format!(
                "the runs have no samples and no region times, so only resources are compared\nhelp: {help}"
            ),
            true,
        ));
    }
    if runs[0].1.unit == Unit::SampledSeconds {
        doubts.extend(unseen(sides));
    }
    doubts
}

/// What ran, with means over the runs.
pub fn describe(runs: &[Digest]) -> String {
    let mean = |fact: &dyn Fn(&Digest) -> f64| runs.iter().map(fact).sum::<f64>() / runs.len() as f64;
    let (first, mut facts) = (&runs[0], Vec::new());
    facts.extend(first.summary.iter().map(|summary| summary.programs.join(" and ")));
    facts.extend(first.ranks.filter(|&ranks| ranks > 1).map(|ranks| counted(ranks.into(), "rank")));
    if let Some(summary) = &first.summary {
        facts.push(seconds(mean(&|run| run.summary.as_ref().map_or(0.0, |it| it.wall_seconds))));
        facts.extend(
            first.has_waiting.then(|| format!("{} waiting", seconds(mean(&|run| run.total().waiting)))),
        );
        let samples = grouped(mean(&|run| run.total().samples).round());
        facts.extend(
            first
                .unit
                .is_sampled()
                .then(|| format!("{samples} samples of {}", summary.methods.join(" and "))),
        );
    } else if first.total().value <= 0.0 {
        facts.push("no times".to_owned());
    } else {
        facts.push(measure(first));
    }
    facts.join(", ")
}
