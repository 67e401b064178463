//! Call paths are exact, without frame pointers, from every source.

use calicore_tests::{Profile, Scene, has_program};

use crate::{assert_about, perf_layouts, sources};

fn profile(options: &str, case: &str) -> Profile {
    let scene = Scene::new();
    scene.build("paths", "-ldl");
    scene.launch(&format!("callpath,source.location,{options}"), &format!("./paths {case}")).0
}

/// The call paths of `function` from `main` on. Each must have reached the program's entry.
#[track_caller]
fn from_main<'a>(profile: &'a Profile, function: &str) -> Vec<&'a str> {
    let cut = |stack: &'a str| {
        assert!(stack.starts_with("_start/"), "{stack}");
        &stack[stack.find("/main/").unwrap() + 1..]
    };
    profile.stacks_of(function).into_iter().map(cut).collect()
}

#[test]
fn recursion() {
    for source in sources() {
        let profile = profile(source, "recursion");
        assert_eq!(from_main(&profile, "burn"), [format!("main/{}burn", "recurse/".repeat(40))], "{source}");
        assert_about(profile.seconds(|record| record.function() == "burn"), 0.25, source);
    }
}

#[test]
fn inlined_frames_and_source_lines() {
    let source_text = include_str!("../../programs/work.h");
    let first = 1 + source_text.lines().position(|line| line.contains("void burn(")).unwrap();
    for source in sources() {
        let profile = profile(source, "inlining");
        assert_eq!(
            from_main(&profile, "burn"),
            ["main/with_inlining/inlined_outer/inlined_inner/burn"],
            "{source}"
        );
        for record in profile.records.iter().filter(|record| record.function() == "burn") {
            let (file, line) = record.text("sourceloc#cali.sampler.pc").rsplit_once(':').unwrap();
            assert!(
                file.ends_with("programs/work.h") && (first..first + 5).contains(&line.parse().unwrap()),
                "{record:?}"
            );
            assert!(record.text("module#cali.sampler.pc").ends_with("/paths"));
        }
    }
}

#[test]
fn realigned_frames_at_every_instruction() {
    for source in sources() {
        assert_eq!(
            from_main(&profile(source, "realigned"), "burn"),
            ["main/realigned/realigned/realigned/burn"],
            "{source}"
        );
        let profile = profile(&format!("{source},sample.frequency=2000,sample.stack=2048"), "epilogues");
        assert_eq!(from_main(&profile, "realigned"), ["main/realigned_briefly/realigned"], "{source}");
    }
}

#[test]
fn unloaded_and_deleted_plugins_keep_their_names() {
    for source in sources() {
        let scene = Scene::new();
        scene.build("paths", "-ldl");
        scene.compile("cc", "plugin.c", "-shared -fPIC -DNAME=alpha -DBYTES=1000 -o first.so");
        scene.compile("cc", "plugin.c", "-shared -fPIC -DNAME=omega -DBYTES=3000 -o second.so");
        let (profile, _) = scene.launch(&format!("callpath,{source}"), "./paths plugins");
        assert_eq!(
            from_main(&profile, "burn"),
            ["main/plugin/enter/alpha/burn", "main/plugin/enter/omega/burn"],
            "{source}"
        );
        for (name, file) in [("alpha", "/first.so"), ("omega", "/second.so")] {
            let in_file =
                |record: &calicore_tests::Record| record.text("module#cali.sampler.pc").ends_with(file);
            assert_about(
                profile.seconds(|record| record.stack().contains(name) && in_file(record)),
                0.25,
                source,
            );
        }
    }
}

#[test]
fn a_1_mib_frame_truncates_perf_stacks_and_not_the_timers() {
    for layout in perf_layouts() {
        let profile = profile(layout, "huge");
        assert_eq!(profile.stacks_of("burn"), ["(truncated)/huge_frame/recurse/burn"]);
        assert!(
            profile.globals.number("calicore.samples.too_deep")
                >= profile.samples(|record| record.function() == "burn")
        );
    }
    assert_eq!(from_main(&profile("sample.source=timer", "huge"), "burn"), ["main/huge_frame/recurse/burn"]);
}

