//! The formatters behind the sampling reports, on a profile whose shares are known.

use calicore_profile::{Profile, Properties, Value, ValueType};
use calicore_query::Query;

const FRAMES: &str = "source.function#callpath.address";

/// 1,000 samples of 10 ms each, and 2 s of waiting in `main/io`.
fn samples() -> Profile {
    let mut profile = Profile::new();
    let region = profile.attribute("region", ValueType::Str, Properties::NESTED);
    let frame = profile.attribute(FRAMES, ValueType::Str, Properties::DEFAULT);
    let function = profile.attribute("function", ValueType::Str, Properties::DEFAULT);
    let source = profile.attribute("source", ValueType::Str, Properties::DEFAULT);
    let count = profile.attribute("count", ValueType::UInt, Properties::AS_VALUE);
    let time = profile.attribute("scount", ValueType::Double, Properties::AS_VALUE);
    let waiting = profile.attribute("time.waiting", ValueType::Double, Properties::AS_VALUE);
    profile.set_alias(time, "time");
    profile.set_unit(time, "sec");
    for (regions, frames, line, samples) in [
        ("main", "_start main", "/src/app.c:5", 96u64),
        ("main solve", "_start main fib fib", "/src/fib.c:2", 200),
        ("main solve", "_start main fib fib", "/src/fib.c:3", 400),
        ("main solve", "_start main fib add", "/src/add.c:1", 200),
        ("main solve", "_start main tiny", "/src/app.c:9", 4),
        ("", "clone3 worker", "/src/app.c:20", 100),
        ("main io", "", "", 0),
    ] {
        let mut chain = |attr, names: &str| {
            names.split_whitespace().fold(None, |parent, name| Some(profile.child(parent, attr, name.into())))
        };
        let leaf = frames.split_whitespace().last().unwrap_or("(waiting)");
        let paths =
            [chain(region, regions), chain(frame, frames), chain(function, leaf), chain(source, line)];
        let metric =
            if samples == 0 { (waiting, 2.0.into()) } else { (time, (samples as f64 / 100.0).into()) };
        let refs: Vec<_> = paths.into_iter().flatten().collect();
        profile.push_record(&refs, &[(count, Value::UInt(samples)), metric]);
    }
    profile
}

fn run(query: &str) -> String {
    let mut text = Vec::new();
    Query::parse(query).unwrap().run(&samples(), &mut text).unwrap();
    String::from_utf8(text).unwrap()
}

fn tree(arguments: &str) -> String {
    run(&format!(
        r#"SELECT sum(count) AS Samples, sum(scount) AS "Time (sec)", percent_total(scount) AS "Time %",
                  sum(time.waiting) AS Waiting
           GROUP BY path, {FRAMES}
           FORMAT tree(subtotals, sort=Samples, decimals="Time (sec):2,Time %:1,Waiting:1", {arguments})"#
    ))
}

#[test]
fn call_paths_hang_under_their_regions_with_subtotals() {
    let arguments = format!(
        r#"frames={FRAMES}, trim="_start,clone3", fold=0.5, keep=Waiting, fold-hint="threshold=0",
           no-path="(no region)""#
    );
    let expected = "\
Path           Samples  Time (sec)  Time %  Waiting
main               900        9.00    90.0      2.0
  solve            804        8.04    80.4
    > main         804        8.04    80.4
      > fib        800        8.00    80.0
        > fib      600        6.00    60.0
        > add      200        2.00    20.0
  io                 0                          2.0
  > main            96        0.96     9.6
(no region)        100        1.00    10.0
  > worker         100        1.00    10.0
(1 row under 0.5 % is folded; threshold=0 shows it)
";
    assert_eq!(tree(&arguments), expected);
}

#[test]
fn a_depth_limit_keeps_the_sums_and_says_what_it_hides() {
    let expected = "\
Path     Samples  Time (sec)  Time %  Waiting
main         900        9.00    90.0      2.0
  solve      804        8.04    80.4
  io           0                          2.0
none         100        1.00    10.0
";
    assert_eq!(tree("no-path=none"), expected);
    let shallow = tree("no-path=none, depth=1");
    assert_eq!(shallow.lines().nth(1), Some("main      900        9.00    90.0      2.0"));
    assert_eq!(shallow.lines().last(), Some("(2 rows below depth 1 are not shown)"));
}

#[test]
fn flat_counts_a_recursive_function_once_per_record() {
    let query = format!(
        r#"FORMAT flat(name=function, frames={FRAMES}, metric=time, detail=source, detail-basename, limit=4,
                       title="Hottest functions", detail-title=Source)"#
    );
    let expected = "\
Hottest functions  Self %  Total %  Source
fib                  60.0     80.0  fib.c:3
add                  20.0     20.0  add.c:1
worker               10.0     10.0  app.c:20
main                  9.6     90.0  app.c:5
";
    assert_eq!(run(&query), expected);
}

#[test]
fn flat_without_frames_has_no_total_and_no_idle_rows() {
    let expected = "\
Name    Self %
fib       60.0
add       20.0
worker    10.0
main       9.6
tiny       0.4
";
    assert_eq!(run("SELECT sum(count) GROUP BY function FORMAT flat(name=function)"), expected);
}

#[test]
fn select_all_passes_aliases_and_units_through() {
    let mut copy = Profile::new();
    assert!(copy.read_cali(run("SELECT * FORMAT cali").as_bytes()).damage.is_empty());
    let time = copy.attr(copy.find_attribute("scount").unwrap());
    assert_eq!((copy.records().len(), time.alias(), time.unit()), (7, Some("time"), Some("sec")));
}
