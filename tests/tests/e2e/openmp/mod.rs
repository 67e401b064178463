//! OpenMP's constructs. The programs time themselves, so the bounds hold under any load.

mod attaching;
mod times;

use std::ops::RangeInclusive;

use calicore_tests::{Outcome, Scene, has_program, skip};

/// Makes waiting threads sleep, which `lopsided` in the programs relies on.
const PASSIVE: &str = "OMP_WAIT_POLICY=passive";
/// For reports that round to microseconds, and for the rate of the cycle counter.
const SLACK: f64 = 0.002;

/// `None`, and a skip, without clang and LLVM's runtime.
pub fn scene_with_llvm() -> Option<Scene> {
    let scene = has_program("clang").then(Scene::new)?;
    let is_there = scene.shell("test -e \"$(clang -print-file-name=libomp.so.5)\"").status.success();
    if !is_there {
        skip("LLVM's OpenMP runtime is not installed");
    }
    is_there.then_some(scene)
}

fn run(scene: &Scene, command: &str) -> Outcome {
    scene.shell(&format!("{PASSIVE} {command}")).success()
}

/// The number under `title` in the first row that starts with `label`.
fn cell(report: &str, label: &str, title: &str) -> Option<f64> {
    let mut lines = report.lines().skip_while(|line| !line.contains(title));
    let header = lines.next()?;
    let row = lines.find(|line| line.trim_start().starts_with(label))?;
    // A number ends where its column does, one place before the next title.
    let after = header.find(title)? + title.len();
    let end = after + header[after..].chars().take_while(|&letter| letter == ' ').count() - 1;
    row.get(..end)?.rsplit(' ').next()?.parse().ok()
}

#[track_caller]
fn assert_within(found: impl Into<Option<f64>>, bounds: RangeInclusive<f64>, report: &str) {
    let (found, bounds) = (found.into(), bounds.start() * (1.0 - SLACK)..=bounds.end() * (1.0 + SLACK));
    assert!(found.is_some_and(|found| bounds.contains(&found)), "{found:?} is not in {bounds:?}\n{report}");
}

/// Checks the row of a region that lasted at most `length`, in which `lopsided(threads, ...)` worked for `seconds`.
#[track_caller]
fn assert_lopsided(report: &str, label: &str, threads: f64, seconds: f64, length: f64) {
    let (cell, workers) = (|title| cell(report, label, title), threads - 1.0);
    assert_eq!(cell("#Threads"), Some(threads), "{report}");
    assert_within(cell("Time (thread)"), seconds..=length, report);
    assert_within(cell("Time (total)"), threads * seconds..=threads * length, report);
    let (least_work, least_wait) = (seconds + workers * 0.002, workers * seconds);
    assert_within(cell("Time (work)"), least_work..=threads * length - least_wait, report);
    assert_within(cell("Time (barrier)"), least_wait..=threads * length - least_work, report);
    let [work, wait] = ["Time (work)", "Time (barrier)"].map(|title| cell(title).unwrap());
    for (title, share) in [("Work %", work), ("Barrier %", wait)] {
        let percent = 100.0 * share / (work + wait);
        assert_within(cell(title), percent..=percent, report);
    }
}
