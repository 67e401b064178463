//! A begin or an end that a thread has seen before takes a short way, and is recorded as the first one was.

use calicore_tests::{Profile, Scene};

const TRACE: &str = "CALI_CONFIG='event-trace(output=run.cali)'";
const PROCESS_SCOPE: &str = "CALI_CALIPER_ATTRIBUTE_DEFAULT_SCOPE=process";

#[test]
fn a_known_region_takes_no_lock_system_call_or_allocation_and_no_more_work_among_many() {
    let scene = Scene::new();
    scene.build("stepped", "-Wl,-z,now");
    let configs = ["", "CALI_CONFIG=runtime-report", "CALI_CONFIG='runtime-report,spot(output=s)'", TRACE];
    for variables in configs {
        let outcome = scene.shell(&format!("{variables} ./stepped")).success();
        let of = |shape: &str, what: &str| outcome.number(&format!("{shape}_{what}"));
        for shape in ["literal", "buffer", "long", "iteration", "siblings", "deep", "thread"] {
            assert_eq!([of(shape, "locks"), of(shape, "system_calls")], [0.0; 2], "{variables}: {shape}");
        }
        // A new extreme of a region's time takes a few more, and so does a name that shares its slot.
        for (shape, like) in
            [("long", "literal"), ("deep", "literal"), ("thread", "literal"), ("siblings", "buffer")]
        {
            let (found, usual) = (of(shape, "instructions"), of(like, "instructions"));
            assert!(found < 1.75 * usual, "{variables}: {shape} takes {found} instructions, {like} {usual}");
        }
    }
    // Process scope has one stack for all threads, and so a lock.
    let outcome = scene.shell(&format!("{PROCESS_SCOPE} ./stepped")).success();
    assert!(
        outcome.number("literal_locks") > 0.0 && outcome.number("control_system_calls") == 2.0,
        "{outcome:?}"
    );
}

/// Each record without its times.
fn events(profile: &Profile) -> Vec<String> {
    let names = ["event.begin#", "event.end#"].into_iter().flat_map(|event| {
        ["region", "loop", "iteration#l", "iteration#m"].map(|name| format!("{event}{name}"))
    });
    let names: Vec<_> =
        names.chain(["iteration#l", "iteration#m", "n", "region.count"].map(String::from)).collect();
    let values = |record: &calicore_tests::Record| {
        let texts = names.iter().map(|name| format!("{}{}", record.text(name), record.number(name)));
        format!("{} {}", record.path(), texts.collect::<Vec<_>>().join(","))
    };
    profile.records.iter().map(values).collect()
}

#[test]
fn a_trace_of_repeats_is_the_trace_of_whole_records() {
    let scene = Scene::new();
    scene.build("script", "");
    let inner = "loop=m times=2 iter +a -a reti end pool";
    let script = format!(
        "times=3 +a +b -b -a end loop=l times=3 iter +a -a +a -a reti +a -a end iter {inner} pool \
        times=2 set=n times=2 +a +x -x -a end end"
    );
    // A channel that also aggregates learns nothing.
    let run = |variables: &str, more: &str| {
        let services =
            format!("CALI_SERVICES_ENABLE=event,timer,trace,recorder{more} CALI_RECORDER_FILENAME=run.cali");
        scene.shell(&format!("{variables} {services} ./script {script}")).success();
        let mut profile = scene.load("run.cali");
        profile.records.retain(|record| record.number("time.offset.ns") > 0.0);
        profile
    };
    for variables in ["", "CALICORE_CLOCK=monotonic", PROCESS_SCOPE, "CALI_EVENT_EXCLUDE_REGIONS=x"] {
        let learned = run(variables, "");
        assert_eq!(events(&learned), events(&run(variables, ",aggregate")), "{variables}");
        assert_eq!(learned.records.len(), if variables.ends_with("=x") { 59 } else { 67 }, "{variables}");
        for pair in learned.records.windows(2) {
            let gap = pair[1].number("time.offset.ns") - pair[0].number("time.offset.ns");
            assert!((gap - pair[1].number("time.duration.ns")).abs() <= 2.0, "{variables}: {pair:?}");
        }
    }
}

#[test]
fn repeats_keep_their_iteration_over_many_buffers_and_threads() {
    let scene = Scene::new();
    scene.build("script", "");
    let script = "loop=l pool team=2 times=3 iter times=25000 +a -a end reti end end";
    scene.shell(&format!("{TRACE} ./script {script}")).success();
    let query = "select iteration#l,count() where event.end#region=a group by iteration#l order by iteration#l format csv";
    let counts = scene.shell(&format!("cali-query -q '{query}' run.cali")).success().stdout;
    assert_eq!(counts.lines().skip(1).collect::<Vec<_>>(), ["0,50000", "1,50000", "2,50000"]);
}

#[test]
fn repeats_in_process_scope_keep_their_paths_and_counts() {
    let scene = Scene::new();
    scene.build("script", "");
    let config = "CALI_CONFIG='runtime-profile(output=run,region.count)'";
    let script = "team=2 times=2000 +a -a end end times=50 +a +b -b -a +b -b end";
    scene.shell(&format!("{PROCESS_SCOPE} {config} ./script {script}")).success();
    let profile = scene.load("run.cali");
    let calls = |path| profile.sum("sum#rc.count", |record| record.path() == path);
    assert_eq!([calls("a/b"), calls("b"), profile.sum("sum#rc.count", |_| true)], [50.0, 50.0, 4150.0]);
}

#[test]
fn a_checkpoint_holds_a_trace_that_is_still_in_memory_in_its_compact_form() {
    let scene = Scene::new();
    scene.build("script", "");
    let wait = "until grep -qs data=last calicore-checkpoint.*; do sleep 0.05; done; kill -KILL $job; wait";
    let script = "times=70000 +a -a end +last nap=600000";
    scene.shell(&format!("CALICORE_CHECKPOINT=0.1 {TRACE} ./script {script} & job=$!; {wait}"));
    let query = "select count() where event.end#region=a group by nothing format expand";
    let read = format!(
        "cat calicore-checkpoint.* | grep -c ctx; calicore report . -o whole.cali && cali-query -q '{query}' whole.cali"
    );
    let found = scene.shell(&read).success().stdout;
    let (lines, count) = found.split_once('\n').unwrap();
    assert!(lines.parse::<u32>().unwrap() < 1000 && count.trim() == "count=70000", "{found}");
}
