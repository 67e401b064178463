//! Reading and writing `.cali`: round trips, damage and limits.
//!
//! The property tests are seeded. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` make a longer or another run.

use std::fmt::Write as _;
use std::io::Read;

use calicore_profile::cali::{Blocks, DamageList, Decoder, Fault, MAX_DEPTH, MAX_LINE_BYTES, MAX_WAITING};
use calicore_profile::{Context, Profile, Properties, Record, Value, ValueType};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

/// Five lines: the attributes `region` (13) and `n` (15), and the node `main` (20).
const HEAD: &str = "\
__rec=node,id=12,attr=10,data=256,parent=3
__rec=node,id=13,attr=8,data=region,parent=12
__rec=node,id=14,attr=10,data=1,parent=2
__rec=node,id=15,attr=8,data=n,parent=14
__rec=node,id=20,attr=13,data=main
";
const GOOD: &str = "__rec=ctx,ref=20,attr=15,data=12\n";
const GLOBALS: &str = "\
__rec=node,id=30,attr=10,data=512,parent=3
__rec=node,id=31,attr=8,data=host,parent=30
__rec=node,id=32,attr=31,data=a
__rec=node,id=320,attr=31,data=b
__rec=globals,ref=32=320
";

type Pairs = Vec<(String, Value)>;

fn pairs(context: &Context, record: Record<'_>) -> Pairs {
    record.pairs(context).map(|(attr, value)| (context.attr(attr).name.to_string(), value.clone())).collect()
}

fn records(profile: &Profile) -> Vec<Pairs> {
    profile.records().iter().map(|record| pairs(profile, record)).collect()
}

fn read(input: impl Read) -> (Vec<Pairs>, DamageList) {
    let mut profile = Profile::new();
    let damage = profile.read_cali(input).damage;
    (records(&profile), damage)
}

/// The number of records, and each fault with its line.
fn outcome(text: &str) -> (usize, Vec<(u64, Fault)>) {
    let (records, damage) = read(text.as_bytes());
    (
        records.len(),
        damage.first().iter().map(|damage| (damage.line.unwrap_or(0), damage.fault.clone())).collect(),
    )
}

fn record(region: &str, n: u64) -> Pairs {
    vec![("region".into(), region.into()), ("n".into(), n.into())]
}

#[test]
fn a_damaged_line_costs_only_itself() {
    for (line, message) in [
        ("__rec=ctx,ref=99", "node 99 is used but not defined"),
        ("__rec=ctx,ref=13", "node 13 describes an attribute"),
        ("__rec=ctx,attr=20,data=1", "node 20 is used as an attribute"),
        ("__rec=ctx,attr=15=15,data=1", "the record lists 2 attributes but 1 values"),
        ("__rec=ctx,attr=15,data=1x", "`1x` is not a value of type uint"),
        ("__rec=ctx,attr=15,data=1,5", "expected `,ref=`"),
        ("__rec=ctx,ref=20,attr=15,data=1__rec=ctx,ref=20", "expected `,ref=`"),
        ("__rec=ctx,ref=18446744073709551636", "the id `18446744073709551636` is too large"),
        ("__rec=node,id=21,attr=13,data=a\\", "expected a character after `\\`"),
        ("__rec=node,id=21,attr=13,data=a,parent=21", "node 21 needs node 21"),
        ("__rec=node,id=21,attr=8,data=a", "attribute 21 has no type"),
        ("\0\0\x1b", "expected `__rec=node`, `__rec=ctx` or `__rec=globals`, found `\\x00\\x00\\x1b`"),
    ] {
        // Enough records before it for the fast path to know their shape.
        let (count, faults) = outcome(&format!("{HEAD}{}{line}\n{GOOD}", GOOD.repeat(600)));
        assert_eq!((count, faults.len(), faults[0].0), (601, 1, 606), "{line}");
        assert!(faults[0].1.to_string().starts_with(message), "{line}: {}", faults[0].1);
    }
}

