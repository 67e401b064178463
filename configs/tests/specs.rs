//! Users' own recipes and options, in JSON.
//!
//! Other projects' files are looked for under `config/` in `CALICORE_SAMPLES`, or else in
//! `../shared/caliper-files`.

use std::path::{Path, PathBuf};
use std::{env, fs};

use calicore_configs::{Catalog, Channel, Counters, Output, View};
use calicore_query::Query;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const CLEAN: &str = r#"{
  "name": "faults", "type": "bool", "category": "metric", "services": [ "papi" ],
  "config": { "CALI_PAPI_COUNTERS": "FAULTS" },
  "query": {
    "local": "let f=first(sum#papi.FAULTS) select sum(f) as \"Page faults\" unit count",
    "cross": "select max(sum#f) as Most"
  }
}"#;

fn channel(catalog: &mut Catalog, config: &str) -> Channel {
    catalog.parse(config, None).unwrap_or_else(|error| panic!("{error}")).remove(0)
}

/// What `spot(faults)` counts and asks, with the option in `spec`.
fn meaning(spec: &str) -> (Vec<Counters>, Query, Query) {
    let mut catalog = Catalog::default();
    catalog.add_option_spec(spec).unwrap_or_else(|error| panic!("{error}"));
    let channel = channel(&mut catalog, "spot(faults)");
    assert_eq!(channel.warnings, [""; 0]);
    let View::Spot(view) = &channel.reports[0].view else { panic!() };
    (channel.counters, Query::parse(&view.regions.local).unwrap(), Query::parse(&view.regions.cross).unwrap())
}

#[test]
fn a_spec_means_the_same_however_it_is_written() {
    let (counters, local, cross) = meaning(CLEAN);
    assert_eq!(counters, [Counters::Papi { names: vec!["FAULTS".to_owned()], multiplex: false }]);
    assert_eq!((&*local.aliases["sum#f"], &*cross.aliases["max#sum#f"]), ("Page faults", "Most"));
    let older = r#"[ { name: faults, category: metric services: papi, config: { CALI_PAPI_COUNTERS: [FAULTS] },
      "query": [ // Caliper's older form
        /* { "level": "none" }, */
        { "level": "local", "let": [ "f=first(sum#papi.FAULTS)", ],
          "select": [ { "expr": "sum(f)", "as": "Page faults", "unit": "count" } ] }
        { "level": "cross", "select": "max(sum#f)
                                       as Most", "where": [] },
      ], }, ]"#;
    let saved = format!("\u{feff}{}\r\n", CLEAN.replace('\n', "\r\n"));
    for spec in [older, &saved, &CLEAN.replace("\",", "\""), &CLEAN.replace(" }", ", }")] {
        assert_eq!(meaning(spec), meaning(CLEAN), "{spec}");
    }
}

#[test]
fn a_config_spec_has_aliases_defaults_and_options_that_inherit() {
    let mut catalog = Catalog::default();
    let spec = r#"{ "name": "mine", "alias": ["ours"], "description": "Ours", "categories": ["output"],
      "services": ["event", "trace", "recorder"], "config": { "CALI_EVENT_REGION_LEVEL": 2 },
      "defaults": { "timed": true },
      "options": [
        { "name": "timed", "type": "bool", "inherit": ["clock"], "description": "With times" },
        { "name": "clock", "services": ["timer"], "inherit": "timed" },
        { "name": "only", "type": "string", "config": { "CALI_EVENT_TRIGGER": "loop,{}" } } ] }"#;
    catalog.add_config_spec(spec).unwrap();
    catalog.add_config_spec(spec).unwrap();
    let ours = channel(&mut catalog, "ours(only=phase,output=stdout)");
    let events = ours.events.unwrap();
    assert_eq!(
        (&*ours.name, events.level, events.attributes.join(" ")),
        ("mine", 2, "loop phase".to_owned())
    );
    assert!(ours.timer.is_some() && ours.flush_on_exit && ours.reports[0].output == Output::Stdout);
    assert!(channel(&mut catalog, "mine,timed=false").timer.is_none());
    assert_eq!(catalog.description("ours").unwrap(), "Ours");
    assert!(catalog.documentation("mine").unwrap().contains("\n   timed         With times [default: true]"));
    assert!(
        catalog.recipes().contains(&"ours".to_owned()) && Catalog::default().description("mine").is_none()
    );
}

