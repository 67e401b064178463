//! Regions as other tools see them, through collectors that are built against the vendors' headers.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use calicore_tests::{Outcome, Scene, skip};

const NVTX: &str = "NVTX_INJECTION64_PATH=./nvtx.so";
const ITT: &str = "INTEL_LIBITTNOTIFY64=./itt.so";

/// The folder with `nvtx3/`, from NVIDIA's wheel.
fn nvtx_headers() -> Option<PathBuf> {
    let script = "import sysconfig; print(sysconfig.get_path('purelib'))";
    let packages =
        Outcome::of(Command::new(std::env::var_os("CALICORE_PYTHON")?).args(["-c", script])).stdout;
    Some(Path::new(packages.trim()).join("nvidia/nvtx/include")).filter(|folder| folder.is_dir())
}

/// Intel's C library, where cargo has unpacked it.
fn itt_sources() -> Option<PathBuf> {
    let home = std::env::var_os("CARGO_HOME")
        .map(PathBuf::from)
        .or(std::env::home_dir().map(|home| home.join(".cargo")));
    let entries =
        |folder: PathBuf| folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let is_it = |path: &PathBuf| path.file_name().unwrap().to_string_lossy().starts_with("ittapi-sys-");
    Some(entries(home?.join("registry/src")).flat_map(entries).filter(is_it).max()?.join("c-library"))
}

/// Each range as `DOMAIN:PATH`, or `DOMAIN~NAME` if it is on no stack, and how often it was open.
/// Fails unless each has ended once, and before the tool's exit.
#[track_caller]
fn ranges(scene: &Scene, tool: &str) -> String {
    let log = scene.read(&format!("{tool}.log"));
    let (mut stacks, mut started) = (BTreeMap::<_, Vec<&str>>::new(), BTreeMap::new());
    let mut counts = BTreeMap::<String, u32>::new();
    assert!(log.ends_with(" exit - 0 -\n"), "{tool}: {log}");
    for line in log.lines() {
        let [thread, verb, domain, id, name] = line.split(' ').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let (stack, shown) = (stacks.entry((thread, domain)).or_default(), domain.trim_matches('-'));
        match verb {
            "push" => {
                stack.push(name);
                *counts.entry(format!("{shown}:{}", stack.join("/"))).or_default() += 1;
            }
            "start" => {
                assert!(started.insert(id, domain).is_none(), "{tool}: {log}");
                *counts.entry(format!("{shown}~{name}")).or_default() += 1;
            }
            "pop" => assert!(stack.pop().is_some(), "{tool}: {log}"),
            "stop" => assert_eq!(started.remove(id), Some(domain), "{tool}: {log}"),
            _ => {}
        }
    }
    assert!(stacks.values().all(Vec::is_empty) && started.is_empty(), "{tool}: {log}");
    counts.iter().map(|(range, count)| format!("{range}={count}")).collect::<Vec<_>>().join(" ")
}

/// How many colours NVTX's stacks have seen.
fn colors(scene: &Scene) -> usize {
    let log = scene.read("nvtx.log");
    let pushes = log.lines().filter(|line| line.contains(" push "));
    pushes.map(|line| line.split(' ').nth(3)).collect::<std::collections::BTreeSet<_>>().len()
}

/// `None`, and a skip, without the vendors' headers.
fn scene() -> Option<Scene> {
    let (Some(nvtx), Some(itt)) = (nvtx_headers(), itt_sources()) else {
        skip("nvidia-nvtx-cu12 is not in CALICORE_PYTHON, or ittapi-sys not in cargo's registry");
        return None;
    };
    let (scene, nvtx, itt) = (Scene::new(), nvtx.display(), itt.display());
    let library =
        |source, flags: &str| scene.compile("cc", source, &format!("-O0 -g0 -shared -fPIC {flags}"));
    library("tools/nvtx.c", &format!("-o nvtx.so -isystem {nvtx}"));
    library("tools/itt.c", &format!("-o itt.so -isystem {itt}/include -isystem {itt}/src/ittnotify"));
    std::fs::create_dir(scene.path("lib")).unwrap();
    library("tools/roctx.c", "-o lib/libroctx64.so.4");
    scene.compile("cc", "tools/ranges.c", "-O0 -g0 -o ranges");
    Some(scene)
}

#[track_caller]
fn run(scene: &Scene, command: &str) -> Outcome {
    let outcome = scene.shell(&format!("rm -f *.log; {command}")).success();
    assert_eq!(outcome.stdout, "done\n");
    outcome
}

#[test]
fn regions_are_balanced_ranges_in_each_tool() {
    let Some(scene) = scene() else { return };
    let scene = &scene;
    for check in
        [nest_on_each_thread, follow_filters, follow_a_late_channel, cross_threads, tell_what_is_absent]
    {
        check(scene, &format!("{NVTX} {ITT} ROCM_PATH=."));
    }
}

fn nest_on_each_thread(scene: &Scene, tools: &str) {
    let outcome = run(scene, &format!("{tools} calicore run -P nvtx,roctx,vtune -- ./ranges nested"));
    assert!(matches!(outcome.messages()[..], [only] if only.starts_with("regions were open")), "{outcome:?}");
    let expected = ":cancelled=1 :cancelled/still=1 :child=1 :main=1 :main/last=1 :main/solve=1 \
        :main/solve/step0=2 :main/solve/step0/io=2 :main/solve/step1=1 :main/solve/step1/io=1 :worker=48 :worker/task=480";
    assert_eq!(ranges(scene, "nvtx"), expected);
    assert_eq!(ranges(scene, "roctx"), expected);
    let (regions, phase) = (expected.replace(" :main/solve=1", "").replace("/solve", ""), "phase:solve=1");
    assert_eq!(ranges(scene, "vtune"), format!("{phase} {}", regions.replace(':', "region:")));
    assert!(colors(scene) > 2);
}

