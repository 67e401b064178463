//! From services and their variables to a channel.

use calicore_configs::{
    Callpath, Channel, ConfigError, Counters, Lookup, LoopMonitor, Output, Trace, Variables, View, services,
};

fn of(pairs: &[(&str, &str)]) -> Variables {
    Variables::of(pairs.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())))
}

fn resolve(enabled: &str, pairs: &[(&str, &str)]) -> Result<Option<Channel>, ConfigError> {
    Channel::from_variables("default", &of(&[pairs, &[("CALI_SERVICES_ENABLE", enabled)]].concat()))
}

fn channel(enabled: &str, pairs: &[(&str, &str)]) -> Channel {
    resolve(enabled, pairs).unwrap().unwrap()
}

fn causes(channel: &Channel) -> Vec<&str> {
    channel.warnings.iter().map(|warning| warning.split_once("\nhelp: ").unwrap().0).collect()
}

#[test]
fn without_services_there_is_no_channel() {
    assert!(resolve(" , ", &[("CALI_REPORT_CONFIG", "nonsense")]).unwrap().is_none());
}

#[test]
fn the_defaults_are_calipers() {
    let all = channel(
        "event:timestamp, trace;recorder report,callpath,sampler,symbollookup,adiak_import,async_event",
        &[],
    );
    assert_eq!(causes(&all), [""; 0]);
    let events = all.events.unwrap();
    assert!(events.info && events.level == 0 && events.attributes.is_empty() && events.include.is_none());
    assert!(!all.timer.unwrap().inclusive && all.flush_on_exit && all.aggregate.is_none());
    assert_eq!(all.trace, Some(Trace { buffer_bytes: 2 << 20, stops_when_full: false }));
    assert_eq!(all.callpath, Some(Callpath { addresses: true, names: false, skip: 0 }));
    assert_eq!(
        all.lookup,
        Some(Lookup { function: true, location: true, module: true, ..Lookup::default() })
    );
    assert_eq!(all.adiak, [2, 3]);
    let settings = all.sampling.unwrap().settings;
    assert_eq!((settings.frequency, settings.callpath), (50, true));
    assert_eq!(all.reports[0].output, Output::Unique { folder: "".into() });
    assert_eq!(all.reports[1].output, Output::Stdout);
    assert!(!channel("sampler,recorder", &[]).sampling.unwrap().settings.callpath);
}

#[test]
fn variables_reach_their_services() {
    let all = channel(
        "event,loop_monitor,loop_statistics,aggregate,trace,papi,sources,pthread,recorder,report",
        &[
            ("CALI_EVENT_TRIGGER", "region:my::phase"),
            ("CALI_EVENT_REGION_LEVEL", "Phase"),
            ("CALI_EVENT_ENABLE_SNAPSHOT_INFO", "0"),
            ("CALI_EVENT_EXCLUDE_REGIONS", "startswith(MPI_)"),
            ("CALI_LOOP_MONITOR_TIME_INTERVAL", "0.5"),
            ("CALI_LOOP_MONITOR_TARGET_LOOPS", "main loop, \"a,b\""),
            ("CALI_AGGREGATE_KEY", "prop:nested,event.end#function:loop.id,*"),
            ("CALI_TRACE_BUFFER_POLICY", "stop"),
            ("CALI_TRACE_BUFFER_SIZE", "8"),
            ("CALI_PAPI_COUNTERS", "PAPI_TOT_CYC:PAPI_L1_DCM, perf::CYCLES:u"),
            ("CALICORE_SOURCES", "energy,bytes,energy"),
            ("CALI_RECORDER_DIRECTORY", "out"),
            ("CALI_RECORDER_FILENAME", "%n%.cali"),
            ("CALI_REPORT_APPEND", "True"),
            ("CALI_CHANNEL_FLUSH_ON_EXIT", "false"),
        ],
    );
    assert_eq!(causes(&all), [""; 0]);
    let events = all.events.unwrap();
    assert_eq!(events.attributes, ["region", "my::phase"]);
    assert!(events.level == 4 && !events.info && events.exclude.unwrap().matches(b"MPI_Send"));
    let targets = vec!["main loop".to_owned(), "a,b".to_owned()];
    assert_eq!(all.loop_monitor, Some(LoopMonitor { iterations: 0, seconds: 0.5, targets }));
    assert_eq!(all.aggregate.unwrap().keys, ["event.end#function", "loop.id"]);
    assert_eq!(all.trace, Some(Trace { buffer_bytes: 8 << 20, stops_when_full: true }));
    let names = ["PAPI_TOT_CYC", "PAPI_L1_DCM", "perf::CYCLES:u"].map(str::to_owned).into();
    assert_eq!(all.counters, [Counters::Papi { names, multiplex: false }]);
    assert_eq!(all.sources, ["energy", "bytes"]);
    assert_eq!(all.reports[0].output, Output::File("out/%n%.cali".into()));
    assert!(all.reports[1].append && all.pthread && all.loop_statistics && !all.flush_on_exit);
}

