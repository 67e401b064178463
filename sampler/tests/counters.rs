//! Counter groups of software events, on the real kernel.

use std::fs;
use std::sync::{Barrier, mpsc};
use std::thread;

use calicore_sampler::Event;
use calicore_sampler::counters::{self, Group, Groups, Source};

const PAGE_BYTES: usize = 4096;

fn faults_and_clock() -> Option<Groups> {
    let events = ["page-faults", "task-clock"].map(|name| Event::parse(name).unwrap()).into();
    let groups = Groups::new(vec![Group { name: Some("soft".into()), events }]);
    groups.inspect_err(|error| eprintln!("SKIPPED: {}", error.lines().next().unwrap())).ok()
}

/// Causes one page fault for each page.
fn touch(pages: usize) {
    let (bytes, flags) = (pages * PAGE_BYTES, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: the writes stay inside a new mapping.
    unsafe {
        let start = libc::mmap(std::ptr::null_mut(), bytes, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0);
        libc::madvise(start, bytes, libc::MADV_NOHUGEPAGE);
        (0..pages).for_each(|page| start.cast::<u8>().add(page * PAGE_BYTES).write_volatile(1));
        libc::munmap(start, bytes);
    }
}

/// The growth of each of four totals, in a second round: the first one pages in the code.
fn growth(mut read: impl FnMut(&mut [u64]) -> bool, mut work: impl FnMut()) -> [u64; 4] {
    let (mut before, mut after) = ([0; 4], [0; 4]);
    for _ in 0..2 {
        assert!(read(&mut before));
        work();
        assert!(read(&mut after));
    }
    [0, 1, 2, 3].map(|index| after[index] - before[index])
}

#[test]
fn each_of_many_threads_counts_its_own_page_faults() {
    let Some(groups) = faults_and_clock() else { return };
    assert_eq!(groups.metrics(), ["soft.enabled", "soft.running", "page-faults", "task-clock"]);
    let all_open = Barrier::new(64);
    thread::scope(|scope| {
        for pages in 1..=64 {
            let (groups, all_open) = (&groups, &all_open);
            scope.spawn(move || {
                let reader = groups.open_thread();
                all_open.wait();
                let mut reader = reader.unwrap();
                let [enabled, running, faults, clock] = growth(|totals| reader.read(totals), || touch(pages));
                assert_eq!((faults, enabled), (pages as u64, running));
                assert!(clock > 0 && running > 0);
            });
        }
    });
}

#[test]
fn another_thread_is_read_whether_it_knows_or_not_and_after_its_end() {
    let Some(groups) = faults_and_clock() else { return };
    let (turn, (send, receive)) = (Barrier::new(2), mpsc::channel());
    let (remotes, last) = thread::scope(|scope| {
        scope.spawn(|| {
            let own = groups.open().unwrap();
            send.send((own.remote(), calicore_os::thread_id())).unwrap();
            for _ in 0..4 {
                turn.wait();
                touch(100);
                turn.wait();
            }
            turn.wait();
        });
        let (shared, thread) = receive.recv().unwrap();
        let remotes = [shared, groups.open_on(thread).unwrap()];
        let faults = remotes
            .each_ref()
            .map(|remote| growth(|totals| remote.read(totals), || _ = (turn.wait(), turn.wait()))[2]);
        turn.wait();
        (remotes, faults)
    });
    assert_eq!(last, [100, 100]);
    let mut totals = [0; 4];
    assert!(remotes.iter().all(|remote| remote.read(&mut totals) && totals[2] >= 400));
}

#[test]
fn descriptors_are_high_and_closed_on_exec() {
    let Some(groups) = faults_and_clock() else { return };
    // A table of this thread's own holds only what was open before, and what it opens.
    // SAFETY: the call affects only the new thread.
    let in_own_table = || unsafe {
        if libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_UNSHARE) != 0 {
            return eprintln!("SKIPPED: close_range is not available");
        }
        let events = || -> Vec<i32> {
            let entries = fs::read_dir("/proc/thread-self/fd").unwrap().flatten();
            let events = entries.filter(|entry| {
                fs::read_link(entry.path()).is_ok_and(|link| link.ends_with("anon_inode:[perf_event]"))
            });
            events.map(|entry| entry.file_name().to_str().unwrap().parse().unwrap()).collect()
        };
        let reader = groups.open().unwrap();
        assert_eq!(events().len(), 2);
        assert!(
            events()
                .into_iter()
                .all(|event| event >= 960 && libc::fcntl(event, libc::F_GETFD) == libc::FD_CLOEXEC)
        );
        drop(reader);
        assert_eq!(events(), [0; 0]);
    };
    thread::scope(|scope| _ = scope.spawn(in_own_table));
}

#[test]
fn libpfms_names_are_events() {
    let names =
        ["perf::PAGE-FAULTS", "perf::MINOR-FAULTS:u", "page-faults", "NO_SUCH_EVENT", "perf::FAULTS:q=1"];
    if faults_and_clock().is_none() {
        return;
    } else if Event::parse(names[0]).is_err_and(|error| error.cause.contains("libpfm.so.4 is not found")) {
        return eprintln!("SKIPPED: libpfm is not installed");
    }
    let mut warnings = Vec::new();
    let source = counters::libpfm(&names.map(String::from), &mut warnings).unwrap();
    assert_eq!(
        source.metrics(),
        names[..3].iter().map(|name| format!("libpfm.counter.{name}")).collect::<Vec<_>>()
    );
    assert!(warnings.len() == 2 && warnings[0].starts_with("unknown event `NO_SUCH_EVENT`"), "{warnings:?}");
    assert!(warnings[1].starts_with("cannot use the event `perf::FAULTS:q=1`: libpfm says"), "{warnings:?}");
    let mut reader = source.open_thread().unwrap();
    assert_eq!(growth(|totals| reader.read(totals), || touch(50)), [50, 50, 50, 0]);
}
