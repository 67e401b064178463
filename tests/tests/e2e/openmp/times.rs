//! Work, barriers and threads, by region.

use calicore_tests::{Mpi, Outcome, Profile, Record};

use super::{assert_lopsided, assert_within, cell, run, scene_with_llvm};

/// What holds for `teams.c` under each compiler and scope.
#[track_caller]
fn assert_teams(report: &str, outcome: &Outcome) {
    assert_eq!((outcome.number("sum"), outcome.number("errno.changed")), (50_500.0, 0.0));
    assert_eq!(outcome.messages(), [""; 0]);
    let [length, work] = ["length", "work"].map(|what| move |name| outcome.number(&format!("{name}.{what}")));
    let places = ["uneven", "serial", "tasks", "grouped", "alone", "counted"].map(|name| report.find(name));
    assert!(places.is_sorted(), "the regions are in the order of their visits\n{report}");
    assert_lopsided(report, "uneven", 3.0, 0.040, length("uneven"));
    assert_within(cell(report, "serial", "Time (total)"), 0.060..=length("serial"), report);
    assert_eq!(
        ["Time (work)", "Time (barrier)"].map(|title| cell(report, "serial", title)),
        [None; 2],
        "{report}"
    );
    // Thread 0 works too while it awaits the tasks.
    assert_within(cell(report, "tasks", "Time (work)"), 2.0 * work("tasks")..=2.0 * length("tasks"), report);
    for (name, threads) in [("tasks", 2.0), ("grouped", 2.0), ("alone", 1.0), ("library", 2.0)] {
        assert_eq!(cell(report, name, "#Threads"), Some(threads), "{name}\n{report}");
        assert_within(cell(report, name, "Time (work)"), work(name)..=threads * length(name), report);
    }
    assert_eq!(cell(report, "alone", "Work %"), Some(100.0), "{report}");
}

fn has(record: &Record, attribute: &str, value: &str) -> bool {
    record.text(attribute) == value
}

fn assert_trace(trace: &Profile, outcome: &Outcome) {
    let count = |attribute: &str, value: &str| {
        trace.records.iter().filter(|it| it.path() == "main/counted" && has(it, attribute, value)).count()
    };
    for step in ["begin", "end"] {
        assert_eq!(count(&format!("event.{step}#omp.work"), "loop"), 30);
        assert_eq!(count(&format!("event.{step}#omp.sync"), "barrier_explicit"), 30);
        let teams = trace.records.iter().filter(|it| it.number(&format!("event.{step}#omp.parallel")) == 3.0);
        assert_eq!(teams.count(), 11);
    }
    // Each wait ends, also the last of each worker.
    let waits = |attribute: &str| trace.records.iter().filter(|it| !it.text(attribute).is_empty()).count();
    assert_eq!(waits("event.begin#omp.sync"), waits("event.end#omp.sync"));
    let is_of_worker = |it: &&Record| has(it, "omp.thread.type", "worker");
    let loops = trace.records.iter().filter(is_of_worker).filter(|it| has(it, "event.end#omp.work", "loop"));
    let steps = loops.filter(|it| it.path() == "main/counted").map(|it| it.number("step"));
    assert_eq!(steps.sum::<f64>(), 2.0 * 45.0, "workers have the values of the thread that formed the team");
    let last_waits = trace.records.iter().filter(is_of_worker).filter(|it| it.path() == "main/uneven");
    let last_waits: Vec<_> = last_waits.filter(|it| !it.text("event.end#omp.sync").is_empty()).collect();
    assert_eq!(last_waits.iter().map(|it| it.number("omp.thread.id")).collect::<Vec<_>>(), [1.0, 2.0]);
    for wait in last_waits {
        let seconds = wait.number("time.inclusive.duration.ns") * 1e-9;
        assert_within(seconds, 0.040..=outcome.number("uneven.length"), "");
    }
    let in_tasks =
        trace.sum("time.duration.ns", |it| it.path() == "main/tasks" && has(it, "omp.work", "task"));
    assert_within(in_tasks * 1e-9, outcome.number("tasks.work")..=outcome.number("tasks.length"), "");
}