#[test]
fn a_cut_inside_any_line_is_found_and_keeps_the_whole_records() {
    let text = format!("{HEAD}{GOOD}{GOOD}{GLOBALS}");
    for end in 1..text.len() - 1 {
        let cut = &text[..end];
        let line = cut.matches('\n').count() as u64 + 1;
        let faults = if cut.ends_with('\n') { vec![] } else { vec![(line, Fault::Truncated)] };
        assert_eq!(outcome(cut), (cut.matches(GOOD).count(), faults), "{cut}");
    }
    assert_eq!(outcome(text.trim_end()), (2, vec![]));
}

#[test]
fn line_ends_marks_and_blank_lines_change_nothing() {
    let text = format!("{HEAD}{GOOD}{GLOBALS}");
    for variant in [text.replace('\n', "\r\n"), text.replace('\n', "\n \n\n"), format!("\u{feff}{text}")] {
        assert_eq!(
            read(variant.as_bytes()),
            (vec![record("main", 12)], DamageList::default()),
            "{variant:?}"
        );
    }
}

#[test]
fn a_node_may_come_before_its_parent_and_attribute() {
    let reversed: String = HEAD.lines().rev().flat_map(|line| [line, "\n"]).collect();
    assert_eq!(read((reversed + GOOD).as_bytes()), (vec![record("main", 12)], DamageList::default()));
    let cycle = "__rec=node,id=21,attr=13,data=a,parent=22\n__rec=node,id=22,attr=13,data=b,parent=21\n";
    let dangling = |id, missing| Fault::Dangling { id, missing };
    let faults = vec![(6, dangling(21, 22)), (7, dangling(22, 21)), (8, Fault::Undefined(22))];
    assert_eq!(outcome(&format!("{HEAD}{cycle}__rec=ctx,ref=22\n{GOOD}")), (1, faults));
}

#[test]
fn joined_files_keep_their_own_ids() {
    let first = format!("{HEAD}{}", GOOD.repeat(600));
    let (records, damage) = read((first.clone() + &first.replace("main", "other")).as_bytes());
    assert_eq!(records, [vec![record("main", 12); 600], vec![record("other", 12); 600]].concat());
    assert!(damage.is_empty());
}

#[test]
fn a_huge_id_costs_no_memory() {
    let huge = |text: &str| text.replace("=20", "=18446744073709551614");
    assert_eq!(outcome(&(huge(HEAD) + &huge(GOOD))), (1, vec![]));
}

#[test]
fn bytes_that_are_not_utf8_stay_apart() {
    let text = [HEAD.as_bytes(), b"__rec=node,id=20,attr=13,data=caf\xe9\n", GOOD.as_bytes()].concat();
    assert_eq!(read(&text[..]).0, [record("caf\\xe9", 12)]);
}

#[test]
fn other_files_are_named() {
    assert_eq!(outcome(" \n"), (0, vec![(0, Fault::Empty)]));
    assert_eq!(outcome("{\"data\": []}"), (0, vec![(0, Fault::NotCali("it looks like JSON"))]));
    let (_, faults) = outcome(&HEAD.replace('\n', "\r"));
    assert!(faults[0].1.to_string().contains("its lines end in CR alone"), "{faults:?}");
    let (_, endless) = read(std::io::repeat(0));
    assert!(matches!(endless.first()[0].fault, Fault::NotCali(_)));
}

#[test]
fn limits_refuse_what_is_past_them_and_no_more() {
    let line = |length: usize| {
        let start = "__rec=node,id=21,attr=13,data=";
        format!("{HEAD}{start}{}\n{GOOD}", "x".repeat(length - start.len()))
    };
    assert_eq!(outcome(&line(MAX_LINE_BYTES)), (1, vec![]));
    assert_eq!(outcome(&line(MAX_LINE_BYTES + 1)), (1, vec![(6, Fault::LineTooLong)]));

    let chain = |count: u64, parent: fn(u64) -> u64| {
        (21..21 + count).fold(HEAD.to_string(), |mut text, id| {
            writeln!(text, "__rec=node,id={id},attr=13,data=f,parent={}", parent(id)).unwrap();
            text
        }) + GOOD
    };
    let depth = u64::from(MAX_DEPTH);
    assert_eq!(outcome(&chain(depth, |id| id - 1)), (1, vec![(5 + depth, Fault::TooDeep(20 + depth))]));
    let wide = |paths: usize| format!("__rec=ctx,ref{}\n", format!("={}", 20 + 999).repeat(paths));
    assert_eq!(
        outcome(&(chain(999, |id| id - 1) + &wide(400) + &wide(401))),
        (2, vec![(1007, Fault::TooManyNodes)])
    );
    let (records, damage) = read(chain(MAX_WAITING as u64 + 5, |id| id + 1).as_bytes());
    assert_eq!((records.len(), damage.first().len(), damage.unlisted()), (1, 10, MAX_WAITING as u64 - 5));
}

