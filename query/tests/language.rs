//! Each clause, function and operator of CalQL, and its errors.

mod common;

use calicore_profile::{Profile, Properties, ValueType};
use calicore_query::{Query, quote};
use common::{RUN, read, rows, rows_on, run, run_on};

const BY_RANK: [(&str, &str); 13] = [
    ("count()", "0,4 1,2"),
    ("scale_count(0.25)", "0,1.0 1,0.5"),
    ("sum(t)", "0,15.0 1,5.0"),
    ("sum(n)", "0,10 1,5"),
    ("scale(n,0.5)", "0,5.0 1,2.5"),
    ("ratio(t,n)", "0,1.5 1,1.0"),
    ("ratio(t,n,10),ratio(n,t,3)", "0,15.0,2.0 1,10.0,3.0"),
    ("percent_total(t)", "0,75.0 1,25.0"),
    ("min(t),max(n)", "0,1.0,4 1,1.0,5"),
    ("avg(t)", "0,3.75 1,2.5"),
    ("avg(n)", "0,2 1,5"),
    ("any(t)", "0,1.0 1,4.0"),
    ("variance(t)", "0,7.1875 1,2.25"),
];

#[test]
fn each_function_gives_its_value() {
    for (call, expected) in BY_RANK {
        assert_eq!(rows(&format!("SELECT rank, {call} GROUP BY rank")), expected, "{call}");
    }
}

#[test]
fn aggregating_an_aggregate_gives_what_one_step_does() {
    for (call, expected) in BY_RANK {
        let first = read(&run(&format!("SELECT {call} GROUP BY rank, path FORMAT cali")));
        assert_eq!(rows_on(&first, &format!("SELECT rank, {call} GROUP BY rank")), expected, "{call}");
    }
    let first = read(&run("SELECT inclusive_sum(t) GROUP BY rank, path FORMAT cali"));
    let query = "SELECT path, inclusive_sum(t) WHERE region GROUP BY path";
    assert_eq!(rows_on(&first, query), "main,19.0 main/a,10.0 main/a/c,4.0 main/b/c,8.0 main/b,8.0");
}

#[test]
fn inclusive_functions_reach_parents_that_have_no_record() {
    // In order: main, main/a, main/a/c, main/b/c, main/b, and no region.
    for (call, expected) in [
        ("inclusive_sum(t)", "19.0 10.0 4.0 8.0 8.0 1.0"),
        ("inclusive_scale(n,2)", "30.0 20.0 2.0 6.0 6.0"),
        ("inclusive_percent_total(t)", "95.0 50.0 20.0 40.0 40.0 5.0"),
        ("inclusive_min(n)", "1 1 1 3 3"),
        ("inclusive_max(t)", "8.0 4.0 4.0 8.0 8.0 1.0"),
        ("inclusive_ratio(n,t,19)", "15.0 19.0 4.75 7.125 7.125"),
    ] {
        assert_eq!(rows(&format!("SELECT {call} GROUP BY path")), expected, "{call}");
    }
}

#[test]
fn merging_callers_counts_recursion_once() {
    let query = "SELECT path, sum(t), inclusive_sum(t) WHERE region GROUP BY leaf(path) ORDER BY path";
    assert_eq!(rows(query), "a,6.0,10.0 b,,8.0 c,12.0,12.0 main,1.0,19.0");
    let recursive = read(&RUN.replace("data=c,parent=41", "data=a,parent=41"));
    assert_eq!(rows_on(&recursive, query), "a,10.0,10.0 b,,8.0 c,8.0,8.0 main,1.0,19.0");
}

#[test]
fn each_let_operator_gives_its_value() {
    for (definition, expected) in [
        ("ratio(t,n,6)", "3.0 3.0 24.0 16.0 4.800000000000001"),
        ("ratio(t,rank)", "4.0 1.0"),
        ("scale(n,0.5)", "1.0 2.0 0.5 1.5 2.5"),
        ("truncate(n,2)", "2 4 0 2 4"),
        ("truncate(t,2.5)", "0.0 0.0 2.5 7.5 2.5 0.0"),
        ("first(missing,loop,n)", "2 4 1 b 5"),
        ("sum(n,t,missing)", "3.0 6.0 5.0 11.0 9.0 1.0"),
        ("leaf()", "main a c c a"),
        ("leaf(loop)", "b"),
        ("scale(t,1) IF NOT rank=0", "4.0 1.0"),
    ] {
        assert_eq!(rows(&format!("LET x = {definition} SELECT x")), expected, "{definition}");
    }
    assert_eq!(rows("LET x=scale(t,2), y=scale(x,3) SELECT sum(y) WHERE x>4 GROUP BY none"), "96.0");
}

