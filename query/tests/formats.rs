//! The text of each formatter. Where Caliper has the formatter, this is its layout.

mod common;

use calicore_profile::{Profile, Properties, Value, ValueType};
use common::{RUN, read, run, run_on};

/// `$` marks where each line ends, since Caliper's end in spaces.
fn marked(query: &str) -> String {
    run(query).replace('\n', "$\n")
}

/// A record for each name, as a region of its own.
fn regions(names: &[&str]) -> Profile {
    let mut profile = Profile::new();
    let region = profile.attribute("region", ValueType::Str, Properties::NESTED);
    for &name in names {
        let node = profile.child(None, region, name.into());
        profile.push_record(&[node], &[]);
    }
    profile
}

#[test]
fn a_tree_lists_the_newest_branch_first_and_each_record_of_a_branch() {
    let expected = "\
Path  rank t        n    $
main     0 1.000000    2 $
  b   $
   c     0 8.000000    3 $
  a   $
   |-    0 2.000000    4 $
   |-    1 4.000000    5 $
   c     0 4.000000    1 $
";
    assert_eq!(marked("FORMAT tree"), expected);
}

#[test]
fn a_tree_sorts_folds_and_merges() {
    let words = |query: &str| run(query).split_whitespace().collect::<Vec<_>>().join(" ");
    let sums = |rest: &str| words(&format!("SELECT sum(n) AS n GROUP BY path {rest}"));
    assert_eq!(sums("FORMAT tree(sort=n)"), "Path n main 2 a 9 c 1 b c 3");
    assert_eq!(sums("ORDER BY n FORMAT tree"), "Path n main 2 a 9 c 1 b c 3");
    let folded = "Path n main 2 a 9 (3 rows under 25 % are folded; fold=0 shows them)";
    assert_eq!(sums("FORMAT tree(fold=25)"), folded);
    assert_eq!(sums("FORMAT tree(merge-callers, sort=n)"), "Path n a 9 c 4 main 2");
    assert_eq!(words("SELECT n FORMAT tree(merge-callers, sort=n)"), "Path n a 9 c 4 main 2");
    // An inclusive column is not added up again, and a maximum stays one.
    let query = "SELECT inclusive_sum(n) AS i, max(n) AS m GROUP BY path FORMAT tree(subtotals)";
    assert_eq!(words(query), "Path i m main 15 5 a 10 5 c 1 1 b 3 3 c 3 3");
    assert_eq!(words("SELECT sum(n) AS n GROUP BY rank FORMAT tree(rank)"), "Path n 1 5 0 10");
}

#[test]
fn a_trees_columns_follow_the_order_in_which_attributes_appear() {
    let header =
        |query: &str| run(query).lines().next().unwrap().split_whitespace().collect::<Vec<_>>().join(" ");
    assert_eq!(header("LET x=scale(t,2) FORMAT tree"), "Path rank t n x");
    let late = "LET x=first(loop), y=leaf(loop) SELECT *, count() GROUP BY path, x, y FORMAT tree";
    assert_eq!(header(late), "Path y count x");
}

#[test]
fn a_table_shortens_text_but_no_number() {
    let expected = "\
path  Time     $
m~~c  4.000000 $
m~~c  8.000000 $
";
    assert_eq!(marked("SELECT path, t AS Time WHERE region=c FORMAT table(column-width=5)"), expected);
    assert_eq!(
        marked("SELECT n WHERE loop FORMAT table(print-globals)"),
        "machine : tiny$\nn    $\n   3 $\n"
    );
}

#[test]
fn line_formats() {
    assert_eq!(run("WHERE loop FORMAT expand"), "loop=b,region=main/c,rank=0,t=8.000000,n=3\n");
    let query = r#"WHERE loop FORMAT format("%[8]region%|%[3r]n% at %path%", title="A title")"#;
    assert_eq!(run(query), "A title\nmain/c  |  3 at main/b/c\n");
}

#[test]
fn json_layouts() {
    let record = r#"{"path":"main/b/c","rank":"0","n":3,"t":8.000000}"#;
    assert_eq!(run("WHERE loop FORMAT json"), format!("[\n{record}\n]\n"));
    assert_eq!(run("WHERE missing FORMAT json"), "[\n\n]\n");
    let query = "SELECT loop, n WHERE loop FORMAT json(split, pretty, quote-all, separate-nested)";
    assert_eq!(run(query), "{\n\t\"loop\":\"b\",\n\t\"n\":\"3\"\n}\n");
    let object: serde_json::Value = serde_json::from_str(&run("FORMAT json(object)")).unwrap();
    assert_eq!(object["globals"], serde_json::json!({"machine": "tiny"}));
    assert_eq!(object["attributes"]["t"]["cali.attribute.type"], "double");
}