#[test]
fn a_global_replaces_its_earlier_value() {
    let (mut profile, mut file) = (Profile::new(), Vec::new());
    let host = profile.attribute("host", ValueType::Str, Properties::DEFAULT);
    let size = profile.attribute("size", ValueType::UInt, Properties::AS_VALUE);
    for (attr, value) in [(host, "a".into()), (size, 1u64.into()), (host, "b".into()), (size, 2u64.into())] {
        profile.set_global(attr, value);
    }
    profile.write_cali(&mut file).unwrap();
    let mut copy = Profile::new();
    assert!(copy.read_cali(&file[..]).damage.is_empty());
    assert_eq!(pairs(&copy, copy.globals()), [("host".into(), "b".into()), ("size".into(), 2u64.into())]);
}

#[test]
fn a_file_without_globals_has_no_line_for_them_unless_it_would_be_empty() {
    let rewritten = |text: &str| {
        let (mut profile, mut file) = (Profile::new(), Vec::new());
        assert!(profile.read_cali(text.as_bytes()).damage.is_empty());
        profile.write_cali(&mut file).unwrap();
        String::from_utf8(file).unwrap()
    };
    assert!(rewritten(&format!("{HEAD}{GOOD}")).ends_with("data=12\n"));
    assert_eq!(rewritten("__rec=globals\n"), "__rec=globals\n");
}

fn config() -> ProptestConfig {
    let mut config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    config
}

fn text() -> impl Strategy<Value = String> {
    let awkward = select(",=\\\n\r\t\0 nr_\u{feff}計ع🙂".chars().collect::<Vec<_>>());
    prop::collection::vec(prop_oneof![2 => awkward, 1 => any::<char>()], 0..8).prop_map(String::from_iter)
}

