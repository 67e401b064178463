//! Config strings for the region recipes: lists, precedence, metadata, and what is not available.

use calicore_configs::{Catalog, Channel, Counters, LoopMonitor, Output, Plan, View};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn channel(config: &str) -> Channel {
    Plan::parse(config).unwrap_or_else(|error| panic!("{error}")).channels.remove(0)
}

fn error(config: &str) -> String {
    Plan::parse(config).unwrap_err().to_string()
}

fn file(name: &str) -> Output {
    Output::File(name.into())
}

fn global<'a>(channel: &'a Channel, name: &str) -> Option<&'a str> {
    channel.globals.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
}

#[test]
fn each_recipe_measures_and_writes_as_calipers_does() {
    let unique = |folder: &str| Output::Unique { folder: folder.into() };
    for (config, name, output, traces, adiak) in [
        ("runtime-report", "runtime-report", Output::Stderr, false, false),
        ("runtime-report(print.metadata,output(a b.txt))", "runtime-report", file("a b.txt"), false, true),
        ("hatchet-region-profile", "runtime-profile", file("region_profile.cali"), false, true),
        ("runtime-profile,output=a/b,output.format=json", "runtime-profile", file("a/b.json"), false, true),
        ("spot", "spot", unique(""), false, true),
        ("spot(outdir=runs)", "spot", unique("runs"), false, true),
        ("spot(outdir=runs,output=%size%)", "spot", file("runs/%size%"), false, true),
        ("spot(outdir=runs,output=stdout)", "spot", Output::Stdout, false, true),
        ("event-trace(outdir=runs)", "event-trace", unique("runs"), true, false),
        ("event-trace,output=t.cali", "event-trace", file("t.cali"), true, false),
        ("loop-report", "loop-report", Output::Stdout, true, false),
    ] {
        let channel = channel(config);
        let [report] = &channel.reports[..] else { panic!("{config}") };
        assert_eq!((&*channel.name, &report.output, report.append), (name, &output, false), "{config}");
        assert_eq!((channel.trace.is_some(), channel.aggregate.is_some()), (traces, !traces), "{config}");
        assert_eq!(channel.adiak, if adiak { vec![2, 3] } else { vec![] }, "{config}");
        assert!(channel.timer.is_some() && !channel.flush_on_exit && channel.warnings.is_empty(), "{config}");
    }
}

#[test]
fn every_option_of_every_recipe_resolves() {
    let (catalog, mut count) = (Catalog::default(), 0);
    for recipe in catalog.recipes() {
        let mut all = Vec::new();
        for line in catalog.documentation(&recipe).unwrap().lines().skip(3) {
            let words: Vec<&str> = line.split_whitespace().collect();
            let value = match (words[0], words[1]) {
                ("output.format", _) => "json",
                ("sample.event", _) => "page-faults",
                ("sample.layout" | "sample.source", _) => "auto",
                ("local_query" | "cross_query", _) => "select count()",
                ("timeseries.metrics", _) => "region.count",
                ("topdown.model", _) => "zen4",
                ("sample.by", _) => "numa",
                ("topdown.level", _) => "1",
                ("topdown.backend", _) => "papi",
                ("level" | "threshold", _) => "4",
                (_, "N:" | "SECONDS:" | "A,B,...:") => "256",
                _ => "true",
            };
            all.push(format!("{}={value}", words[0]));
            let needed = if recipe == "spot" { "timeseries" } else { "" };
            let warnings = channel(&format!("{recipe}({}={value},{needed})", words[0])).warnings;
            assert_eq!(warnings.len(), usize::from(line.ends_with("[not available]")), "{recipe}: {line}");
            count += 1;
        }
        channel(&format!("{recipe},{}", all.join(",")));
    }
    assert!(count > 150, "{count}");
}

