//! The scenes of `programs/cuda/launches.c`, in one process each.

use calicore_tests::{Profile, Record};
use serde_json::{Value, json};

use super::{GPU_TIME, HOST_TIME, Stage, cell, gpu_us};

const PROFILE: &str = "CALI_CONFIG=cuda-activity-profile";
const AXPY: &str = "void axpy<double>(int, double*)";

#[test]
fn work_goes_to_the_region_that_launched_it() {
    let Some(stage) = Stage::new() else { return };
    stage.0.compile("cc", "cuda/launches.c", "-O0 -o launches -L. -l:libcupti.so.12");
    assert_eq!(stage.run("", "solve").stderr, "");
    for scene in [recipes, edges, trace, services, threads, losses, forks, manager, crash, failure, series] {
        scene(&stage);
    }
}

fn recipes(stage: &Stage) {
    let config = "cuda-activity-report(output=report,cuda.memcpy),cuda-activity-report(output=kernels,show_kernels),\
                  runtime-report(output=times,cuda.gputime),runtime-report(output=calls,profile.cuda),\
                  runtime-report(output=plain),cuda-activity-report(output=only,include_regions=solve),\
                  runtime-report(output=rest,cuda.gputime,exclude_regions=step),cuda-activity-profile";
    assert_eq!(stage.run(&format!("CALI_CONFIG='{config}'"), "solve").stderr, "");
    let [report, kernels, times, calls, plain] =
        ["report", "kernels", "times", "calls", "plain"].map(|name| stage.0.read(name));
    let known =
        [("main", 0.08), ("main/solve", 0.071), ("main/solve/step", 0.044), ("main/solve/library", 0.007)];
    for (path, seconds) in known {
        assert_eq!(cell(&report, path, "GPU Time"), Some(seconds), "{report}");
        assert_eq!(cell(&times, path, "GPU time (I)"), Some(seconds), "{times}");
    }
    assert_eq!(["main", "main/upload"].map(|path| cell(&times, path, "GPU time (E)")), [None, Some(0.003)]);
    let wait = "main/wait/cudaDeviceSynchronize";
    assert_eq!(["GPU Time", "GPU %"].map(|column| cell(&report, wait, column)), [None; 2], "{report}");
    assert!(
        cell(&report, wait, "Host Time") >= Some(0.0199) && cell(&calls, wait, "Time (E)") >= Some(0.0199)
    );
    let [host, percent] = ["Host Time", "GPU %"].map(|column| cell(&report, "main", column).unwrap());
    assert!((percent * host / 8.0 - 1.0).abs() < 0.001, "{report}");
    assert_eq!(cell(&report, "main/upload/cudaMemcpy", "Copy CPU->GPU"), Some(8.0));
    assert_eq!(cell(&report, "main/download/cudaMemcpy", "Copy GPU->CPU"), Some(2.0));
    assert!(kernels.lines().any(|line| line.contains(AXPY) && line.contains(" 0.040000")), "{kernels}");
    assert!(!times.contains("cuda") && !plain.contains("cuda") && !calls.contains("GPU"));
    assert!(!report.contains("records") && !report.contains("Pending"), "{report}");
    let [only, rest] = ["only", "rest"].map(|name| stage.0.read(name));
    assert_eq!(["main", "main/solve"].map(|path| cell(&only, path, "GPU Time")), [Some(0.071); 2], "{only}");
    assert_eq!(cell(&rest, "main/solve", "GPU time (E)"), Some(0.044), "{rest}");
    assert!(
        !only.contains("step") && !rest.contains("step") && !report.contains("no region"),
        "{only}{rest}"
    );

    let profile = stage.0.load("cuda_profile.cali");
    let known = [
        ("main/download/cudaMemcpy", 6000),
        ("main/solve/graph/cudaGraphLaunch", 20_000),
        ("main/solve/library", 7000),
        ("main/solve/step/cudaLaunchKernel", 44_000),
        ("main/upload/cudaMemcpy", 3000),
    ];
    assert_eq!(gpu_us(&profile), known);
    let ms = |attribute, value| (profile.sum(GPU_TIME, |it| it.text(attribute) == value) * 1e3).round();
    assert_eq!([ms("cupti.kernel.name", AXPY), ms("cupti.activity.kind", "memcpy")], [40.0, 9.0]);
    assert!(profile.sum(HOST_TIME, |record| record.path() == wait) >= 0.0199);

    let diff = stage.0.shell("calicore diff cuda_profile.cali cuda_profile.cali").success().stdout;
    assert!(diff.lines().any(|line| line.starts_with("GPU time") && line.contains(" 0.080000 ")), "{diff}");
}

