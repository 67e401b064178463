//! `calicore config`, and with it the environment's place among the config files.

use std::fs;
use std::process::Command;

struct Outcome {
    status: i32,
    out: String,
    err: String,
}

/// Runs in a folder that has only `files`, and checks that it makes no other.
fn config(arguments: &[&str], environment: &[(&str, &str)], files: &[(&str, &str)]) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    let mut command = Command::new(env!("CARGO_BIN_EXE_calicore"));
    command.arg("config").args(arguments).current_dir(&folder).env_clear().envs(environment.iter().copied());
    let output = command.output().unwrap();
    assert_eq!(fs::read_dir(&folder).unwrap().count(), files.len());
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Outcome { status: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
}

fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in\n{text}"));
}

#[test]
fn a_string_shows_what_is_measured_by_which_query_into_which_file() {
    let string = "runtime-report(output=out/r.txt,include_regions=startswith(MPI_)),event-trace,\
                  sample-report(sample.frequency=500)";
    let shown = config(&[string], &[("CALI_SERVICES_ENABLE", "validator")], &[]);
    assert_eq!((shown.status, shown.err.as_str()), (0, ""));
    let [report, trace, samples] = shown.out.split("\n\n").collect::<Vec<_>>()[..] else {
        panic!("{}", shown.out)
    };
    assert_has(
        report,
        &["Channel runtime-report\n", "name starts with `MPI_`", "file out/r.txt\n  Query ", "Time (I)"],
    );
    assert_has(trace, &["Channel event-trace\n", "every record", "a new file DATE_PID_RANDOM.cali"]);
    assert_has(samples, &["Channel sample-report\n", "500 samples", "\n  Query "]);
}

#[test]
fn ranks_calls_pages_and_checkpoints_are_described() {
    let string = "runtime-report(mpi.include=MPI_Send,mpi.message.size,rank.stats),\
                  sample-report(output=r.html,sample.by=l3,checkpoint=5)";
    let shown = config(&[string], &[], &[]);
    assert_eq!((shown.status, shown.err.as_str()), (0, ""));
    let mpi =
        ["each call of MPI_Send is a region", "each message", "under MPI, give one report", "Slowest rank"];
    assert_has(&shown.out, &mpi);
    assert_has(&shown.out, &["an HTML page, with hot source lines, to", ", by l3", "a checkpoint every 5 s"]);
}

#[test]
fn every_recipe_can_be_described() {
    for recipe in calicore_configs::Catalog::default().recipes() {
        let shown = config(&[&recipe], &[], &[]);
        assert_eq!(shown.status, 0, "{}", shown.err);
        let has_outlet = ["\n  Writes ", "\n  Tools "].iter().any(|title| shown.out.contains(title));
        assert!(has_outlet || shown.err.contains("help: "), "{}", shown.out);
    }
}

#[test]
fn a_mistake_is_pointed_at() {
    for shown in
        [config(&["runtime-reprot"], &[], &[]), config(&[], &[("CALI_CONFIG", "runtime-reprot")], &[])]
    {
        assert_eq!(shown.status, 2);
        assert_has(&shown.err, &["^^^^^^^^^^^^^^", "did you mean `runtime-report`?"]);
    }
}

#[test]
fn the_environment_beats_the_profiles_in_the_folders_file() {
    let file = "CALI_CONFIG_PROFILE=other\nCALI_REPORT_CONFIG=\"select count()\"\nCALI_REPORT_FILENAME=a\n\
                # [mine]\nCALI_SERVICES_ENABLE=event:timer:report\nCALI_REPORT_FILENAME=b\n\
                # [other]\nCALI_CONFIG=spot\n";
    let environment = [("CALI_CONFIG_PROFILE", "mine"), ("CALI_REPORT_FILENAME", "c")];
    let shown = config(&[], &environment, &[("caliper.config", file)]);
    assert_eq!((shown.status, shown.err.as_str()), (0, ""));
    assert_eq!(
        shown.out,
        "\
Config files: caliper.config
Profiles: default, mine
  CALI_CONFIG_PROFILE=mine  (environment)
  CALI_REPORT_CONFIG=select count()  (profile default)
  CALI_REPORT_FILENAME=c  (environment)
  CALI_SERVICES_ENABLE=event:timer:report  (profile mine)

Channel default
  Records  each begin, set and end of an annotation
  With     the open regions
           what began, was set or ended
           the time, and the time since the thread's last record
  Keeps    every record; over 2 MiB a thread, on disk
  Writes   a query's answer to the file c
  Query    select count() FORMAT table
  Ranks    under MPI, each write their own
  Saves    a checkpoint every 60 s
"
    );
    assert_has(
        &config(&[], &[], &[("caliper.config", file)]).out,
        &["Profiles: default, other", "Channel spot"],
    );
}

#[test]
fn named_files_take_the_place_of_the_folders() {
    let files = [("caliper.config", "CALI_CONFIG=spot"), ("a", "CALI_CONFIG=event-trace\noops")];
    let shown = config(&[], &[("CALI_CONFIG_FILE", "a,gone")], &files);
    assert!(shown.status == 0 && !shown.out.contains("spot"));
    assert_has(&shown.out, &["Config files: a\n", "Channel event-trace"]);
    assert_has(&shown.err, &["a:2: `oops` is not NAME=VALUE", "cannot read the config file \"gone\""]);
}

#[test]
fn warnings_leave_the_rest_described() {
    let environment = [
        ("CALI_SERVICES_ENABLE", "event,ldms,timr,recorder"),
        ("CALI_RECORDER_DIRECTORY", "new"),
        ("CALI_RECORDER_FILNAME", "x"),
        ("CALI_LOG_LOGFILE", "log"),
        ("CALI_CHANNEL_FLUSH_ON_EXIT", "false"),
        ("CALI_CALIPER_ATTRIBUTE_DEFAULT_SCOPE", "bar"),
    ];
    let shown = config(&[], &environment, &[]);
    assert_eq!(shown.status, 0);
    assert_has(&shown.out, &["a new file new/DATE_PID_RANDOM.cali", "only when the program flushes it"]);
    assert_has(
        &shown.err,
        &["`ldms`", "mean `timer`?", "mean `CALI_RECORDER_FILENAME`?", "Invalid value \"bar\""],
    );
}

#[test]
fn with_no_config_nothing_is_measured() {
    for shown in [config(&[], &[], &[]), config(&[""], &[], &[])] {
        assert_eq!((shown.status, shown.err.as_str()), (0, ""));
        assert_has(&shown.out, &["Nothing is measured"]);
    }
}