#[test]
fn a_filter_needs_no_quotes() {
    let filter = r"my_function,startswith(MPI_,mylib_),regex(.*loop.*),main thing,regex(step\d{1,2}\.x)";
    for config in [
        format!("runtime-report,include_regions={filter},output=stdout,region.count"),
        format!("runtime-report(include_regions={filter},region.count,output=stdout)"),
        format!("include_regions={filter},runtime-report(output=stdout),region.count"),
        format!("runtime-report(include_regions=\"{filter}\",output=stdout),region.count"),
        format!("runtime-report(include_regions({filter}),output=stdout),region.count"),
    ] {
        let channel = channel(&config);
        assert_eq!(channel.reports[0].output, Output::Stdout, "{config}");
        assert_eq!((global(&channel, "opts:region.count"), channel.warnings.len()), (Some("true"), 0));
        let filter = channel.events.unwrap().include.unwrap();
        for name in ["my_function", "MPI_Send", "mylib_a", "a loop", "main thing", "step12.x"] {
            assert!(filter.matches(name.as_bytes()), "{config}: {name}");
        }
        for name in ["my_function2", "region.count", "stepd.x", "step1ax", "step123.x", "main"] {
            assert!(!filter.matches(name.as_bytes()), "{config}: {name}");
        }
    }
}

#[test]
fn other_lists_need_none_either() {
    let names = vec!["PAPI_TOT_CYC".to_owned(), "perf::TASK-CLOCK".to_owned()];
    let trace =
        channel("event-trace(papi.counters=PAPI_TOT_CYC,perf::TASK-CLOCK,time.inclusive,sources=a,b)");
    assert_eq!(trace.counters, [Counters::Papi { names, multiplex: false }]);
    assert_eq!((trace.sources, trace.timer.unwrap().inclusive), (vec!["a".to_owned(), "b".to_owned()], true));
    assert_eq!(channel("spot,adiak.import_categories=2,3,77,event-trace").adiak, [2, 3, 77]);
    let targets = vec!["main loop".to_owned(), "inner".to_owned()];
    assert_eq!(
        channel("loop-report,target_loops=main loop,inner,time_interval=2,iteration_interval=5").loop_monitor,
        Some(LoopMonitor { iterations: 5, seconds: 0.0, targets })
    );
    assert_eq!(channel("loop-report").loop_monitor.unwrap().seconds, 0.5);
}

fn query(config: &str) -> String {
    let View::Query(query) = channel(config).reports.remove(0).view else { panic!("{config}") };
    query
}

