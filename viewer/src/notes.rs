//! Says what limits a report's numbers, and what would lift the limit.

use calicore_profile::{Context, Profile};

use crate::Summary;
use crate::text::{counted, seconds};

/// Each note is a cause, then a line of help.
pub fn of(run: &Summary) -> Vec<String> {
    let mut notes = Vec::new();
    let mut note = |applies: bool, cause: String, help: &str| {
        notes.extend(applies.then(|| format!("{cause}\nhelp: {help}")))
    };
    let timers = run.timer_processes > 0.0;
    let matters = |samples: f64, share: f64| samples > 2.0 && samples >= share * run.samples;

    if run.samples == 0.0 {
        let (cause, help) = why_no_samples(run);
        note(true, format!("there are no samples: {cause}"), help);
    } else if run.timed_processes == run.processes {
        // Each thread leaves up to a period unsampled.
        let (missed, period) =
            (run.expected_seconds - run.sampled_seconds, run.sampled_seconds / run.samples);
        let cause =
            format!("{} of {} of CPU time has no samples", seconds(missed), seconds(run.expected_seconds));
        let help = match (run.lost + run.throttled > 0.0, timers) {
            (true, _) => "see the note on lost or throttled samples",
            (_, true) => {
                "timers miss short-lived threads and those that block all signals; sample.source=perf sees both"
            }
            _ => {
                "threads that end within a period have none, so raise sample.frequency; sample.layout=thread also finds them late"
            }
        };
        note(missed > 0.1 * run.expected_seconds && missed > 0.05 + 4.0 * period, cause, help);
    }
    // A thread's first perf sample comes a whole period after its start, which more threads do not even out.
    let cause = format!(
        "threads have only {:.1} samples each and none in their first period, so what they do first gets too small a share",
        run.samples / run.threads
    );
    note(!timers && run.threads >= 8.0 && run.samples < 16.0 * run.threads, cause, "raise sample.frequency");
    let cause = format!(
        "child processes used {} of CPU time, which is not in this profile",
        seconds(run.children_seconds)
    );
    let help =
        "each reports by itself, unless it is a shell, takes under 25 ms, or ends by _exit or a signal";
    note(run.processes == 1.0 && children_matter(run), cause, help);
    let cause = "these processes did not all run at the same time, and the tables add them up".to_owned();
    let help =
        "if some files are left from an earlier run, remove them, or give each run a folder of its own";
    note(run.last_start_seconds > run.first_end_seconds, cause, help);

    let cause = format!(
        "the hypervisor took the CPU away for at least {}, so times are scaled to the CPU clocks",
        seconds(run.stolen_seconds)
    );
    note(run.stolen_seconds > 0.0, cause, "for exact shares, run on cores that no other machine uses");
    let cause =
        format!("{} found no room, because the profiler's threads were late", counted(run.lost, "record"));
    note(
        run.lost > 0.0,
        cause,
        "lower sample.frequency or sample.stack, or raise `ulimit -l` for larger rings",
    );
    let cause = format!("the kernel throttled sampling {}", counted(run.throttled, "time"));
    note(run.throttled > 0.0, cause, "lower sample.frequency, or raise sample.period");
    let cause =
        "timers fire at most once per kernel tick, so samples are fewer than asked and weigh more".to_owned();
    note(
        timers && run.samples > 20.0 && run.samples < 0.7 * run.requested_samples,
        cause,
        "sample.source=perf has no such limit",
    );

    let cause = format!(
        "{} of the stacks were deeper than what is read of them, and start with (truncated)",
        run.share(run.too_deep)
    );
    let help = if timers {
        "a stack keeps its innermost 4,096 frames"
    } else {
        "raise sample.stack, or use sample.source=timer, which sees whole stacks"
    };
    note(matters(run.too_deep, 0.01), cause, help);
    let cause = format!(
        "{} of the stacks lead into code without unwind tables, and start with (truncated)",
        run.share(run.untabled)
    );
    note(
        matters(run.untabled, 0.01),
        cause,
        "compile that code with -fasynchronous-unwind-tables; generated code has none",
    );
    let cause = format!(
        "{} of the stacks did not fit in the profiler's memory, and start with (truncated)",
        run.share(run.crowded_out)
    );
    note(run.crowded_out > 0.0, cause, "lower sample.frequency, or set callpath=false");

    let cause = format!(
        "{} of the samples are under (region unknown): regions changed faster than they were read",
        run.share(run.region_unknown)
    );
    note(
        run.region_unknown > 0.0,
        cause,
        "annotate fewer short regions, or leave a CPU free for the profiler",
    );
    let cause = format!(
        "{} of the samples are from worker threads outside any region, under (no region)",
        run.share(run.workers_outside)
    );
    let help =
        "with CALI_CALIPER_ATTRIBUTE_DEFAULT_SCOPE=process, workers count toward the main thread's regions";
    note(matters(run.workers_outside, 0.05), cause, help);

    let cause = format!(
        "{} in the kernel is not in the tables: this user may not sample the kernel",
        seconds(run.kernel_seconds)
    );
    let much = run.kernel_seconds > 0.1 && run.kernel_seconds > 0.25 * run.user_seconds;
    let help =
        "sample.source=timer counts it toward the calling function, and so does kernel.perf_event_paranoid=1";
    note(run.samples > 0.0 && run.user_only_processes > 0.0 && much, cause, help);
    let cause =
        "only some of these processes were sampled by time; the others' samples have no seconds".to_owned();
    note(
        run.timed_processes > 0.0 && run.timed_processes < run.processes,
        cause,
        "report each sample.event by itself",
    );
    notes
}