fn follow_filters(scene: &Scene, tools: &str) {
    // The filters of the service `event` are not the tools'.
    let variables = "CALI_SERVICES_ENABLE=nvprof,roctx,vtune,event CALI_CHANNEL_CONFIG_CHECK=false \
        CALI_EVENT_TRIGGER=loop CALI_NVTX_CYCLE_COLORS=false NO_PHASES=1 \
        CALI_NVTX_BINDING_INCLUDE_REGIONS='main,startswith(step),io' CALI_NVTX_BINDING_EXCLUDE_REGIONS=step1 \
        CALI_ROCTX_BINDING_TRIGGER_ATTRIBUTES=phase CALI_VTUNE_BINDING_INCLUDE_REGIONS='solve,io'";
    run(scene, &format!("{tools} {variables} ./ranges nested"));
    assert_eq!(ranges(scene, "nvtx"), ":main=1 :main/io=1 :main/step0=2 :main/step0/io=2");
    assert_eq!(colors(scene), 1);
    assert_eq!(ranges(scene, "roctx"), ":solve=1");
    assert_eq!(ranges(scene, "vtune"), "region:io=3");

    let lists = ["NVTX_BINDING", "ROCTX", "VTUNE"]
        .map(|tool| format!("CALI_{tool}_TRIGGER_ATTRIBUTES=mode,step,region"));
    let outcome = run(
        scene,
        &format!("{tools} {} CALI_SERVICES_ENABLE=nvtx,roctx,vtune ./ranges values", lists.join(" ")),
    );
    assert_eq!(outcome.stderr, "");
    assert_eq!(ranges(scene, "nvtx"), ":main=1 mode:a=1 mode:a/b=1 mode:a/c=1 step:7=1 step:8=1");
    assert_eq!(ranges(scene, "roctx"), ":main=1 ~7=1 ~8=1 ~a=1 ~b=1 ~c=1");
    assert_eq!(ranges(scene, "vtune"), "mode:a=1 mode:a/b=1 mode:a/c=1 region:main=1");

    let config = "nvprof(include_regions=worker),roctx(exclude_regions=same),vtune(include_regions=first)";
    run(scene, &format!("{tools} ./ranges late '{config}'"));
    assert_eq!(ranges(scene, "nvtx"), ":worker=1");
    assert_eq!(ranges(scene, "roctx"), ":first=1 :second=1 :second/flushed=1 :worker=1");
    assert_eq!(ranges(scene, "vtune"), "region:first=1");
}

fn follow_a_late_channel(scene: &Scene, tools: &str) {
    let expected = ":first=1 :same=1 :second=1 :second/flushed=1 :worker=1";
    for (scope, expected) in
        [("thread", expected), ("process", "~first=1 ~flushed=1 ~same=1 ~second=1 ~worker=1")]
    {
        let scope = format!("CALI_CALIPER_ATTRIBUTE_DEFAULT_SCOPE={scope}");
        assert_eq!(run(scene, &format!("{tools} {scope} ./ranges late nvtx,roctx,vtune")).stderr, "");
        assert_eq!(ranges(scene, "nvtx"), expected);
        assert_eq!(ranges(scene, "roctx"), expected);
        assert_eq!(ranges(scene, "vtune").replace("region", ""), expected);
    }
}

/// With rocprofiler-sdk's name for the library.
fn cross_threads(scene: &Scene, _: &str) {
    let copy = "mkdir sdk; cp lib/libroctx64.so.4 sdk/librocprofiler-sdk-roctx.so.1; LD_LIBRARY_PATH=sdk";
    let variables = "CALI_CALIPER_ATTRIBUTE_DEFAULT_SCOPE=process CALI_CONFIG=nvtx,roctx,vtune";
    run(scene, &format!("{copy} {NVTX} {ITT} {variables} ./ranges handed"));
    for tool in ["nvtx", "roctx", "vtune"] {
        assert_eq!(ranges(scene, tool).replace("region", ""), "~after=1 ~handed=1 ~inner=1 ~last=1");
        let log = scene.read(&format!("{tool}.log"));
        let verbs: Vec<_> = log.lines().filter_map(|line| line.split(' ').nth(1)).collect();
        assert_eq!(verbs.join(" "), "start start stop stop start stop start stop exit");
    }
}

fn tell_what_is_absent(scene: &Scene, _: &str) {
    let wrong = "NVTX_INJECTION64_PATH=./itt.so INTEL_LIBITTNOTIFY64=./nvtx.so";
    let cases = [
        ("", ["NVTX_INJECTION64_PATH is not set", "INTEL_LIBITTNOTIFY64 is not set"]),
        (wrong, ["undefined symbol: InitializeInjectionNvtx2", "undefined symbol: __itt_api_init"]),
        (&format!("REFUSE=1 {NVTX} INTEL_LIBITTNOTIFY64=./none.so"), ["has refused", "none.so: cannot open"]),
    ];
    for (variables, [nvtx, itt]) in cases {
        let outcome = run(
            scene,
            &format!(
                "ROCM_PATH=/none {variables} CALI_CONFIG=nvtx,vtune,roctx,runtime-report ./ranges values"
            ),
        );
        let says = |text| outcome.messages().iter().filter(|message| message.contains(text)).count();
        assert_eq!((says(nvtx), says(itt)), (1, 1), "{outcome:?}");
        // A machine with ROCm has that library.
        assert_eq!(
            outcome.messages().len(),
            2 + says("neither librocprofiler-sdk-roctx nor").min(1),
            "{outcome:?}"
        );
        assert!(outcome.stderr.contains("\nmain "), "{outcome:?}");
    }
}
