//! The table of functions, from made-up readings of groups that take turns.

use calicore_sampler::GroupSums;
use calicore_topdown::{Conditions, Level, Model, Plan};

use super::text::{Function, Functions};

/// Without a clock, so that the two groups are compared by their times.
const MODEL: &str = r#"
counters = 2
groups = [{ events = ["all", "kept"] }, { level = 2, events = ["loads"] }]
[events]
all = { name = "all", config = 1 }
kept = { name = "kept", config = 2 }
loads = { name = "loads", config = 3 }
[formulas]
retiring = "kept / all"
be_bound = "1 - retiring"
mem_bound = "loads / all"
"#;
const MS: u64 = 1_000_000;

fn plan(name: &str, is_hybrid: bool) -> Plan {
    Model::parse(MODEL, name)
        .unwrap()
        .plan(Level::Two, Conditions { is_hybrid, ..Conditions::default() })
        .unwrap()
}

/// Each sample stands for 1 ms of counting in `turns` ms, with `rates` events.
fn readings(samples: u64, turns: u64, rates: &[u64]) -> GroupSums {
    let totals = [turns * MS, MS].iter().chain(rates).map(|each| each * samples).collect();
    GroupSums { samples, totals }
}

fn lines(plans: &[Plan], functions: Vec<(&str, f64, Vec<Vec<GroupSums>>)>) -> Vec<String> {
    let functions = functions.into_iter().map(|(name, weight, readings)| Function {
        name: name.to_owned(),
        weight,
        readings,
    });
    let all = Functions {
        plans: plans.iter().collect(),
        functions: functions.collect(),
        seconds_per_weight: Some(1.0),
        period_ns: MS,
        name_width: 48,
        notes: Vec::new(),
    };
    let text = all.text();
    text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

#[test]
fn groups_are_compared_by_rate_and_shown_only_with_enough_samples() {
    let groups = |first, second| vec![vec![readings(first, 4, &[1000, 200]), readings(second, 4, &[600])]];
    let functions = vec![
        ("brief", 0.05, groups(19, 19)),
        ("hot", 0.7, groups(200, 100)),
        ("warm", 0.148, groups(20, 19)),
        ("(kernel)", 0.1, Vec::new()),
        ("cold", 0.002, groups(1, 0)),
    ];
    let lines = lines(&[plan("model", false)], functions);
    let expected = [
        "Function Time (sec) Time % Retiring BE bound Mem bound Coverage",
        "hot 0.700 70.0 20.0 80.0 60.0 12.5",
        "warm 0.148 14.8 20.0 80.0 - 23.8",
        "(kernel) 0.100 10.0 - - - -",
        "brief 0.050 5.0 - - - -",
        "",
    ];
    assert_eq!(lines[1..7], expected);
    assert!(
        lines[0].contains("estimates")
            && lines[7].starts_with("hot: BE bound 80 %, including Mem bound 60 %: "),
        "{lines:?}"
    );
    assert!(lines[9].contains("fewer than 20 samples"), "{lines:?}");
}

#[test]
fn each_kind_of_core_has_a_table_whose_coverage_is_of_the_functions_time() {
    let kind = |samples, kept| vec![readings(samples, 50, &[1000, kept]), readings(samples, 50, &[100])];
    let lines = lines(
        &[plan("large", true), plan("small", true)],
        vec![("hot", 1.0, vec![kind(400, 700), kind(100, 300)])],
    );
    let rows: Vec<_> = lines.iter().filter(|line| line.starts_with("hot ")).collect();
    assert_eq!(rows, ["hot 1.000 100.0 70.0 30.0 10.0 40.0", "hot 1.000 100.0 30.0 70.0 10.0 10.0"]);
    assert!(lines.iter().any(|line| line.starts_with("Hottest functions on small cores")), "{lines:?}");
}

#[test]
fn without_a_plan_the_times_remain_and_long_names_are_shortened() {
    let name = format!("a{}z", "é".repeat(99));
    let lines = lines(&[], vec![(&name, 2.0, Vec::new())]);
    let row = format!("a{0}~~{0}z 2.000 100.0", "é".repeat(22));
    assert_eq!(lines[1..], ["Function Time (sec) Time %", &row]);
}