#[test]
fn sample_stack_sets_how_far_a_stack_reaches() {
    for layout in perf_layouts() {
        let profile = profile(&format!("{layout},sample.stack=256"), "recursion");
        let [stack] = profile.stacks_of("burn")[..] else { panic!("{profile:?}") };
        // Each frame of `recurse` has 16 bytes.
        assert!(
            stack.starts_with("(truncated)/recurse/")
                && (10..=16).contains(&stack.matches("recurse").count()),
            "{stack}"
        );
        assert_eq!(
            from_main(&self::profile(&format!("{layout},sample.stack=65536"), "recursion"), "burn").len(),
            1
        );
    }
}

#[test]
fn through_a_signal_handler_and_on_a_thread() {
    for source in sources() {
        let in_handler = profile(source, "signal");
        let [stack] = from_main(&in_handler, "burn")[..] else { panic!("{in_handler:?}") };
        assert!(stack.contains("raise/") && stack.ends_with("/handler/recurse/burn"), "{stack}");
        let on_thread = profile(source, "thread");
        let [stack] = on_thread.stacks_of("burn")[..] else { panic!("{on_thread:?}") };
        assert!(
            !stack.contains("(truncated)") && stack.ends_with("/on_a_thread/recurse/recurse/burn"),
            "{stack}"
        );
    }
}

#[test]
fn the_vdso_has_names_and_callers() {
    for source in sources() {
        let profile = profile(source, "vdso");
        let in_vdso: Vec<_> = profile
            .records
            .iter()
            .filter(|record| record.text("module#cali.sampler.pc") == "[vdso]")
            .collect();
        assert!(in_vdso.iter().all(|record| record.stack().contains("/main/read_the_clock/")), "{in_vdso:?}");
        assert!(in_vdso.iter().any(|record| record.function().contains("clock_gettime")), "{in_vdso:?}");
    }
}

#[test]
fn generated_code_is_unknown_and_truncated() {
    for source in sources() {
        let profile = profile(source, "generated");
        assert_eq!(profile.stacks_of("(unknown)"), ["(truncated)/(unknown)"]);
        assert_about(profile.seconds(|record| record.function() == "(unknown)"), 0.25, source);
    }
}

#[test]
fn programs_that_are_not_pie_or_are_stripped() {
    let scene = Scene::new();
    scene.build("paths", "-ldl -no-pie");
    assert_eq!(
        from_main(&scene.launch("callpath", "./paths realigned").0, "burn"),
        ["main/realigned/realigned/realigned/burn"]
    );

    let symbols = scene.shell("nm paths && strip paths -o bare").success().stdout;
    let name = |symbol: &str| {
        let line = symbols.lines().find(|line| line.ends_with(&format!(" {symbol}"))).unwrap();
        format!("bare+0x{}", line[..16].trim_start_matches('0'))
    };
    let profile = scene.launch("callpath", "./bare inlining").0;
    let [stack] = profile.stacks_of(&name("burn"))[..] else { panic!("{profile:?}") };
    assert!(
        stack.starts_with("_start/")
            && stack.ends_with(&["main", "with_inlining", "burn"].map(name).join("/")),
        "{stack}"
    );
}

#[test]
fn cxx_and_fortran_names() {
    let scene = Scene::new();
    if has_program("c++") {
        scene.compile("c++", "languages.cc", "-o solver");
        let (profile, function) =
            (scene.record("callpath", "./solver").0, "mesh::Solver<double>::relax(int)");
        assert_eq!(from_main(&profile, function), [format!("main/{function}")]);
        assert_about(profile.seconds(|record| record.path() == "solve"), 0.25, &profile);
    }
    if has_program("gfortran") {
        scene.compile("gfortran", "languages.f90", "-fno-inline -o plate");
        assert_eq!(
            from_main(&scene.launch("callpath", "./plate").0, "heat::relax"),
            ["main/plate/heat::relax"]
        );
    }
}
