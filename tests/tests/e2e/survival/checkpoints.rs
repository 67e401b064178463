//! Ends that no handler sees, and questions to a job that runs.

use std::fs;

use calicore_tests::{Scene, skip};

use super::{COUNTED, assert_counted, calls, meanwhile, scene};
use crate::{assert_about, sources};

const SHOWS_LAST: &str = "await 'calicore report . | grep last'";

fn leftovers(scene: &Scene) -> Vec<String> {
    [scene.files("calicore"), scene.files(".calicore")].concat()
}

#[test]
fn a_checkpoint_outlives_a_kill_and_not_a_clean_end() {
    let scene = scene();
    let often = format!("CALI_CONFIG={COUNTED},checkpoint=0.05");
    meanwhile(&scene, &format!("{often} ./ending linger"), &format!("{SHOWS_LAST}; echo >&3; wait $job"))
        .success();
    assert_eq!(leftovers(&scene), [""; 0]);
    for config in [COUNTED.to_owned(), format!("{COUNTED},checkpoint=0")] {
        meanwhile(&scene, &format!("CALI_CONFIG={config} ./ending linger"), "kill -KILL $job; wait");
        assert_eq!(leftovers(&scene), [""; 0]);
    }

    let kill = "await 'calicore report runs | grep last'; kill -KILL $job; wait; calicore report runs";
    let killed =
        meanwhile(&scene, &format!("{often},output=runs/report.txt ./ending linger"), kill).success();
    assert_counted(&killed.stdout, 1.0, &killed);
    assert!(
        matches!(killed.messages()[..], [only] if only.contains("up to its last checkpoint")),
        "{killed:?}"
    );

    // A second job in the folder stays apart, and a copy of a checkpoint counts once.
    let script =
        "await '[ $(calicore report . | grep -c \"^  last\") = 2 ]'; echo >&3; wait $job; echo status $?
        cp calicore-checkpoint.* copy.cali; calicore report .";
    let services = "CALI_SERVICES_ENABLE=event,aggregate,report CALICORE_CHECKPOINT=0.05 \
        CALI_REPORT_CONFIG='select path,sum(sum#region.count) group by path format tree'";
    let both = meanwhile(&scene, &format!("{services} STEPS=5 ./ending _exit"), script).success();
    assert_eq!((both.number("status"), calls(&both.stdout, "step")), (3.0, vec![3.0, 5.0]), "{both:?}");
    assert_eq!(both.stdout.matches("== ending (pid ").count(), 2, "{both:?}");
    assert!(matches!(both.messages()[..], [only] if only.contains("is left out")), "{both:?}");
}

#[test]
fn a_checkpoint_and_the_file_of_its_run_are_not_added_up() {
    let scene = scene();
    let script =
        format!("{SHOWS_LAST}; cp calicore-checkpoint.* kept.cali; echo >&3; wait $job; calicore report .");
    let outcome =
        meanwhile(&scene, "CALI_CONFIG=event-trace,output=run.cali,checkpoint=0.05 ./ending linger", &script);
    assert!(
        matches!(outcome.messages()[..], [only] if only.starts_with("./kept.cali is left out")),
        "{outcome:?}"
    );
    assert_eq!(outcome.success().stdout, scene.shell("calicore report run.cali").stdout);
}

#[test]
fn a_long_trace_is_not_written_again_and_can_be_read() {
    let scene = scene();
    let command = "CALI_SERVICES_ENABLE=event,trace,timer,recorder CALI_RECORDER_FILENAME=run.cali \
        CALICORE_CHECKPOINT=0.2 CALI_TRACE_BUFFER_SIZE=1 STEPS=350000 ./ending linger";
    let shows_last = "await 'grep -q data=last calicore-checkpoint.*'";
    meanwhile(
        &scene,
        command,
        &format!("{shows_last}; kill -KILL $job; wait; mkdir moved; mv calicore-* .calicore-* moved"),
    );
    let whole =
        scene.shell("calicore report moved -o whole.cali && cat moved/calicore-* | grep -c ctx").success();
    assert!(whole.stdout.trim().parse::<u32>().unwrap() < 60_000, "{whole:?}");
    let query = "select path,count() where event.end#region=step group by path format csv";
    let steps = scene.shell(&format!("cali-query -q '{query}' whole.cali")).success().stdout;
    assert!(steps.contains("main/step,350000"), "{steps}");

    let stray = scene.shell(
        "mv moved/calicore-* .; rm run.cali whole.cali; calicore report moved; calicore report calicore-*",
    );
    assert!(stray.stderr.contains("cannot be read without a checkpoint"), "{stray:?}");
    assert!(stray.stderr.contains("part of the trace is missing") && !stray.status.success(), "{stray:?}");
}