#[test]
fn each_condition_keeps_its_records() {
    for (condition, expected) in [
        ("loop", "8.0"),
        ("NOT region", "1.0"),
        ("region=a", "2.0 4.0 4.0"),
        ("region!=a", "1.0 8.0 1.0"),
        ("path=b", "8.0"),
        ("n<3", "1.0 4.0"),
        ("n<=3", "1.0 4.0 8.0"),
        ("n>3.5", "2.0 4.0"),
        ("NOT n>2", "1.0 4.0"),
        ("region<b, rank=0 AND t>=4", "4.0"),
        ("n>many", ""),
        ("missing=1", ""),
    ] {
        assert_eq!(rows(&format!("SELECT t WHERE {condition}")), expected, "{condition}");
    }
}

#[test]
fn the_last_sort_key_decides_first_and_a_title_names_its_column() {
    assert_eq!(rows("SELECT rank, n ORDER BY n DESC, rank"), "0,4 0,3 0,2 0,1 1,5 1,");
    assert_eq!(rows("SELECT sum(t) AS Time GROUP BY rank ORDER BY Time"), "5.0 15.0");
    assert_eq!(rows("SELECT sum(t) GROUP BY rank ORDER BY sum(t)"), "5.0 15.0");
}

#[test]
fn a_ratio_over_zero_is_missing() {
    assert_eq!(rows("LET r=first(rank) SELECT rank, ratio(t,r) GROUP BY rank"), "0, 1,2.5");
}

#[test]
fn the_variance_of_timestamps_is_exact() {
    let mut profile = Profile::new();
    let stamp = profile.attribute("stamp", ValueType::Double, Properties::AS_VALUE);
    for offset in [0.0, 0.25, 0.5, 0.75] {
        profile.push_record(&[], &[(stamp, (1.7e9 + offset).into())]);
    }
    assert_eq!(rows_on(&profile, "SELECT variance(stamp)"), "0.078125");
}

#[test]
fn quoted_text_is_never_syntax() {
    for name in ["not", "*", "format", "a, b=c (d)", "\" FORMAT json \\", "x!=y", "#1", "two\nlines"] {
        let mut profile = Profile::new();
        let attr = profile.attribute(name, ValueType::Str, Properties::AS_VALUE);
        profile.push_record(&[], &[(attr, name.into())]);
        profile.push_record(&[], &[(attr, "other".into())]);
        let query = format!("SELECT count() WHERE {0}={0} GROUP BY {0} FORMAT csv", quote(name));
        assert_eq!(run_on(&profile, &query), "count\n1\n", "{name}");
    }
}

#[test]
fn comments_case_and_line_ends_change_nothing() {
    let plain = Query::parse("select sum(t) as T group by path format tree");
    let typed = "\u{feff}# time by region\r\n\r\nSELECT\tSum( t )  AS T\r\n  # and\r\nGroup By path FORMAT Tree();\r\n";
    assert_eq!(Query::parse(typed).unwrap(), plain.unwrap());
}

#[test]
fn an_error_points_at_its_cause() {
    let error = Query::parse("SELECT count(),\n  smu(t) FORMAT tree").unwrap_err().to_string();
    let expected = "line 2, column 3: expected an aggregation function, found `smu`; did you mean `sum`?
    smu(t) FORMAT tree
    ^^^";
    assert_eq!(error, expected);
    for (query, column, message) in [
        ("select sum(t", 13, "expected `,` or `)`, found the end of the query"),
        ("select a, format tree", 11, "expected an attribute, a function or `*`, found `format`"),
        ("select ratio(a)", 8, "expected ratio(a, b[, factor]), found 1 argument"),
        ("select scale(a,1x)", 16, "expected a number, found `1x`"),
        ("select scale(a,1),scale(a,2)", 19, "expected one factor per function and operand"),
        ("group path", 7, "expected BY, found `path`"),
        ("where a=\"b", 9, "expected a `\"` to close this one"),
        ("where a=“b”", 9, "expected `\"`, found `“`"),
        ("let x=truncate(a,0)", 18, "expected a step other than 0"),
        ("let x=leaf(),x=leaf()", 14, "expected a new name"),
        ("format tree(dept=2)", 13, "expected an argument of tree, found `dept`; did you mean `depth`?"),
        ("format tree(fold=101)", 18, "expected a percentage from 0 to 100 for fold"),
        ("format format", 8, "expected a template"),
    ] {
        let error = Query::parse(query).unwrap_err();
        assert!(error.column == column && error.message.starts_with(message), "{query}: {error}");
    }
}

#[test]
fn notes_explain_an_empty_column() {
    let notes = |query| Query::parse(query).unwrap().run_with_notes(&read(RUN), &mut Vec::new()).unwrap();
    assert_eq!(notes("SELECT count() GROUP BY regoin"), ["no record has `regoin`; did you mean `region`?"]);
    let titled = read(&run("SELECT t AS time FORMAT cali"));
    let by_title =
        Query::parse("SELECT sum(time)").unwrap().run_with_notes(&titled, &mut Vec::new()).unwrap();
    assert_eq!(by_title, ["no record has `time`; it is the title of `t`, so use that name"]);
    assert!(notes("SELECT max(rank)")[0].starts_with("`rank` is context, not a metric"));
    assert_eq!(notes("SELECT sum(t) AS T WHERE NOT other GROUP BY path ORDER BY T FORMAT tree"), [""; 0]);
}