#[test]
fn an_output_without_a_store_implies_a_trace() {
    for enabled in ["callpath,event,recorder,timer", "event,papi,recorder,timer"] {
        let channel = channel(enabled, &[("CALI_PAPI_COUNTERS", "PAPI_TOT_CYC")]);
        assert!(channel.trace.is_some() && channel.warnings.is_empty(), "{enabled}");
    }
    assert!(channel("event,aggregate,recorder", &[]).trace.is_none());
}

#[test]
fn a_channel_that_makes_or_writes_nothing_gets_a_hint() {
    assert_eq!(causes(&channel("event,trace", &[])), ["no service writes the records"]);
    assert!(causes(&channel("timer,trace,recorder", &[]))[0].starts_with("no service makes records"));
    assert_eq!(causes(&channel("trace", &[("CALI_CHANNEL_CONFIG_CHECK", "false")])), [""; 0]);
    assert_eq!(causes(&channel("validator", &[])), [""; 0]);
}

#[test]
fn unknown_and_lacking_services_leave_the_others_running() {
    let channel = channel("event,tracee,ldms,recorder,ldms,zzz", &[]);
    assert!(channel.events.is_some() && channel.trace.is_some() && channel.warnings.len() == 3);
    assert_eq!(
        channel.warnings[0],
        "unknown service `tracee` in CALI_SERVICES_ENABLE\nhelp: did you mean `trace`?"
    );
    assert!(channel.warnings[1].contains("help: the services are adiak_import, aggregate, "));
    assert!(channel.warnings[2].starts_with("the service `ldms` is not available"));
}

#[test]
fn a_variable_of_calipers_that_does_nothing_here_is_named_once() {
    let lacking = [
        ("cupti", "CUPTI", "SAMPLE_EVENTS SAMPLE_EVENT_ID"),
        (
            "cuptitrace",
            "CUPTITRACE",
            "FLUSH_ON_SNAPSHOT FLUSH_TRIGGER INFO_ATTRIBUTES UVM_TRANSFERS UVM_PAGEFAULTS",
        ),
        ("kokkoslookup", "KOKKOSLOOKUP", "ATTRIBUTES"),
    ];
    for (service, tag, names) in lacking {
        for name in names.split(' ').map(|name| format!("CALI_{tag}_{name}")) {
            let with =
                |service, value| channel(service, &[("CALI_CHANNEL_CONFIG_CHECK", "false"), (&name, value)]);
            let set = with(service, "1");
            assert!(matches!(causes(&set)[..], [only] if only.starts_with(&format!("{name} is left out: "))));
            assert_eq!([with(service, "false").warnings, with("event", "1").warnings].concat(), [""; 0]);
        }
    }
}

#[test]
fn each_bad_value_is_named_and_gives_way_to_the_default() {
    let quiet = [("CALI_PAPI_COUNTERS", "PAPI_TOT_CYC"), ("CALI_CHANNEL_CONFIG_CHECK", "false")];
    let is_text = |default: &str| ["", "stdout", "cycles", "ip"].contains(&default);
    // A list of CUPTI's keeps its other members.
    for (service, name) in
        [("cupti", "CALI_CUPTI_CALLBACK_DOMAINS"), ("cuptitrace", "CALI_CUPTITRACE_ACTIVITIES")]
    {
        let bad = channel(service, &[quiet[1], (name, "-x")]);
        assert!(bad.warnings[0].starts_with(&format!("`-x` in {name} is not available")), "{bad:?}");
    }
    let is_text = |default: &str| {
        is_text(default) || ["runtime,sync", "correlation,device,runtime,kernel,memcpy"].contains(&default)
    };
    for service in services() {
        for &(name, default, _) in service.variables.iter().filter(|(_, default, _)| !is_text(default)) {
            let mut bad = channel(service.name, &[quiet[0], quiet[1], (name, "-x")]);
            let expected = format!("Invalid value \"-x\" for {name}; using {default}\nhelp: set it to ");
            let at = bad.warnings.iter().position(|warning| warning.starts_with(&expected));
            bad.warnings.remove(at.expect(name));
            assert_eq!(format!("{bad:?}"), format!("{:?}", channel(service.name, &quiet)));
        }
    }
    let bad = channel("event,recorder", &[("CALI_EVENT_INCLUDE_REGIONS", "match(a")]);
    assert!(bad.warnings[0].starts_with("CALI_EVENT_INCLUDE_REGIONS is left out"));
}