#[test]
fn json_split_has_what_hatchet_reads() {
    let expected = r#"{
  "data": [
    [ 9, 1 ],
    [ 1, 2 ]
  ],
  "columns": [ "N", "path" ],
  "column_metadata": [ { "is_value": true, "attribute.alias": "N", "attribute.unit": "ops" }, { "is_value": false }  ],
  "nodes": [ { "label": "main", "column": "path" }, { "label": "a", "column": "path", "parent": 0 }, { "label": "c", "column": "path", "parent": 1 } ],
  "machine": "tiny"
}
"#;
    assert_eq!(
        run("SELECT *, sum(n) AS N UNIT ops WHERE region=a GROUP BY path FORMAT json-split"),
        expected
    );
    let all: serde_json::Value = serde_json::from_str(&run("FORMAT json-split")).unwrap();
    assert_eq!(all["columns"], serde_json::json!(["n", "rank", "t", "path"]));
}

#[test]
fn json_stays_valid_for_infinity_and_addresses() {
    let mut profile = Profile::new();
    let x = profile.attribute("x", ValueType::Double, Properties::AS_VALUE);
    let pc = profile.attribute("pc", ValueType::Addr, Properties::AS_VALUE);
    profile.push_record(&[], &[(x, f64::INFINITY.into()), (pc, Value::Addr(0xbeef))]);
    assert_eq!(run_on(&profile, "FORMAT json(split)"), "{\"pc\":\"beef\",\"x\":null}\n");
}

#[test]
fn a_name_stays_text_in_a_spreadsheet() {
    for (name, field) in [
        ("solve", "solve"),
        ("e1", "e1"),
        ("=SUM(A1)", "'=SUM(A1)"),
        ("-O2", "'-O2"),
        (" @x", "\"' @x\""),
        ("007", "'007"),
        ("1e5", "'1e5"),
        ("#N/A", "'#N/A"),
        (".5e3", "'.5e3"),
        ("€5", "'€5"),
        ("2020-01-01T10:00:00", "'2020-01-01T10:00:00"),
        ("3/4", "'3/4"),
        ("MARCH1", "'MARCH1"),
        ("true", "'true"),
        ("'a", "''a"),
        ("f(a, \"b\");=1", "\"f(a, \"\"b\"\");=1\""),
    ] {
        assert_eq!(run_on(&regions(&[name]), "FORMAT csv"), format!("region\n{field}\n"));
    }
    assert_eq!(run_on(&regions(&["=1"]), "FORMAT csv(raw)"), "region\n=1\n");
}

#[test]
fn no_name_steers_the_terminal() {
    let profile = regions(&["a\x1b[2Jb"]);
    for format in ["tree", "tree(subtotals)", "table", "flat", "expand", "format(%region%)"] {
        let text = run_on(&profile, &format!("SELECT *, count() FORMAT {format}"));
        assert!(text.contains("a\\u{1b}[2Jb") && !text.contains('\x1b'), "{format}: {text}");
    }
}

#[test]
fn cali_output_keeps_every_digit() {
    let copy = read(&run_on(&read(&RUN.replace("data=8=3", "data=1689118709.135139=3")), ""));
    assert_eq!(run_on(&copy, "SELECT t WHERE loop FORMAT expand"), "t=1689118709.135139\n");
}

#[test]
fn a_path_as_deep_as_the_limit_needs_no_stack() {
    const DEPTH: usize = calicore_profile::cali::MAX_DEPTH as usize;
    let check = || {
        let mut profile = Profile::new();
        let region = profile.attribute("region", ValueType::Str, Properties::NESTED);
        let n = profile.attribute("n", ValueType::UInt, Properties::AS_VALUE);
        let leaf = (0..DEPTH).fold(None, |parent, _| Some(profile.child(parent, region, "f".into())));
        profile.push_record(&[leaf.unwrap()], &[(n, 7u64.into())]);
        let profile = read(&run_on(&profile, "FORMAT cali"));
        for (format, lines) in [("tree", DEPTH + 1), ("tree(frames=x)", DEPTH + 1), ("json-split", DEPTH + 7)]
        {
            let text = run_on(&profile, &format!("SELECT *, inclusive_sum(n) GROUP BY path FORMAT {format}"));
            assert_eq!(text.lines().count(), lines, "{format}");
        }
        assert_eq!(run_on(&profile, "FORMAT expand").len(), "region=,n=7\n".len() + 2 * DEPTH - 1);
        assert_eq!(run_on(&profile, "FORMAT flat"), "Name  Self %  Total %\nf      100.0    100.0\n");
    };
    std::thread::Builder::new().stack_size(128 << 10).spawn(check).unwrap().join().unwrap();
}

#[test]
fn subtotals_keep_an_inclusive_minimum() {
    let inclusive = read(&run("SELECT inclusive_sum(n) GROUP BY path FORMAT cali"));
    let text = run_on(&inclusive, "SELECT min(inclusive#n) AS least GROUP BY path FORMAT tree(subtotals)");
    assert_eq!(text.split_whitespace().collect::<Vec<_>>().join(" "), "Path least main 15 a 10 c 1 b 3 c 3");
}
