//! Tallies, through a channel that is published as the process would.

use calicore_configs::{Aggregate, Channel, Events, Timer, Trace};
use calicore_profile::ValueType;
use calicore_regions::{Datum, Entry, REGION, ThreadRegions, clock, set_listener, with_new_thread};

use super::{Known, Tally, hear, publish, tally};
use crate::live::{Caller, Live, Origin};

const NAME: &str = "tallies";

fn add(thread: &ThreadRegions, bits: u64) {
    let metrics = &[Entry { attr: Known::metric("bytes", ValueType::UInt).unwrap(), bits }];
    assert!(tally(thread, |plan| plan.name == NAME, Tally { kind: 1, context: &[], metrics }));
}

/// Three visits of `a` with the amounts 1 and 10 in each, and 100 after each.
fn visit(thread: &ThreadRegions) {
    for _ in 0..3 {
        thread.begin(&REGION, &b"a"[..]);
        [1, 10].into_iter().for_each(|bytes| add(thread, bytes));
        thread.end(&REGION, Some(&b"a"[..]));
        add(thread, 100);
    }
}

fn show(live: &Live) {
    publish(|published| published.feeds = vec![live.feed.clone()]);
}

fn on_thread(work: impl FnOnce(&ThreadRegions) + Send) {
    std::thread::scope(|scope| scope.spawn(|| with_new_thread(|| (), work)).join().unwrap());
}

/// The sum of the attribute `name` over the rows and the trace, where `is_chosen` takes a record.
fn sum(live: &Live, name: &str, is_chosen: impl Fn(&[Entry]) -> bool) -> u64 {
    let contents = live.dump(&Caller::outside(), false).contents;
    let of = |record: &[Entry]| {
        let named = record.iter().filter(|entry| entry.attr.name().to_bytes() == name.as_bytes());
        if is_chosen(record) { named.map(|entry| entry.bits).sum() } else { 0 }
    };
    let mut total = contents.rows.iter().map(|row| of(row)).sum();
    let add = |record: &[Entry]| {
        total += of(record);
        Ok(())
    };
    contents.trace.replay(add).unwrap();
    total
}

fn is_in_a(record: &[Entry]) -> bool {
    record.iter().any(|entry| entry.as_path().is_some_and(|top| top.name() == b"a"))
}

#[test]
fn tallies_add_up_over_threads_and_clears_beside_timed_records() {
    clock::start();
    set_listener(hear);
    let timed = Channel {
        name: NAME.into(),
        events: Some(Events::default()),
        timer: Some(Timer::default()),
        ..Channel::default()
    };
    let rows = |keys| Channel { aggregate: Some(Aggregate { keys }), ..timed.clone() };
    let trace =
        Channel { trace: Some(Trace { buffer_bytes: 1 << 20, stops_when_full: false }), ..timed.clone() };
    let keyed = Channel { events: None, ..rows(vec!["iteration#l".into()]) };
    for (id, (plan, prefix)) in (1000..).zip([(rows(Vec::new()), "sum#"), (trace, ""), (keyed, "sum#")]) {
        let (ends, shows_iterations) =
            (u64::from(plan.events.is_some()), plan.events.is_none() || plan.trace.is_some());
        let mut live = Live::new(id, plan, Origin::Program, None, None);
        live.start(clock::ticks());
        show(&live);
        let (bytes, calls) = (format!("{prefix}bytes"), format!("{prefix}region.count"));
        on_thread(|thread| {
            visit(thread);
            on_thread(visit);
            assert_eq!([sum(&live, &bytes, is_in_a), sum(&live, &bytes, |_| true)], [66, 666]);
            assert_eq!(sum(&live, &calls, is_in_a), 6 * ends);

            live.begin_clear();
            show(&live);
            live.finish_clear();
            // A metric of the program's own is part of the context, and takes no amount for its own.
            thread.set(Known::metric("cells", ValueType::UInt).unwrap(), Datum::UInt(7));
            visit(thread);
            assert_eq!([sum(&live, &bytes, is_in_a), sum(&live, &bytes, |_| true)], [33, 333]);

            let class = Known::own("class.iteration", ValueType::Bool, super::CONTEXT, &[]).unwrap();
            let as_value = calicore_profile::Properties::AS_VALUE.bits();
            let iteration = calicore_regions::Attribute::create(
                b"iteration#l",
                ValueType::Int,
                as_value,
                &[(class, Datum::Bool(true))],
            )
            .unwrap();
            for number in [4, 5] {
                thread.begin_value(iteration, Datum::Int(number));
                [number as u64; 2].into_iter().for_each(|bytes| add(thread, bytes));
                thread.end(iteration, None::<u32>);
            }
            let within =
                |bits| sum(&live, &bytes, |record| record.contains(&Entry { attr: iteration, bits }));
            assert_eq!([within(4), within(5)], if shows_iterations { [8, 10] } else { [0, 0] });
        });
    }
    publish(|published| published.feeds.clear());
}
