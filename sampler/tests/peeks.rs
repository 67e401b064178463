//! Reading a sampler while it runs. One test, because a process has one sampler at a time.

use std::collections::BTreeSet;
use std::sync::mpsc::channel;

use calicore_os::thread_id;
use calicore_sampler::{Event, Layout, Recording, Sampler, Settings, Source, Split, abilities, spawn_helper};

fn burn(seconds: f64) {
    let now = || {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: `time` is a valid place for the result.
        unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
        time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
    };
    let end = now() + seconds;
    while now() < end {
        (0..200_000).for_each(|step| _ = std::hint::black_box(step));
    }
}

fn parts(recording: &Recording) -> BTreeSet<Option<u32>> {
    recording.tally.rows_by().map(|(_, _, part, _)| part).collect()
}

#[test]
fn a_peek_has_the_samples_so_far_by_cpu_or_thread_and_none_of_a_helper() {
    let mut layouts = vec![None];
    match abilities().clock {
        Ok(_) => layouts.extend([Some(Layout::Core), Some(Layout::Thread)]),
        Err(_) => eprintln!("SKIPPED peeks with perf: perf_event_open is denied"),
    }
    // SAFETY: the call has no preconditions.
    let cpu = unsafe { libc::sched_getcpu() } as u32;
    calicore_topology::pin_current_thread(&[cpu]).unwrap();
    for (layout, split) in
        layouts.into_iter().flat_map(|layout| [(layout, Split::Cpu), (layout, Split::Thread)])
    {
        let source = Some(if layout.is_some() { Source::Perf } else { Source::Timer });
        let event = Event::parse("task-clock").ok();
        let settings =
            Settings { source, layout, event, split: Some(split), frequency: 1000, ..Settings::default() };
        let sampler = Sampler::start(&settings).unwrap();
        let (report, done) = channel();
        spawn_helper("test", move || {
            burn(0.06);
            report.send(thread_id()).unwrap();
        })
        .unwrap();
        burn(0.06);
        let helper = done.recv().unwrap();
        let first = sampler.peek().unwrap();
        burn(0.04);
        let second = sampler.peek().unwrap();
        let last = sampler.finish(|recording| recording).flatten().unwrap();

        let samples = [&first, &second, &last].map(|recording| recording.tally.total().samples);
        assert!(
            0 < samples[0] && samples[0] < samples[1] && samples[1] <= samples[2],
            "{settings:?}: {samples:?}"
        );
        assert!((0.05..0.11).contains(&first.cpu.total_seconds()), "{settings:?}: {:?}", first.cpu);
        let expected = if split == Split::Cpu { cpu } else { thread_id() };
        assert!(parts(&last).contains(&Some(expected)) && !parts(&last).contains(&None), "{settings:?}");
        assert!(split == Split::Cpu || !parts(&last).contains(&Some(helper)), "{settings:?}");
        assert_eq!(last.machine.is_some(), split == Split::Cpu);
        // A stack that is read from the wrong place in its record does not reach its root.
        assert!(last.tally.untabled + last.tally.too_deep <= samples[2] / 2, "{settings:?}");
    }
}
