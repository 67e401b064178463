//! Programs that do what profilers fear, under fast sampling, timing and checkpoints at once.
//!
//! Each program checks its own results, and prints how often it ended each region. `CALICORE_TEST_ROUNDS` repeats
//! every run, to hunt for rare faults.

use std::collections::BTreeMap;

use calicore_tests::{Outcome, Scene, prefix};

use crate::sources;

type Calls = BTreeMap<String, u64>;

/// The runs of one program.
struct Trial {
    scene: Scene,
    command: String,
    /// Takes the paths whose counts the program knows.
    is_counted: fn(&str) -> bool,
}

impl Trial {
    fn of(source: &str, flags: &str) -> Self {
        Self::in_scene(Scene::new(), source, flags)
    }

    fn in_scene(scene: Scene, source: &str, flags: &str) -> Self {
        let compiler = if source.ends_with(".c") { "cc" } else { "c++" };
        scene.compile(compiler, &format!("unharmed/{source}"), &format!("-o program {flags}"));
        Self { scene, command: "./program".into(), is_counted: |_| true }
    }

    fn run(&self) {
        self.run_and(|_| {});
    }

    fn run_and(&self, check: impl Fn(&Outcome)) {
        let rounds = std::env::var("CALICORE_TEST_ROUNDS")
            .map_or(1, |text| text.parse().expect("CALICORE_TEST_ROUNDS is a whole number"));
        for round in 0..rounds {
            for source in sources() {
                check(&self.run_once(source, round));
            }
        }
    }

    fn run_once(&self, source: &str, round: u32) -> Outcome {
        let sampling = format!("sample-profile(output=out/samples,callpath,sample.frequency=4000,{source})");
        let config = format!("{sampling},runtime-profile(output=out/times,region.count),checkpoint=0.01");
        let script =
            format!("rm -rf out; mkdir out; CALI_CONFIG='{config}' timeout -s KILL 120 {}", self.command);
        let outcome = self.scene.shell(&script);
        let context = format!("{source}, round {round}: {outcome:?}");
        assert!(outcome.status.success(), "{context}");
        // Notes on the quality of the samples are due at this rate.
        assert!(!outcome.stderr.contains("internal fault"), "{context}");
        assert!(!outcome.stderr.contains("checkpoint"), "{context}");
        assert_eq!(self.calls("out/times.cali"), told(&outcome), "{context}");
        let samples = self.scene.shell("cali-query -q 'select sum(count) format expand' out/samples.cali");
        assert!(samples.success().stdout.starts_with("sum#count="), "no samples with {context}");
        outcome
    }

    fn calls(&self, file: &str) -> Calls {
        let mut calls = Calls::new();
        for record in self.scene.load(file).records {
            let count = record.number("sum#rc.count") as u64;
            if count > 0 && (self.is_counted)(record.path()) {
                *calls.entry(record.path().into()).or_default() += count;
            }
        }
        calls
    }
}

/// The program's lines of the form `calls PATH COUNT`.
fn told(outcome: &Outcome) -> Calls {
    let lines = outcome.stdout.lines().filter_map(|line| line.strip_prefix("calls ")?.split_once(' '));
    let calls: Calls = lines.map(|(path, count)| (path.into(), count.parse().unwrap())).collect();
    assert!(!calls.is_empty(), "{outcome:?}");
    calls
}

#[test]
fn forks_with_and_without_exec_among_threads_that_hold_locks() {
    let trial = Trial::of("forks.c", "-ldl");
    trial.run_and(|outcome| {
        let children: Vec<_> =
            outcome.stdout.lines().filter_map(|line| line.strip_prefix("child ")).collect();
        assert_eq!(children.len(), 2, "{outcome:?}");
        for pid in children {
            // A child starts inside `fork`, and has a child of its own.
            let expected = [("fork", 1), ("fork/child", 100), ("fork/fork", 1)];
            let expected = Calls::from(expected.map(|(path, count)| (path.into(), count)));
            assert_eq!(trial.calls(&format!("out/times.{pid}.cali")), expected);
        }
    });
}

#[test]
fn plugins_and_libcaliper_itself_are_loaded_and_unloaded_in_loops() {
    let mut trial = Trial::of("loader.c", "-ldl");
    for name in ["a", "b"] {
        trial.scene.compile("cc", "unharmed/plugin.c", &format!("-shared -fPIC -DNAME={name} -o {name}.so"));
    }
    trial.command += &format!(" '{}/lib/libcaliper.so'", prefix().display());
    trial.run();
}

#[test]
fn exceptions_longjmp_and_handled_faults_in_tight_loops() {
    Trial::of("jumps.cpp", "").run();
}

#[test]
fn constructors_exit_handlers_and_thread_destructors_annotate() {
    let scene = Scene::new();
    // Linked by hand, as `compile` would add libcaliper.
    scene.compile("cc", "unharmed/early.c", "-c -fPIC -o early.o");
    scene.shell("cc -shared early.o -o libearly.so").success();
    let libraries = format!("-L{}/lib -lcaliper -Wl,--no-as-needed ./libearly.so", prefix().display());
    let trial = Trial::in_scene(scene, "lifetimes.cpp", &libraries);
    Trial { is_counted: |path| path != "uncounted", ..trial }.run();
}

#[test]
fn a_replacement_malloc_annotates_and_follows_forks() {
    // The C library allocates too, outside `work`.
    Trial { is_counted: |path| path.starts_with("work"), ..Trial::of("allocator.c", "") }.run();
}

#[test]
fn all_descriptors_are_closed_and_reused_in_a_loop() {
    Trial { command: "./program && cat results".into(), ..Trial::of("closer.c", "") }.run();
}

#[test]
fn sixty_four_threads_race_to_make_the_first_call() {
    Trial::of("race.c", "").run();
}

#[test]
fn the_first_call_meets_a_constructor_that_annotates_on_another_thread() {
    let trial = Trial::of("inversion.c", "-rdynamic -ldl");
    trial.scene.compile("cc", "unharmed/inversion.c", "-shared -fPIC -DPLUGIN -o plugin.so");
    trial.run();
    // Here the first call needs the loader itself, whether or not it finds libpfm.
    let services = "CALI_SERVICES_ENABLE=event,libpfm,recorder CALI_RECORDER_FILENAME=trace.cali";
    let libpfm = "CALI_LIBPFM_EVENTS=perf::PAGE-FAULTS CALI_LIBPFM_ENABLE_SAMPLING=false";
    let outcome = trial.scene.shell(&format!("{services} {libpfm} timeout -s KILL 120 ./program")).success();
    let records = trial.scene.load("trace.cali").records;
    let has = |name| records.iter().any(|record| record.path() == name);
    assert!(has("first") && (has("load") || outcome.stderr.contains("may be missing")), "{outcome:?}");
}
