//! CUDA's calls, kernels and copies: mostly with `programs/cuda/stand_in.c` for CUPTI and the GPU.

mod headers;
mod loading;
mod scenes;

use calicore_tests::{Mpi, Outcome, Profile, Scene, skip};
use headers::Release;

/// The attributes behind a profile's `time (gpu)` and `time`.
const GPU_TIME: &str = "scale#cupti.activity.duration";
const HOST_TIME: &str = "scale#sum#cupti.host.duration";

/// A folder with the stand-ins for CUPTI and the driver.
struct Stage(Scene);

impl Stage {
    fn new() -> Option<Self> {
        let (flags, scene) = (Release::all().first()?.flags(), Scene::new());
        scene.compile("cc", "cuda/stand_in.c", &format!("-O0 -g0 -shared -fPIC -o libcupti.so.12 {flags}"));
        scene.compile("cc", "cuda/runtime.c", "-shared -fPIC -o libcuda.so.1");
        Some(Self(scene))
    }

    fn run(&self, variables: &str, scene: &str) -> Outcome {
        let outcome = self.0.shell(&format!("LD_LIBRARY_PATH=$PWD {variables} ./launches {scene}")).success();
        assert!(outcome.stdout.ends_with("done\n"), "{outcome:?}");
        outcome
    }
}

/// A tree's cell, by the path of its row and the title of its column.
#[track_caller]
pub fn cell(report: &str, path: &str, column: &str) -> Option<f64> {
    let mut lines = report.lines().skip_while(|line| !line.starts_with("Path "));
    let header = lines.next().unwrap_or_else(|| panic!("no tree in {report}"));
    let start = header.find(column).unwrap_or_else(|| panic!("no {column} in {report}"));
    let end = header.len() - header[start + column.len()..].trim_start().len();
    let mut stack = Vec::new();
    let row = lines.find(|line| {
        let name = line.trim_start();
        stack.truncate((line.len() - name.len()) / 2);
        let stand_in = ["(region unknown)", "(no region)"].into_iter().find(|it| name.starts_with(it));
        stack.push(stand_in.or(name.split(' ').next()).unwrap());
        stack.join("/") == path
    });
    let row = row.unwrap_or_else(|| panic!("no {path} in {report}"));
    row.get(start..end.min(row.len()))?.trim().parse().ok()
}

/// The GPU's microseconds in each path of a profile, sorted.
fn gpu_us(profile: &Profile) -> Vec<(&str, u64)> {
    let mut sums = std::collections::BTreeMap::new();
    for record in &profile.records {
        *sums.entry(record.path()).or_default() += (record.number(GPU_TIME) * 1e6).round() as u64;
    }
    sums.into_iter().filter(|&(_, sum)| sum > 0).collect()
}

#[test]
fn ranks_give_their_mean_and_their_most() {
    let Some(stage) = Stage::new().filter(|_| Mpi::Mpich.is_installed()) else { return };
    Mpi::Mpich.compile(&stage.0, "../cuda/launches.c", "-O0 -DWITH_MPI -o launches -L. -l:libcupti.so.12");
    let config = "cuda-activity-report(output=report,cuda.memcpy),runtime-report(output=times,cuda.gputime),\
                  cuda-activity-profile";
    let command =
        format!("LD_LIBRARY_PATH=$PWD CALI_CONFIG='{config}' {} ./launches ranks", Mpi::Mpich.run(2));
    let outcome = stage.0.shell(&command).success();
    assert!(matches!(outcome.messages()[..], [only] if only.contains("dropped")), "{outcome:?}");

    let report = stage.0.read("report");
    let of_main = |column| cell(&report, "main", column).unwrap();
    assert_eq!(["Avg GPU Time", "Max GPU Time"].map(of_main), [0.022, 0.032], "{report}");
    assert_eq!(cell(&report, "main/step/cudaLaunchKernel", "Max GPU Time"), Some(0.03));
    assert_eq!(cell(&report, "main/cudaMemcpy", "Copy CPU->GPU (avg)"), Some(1.5));
    assert_eq!(cell(&report, "(region unknown)", "Dropped GPU records"), Some(5.0));
    let outside = ["Avg GPU Time", "Max GPU Time"].map(|column| cell(&report, "(no region)", column));
    assert_eq!(outside, [Some(0.003), Some(0.005)], "{report}");
    let [mean, most, percent] = ["Avg Host Time", "Max Host Time", "GPU %"].map(of_main);
    assert!(mean >= 0.0054 && most >= mean.max(0.0099), "{report}");
    assert!((percent * mean / 2.2 - 1.0).abs() < 0.001, "{report}");

    let times = stage.0.read("times");
    let columns = ["Min GPU time (I)", "Avg GPU time (I)", "Total GPU time (I)", "Max GPU time (E)"];
    assert_eq!(columns.map(|column| cell(&times, "main", column).unwrap()), [0.012, 0.022, 0.044, 0.002]);
    let outside = columns.map(|column| cell(&times, "(no region)", column).unwrap());
    assert_eq!(outside, [0.001, 0.003, 0.006, 0.005], "{times}");

    let profile = stage.0.load("cuda_profile.cali");
    let of_rank = |rank| profile.sum(GPU_TIME, |record| record.number("mpi.rank") == rank);
    assert_eq!([0.0, 1.0].map(|rank| (of_rank(rank) * 1e3).round()), [13.0, 37.0]);
}

#[test]
fn a_real_gpu_runs_kernels_of_known_length() {
    let Some(release) = Release::all().first() else { return };
    let scene = Scene::new();
    scene.compile("cc", "cuda/spin.c", &format!("-O0 -o spin -ldl {}", release.flags()));
    if scene.shell("./spin").status.code() == Some(77) {
        return skip("there is no NVIDIA GPU");
    }
    loading::copy_real_cupti(release, &scene);
    let outcome =
        scene.shell("CALICORE_CUPTI=real CALI_CONFIG=cuda-activity-profile,cuda.memcpy ./spin").success();
    assert_eq!(outcome.messages(), [""; 0]);
    let profile = scene.load("cuda_profile.cali");
    let times = gpu_us(&profile);
    assert_eq!(Vec::from_iter(times.iter().map(|&(path, _)| path)), ["copy", "graph", "long", "short"]);
    // The GPU's timer may tick once in 32 us. Another program on the GPU can only make a kernel longer.
    for (&(_, found), known) in times[1..].iter().zip([60_000, 100_000, 50_000]) {
        assert!((known - 500..known + known / 4).contains(&found), "{times:?}");
    }
    assert_eq!(profile.sum("sum#cuda.memcpy.htod", |record| record.path() == "copy").round(), 4.0);
    assert!(profile.sum(HOST_TIME, |record| record.path() == "wait") > 0.0);
}
