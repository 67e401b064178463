//! Where CUPTI is found, and the one message where it cannot be used.

use std::path::Path;

use calicore_tests::{Scene, skip};

use super::{Release, Stage, cell};

/// To `real/`, where any user can read it.
pub fn copy_real_cupti(release: &Release, scene: &Scene) {
    let library =
        ["lib", "lib64"].into_iter().find_map(|folder| release.file(folder, "libcupti.so")).unwrap();
    std::fs::create_dir(scene.path("real")).unwrap();
    std::fs::copy(library, scene.path("real/libcupti.so")).unwrap();
}

/// Runs a program that does not link CUPTI, and gives the one message. The host's times go on, and the GPU has none.
#[track_caller]
fn refusal(scene: &Scene, variables: &str) -> String {
    let config = "cuda-activity-report,cuda-activity-profile";
    let outcome = scene.shell(&format!("{variables} CALI_CONFIG={config} ./no_gpu")).success();
    let [message] = outcome.messages()[..] else { panic!("{outcome:?}") };
    let cause = message.strip_prefix("CUDA is not measured: ").unwrap();
    assert!(outcome.stderr.contains(&format!("{message}\nhelp: ")));
    let report = &outcome.stderr[outcome.stderr.find("Path ").unwrap()..];
    assert!(cell(report, "main", "Host Time").is_some() && !report.contains("GPU"), "{report}");
    assert_eq!(scene.load("cuda_profile.cali").globals.text("cupti.unavailable"), cause);
    cause.replace(scene.path("").to_str().unwrap(), "")
}

#[test]
fn cupti_is_found_in_its_places_or_one_message_says_why_not() {
    let Some(Stage(scene)) = Stage::new() else { return };
    scene.compile("cc", "cuda/no_gpu.c", "-o no_gpu");
    let places = "wheels/cuda_cupti/lib home/extras/CUPTI/lib64 path given loaded";
    let setup = format!(
        "for to in {places}; do mkdir -p $to && cp libcupti.so.12 $to; done
         mkdir -p driver wheels/cuda_runtime/lib && cp libcuda.so.1 wheels/cuda_runtime/lib/libcudart.so.12
         mv libcuda.so.1 driver"
    );
    scene.shell(&setup).success();
    // Each beats those before it. The refusal of a version names the file.
    let mut variables = "STAND_IN_VERSION=130600".to_owned();
    for (more, folder) in [
        ("LD_LIBRARY_PATH=$PWD/driver:$PWD/path", ""),
        ("CUDA_HOME=$PWD/home", "home/extras/CUPTI/lib64/"),
        (
            "LD_PRELOAD=$PWD/wheels/cuda_runtime/lib/libcudart.so.12",
            "wheels/cuda_runtime/lib/../../cuda_cupti/lib/",
        ),
        ("LD_PRELOAD=$PWD/loaded/libcupti.so.12", "loaded/"),
        ("CALICORE_CUPTI=$PWD/given", "given/"),
    ] {
        variables = format!("{variables} {more}");
        let start = format!("{folder}libcupti.so.12 has API version 130600, whose records calicore has not");
        let found = refusal(&scene, &variables);
        assert!(found.starts_with(&start), "{found}");
    }
    let check = |variables: &str, start: &str| {
        let found = refusal(&scene, &format!("LD_LIBRARY_PATH=$PWD/driver {variables}"));
        assert!(found.starts_with(start), "{found}");
    };
    check("CALICORE_CUPTI=given STAND_IN_TAKEN=1", "another tool is using CUPTI, such as Nsight");
    check("CALICORE_CUPTI=/none", "CALICORE_CUPTI cannot be loaded (/none: ");
    check("CALICORE_CUPTI=driver/libcuda.so.1", "driver/libcuda.so.1 has no cuptiGetVersion");

    let unannotated = "CALICORE_CUPTI=/none calicore run -P cuda-activity-report -- sleep 0";
    assert_eq!(scene.shell(unannotated).success().messages().len(), 1);

    let unasked = scene.shell("LD_DEBUG=libs CALI_CONFIG=runtime-report ./no_gpu").success();
    assert!(!unasked.stderr.contains("libcu"), "{unasked:?}");

    let has_cuda = scene.shell("/sbin/ldconfig -p | grep -q -e libcuda.so.1 -e libcupti").status.success();
    if has_cuda || Path::new("/usr/local/cuda").exists() {
        return skip("CUDA is installed, so its absence cannot be tried");
    }
    check("", "libcupti.so is not beside the CUDA runtime");
    copy_real_cupti(&Release::all()[0], &scene);
    assert!(refusal(&scene, "CALICORE_CUPTI=real").starts_with("there is no NVIDIA driver (libcuda.so.1: "));
    check("CALICORE_CUPTI=real", "real/libcupti.so cannot start: ");
}
