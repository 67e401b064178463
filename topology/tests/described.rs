//! Machines given as a synthetic string or as XML.

use std::fmt::Write;
use std::fs;

use calicore_topology::{Cpu, Topology};

const TARGET: &str = "Package:4 Group:4 [NUMANode(memory=27GiB)] L3Cache:3(size=32MiB) L2Cache:8(size=1MiB) \
                      L1dCache:1(size=32KiB) Core:1 PU:1";

#[test]
fn the_target_node_has_48_groups_of_8_cores() {
    let node = Topology::from_synthetic(TARGET).unwrap();
    let expected = (0..384).map(|id| Cpu { id, core: id, l3: id / 8, numa: id / 24, package: id / 96 });
    assert_eq!(node.cpus, expected.collect::<Vec<_>>());
    assert_eq!((node.machine_cpus, node.is_this_machine), (384, false));
    let text = node.to_string();
    let lines: Vec<&str> = text.lines().collect();
    assert_eq!(lines.len(), 17);
    assert_eq!(lines[0], "384 cores (384 CPUs), 48 L3 groups, 16 NUMA nodes, 4 packages");
    assert_eq!(lines[5], "  NUMA node  4: package 1, 3 L3 groups of 8 cores, CPUs 96-119");
}

#[test]
fn hardware_threads_share_a_core() {
    let node = Topology::from_synthetic("Package:1 L3Cache:2 Core:2 PU:2(indexes=0,4,1,5,2,6,3,7)").unwrap();
    assert_eq!(node.cpus.iter().map(|cpu| cpu.core).collect::<Vec<_>>(), [0, 1, 2, 3, 0, 1, 2, 3]);
    assert_eq!(node.l3_groups(), [[0, 1, 4, 5], [2, 3, 6, 7]]);
    assert_eq!(node.cores(), 4);
}

#[test]
fn without_an_l3_cache_each_numa_node_is_a_group() {
    let node = Topology::from_synthetic("Package:1 Group:2 [NUMANode] Core:2 PU:1").unwrap();
    assert_eq!(node.l3_groups(), [[0, 1], [2, 3]]);
    assert_eq!(node.numa_nodes(), [(0, vec![0, 1]), (1, vec![2, 3])]);
}

/// hwloc's notation for the bits `first..first + count`.
fn mask(first: u32, count: u32) -> String {
    let bit = |id: u32| u32::from((first..first + count).contains(&id)) << (id % 32);
    let word = |index: u32| (index * 32..index * 32 + 32).map(bit);
    (0..12).rev().map(|index| format!("{:#010x}", word(index).sum::<u32>())).collect::<Vec<_>>().join(",")
}

/// A guest whose host keeps one core of each NUMA node. Its first `allowed` CPUs are in the cpuset.
fn guest_xml(allowed: u32) -> String {
    let open = |kind: &str, index: u32, cpus: String, nodes: String, rest: &str| {
        format!(
            "<object type=\"{kind}\" os_index=\"{index}\" cpuset=\"{cpus}\" complete_cpuset=\"{cpus}\" \
             nodeset=\"{nodes}\" complete_nodeset=\"{nodes}\"{rest}>\n"
        )
    };
    let mut xml = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<topology version=\"2.0\">\n");
    let limits = format!(" allowed_cpuset=\"{}\" allowed_nodeset=\"{}\"", mask(0, allowed), mask(0, 16));
    xml += &open("Machine", 0, mask(0, 368), mask(0, 16), &limits);
    for package in 0..4 {
        xml += &open("Package", package, mask(package * 92, 92), mask(package * 4, 4), "");
        for node in package * 4..package * 4 + 4 {
            xml += &open("Group", node, mask(node * 23, 23), mask(node, 1), "");
            xml += &open("NUMANode", node, mask(node * 23, 23), mask(node, 1), "/");
            for (first, count) in [(node * 23, 7), (node * 23 + 7, 8), (node * 23 + 15, 8)] {
                xml += &open(
                    "L3Cache",
                    first,
                    mask(first, count),
                    mask(node, 1),
                    " depth=\"3\" cache_type=\"0\"",
                );
                for id in first..first + count {
                    let object = |kind, rest| open(kind, id, mask(id, 1), mask(node, 1), rest);
                    writeln!(xml, "{}{}</object>", object("Core", ""), object("PU", "/")).unwrap();
                }
                xml += "</object>\n";
            }
            xml += "</object>\n";
        }
        xml += "</object>\n";
    }
    xml + "</object>\n</topology>\n"
}

fn from_text(xml: &str) -> Result<Topology, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, xml).unwrap();
    Topology::from_xml(file.path()).map_err(|error| error.to_string())
}

#[test]
fn a_guest_has_uneven_l3_groups() {
    let guest = from_text(&guest_xml(368)).unwrap();
    assert_eq!(guest.l3_groups().iter().map(Vec::len).collect::<Vec<_>>(), [7, 8, 8].repeat(16));
    assert_eq!(guest.cpus[367], Cpu { id: 367, core: 367, l3: 47, numa: 15, package: 3 });
    let last = "  NUMA node 15: package 3, 3 L3 groups of 7+8+8 cores, CPUs 345-367";
    assert_eq!(guest.to_string().lines().last(), Some(last));
}

#[test]
fn only_the_cpus_of_the_cpuset_are_listed() {
    let job = from_text(&guest_xml(10)).unwrap();
    assert_eq!(
        job.to_string(),
        "10 cores (10 CPUs), 2 L3 groups, 1 NUMA node, 1 package; the cpuset allows 10 of 368 CPUs\n  \
         NUMA node 0: package 0, 2 L3 groups of 7+3 cores, CPUs 0-9"
    );
}

#[test]
fn a_bad_string_gets_its_cause_and_a_remedy() {
    for (text, cause) in [
        (" ", "it is empty"),
        ("Core:0 PU:1", "`Core:0` does not end in a count"),
        ("Core:two PU:1", "`Core:two` does not end in a count"),
        ("Banana:2 PU:1", "hwloc does not accept"),
        ("MemCache:1 PU:2", "`MemCache:1` cannot be a level"),
        ("PU:2 Core:2", "hwloc does not accept"),
        ("Core:100000 PU:100000", "more than 8192 CPUs"),
        ("Core:2(size=1 PU:1", "bracket is not closed"),
        ("Core:2 PU:1(indexes=0,4000000000)", "indexes must stay below"),
    ] {
        let message = Topology::from_synthetic(text).unwrap_err().to_string();
        assert!(message.contains(cause) && message.contains("\nhelp: "), "{message}");
    }
}

#[test]
fn a_bad_file_gets_its_cause_and_a_remedy() {
    let whole = guest_xml(368);
    for (xml, cause) in [
        ("", "it is empty"),
        (&whole.replacen("complete_cpuset", "other", 9), "without its complete_"),
        (&whole.replacen("complete_nodeset", "other", 9), "without its complete_"),
        ("<html></html>", "not hwloc's XML"),
        (&whole[..whole.len() / 2], "cut short"),
        (&whole.replace("\"Package\"", "\"Banana\""), "damaged"),
    ] {
        let message = from_text(xml).unwrap_err();
        assert!(message.contains(cause) && message.contains("\nhelp: "), "{message}");
    }
    let message = Topology::from_xml("/no/such/node.xml".as_ref()).unwrap_err().to_string();
    assert!(message.contains("/no/such/node.xml: No such file"), "{message}");
}
