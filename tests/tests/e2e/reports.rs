//! The recipes' output, in the run and through `calicore report`.

use calicore_tests::{Scene, checkout, perf_is_allowed, skip};

use crate::assert_about;

fn scene() -> Scene {
    let scene = Scene::new();
    scene.build("annotated", "");
    scene.build("paths", "-ldl");
    scene
}

/// The lines from the one that starts with `title` to the next blank one, each as its cells.
fn table<'a>(report: &'a str, title: &str) -> Vec<Vec<&'a str>> {
    let lines =
        report.lines().skip_while(|line| !line.starts_with(title)).take_while(|line| !line.is_empty());
    lines.map(|line| line.split("  ").map(str::trim).filter(|cell| !cell.is_empty()).collect()).collect()
}

fn number(cell: &str) -> f64 {
    cell.replace(',', "").parse().unwrap()
}

#[test]
fn the_callpath_report_leads_with_functions_keeps_regions_on_top_and_adds_up() {
    if !perf_is_allowed() {
        return;
    }
    let report =
        scene().shell("CALI_CONFIG=callpath-sample-report,threshold=0 ./annotated waits").success().stderr;
    let functions = table(&report, "Hottest functions");
    assert_eq!(functions[0], ["Hottest functions", "Self %", "Total %", "Source"]);
    assert!(
        functions[1][0] == "burn" && number(functions[1][1]) > 90.0 && functions[1][3].starts_with("work.h:"),
        "{report}"
    );
    assert!(report.find("Hottest") < report.find("\nPath"));

    let tree = table(&report, "Path");
    assert_eq!(tree[0], ["Path", "Samples", "Time (sec)", "Time %", "Waiting (sec)"]);
    let place =
        |name: &str| tree.iter().position(|row| row[0] == name).unwrap_or_else(|| panic!("{name}: {report}"));
    // Three workers of 0.2 s come before the main thread's 0.3 s, and that before its nap.
    assert!(
        ["(no region)", "> plain", "all", "compute", "> busy_in", "nap"].map(place).is_sorted(),
        "{report}"
    );
    let (outside, all) = (&tree[place("(no region)")], &tree[place("all")]);
    let samples = report.split(" samples of").next().unwrap().rsplit(' ').next().unwrap();
    assert_eq!(number(outside[1]) + number(all[1]), number(samples));
    assert!((number(outside[3]) + number(all[3]) - 100.0).abs() < 0.11, "{report}");
    assert_about(number(outside[2]), 0.6, &report);
    assert!(number(tree[place("nap")].last().unwrap()) >= 0.29 && !report.contains("_start"), "{report}");
}

#[test]
fn options_choose_columns_tables_and_widths() {
    let scene = scene();
    let report = |config: &str| {
        scene.shell(&format!("calicore run -P '{config}' -- ./paths inlining")).success().stderr
    };
    let columns = |config: &str| table(&report(config), "Path")[0].join(" ").replace(" Waiting (sec)", "");
    assert_eq!(columns("sample-report"), "Path Samples Time (sec) Time % Function");
    assert_eq!(
        columns("sample-report(source.function=false,source.module,source.location)"),
        "Path Samples Time (sec) Time % Module Source"
    );
    assert!(report("sample-report(callpath)").contains("> inlined_outer"));

    let flat =
        report("callpath-sample-report(callpath=false,source.location,source.module,max_column_width=500)");
    assert!(flat.contains("> burn") && !flat.contains("> main") && !flat.contains("truncated"), "{flat}");
    assert!(
        table(&flat, "Hottest lines")[1][0].contains("programs/work.h:")
            && table(&flat, "Hottest modules")[1][0].ends_with("/paths"),
        "{flat}"
    );
    let narrow = report("callpath-sample-report(max_column_width=20)");
    assert!(
        narrow.contains("> inl") && narrow.contains("..") && !narrow.contains("inlined_outer"),
        "{narrow}"
    );
}

#[test]
fn sample_report_sorts_the_functions_of_a_region() {
    let report =
        scene().shell("calicore run -P sample-report,sample.frequency=1000 -- ./paths vdso").success().stderr;
    let rows = report.lines().filter_map(|line| line.trim().strip_prefix("|-"));
    let seconds: Vec<_> = rows.map(|row| number(row.split_whitespace().nth(1).unwrap())).collect();
    assert!(seconds.len() > 1 && seconds.iter().rev().is_sorted(), "{report}");
}

#[test]
fn sample_frequency_sets_the_number_of_samples_and_not_their_time() {
    if perf_is_allowed() {
        for frequency in [200.0, 1000.0] {
            let profile = scene().launch(&format!("sample.frequency={frequency}"), "./paths inlining").0;
            assert_about(profile.samples(|_| true), 0.25 * frequency, frequency);
            assert_about(profile.seconds(|_| true), 0.25, frequency);
        }
    }
}

