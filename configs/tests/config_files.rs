//! Config files and profiles. The environment's place among them is tested with `calicore config`.
//!
//! Other projects' files are not part of the repository. They are looked for under `config/` in
//! `CALICORE_SAMPLES`, or else in `../shared/caliper-files`.

use std::path::{Path, PathBuf};
use std::{env, fs};

use calicore_configs::{Channel, Counters, Output, Variables, View};
use proptest::prelude::*;

fn of(pairs: &[(&str, &str)]) -> Variables {
    Variables::of(pairs.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())))
}

/// Loads `files` into `variables`. The messages have the files' names as 0, 1 and so on.
fn load(variables: &mut Variables, files: &[&[u8]]) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let prefix = format!("{}/", folder.path().display());
    let paths: Vec<_> = (0..files.len()).map(|number| format!("{prefix}{number}")).collect();
    paths.iter().zip(files).for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
    variables.set("CALI_CONFIG_FILE", &paths.join(","));
    variables.load().iter().map(|message| message.replace(&prefix, "")).collect()
}

fn value_of(line: &str) -> String {
    let mut variables = of(&[]);
    assert_eq!(load(&mut variables, &[line.as_bytes()]), [""; 0], "{line}");
    variables.get("CALI_X").unwrap()
}

#[test]
fn set_beats_chosen_profiles_which_beat_the_default_which_beats_preset() {
    let file = b"CALI_A=default\nCALI_B=default\nCALI_C=default\nCALI_D=default\nCALI_CONFIG_PROFILE=two,one\n\
                 # [one]\nCALI_A=one\nCALI_B=one\n# [two] the second\nCALI_B=two\nCALI_C=two\n# [three]\nCALI_E=three";
    let mut variables = of(&[("CALI_A", "set")]);
    let names = ["CALI_A", "CALI_B", "CALI_C", "CALI_D", "CALI_E"];
    names.iter().for_each(|name| variables.preset(name, "preset"));
    let values = |variables: &Variables| names.map(|name| variables.get(name).unwrap());
    assert!(load(&mut variables, &[file]).is_empty());
    assert_eq!(values(&variables), ["set", "one", "two", "default", "preset"]);
    assert_eq!(variables.profiles(), ["two", "one"]);

    variables.set("CALI_CONFIG_PROFILE", "three");
    assert!(load(&mut variables, &[file]).is_empty());
    assert_eq!(values(&variables), ["set", "default", "default", "default", "three"]);
}

#[test]
fn a_later_file_adds_to_an_earlier_and_a_files_profile_replaces_a_built_in_one() {
    let mut variables = of(&[("CALI_CONFIG_PROFILE", "my profile:serial-trace thread-trace")]);
    let first = b"CALI_A=1\nCALI_B=1\n# [serial-trace]\nCALI_C=1\n";
    assert!(load(&mut variables, &[first, b"CALI_B=2\n[my profile]\nCALI_D=2\n"]).is_empty());
    assert_eq!(
        ["CALI_A", "CALI_B", "CALI_C", "CALI_D"].map(|name| variables.get(name).unwrap()),
        ["1", "2", "1", "2"]
    );
    assert_eq!(variables.get("CALI_TIMER_INCLUSIVE_DURATION"), None);
    assert!(variables.get("CALI_SERVICES_ENABLE").unwrap().contains("pthread"));
}

#[test]
fn a_file_as_people_save_it_means_the_same() {
    let clean =
        "CALI_CONFIG_PROFILE=p\n# [p]\nCALI_SERVICES_ENABLE=event,report\nCALI_REPORT_FILENAME=é.txt\n";
    let wide = |unit: fn(u16) -> [u8; 2]| format!("\u{feff}{clean}").encode_utf16().flat_map(unit).collect();
    let texts = [
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        format!("\u{feff}{clean}"),
        clean.trim_end().to_owned(),
        clean.replace("CALI", "export CALI"),
        clean.replace('=', " = ").replace('\n', " \t\n\n  "),
        clean.replace('=', "=\"").replace('\n', "\"\n").replace("]\"", "]"),
        clean.replace('=', "='").replace('\n', "';\n").replace("]';", "]"),
        clean.replace('\n', "  # it's \"so\" [sic]\n"),
        clean.replace(',', ":"),
        clean.replace(',', ", "),
        clean.replace(',', ",\\\n    "),
        clean.replace("event,report", "\"event\", \"report\""),
        clean.replace("# [p]", "#[ p ]\n#CALI_REPORT_FILENAME=a[0]"),
    ];
    let mut files: Vec<Vec<u8>> = texts.map(String::into_bytes).into();
    files.extend([
        wide(u16::to_le_bytes),
        wide(u16::to_be_bytes),
        [b"# caf\xe9\n", clean.as_bytes()].concat(),
    ]);
    for file in files {
        let (mut variables, shown) = (of(&[]), String::from_utf8_lossy(&file));
        assert_eq!(load(&mut variables, &[&file]), [""; 0], "{shown}");
        let channel = Channel::from_variables("default", &variables).unwrap().expect(&shown);
        assert!(channel.events.is_some() && channel.warnings.is_empty(), "{shown}");
        assert_eq!(channel.reports[0].output, Output::File("é.txt".into()), "{shown}");
    }
}

