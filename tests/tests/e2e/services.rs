//! Channels that are put together from services: traces, aggregates, loops, files and the log.

use calicore_tests::{Profile, Scene};

fn scene() -> Scene {
    let scene = Scene::new();
    scene.build("script", "");
    scene
}

/// The records that `services` write for a script.
fn record(scene: &Scene, services: &str, script: &str) -> Profile {
    let command =
        format!("CALI_RECORDER_FILENAME=run.cali CALI_SERVICES_ENABLE={services} ./script {script}");
    assert_eq!(scene.shell(&command).success().stderr, "");
    scene.load("run.cali")
}

fn numbers(profile: &Profile, attribute: &str) -> Vec<f64> {
    profile.records.iter().map(|record| record.number(attribute)).collect()
}

fn count(scene: &Scene, condition: &str, file: &str) -> u64 {
    let query =
        format!("cali-query -q 'select count() where {condition} group by nothing format expand' {file}");
    scene.shell(&query).success().stdout.trim().trim_start_matches("count=").parse().unwrap_or(0)
}

#[test]
fn a_trace_has_each_event_with_its_context_and_times_that_add_up() {
    let services = "event,timer,recorder CALI_TIMER_INCLUSIVE_DURATION=true";
    let trace = record(&scene(), services, "+a set=n +b nap=5 -b -a");
    let events = ["event.begin#region", "event.end#region"];
    let described: Vec<_> =
        trace.records.iter().map(|record| (record.path(), events.map(|event| record.text(event)))).collect();
    assert_eq!(
        described,
        [("", ["a", ""]), ("a", ["", ""]), ("a", ["b", ""]), ("a/b", ["", "b"]), ("a", ["", "a"])]
    );
    let [offsets, durations, inclusive] =
        ["time.offset.ns", "time.duration.ns", "time.inclusive.duration.ns"]
            .map(|name| numbers(&trace, name));
    assert!(
        (1..5).all(|index| (offsets[index] - offsets[index - 1] - durations[index]).abs() <= 2.0),
        "{trace:?}"
    );
    assert!(
        inclusive[3] >= 4.99e6
            && inclusive[3] == durations[3]
            && (inclusive[4] - offsets[4] + offsets[0]).abs() <= 2.0
    );
}

#[test]
fn a_long_trace_goes_to_disk_whole_though_the_program_closes_all_descriptors() {
    let scene = scene();
    let peak = |rounds: u64| {
        let script = format!("times={rounds} +a -a end close team=2 times={rounds} +b -b end end peak");
        let outcome = scene
            .shell(&format!(
                "CALI_TRACE_BUFFER_SIZE=1 CALI_CONFIG='event-trace(output=out/run.cali)' ./script {script}"
            ))
            .success();
        let ends = ["a", "b"].map(|name| count(&scene, &format!("event.end#region={name}"), "out/run.cali"));
        assert_eq!((ends, &*scene.shell("ls -A out").stdout), ([rounds, 2 * rounds], "run.cali\n"));
        outcome.number("peak")
    };
    // Both fill each thread's buffer, also where a short duration takes one byte. The longer one has 5 MiB more of records.
    assert!(peak(550_000) < peak(250_000) + 3072.0);
}

#[test]
fn a_filter_that_takes_no_region_is_named() {
    let outcome = scene().shell("CALI_CONFIG=runtime-report,include_regions=b ./script +a -a").success();
    assert_eq!(outcome.messages(), ["runtime-report has no records, as its filters take no region"]);
}

#[test]
fn a_trace_that_stops_when_full_says_how_much_it_lacks() {
    let scene = scene();
    let variables = "CALI_SERVICES_ENABLE=event,timer,trace,recorder CALI_RECORDER_FILENAME=run.cali";
    let limits = "CALI_TRACE_BUFFER_POLICY=stop CALI_TRACE_BUFFER_SIZE=1";
    let outcome =
        scene.shell(&format!("{variables} {limits} ./script times=40000 set=n +a -a end")).success();
    let lost = 120_000 - count(&scene, "time.offset.ns", "run.cali");
    assert_eq!(outcome.messages(), [format!("default: the last {lost} records found no room in the trace")]);
}

#[test]
fn an_aggregate_keeps_its_keys_apart() {
    let services = "event,timer,aggregate,recorder CALI_AGGREGATE_KEY='iteration#l' CALI_EVENT_ENABLE_SNAPSHOT_INFO=false";
    let rows = record(&scene(), services, "loop=l +a -a +a -a times=3 iter +a -a +a -a reti end +a -a pool");
    let of_a = rows.records.iter().filter(|record| record.path() == "l/a");
    let of_a: Vec<_> = of_a.map(|record| (record.number("iteration#l"), record.number("count"))).collect();
    assert_eq!(of_a, [(0.0, 3.0), (0.0, 2.0), (1.0, 2.0), (2.0, 2.0)]);
}

