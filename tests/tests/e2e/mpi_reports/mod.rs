//! One report over all ranks.

mod apart;

use calicore_tests::{Mpi, Outcome, Profile, Scene, has_program, prefix};

/// Each MPI, with `steps.cpp` built for it.
fn scenes() -> impl Iterator<Item = (Mpi, Scene)> {
    Mpi::all().into_iter().map(|mpi| {
        let scene = Scene::new();
        mpi.compile(&scene, "steps.cpp", "-O0 -o steps");
        (mpi, scene)
    })
}

/// The numbers in each row that starts with `name`.
fn rows(text: &str, name: &str) -> Vec<Vec<f64>> {
    let lines = text
        .lines()
        .map(str::split_whitespace)
        .filter_map(|mut words| (words.next() == Some(name)).then_some(words));
    lines.map(|words| words.filter_map(|word| word.parse().ok()).collect()).collect()
}

/// The one row of `work` in `runtime-report,rank.stats,region.count`, for `ranks` ranks that each ran it `rounds` times.
#[track_caller]
fn assert_work(row: &[f64], ranks: f64, rounds: f64) {
    let [least, mean, most, _, _, entered, ref calls @ ..] = row[..] else { panic!("{row:?}") };
    let total = rounds * ranks * (ranks + 1.0) / 2.0;
    // As in Caliper, the mean of integers is cut to one.
    let expected = [rounds, (total / ranks).floor(), rounds * ranks, total];
    assert_eq!((entered, calls), (ranks, &expected[..]), "{row:?}");
    // A sleep is never shorter than asked.
    let naps = [least / rounds, mean * ranks / total, most / rounds / ranks];
    assert!(least <= mean && mean <= most && naps.iter().all(|&nap| nap > 0.0099), "{row:?}");
}

const COUNTED: &str = "runtime-report,rank.stats,region.count";

fn sum_at(profile: &Profile, metric: &str, path: &str) -> f64 {
    profile.sum(metric, |record| record.path() == path)
}

#[test]
fn ranks_give_one_report_with_or_without_a_call() {
    for (mpi, scene) in scenes() {
        let run = |variables: &str, ranks, script: &str| -> Outcome {
            scene.shell(&format!("{variables} {} ./steps {script}", mpi.run(ranks))).success()
        };
        a_manager_made_after_init(&scene, &run);
        every_recipe_from_the_environment(&scene, &run);

        // A script around the program takes nothing from its ranks, and a mistake is said once.
        let config = "runtime-report(rank.stats,region.count,output=wrapped),\
                      event-trace(trace.mpi,mpi.exclude=MPI_None,output=wrapped-%mpi.rank%.cali)";
        let script = "sh -c './steps init work finalize; true'";
        let wrapped = scene.shell(&format!("{} calicore run -P '{config}' {script}", mpi.run(2))).success();
        assert_eq!(scene.files("wrapped"), ["wrapped", "wrapped-0.cali", "wrapped-1.cali"]);
        assert_work(&rows(&scene.read("wrapped"), "work")[0], 2.0, 1.0);
        assert!(matches!(wrapped.messages()[..], [only] if only.contains("MPI_None")), "{wrapped:?}");
        let is_init =
            |record: &calicore_tests::Record| record.text("event.end#mpi.function") == "MPI_Init_thread";
        assert_eq!(scene.load("wrapped-1.cali").sum("mpi.rank", is_init), 1.0);

        // Each flush shows all so far. Rank 0 takes messages of any tag while the others are in theirs.
        let twice = run("", 3, &format!("init add={COUNTED} start work flush work wildcard flush finalize"));
        let [first, second] = &rows(&twice.stderr, "work")[..] else { panic!("{twice:?}") };
        assert_work(first, 3.0, 1.0);
        assert_work(second, 3.0, 2.0);
        assert_eq!((twice.number("sum"), twice.messages()), (3.0, vec![]));

        // Rank 0 has no annotation and comes late, and the tables of the others are too long for one message.
        let script =
            "init set=CALI_CALIPER_ATTRIBUTE_DEFAULT_SCOPE:process except=0 many only=0 nap=300 finalize";
        let late = run(&format!("CALI_CONFIG={COUNTED},umpire.totals"), 4, script);
        let regions = rows(&late.stderr, "region");
        assert!(
            regions.len() == 3000 && regions.iter().all(|row| row[6..] == [3.0, 1.0, 1.0, 1.0, 3.0]),
            "{late:?}"
        );
        assert!(
            matches!(late.messages()[..], [only] if only.contains("umpire.totals")),
            "{:?}",
            late.messages()
        );
    }
}

type Run<'a> = &'a dyn Fn(&str, u32, &str) -> Outcome;

