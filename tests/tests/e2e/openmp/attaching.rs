//! When calicore becomes the runtime's tool, and what it says when it does not.

use calicore_tests::Outcome;

use super::{assert_lopsided, cell, run, scene_with_llvm};

#[track_caller]
fn assert_says_once(outcome: &Outcome, cause: &str) {
    let is_about_it = |message: &&str| message.contains("OpenMP") || message.contains("no annotations");
    let said: Vec<_> = outcome.messages().into_iter().filter(is_about_it).collect();
    assert!(said.len() == 1 && said[0].contains(cause) && !outcome.stderr.contains("Work %"), "{outcome:?}");
}

#[test]
fn an_unmodified_program_is_measured_unless_the_runtime_has_no_room() {
    let Some(scene) = scene_with_llvm() else { return };
    scene.compile("clang", "openmp/plain.c", "-fopenmp -o plain");
    scene.compile("clang", "openmp/tool.c", "-shared -fPIC -o tool.so");
    let launch = |variables: &str, config: &str| {
        run(&scene, &format!("{variables} calicore run -P {config} -- ./plain"))
    };

    let outcome = launch("", "openmp-report");
    assert_eq!(outcome.messages(), [""; 0]);
    assert_lopsided(&outcome.stderr, "(no region)", 2.0, 0.020, outcome.number("length"));
    // Linked and without annotations, it starts at its first team.
    let library = format!("{}/lib/libcaliper.so", calicore_tests::prefix().display());
    let outcome =
        run(&scene, &format!("LD_PRELOAD={library} CALI_CONFIG=openmp-report,show_regions=false ./plain"));
    assert_lopsided(&outcome.stderr, "", 2.0, 0.020, outcome.number("length"));

    assert_says_once(&launch("OMP_TOOL=disabled", "openmp-report"), "OMP_TOOL=\"disabled\"");
    assert_says_once(&launch("CALI_USE_OMPT=0", "openmp-report"), "CALI_USE_OMPT");
    let outcome = run(&scene, &format!("OMP_TOOL_VERBOSE_INIT=stdout LD_PRELOAD={library} ./plain"));
    assert!(outcome.stdout.contains("No OMP tool loaded") && outcome.stderr.is_empty(), "{outcome:?}");

    let [after, before] = [format!("{library}:./tool.so"), format!("./tool.so:{library}")];
    let others = [format!("{library} OMP_TOOL_LIBRARIES={library}:./absent.so:./tool.so"), after, before];
    for other in others {
        let outcome = run(&scene, &format!("LD_PRELOAD={other} ./plain"));
        assert!(outcome.stdout.contains("the other tool runs") && outcome.stderr.is_empty(), "{outcome:?}");
        let outcome = run(&scene, &format!("CALICORE_RUN_CONFIG=openmp-report LD_PRELOAD={other} ./plain"));
        assert!(outcome.stdout.contains("the other tool runs"), "{outcome:?}");
        assert_says_once(&outcome, "room for one tool");
    }
}

#[test]
fn a_manager_that_starts_late_needs_the_variable() {
    let Some(scene) = scene_with_llvm() else { return };
    scene.compile("clang", "openmp/late.c", "-fopenmp -o late");
    let outcome = run(&scene, "CALI_USE_OMPT=1 ./late");
    assert_eq!(outcome.messages(), [""; 0]);
    let [report, child] = &scene.files("report").iter().map(|name| scene.read(name)).collect::<Vec<_>>()[..]
    else {
        panic!("{:?}", scene.files(""))
    };
    for (report, name) in [(report, "first"), (report, "second"), (child, "child")] {
        assert_lopsided(report, name, 2.0, 0.010, outcome.number(&format!("{name}.length")));
    }
    assert!(
        !report.contains("unseen") && !report.contains("no region") && !child.contains("first"),
        "{report}{child}"
    );

    let outcome = run(&scene, "./late");
    assert_says_once(&outcome, "started before");
    assert!(outcome.stderr.contains("help: set CALI_USE_OMPT=1"), "{outcome:?}");
    let report = scene.read("report");
    assert!(
        cell(&report, "first", "Time (thread)") >= Some(0.0099) && !report.contains("Work %"),
        "{report}"
    );
}