#[test]
fn samples_are_named_later_and_only_from_the_same_binary() {
    let scene = scene();
    for source in sources() {
        let command = format!(
            "BURN=0.2 calicore run -P callpath-sample-report,checkpoint=0.1,{source} -- ./ending linger"
        );
        // The second of two further checkpoints began after the work.
        let renewed = "touch mark; await 'find calicore-checkpoint.* -newer mark | grep .'";
        let script =
            format!("{renewed}; {renewed}; kill -KILL $job; wait; mv calicore-checkpoint.* saved.cali");
        meanwhile(&scene, &command, &script).success();
        scene
            .shell("calicore report saved.cali -P sample-profile,callpath,output=stdout -o named.cali")
            .success();
        let named = scene.load("named.cali");
        assert_about(
            named.seconds(|it| it.path() == "main/last" && it.stack().contains("/before_the_end/burn")),
            0.2,
            source,
        );
    }
    let report = scene.shell("calicore report saved.cali").success();
    assert!(
        report.stdout.contains("Hottest functions") && report.stdout.contains("> before_the_end"),
        "{report:?}"
    );
    scene.build("ending", "-O1");
    let refused = scene.shell("calicore report saved.cali").stdout;
    assert!(refused.contains("build id") && !refused.contains("before_the_end"), "{refused}");
}

#[test]
fn a_running_job_answers_its_own_user() {
    let scene = scene();
    let script = "calicore report --pid $job >first; ls -l /proc/$job/fd >descriptors
        calicore report --pid $$; kill -STOP $job; await 'grep -q stopped /proc/$job/status'
        calicore report --pid $job; kill -CONT $job; echo >&3; wait $job; calicore report --pid $job; cat first";
    let outcome = meanwhile(&scene, &format!("MANAGER={COUNTED} ./ending linger 2>log"), script).success();
    assert_counted(&outcome.stdout, 1.0, &outcome);
    assert!(!scene.read("descriptors").contains("memfd"));
    let causes = ["up to now", "is not being profiled", "is stopped", "there is no process"];
    assert_eq!(outcome.messages().len(), causes.len(), "{outcome:?}");
    assert!(
        outcome.messages().iter().zip(causes).all(|(message, cause)| message.contains(cause)),
        "{outcome:?}"
    );

    // Asking takes nothing from the report at the end.
    let command = "BURN=0.2 calicore run -P 'sample-profile(callpath,output=run.cali)' -- ./ending linger";
    let sampled = meanwhile(&scene, command, "calicore report --pid $job; echo >&3; wait $job").success();
    assert!(sampled.stdout.contains("> before_the_end"), "{sampled:?}");
    assert_about(scene.load("run.cali").seconds(|record| record.function() == "burn"), 0.2, &sampled);
    let counted = meanwhile(
        &scene,
        "CALI_CONFIG=topdown-report BURN=0.05 ./ending linger",
        "calicore report --pid $job; echo >&3; wait",
    );
    assert!(counted.stdout.contains("\n  last "), "{counted:?}");

    let owner = |path| std::os::unix::fs::MetadataExt::uid(&fs::metadata(path).unwrap());
    if owner(scene.path("")) == owner("/proc/self".into()) {
        return skip("there is no other user");
    }
    let refused = scene.shell(&format!("calicore report --pid {}", std::process::id()));
    assert!(refused.stderr.contains("belongs to another user") && !refused.status.success(), "{refused:?}");
}