fn a_manager_made_after_init(scene: &Scene, run: Run<'_>) {
    let config = "runtime-report,max_column_width=200,calc.inclusive,mpi-report";
    let outcome = run("", 4, &format!("init add={config} start work flush finalize"));
    let text = outcome.stdout.clone() + &outcome.stderr;
    let ([main], [work], [barrier]) =
        (&rows(&text, "main")[..], &rows(&text, "work")[..], &rows(&text, "MPI_Barrier")[..])
    else {
        panic!("{text}");
    };
    // The barrier keeps every rank in `main` until the last has worked.
    assert!(main[2] >= 0.04 && main[0] >= work[0] && main[3] == 100.0 && work[1] >= 0.025, "{text}");
    assert_eq!(
        (&barrier[..2], text.matches("MPI_").count(), outcome.messages()),
        (&[1.0, 1.0][..], 1, vec![]),
        "{text}"
    );

    run("", 4, "init add=spot,profile.mpi start work flush finalize");
    let [file] = &scene.files("2")[..] else { panic!("{:?}", scene.files("")) };
    let spot = scene.load(file);
    let calls = ["main", "main/work", "main/odd", "main/MPI_Barrier"]
        .map(|path| sum_at(&spot, "sum#sum#rc.count", path));
    assert_eq!((calls, spot.globals.number("mpi.world.size")), ([4.0, 10.0, 2.0, 4.0], 4.0));
    assert_eq!(sum_at(&spot, "max#sum#rc.count", "main/work"), 4.0);
    assert!(sum_at(&spot, "max#inclusive#sum#time.duration", "main/work") >= 0.04);
}

fn every_recipe_from_the_environment(scene: &Scene, run: Run<'_>) {
    let config = "runtime-report(rank.stats,region.count),runtime-profile(output=all,region.count),\
                  loop-report(iteration_interval=4,output=loops),spot(timeseries,timeseries.iteration_interval=4,output=spot.cali),\
                  event-trace(output=trace-%mpi.rank%.cali),runtime-profile(output=own-%mpi.rank%.cali)";
    let outcome = run(&format!("CALI_CONFIG='{config}'"), 3, "init work loop finalize");
    let own = scene.load("own-2.cali").records;
    assert_eq!(own.iter().find(|record| record.path() == "main/work").unwrap().number("mpi.rank"), 2.0);
    let [work] = &rows(&outcome.stderr, "work")[..] else { panic!("{outcome:?}") };
    assert_work(work, 3.0, 1.0);
    assert!(
        rows(&outcome.stderr, "odd")[0][4..6] == [1.0, 1.0] && outcome.messages().is_empty(),
        "{outcome:?}"
    );

    assert_eq!(scene.files("all"), ["all.cali"]);
    let all = scene.load("all.cali");
    for rank in [0.0, 1.0, 2.0] {
        let is_own = |record: &calicore_tests::Record| {
            record.path() == "main/work" && record.number("mpi.rank") == rank
        };
        assert_eq!(all.sum("sum#rc.count", is_own), rank + 1.0);
        let trace = scene.load(&format!("trace-{rank}.cali"));
        let ends = trace.records.iter().filter(|record| record.text("event.end#region") == "work");
        assert_eq!((ends.count() as f64, trace.globals.number("calicore.rank")), (rank + 1.0, rank));
    }
    // The longest loop has 10 iterations, in blocks of 4.
    let loops = scene.read("loops");
    assert_eq!(
        ["steps", "0", "4", "8"].map(|name| rows(&loops, name).last().unwrap()[0]),
        [10.0, 4.0, 4.0, 2.0],
        "{loops}"
    );
    let spot = scene.load("spot.cali");
    assert_eq!(
        spot.sum("max#sum#loop.iterations", |record| record.text("spot.channel") == "timeseries"),
        10.0
    );
}

#[test]
fn fortran_reports_in_a_plain_finalize() {
    for mpi in Mpi::all().into_iter().filter(|_| has_program("gfortran")) {
        let scene = Scene::new();
        mpi.compile(
            &scene,
            "report.f90",
            &format!("-o report -I{}/include/caliper/fortran", prefix().display()),
        );
        let services = "CALI_SERVICES_ENABLE=aggregate,event,mpi,mpireport,timestamp";
        let outcome = scene.shell(&format!("{services} {} ./report", mpi.run(3))).success();
        let text = outcome.stdout.clone() + &outcome.stderr;
        let ([main], [work]) = (&rows(&text, "main")[..], &rows(&text, "work")[..]) else { panic!("{text}") };
        assert!((main[0], work[0]) == (3.0, 6.0) && main[3] >= work[3], "{text}");

        let query = "CALI_MPIREPORT_LOCAL_CONFIG='select sum(count) where mpi.function group by mpi.function' \
                     CALI_MPIREPORT_CONFIG='select mpi.function,sum(sum#count),tally(sum#count) group by mpi.function format table'";
        let outcome = scene
            .shell(&format!("{services} CALI_MPI_WHITELIST=all {query} {} ./report", mpi.run(3)))
            .success();
        assert_eq!(
            rows(&(outcome.stdout.clone() + &outcome.stderr), "MPI_Barrier"),
            [[3.0, 3.0]],
            "{outcome:?}"
        );
    }
}