#[test]
fn a_report_is_a_table_unless_it_says_otherwise() {
    for (given, run) in [
        ("", "FORMAT table"),
        ("select format", "select format FORMAT table"),
        ("select a\n# why", "select a\n# why\nFORMAT table"),
        ("format cali", "format cali"),
        ("format expand", "format expand"),
    ] {
        let channel = channel("event,report", &[("CALI_REPORT_CONFIG", given)]);
        assert!(matches!(&channel.reports[0].view, View::Query(query) if query == run), "{channel:?}");
    }
}

#[test]
fn a_bad_query_is_an_error_unless_something_else_is_written() {
    let query = [("CALI_REPORT_CONFIG", "select é formt tree")];
    let message = resolve("event,report", &query).unwrap_err().to_string();
    assert!(message.contains("CALI_REPORT_CONFIG is no query") && message.contains(" ^^^^^\n"), "{message}");
    let channel = channel("event,report,recorder", &query);
    assert!(channel.reports.len() == 1 && channel.warnings[0].starts_with("a report is left out"));
}

#[test]
fn mpireport_with_one_query_serves_a_serial_run_too() {
    let given = [("CALI_MPIREPORT_CONFIG", "select count()"), ("CALI_MPIREPORT_FILENAME", "stderr")];
    let channel = channel("event,aggregate,mpireport", &given);
    assert!(matches!(&channel.reports[0].view, View::Query(query) if query == "select count() FORMAT table"));
    assert_eq!(channel.reports[0].output, Output::Stderr);
    assert!(channel.warnings.is_empty() && channel.flush_at_finalize);
}

#[test]
fn libpfm_counts_all_events_and_samples_the_first() {
    let given = [
        ("CALI_LIBPFM_EVENTS", "page-faults,cs"),
        ("CALI_LIBPFM_SAMPLE_PERIOD", "100,5"),
        ("CALI_LIBPFM_SAMPLE_ATTRIBUTES", "ip,addr"),
    ];
    let channel = channel("libpfm,recorder", &given);
    assert_eq!(
        causes(&channel),
        [
            "of CALI_LIBPFM_EVENTS, only `page-faults` is sampled",
            "samples have their address, libpfm.ip, but no addr"
        ]
    );
    assert_eq!(channel.counters, [Counters::Libpfm { names: vec!["page-faults".into(), "cs".into()] }]);
    let sampling = channel.sampling.unwrap();
    assert!(sampling.libpfm && sampling.settings.period == Some(100));
    assert_eq!(sampling.settings.event.unwrap().name(), "page-faults");
}

#[test]
fn scope_properties_and_log_are_read() {
    let scope = of(&[("CALI_CALIPER_ATTRIBUTE_DEFAULT_SCOPE", "bar")]).scope().unwrap_err();
    assert!(scope.starts_with("Invalid value \"bar\" for CALI_CALIPER_ATTRIBUTE_DEFAULT_SCOPE"));

    let properties = |value| of(&[("CALI_CALIPER_ATTRIBUTE_PROPERTIES", value)]).attribute_properties();
    assert_eq!(
        properties("region=process_scope:nested, n = asvalue,level_4").unwrap(),
        [("region".to_owned(), 12 | 256), ("n".to_owned(), 0x40001)]
    );
    assert!(properties("region=nestd").unwrap_err().ends_with("did you mean `nested`?"));
    assert!(properties("nested").unwrap_err().contains("ATTRIBUTE=PROPERTY"));

    assert_eq!(of(&[]).log(), (0, None));
    assert_eq!(
        of(&[("CALI_LOG_VERBOSITY", "3"), ("CALI_LOG_LOGFILE", "stdout")]).log(),
        (3, Some(Output::Stdout))
    );
    let mut loud = of(&[("CALI_LOG_VERBOSITY", "loud")]);
    assert!(loud.load()[0].starts_with("Invalid value \"loud\" for CALI_LOG_VERBOSITY") && loud.log().0 == 0);
}

#[test]
fn timeseries_has_a_profile_of_its_own() {
    let with = |options| {
        channel("loop_monitor,timeseries,recorder", &[("CALI_TIMESERIES_PROFILE_OPTIONS", options)])
    };
    let good = with("include_regions=work");
    assert_eq!(causes(&good), [""; 0]);
    let inner = good.timeseries.unwrap();
    assert!(inner.aggregate.is_some() && inner.events.unwrap().include.unwrap().matches(b"work"));
    let bad = with("include_region=work");
    assert!(bad.timeseries.is_some() && bad.warnings[0].ends_with("did you mean `include_regions`?"));
}
