//! Every way to allocate, under the C library's allocator and under a replacement.

use calicore_tests::{Scene, has_program, prefix};

use super::{COLUMNS, STATS, table, tables};

#[test]
fn counts_are_exact_under_any_allocator_and_pages_follow_the_kernel() {
    let scene = Scene::new();
    scene.compile("c++", "memory/heap.cc", "-std=c++17 -O1 -c -o heap.o");
    scene.compile("cc", "memory/allocator.c", "-fno-builtin -fPIC -c -o allocator.o");
    let links = format!(
        "P='{}'; W=$P/include/caliper/wrap; link() {{ c++ \"$@\" -pthread -L$P/lib -Wl,-rpath,$P/lib -lcaliper; }}
         link -o heap heap.o && cc -shared -o allocator.so allocator.o && ar rc allocator.a allocator.o &&
         link -o wrapped heap.o -Wall -Wextra -Werror -x c++ $W/malloc.c -x none @$W/malloc.flags allocator.a",
        prefix().display()
    );
    scene.shell(&links).success();
    let expected = table(&[
        ("malloc", &[3_000_512, 3_000_512, 4, 750_128, 3_000_000]),
        ("calloc", &[77, 77, 1, 77, 77]),
        ("failed", &[0]),
        ("realloc", &[500_020, 500_020, 4, 125_050, 500_000]),
        ("realloc/held", &[500_020]),
        ("aligned", &[208, 208, 4, 52, 128]),
        ("libc", &[12, 12, 1, 12, 12]),
        ("early", &[0]),
        ("new", &[1040, 1040, 5, 208, 1000]),
        ("throw", &[0]),
        ("after throw", &[5, 5, 1, 5, 5]),
        ("handed over", &[900, 900, 2, 900, 900]),
        ("unannotated", &[40_000]),
        ("annotated", &[200_000]),
        ("workers", &[200_000, 200_000, 2000, 100, 100]),
        ("keep", &[777, 777, 1, 777, 777]),
        ("end", &[777]),
    ]);
    // The sampler's threads and its report are our own work.
    for (preload, more) in [("", ""), ("./allocator.so", ""), ("", ",sample-profile(output=samples)")] {
        let run = scene.shell(&format!("LD_PRELOAD={preload} CALI_CONFIG='{STATS}{more}' ./heap")).success();
        assert_eq!(tables(&run.stdout, &COLUMNS), std::slice::from_ref(&expected), "{preload}{more}");
    }

    let run = scene.shell(&format!("./wrapped && CALI_CONFIG='{STATS}' ./wrapped")).success();
    assert_eq!(tables(&run.stdout, &COLUMNS), [expected], "{run:?}");
    plugins_keep_their_operators_and_the_loader_does_not_count(&scene);

    let run = scene.shell("CALI_CONFIG=runtime-report,mem.highwatermark ./heap").success();
    let row = run.stderr.lines().find(|line| line.starts_with("malloc ")).unwrap_or_default();
    assert!(run.stderr.contains("Mem HWM MB") && row.trim().ends_with(" 3.000512"), "{run:?}");

    let run =
        scene.shell(&format!("CALICORE_SYSALLOC_EXACT=true CALI_CONFIG='{STATS}' ./heap crowd")).success();
    let crowd = &tables(&run.stdout, &COLUMNS)[0];
    assert_eq!((&crowd["churn"][2..], &crowd["end"][..]), (&[48 * 5000, 64, 64][..], &[0][..]));
    assert!((64..=48 * 64).contains(&crowd["crowd"][0]) && run.messages().is_empty(), "{run:?}");

    let run =
        scene.shell(&format!("CALI_CONFIG='{}' ./heap pages", STATS.replace("alloc.stats", "mem.pages")));
    let pages = &tables(&run.success().stdout, &["VmSize", "VmRSS", "Data"])[0];
    // Our own threads may be starting meanwhile, and the kernel counts resident pages in batches.
    let growth = |from: &str, to: &str, column: usize| pages[to][column] as i64 - pages[from][column] as i64;
    assert!(growth("before", "mapped", 0) >= 4096 && growth("before", "mapped", 2) >= 4096, "{pages:?}");
    assert!(growth("before", "mapped", 1) < 1024, "{pages:?}");
    assert!((3072..5120).contains(&growth("mapped", "touched", 1)), "{pages:?}");
}

fn plugins_keep_their_operators_and_the_loader_does_not_count(scene: &Scene) {
    scene.compile("cc", "memory/plugins.c", "-DPLUGIN -fPIC -shared -Wl,-z,lazy -o plugin.so -lstdc++");
    scene.compile("cc", "memory/plugins.c", "-fno-pie -no-pie -o host -ldl");
    let run = scene.shell(&format!("CALI_CONFIG='{STATS}' ./host")).success();
    let found = &tables(&run.stdout, &COLUMNS)[0];
    assert_eq!((&found["load"][..], &found["use"][1..]), (&[7, 7, 1, 7, 7][..], &[10, 2, 10, 10][..]));
}

#[test]
fn peaks_that_may_be_inexact_come_with_their_bound_and_a_remedy() {
    let scene = Scene::new();
    scene.compile("cc", "memory/turns.c", "-rdynamic -o turns");
    let config = "CALI_CONFIG='runtime-profile(alloc.stats,output=run)'";
    let run = |variables| {
        let outcome = scene.shell(&format!("{variables} {config} ./turns")).success();
        let profile = scene.load("run.cali");
        let columns = ["sum#alloc.count", "max#max#alloc.size", "max#alloc.tally"];
        let numbers = columns.map(|name| profile.sum(name, |record| record.path() == "turns"));
        assert_eq!(numbers[..2], [5000.0, 100_000.0], "{outcome:?}");
        (outcome, profile.globals.number("alloc.highwatermark.blur"), numbers[2])
    };

    // Two threads hold bytes back.
    let (outcome, blur, peak) = run("");
    let is_bound = |message: &str| message.starts_with("high-water marks may be off by up to 128 KiB");
    assert!(matches!(outcome.messages()[..], [only] if is_bound(only)), "{outcome:?}");
    assert!(outcome.stderr.contains("help: CALICORE_SYSALLOC_EXACT=true"), "{outcome:?}");
    assert!(blur == 131_072.0 && (peak - 200_000.0).abs() <= blur, "{blur}, {peak}");

    let (outcome, blur, peak) = run("CALICORE_SYSALLOC_EXACT=true");
    assert_eq!((&*outcome.stderr, blur, peak), ("", 0.0, 200_000.0));
}

#[test]
fn fortran_s_arrays_count() {
    if !has_program("gfortran") {
        return;
    }
    let scene = Scene::new();
    let flags = format!("-o arrays -I{}/include/caliper/fortran", prefix().display());
    scene.compile("gfortran", "memory/arrays.f90", &flags);
    let run = scene.shell(&format!("CALI_CONFIG='{STATS}' ./arrays")).success();
    let expected = table(&[("arrays", &[8400, 8400, 2, 4200, 8000]), ("end", &[0])]);
    assert_eq!(tables(&run.stdout, &COLUMNS), [expected]);
}
