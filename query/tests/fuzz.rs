//! Seeded fuzzing: no query and no file makes the parser or a formatter panic, and what is written
//! as JSON or `.cali` can be read. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` make a longer or another run.

mod common;

use calicore_profile::Profile;
use calicore_query::Query;
use calicore_query::ast::{Format, JsonLayout};
use calicore_query::signature::{AGGREGATE, FORMATS, LET};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

fn config() -> ProptestConfig {
    let mut config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    if config.rng_seed == RngSeed::Random {
        (config.rng_seed, config.cases) = (RngSeed::Fixed(1), config.cases.max(2000));
    }
    config
}

fn words(list: &'static str) -> impl Strategy<Value = &'static str> + Clone {
    select(list.split(' ').collect::<Vec<_>>())
}

/// Clauses that mostly parse, over names that collide in every way.
fn clause() -> impl Strategy<Value = String> {
    let name =
        words("t n t n rank region loop path machine x count sum#t cali.attribute.name attribute.alias 計");
    let number = words("0 1 2 5 -1 0.5 1e308 1e-320 9223372036854775807");
    let call = |table: Vec<(&'static str, &'static str)>| {
        (select(table), name.clone(), name.clone(), number.clone()).prop_map(
            |((function, usage), a, b, factor)| {
                let pick = |part: &str| match part.trim_matches([' ', '[', ']']) {
                    "a" => a,
                    "b" | "..." => b,
                    "" => "",
                    _ => factor,
                };
                format!("{function}({})", usage.split(',').map(pick).collect::<Vec<_>>().join(","))
            },
        )
    };
    let functions = || call(AGGREGATE.iter().map(|signature| (signature.name, signature.usage)).collect());
    let operators = call(LET.iter().map(|signature| (signature.name, signature.usage)).collect());
    let arguments = prop::collection::vec((any::<Index>(), name.clone(), words("0 1 2 5 9")), 0..5);
    let format = (select(FORMATS), arguments).prop_map(|(formatter, arguments)| {
        let argument = |(index, name, number): &(Index, &str, &str)| {
            let parameter = index.get(formatter.parameters);
            match parameter.value {
                "" => parameter.name.into(),
                "N" | "PERCENT" => format!("{}={number}", parameter.name),
                "TEMPLATE" => format!("format=%[{number}]{name}%%"),
                value if value.contains(':') => format!("{}={name}:{number}", parameter.name),
                _ => format!("{}={name}", parameter.name),
            }
        };
        let given: Vec<_> =
            arguments.iter().filter(|_| !formatter.parameters.is_empty()).map(argument).collect();
        format!("FORMAT {}({})", formatter.name, given.join(","))
    });
    prop_oneof![
        2 => format,
        1 => functions().prop_map(|call| format!("SELECT *, {call}")),
        1 => (name.clone(), functions(), name.clone()).prop_map(|(a, call, b)| format!("SELECT {a}, {call} AS {b}")),
        1 => (name.clone(), operators).prop_map(|(target, call)| format!("LET {target}={call}")),
        1 => (name.clone(), words("= < >= !="), number).prop_map(|(a, test, b)| format!("WHERE {a}{test}{b}")),
        1 => (name.clone(), words("path leaf(path) n")).prop_map(|(a, b)| format!("GROUP BY {a},{b}")),
        1 => (name, words("ASC DESC")).prop_map(|(a, order)| format!("ORDER BY {a} {order}")),
    ]
}

/// Up to `most` replacements of a few characters by one of `pieces`.
fn edits(pieces: &'static str, most: usize) -> impl Strategy<Value = Vec<(Index, usize, &'static str)>> {
    prop::collection::vec((any::<Index>(), 0..3usize, words(pieces)), 0..=most)
}

fn edited(text: &str, edits: &[(Index, usize, &str)]) -> String {
    let mut chars: Vec<char> = text.chars().collect();
    for (index, removed, piece) in edits {
        let at = index.index(chars.len() + 1);
        chars.splice(at..(at + removed).min(chars.len()), piece.chars());
    }
    chars.into_iter().collect()
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn any_text_parses_or_gets_a_caret(
        clauses in prop::collection::vec(clause(), 0..4),
        edits in edits("\" \\ ( ) , = ! ; * # \n \r \t \u{a0} \u{feff} é “ \x1b \0 not by as if ", 4),
    ) {
        if let Err(error) = Query::parse(&edited(&clauses.join(" "), &edits)) {
            let text = error.to_string();
            prop_assert!(text.contains(": expected ") && text.ends_with('^') && text.lines().count() == 3, "{text}");
        }
    }

    #[test]
    fn any_query_runs_on_any_file(
        clauses in prop::collection::vec(clause(), 1..6),
        edits in edits("0 1 2 3 4 5 8 9 - . nan inf 1e308 18446744073709551615 \\n \\\\ \" 計 \u{301}", 6),
    ) {
        let Ok(query) = Query::parse(&clauses.join(" ")) else { return Ok(()) };
        let (mut profile, mut text) = (Profile::new(), Vec::new());
        let _ = profile.read_cali(edited(common::RUN, &edits).as_bytes());
        query.run(&profile, &mut text).unwrap();
        let text = String::from_utf8(text).unwrap();
        match &query.format {
            Format::Json(options) if options.layout == JsonLayout::Split => {}
            Format::Json(_) | Format::JsonSplit => {
                let parsed = serde_json::from_str::<serde::de::IgnoredAny>(&text);
                prop_assert!(parsed.is_ok(), "{parsed:?}: {text}");
            }
            Format::Cali => {
                let damage = Profile::new().read_cali(text.as_bytes()).damage;
                prop_assert!(damage.is_empty(), "{damage:?}: {text}");
            }
            _ => prop_assert!(!text.contains(|c: char| c.is_control() && c != '\n')),
        }
    }
}