#[test]
fn a_profile_has_the_attributes_that_its_options_ask_for_in_every_format() {
    let scene = scene();
    let keys = |options: &str| {
        scene
            .shell(&format!(
                "calicore run -P 'sample-profile(output.format=json,{options})' -- ./paths inlining"
            ))
            .success();
        let records: Vec<serde_json::Map<_, _>> =
            serde_json::from_str(&scene.read("sample_profile.json")).unwrap();
        let hottest = records.iter().max_by_key(|record| record["count"].as_u64()).unwrap();
        hottest.keys().cloned().collect::<Vec<_>>().join(" ")
    };
    assert_eq!(keys(""), "count module#cali.sampler.pc scount source.function#cali.sampler.pc");
    assert_eq!(
        keys("callpath,source.location,source.module=false,source.function=false"),
        "count scount source.function#callpath.address sourceloc#cali.sampler.pc"
    );
    scene
        .shell("CALI_CONFIG=sample-profile,output.format=json-split,output=split ./annotated macros")
        .success();
    let split: serde_json::Value = serde_json::from_str(&scene.read("split.json")).unwrap();
    assert!(split["nodes"].as_array().unwrap().iter().any(|node| node["label"] == "pack"), "{split}");
}

#[test]
fn calicore_report_prints_what_the_run_printed() {
    let scene = scene();
    for (options, command) in [
        ("callpath", "./annotated waits"),
        ("callpath=false", "./annotated macros"),
        ("callpath", "calicore run -- ./paths huge"),
    ] {
        let config = format!(
            "callpath-sample-report,sample-report(output=table),sample-profile(source.location),{options}"
        );
        let run = scene.shell(&format!("CALI_CONFIG='{config}' {command}")).success();
        assert_eq!(scene.shell("calicore report sample_profile.cali").success().stdout, run.stderr);
        let table =
            scene.shell(&format!("calicore report -P sample-report,{options} sample_profile.cali")).success();
        assert_eq!(table.stdout, scene.read("table"));
    }
}

#[test]
fn calicore_report_merges_files_and_folders() {
    let scene = scene();
    scene.shell("for name in a b; do CALI_CONFIG=sample-profile,callpath,output=runs/$name ./annotated macros; done; gzip runs/b.cali").success();
    let samples: f64 = ["runs/a.cali", "runs/b.cali.gz"]
        .iter()
        .map(|file| scene.load(file).samples(|record| record.path().ends_with("pack")))
        .sum();
    let report =
        scene.shell("calicore report runs -P threshold=0 -o merged.txt && cat merged.txt").success().stdout;
    assert!(
        report.starts_with("annotated: 2 processes, 2 threads") && !report.contains("folded"),
        "{report}"
    );
    assert_eq!(number(table(&report, "Path").iter().find(|row| row[0] == "pack").unwrap()[1]), samples);

    assert!(report.contains("note: these processes did not all run at the same time"), "{report}");

    let cut = scene.shell("head -c -20 runs/a.cali >cut.cali; calicore report cut.cali");
    assert!(
        cut.status.code() == Some(1) && cut.stderr.contains("cut.cali:") && cut.stdout.contains("> burn"),
        "{cut:?}"
    );
    for (arguments, cause) in [
        ("annotated", "not a .cali file"),
        ("nothing", "cannot open"),
        ("runs -o runs/a.cali", "would be replaced"),
        ("runs -P treshold=0", "did you mean `threshold`?"),
    ] {
        let outcome = scene.shell(&format!("calicore report {arguments}"));
        assert!(
            !outcome.status.success() && outcome.stdout.is_empty() && outcome.stderr.contains(cause),
            "{outcome:?}"
        );
    }
}

#[test]
fn calicore_report_shows_another_tools_timings_by_region() {
    let scene = Scene::new();
    let file = "__rec=node,id=12,attr=10,data=256,parent=3\n__rec=node,id=13,attr=8,data=region,parent=12\n\
                __rec=node,id=14,attr=10,data=1,parent=2\n__rec=node,id=15,attr=8,data=sum#time.duration.ns,parent=14\n\
                __rec=node,id=16,attr=8,data=mpi.rank,parent=14\n__rec=node,id=17,attr=8,data=max#bytes,parent=14\n\
                __rec=node,id=20,attr=13,data=main\n__rec=node,id=21,attr=13,data=io,parent=20\n\
                __rec=node,id=22,attr=13,data=solve,parent=20\n\
                __rec=ctx,ref=20,attr=15=16=17,data=1000000000=0=1\n__rec=ctx,ref=21,attr=15=16=17,data=2000000000=0=50\n\
                __rec=ctx,ref=22,attr=15=16=17,data=3000000000=0=7\n__rec=ctx,ref=22,attr=15=16=17,data=4000000000=1=9\n";
    std::fs::write(scene.path("other.cali"), file).unwrap();
    let report = scene.shell("calicore report other.cali").success().stdout;
    let rows: Vec<_> = table(&report, "Path").iter().map(|row| row.join(" ")).collect();
    assert_eq!(
        rows,
        [
            "Path Self (sec) Total (sec) Total % max#bytes",
            "main 1.000000 10.000000 100.0 1",
            "solve 7.000000 7.000000 70.0 9",
            "io 2.000000 2.000000 20.0 50"
        ]
    );
}

