//! `cali-query` against what is not ours: files that Caliper wrote, and Hatchet.
//!
//! The files are not part of the repository. They are looked for in `CALICORE_SAMPLES`, or else in
//! `../shared/caliper-files`. Hatchet is looked for in `CALICORE_PYTHON`, or else in `python3`.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

const PROGRAM: &str = env!("CARGO_BIN_EXE_cali-query");
const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

const VIEWS: [&[&str]; 6] = [
    &["-e"],
    &["-t"],
    &["-T"],
    &["-j"],
    &["-G", "-t"],
    &["-q", "SELECT *, count() GROUP BY path FORMAT json-split"],
];

/// Each file, its records, and the CRC-32 of what Caliper 2.15 prints for all `VIEWS` in turn.
const SAMPLES: [(&str, usize, u32); 6] = [
    ("v2.10-loop-timeseries.cali", 22, 0x5a75ae73),
    ("v2.10-spot-ordered-mpi.cali", 27, 0x741c81bf),
    ("v2.11-topdown-derived.cali", 75, 0xba195443),
    ("v2.2-lulesh-aggregate.cali", 20, 0x00d40744),
    ("v2.7-cuda-sw4-summary.cali", 394, 0x0c1213ee),
    ("v2.8-region-mpi-8.cali", 413, 0x260af0d4),
];

fn sample(name: &str) -> Option<PathBuf> {
    let default = Path::new(REPOSITORY).join("../shared/caliper-files");
    let path = env::var_os("CALICORE_SAMPLES").map_or(default, PathBuf::from).join(name);
    if !path.exists() {
        eprintln!("SKIPPED {name}: it is not in CALICORE_SAMPLES");
    }
    path.exists().then_some(path)
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn calipers_files_print_as_they_do_in_caliper() {
    for (name, records, checksum) in SAMPLES {
        let Some(path) = sample(name) else { continue };
        let views = VIEWS.map(|flags| output(Command::new(PROGRAM).args(flags).arg(&path)));
        let mut crc = flate2::Crc::new();
        crc.update(views.concat().as_bytes());
        assert_eq!((views[0].lines().count(), crc.sum()), (records, checksum), "{name}");
    }
}

#[test]
fn the_trace_of_2016_gives_its_45_records() {
    let Some(path) = sample("v1.5-trace.cali") else { return };
    assert_eq!(output(Command::new(PROGRAM).arg("-e").arg(path)).lines().count(), 45);
}

#[test]
fn hatchet_reads_a_profile_through_cali_query() {
    let python = || Command::new(env::var_os("CALICORE_PYTHON").unwrap_or("python3".into()));
    if !python().args(["-c", "import hatchet"]).output().is_ok_and(|output| output.status.success()) {
        return eprintln!(
            "SKIPPED hatchet_reads_a_profile_through_cali_query: llnl-hatchet is not installed"
        );
    }
    let script = "
import sys, hatchet
query = 'SELECT *, inclusive_sum(t) AS time GROUP BY path FORMAT json-split'
frame = hatchet.GraphFrame.from_caliper(sys.argv[1], query, node_ordering=False)
print(frame.metadata['machine'], *(f'{name}={time}' for name, time in frame.dataframe[['name', 'time']].values))
";
    let folder = Path::new(PROGRAM).parent().unwrap().display();
    let path = format!("{folder}:{}", env::var("PATH").unwrap_or_default());
    let profile = format!("{REPOSITORY}/query/tests/common/run.cali");
    let printed = output(python().args(["-c", script, &profile]).env("PATH", path));
    assert_eq!(printed, "tiny main=19.0 a=10.0 c=4.0 b=8.0 c=8.0\n");
}
