//! Reads and writes, by region and file system.

use std::collections::BTreeMap;

use calicore_tests::{Mpi, Profile, Record, Scene, has_program, prefix};

const PROFILE: &str = "runtime-profile,output=run";

/// By region: the bytes read and written on other file systems, and then on pipes. The metrics are `[read, written]`.
fn bytes<'a>(profile: &'a Profile, metrics: [&str; 2]) -> BTreeMap<&'a str, [u64; 4]> {
    let mut sums = BTreeMap::<_, [u64; 4]>::new();
    for record in &profile.records {
        let first = if record.text("io.filesystem") == "pipefs" { 2 } else { 0 };
        for (index, metric) in metrics.into_iter().enumerate() {
            sums.entry(record.path()).or_default()[first + index] += record.number(metric) as u64;
        }
    }
    sums.retain(|_, sums| *sums != [0; 4]);
    sums
}

const SUMS: [&str; 2] = ["sum#ibr.bytes", "sum#ibw.bytes"];
const EVENTS: [&str; 2] = ["io.bytes.read", "io.bytes.written"];

fn run(scene: &Scene, config: &str, command: &str) -> (Profile, calicore_tests::Outcome) {
    let outcome = scene.shell(&format!("CALI_CONFIG='{config}' {command}")).success();
    assert_eq!(outcome.stderr, "");
    (scene.load("run.cali"), outcome)
}

/// One test, so that the program is compiled once.
#[test]
fn a_c_program_is_counted_exactly() {
    let scene = Scene::new();
    scene.shell("mkdir plugins").success();
    scene.compile("cc", "io/plugin.c", "-shared -fPIC -o plugins/libplugin.so");
    scene.compile("cc", "io/plugin.c", "-shared -fPIC -DBARE -nostartfiles -o plugins/libbare.so");
    scene.compile("cc", "io/calls.c", "-o calls -O1 -ldl -Wl,--enable-new-dtags,-rpath,$ORIGIN/plugins");
    every_way_to_read_and_write(&scene);
    writes_of_signal_handlers(&scene);
    bandwidth_over_threads(&scene);
    channels_that_start_and_stop(&scene);
    blocks_of_a_loop(&scene);
    hooks_that_are_forbidden(&scene);
}

fn every_way_to_read_and_write(scene: &Scene) {
    let answers = scene.shell("./calls").success().stdout;
    let mut expected = BTreeMap::new();
    for line in answers.lines() {
        let words: Vec<&str> = line.split(' ').collect();
        expected.insert(words[0], [1, 2, 3, 4].map(|index| words[index].parse::<u64>().unwrap()));
    }
    expected.retain(|_, sums| *sums != [0; 4]);
    assert_eq!(expected.len(), 12, "{answers}");

    let both = "runtime-profile(output=run,io.filesystems),event-trace(output=trace.cali,trace.io)";
    let (profile, outcome) = run(scene, both, "./calls");
    let trace = scene.load("trace.cali");
    assert_eq!(outcome.stdout, answers);
    assert_eq!(bytes(&profile, SUMS), expected);
    assert_eq!(bytes(&trace, EVENTS), expected);

    let posix: Vec<&Record> = trace.records.iter().filter(|record| record.path() == "posix").collect();
    let count = |attribute, value| posix.iter().filter(|record| record.text(attribute) == value).count();
    let counts = |attribute| ["read", "write", "metadata"].map(|value| count(attribute, value));
    assert_eq!(["event.begin#io.region", "event.end#io.region", "io.region"].map(counts), [[11, 9, 2]; 3]);
    let mount = scene.shell("df --output=fstype,target posix | tail -n 1").success().stdout;
    for record in posix.iter().filter(|record| !record.text("io.region").is_empty()) {
        let found = ["io.filesystem", "io.mount.point"].map(|name| record.text(name));
        assert_eq!(found[..], mount.split_whitespace().collect::<Vec<_>>());
    }
}

fn writes_of_signal_handlers(scene: &Scene) {
    let (profile, outcome) = run(scene, &format!("{PROFILE},io.bytes"), "./calls signals");
    assert_eq!(bytes(&profile, SUMS)["signals"], [outcome.number("reads") as u64, 100, 0, 0]);
}