#[test]
fn a_list_goes_on_after_a_quoted_member() {
    let event = "cpu/event=0xc2,umask=1/";
    for (list, names) in [
        (r#""msr/tsc/",page-faults"#.to_owned(), &["msr/tsc/", "page-faults"][..]),
        (format!("\"{event}\",cycles,faults"), &[event, "cycles", "faults"]),
        (format!("cycles,\"{event}\""), &["cycles", event]),
        (format!("\"{event}\""), &[event]),
        (format!("\"{event},cycles\""), &[event, "cycles"]),
    ] {
        for config in [
            format!("runtime-report,counters={list},region.count"),
            format!("runtime-report(counters={list},region.count)"),
        ] {
            let query = query(&config);
            let columns = query.split("sum(\"perf.").skip(1).filter_map(|rest| rest.split('"').next());
            assert_eq!(columns.collect::<Vec<_>>(), names, "{config}");
            assert!(query.contains("as Calls") && channel(&config).warnings.is_empty(), "{config}");
        }
    }
    assert_eq!(channel(r#"spot,sources="a b",c"#).sources, ["a b", "c"]);
    for (first, name) in [("a b", "a b"), ("f(int, int)", "f(int, int)"), ("startswith(a)", "ab")] {
        let filter = channel(&format!("spot,include_regions=\"{first}\",g")).events.unwrap().include.unwrap();
        assert!(filter.matches(name.as_bytes()) && filter.matches(b"g") && !filter.matches(b"f"), "{first}");
    }
}

#[test]
fn quotes_around_a_whole_list_end_it() {
    assert!(error(r#"spot,sources="a,b",c"#).starts_with("Unknown config or parameter: c"));
    assert!(error(r#"spot,sources="a",region.cuont"#).ends_with("`region.count`?"));
    let mut extras = Vec::new();
    let channels = Catalog::default().parse(r#"spot,sources="a",verbose"#, Some(&mut extras)).unwrap();
    assert_eq!(
        (channels[0].sources.join(" "), extras),
        ("a".into(), vec![("verbose".into(), String::new())])
    );
}

#[test]
fn both_top_down_levels_together_show_level_1_once() {
    for options in [
        "topdown.toplevel,topdown.all",
        "topdown.all,topdown.toplevel",
        "perf.topdown.toplevel,papi.topdown.all",
    ] {
        assert_eq!(query(&format!("runtime-report,{options}")), query("runtime-report,topdown.all"));
        let View::Spot(spot) = channel(&format!("spot,{options}")).reports.remove(0).view else { panic!() };
        assert_eq!(spot.regions.cross.matches("topdown.retiring").count(), 1);
    }
}

#[test]
fn a_slip_after_a_list_does_not_vanish() {
    let [warning] = &channel("runtime-report,include_regions=a,b,region.cuont").warnings[..] else {
        panic!()
    };
    assert!(warning.contains("`region.cuont` is taken as a member") && warning.contains("`region.count`?"));
    assert!(channel("runtime-report,include_regions=a,count,stats,outputs,levels").warnings.is_empty());
    for (config, cause, help) in [
        ("spot,include_regions=a,b,outptu=x", "Unknown config or parameter: outptu", "`output`?"),
        ("spot(include_regions=\"a,b\",region.cuont)", "Unknown option: region.cuont", "`region.count`?"),
        ("include_regions=a,sopt(output=x)", "Unknown config or parameter: sopt", "`spot`?"),
        ("spot,include_regions=a,startwith(b)", "unknown filter `startwith`", "`startswith`?"),
        ("spot(profile.mip)", "Unknown option: profile.mip", "`profile.mpi`?"),
        ("spot(timeseries,timeseries.metrics=blagarbl)", "Unknown option: blagarbl", "region.count"),
        ("spot(level=9)", "`9` is no value", "phase"),
        ("spot(local_query=\"select sun(a)\")", "the query of `local_query` is not valid", "calql"),
        (
            "spot(timeseries.iteration_interval=15)",
            "timeseries.iteration_interval is set but the timeseries option is not enabled",
            "timeseries",
        ),
    ] {
        let error = error(config);
        assert!(error.starts_with(cause) && error.lines().last().unwrap().contains(help), "{error}");
    }
}

#[test]
fn a_query_keeps_its_quotes_in_both_forms() {
    for option in [r#"local_query(select count() as "a, b")"#, r#"local_query="select count() as \"a, b\"""#]
    {
        let View::Query(query) = &channel(&format!("runtime-report,{option}")).reports[0].view else {
            panic!()
        };
        assert_eq!(calicore_query::Query::parse(query).unwrap().aliases["count"], "a, b");
    }
}

#[test]
fn what_is_not_available_warns_once_and_the_rest_runs() {
    let config =
        "runtime-report(mem.bandwidth),spot,rocm-activity-report(output=x),profile.hip,umpire.filter=A,B";
    let channels = Plan::parse(config).unwrap().channels;
    let named = |channel: &Channel| {
        channel
            .warnings
            .iter()
            .map(|warning| warning.split('`').nth(1).unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    };
    let warnings: Vec<String> = channels.iter().map(named).collect();
    assert_eq!(warnings, ["mem.bandwidth profile.hip umpire.filter", "", "rocm-activity-report"]);
    assert_eq!(channels.iter().map(|channel| channel.reports.len()).collect::<Vec<_>>(), [1, 1, 0]);

    for (config, warned) in [
        ("sample-profile(use.mpi=false),profile.hip=false,aggregate_across_ranks=false", ""),
        ("sample-report(aggregate_across_ranks),use.mpi=true", "use.mpi"),
        ("spot,max_column_width=30", "max_column_width"),
    ] {
        assert_eq!(named(&channel(config)), warned, "{config}");
    }
}

#[test]
fn the_first_value_holds_from_the_recipe_outwards() {
    let output = |catalog: &mut Catalog, config| {
        let channel = catalog.parse(config, None).unwrap().remove(0);
        (channel.reports[0].output.clone(), channel.warnings.len())
    };
    let catalog = &mut Catalog::default();
    catalog.set_default(None, "no.such.option", "1");
    catalog.set_default(None, "output.format", "json");
    catalog.set_default(Some("spot"), "output", "own, \"as it is\"");
    assert!(catalog.parse("output=failed,blagarbl", None).is_err());
    assert_eq!(output(catalog, "runtime-report,output=first"), (file("first"), 0));
    assert_eq!(output(catalog, "runtime-profile"), (file("first.json"), 0));
    assert_eq!(output(catalog, "runtime-report,output=second"), (file("first"), 1));
    assert_eq!(output(catalog, "spot"), (file("own, \"as it is\""), 0));
    assert_eq!(output(catalog, "spot(output=inner)"), (file("inner"), 0));
    assert_eq!(output(&mut Catalog::default(), "spot(output=a,output=b)"), (file("a"), 1));
}

#[test]
fn extras_take_the_names_that_are_unknown() {
    let mut extras = Vec::new();
    let channels =
        Catalog::default().parse("size=\"4,5\",spot,verbose,mode(fast)", Some(&mut extras)).unwrap();
    let extras: Vec<_> = extras.iter().map(|(name, value)| format!("{name}:{value}")).collect();
    assert_eq!((channels.len(), extras.join(" ")), (1, "size:4,5 verbose: mode:fast".to_owned()));
}

#[test]
fn metadata_and_options_become_globals() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("node.json");
    let json = "\u{feff}{ \"host\": { \"os\": { \"name\": \"Lin\\u00fcx\", \"v\": 3.10 },\r\n\"id\": [1, 2], \"osx\": 0 }, \"z\": 1 }";
    std::fs::write(&path, json).unwrap();
    let path = path.display();
    for keys in ["\"host.os,host.id\"", "host.os,host.id"] {
        let spot = channel(&format!(
            "spot(metadata(a=b c,d=\"e,f\"),node.order=0),metadata(file={path},keys={keys})"
        ));
        let globals: Vec<_> = spot.globals.iter().map(|(name, value)| format!("{name}={value}")).collect();
        assert_eq!(
            globals.join("|"),
            "a=b c|d=e,f|host.id=[1, 2]|host.os.name=Linüx|host.os.v=3.10|opts:node.order=0|\
             opts:region.count=true|opts:time.exclusive=true"
        );
    }
    assert_eq!(global(&channel(&format!("sample-report,metadata(file={path})")), "z"), Some("1"));
    assert!(channel(&format!("spot,metadata(file={path},keys=host.idd)")).warnings[0].contains("`host.id`?"));
    assert!(channel(&format!("spot,metadata(file={path}.gone)")).warnings[0].contains("cannot read"));
    assert!(error("spot,metadata(a)").starts_with("`a` needs a value"));
}

#[test]
fn timeseries_have_channels_of_their_own() {
    let spot =
        channel("spot(timeseries,timeseries.iteration_interval=15,timeseries.metrics(sources=a,b)),level=4");
    let companion = spot.companion.unwrap();
    assert_eq!(companion.loop_monitor, Some(LoopMonitor { iterations: 15, ..LoopMonitor::default() }));
    assert_eq!((companion.sources.len(), spot.sources.len()), (2, 0));
    assert!(companion.trace.is_some() && companion.reports.is_empty() && companion.events.is_none());

    let profile = Catalog::timeseries_profile("include_regions=a,b,level=phase").unwrap();
    assert!(profile.aggregate.is_some() && profile.warnings.is_empty() && profile.events.unwrap().level == 4);
    assert!(Catalog::timeseries_profile("output=x").is_err());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1_000, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_text_gives_channels_or_an_error_with_a_remedy(
        start in "(spot|loop-report|runtime-report)[(,](include_regions|sources|metadata|local_query|timeseries,timeseries.metrics)[=(]",
        rest in "(regex|keys|a|é|\u{feff}|[(),=\"\\\\ \n{}]){0,10}\\){0,2}",
    ) {
        if let Err(error) = Plan::parse(&(start + &rest)) {
            prop_assert!(error.to_string().contains("\nhelp: "));
        }
    }
}