/// The note for a profile that was not written at a clean end.
pub fn ending_note(context: &Context) -> Option<String> {
    Some(match context.global_text("calicore.end") {
        "" => return None,
        "running" => "the program is still running, and this is its profile so far\nhelp: ask again for more"
            .to_owned(),
        "checkpoint" => "this is a checkpoint, and lacks what the program did after it\n\
                         help: a smaller checkpoint=SECONDS loses less"
            .to_owned(),
        cause => format!(
            "the program ended by {cause}, and this is its profile up to then\nhelp: regions that were open count until that moment"
        ),
    })
}

/// The note for files that are only some of a job's.
pub fn absent_ranks(files: &[Profile], ranks: f64) -> Option<String> {
    let size = files.iter().filter_map(|file| file.global("mpi.world.size")?.as_f64()).fold(0.0, f64::max);
    (ranks > 0.0 && ranks < size).then(|| {
        format!("this covers {ranks} of the job's {size} ranks\nhelp: for the whole job, report all ranks' files together")
    })
}

fn children_matter(run: &Summary) -> bool {
    run.children_seconds > 0.1_f64.max(0.5 * (run.user_seconds + run.kernel_seconds))
}

fn why_no_samples(run: &Summary) -> (String, &'static str) {
    let (user, kernel) = (seconds(run.user_seconds), seconds(run.kernel_seconds));
    if children_matter(run) {
        (
            "the program left its work to other processes".to_owned(),
            "see their reports, or profile one of them",
        )
    } else if run.timed_processes == 0.0 {
        let place = if run.user_only_processes > 0.0 {
            " outside the kernel, which this user may not sample"
        } else {
            ""
        };
        (
            format!("the event did not occur often enough{place}"),
            "lower sample.period, or choose another sample.event",
        )
    } else if run.user_only_processes > 0.0 && run.kernel_seconds > run.user_seconds.max(0.05) {
        (
            format!("the program spent {kernel} in the kernel, which this user may not sample"),
            "use sample.source=timer",
        )
    } else if run.timer_processes > 0.0 && run.expected_seconds > 0.05 {
        let help =
            "timers miss threads that block all signals; use sample.source=perf, or raise sample.frequency";
        (format!("no timer fired in {} of CPU time", seconds(run.expected_seconds)), help)
    } else {
        (
            format!("the program computed for only {user}, and no thread for a whole period"),
            "run it longer, or raise sample.frequency",
        )
    }
}
