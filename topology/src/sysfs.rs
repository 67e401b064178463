//! This machine's topology from sysfs, without hwloc.
//!
//! Each file lists a whole group of CPUs, so it is read for the first allowed CPU of a group and
//! skipped for the others. Whatever is missing is left out of the survey.

use std::path::Path;
use std::{fs, io};

use crate::machine::{Labels, Survey};
use crate::{cgroup, cpu_list};

/// Surveys the machine whose `sys` and `proc` are under `root`.
pub(crate) fn survey(root: &Path) -> io::Result<Survey> {
    let system = root.join("sys/devices/system");
    let text = |name: &str| fs::read_to_string(system.join(name)).ok();
    let list = |name: &str| cpu_list::parse(&text(name)?);

    let online = list("cpu/online").map_or_else(|| online_without_sysfs(root), Ok)?;
    let mut allowed = cgroup::allowed_cpus(root).unwrap_or_default();
    allowed.retain(|id| online.binary_search(id).is_ok());
    if allowed.is_empty() {
        allowed.clone_from(&online);
    }

    let cores = match text("cpu/smt/active").as_deref() {
        Some("0\n") => Labels::new(),
        _ => labels(&allowed, |id| list(&format!("cpu/cpu{id}/topology/thread_siblings_list"))),
    };
    let packages = labels(&allowed, |id| list(&format!("cpu/cpu{id}/topology/core_siblings_list")));
    let l3 = labels(&allowed, |id| {
        // The usual order is L1d, L1i, L2, L3.
        let is_l3 = |cache: &String| text(&format!("{cache}/level")).as_deref() == Some("3\n");
        let cache =
            [3, 2, 4].into_iter().map(|index| format!("cpu/cpu{id}/cache/index{index}")).find(is_l3)?;
        list(&format!("{cache}/shared_cpu_list"))
    });
    let mut numa = Labels::new();
    for node in list("node/online").unwrap_or_default() {
        for id in list(&format!("node/node{node}/cpulist")).unwrap_or_default() {
            numa.entry(id).or_insert(node);
        }
    }
    Ok(Survey { online, allowed, cores, l3, numa, packages })
}

fn labels(cpus: &[u32], group_of: impl Fn(u32) -> Option<Vec<u32>>) -> Labels {
    let mut labels = Labels::new();
    for &id in cpus {
        if !labels.contains_key(&id) {
            for member in group_of(id).unwrap_or_default() {
                labels.entry(member).or_insert(id);
            }
        }
    }
    labels
}

/// `/proc/stat` has a `cpuN` line for each online CPU.
fn online_without_sysfs(root: &Path) -> io::Result<Vec<u32>> {
    let stat = fs::read_to_string(root.join("proc/stat"))?;
    let ids: Vec<&str> =
        stat.lines().filter_map(|line| line.strip_prefix("cpu")?.split(' ').next()).collect();
    cpu_list::parse(ids.join(",").trim_start_matches(','))
        .ok_or_else(|| io::Error::other("neither /sys nor /proc/stat lists them"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Topology;

    fn write(root: &Path, name: &str, text: &str) {
        let path = root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{text}\n")).unwrap();
    }

    /// Two packages of two L3 groups of two cores; CPUs `n` and `n + 8` share a core.
    fn machine() -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        let system = root.path().join("sys/devices/system");
        let group = |id: u32, cores: u32| {
            cpu_list(&(0..16).filter(|other| other % 8 / cores == id % 8 / cores).collect::<Vec<_>>())
        };
        write(&system, "cpu/online", "0-15");
        write(&system, "node/online", "0-1");
        for id in 0..16 {
            write(&system, &format!("cpu/cpu{id}/topology/thread_siblings_list"), &group(id, 1));
            write(&system, &format!("cpu/cpu{id}/topology/core_siblings_list"), &group(id, 4));
            write(&system, &format!("cpu/cpu{id}/cache/index3/level"), "3");
            write(&system, &format!("cpu/cpu{id}/cache/index3/shared_cpu_list"), &group(id, 2));
            write(&system, &format!("node/node{}/cpulist", id % 8 / 4), &group(id, 4));
        }
        root
    }

    #[test]
    fn sysfs_gives_what_hwloc_gives_for_the_same_machine() {
        let text =
            "Package:2 [NUMANode] L3Cache:2 Core:2 PU:2(indexes=0,8,1,9,2,10,3,11,4,12,5,13,6,14,7,15)";
        let found = survey(machine().path()).unwrap().into_topology(false);
        assert_eq!(found, Topology::from_synthetic(text).unwrap());
    }

    #[test]
    fn the_cpuset_is_found_under_both_cgroup_versions() {
        for (membership, mount, file) in [
            ("0::/job/step", "/ /cg rw - cgroup2 none rw", "cg/job/cpuset.cpus.effective"),
            (
                "0::/\n4:cpuset:/box/job",
                "/box /cg rw - cgroup none rw,cpuset",
                "cg/job/cpuset.effective_cpus",
            ),
        ] {
            let root = machine();
            write(root.path(), "proc/self/cgroup", membership);
            write(root.path(), "proc/self/mountinfo", &format!("30 20 0:26 {mount}"));
            write(root.path(), file, "3-4,11,99");
            let job = survey(root.path()).unwrap().into_topology(true);
            assert_eq!((job.l3_groups(), job.machine_cpus), (vec![vec![3, 11], vec![4]], 16));
        }
    }

    #[test]
    fn without_sysfs_the_machine_is_flat() {
        let root = tempfile::tempdir().unwrap();
        assert!(survey(root.path()).is_err());
        write(root.path(), "proc/stat", "cpu  1 2\ncpu0 1 2\ncpu2 1 2\nintr 5");
        assert_eq!(survey(root.path()).unwrap().into_topology(true).l3_groups(), [[0, 2]]);
    }
}