#[test]
fn the_loop_monitor_counts_blocks_and_the_iterations_of_a_team() {
    let (scene, services) = (scene(), "loop_monitor,trace,recorder CALI_LOOP_MONITOR_ITERATION_INTERVAL=4");
    let blocks = record(&scene, services, "loop=l times=10 iter reti end pool");
    assert_eq!(numbers(&blocks, "loop.iterations"), [0.0, 4.0, 4.0, 2.0]);
    assert_eq!(numbers(&blocks, "loop.start_iteration"), [0.0, 0.0, 4.0, 8.0]);
    let shared = record(&scene, services, "loop=l team=3 times=5 iter reti end end pool");
    assert_eq!(numbers(&shared, "loop.iterations"), [0.0, 15.0]);
}

#[test]
fn a_time_series_has_a_profile_for_each_block() {
    let services = "loop_monitor,timeseries,trace,recorder CALI_LOOP_MONITOR_ITERATION_INTERVAL=2";
    let series = record(&scene(), services, "loop=l times=5 iter +a -a +a -a reti end pool");
    let of_a = series.records.iter().filter(|record| record.path() == "l/a");
    let of_a: Vec<_> = of_a
        .map(|record| (record.number("timeseries.snapshot"), record.number("sum#region.count")))
        .collect();
    assert_eq!(of_a, [(1.0, 4.0), (2.0, 4.0), (3.0, 2.0)]);
}

#[test]
fn the_pthread_service_tells_threads_apart() {
    let scene = scene();
    record(&scene, "event,pthread,recorder", "+a -a stay +b -b end stay +b -b end");
    let query = "cali-query -q 'select pthread.is_master,count() group by pthread.id,pthread.is_master format expand' run.cali";
    let threads =
        "pthread.is_master=true,count=2\npthread.is_master=false,count=2\npthread.is_master=false,count=2\n";
    assert_eq!(scene.shell(query).success().stdout, threads);
}

#[test]
fn the_validator_lists_what_was_not_closed() {
    let validate =
        |script: &str| scene().shell(&format!("CALI_SERVICES_ENABLE=validator ./script {script}")).success();
    assert_eq!(validate("+a set=n -a").stderr, "");
    let verdict = validate("thread +a +b end -c").stderr;
    assert!(
        verdict.contains("not closed: region=a/b\n") && verdict.contains("2 begins without an end, 1 ends"),
        "{verdict}"
    );
}

#[test]
fn a_file_name_takes_attributes_and_missing_folders_are_made() {
    let scene = scene();
    let variables = "CALI_SERVICES_ENABLE=event,recorder CALI_RECORDER_FILENAME=%case%/deep/%n%-%mpi.rank%-%none%100%%.cali";
    let outcome = scene.shell(&format!("{variables} ./script global=case:wing times=8 set=n end")).success();
    assert_eq!(count(&scene, "event.set#n", "wing/deep/7-0-100%.cali"), 8);
    assert!(matches!(outcome.messages()[..], [message] if message.starts_with("\"none\" in the file name")));
}

#[test]
fn flushes_lose_nothing_and_repeat_nothing() {
    let scene = scene();
    for flags in [0, 1] {
        record(&scene, "event,recorder", &format!("times=3 +a -a cali_flush={flags} end +b -b"));
        assert_eq!(
            ["a", "b"].map(|name| count(&scene, &format!("event.end#region={name}"), "run.cali")),
            [3, 1]
        );
    }
    let reports = |script: &str| {
        scene.shell(&format!("CALI_CONFIG='runtime-report(output=r.txt)' ./script {script}")).success();
        scene.read("r.txt").matches("Path").count()
    };
    assert_eq!([reports("+a -a cali_flush=0 +b -b"), reports("+a -a cali_flush=0")], [2, 1]);
    let phases = "'add=spot(output=s.cali)' start +a -a flush delete 'add=spot(output=s.cali)' start +b -b flush flush";
    scene.shell(&format!("./script {phases}")).success();
    assert_eq!(["a", "b"].map(|name| count(&scene, &format!("region={name}"), "s.cali")), [0, 1]);
}

#[test]
fn a_config_file_with_a_profile_gives_a_trace_and_the_environment_wins() {
    let scene = scene();
    let file = "\u{feff}export CALI_CONFIG_PROFILE = mine\r\n# [mine]\r\nCALI_SERVICES_ENABLE=\"event:recorder\"\r\nCALI_RECORDER_FILENAME=file.cali";
    std::fs::write(scene.path("caliper.config"), file).unwrap();
    scene.shell("./script +a -a && CALI_RECORDER_FILENAME=environment.cali ./script +a -a +a -a").success();
    assert_eq!(["file.cali", "environment.cali"].map(|file| count(&scene, "event.end#region", file)), [1, 2]);
}

