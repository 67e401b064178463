//! `calicore run`: which process writes which output.

use calicore_tests::{Outcome, Scene, checkout, has_program, prefix};

use crate::assert_about;

fn scene() -> Scene {
    let scene = Scene::new();
    scene.build("host", "");
    scene
}

fn seconds(scene: &Scene, file: &str) -> f64 {
    scene.load(file).seconds(|_| true)
}

#[test]
fn through_env_the_program_owns_the_name_and_replaces_an_earlier_file() {
    let scene = scene();
    for burnt in [0.4, 0.1] {
        let (profile, outcome) = scene.launch("", &format!("env A=1 ./host burn {burnt}"));
        assert_about(profile.seconds(|_| true), burnt, &outcome);
        assert_eq!(
            (scene.files(""), outcome.stderr),
            (vec!["host".to_owned(), "run.cali".to_owned()], String::new())
        );
    }
}

#[test]
fn through_a_script_each_process_gets_its_own_output_and_helpers_stay_silent() {
    for shell in ["sh", "bash"] {
        let scene = scene();
        let script = format!(
            "#!/bin/{shell}\nmkdir sub; cd sub\n../host burn 0.1 & echo first $!\n../host burn 0.3 & echo second $!\nwait; ls | sort\n"
        );
        std::fs::write(scene.path("job.txt"), script).unwrap();
        let outcome = scene
            .shell("install job.txt job && calicore run -P 'sample-profile(output=run)' -- ./job")
            .success();
        assert_eq!((scene.files("run").len(), outcome.stderr.as_str()), (2, ""));
        for (label, burnt) in [("first", 0.1), ("second", 0.3)] {
            assert_about(seconds(&scene, &format!("run.{}.cali", outcome.number(label))), burnt, label);
        }
        let reports = scene.shell("rm -r sub; calicore run -- ./job").success();
        let heads: Vec<_> = reports.stderr.lines().filter(|line| line.contains(" samples of ")).collect();
        assert_eq!(heads.len(), 2, "{reports:?}");
        assert!(
            reports.stderr.contains(&format!("host (pid {}): 1 thread", reports.number("second"))),
            "{reports:?}"
        );
    }
}

#[test]
fn runs_at_the_same_time_and_ranks_never_share_a_file() {
    let scene = scene();
    let run = "calicore run -P 'sample-profile(output=run)' --";
    // The first run has its name once its program says so, and keeps it until the second has ended.
    scene.shell(&format!("mkfifo in out; {run} cat <in >out & exec 3>in 4<out; echo >&3; read line <&4; {run} ./host burn 0.2; exec 3>&-; wait")).success();
    let files = scene.files("run");
    assert_eq!((files.len(), files[1].as_str()), (2, "run.cali"));
    assert_about(seconds(&scene, &files[0]), 0.2, &files);

    let outcome = scene.shell(&format!(
        "rm run*; OMPI_COMM_WORLD_SIZE=8 OMPI_COMM_WORLD_RANK=5 {run} ./host burn 0.1 & echo pid $!; wait"
    ));
    assert_eq!(scene.files("run"), [format!("run.5.{}.cali", outcome.number("pid"))]);
}

#[test]
fn outputs_make_folders_follow_links_append_and_share() {
    let scene = scene();
    let reports = |script: &str, file: &str| {
        scene.shell(script).success();
        scene.read(file).matches(" samples of ").count()
    };
    let run = |config: &str| format!("calicore run -P '{config}' -- ./host burn 0.05");
    assert_eq!(reports(&run("sample-report(output=a/b c/$x.txt)"), "a/b c/$x.txt"), 1);
    assert_eq!(
        reports(&format!("echo old >real; ln -s real link; {}", run("sample-report(output=link)")), "real"),
        1
    );
    assert_eq!(reports(&run("sample-report(output=real,output.append)"), "real"), 2);
    assert_eq!(reports(&run("sample-report,callpath-sample-report,output=both"), "both"), 2);
    assert_eq!(reports(&format!("{} >printed", run("sample-report(output=stdout)")), "printed"), 1);
}

