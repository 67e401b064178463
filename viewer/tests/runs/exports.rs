use calicore_viewer::export::{chrome, folded};
use serde_json::{Value, json};

use crate::File;

#[test]
fn folded_names_stay_apart_and_are_no_syntax() {
    let digest = File::default()
        .samples("a;b", "f(int, char)", 1)
        .samples("a/b", "operator%", 2)
        .samples("a%3Bb", "two\nlines", 3)
        .samples("#step 12", "", 4)
        .samples(" größe ", "", 5)
        .digest();
    let expected =
        "%20größe%20 5\n%23step%2012 4\na%253Bb;two%0Alines 3\na%3Bb;f(int, char) 1\na;b;operator% 2\n";
    assert_eq!(String::from_utf8(folded(&digest).unwrap()).unwrap(), expected);
    assert!(folded(&File::default().digest()).is_err());
}

#[test]
fn a_timeline_has_threads_ranks_open_regions_and_overlaps() {
    // Each event with its time and that since the thread's last, in microseconds.
    let trace = |rank: u64, events: &[(&str, &str, u64, u64)]| {
        let mut file = File::default();
        for &(event, name, at, since) in events {
            let times = [("time.offset.ns", (at * 1000).into()), ("time.duration.ns", (since * 1000).into())];
            file.record("", "", &[&[(event, name.into())], &times[..]].concat());
        }
        file.global("calicore.rank", rank)
            .global("starttime.sec", 7_u64)
            .global("starttime.nsec", rank * 500_000)
            .profile()
    };
    let (begin, end) = ("event.begin#region", "event.end#region");
    let first = trace(
        0,
        &[
            (begin, "main", 10, 10),
            (begin, "worker", 15, 1),
            (begin, "a\"\n", 20, 10),
            ("event.begin#phase", "io", 25, 5),
            (end, "a\"\n", 30, 5),
            (end, "worker", 35, 20),
            ("event.end#phase", "io", 40, 10),
        ],
    );
    let second = trace(1, &[(begin, "main", 1, 1), (end, "main", 3, 2)]);
    let timeline: Value = serde_json::from_slice(&chrome(&[second, first]).unwrap()).unwrap();
    let events = timeline["traceEvents"].as_array().unwrap().iter().filter(|event| event["ph"] != "M");
    let events: Value =
        events.map(|it| json!([it["ph"], it["name"], it["pid"], it["tid"], it["ts"], it["dur"]])).collect();
    let expected = json!([
        ["X", "main", 1, 1, 10.0, 30.0],
        ["X", "a\"\n", 1, 1, 20.0, 10.0],
        ["b", "phase", 1, 1, 25.0, null],
        ["e", "phase", 1, 1, 40.0, null],
        ["X", "worker", 1, 2, 15.0, 20.0],
        ["X", "main", 2, 3, 501.0, 2.0],
    ]);
    assert_eq!(events, expected);
    assert!(chrome(&[File::default().time("main", 1.0).profile()]).unwrap_err().contains("event-trace"));
}

#[test]
fn a_gpus_work_stands_on_its_stream_and_on_the_threads_clock() {
    const ZERO_NS: u64 = 1_800_000_000_000_000_001;
    let mut file = File::default();
    for (event, at) in [("event.begin#region", 1000_u64), ("event.end#region", 9000)] {
        let times = [("time.offset.ns", at.into()), ("cupti.timestamp", (ZERO_NS + at).into())];
        file.record("", "", &[&[(event, "main".into())], &times[..]].concat());
    }
    for (name, stream, start, end) in
        [("late", 7_u64, 5000, 6001), ("early", 7, 2000, 5000), ("beside", 8, 3000, 4000)]
    {
        let values = [
            ("cupti.kernel.name", name.into()),
            ("cupti.streamID", stream.into()),
            ("cupti.activity.start", (ZERO_NS + start).into()),
            ("cupti.activity.end", (ZERO_NS + end).into()),
        ];
        file.record("main", "", &values);
    }
    let timeline: Value = serde_json::from_slice(&chrome(&[file.profile()]).unwrap()).unwrap();
    let slices = timeline["traceEvents"].as_array().unwrap().iter().filter(|event| event["ph"] != "M");
    let slices: Value = slices.map(|it| json!([it["name"], it["tid"], it["ts"], it["dur"]])).collect();
    let expected = json!([
        ["main", 1, 1.0, 8.0],
        ["early", 2, 2.0, 3.0],
        ["late", 2, 5.0, 1.001],
        ["beside", 3, 3.0, 1.0]
    ]);
    assert_eq!(slices, expected);
}
