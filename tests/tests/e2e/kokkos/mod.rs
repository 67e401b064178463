//! Kokkos's kernels and regions.

use std::collections::BTreeMap;
use std::path::Path;

use calicore_tests::{Profile, Scene, prefix, skip};

const PROFILE: &str = "runtime-profile(output=run,region.count,profile.kokkos)";

/// Each path with its visits, but for the kernels and fences that Kokkos names itself.
fn visits(profile: &Profile) -> String {
    let mut counts = BTreeMap::<_, f64>::new();
    for record in &profile.records {
        let count = record.number("sum#rc.count");
        if count > 0.0 && !record.path().contains("Kokkos::") && !record.path().contains("HostSpace::") {
            *counts.entry(record.path()).or_default() += count;
        }
    }
    counts.iter().map(|(path, count)| format!("{path}={count}")).collect::<Vec<_>>().join(" ")
}

fn library() -> String {
    format!("{}/lib/libcaliper.so", prefix().display())
}

#[test]
fn kernels_are_regions_when_called_as_by_kokkos_4() {
    let scene = Scene::new();
    scene.compile("cc", "kokkos/caller.c", "-O0 -g0 -o caller -ldl");
    let run = |command: &str| {
        let outcome = scene.shell(&format!("rm -f run.cali; {command}")).success();
        assert_eq!(outcome.stderr, "");
        (scene.load("run.cali"), outcome.stdout)
    };
    let expected = "main=1 main/after=1 main/solve=1 main/solve/fill=3 main/solve/outer=1 \
        main/solve/outer/throws=1 main/solve/wait=1 threaded=200";

    let (profile, stdout) = run(&format!("calicore run -P '{PROFILE}' -- sh -c 'exec ./caller'"));
    assert_eq!((visits(&profile).as_str(), stdout.as_str()), (expected, "fences 414\n"));
    assert!(profile.records.iter().all(|record| !record.path().contains("Tool Fence")));

    let tool = format!("KOKKOS_TOOLS_LIBS={}", library());
    let (profile, stdout) = run(&format!("{tool} CALI_CONFIG='{PROFILE},kokkos.async' ./caller"));
    assert_eq!((visits(&profile).as_str(), stdout.as_str()), (expected, "fences 0\n"));
    // From --kokkos-tools-args, which Kokkos splits at spaces.
    assert_eq!(visits(&run(&format!("{tool} ./caller '{}'", PROFILE.replace(',', ",' '"))).0), expected);
    let unasked = PROFILE.replace(",profile.kokkos", "");
    assert_eq!(visits(&run(&format!("{tool} CALI_CONFIG='{unasked}' ./caller")).0), "main=1");
    let late = "main=1 main/after=1 main/first=1 main/first/second=1 main/first/second/inner=1";
    assert_eq!(visits(&run(&format!("{tool} LATE='{PROFILE}' ./caller")).0), late);
    let shared = format!("{tool} CALI_CALIPER_ATTRIBUTE_DEFAULT_SCOPE=process LATE='{PROFILE}' ./caller");
    assert_eq!(visits(&run(&shared).0), late);

    let mistaken = scene.shell(&format!("{tool} ./caller runtime-reprot")).success();
    assert!(
        matches!(mistaken.messages()[..], [only] if only.starts_with("--kokkos-tools-args: error")),
        "{mistaken:?}"
    );
    // The user's tool stays.
    let other =
        scene.shell("KOKKOS_TOOLS_LIBS=libm.so.6 calicore run -P runtime-report,profile.kokkos -- ./caller");
    let cause =
        "Kokkos has not called calicore under \"KOKKOS_TOOLS_LIBS=libm.so.6\", so its kernels are missing";
    assert_eq!(other.success().messages(), [cause]);
    assert_eq!(scene.shell("calicore run -P runtime-report -- ./caller").success().stdout, "fences 0\n");
}

#[test]
fn real_kokkos_shows_its_kernels_copies_and_views() {
    // Another install is named by the flags that build against it.
    let flags = std::env::var("CALICORE_TEST_KOKKOS").ok().or_else(|| {
        let is_installed = Path::new("/usr/include/trilinos/Kokkos_Core.hpp").exists();
        is_installed.then(|| "-std=c++14 -isystem /usr/include/trilinos -ltrilinos_kokkoscore".to_owned())
    });
    let Some(flags) = flags else { return skip("libtrilinos-kokkos-dev is not installed") };
    let scene = Scene::new();
    scene.compile("c++", "kokkos/views.cc", &format!("-O0 -g0 -o views {flags}"));
    let run = |command: &str| {
        let outcome = scene.shell(&format!("rm -f run.cali; OMP_PROC_BIND=false {command}")).success();
        assert_eq!((outcome.stdout.as_str(), outcome.stderr.as_str()), ("sum 499500\n", ""));
        scene.load("run.cali")
    };
    let expected = "scan=1 solve=1 solve/fill=3 solve/sum=1";
    assert_eq!(visits(&run(&format!("calicore run -P '{PROFILE}' -- ./views"))), expected);

    let trace = run("calicore run -P 'event-trace(output=run.cali,trace.kokkos)' -- ./views");
    let ends =
        trace.records.iter().map(|record| (record.text("event.end#region"), record.text("kernel_type")));
    let ends: Vec<_> = ends.filter(|(name, _)| ["sum", "solve", "scan"].contains(name)).collect();
    let kinds = ["kokkos.user_region/kokkos.parallel_reduce", "kokkos.user_region", "kokkos.parallel_scan"];
    assert_eq!(ends, ["sum", "solve", "scan"].into_iter().zip(kinds).collect::<Vec<_>>());

    let views = format!("./views --kokkos-tools-library={}", library());
    let views =
        if flags.contains("trilinos_kokkoscore") { views } else { views.replace("-library", "-libs") };
    assert_eq!(visits(&run(&format!("{views} '--kokkos-tools-args={PROFILE}'"))), expected);
    let help = scene.shell(&format!("OMP_PROC_BIND=false {views} --kokkos-tools-help")).success();
    assert!(help.stderr.contains("\nruntime-report") && !help.stdout.contains("sum"), "{help:?}");

    let services =
        "CALI_SERVICES_ENABLE=kokkostime,kokkoslookup,alloc,trace,recorder CALI_RECORDER_FILENAME=run.cali";
    let data = run(&format!("{services} {views}"));
    let copies: Vec<_> = data.records.iter().filter(|record| record.number("kokkos.size") > 0.0).collect();
    assert!(
        matches!(copies[..], [copy] if copy.path() == "solve" && copy.number("kokkos.size") == 8000.0),
        "{data:?}"
    );
    let views = data.records.iter().filter(|record| record.text("kokkos.space") == "Host");
    let sizes = |label| {
        views
            .clone()
            .filter(move |record| [record.text("mem.alloc"), record.text("mem.free")].contains(&label))
    };
    for label in ["from", "to"] {
        // Kokkos 3 counts its header.
        let sizes: Vec<_> = sizes(label).map(|record| record.number("alloc.total_size")).collect();
        assert!([[8000.0, -8000.0], [8128.0, -8128.0]].iter().any(|known| sizes == known), "{data:?}");
    }
}
