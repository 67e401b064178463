//! Memory through a process's life: channels that come and go, forks, crashes, ranks, and labels.

use calicore_tests::{Mpi, Outcome, Scene, checkout};
use serde_json::Value;

use super::{COLUMNS, STATS, Table, lists, table, tables};

fn run(scene: &Scene, steps: &str) -> Outcome {
    scene.shell(&format!("CALI_CONFIG='{STATS}' ./steps {steps}"))
}

#[track_caller]
fn stats(scene: &Scene, steps: &str) -> Vec<Table> {
    tables(&run(scene, steps).success().stdout, &COLUMNS)
}

/// The columns of a region that has allocated one block.
fn one(peak: u64, bytes: u64) -> [u64; 5] {
    [peak, bytes, 1, bytes, bytes]
}

#[test]
fn memory_is_followed_through_a_program_s_life() {
    let scene = Scene::new();
    scene.compile("cc", "memory/steps.c", "-o steps");
    a_channel_counts_only_while_it_runs(&scene);
    a_clear_keeps_the_live_bytes(&scene);
    a_child_starts_empty_and_a_crash_keeps_its_peak(&scene);
    a_program_without_regions_has_one_row(&scene);
    labelled_memory_counts_once(&scene);
    alloc_records_blocks_and_resolves_addresses(&scene);
}

fn a_channel_counts_only_while_it_runs(scene: &Scene) {
    let steps = format!(
        "begin=a malloc=1000 'add={STATS}' start begin=b malloc=10 end=b begin=open malloc=70 free stop end=open \
         malloc=200 start begin=c malloc=3 free free free free end=c flush end=a"
    );
    let manager =
        table(&[("a", &[10]), ("a/b", &one(10, 10)), ("a/open", &one(80, 70)), ("a/c", &one(13, 3))]);
    let whole = table(&[
        ("a", &[1210, 1200, 2, 600, 1000]),
        ("a/b", &one(1010, 10)),
        ("a/open", &one(1080, 70)),
        ("a/c", &one(1213, 3)),
    ]);
    assert_eq!(stats(scene, &steps), [manager, whole]);
}

fn a_clear_keeps_the_live_bytes(scene: &Scene) {
    let steps = "begin=a malloc=1000 malloc=50 free clear begin=b malloc=5 free end=b end=a";
    let expected =
        [table(&[("a", &[1050, 1050, 2, 525, 1000])]), table(&[("a", &[1000]), ("a/b", &one(1005, 5))])];
    assert_eq!(stats(scene, steps), expected);
}

fn a_child_starts_empty_and_a_crash_keeps_its_peak(scene: &Scene) {
    let child = table(&[("a", &[0]), ("a/b", &one(10, 10))]);
    let parent = table(&[("a", &one(1000, 1000)), ("a/b", &one(1010, 10))]);
    assert_eq!(
        stats(scene, "begin=a malloc=1000 fork begin=b malloc=10 free free end=b end=a"),
        [child, parent]
    );

    let silent = stats(scene, "begin=a fork malloc=50 free");
    assert_eq!(silent[0], table(&[("a", &one(50, 50))]), "a child that never annotates");

    let crash = run(scene, "begin=a malloc=1000 begin=b malloc=100000 free abort");
    let expected = table(&[("a", &one(1000, 1000)), ("a/b", &one(101_000, 100_000))]);
    assert_eq!(tables(&crash.stdout, &COLUMNS), [expected], "{crash:?}");

    let crash = run(scene, "begin=a malloc=1000 begin=b free abort");
    let expected = table(&[("a", &one(1000, 1000)), ("a/b", &[1000])]);
    assert_eq!(tables(&crash.stdout, &COLUMNS), [expected], "what was live at the begin: {crash:?}");
}

fn a_program_without_regions_has_one_row(scene: &Scene) {
    let run = scene.shell(&format!("calicore run -P '{STATS}' -- ./steps malloc=30 malloc=10 free malloc=2"));
    assert_eq!(tables(&run.success().stdout, &COLUMNS), [table(&[("(no region)", &[40, 40, 3, 14, 30])])]);
    // The write makes the thread's first record, after the peak.
    let late = scene.shell(&format!("calicore run -P '{STATS},io.bytes' -- ./steps malloc=30 free write"));
    assert_eq!(tables(&late.success().stdout, &COLUMNS), [table(&[("(no region)", &one(30, 30))])]);
    let child =
        scene.shell(&format!("calicore run -P '{STATS}' -- sh -c './steps malloc=30; true'")).success();
    assert_eq!(tables(&child.stdout, &COLUMNS), [table(&[("(no region)", &one(30, 30))])], "{child:?}");
    let crash = scene.shell(&format!("calicore run -P '{STATS}' -- ./steps malloc=30 abort"));
    assert_eq!(tables(&crash.stdout, &COLUMNS), [table(&[("(no region)", &one(30, 30))])], "{crash:?}");
}

