//! Streams of launches and records whose answers are known.

use std::collections::BTreeMap;

use super::{Ledger, Limits, Totals, Work};

const SMALL: Limits = Limits { waiting: 64, answered: 16, early: 8 };

struct Run {
    ledger: Ledger<&'static str, ()>,
    totals: BTreeMap<&'static str, Totals>,
}

fn work(launch: u64, duration_ns: u64) -> Work<()> {
    Work { launch, task: (), device: 0, stream: 7, start_ns: 1000, end_ns: 1000 + duration_ns, bytes: None }
}

fn add(totals: &mut BTreeMap<&'static str, Totals>) -> impl FnMut(Option<&&'static str>, Work<()>) {
    |origin, work| totals.entry(origin.unwrap_or(&"unknown")).or_default().add(&work)
}

impl Run {
    fn new(limits: Limits) -> Self {
        Self { ledger: Ledger::new(limits), totals: BTreeMap::new() }
    }

    fn launch(&mut self, number: u64, origin: &'static str) {
        self.ledger.launch(number, origin, add(&mut self.totals));
    }

    fn deliver(&mut self, number: u64, duration_ns: u64) {
        self.ledger.deliver(work(number, duration_ns), add(&mut self.totals));
    }

    fn report(&mut self) -> Vec<(&'static str, u64)> {
        self.ledger.give_up_early(add(&mut self.totals));
        self.totals.iter().map(|(&origin, totals)| (origin, totals.duration_ns.unwrap())).collect()
    }
}

#[test]
fn every_order_of_launches_and_records_gives_the_same_answer() {
    // A kernel, a graph of three nodes, a launch without a record and a record without a launch.
    let events = [(1, 0), (1, 5), (2, 0), (2, 10), (2, 200), (2, 3000), (3, 0), (4, 70)];
    for mut order in 0..(1..=events.len()).product() {
        let (mut run, mut left) = (Run::new(SMALL), events.to_vec());
        while !left.is_empty() {
            let index;
            (index, order) = (order % left.len(), order / left.len());
            match left.swap_remove(index) {
                (number, 0) => run.launch(number, ["kernel", "graph", "failed"][number as usize - 1]),
                (number, duration_ns) => run.deliver(number, duration_ns),
            }
        }
        assert_eq!(run.report(), [("graph", 3210), ("kernel", 5), ("unknown", 70)]);
        assert_eq!(Vec::from_iter(run.ledger.waiting()), [&"failed"]);
    }
}

#[test]
fn a_long_kernel_and_a_slow_graph_keep_their_origins_while_short_ones_pass() {
    let mut run = Run::new(SMALL);
    run.launch(0, "long");
    run.launch(1, "graph");
    for number in 2..100_002 {
        run.launch(number, "short");
        run.deliver(number, 3);
        if number % 10 == 0 {
            run.deliver(1, 1);
        }
    }
    run.deliver(0, 86_400_000_000_000);
    assert_eq!(run.report(), [("graph", 10_000), ("long", 86_400_000_000_000), ("short", 300_000)]);
}

#[test]
fn memory_is_bounded_and_no_time_is_lost_when_launches_and_records_never_meet() {
    let mut run = Run::new(SMALL);
    for step in 0..30_000 {
        run.launch(3 * step, "no record");
        run.deliver(3 * step + 1, 2);
        run.launch(3 * step + 2, "both");
        run.deliver(3 * step + 2, 5);
        assert!(run.ledger.held() <= 2 * (SMALL.waiting + SMALL.answered) + SMALL.early);
    }
    // This launch is long forgotten, and one of the last is not.
    run.deliver(0, 1);
    run.deliver(3 * 29_950, 9);
    assert_eq!(run.report(), [("both", 150_000), ("no record", 9), ("unknown", 60_001)]);
}

#[test]
fn streams_that_deliver_in_reverse_batches_lose_nothing() {
    let mut run = Run::new(SMALL);
    for batch in (0..6000).step_by(60) {
        (batch..batch + 60).for_each(|number| run.launch(number, ["a", "b", "c"][number as usize % 3]));
        (batch..batch + 60).rev().for_each(|number| run.deliver(number, 1 + number % 3));
    }
    assert_eq!(run.report(), [("a", 2000), ("b", 4000), ("c", 6000)]);
}

#[test]
fn a_number_that_comes_again_belongs_to_its_new_launch() {
    let mut run = Run::new(SMALL);
    run.launch(1, "answered");
    run.deliver(1, 1);
    run.launch(2, "unanswered");
    for number in [1, 2] {
        run.launch(number, "new");
        run.deliver(number, 10);
        run.deliver(number, 100);
    }
    assert_eq!(run.report(), [("answered", 1), ("new", 220)]);
}

#[test]
fn work_without_times_is_counted_and_has_no_duration() {
    let mut totals = Totals::default();
    for (start_ns, end_ns) in [(0, 0), (5, 0), (0, 5), (9, 8)] {
        totals.add(&Work { start_ns, end_ns, bytes: Some(16), ..work(1, 0) });
    }
    assert_eq!(totals, Totals { count: 4, untimed: 4, duration_ns: None, bytes: Some(64) });
    totals.add(&work(1, 7));
    assert_eq!(totals, Totals { count: 5, untimed: 4, duration_ns: Some(7), bytes: Some(64) });
}
