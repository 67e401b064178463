//! Plans for machines that are not here.

use calicore_sampler::{Layout, Limits, Plan, Settings};
use calicore_topology::{Cpu, Topology};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn machine(nodes: u32, groups_per_node: u32, cpus_per_group: u32) -> Topology {
    let cpu = |id| {
        let l3 = id / cpus_per_group;
        Cpu { id, core: id, l3, numa: l3 / groups_per_node, package: 0 }
    };
    let machine_cpus = nodes * groups_per_node * cpus_per_group;
    Topology { cpus: (0..machine_cpus).map(cpu).collect(), machine_cpus, is_this_machine: false }
}

#[test]
fn the_target_node_by_its_ranks() {
    for (ranks, layout, ring_kib, rings, collectors) in [
        (1, Layout::Core, 512, 384, 16),
        (4, Layout::Core, 128, 384, 16),
        (16, Layout::Thread, 512, 24, 1),
        (384, Layout::Thread, 512, 1, 1),
    ] {
        let plan =
            Plan::new(&machine(16, 3, 8), Limits { ranks, ..Limits::default() }, &Settings::default(), 50);
        assert_eq!(
            (plan.layout, plan.ring_bytes >> 10, plan.rings, plan.collectors.len()),
            (layout, ring_kib, rings, collectors)
        );
        assert!(plan.collectors.contains(&(48..72).collect()), "{plan}");
    }
}

#[test]
fn a_large_l3_group_gets_several_collectors_and_small_ones_share() {
    let sizes = |machine| {
        Plan::new(&machine, Limits::default(), &Settings::default(), 0)
            .collectors
            .iter()
            .map(Vec::len)
            .collect::<Vec<_>>()
    };
    assert_eq!(sizes(machine(2, 1, 56)), [28; 4]);
    assert_eq!(sizes(machine(1, 12, 8)), [32; 3]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_plan_exceeds_its_share_and_every_cpu_has_one_collector(
        (nodes, groups, cpus) in (1..9_u32, 1..7_u32, 1..70_u32),
        ranks in prop_oneof![1..5_u32, 1..400_u32],
        process_bytes in prop_oneof![Just(0), Just(64 << 10), Just(8 << 20), Just(u64::MAX)],
        (frequency, stack_bytes, callpath) in (1..100_000_u32, 256..65_537_u32, any::<bool>()),
        layout in prop_oneof![Just(None), Just(Some(Layout::Core)), Just(Some(Layout::Thread))],
    ) {
        let machine = machine(nodes, groups, cpus);
        let limits = Limits { ranks: ranks.min(machine.machine_cpus), process_bytes, ..Limits::default() };
        let settings = Settings { frequency, stack_bytes, callpath, layout, ..Settings::default() };
        let plan = Plan::new(&machine, limits, &settings, 0);
        let share = limits.user_bytes_per_cpu * u64::from(machine.machine_cpus) / u64::from(limits.ranks);
        prop_assert!(plan.locked_bytes() <= share.saturating_add(process_bytes / 2), "{plan}");
        prop_assert!(plan.ring_bytes.is_power_of_two() && (!callpath || plan.ring_bytes > u64::from(stack_bytes.min(65_000))));
        for group in &plan.collectors {
            let node = |id: &u32| machine.cpus[*id as usize].numa;
            prop_assert!(group.len() <= 32 && group.iter().all(|id| node(id) == node(&group[0])));
        }
        if plan.layout == Layout::Core {
            prop_assert!(plan.collectors.concat().into_iter().eq(0..machine.machine_cpus));
        }
    }
}
