//! The CPUs that this process's cgroup allows, under cgroup 1 or 2.

use std::fs;
use std::path::Path;

use crate::cpu_list;

/// The effective cpuset, or `None` where there is none to be read. `root` is the file system's root.
pub(crate) fn allowed_cpus(root: &Path) -> Option<Vec<u32>> {
    let read =
        |name| fs::read(root.join(name)).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let (groups, mounts) = (read("proc/self/cgroup")?, read("proc/self/mountinfo")?);
    let has_cpuset = |list: &str| list.split(',').any(|name| name == "cpuset");
    let memberships = || groups.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
    let (controllers, group) = memberships()
        .find(|(controllers, _)| has_cpuset(controllers))
        .or_else(|| memberships().find(|(controllers, _)| controllers.is_empty()))?;

    mounts.lines().find_map(|line| {
        // ID PARENT DEVICE SUBTREE MOUNT-POINT ... - TYPE SOURCE OPTIONS
        let (mount, system) = line.split_once(" - ")?;
        let (mut mount, mut system) = (mount.split(' '), system.split(' '));
        let (kind, options) = (system.next()?, system.nth(1)?);
        let is_ours = match kind {
            "cgroup2" => controllers.is_empty(),
            "cgroup" | "cpuset" => has_cpuset(controllers) && has_cpuset(options),
            _ => false,
        };
        if !is_ours {
            return None;
        }
        // A container mounts only its own subtree.
        let below = Path::new(group).strip_prefix(mount.nth(3)?).ok()?;
        let top = root.join(mount.next()?.trim_start_matches('/'));
        // Under cgroup 2, a group without the controller has its nearest ancestor's cpuset.
        below.ancestors().find_map(|folder| {
            let list = |name| cpu_list::parse(&fs::read_to_string(top.join(folder).join(name)).ok()?);
            ["cpuset.cpus.effective", "cpuset.effective_cpus", "effective_cpus"].into_iter().find_map(list)
        })
    })
}