#[test]
fn each_region_has_the_work_and_the_waiting_of_its_teams() {
    let Some(scene) = scene_with_llvm() else { return };
    scene.compile("clang", "openmp/teams.c", "-fopenmp -o teams");
    let config = "openmp-report(output=report),runtime-report(output=plain),\
                  openmp-report(show_threads,show_thread_type,show_regions=false,include_branches=uneven,output=threads),\
                  runtime-profile(openmp.efficiency,openmp.threads,output=rows),\
                  event-trace(trace.openmp,time.inclusive,output=trace.cali)";
    let outcome = run(&scene, &format!("CALI_CONFIG='{config}' ./teams"));
    assert_teams(&scene.read("report"), &outcome);
    assert_trace(&scene.load("trace.cali"), &outcome);

    let rows = scene.load("rows.cali");
    let mut paths: Vec<_> = rows.records.iter().map(Record::path).filter(|path| !path.is_empty()).collect();
    paths.sort_unstable();
    paths.dedup();
    let expected = " /alone /counted /everywhere /everywhere/all /grouped /library /nested /nested/outer \
                    /nested/outer/inner /serial /tasks /uneven";
    assert_eq!(paths, expected.split(' ').map(|path| format!("main{path}")).collect::<Vec<_>>());
    let work = |path, thread| {
        rows.sum("sum#t.omp.work", |it| it.path() == path && it.number("omp.thread.id") == thread)
    };
    for thread in [0.0, 1.0] {
        assert_within(
            work("main/nested/outer/inner", thread),
            0.004..=2.0 * outcome.number("nested.length"),
            "",
        );
        assert_within(work("main/library", thread), 0.004..=outcome.number("library.length"), "");
        assert_within(work("main/everywhere/all", thread), 0.002..=outcome.number("everywhere.length"), "");
    }

    let (threads, length) = (scene.read("threads"), outcome.number("uneven.length"));
    let workers: Vec<_> = threads.lines().filter(|line| line.contains("worker")).collect();
    assert_eq!(workers.len(), 2, "{threads}");
    for (row, number) in workers.into_iter().zip([1.0, 2.0]) {
        let table = format!("{}\n{row}", threads.lines().next().unwrap());
        assert_eq!(cell(&table, "", " Thread"), Some(number), "{threads}");
        assert_within(cell(&table, "", "Time (barrier)"), 0.040..=length - 0.002, &threads);
    }

    // A channel that has not asked keeps one thread's time, and the workers' own paths.
    let plain = scene.read("plain");
    assert_within(cell(&plain, "uneven", "Time (E)"), 0.040..=length, &plain);
    assert!(plain.lines().any(|line| line.starts_with("inner")), "{plain}");

    let outcome = run(&scene, "CALI_CONFIG=openmp-report ./teams process");
    assert_teams(&outcome.stderr, &outcome);
}

#[test]
fn gnus_runtime_is_named_and_llvms_can_take_its_place() {
    let Some(scene) = scene_with_llvm() else { return };
    scene.compile("gcc", "openmp/teams.c", "-fopenmp -o teams");
    let outcome = run(&scene, "CALI_CONFIG=openmp-report ./teams process");
    let [message] = outcome.messages()[..] else { panic!("{outcome:?}") };
    assert!(message.contains("libgomp") && outcome.stderr.contains("LD_PRELOAD=libomp.so.5"), "{outcome:?}");
    assert_within(
        cell(&outcome.stderr, "serial", "Time (thread)"),
        0.060..=outcome.number("serial.length"),
        "",
    );
    assert!(!outcome.stderr.contains("Work %"), "{outcome:?}");
    // Here the runtime also comes before our library, and GCC's static loops never call it.
    let outcome = run(&scene, "LD_PRELOAD=libomp.so.5 CALI_CONFIG=openmp-report ./teams");
    assert_teams(&outcome.stderr, &outcome);
}

#[test]
fn ranks_share_one_report() {
    let Some(scene) = scene_with_llvm().filter(|_| Mpi::Mpich.is_installed()) else { return };
    scene.compile(&Mpi::Mpich.command("mpicc"), "openmp/ranks.c", "-cc=clang -fopenmp -o ranks");
    let config = "openmp-report(output=report),spot(openmp.efficiency,output=spot.cali),\
                  openmp-report(aggregate_across_ranks=false,output=own%mpi.rank%)";
    let outcome = run(&scene, &format!("CALI_CONFIG='{config}' {} ./ranks", Mpi::Mpich.run(2)));
    assert_eq!(outcome.messages(), [""; 0]);
    let own = [0, 1].map(|rank| {
        let report = scene.read(&format!("own{rank}"));
        assert_lopsided(
            &report,
            "solve",
            2.0 + f64::from(rank),
            0.020,
            outcome.number(&format!("length{rank}")),
        );
        report
    });
    let (report, most) =
        (scene.read("report"), 2.0 * outcome.number("length0") + 3.0 * outcome.number("length1"));
    let cell = |title| cell(&report, "solve", title);
    assert_eq!(cell("#Threads"), Some(3.0), "{report}\n{own:?}");
    assert_within(cell("Time (total)"), 0.100..=most, &report);
    assert_within(cell("Time (work) (total)"), 0.046..=most - 0.060, &report);
    assert_within(cell("Time (barrier) (total)"), 0.060..=most - 0.046, &report);
    assert_within(cell("Time (barrier) (avg)"), 0.030..=most / 2.0 - 0.023, &report);
    let whole = cell("Work % (min)").zip(cell("Barrier % (max)")).map(|(work, wait)| work + wait);
    assert_within(whole, 100.0..=100.0, &report);
    let waited = scene.load("spot.cali").sum("sum#sum#t.omp.sync", |it| it.path() == "solve");
    assert_within(waited, 0.060..=most - 0.046, "");
}