fn bandwidth_over_threads(scene: &Scene) {
    let (profile, outcome) =
        run(scene, &format!("{PROFILE},io.write.bandwidth,io.read.bandwidth"), "./calls held");
    let slow = profile.records.iter().find(|record| record.path() == "slow").unwrap();
    let megabits = |ns: f64| 8e3 * f64::from(2 << 18) / ns;
    let rate = slow.number("ratio#ibw.bytes/ibw.ns");
    assert!((0.99 * megabits(outcome.number("ns"))..=1.01 * megabits(40e6)).contains(&rate), "{slow:?}");
    assert_eq!((slow.number(SUMS[1]), slow.number("ratio#ibr.bytes/ibr.ns")), (f64::from(2 << 18), 0.0));
}

fn channels_that_start_and_stop(scene: &Scene) {
    assert_eq!(scene.shell("./calls managed").success().stderr, "");
    assert_eq!(bytes(&scene.load("first.cali"), SUMS), [("", [0, 2, 0, 0]), ("main", [0, 16, 0, 0])].into());
    assert_eq!(bytes(&scene.load("second.cali"), EVENTS), [("main", [0, 0, 0, 24])].into());
    let plain = scene.read("plain.cali");
    assert!(plain.contains("main") && !plain.contains("io.region"), "{plain}");
}

fn blocks_of_a_loop(scene: &Scene) {
    let report =
        scene.shell("CALI_CONFIG=loop-report,io.bytes.written,iteration_interval=2 ./calls loop").success();
    let rows = report.stdout.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let mut totals: Vec<_> =
        rows.filter_map(|row| Some((*row.first()?, row.last()?.parse::<u64>().ok()?))).collect();
    totals.retain(|&(_, bytes)| bytes > 0);
    assert_eq!(totals, [("steps", 15), ("0", 3), ("2", 12)], "{}", report.stdout);
}

fn hooks_that_are_forbidden(scene: &Scene) {
    let outcome =
        scene.shell(&format!("CALICORE_HOOKS=0 CALI_CONFIG={PROFILE},io.bytes ./calls loop")).success();
    assert_eq!(
        outcome.stderr,
        "calicore: reads and writes are not counted, because CALICORE_HOOKS is 0\nhelp: unset it\n"
    );
    assert_eq!(bytes(&scene.load("run.cali"), SUMS), [].into());
}

#[test]
fn cpp_streams_are_counted_in_an_unmodified_program() {
    let scene = Scene::new();
    scene.compile("c++", "io/streams.cpp", "-o streams -O0 -g0");
    let outcome =
        scene.shell(&format!("calicore run -P {PROFILE},io.filesystems -- ./streams | cat")).success();
    assert_eq!((&*outcome.stdout, &*outcome.stderr), ("1234!\n", ""));
    assert_eq!(bytes(&scene.load("run.cali"), SUMS), [("(no region)", [100_005, 100_005, 0, 6])].into());
}

#[test]
fn fortran_units_are_counted() {
    if has_program("gfortran") {
        let scene = Scene::new();
        let flags = format!("-o units -I{}/include/caliper/fortran", prefix().display());
        scene.compile("gfortran", "io/units.f90", &flags);
        let (profile, _) = run(&scene, &format!("{PROFILE},io.bytes"), "./units");
        let expected =
            [("formatted", [0, 11, 0, 0]), ("input", [8008, 0, 0, 0]), ("unformatted", [0, 8008, 0, 0])];
        assert_eq!(bytes(&profile, SUMS), expected.into());
    }
}

#[test]
fn ranks_that_wrote_are_added_up() {
    let Some(mpi) = Some(Mpi::Mpich).filter(|mpi| mpi.is_installed()) else { return };
    let scene = Scene::new();
    scene.compile(&mpi.command("mpicc"), "io/ranks.c", "-o ranks");
    let config = "spot(output=run.cali,io.write.bandwidth),runtime-profile(output=each,io.write.bandwidth)";
    let (all, _) = run(&scene, config, &format!("{} ./ranks", mpi.run(3)));
    let each = scene.load("each.cali");
    let dumps = each.records.iter().filter(|record| record.path() == "dump");
    let rates: Vec<f64> =
        dumps.map(|rank| rank.number("ratio#ibw.bytes/ibw.ns")).filter(|&rate| rate > 0.0).collect();
    let dump = all.records.iter().find(|record| record.path() == "dump").unwrap();
    assert_eq!(["avg#sum#ibw.bytes", "sum#sum#ibw.bytes"].map(|name| dump.number(name)), [1500.0, 3000.0]);
    let [first, second] = rates[..] else { panic!("{rates:?}") };
    for (function, expected) in [("avg", first.midpoint(second)), ("max", first.max(second))] {
        let found = dump.number(&format!("{function}#ratio#ibw.bytes/ibw.ns"));
        assert!((found - expected).abs() < 1e-5 * expected.max(1.0), "{dump:?} {rates:?}");
    }
}