#[test]
fn values_keep_what_belongs_to_them() {
    for (line, value) in [
        (r#"CALI_X="select sum#a as \"T #1\"" # why"#, r#"select sum#a as "T #1""#),
        (r#"CALI_X='as "T" \n'"#, r#"as "T" \n"#),
        (r#"CALI_X=select sum#a as "T #1" # why"#, r#"select sum#a as "T #1""#),
        (r#"CALI_X=out/"a b"\ c.cali"#, "out/a b c.cali"),
        ("CALI_X=\"select a\n  where b=1\"\nCALI_Y=1", "select a\n  where b=1"),
        ("CALI_X=“a b”", "a b"),
        ("CALI_X=bob's=1", "bob's=1"),
        ("CALI_X= # none", ""),
        ("CALI_X=a\\", "a"),
        ("cali_x=1\nCALI_X=2", "2"),
    ] {
        assert_eq!(value_of(line), value, "{line}");
    }
}

#[test]
fn inner_quotes_and_backslashes_stay_unless_they_are_calipers_escapes() {
    for value in [
        r"runtime-report,include_regions=regex(my_\w+)",
        r#"runtime-report,metadata(b="x,y")"#,
        r#"runtime-report(output="a,b.txt")"#,
        r#"runtime-report(output="a \"b\".txt")"#,
        r#"match("f(int)"),regex(a\.b\\c),a\,b"#,
    ] {
        assert_eq!(value_of(&format!("CALI_X={value}")), value);
        assert_eq!(value_of(&format!("export CALI_X = {value}; # why")), value);
    }
    for (written, value) in [
        (r#"select\ sum\(x\)\ as\ \"T\""#, r#"select sum(x) as "T""#),
        (r#"spot(output=\"a,b\")"#, r#"spot(output="a,b")"#),
        (r#"include_regions=\"regex(\w\\d)\""#, r#"include_regions="regex(\w\d)""#),
        (r#""regex(my_\w+\.\\d)""#, r"regex(my_\w+\.\d)"),
    ] {
        assert_eq!(value_of(&format!("CALI_X={written}")), value);
    }
}

#[test]
fn a_bad_line_is_named_and_the_rest_holds() {
    let file = b"CALI_A=1\nCALI_B: 2\nCALI_C=\"open\nCALI_D=\"a\" b\nCALI_SERVICE_ENABLE=event\nCALI_E=\xe9\nCALI_F=6\n\
                 # times in [ms]\nCALI_G=7\n";
    let mut variables = of(&[]);
    let messages = load(&mut variables, &[file]);
    assert_eq!(
        messages.iter().map(|message| message.split_once("\nhelp: ").unwrap().0).collect::<Vec<_>>(),
        [
            "0:2: `CALI_B: 2` is not NAME=VALUE, and is left out",
            "0:3: CALI_C is left out: its quote is not closed",
            "0:4: CALI_D is left out: text follows its closing quote",
            "0:5: unknown variable `CALI_SERVICE_ENABLE`",
            "0:6: CALI_E is left out: its value is not UTF-8",
            "0:8: the brackets in this comment start the profile `ms`, so the variables below it are not in force",
        ]
    );
    assert!(messages[3].ends_with("did you mean `CALI_SERVICES_ENABLE`?"));
    let names: Vec<_> = variables.in_force().into_iter().map(|(name, ..)| name).collect();
    assert_eq!(names, ["CALI_A", "CALI_CONFIG_FILE", "CALI_F"]);
}

#[test]
fn a_file_that_cannot_be_read_is_said() {
    let folder = tempfile::tempdir().unwrap();
    let messages = of(&[("CALI_CONFIG_FILE", &format!("{0}/a:{0}", folder.path().display()))]).load();
    assert!(
        messages[0].contains("/a\": No such file") && messages[1].contains("Is a directory"),
        "{messages:?}"
    );
    let messages = load(&mut of(&[]), &[b"\x7fELF\0\0", &[b'#'; (1 << 20) + 1]]);
    assert!(messages[0].contains("not text") && messages[1].contains("more than 1 MiB"), "{messages:?}");
}

#[test]
fn an_unknown_profile_gets_the_nearest_and_all_known_ones() {
    let mut variables = of(&[("CALI_CONFIG_PROFILE", "serial-trce,mine")]);
    assert_eq!(
        load(&mut variables, &[b"# [mine]\nCALI_A=1"]),
        [
            "unknown profile `serial-trce` in CALI_CONFIG_PROFILE\nhelp: did you mean `serial-trace`? (the profiles \
          are default, event-trace, flat-function-profile, mine, mpi-msg-trace, mpi-runtime-report, \
          runtime-report, serial-trace, thread-trace)"
        ]
    );
    assert_eq!(variables.get("CALI_A").unwrap(), "1");
}

#[test]
fn each_built_in_profile_writes_something() {
    for (profile, is_trace, warnings) in [
        ("event-trace", true, 0),
        ("serial-trace", true, 0),
        ("thread-trace", true, 0),
        ("mpi-msg-trace", true, 0),
        ("runtime-report", false, 0),
        ("flat-function-profile", false, 0),
        ("mpi-runtime-report", false, 0),
    ] {
        let mut variables = of(&[("CALI_CONFIG_PROFILE", profile)]);
        assert_eq!(variables.load(), [""; 0]);
        let channel = Channel::from_variables("default", &variables).unwrap().unwrap();
        assert_eq!((channel.trace.is_some(), channel.warnings.len()), (is_trace, warnings), "{profile}");
        let report = &channel.reports[0];
        assert_eq!(matches!(report.view, View::Records) && report.across.is_none(), is_trace, "{profile}");
    }
}

fn sample(name: &str, count: usize) -> Option<Channel> {
    let default = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/caliper-files");
    let path = env::var_os("CALICORE_SAMPLES").map_or(default, PathBuf::from).join("config").join(name);
    if !path.exists() {
        eprintln!("SKIPPED {name}: it is not in CALICORE_SAMPLES");
        return None;
    }
    let mut variables = of(&[("CALI_CONFIG_FILE", path.to_str().unwrap())]);
    assert_eq!(variables.load(), [""; 0]);
    assert_eq!(variables.in_force().len(), count + 1);
    Some(Channel::from_variables("default", &variables).unwrap().unwrap())
}

#[test]
fn other_projects_files_have_the_right_values() {
    let warns = |channel: &Channel, text: &str| channel.warnings.iter().any(|warning| warning.contains(text));
    if let Some(channel) = sample("workvisualizer.caliper.config", 8) {
        assert_eq!(channel.reports[0].output, Output::File("data-%mpi.rank%.cali".into()));
        assert!(channel.trace.is_some() && !channel.timer.unwrap().inclusive);
        assert!(channel.mpi.is_some() && channel.warnings.is_empty());
        assert!(channel.systems.kokkos.is_some_and(|kokkos| kokkos.regions));
    }
    if let Some(channel) = sample("nmodlbench.caliper.config", 3) {
        let View::Query(query) = &channel.reports[0].view else { panic!() };
        assert!(query.ends_with("GROUP BY annotation,function FORMAT tree"));
        assert_eq!(channel.reports[0].output, Output::Stdout);
        assert!(channel.timer.unwrap().inclusive && warns(&channel, "write time.inclusive.duration.ns"));
    }
    if let Some(channel) = sample("data_centric_PEBS.conf", 9) {
        let names = vec!["MEM_TRANS_RETIRED:LATENCY_ABOVE_THRESHOLD".to_owned()];
        assert_eq!(channel.counters, [Counters::Libpfm { names }]);
        assert_eq!(channel.reports[0].output, Output::File("memory_load_samples.cali".into()));
        assert!(matches!(&channel.reports[1].view, View::Query(query) if query.ends_with("count DESC")));
        assert!(warns(&channel, "addr, weight, data_src") && channel.systems.memory.is_some());
    }
    if let Some(channel) = sample("topdown_ivybridge.conf", 4) {
        let [Counters::Libpfm { names }] = &channel.counters[..] else { panic!() };
        assert_eq!((names.len(), names[18].as_str()), (19, "UOPS_RETIRED.RETIRE_SLOTS"));
        assert!(channel.sampling.is_none() && channel.timer.is_some() && channel.warnings.is_empty());
    }
}

proptest! {
    #[test]
    fn no_text_disturbs_the_next_variable(text in r#"(CALI_X=|export |[a#"'“”;\\ =é,\n\r]){0,16}"#) {
        let mut variables = of(&[]);
        load(&mut variables, &[format!("{text}\nCALI_LAST=1").as_bytes()]);
        prop_assert_eq!(variables.get("CALI_LAST"), Some("1".to_owned()));
    }
}