#[test]
fn load_takes_files_and_their_options_count_together() {
    let folder = tempfile::tempdir().unwrap();
    let (first, second) = (folder.path().join("a b.json"), folder.path().join("c.json"));
    fs::write(&first, format!("{{ \"options\": [ {CLEAN} ], \"configs\": [ {{ \"name\": \"none\" }} ] }}"))
        .unwrap();
    let misses = "{ options: { name: misses category: metric, qurey: {}, inherit: profile.hip,\n\
                  config: { CALI_PAPI_COUNTERS: \"MISSES,FAULTS\" } } }";
    fs::write(&second, misses).unwrap();
    let config = format!("load({},{}),runtime-report(faults,misses),none", first.display(), second.display());
    let report = channel(&mut Catalog::default(), &config);
    let names = vec!["FAULTS".to_owned(), "MISSES".to_owned()];
    assert_eq!(report.counters, [Counters::Papi { names, multiplex: false }]);
    let [key, inherited] = &report.warnings[..] else { panic!("{:?}", report.warnings) };
    assert!(
        key.ends_with("did you mean `query`?") && inherited.starts_with("`profile.hip` is not available")
    );
}

#[test]
fn an_error_has_its_place_and_changes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let (path, mut catalog) = (folder.path().join("s.json"), Catalog::default());
    for (text, cause) in [
        ("[ { name: a },\n { \"description\": \"x\" } ]", "line 2: a config spec has no `name`"),
        ("[ { name: a },\n\n { name: a, services: event } ]", "line 3: a already exists"),
        ("{ name: a,\n config: [] }", "line 2: `config` is not a JSON object"),
        ("{ name: a,\n \"config\" {} }", "line 2: expected `:` after the key `config`, found '{'"),
        ("{ name: a,\n options: [ { name: b }", "line 2: this bracket is not closed"),
        ("{ name: \"a }", "line 1: this quote is not closed"),
        ("{ 'name': 'a' }", "line 1: expected a key or `}`, found '\\''"),
        ("{ options: [ { name: b, query: [ { select: x } ] } ] }", "line 1: this query has no `level`"),
        ("{ option: [] }", "line 1: this object holds no spec"),
        (" \n", "line 1: there is no spec"),
        (&"[".repeat(100_000), "line 1: this is nested more than 32 deep"),
    ] {
        fs::write(&path, text).unwrap();
        let error = catalog.load(&path).unwrap_err().to_string();
        assert!(
            error.starts_with(&format!("{}, {cause}", path.display())) && error.contains("\nhelp: "),
            "{error}"
        );
        assert!(catalog.description("a").is_none());
    }
    assert!(
        catalog.load(&folder.path().join("gone.json")).unwrap_err().to_string().starts_with("cannot read")
    );
}

#[test]
fn other_projects_files_load_and_each_option_works() {
    let default = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/caliper-files");
    let folder = env::var_os("CALICORE_SAMPLES").map_or(default, PathBuf::from).join("config");
    for (file, options) in [
        ("cache_misses.json", &["cache_misses", "l2_data_cache_misses", "l3_cache_misses"][..]),
        ("flops.json", &["flops", "flops.libpfm"]),
        ("papi_tot_ins.json", &["tot_ins", "ref_cyc", "tot_ins,ref_cyc"]),
    ] {
        if !folder.join(file).exists() {
            eprintln!("SKIPPED {file}: it is not in CALICORE_SAMPLES");
            continue;
        }
        let mut catalog = Catalog::default();
        catalog.load(&folder.join(file)).unwrap();
        for option in options {
            for recipe in ["runtime-report", "runtime-profile", "spot", "loop-report"] {
                let channel = channel(&mut catalog, &format!("{recipe}({option})"));
                assert_eq!((channel.counters.len(), channel.warnings.len()), (1, 0), "{recipe}({option})");
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1_000, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_damaged_spec_is_read_or_refused_with_a_remedy(
        at in 0..CLEAN.len(), cut in 0..4_usize, noise in "([\\[\\]{}\":,\\\\\r\n]|\\\\u(d83d|00e)?|é|\u{feff}){0,4}",
    ) {
        let (mut catalog, rest) = (Catalog::default(), CLEAN.get(at + cut..).unwrap_or_default());
        let added = catalog.add_option_spec(&format!("{}{noise}{rest}", &CLEAN[..at]));
        if let Err(error) = added.and_then(|()| catalog.parse("spot(faults)", None)) {
            prop_assert!(error.to_string().contains("\nhelp: "));
        }
    }
}
