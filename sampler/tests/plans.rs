//! Plans for machines that are not here.

use calicore_sampler::{Event, Layout, Limits, Plan, Settings};
use calicore_topology::{Cpu, Topology};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const PAGE: u64 = 4096;

/// Each NUMA node is a list of L3 groups, and each of those a list of its cores' numbers of CPUs. As on Linux, the
/// cores' first CPUs are numbered before any second one.
fn machine_of(nodes: &[Vec<Vec<u32>>]) -> Topology {
    let groups = (0..).zip(nodes).flat_map(|(numa, groups)| groups.iter().map(move |cores| (numa, cores)));
    let cores: Vec<_> = (0..)
        .zip(groups)
        .flat_map(|(l3, (numa, cores))| cores.iter().map(move |&threads| (numa, l3, threads)))
        .collect();
    let mut cpus = Vec::new();
    for sibling in 0..4 {
        for (core, &(numa, l3, _)) in (0..).zip(&cores).filter(|(_, core)| sibling < core.2) {
            cpus.push(Cpu { id: cpus.len() as u32, core, l3, numa, package: 0 });
        }
    }
    Topology { machine_cpus: cpus.len() as u32, cpus, is_this_machine: false }
}

fn machine(nodes: usize, groups_per_node: usize, cores_per_group: usize) -> Topology {
    machine_of(&vec![vec![vec![1; cores_per_group]; groups_per_node]; nodes])
}

fn target() -> Topology {
    machine(16, 3, 8)
}

fn plan(machine: &Topology, limits: Limits) -> Plan {
    Plan::new(machine, limits, &Settings::default(), machine.cpus[0].id)
}

fn shape(plan: &Plan) -> (Layout, u64, usize, Vec<usize>) {
    (plan.layout, plan.ring_bytes >> 10, plan.rings, plan.collectors.iter().map(Vec::len).collect())
}

#[test]
fn the_target_node_by_its_ranks() {
    for (ranks, layout, ring_kib, rings, collectors) in [
        (1, Layout::Core, 512, 384, 16),
        (2, Layout::Core, 256, 384, 16),
        (4, Layout::Core, 128, 384, 16),
        (8, Layout::Thread, 512, 48, 2),
        (16, Layout::Thread, 256, 24, 1),
        (384, Layout::Thread, 512, 1, 1),
    ] {
        // Four ranks fit only from 12 MiB on.
        let limits =
            Limits { ranks, process_bytes: if ranks == 4 { 12 << 20 } else { 8 << 20 }, ..Limits::default() };
        let plan = Plan::new(&target(), limits, &Settings::default(), 50);
        assert_eq!(shape(&plan), (layout, ring_kib, rings, vec![24; collectors]));
        assert!(plan.collectors.contains(&(48..72).collect()) && plan.shortfalls.is_empty(), "{plan}");
    }
}

#[test]
fn a_team_that_is_older_than_the_sampler_gets_whole_rings() {
    let beside = |older| shape(&Plan::beside(older, &target(), Limits::default(), &Settings::default(), 0));
    assert_eq!(beside(3), (Layout::Core, 512, 384, vec![24; 16]));
    assert_eq!(beside(383), (Layout::Core, 256, 384, vec![24; 16]));
    let plan = Plan::beside(383, &target(), Limits::default(), &Settings::default(), 0);
    let (rings, _) = fill(&plan, 383);
    assert_eq!(rings, [128 << 10; 383]);
}

#[test]
fn a_cloud_guest_with_368_cores_in_uneven_groups() {
    let guest = machine_of(&vec![vec![vec![1; 7], vec![1; 8], vec![1; 8]]; 16]);
    assert_eq!(shape(&plan(&guest, Limits::default())), (Layout::Core, 512, 368, vec![23; 16]));
    let ranks = Limits { ranks: 16, ..Limits::default() };
    assert_eq!(shape(&plan(&guest, ranks)), (Layout::Thread, 256, 23, vec![23]));
}

#[test]
fn the_cpus_of_a_core_share_a_collector() {
    let plan = plan(&machine_of(&vec![vec![vec![2; 8]; 12]; 4]), Limits::default());
    assert_eq!(shape(&plan), (Layout::Core, 512, 768, vec![32; 24]));
    assert!(plan.collectors[0].iter().copied().eq((0..16).chain(384..400)), "{plan}");
    let odd = self::plan(&machine_of(&[vec![vec![2; 33]]]), Limits::default());
    assert_eq!(shape(&odd).3, [22; 3]);
}

