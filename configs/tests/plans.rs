//! Config strings, from text to plan.

use calicore_configs::{Measured, Output, Plan, Variables};
use calicore_query::Query;
use calicore_sampler::{Layout, Settings, Source};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn output(config: &str) -> Output {
    Plan::parse(config).unwrap().channels[0].reports[0].output.clone()
}

fn file(name: &str) -> Output {
    Output::File(name.into())
}

#[test]
fn defaults_are_the_samplers_and_calipers() {
    assert_eq!(Plan::parse("callpath-sample-report").unwrap().sampling(), Some(Settings::default()));
    assert!(!Plan::parse("sample-report").unwrap().sampling().unwrap().callpath);
    assert_eq!(output("sample-report"), Output::Stderr);
    assert_eq!(output("hatchet-sample-profile"), file("sample_profile.cali"));
    assert!(Plan::parse(" ").unwrap().sampling().is_none());
}

#[test]
fn both_option_syntaxes_give_one_plan() {
    let expected = Settings {
        frequency: 1000,
        layout: Some(Layout::Thread),
        source: Some(Source::Perf),
        ..Settings::default()
    };
    for config in [
        "sample-report(callpath,sample.frequency=1000,sample.layout=thread,sample.source=perf)",
        "sample-report,callpath=true,sample.frequency=1000,sample.layout=thread,sample.source=perf",
        "\u{feff} sample-report ( callpath = TRUE ,\r\n sample.frequency = 1e3 , ) , sample.frequency=5,\
         sample.layout=\"thread\",sample.source=perf,\r\n",
        "sample-report(sample.frequency=1000),sample-profile(callpath,sample.layout=thread),sample.source=perf",
    ] {
        assert_eq!(Plan::parse(config).unwrap().sampling().as_ref(), Some(&expected), "{config}");
    }
}