fn value() -> impl Strategy<Value = Value> {
    prop_oneof![
        4 => text().prop_map(Value::from),
        1 => any::<i64>().prop_map(Value::Int),
        1 => any::<u64>().prop_map(Value::UInt),
        1 => any::<u64>().prop_map(Value::Addr),
        1 => any::<bool>().prop_map(Value::Bool),
        2 => prop::num::f64::ANY.prop_map(|x| Value::Double(if x.is_nan() { f64::NAN } else { x })),
    ]
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn what_is_written_is_read_back(
        names in prop::collection::vec((text(), text()), 1..5),
        rows in prop::collection::vec(prop::collection::vec((any::<Index>(), any::<bool>(), value()), 0..6), 0..8),
    ) {
        let (mut profile, mut file) = (Profile::new(), Vec::new());
        let attrs: Vec<_> = names.iter().map(|(name, alias)| {
            let attr = profile.attribute(name, ValueType::Str, Properties::NESTED);
            profile.set_alias(attr, alias);
            attr
        }).collect();
        for row in &rows {
            let (mut leaf, mut values) = (None, Vec::new());
            for (index, in_tree, value) in row {
                match in_tree {
                    true => leaf = Some(profile.child(leaf, *index.get(&attrs), value.clone())),
                    false => values.push((*index.get(&attrs), value.clone())),
                }
            }
            profile.push_record(leaf.as_slice(), &values);
        }
        profile.write_cali(&mut file).unwrap();

        let mut copy = Profile::new();
        let summary = copy.read_cali(&file[..]);
        prop_assert_eq!(summary.damage.first(), []);
        prop_assert_eq!(records(&copy), records(&profile));
        for attribute in summary.attributes.iter().map(|&attr| copy.attr(attr)) {
            let original = profile.attr(profile.find_attribute(&attribute.name).unwrap());
            prop_assert_eq!((attribute.alias(), attribute.properties), (original.alias(), original.properties));
        }
    }

    /// Large blocks take the fast path and see later definitions early; small ones do neither.
    #[test]
    fn a_fuzzed_file_reads_the_same_in_blocks_of_any_size(
        edits in prop::collection::vec((any::<Index>(), any::<bool>(), 0..4usize, select(vec![
            "0", "1", "3", "8", "9", "=", ",", "\\", "\n", "\r", " ", "-", "d", ",data=", ",attr=15", ",ref=20",
            ",parent=20", "99999999999999999999", "\n__rec=node,id=20,attr=13,data=again\n", "\u{feff}",
        ])), 0..40),
        block_bytes in 1..400usize,
        ahead in 1..50usize,
    ) {
        let lines = "__rec=ctx,ref=20,attr=15=13,data=1=a\\=b\n__rec=ctx,data=3,attr=15\n__rec=ctx,ref=20\n__rec=ctx\n";
        let mut text = format!("{HEAD}{}{GLOBALS}", format!("{GOOD}{lines}").repeat(110)).into_bytes();
        for (index, near_start, removed, piece) in edits.iter().filter(|edit| !edit.1 || edit.2 == 0) {
            let at = index.index(if *near_start { 400 } else { text.len() });
            text.splice(at..(at + removed).min(text.len()), piece.bytes());
        }
        // The first block is always large, so the file starts after it.
        let text = [HEAD.as_bytes(), &[b' '; 64 << 10], b"\n", &text[HEAD.len() * (ahead % 2)..]].concat();

        let (mut context, mut found) = (Context::new(), Vec::new());
        let mut decoder = Decoder::new(&mut context);
        let mut blocks: Vec<_> = Blocks::new(&text[..], block_bytes).map(|block| block.scan()).collect();
        for batch in blocks.chunks_mut(ahead) {
            batch.iter_mut().for_each(|block| decoder.define(&mut context, block));
            for block in batch {
                let outcome = decoder.records(block, |_, record| found.push(pairs(&context, record.as_record())));
                decoder.settle(outcome);
            }
        }
        prop_assert_eq!((found, decoder.finish().damage), read(&text[..]));
    }
}

#[test]
fn our_profile_cut_between_any_two_lines_is_truncated() {
    let mut profile = Profile::new();
    assert!(profile.read_cali(format!("{HEAD}{GOOD}{GOOD}").as_bytes()).damage.is_empty());
    let version = profile.attribute("calicore.version", ValueType::Str, Properties::GLOBAL);
    profile.set_global(version, "1".into());
    let mut file = Vec::new();
    profile.write_cali(&mut file).unwrap();
    let lines: Vec<_> = file.split_inclusive(|&byte| byte == b'\n').collect();
    assert!(read(&file[..]).1.is_empty());
    for kept in 2..lines.len() {
        let (_, damage) = read(&lines[..kept].concat()[..]);
        let found: Vec<_> = damage.first().iter().map(|damage| (damage.line, &damage.fault)).collect();
        assert_eq!(found, [(Some(kept as u64), &Fault::Unfinished)]);
    }
}

#[test]
fn one_name_with_two_units_is_a_fault_of_the_later_file() {
    let file = |unit: &str| {
        let mut profile = Profile::new();
        let time = profile.attribute("time", ValueType::Double, Properties::AS_VALUE);
        profile.set_unit(time, unit);
        profile.push_record(&[], &[(time, 1.0.into())]);
        let mut file = Vec::new();
        profile.write_cali(&mut file).unwrap();
        file
    };
    let mut merged = Profile::new();
    let faults = ["sec", "sec", "usec"].map(|unit| merged.read_cali(&file(unit)[..]).damage.first().len());
    assert_eq!((faults, merged.records().len()), ([0, 0, 1], 3));
}
