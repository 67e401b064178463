//! Describes the run: the summary at the head of a report, and a profile's globals.

use std::path::Path;

use calicore_profile::{Context, Value};
use calicore_regions::{Node, annotated};
use calicore_sampler::{Recording, Settings};
use calicore_viewer::terms::HOST;
use calicore_viewer::{Summary, ending_note};

use crate::flush::Place;

unsafe extern "C" {
    static program_invocation_name: *const libc::c_char;
}

pub fn of(place: Place, settings: &Settings, recording: &Recording, symbol_problems: &[String]) -> Summary {
    let Recording { method, tally, counts, cpu, .. } = recording;
    let (total, seconds) = (tally.total(), recording.seconds_per_weight());
    let sampled_seconds = total.weight as f64 * seconds.unwrap_or(0.0);
    let (pace, requested_samples) = match method.period {
        Some(period) => (
            format!(
                "every {period}{}",
                if method.unit == calicore_sampler::Unit::Nanoseconds { " ns" } else { "" }
            ),
            0.0,
        ),
        None => (
            format!("at {} Hz", settings.frequency),
            (sampled_seconds * f64::from(settings.frequency)).round(),
        ),
    };
    let unknown = tally.rows().filter(|&(region, ..)| region == Node::unknown());
    let one_if = |condition: bool| f64::from(u8::from(condition));
    Summary {
        last_start_seconds: recording.end_seconds - recording.wall_seconds,
        first_end_seconds: recording.end_seconds,
        children_seconds: cpu.children_seconds,
        methods: vec![format!("{} {pace}", method.event)],
        problems: [&recording.problems, symbol_problems].concat(),
        wall_seconds: recording.wall_seconds,
        stolen_seconds: recording.stolen_seconds().unwrap_or(0.0),
        timed_processes: one_if(seconds.is_some()),
        timer_processes: one_if(method.layout.is_none()),
        user_only_processes: one_if(!method.kernel),
        callpath_processes: one_if(settings.callpath),
        threads: counts.threads as f64,
        samples: total.samples as f64,
        requested_samples,
        lost: counts.lost as f64,
        throttled: counts.throttled as f64,
        too_deep: tally.too_deep as f64,
        untabled: tally.untabled as f64,
        crowded_out: tally.crowded_out as f64,
        region_unknown: unknown.map(|(.., weight)| weight.samples).sum::<u64>() as f64,
        workers_outside: one_if(place.hints_at_scope && annotated()) * counts.workers_outside as f64,
        user_seconds: cpu.user_seconds,
        kernel_seconds: cpu.kernel_seconds,
        expected_seconds: recording.expected_seconds(),
        sampled_seconds,
        waiting_seconds: recording.waiting_ns.iter().flatten().map(|&(_, ns)| ns).sum::<u64>() as f64 * 1e-9,
        profiler_seconds: recording.own_seconds,
        ..of_process(place)
    }
}

/// Says only which process this is.
pub fn of_process(place: Place) -> Summary {
    Summary {
        programs: vec![program()],
        descendant_pid: if place.may_own_names() { 0.0 } else { std::process::id().into() },
        processes: 1.0,
        ranks: u8::from(place.is_one_of_many_ranks()).into(),
        ..Summary::default()
    }
}

pub fn store(summary: &Summary, recording: &Recording, settings: &Settings, context: &mut Context) {
    let problems = ending_note(context).into_iter().chain(summary.problems.clone()).collect();
    Summary { problems, ..summary.clone() }.store(context);
    store_machine(context);
    let globals: [(&str, Value); 4] = [
        ("calicore.layout", recording.method.layout.map_or("timer", |layout| layout.name()).into()),
        ("sample.event", recording.method.event.as_str().into()),
        ("sample.frequency", i64::from(settings.frequency).into()),
        ("pid", i64::from(std::process::id()).into()),
    ];
    globals.into_iter().for_each(|(name, value)| context.set_named_global(name, value));
}

/// Says where the process runs.
pub fn store_machine(context: &mut Context) {
    context.set_named_global(HOST, host().into());
    context.set_named_global("calicore.cpu.model", calicore_topdown::cpu_model().into());
}

pub fn host() -> String {
    let mut name = [0_u8; 256];
    // SAFETY: the buffer has room for that many bytes, and keeps a last 0.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    std::ffi::CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned()
}

/// The name that the user started the program by.
pub fn program() -> String {
    // SAFETY: the C library points this at `argv[0]`, or at an empty string.
    let name = unsafe { program_invocation_name.as_ref().map(|name| std::ffi::CStr::from_ptr(name)) };
    let name = name.unwrap_or_default().to_string_lossy();
    Path::new(&*name).file_name().map_or("(unnamed)".into(), |name| name.to_string_lossy()).into_owned()
}