#[test]
fn a_hybrid_machine_has_a_ring_on_both_kinds_of_core() {
    // Six cores with SMT and eight without share the L3, and two more have none.
    let hybrid = machine_of(&[vec![[vec![2; 6], vec![1; 8]].concat(), vec![1; 2]]]);
    assert_eq!(shape(&plan(&hybrid, Limits::default())), (Layout::Core, 512, 22, vec![22]));
}

#[test]
fn a_cgroup_has_rings_and_collectors_on_its_own_cpus_only() {
    let mut job = target();
    job.cpus.retain(|cpu| (20..28).contains(&cpu.id));
    let plan = plan(&job, Limits::default());
    assert_eq!((plan.layout, plan.rings), (Layout::Core, 8));
    assert_eq!(plan.collectors, [[20, 21, 22, 23], [24, 25, 26, 27]]);
}

#[test]
fn a_large_l3_group_gets_several_collectors_and_small_ones_share() {
    assert_eq!(shape(&plan(&machine(2, 1, 56), Limits::default())).3, [28; 4]);
    assert_eq!(shape(&plan(&machine(1, 12, 8), Limits::default())).3, [32; 3]);
}

#[test]
fn low_limits_shrink_the_plan_and_it_says_so() {
    let locked = plan(&target(), Limits { process_bytes: 64 << 10, ranks: 384, ..Limits::default() });
    assert_eq!(shape(&locked), (Layout::Thread, 256, 1, vec![24]));
    assert!(locked.shortfalls.len() == 1 && locked.shortfalls[0].starts_with("`ulimit -l` is 64 KiB, so"));
    let few = plan(&target(), Limits { descriptors: 16, ..Limits::default() });
    assert_eq!(shape(&few), (Layout::Core, 512, 384, vec![96; 4]));
    assert!(few.shortfalls.len() == 1 && few.shortfalls[0].contains("room for 4 of 16 collectors"));
    // Where a limit costs nothing, nothing is said.
    assert!(plan(&target(), Limits { process_bytes: 64 << 10, ..Limits::default() }).shortfalls.is_empty());
}

/// The rings that up to so many `threads` get, and all that is then locked.
fn fill(plan: &Plan, threads: usize) -> (Vec<u64>, u64) {
    let (before, mut locked) =
        if plan.layout == Layout::Core { (plan.rings, plan.locked_bytes()) } else { (0, 0) };
    let next = |index| plan.next_ring_bytes(before + index, locked).inspect(|bytes| locked += bytes + PAGE);
    ((0..threads).map_while(next).collect(), locked)
}

#[test]
fn a_team_keeps_useful_rings_when_three_other_threads_come_first() {
    for ranks in [4, 8, 16, 48, 96, 192] {
        let plan = plan(&target(), Limits { ranks, ..Limits::default() });
        let (rings, _) = fill(&plan, plan.rings + 3);
        assert!(
            rings.len() == plan.rings + 3 && rings.iter().all(|&bytes| bytes >= 128 << 10),
            "{ranks}: {rings:?}"
        );
    }
}

#[test]
fn two_cores_hold_rings_for_384_threads() {
    let settings = Settings { layout: Some(Layout::Thread), ..Settings::default() };
    let (rings, locked) = fill(&Plan::new(&machine(1, 1, 2), Limits::default(), &settings, 0), 384);
    assert!(rings.len() == 384 && rings.is_sorted_by(|a, b| a >= b) && locked <= 8 << 20, "{rings:?}");
}

/// Uneven nodes and groups, cores with and without SMT, and a cgroup that allows all CPUs or some.
fn machines() -> impl Strategy<Value = Topology> {
    let group = prop_oneof![
        (1..=2_u32, 1..40_usize).prop_map(|(threads, cores)| vec![threads; cores]),
        prop::collection::vec(1..=2_u32, 1..20)
    ];
    let nodes = prop::collection::vec(prop::collection::vec(group, 1..5), 1..9);
    let machines = prop_oneof![4 => nodes.prop_map(|nodes| machine_of(&nodes)), 1 => Just(target())];
    (machines, prop_oneof![Just(1), 2..9_u32], any::<prop::sample::Index>()).prop_map(
        |(mut machine, every, end)| {
            let end = if every == 1 { u32::MAX } else { end.index(machine.cpus.len()) as u32 };
            machine.cpus.retain(|cpu| cpu.id <= end && cpu.id % every == 0);
            machine
        },
    )
}