#[test]
fn the_log_tells_of_channels_and_files_when_asked() {
    let scene = scene();
    let run = |variables: &str| {
        scene.shell(&format!("{variables} CALI_CONFIG='spot(output=s.cali)' ./script +a -a")).success()
    };
    let expected = ["spot: started".to_owned(), format!("spot: wrote {}", scene.path("s.cali").display())];
    assert_eq!(run("CALI_LOG_VERBOSITY=1").messages(), expected);
    assert_eq!(run("CALI_LOG_VERBOSITY=1 CALI_LOG_LOGFILE=log.txt").stderr, "");
    assert_eq!(scene.read("log.txt"), expected.map(|line| format!("== CALIPER: {line}\n")).concat());
}

#[test]
fn a_flush_after_a_clear_replaces_only_what_came_after_that() {
    let scene = scene();
    record(&scene, "event,recorder", "+a -a cali_flush=1 +b -b cali_flush=0 +c -c");
    assert_eq!(
        ["a", "b", "c"].map(|name| count(&scene, &format!("event.end#region={name}"), "run.cali")),
        [1; 3]
    );
}

#[test]
fn reports_that_cannot_share_a_file_get_numbered_ones() {
    let scene = scene();
    let run = |config: &str, script: &str| {
        let outcome = scene.shell(&format!("CALI_CONFIG='{config}' ./script {script}")).success();
        assert!(
            matches!(outcome.messages()[..], [message] if message.contains("holds another report")),
            "{outcome:?}"
        );
    };
    run("runtime-profile(output=j,output.format=json)", "+a -a cali_flush=1 +b -b cali_flush=0 +c -c");
    let paths = |file: &str| {
        let records: Vec<serde_json::Value> = serde_json::from_str(&scene.read(file)).unwrap();
        records.iter().filter_map(|record| record["path"].as_str()).collect::<String>()
    };
    assert_eq!(["j.json", "j.2.json"].map(paths), ["a", "bc"]);
    run("runtime-report,spot,output=both", "+a -a");
    assert!(scene.read("both").starts_with("Path") && count(&scene, "region=a", "both.2") == 1);
}

#[test]
fn a_clear_keeps_what_other_threads_record_meanwhile() {
    let scene = scene();
    let services = "event,aggregate,recorder CALI_EVENT_ENABLE_SNAPSHOT_INFO=false";
    let rows = record(
        &scene,
        services,
        "+a -a beside times=2999999 +a -a end end times=50 nap=1 cali_flush=1 end join",
    );
    // A thread that is preempted in the middle of a record may lose that one.
    let calls = rows.sum("sum#region.count", |_| true);
    assert!((2_999_950.0..=3_000_000.0).contains(&calls), "{calls}");
}

#[test]
fn many_files_leave_no_mappings_behind() {
    let scene = scene();
    let maps = |flushes: u64| {
        let variables = "CALI_CONFIG='event-trace(outdir=new),spot(output=named/%n%.cali)'";
        scene
            .shell(&format!("{variables} ./script times={flushes} set=n +a -a cali_flush=1 end maps"))
            .success()
            .number("maps")
    };
    assert!(maps(200) < maps(5) + 10.0);
    assert_eq!(count(&scene, "region=a", "named"), 200);
}

#[test]
fn a_running_job_keeps_its_file_after_a_flush_and_a_change_of_folder() {
    let scene = scene();
    let second = "'system=./script +second -second'";
    let script = format!("+first -first cali_flush=0 {second} cd=/ +last -last");
    scene.shell(&format!("CALI_CONFIG='spot(output=s.cali)' ./script {script}")).success();
    assert_eq!(
        ["first", "last", "second"].map(|name| count(&scene, &format!("region={name}"), "s.cali")),
        [1, 1, 0]
    );
    assert_eq!(scene.files("s.").len(), 2);
}

#[test]
fn an_iteration_that_changes_while_the_channel_is_stopped_is_a_new_key() {
    let scene = scene();
    let config = r#"{"name":"keyed","services":["event","aggregate","recorder"],"config":{"CALI_AGGREGATE_KEY":"iteration#l",
        "CALI_EVENT_ENABLE_SNAPSHOT_INFO":"false","CALI_RECORDER_FILENAME":"run.cali"}}"#;
    std::fs::write(scene.path("keyed.json"), config).unwrap();
    scene.shell("./script 'add=load(keyed.json),keyed' loop=l times=3 iter start times=5 +a -a end stop reti end pool flush").success();
    let rows = scene.load("run.cali");
    assert_eq!(
        [0.0, 1.0, 2.0]
            .map(|number| rows.sum("sum#region.count", |record| record.number("iteration#l") == number)),
        [5.0; 3]
    );
}
