//! The machine that the tests run on, and hwloc's variables.

use std::process::Command;
use std::{env, fs, thread};

use calicore_topology::{Topology, cpu_model, pin_current_thread};

fn affinity() -> String {
    let status = fs::read_to_string("/proc/thread-self/status").unwrap();
    status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap().trim().to_owned()
}

#[test]
fn hwloc_and_the_kernel_agree() {
    let before = affinity();
    let machine = Topology::of_this_machine().unwrap();
    assert_eq!(Topology::detect().unwrap(), machine);
    // SAFETY: the call takes no pointer.
    assert_eq!(i64::from(machine.machine_cpus), unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) });
    assert_eq!(affinity(), before);
}

#[test]
fn pinning_moves_one_thread_and_does_not_narrow_the_topology() {
    let (before, machine) = (affinity(), Topology::of_this_machine().unwrap());
    let last = machine.cpus.last().unwrap().id;
    let pinned = thread::spawn(move || {
        pin_current_thread(&[last]).unwrap();
        assert!(pin_current_thread(&[]).is_err() && pin_current_thread(&[60_000]).is_err());
        (affinity(), Topology::of_this_machine().unwrap(), Topology::detect().unwrap())
    });
    assert_eq!(pinned.join().unwrap(), (last.to_string(), machine.clone(), machine));
    assert_eq!(affinity(), before);
}

#[test]
fn the_model_is_the_one_that_the_kernel_shows() {
    let info = fs::read_to_string("/proc/cpuinfo").unwrap();
    let line = info.lines().find(|line| line.starts_with("model name")).unwrap();
    assert_eq!(cpu_model(), line.split_whitespace().skip(3).collect::<Vec<_>>().join(" "));
}

/// Runs itself again for each case, because a variable belongs to the whole process.
#[test]
fn variables_redirect_only_detect() {
    if let Ok(expected) = env::var("EXPECTED") {
        let maps = || fs::read_to_string("/proc/self/maps").unwrap();
        assert!(Topology::of_this_machine().unwrap().is_this_machine);
        assert!(!maps().contains("/hwloc_"), "a plugin was loaded");
        let found = Topology::detect().map_or_else(|error| error.to_string(), |machine| machine.to_string());
        return assert!(found.starts_with(&expected), "{found}");
    }
    for (name, value, expected) in [
        ("HWLOC_SYNTHETIC", "Core:77 PU:2", "77 cores (154 CPUs)"),
        ("HWLOC_SYNTHETIC", "Banana:2", "HWLOC_SYNTHETIC: cannot use `Banana:2`"),
        ("HWLOC_XMLFILE", "/no/such.xml", "HWLOC_XMLFILE: cannot read the topology file /no/such.xml"),
    ] {
        let mut again = Command::new(env::current_exe().unwrap());
        again.args(["--exact", "variables_redirect_only_detect"]).env(name, value).env("EXPECTED", expected);
        let report = String::from_utf8(again.output().unwrap().stdout).unwrap();
        assert!(report.contains("ok. 1 passed"), "{report}");
    }
}
