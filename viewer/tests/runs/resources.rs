use calicore_profile::Value;
use calicore_viewer::digest::{RESOURCES, ROOT};
use calicore_viewer::{Diff, Digest};

use crate::File;

/// The figures of the whole run and of `main/dump`.
fn figures(digest: &Digest, title: &str) -> [f64; 2] {
    let by_node = &digest.resources[RESOURCES.iter().position(|it| it.title == title).unwrap()];
    let dump = by_node.keys().find(|&&node| digest.tree.path(node) == ["main", "dump"]).unwrap();
    [by_node[&ROOT], by_node[dump]].map(|value| (value * 1e6).round() / 1e6)
}

fn file(names: &[&str], rows: &[(&str, &[f64])]) -> File {
    let mut file = File::default();
    for (path, values) in rows {
        let values: Vec<_> = names.iter().zip(*values).map(|(&name, &it)| (name, Value::from(it))).collect();
        file.record(path, "", &values);
    }
    file
}

#[test]
fn bytes_add_up_peaks_are_the_most_and_rates_divide_last() {
    let names = ["sum#ibw.bytes", "sr.sum#ibw.ns", "max#mhwm", "sum#alloc.count", "avg#avg#alloc.size"];
    let rank = |number: u64, rows| {
        file(&names, rows)
            .global("calicore.rank", number)
            .global("pid", number)
            .global("starttime.sec", 7_u64)
            .profile()
    };
    let first =
        rank(0, &[("main", &[1e6, 6e9, 5.0, 6.0, 10.0]), ("main/dump", &[1e6, 1e9, 2.0, 1.0, 100.0])]);
    let second = rank(1, &[("main/dump", &[8e6, 3e9, 3.0, 3.0, 20.0])]);
    // A process that two files describe counts once.
    let digest = Digest::of(&[first.clone(), second, first]);
    assert_eq!(figures(&digest, "Bytes written"), [10e6, 9e6]);
    assert_eq!(figures(&digest, "Write Mbit/s"), [8.0, 18.0]);
    assert_eq!(figures(&digest, "Mem HWM"), [5e6, 3e6]);
    assert_eq!(figures(&digest, "Avg Bytes/alloc"), [22.0, 40.0]);
}

#[test]
fn of_spots_columns_only_the_totals_count() {
    let names = [
        "avg#scale#t.gpu.c",
        "sum#iscale#t.gpu.c",
        "sum#scale#t.gpu.c",
        "sum#sum#t.omp.work",
        "sum#sum#t.omp.sync",
    ];
    let rows: [(_, &[_]); 2] = [("main", &[0.5, 5.0, 1.0, 6.0]), ("main/dump", &[2.0, 4.0, 4.0, 1.0, 3.0])];
    let digest = file(&names, &rows).digest();
    assert_eq!([figures(&digest, "GPU time"), figures(&digest, "Work %")], [[5.0, 4.0], [70.0, 25.0]]);
}

#[test]
fn a_services_own_records_count_by_their_kind() {
    let mut file = File::default();
    for (kind, name, amount) in [("omp.work", "loop", 3e9), ("omp.sync", "barrier", 1e9), ("other", "", 5e9)]
    {
        file.record("main/dump", "", &[(kind, name.into()), ("sum#time.duration.ns", amount.into())]);
    }
    for (kind, bytes) in [("HtoD", 8_u64), ("DtoH", 2), ("PtoP", 500)] {
        file.record(
            "main/dump",
            "",
            &[("cupti.memcpy.kind", kind.into()), ("cupti.memcpy.bytes", bytes.into())],
        );
    }
    let titles = ["Time (work)", "Time (barrier)", "Copy CPU->GPU", "Copy GPU->CPU"];
    assert_eq!(titles.map(|title| figures(&file.digest(), title)[0]), [3.0, 1.0, 8.0, 2.0]);
}

#[test]
fn runs_without_times_are_compared_by_their_resources_but_pass_no_gate() {
    let runs = |all: [f64; 2]| all.map(|bytes| file(&["sum#ibr.bytes"], &[("", &[bytes])]).digest());
    let diff = Diff::of([("a", &runs([999.0, 1001.0])), ("b", &runs([2999.0, 3001.0]))]).unwrap();
    let text = String::from_utf8(diff.text(0.5)).unwrap();
    // Student's 9.925 for two degrees of freedom, times the standard error of 1.414.
    assert!(text.contains("\nBytes read       1,000  3,000  +2,000    +200.0     14\n"), "{text}");
    assert!(!diff.is_comparable && !text.contains("Region, total"), "{text}");
}