#[test]
fn output_names_keep_their_text_and_get_one_extension() {
    assert_eq!(output("sample-report(output=my run (2).txt )"), file("my run (2).txt"));
    assert_eq!(output(r#"sample-report(output="a,b)=\" ")"#), file("a,b)=\" "));
    assert_eq!(output("sample-profile(output=n=4.cali)"), file("n=4.cali"));
    assert_eq!(output("sample-profile(output=a,output.format=json-split)"), file("a.json"));
    assert_eq!(output("sample-profile(output=/dev/stdout)"), file("/dev/stdout"));
    assert_eq!(output("sample-profile(output=runs/)"), file("runs/"));
    assert_eq!(output("sample-profile(output=stdout)"), Output::Stdout);
}

#[test]
fn a_mistake_has_a_caret_a_cause_and_a_remedy() {
    let error = Plan::parse("sample-report(sample.frequncy=10)").unwrap_err().to_string();
    let lines: Vec<_> = error.lines().collect();
    assert_eq!(lines[0], "Unknown option: sample.frequncy");
    assert_eq!(lines[2].find("sample.frequncy"), lines[3].find("^^^^^^^^^^^^^^^"));
    assert_eq!(lines[4], "help: did you mean `sample.frequency`?");

    for (config, cause, help) in [
        ("sample-reprot", "Unknown config or parameter: sample-reprot", "did you mean `sample-report`?"),
        ("flame", "Unknown config or parameter: flame", "callpath-sample-report, cuda-activity-profile, "),
        ("sample-report,frequency=5", "or parameter: frequency", "did you mean `sample.frequency`?"),
        (
            "sample-report(output.format=json)",
            "Unknown option: output.format",
            "runtime-profile, sample-profile",
        ),
        ("sample-report(sample.frequency=0)", "`0` is no value", "from 1 to 100000"),
        ("sample-report(sample.frequency=nan)", "`nan` is no value", "from 1 to 100000"),
        ("sample-report(sample.frequency)", "needs a value", "sample.frequency=N"),
        ("sample-report(output=)", "needs a value", "output=TEXT"),
        ("sample-report(callpath=maybe)", "`maybe` is no value", "true or false"),
        ("sample-report(sample.layout=cores)", "`cores` is no value", "did you mean `core`?"),
        ("sample-report(sample.event=cylces)", "unknown event `cylces`", "did you mean `cycles`?"),
        ("sample-report(callpath", "`(` is not closed", "add a `)`"),
        ("sample-report(output=\"a)", "quote is not closed", "add a"),
        ("sample-report sample-profile", "expected a comma", "recipe(option=value"),
        ("callpath", "has no recipe", "callpath-sample-report"),
        (
            "sample-report(sample.frequency=1),sample-profile(sample.frequency=2)",
            "is 1 in an earlier",
            "once",
        ),
    ] {
        let error = Plan::parse(config).unwrap_err().to_string();
        let (first, last) = (error.lines().next().unwrap(), error.lines().last().unwrap());
        assert!(first.contains(cause) && last.starts_with("help: ") && last.contains(help), "{error}");
    }
}

#[test]
fn every_query_of_every_recipe_is_valid_under_every_condition() {
    let flags = ["callpath", "source.function", "source.location", "source.module"];
    let mut queries = 0;
    for recipe in ["callpath-sample-report", "sample-report", "sample-profile"] {
        for bits in 0..64 {
            let options = flags.iter().enumerate().map(|(bit, flag)| format!(",{flag}={}", bits >> bit & 1));
            let plan = Plan::parse(&format!("{recipe}{}", options.collect::<String>())).unwrap();
            for query in plan
                .sample_views()
                .next()
                .unwrap()
                .queries(Measured { time: bits & 16 > 0, waiting: bits & 32 > 0 })
            {
                Query::parse(&query).unwrap_or_else(|error| panic!("{error}"));
                queries += 1;
            }
        }
    }
    assert_eq!(queries, (64 + 3 * 32) + (64 + 32) + 64);
}

#[test]
fn set_beats_the_environment_which_beats_preset() {
    let mut variables = Variables::new();
    variables.preset("CARGO_PKG_NAME", "preset");
    variables.preset("CALI_NOT_IN_THE_ENVIRONMENT", "preset");
    assert_eq!(variables.get("CARGO_PKG_NAME").unwrap(), "calicore-configs");
    assert_eq!(variables.get("CALI_NOT_IN_THE_ENVIRONMENT").unwrap(), "preset");
    variables.set("CARGO_PKG_NAME", "set");
    assert_eq!(variables.get("CARGO_PKG_NAME").unwrap(), "set");
}

fn fragments() -> impl Strategy<Value = String> {
    let known =
        "sample-report|sample-profile|output|callpath|threshold|sample\\.event|sample\\.stack|cpu/|-0|1e9";
    let fragment = prop_oneof![3 => known, 6 => "[(),=\"\\\\ \n\r\t/]", 1 => "\\PC{0,3}", 1 => "(?s).{0,2}"];
    prop::collection::vec(fragment, 0..14).prop_map(|fragments| fragments.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2_000, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_text_gives_valid_queries_or_an_error_with_a_remedy(start in "(sample-report[(,])?", rest in fragments()) {
        match Plan::parse(&(start + &rest)) {
            Ok(plan) => for channel in plan.sample_views() {
                for query in channel.queries(Measured { time: true, waiting: true }) {
                    prop_assert!(Query::parse(&query).is_ok(), "{query}");
                }
            },
            Err(error) => prop_assert!(error.to_string().contains("\nhelp: ")),
        }
    }

    #[test]
    fn a_quoted_file_name_is_kept_whatever_it_holds(name in fragments()) {
        let quoted = name.replace('\\', "\\\\").replace('"', "\\\"");
        prop_assert_eq!(output(&format!("sample-report(output=\"x{quoted}\")")), file(&format!("x{name}")));
    }
}