#[test]
fn an_install_may_move_to_a_folder_with_a_blank_in_its_name() {
    let scene = scene();
    let script =
        format!("cp -a {} 'my tools' && 'my tools/bin/calicore' run -- ./host burn 0.1", prefix().display());
    let outcome = scene.shell(&script).success();
    assert!(outcome.stderr.starts_with("host: 1 thread") && outcome.stderr.contains("> burn"), "{outcome:?}");
}

#[test]
fn the_install_has_the_contracts_files_and_exports_only_the_interface() {
    for file in [
        "bin/calicore",
        "bin/cali-query",
        "lib/libcaliper.so",
        "lib64/libcaliper.so",
        "include/caliper/cali.h",
    ] {
        assert!(prefix().join(file).is_file(), "{file}");
    }
    let scene = Scene::new();
    let symbols = scene
        .shell(&format!("nm -D --defined-only {}/lib/libcaliper.so", prefix().display()))
        .success()
        .stdout;
    let stand_ins =
        "sigaction signal bsd_signal ssignal __sysv_signal sysv_signal sigset pthread_create unshare setns";
    let is_ours = |name: &str| {
        // A default version, with two signs, would let the linker take ours for MPI's.
        let is_mpi = name.ends_with("CALI_MPI") && !name.contains("@@");
        is_mpi
            || name.starts_with("cali")
            || name.starts_with("__caliper")
            || name.starts_with("kokkosp_")
            || ["ompt_start_tool", "__gmon_start__"].contains(&name)
            || stand_ins.split(' ').any(|known| known == name)
    };
    let others: Vec<_> =
        symbols.lines().filter_map(|line| line.rsplit(' ').next()).filter(|name| !is_ours(name)).collect();
    assert!(others.is_empty() && symbols.contains("cali_begin_region"), "{others:?}");
    std::fs::write(
        scene.path("a.c"),
        "#include <caliper/cali.h>\nint main(void) { cali_init(); return !cali_is_initialized(); }",
    )
    .unwrap();
    let flags =
        format!("$(PKG_CONFIG_PATH={}/lib/pkgconfig pkg-config --cflags --libs caliper)", prefix().display());
    scene.shell(&format!("cc -std=c89 -pedantic -Wall -Werror a.c {flags} && ./a.out")).success();
}

/// It installs what is committed.
#[test]
#[ignore = "builds everything twice; `make test-cargo-install` runs it"]
fn cargo_install_from_a_git_url_gives_a_working_calicore_run() {
    if !has_program("git") {
        return;
    }
    let scene = scene();
    let mut cargo = std::process::Command::new("cargo");
    cargo
        .args(["install", "--locked", "--git", &format!("file://{}", checkout().display()), "--root"])
        .arg(scene.path("cargo"));
    Outcome::of(&mut cargo).success();
    let outcome = scene.shell("cargo/bin/calicore run -- ./host burn 0.2 && cargo/bin/cali-query --version && ls .cache/calicore/*").success();
    assert!(outcome.stderr.contains("> burn") && outcome.stdout.contains("libcalicore.so.0"), "{outcome:?}");
}

#[test]
fn the_config_is_that_of_the_flag_the_environment_or_the_config_file() {
    let scene = scene();
    std::fs::write(scene.path("caliper.config"), "CALI_CONFIG=sample-profile(output=\"from,file\")\n")
        .unwrap();
    let variable = "CALI_CONFIG='sample-profile(output=from_variable)'";
    for (command, file) in [
        ("calicore run".to_owned(), "from,file.cali"),
        (format!("{variable} calicore run"), "from_variable.cali"),
        (format!("{variable} calicore run -P 'sample-profile(output=from_flag)'"), "from_flag.cali"),
    ] {
        scene.shell(&format!("rm -f from*; {command} -- ./host burn 0.05")).success();
        assert_eq!(scene.files("from"), [file]);
    }
}