fn labelled_memory_counts_once(scene: &Scene) {
    let run =
        run(scene, "begin=a malloc=1000 track grid grid untrack free ungrid begin=b misuse end=b end=a");
    let expected = table(&[("a", &[1160, 1160, 3, 440, 1000]), ("a/b", &[0])]);
    assert_eq!(tables(&run.stdout, &COLUMNS), [expected]);
    let is_said =
        matches!(run.messages()[..], [size, null] if size.contains("2^56") && null.contains("extents"));
    assert!(is_said, "{run:?}");
}

fn alloc_records_blocks_and_resolves_addresses(scene: &Scene) {
    let trace = |services: &str| {
        let run = scene.shell(&format!(
            "CALI_SERVICES_ENABLE={services},trace,report CALI_REPORT_CONFIG='select * format json' \
             CALI_ALLOC_RESOLVE_ADDRESSES=true CALI_ALLOC_RECORD_ACTIVE_MEM=true ./steps begin=a malloc=1000 \
             point=999 point=1000 track point=99 grid grid_point=159 grid_point=160 ungrid untrack free grid_point=0 end=a"
        ));
        let names = "mem.alloc mem.free alloc.total_size alloc.uid alloc.label#at alloc.index#at alloc.uid#at mem.active";
        let line = |record: &Value| {
            let values = names.split(' ').filter_map(|name| record.get(name));
            values.map(|value| value.to_string().replace('"', "")).collect::<Vec<_>>().join(" ")
        };
        lists(&run.success().stdout)[0].iter().map(line).collect::<Vec<_>>().join(", ")
    };
    assert_eq!(
        trace("alloc"),
        "0, 0, last 100 1 0, last 99 1 100, grid 160 2 100, grid 19 2 260, 260, grid -160 2 260, last -100 1 100, 0"
    );
    assert_eq!(
        trace("alloc,sysalloc"),
        "malloc 1000 1 0, malloc 999 1 1000, 1000, last 100 2 1000, last 99 2 1000, grid 160 3 1000, grid 19 3 1160, \
         1160, grid -160 3 1160, last -100 2 1000, malloc -1000 1 1000, 0"
    );
}

#[test]
fn an_allocator_in_the_executable_is_named_and_gives_no_numbers() {
    let scene = Scene::new();
    let allocator = checkout().join("tests/programs/memory/allocator.c");
    scene.compile("cc", "memory/steps.c", &format!("-O0 -fno-builtin -o steps {}", allocator.display()));
    let run = run(&scene, "begin=a malloc=10 grid end=a").success();
    assert_eq!(tables(&run.stdout, &COLUMNS), [table(&[("a", &[])])]);
    assert!(matches!(run.messages()[..], [only] if only.contains("its own malloc")), "{run:?}");
    assert!(run.stderr.contains("help: link the allocator as a shared library"), "{run:?}");
}

#[test]
fn ranks_make_one_report() {
    if !Mpi::Mpich.is_installed() {
        return;
    }
    let scene = Scene::new();
    scene.compile(&Mpi::Mpich.command("mpicc"), "memory/ranks.c", "-o ranks");
    let run = scene
        .shell(&format!("CALI_CONFIG=runtime-report,alloc.stats {} ./ranks", Mpi::Mpich.run(2)))
        .success();
    let numbers = |region: &str| {
        let row = run.stderr.lines().find(|line| line.starts_with(region)).unwrap_or_default();
        row.split_whitespace().skip(5).map(|word| word.parse().unwrap()).collect::<Vec<u64>>()
    };
    // MPI holds memory of its own, which may differ a little between the ranks.
    let (work, idle) = (numbers("work"), numbers("idle"));
    assert_eq!(work[1..], [20_000_000, 2, 15_000_000, 20_000_000], "{run:?}");
    assert!((19_000_000..=20_000_000).contains(&(work[0] - idle[0])), "{run:?}");
}