/// A process that launches nothing, one that has no regions, and one that launches outside its regions.
fn edges(stage: &Stage) {
    assert_eq!(stage.run(PROFILE, "idle").stderr, "");
    let report = stage.run("calicore run -P cuda-activity-report --", "bare").stderr;
    let times = ["cudaLaunchKernel", "(no region)"].map(|path| cell(&report, path, "GPU Time"));
    assert_eq!(times, [Some(0.005), Some(0.002)], "{report}");
    // A descendant that has nothing else to report is not silent either.
    let report =
        stage.run("calicore run -P runtime-report,cuda.gputime -- sh -c '\"$@\"; true' sh", "bare").stderr;
    assert!(
        cell(&report, "(no region)", "GPU time (E)") == Some(0.007) && !report.contains("calicore:"),
        "{report}"
    );

    let report = stage.run("CALI_CONFIG=runtime-report,cuda.gputime", "outside").stderr;
    let row = |path| ["GPU time (I)", "GPU time (E)", "Time % (I)"].map(|column| cell(&report, path, column));
    assert_eq!(row("(no region)"), [Some(0.007), Some(0.007), None], "{report}");
    assert_eq!(row("main"), [Some(0.001), Some(0.001), Some(100.0)], "{report}");
}

fn having<'a>(profile: &'a Profile, attribute: &str, value: &str) -> Vec<&'a Record> {
    profile.records.iter().filter(|record| record.text(attribute) == value).collect()
}

fn trace(stage: &Stage) {
    let config = "CALI_CONFIG='event-trace(output=trace.cali,trace.cuda,cuda.activities)'";
    assert_eq!(stage.run(config, "solve").stderr, "");
    let trace = stage.0.load("trace.cali");
    let counts = ["kernel", "memcpy", "memset"].map(|kind| having(&trace, "cupti.activity.kind", kind).len());
    assert_eq!(counts, [109, 3, 0]);
    assert_eq!(having(&trace, "event.end#cupti.runtimeAPI", "cudaLaunchKernel").len(), 8);
    assert_eq!(having(&trace, "cupti.sync", "context")[0].number("cupti.contextID"), 11.0);
    let [peer] = having(&trace, "cupti.memcpy.kind", "PtoP")[..] else { panic!("{trace:?}") };
    let numbers = ["cupti.memcpy.bytes", "cupti.activity.duration", "cupti.deviceID", "cupti.streamID"];
    assert_eq!(numbers.map(|name| peer.number(name)), [500.0, 4e6, 3.0, 7.0]);
    assert_eq!(peer.text("cupti.device.uuid"), "00112233445566778899aabbccddeeff");
    let [begin, end] = ["event.begin#region", "event.end#region"]
        .map(|event| having(&trace, event, "download")[0].number("cupti.timestamp"));
    assert!((begin..=end).contains(&peer.number("cupti.activity.start")));
    assert_eq!(stage.0.shell("calicore report trace.cali").success().messages(), [""; 0]);

    let timeline = stage.0.shell("calicore report trace.cali --format chrome").success().stdout;
    let timeline: Value = serde_json::from_str(&timeline).unwrap();
    let events = timeline["traceEvents"].as_array().unwrap();
    // The stand-in's work overlaps, so most of it has a begin and an end.
    let named = |name: &str| Vec::from_iter(events.iter().filter(|it| it["name"] == name && it["ph"] != "e"));
    assert_eq!(
        [AXPY, "norm", "node", "gemm", "memcpy HtoD"].map(|name| named(name).len()),
        [4, 4, 100, 1, 1]
    );
    for kernel in named(AXPY) {
        let end = events.iter().find(|it| it["ph"] == "e" && it["id2"] == kernel["id2"]);
        let [start, end] = [Some(kernel), end].map(|event| event.and_then(|it| it["ts"].as_f64()));
        let length_us = kernel["dur"].as_f64().or(end.zip(start).map(|(end, start)| (end - start).round()));
        assert_eq!((length_us, &kernel["cat"]), (Some(10_000.0), &json!("kernel")));
    }
    let (copy, download) = (named("memcpy PtoP")[0], named("download")[0]);
    assert_eq!(copy["args"], json!({"region": "main/download/cudaMemcpy", "bytes": 500}));
    let track = named("thread_name").into_iter().find(|it| it["tid"] == copy["tid"]).unwrap();
    assert_eq!((&track["args"]["name"], &track["pid"]), (&json!("GPU 3 stream 7"), &download["pid"]));
}

fn services(stage: &Stage) {
    let variables = "CALI_SERVICES_ENABLE=aggregate,cupti,cuptitrace,event,recorder CALI_RECORDER_FILENAME=own.cali \
                     CALI_CUPTI_CALLBACK_DOMAINS=driver,resource CALI_CUPTI_RECORD_SYMBOL=true \
                     CALI_CUPTITRACE_ACTIVITIES=kernel,memset,uvm CALI_CUPTITRACE_SNAPSHOT_DURATION=true";
    let outcome = stage.run(variables, "solve");
    assert!(matches!(outcome.messages()[..], [only] if only.starts_with("`uvm` in")), "{outcome:?}");
    let profile = stage.0.load("own.cali");
    let sum = |metric, path| profile.sum(metric, |record| record.path() == path);
    assert_eq!(sum("cupti.activity.duration", "main/solve/step/cuLaunchKernel"), 44e6);
    assert_eq!(sum("cupti.activity.count", "main/solve/graph"), 100.0);
    assert_eq!(
        ["cupti.activity.duration", "cupti.memset.bytes"].map(|it| sum(it, "main/upload")),
        [50e6, 4096.0]
    );
    assert!(sum("sum#cupti.host.duration", "main/wait") >= 20e6);
    assert_eq!(profile.sum("sum#region.count", |record| record.text("cupti.symbolName") == AXPY), 4.0);
    assert_eq!(having(&profile, "cupti.resource", "create_stream")[0].number("cupti.streamID"), 7.0);
}