fn settings() -> impl Strategy<Value = Settings> {
    let layout = prop_oneof![Just(None), Just(Some(Layout::Core)), Just(Some(Layout::Thread))];
    (1..100_000_u32, 256..65_537_u32, any::<bool>(), layout, prop_oneof![Just(0), 1..7_usize]).prop_map(
        |(frequency, stack_bytes, callpath, layout, groups)| {
            let groups = vec![vec![Event::parse("faults").unwrap()]; groups];
            Settings { frequency, stack_bytes, callpath, layout, groups, ..Settings::default() }
        },
    )
}

fn limits() -> impl Strategy<Value = Limits> {
    let process_bytes = prop_oneof![Just(0), Just(64 << 10), Just(8 << 20), Just(u64::MAX)];
    (prop_oneof![1..5_u32, 1..400_u32], process_bytes, prop_oneof![10..64_u64, Just(1024)]).prop_map(
        |(ranks, process_bytes, descriptors)| Limits {
            ranks,
            process_bytes,
            descriptors,
            ..Limits::default()
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_plan_exceeds_a_limit_and_every_cpu_has_one_collector(
        machine in machines(), limits in limits(), settings in settings(), older in prop_oneof![Just(0), 1..500_usize],
    ) {
        let limits = Limits { ranks: limits.ranks.min(machine.machine_cpus), ..limits };
        let plan = Plan::beside(older, &machine, limits, &settings, 0);
        prop_assert!(plan.locked_bytes() <= plan.budget_bytes && plan.ring_bytes.is_power_of_two(), "{plan}");
        prop_assert!(plan.budget_bytes <= limits.fair_bytes(machine.machine_cpus), "{plan}");
        prop_assert!(8 + 2 * plan.collectors.len() as u64 <= limits.descriptors, "{plan}");

        let mut covered = plan.collectors.concat();
        covered.sort_unstable();
        let cpu = |id: &u32| machine.cpus.binary_search_by_key(id, |cpu| cpu.id).map(|index| &machine.cpus[index]);
        prop_assert!(covered.is_sorted_by(|a, b| a < b) && covered.iter().all(|id| cpu(id).is_ok()));
        prop_assert!(covered.contains(&0) && (plan.layout == Layout::Thread || covered.len() == machine.cpus.len()));
        if !plan.shortfalls.iter().any(|shortfall| shortfall.contains("collectors")) {
            for group in &plan.collectors {
                let node = |id| cpu(id).unwrap().numa;
                prop_assert!(group.len() <= 32 && group.iter().all(|id| node(id) == node(&group[0])));
            }
        }
    }

    /// The kernel charges the user's pool while it lasts, and then the process's own limit.
    #[test]
    fn the_last_rank_gets_the_rings_of_the_first(
        machine in machines(), limits in limits(), settings in settings(), threads in 1..300_usize,
    ) {
        let limits = Limits { ranks: limits.ranks.min(machine.machine_cpus), ..limits };
        let plan = Plan::new(&machine, limits, &settings, 0);
        let (rings, locked) = fill(&plan, threads);
        prop_assert!(plan.layout == Layout::Core || rings.len() >= threads.min(plan.rings), "{plan}");
        let pool = limits.user_bytes_per_cpu * u64::from(machine.machine_cpus);
        let left_for_the_last = pool.saturating_sub(locked * u64::from(limits.ranks - 1));
        // Only a rank that harms no other goes on until the kernel refuses.
        let fair = limits.fair_bytes(machine.machine_cpus);
        prop_assert!(locked <= fair || limits.ranks == 1 || fair == limits.process_bytes / 2, "{plan}");
        prop_assert!(locked.min(fair).saturating_sub(left_for_the_last) <= limits.process_bytes / 2, "{plan}");
    }
}
