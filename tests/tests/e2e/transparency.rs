//! The program behaves as it does unprofiled.

use std::os::unix::process::ExitStatusExt;

use calicore_tests::{Scene, perf_is_allowed};

use crate::{assert_about, perf_layouts, sources};

fn scene() -> Scene {
    let scene = Scene::new();
    scene.build("host", "");
    scene
}

#[test]
fn no_sleep_or_poll_is_interrupted() {
    for source in sources() {
        let (profile, outcome) = scene().launch(&format!("sample.frequency=2000,{source}"), "./host sleeps");
        assert_eq!(outcome.number("interrupted"), 0.0, "{source}");
        assert!(profile.samples(|_| true) > 25.0);
    }
}

#[test]
fn the_programs_own_sigprof_timer_keeps_its_rate() {
    for source in sources() {
        let (profile, outcome) = scene().launch(&format!("callpath,{source}"), "./host own-timer");
        // 50 a second, over one second.
        assert!((47.0..=51.0).contains(&outcome.number("ticks")), "{source}: {outcome:?}");
        assert!(profile.seconds(|record| record.function() == "burn") > 0.4);
    }
}

#[test]
fn fork_system_and_wait_behave_and_a_child_starts_empty() {
    for source in sources() {
        let scene = scene();
        let (parent, outcome) = scene.launch(&format!("callpath,{source}"), "./host children");
        let name = format!("run.{}.cali", outcome.number("child"));
        assert_eq!(scene.files("run"), [&name, "run.cali"]);
        for (profile, own, other) in
            [(parent, "/in_parent/", "/in_child/"), (scene.load(&name), "/in_child/", "/in_parent/")]
        {
            assert_about(profile.seconds(|record| record.stack().contains(own)), 0.2, source);
            assert_eq!(profile.samples(|record| record.stack().contains(other)), 0.0);
        }
    }
}

#[test]
fn errno_affinity_descriptors_and_signals_are_untouched() {
    let scene = scene();
    for layout in perf_layouts() {
        for setting in ["", "trap '' PIPE HUP; exec taskset 1"] {
            let plain = scene.shell(&format!("{setting} ./host state")).success();
            let profiled =
                scene.shell(&format!("{setting} calicore run -P sample-profile,{layout} -- ./host state"));
            assert_eq!(profiled.success().stdout, plain.stdout);
        }
    }
}

#[test]
fn the_exit_status_is_the_programs() {
    let scene = scene();
    let outcome = scene.shell("exec calicore run -- ./host worker-exits");
    assert_eq!(outcome.status.code(), Some(5));
    assert!(outcome.stderr.contains("> exit_from_here"), "{outcome:?}");
    assert_eq!(
        scene.shell("exec calicore run -- sh -c 'kill -TERM $$'").status.signal(),
        Some(libc::SIGTERM)
    );
    // The reader of the report is gone before it is written.
    let piped = scene.shell("(calicore run -- ./host burn 0.3 2>&1; echo $? >status) | true; cat status");
    assert_eq!(piped.stdout, "0\n");
}

#[test]
fn a_program_may_close_every_descriptor_and_change_its_folder() {
    for source in sources() {
        assert_about(scene().launch(source, "./host closes-everything").0.seconds(|_| true), 0.4, source);
    }
}

#[test]
fn that_holds_on_older_kernels_and_in_containers_too() {
    if perf_is_allowed() {
        let scene = scene();
        scene.build("restrict", "");
        for denied in ["close_range", "close_range,unshare"] {
            scene
                .shell(&format!(
                    "./restrict {denied} calicore run -P sample-profile,callpath -- ./host closes-everything"
                ))
                .success();
            assert_about(scene.load("sample_profile.cali").seconds(|_| true), 0.4, denied);
        }
    }
}

#[test]
fn the_report_stays_out_of_a_file_that_took_the_place_of_stderr() {
    let scene = scene();
    let outcome = scene.shell("calicore run -- ./host reuses-stderr").success();
    assert_eq!(scene.read("data"), "results");
    assert!(outcome.stderr.contains("Hottest functions"), "{outcome:?}");
}

#[test]
fn a_program_whose_main_thread_leaves_first_still_ends_and_prints() {
    for source in sources() {
        let (profile, outcome) = scene().launch(source, "./host main-leaves");
        assert_eq!(outcome.stdout, "last words\n");
        assert_about(profile.seconds(|record| record.function() == "burn"), 0.3, source);
    }
}

#[test]
fn without_a_config_the_library_does_nothing() {
    let scene = Scene::new();
    scene.build("annotated", "");
    let outcome = scene.shell("./annotated macros").success();
    assert_eq!((outcome.stderr.as_str(), scene.files("")), ("", vec!["annotated".to_owned()]));
}

#[test]
fn the_reports_of_daemons_and_descendants_stay_out_of_their_files_too() {
    let scene = scene();
    for command in ["./host daemon", "sh -c './host reuses-stderr; true'"] {
        let outcome = scene.shell(&format!("rm -f data; calicore run -- {command} 2>log; cat log")).success();
        assert_eq!(scene.read("data"), "results");
        assert!(outcome.stdout.contains("host (pid ") && outcome.stdout.contains("> burn"), "{outcome:?}");
    }
    let piped = scene.shell("calicore run -- sh -c './host reuses-stderr; true'").success();
    assert!(piped.stderr.contains("> burn"), "{piped:?}");
    // Here nothing leads back to the user.
    scene.shell("calicore run -- sh -c 'exec 2>&-; ./host reuses-stderr; true'").success();
    assert_eq!(scene.read("data"), "results");
    assert!(scene.read(&scene.files("calicore.")[0]).contains("> burn"));
}

#[test]
fn a_parent_that_captures_its_childs_output_does_not_get_our_report() {
    let script = "sh -c 'text=$(./host burn 0.1 2>&1); echo length ${#text}; echo after >&2'";
    let outcome = scene().shell(&format!("calicore run -- {script} 2>log; cat log")).success();
    assert_eq!(outcome.number("length"), 0.0);
    assert!(outcome.stdout.contains("\nhost (pid ") && outcome.stdout.ends_with("\nafter\n"), "{outcome:?}");
}

#[test]
fn a_signal_handler_may_call_exit_while_malloc_holds_its_lock() {
    let scene = scene();
    for _ in 0..8 {
        let outcome = scene.shell("timeout -s KILL 60 calicore run -- ./host handler-exits").success();
        assert!(outcome.stderr.starts_with("host: "), "{outcome:?}");
    }
}

#[test]
fn a_limit_on_address_space_costs_at_most_the_profile() {
    let scene = scene();
    // The loader needs up to 17 MiB. A stack of ours has 8, so the steps of 1 leave every remainder beside one.
    for mib in (18..26).chain((26..=110).step_by(12)) {
        let outcome = scene
            .shell(&format!(
                "calicore run -- prlimit --as={} ./host burn 0.02 2>log && cat log >&2",
                mib << 20
            ))
            .success();
        assert!(
            outcome.stderr.contains(" of ") || outcome.stderr.contains("ulimit -v"),
            "{mib} MiB: {outcome:?}"
        );
    }
}

#[test]
fn forked_children_can_be_left_alone() {
    let scene = scene();
    let (parent, _) = scene.launch("callpath,sample.forks=false", "./host children");
    assert_eq!(scene.files("run"), ["run.cali"]);
    assert_about(parent.seconds(|record| record.function() == "burn"), 0.2, &parent);
}