fn threads(stage: &Stage) {
    assert_eq!(stage.run(PROFILE, "threads").stderr, "");
    let known =
        ["a", "bb", "ccc", "dddd"].map(|name| (format!("{name}/cudaLaunchKernel"), 1500 * name.len() as u64));
    assert_eq!(gpu_us(&stage.0.load("cuda_profile.cali")), known.each_ref().map(|(path, us)| (&**path, *us)));
}

fn losses(stage: &Stage) {
    let outcome = stage.run(&format!("{PROFILE},cuda-activity-report"), "losses");
    let causes = ["has dropped records", "had not ended", "after CUPTI had shut down"];
    let messages = outcome.messages();
    assert!(
        messages.len() == 3 && messages.iter().zip(causes).all(|(it, cause)| it.contains(cause)),
        "{outcome:?}"
    );
    let report = &outcome.stderr;
    assert_eq!(cell(report, "(region unknown)", "Dropped GPU records"), Some(42.0), "{report}");
    let unfinished =
        ["GPU Time", "Untimed GPU records"].map(|it| cell(report, "unfinished/cudaLaunchKernel", it));
    assert_eq!(unfinished, [None, Some(1.0)], "{report}");
    let profile = stage.0.load("cuda_profile.cali");
    let known =
        [("(region unknown)", 9000), ("mixed/cudaLaunchKernel", 5000), ("reset/cudaLaunchKernel", 2000)];
    assert_eq!(gpu_us(&profile), known);
    assert_eq!(
        ["sum#cupti.activity.dropped", "sum#cupti.activity.untimed"].map(|it| profile.sum(it, |_| true)),
        [42.0, 2.0]
    );
}

fn forks(stage: &Stage) {
    let outcome = stage.run("CALI_CONFIG='cuda-activity-profile(output=fork)'", "forks");
    assert!(matches!(outcome.messages()[..], [only] if only.contains("forked child")), "{outcome:?}");
    assert_eq!(gpu_us(&stage.0.load("fork.cali")), [("parent/cudaLaunchKernel", 6000)]);
    let child = stage.0.files("fork").into_iter().find(|name| name != "fork.cali").unwrap();
    let child = stage.0.load(&child);
    assert!(gpu_us(&child).is_empty() && child.globals.text("cupti.unavailable").contains("forked child"));
    assert_eq!(having(&child, "path", "child/cudaLaunchKernel").len(), 1);
}

fn manager(stage: &Stage) {
    // Alone, and beside a channel that runs throughout.
    for config in ["", PROFILE] {
        assert_eq!(stage.run(config, "manage").stderr, "");
        assert_eq!(gpu_us(&stage.0.load("first.cali")), [("first/cudaLaunchKernel", 2000)]);
        let known = [("first/cudaLaunchKernel", 2000), ("second/cudaLaunchKernel", 8000)];
        assert_eq!(gpu_us(&stage.0.load("managed.cali")), known);
    }
    assert_eq!(gpu_us(&stage.0.load("cuda_profile.cali")).iter().map(|(_, us)| us).sum::<u64>(), 15_000);
}

fn crash(stage: &Stage) {
    let outcome = stage.0.shell(&format!("LD_LIBRARY_PATH=$PWD {PROFILE} ./launches crash; echo status $?"));
    assert_eq!(outcome.number("status"), 134.0);
    let profile = stage.0.load("cuda_profile.cali");
    assert_eq!(gpu_us(&profile), [("delivered/cudaGraphLaunch", 2000)], "{outcome:?}");
    assert_eq!(
        profile.sum("sum#cupti.activity.pending", |record| record.path() == "pending/cudaLaunchKernel"),
        2.0
    );
}

fn failure(stage: &Stage) {
    let outcome = stage.run(PROFILE, "fail");
    let is_expected = |message: &str| message.ends_with("cannot go on: CUPTI_ERROR_OUT_OF_MEMORY");
    assert!(matches!(outcome.messages()[..], [only] if is_expected(only)), "{outcome:?}");
    assert_eq!(gpu_us(&stage.0.load("cuda_profile.cali")), [("before/cudaLaunchKernel", 1000)]);
}

fn series(stage: &Stage) {
    let variables = "CALI_SERVICES_ENABLE=loop_monitor,timeseries,trace,recorder CALI_RECORDER_FILENAME=series.cali \
                     CALI_LOOP_MONITOR_ITERATION_INTERVAL=2 CALI_TIMESERIES_PROFILE_OPTIONS=cuda.gputime";
    assert_eq!(stage.run(variables, "series").stderr, "");
    let profile = stage.0.load("series.cali");
    let times = profile.records.iter().map(|record| record.number("cupti.activity.duration"));
    assert_eq!(Vec::from_iter(times.filter(|&ns| ns > 0.0)), [3e6, 7e6]);
}
