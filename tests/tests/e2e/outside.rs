//! What options measure outside all regions, in reports and in comparisons.

use calicore_tests::{Mpi, Scene};

use crate::cuda::cell;
use crate::openmp::scene_with_llvm;

const OUTSIDE: &str = "(no region)";

#[test]
fn bytes_and_blocks_have_a_row_and_are_compared() {
    let scene = Scene::new();
    scene.compile("cc", "outside.c", "-o outside");
    let config = "runtime-report(output=report,io.bytes,alloc.stats),runtime-report(output=plain),\
                  runtime-profile(output=a,io.bytes,mem.highwatermark)";
    assert_eq!(scene.shell(&format!("CALI_CONFIG='{config}' ./outside")).success().stderr, "");
    let report = scene.read("report");
    let row =
        |path| ["Bytes written", "Mem HWM", "Alloc count", "Time % (I)"].map(|it| cell(&report, path, it));
    assert_eq!(row(OUTSIDE), [Some(700_000.0), Some(9e7), Some(1.0), None], "{report}");
    assert_eq!(row("main"), [5.0, 100.0, 1.0, 100.0].map(Some), "{report}");
    assert!(!scene.read("plain").contains(OUTSIDE));

    let script = "CALI_CONFIG='spot(output=b.cali,io.bytes,alloc.stats)' ./outside 3 \
                  && calicore diff a.cali b.cali --threshold 0";
    let diff = scene.shell(script).success().stdout;
    let rows =
        diff.lines().skip_while(|line| !line.starts_with("Resource")).take_while(|line| !line.is_empty());
    let rows: Vec<_> = rows.skip(1).map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    let expected = [
        "Bytes written 700,035 700,095 +60 +0.0",
        "main 35 95 +60 +171.4",
        "dump 30 90 +60 +200.0",
        "(no region) 700,000 700,000 +0 +0.0",
        "Mem HWM 90,000,000 90,000,000 +0 +0.0",
        "main 1,000 3,000 +2,000 +200.0",
        "dump 1,000 3,000 +2,000 +200.0",
        "(no region) 90,000,000 90,000,000 +0 +0.0",
    ];
    assert_eq!(rows, expected, "{diff}");
    assert!(diff.contains("not compared: Alloc tMax (90,000,000 in B), Alloc count (3 in B)"), "{diff}");
}

#[test]
fn ranks_and_teams_have_a_row() {
    let Some(scene) = scene_with_llvm().filter(|_| Mpi::Mpich.is_installed()) else { return };
    scene.compile(&Mpi::Mpich.command("mpicc"), "outside.c", "-cc=clang -fopenmp -DWITH_MPI -o outside");
    let options = "io.bytes.written,alloc.stats,openmp.times";
    let config = format!(
        "runtime-report(output=times,{options}),openmp-report(output=teams,{options}),\
         runtime-report(output=own%mpi.rank%,{options})"
    );
    let outcome = scene.shell(&format!("CALI_CONFIG='{config}' {} ./outside", Mpi::Mpich.run(2))).success();
    assert_eq!(outcome.messages(), [""; 0]);
    let own = |column| ["own0", "own1"].map(|name| cell(&scene.read(name), OUTSIDE, column).unwrap());
    let (written, work) = (own("Bytes written"), own("Time (work)"));
    // MPI writes too.
    assert!(written[0] >= 700_000.0 && written[1] >= 1_400_000.0 && work.iter().all(|&it| it >= 0.0099));
    for report in ["times", "teams"].map(|name| scene.read(name)) {
        let outside = |column| cell(&report, OUTSIDE, column).unwrap();
        assert!(outside("Total written") >= 2.1e6 && outside("Time (work) (total)") >= 0.0199, "{report}");
        assert_eq!((outside("Max Bytes/alloc"), report.matches(OUTSIDE).count()), (1.8e8, 1), "{report}");
    }
    assert_eq!(cell(&scene.read("times"), "main", "Time %"), Some(100.0));
}