#[test]
fn calicore_report_has_rows_for_each_of_calipers_files() {
    let Ok(files) = std::fs::read_dir(checkout().join("../shared/caliper-files")) else {
        return skip("Caliper's sample files are absent");
    };
    let scene = Scene::new();
    for path in
        files.map(|file| file.unwrap().path()).filter(|path| path.extension() == Some("cali".as_ref()))
    {
        std::fs::write(scene.path("file.cali"), std::fs::read(&path).unwrap()).unwrap();
        let outcome = scene.shell("calicore report file.cali").success();
        assert!(
            table(&outcome.stdout, "Path").len() > 2 && outcome.stderr.is_empty(),
            "{path:?}: {outcome:?}"
        );
    }
}

/// One record per `(region, function, time)`, with the time under the name `attribute`.
fn foreign_file(attribute: &str, records: &[(&str, &str, &str)]) -> String {
    let mut file = format!(
        "__rec=node,id=12,attr=10,data=256,parent=3\n__rec=node,id=13,attr=8,data=region,parent=12\n\
         __rec=node,id=14,attr=10,data=1,parent=5\n__rec=node,id=15,attr=8,data={attribute},parent=14\n\
         __rec=node,id=20,attr=13,data=main\n"
    );
    for (id, (region, function, time)) in (30..).step_by(2).zip(records) {
        file += &format!("__rec=node,id={id},attr=13,data={region},parent=20\n");
        if !function.is_empty() {
            file += "__rec=node,id=16,attr=8,data=source.function#cali.sampler.pc,parent=3\n";
            file += &format!("__rec=node,id={},attr=16,data={function},parent={id}\n", id + 1);
        }
        file += &format!("__rec=ctx,ref={},attr=15,data={time}\n", id + usize::from(!function.is_empty()));
    }
    file
}

#[test]
fn calicore_report_totals_other_tools_samples_and_times_of_every_name() {
    let scene = Scene::new();
    for (name, text) in [
        ("samples", foreign_file("scount", &[("a", "f", "3"), ("b", "f", "1")])),
        ("nano", foreign_file("time.duration.ns", &[("a", "", "3e9")])),
        ("seconds", foreign_file("scount", &[("a", "", "1")])),
        ("unknown", foreign_file("time.duration", &[("a", "", "5")])),
    ] {
        std::fs::write(scene.path(name), text).unwrap();
    }
    let rows = |arguments: &str| {
        let report = scene.shell(&format!("calicore report {arguments}")).success().stdout;
        table(&report, "Path")[1..].iter().map(|row| row.join(" ").replace(".000000", "")).collect::<Vec<_>>()
    };
    assert_eq!(rows("samples"), ["main 4 100.0", "a 3 75.0", "> f 3 75.0", "b 1 25.0", "> f 1 25.0"]);
    for files in ["nano seconds", "seconds nano"] {
        assert_eq!(rows(files), ["main 4 100.0", "a 4 4 100.0"]);
    }
    assert!(scene.shell("calicore report unknown nano").stderr.contains("`time.duration` has no known unit"));
}

#[test]
fn calicore_report_says_what_its_files_lack() {
    let scene = scene();
    scene.shell("for path in true false; do CALI_CONFIG=sample-profile,callpath=$path,output=$path ./annotated macros; done").success();
    for (script, note) in [
        ("calicore report true.cali false.cali", "1 of the files were recorded without callpath"),
        ("calicore report -P source.location true.cali", "recorded without source.location"),
        ("cat true.cali true.cali | calicore report -", "this head does not describe the tables"),
    ] {
        let report = scene.shell(script).success().stdout;
        assert!(report.contains(note), "{report}");
    }
    assert!(!scene.shell("calicore report false.cali").success().stdout.contains("note: 1 of"));
    assert_eq!(scene.shell("calicore report -P output=x true.cali").status.code(), Some(2));
}

#[test]
fn our_work_at_exit_is_not_sampled() {
    let scene = Scene::new();
    scene.build("script", "");
    // Gathering so many rows takes the time of dozens of samples.
    for source in ["", ",sample.source=timer"] {
        let samples = format!("sample-profile(output=run,callpath,sample.frequency=2000{source})");
        let script = "./script $(seq 10000 | sed 's/.*/+r& -r&/')";
        scene.shell(&format!("CALI_CONFIG='{samples},runtime-report(output=/dev/null)' {script}")).success();
        let profile = scene.load("run.cali");
        assert!(profile.samples(|record| record.stack().contains("main")) > 0.0, "{source}");
        assert_eq!(profile.samples(|record| record.stack().contains("Channels::finish")), 0.0, "{source}");
    }
}
