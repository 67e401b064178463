use calicore_profile::Profile;
use calicore_topdown::Metric;
use calicore_viewer::digest::{ROOT, Unit};
use calicore_viewer::{Diff, Digest};

use crate::File;

fn total(digest: &Digest, path: &str) -> f64 {
    let node = (0..digest.tree.nodes.len() as u32).find(|&node| digest.tree.path(node).join("/") == path);
    digest.tree.accumulate(digest.own())[node.unwrap_or_else(|| panic!("no {path}")) as usize].value
}

#[test]
fn start_up_frames_are_trimmed_and_recursion_counts_once() {
    let digest = File::default()
        .samples("solve", "_start/__libc_start_main/main/fib/fib/fib", 200)
        .samples("solve", "_start/main/clone", 100)
        .samples("", "(truncated)/fib", 400)
        .record("solve", "", &[("count", 0_u64.into()), ("time.waiting", 4.0.into())])
        .digest();
    assert_eq!(total(&digest, "solve/main"), 1.5);
    assert_eq!(total(&digest, "solve/main/clone"), 0.5);
    assert_eq!(total(&digest, "(no region)/(truncated)/fib"), 2.0);
    assert_eq!((digest.total().samples, digest.total().waiting), (700.0, 4.0));
    let functions = digest.functions();
    let functions: Vec<_> =
        functions.iter().map(|it| (digest.tree.text(it.name), it.own.value, it.total.value)).collect();
    assert_eq!(
        functions,
        [("fib", 3.0, 3.0), ("clone", 0.5, 0.5), ("(truncated)", 0.0, 2.0), ("main", 0.0, 1.5)]
    );
}

#[test]
fn processes_add_up_and_channels_do_not() {
    let of = |file: &mut File, channel: &str, rank: u64| {
        file.global("cali.channel", channel)
            .global("starttime.sec", 100_u64)
            .global("calicore.rank", rank)
            .profile()
    };
    let timed = |channel, rank| of(File::default().time("main", 3.0), channel, rank);
    let mut files = vec![timed("runtime-profile", 0), timed("event-trace", 0), timed("runtime-profile", 1)];
    let digest = Digest::of(&files);
    assert_eq!((digest.unit, digest.total().value, digest.ranks), (Unit::TimedSeconds, 6.0, Some(2)));

    files.push(of(File::default().samples("main", "work", 200), "sample-profile", 0));
    let digest = Digest::of(&files);
    assert_eq!((digest.unit, digest.total().value, digest.timed.len()), (Unit::SampledSeconds, 1.0, 2));
    assert!(!digest.mixes_runs && Digest::of(&[timed("spot", 1), timed("spot", 1)]).mixes_runs);
}

#[test]
fn top_down_is_weighted_up_the_tree_and_the_category_that_moved_is_named() {
    let run = |memory: f64| {
        let mut file = File::default();
        for (path, slots, memory) in [("main", 1.0, 10.0), ("main/solve", 3.0, memory)] {
            let values = [
                ("time.duration", 1.0),
                ("topdown.slots", slots),
                ("topdown.retiring", 90.0 - memory),
                ("topdown.be_bound", 10.0 + memory),
                ("topdown.core_bound", 10.0),
                ("topdown.mem_bound", memory),
            ];
            file.record(path, "", &values.map(|(name, value)| (name, value.into())));
        }
        [file.digest()]
    };
    let (a, b) = (run(10.0), run(50.0));
    assert_eq!(b[0].region_topdown[&ROOT].get(Metric::MemBound), Some(40.0));
    let diff = Diff::of([("a", &a), ("b", &b)]).unwrap();
    let text = String::from_utf8(diff.text(0.5)).unwrap();
    assert!(
        text.lines().any(|line| line.contains(" solve ") && line.ends_with("Mem bound 10.0 to 50.0")),
        "{text}"
    );
}

#[test]
fn a_hundred_thousand_stacks_and_one_that_deep_are_digested() {
    let mut file = File::default();
    for stack in 0..100_000 {
        file.samples("main", &format!("f{}/g{}", stack / 300, stack % 300), 1);
    }
    let digest = file.samples("main", "deep/".repeat(100_000).trim_end_matches('/'), 1).digest();
    assert_eq!((digest.rows.len(), digest.total().samples), (100_001, 100_001.0));
    assert_eq!(digest.functions().len(), 334 + 300 + 1);
}

#[test]
fn calipers_files_have_the_times_that_they_state() {
    let default = concat!(env!("CARGO_MANIFEST_DIR"), "/../../shared/caliper-files");
    let folder = std::env::var_os("CALICORE_SAMPLES").unwrap_or(default.into());
    if !std::path::Path::new(&folder).exists() {
        return eprintln!(
            "SKIPPED calipers_files_have_the_times_that_they_state: CALICORE_SAMPLES has no files"
        );
    }
    let digest = |name: &str| {
        let mut profile = Profile::new();
        let file = std::fs::File::open(std::path::Path::new(&folder).join(format!("{name}.cali"))).unwrap();
        assert!(profile.read_cali(file).damage.is_empty());
        Digest::of(&[profile])
    };
    for (name, path, seconds) in [
        ("v1.5-trace", "init", 1813e-6),
        ("v2.7-cuda-sw4-summary", "main", 271.493903),
        ("v2.10-spot-ordered-mpi", "main", 1.264876),
        ("v2.11-topdown-derived", "RAJAPerf", 1943.823685),
    ] {
        let found = total(&digest(name), path);
        assert!((found - seconds).abs() < 1e-5 * seconds.min(10.0), "{name}: {found}");
    }
    assert_eq!(digest("v2.8-region-mpi-8").ranks, Some(8));
    let topdown = digest("v2.11-topdown-derived");
    let daxpy = topdown
        .region_topdown
        .iter()
        .find(|(node, _)| topdown.tree.path(**node).ends_with(&["Basic_DAXPY_ATOMIC"]));
    assert!((daxpy.unwrap().1.get(Metric::BeBound).unwrap() - 90.916).abs() < 1e-3);
}
