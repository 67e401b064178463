//! A collector: wakes when one of its rings reaches its watermark, unwinds the samples and counts them.

use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use calicore_os::{lock, raised};

use super::Shared;
use super::ledger::Pending;
use super::record::{Format, Record, StackCopy};
use super::ring::Ring;
use crate::space::Mapping;
use crate::tally::Map;
use crate::unwind::{Ending, MAX_FRAMES, Memory, Unwinder};
use crate::{Frame, Module, Tally};

/// How long a collector takes to notice a new library in a quiet ring: a tenth of the run so far, within these bounds.
const WAKE: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(1)];
const CACHED_RULES: usize = 8192;

pub struct Collector {
    poll: ManuallyDrop<OwnedFd>,
    /// An eventfd that ends the wait.
    alarm: ManuallyDrop<OwnedFd>,
    /// Built by the first thread that needs it: normally the collector, on its own NUMA node.
    counter: Mutex<Option<Counter>>,
}

struct Counter {
    unwinder: Unwinder,
    tally: Tally,
    frames: Vec<Frame>,
    /// Where the last walk read its stack copy.
    trail: Vec<u64>,
    /// Whether the files read in this round are still as they were mapped.
    intact: Map<u32, bool>,
}

impl Collector {
    pub fn new() -> io::Result<Self> {
        let own = |descriptor| match descriptor {
            ..0 => Err(io::Error::last_os_error()),
            // SAFETY: the descriptor is new, so nothing else owns it.
            _ => Ok(raised(unsafe { OwnedFd::from_raw_fd(descriptor) })),
        };
        // SAFETY: the calls have no preconditions.
        let (poll, alarm) = unsafe {
            (own(libc::epoll_create1(libc::EPOLL_CLOEXEC))?, own(libc::eventfd(0, libc::EFD_CLOEXEC))?)
        };
        let collector = Self {
            poll: ManuallyDrop::new(poll),
            alarm: ManuallyDrop::new(alarm),
            counter: Mutex::new(None),
        };
        collector.watch(collector.alarm.as_fd())?;
        Ok(collector)
    }

    /// Makes the collector's thread look at once whether sampling has ended.
    pub fn wake(&self) {
        if self.has_its_descriptors() {
            // SAFETY: the descriptor is open.
            unsafe { libc::eventfd_write(self.alarm.as_raw_fd(), 1) };
        }
    }

    /// In a shared table, the program may have closed them, and put files of its own under their numbers.
    fn has_its_descriptors(&self) -> bool {
        let mut interest = libc::epoll_event { events: (libc::EPOLLIN | libc::EPOLLET) as u32, u64: 0 };
        // SAFETY: `interest` outlives the call, which fails unless the alarm is in our set.
        unsafe {
            libc::epoll_ctl(self.poll.as_raw_fd(), libc::EPOLL_CTL_MOD, self.alarm.as_raw_fd(), &mut interest)
                == 0
        }
    }

    /// Wakes for `event` from now on, for as long as its ring is mapped; the descriptor may be closed.
    pub fn watch(&self, event: BorrowedFd<'_>) -> io::Result<()> {
        // By edge, because the event of a thread that has ended stays ready.
        let mut interest = libc::epoll_event { events: (libc::EPOLLIN | libc::EPOLLET) as u32, u64: 0 };
        // SAFETY: both descriptors are open, and `interest` outlives the call.
        match unsafe {
            libc::epoll_ctl(self.poll.as_raw_fd(), libc::EPOLL_CTL_ADD, event.as_raw_fd(), &mut interest)
        } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// The body of the thread of collector `number`.
    pub fn run(&self, number: usize, cpus: &[u32], shared: &Shared) {
        // Unpinned, it is only slower.
        _ = calicore_topology::pin_current_thread(cpus);
        let mut ready = [libc::epoll_event { events: 0, u64: 0 }; 64];
        let (poll, start) = (self.poll.as_raw_fd(), Instant::now());
        while !shared.stopped.load(Ordering::Relaxed) {
            let timeout = (start.elapsed() / 10).clamp(WAKE[0], WAKE[1]).as_millis() as i32;
            // SAFETY: `ready` has room for as many events as are asked for.
            if unsafe { libc::epoll_wait(poll, ready.as_mut_ptr(), ready.len() as i32, timeout) } < 0 {
                // The table is shared, and the program has closed our descriptor.
                std::thread::sleep(WAKE[0] / 10);
            }
            self.drain(number, shared, u64::MAX);
        }
    }

    /// Counts the samples in the rings of collector `number`, up to now or to `end_ns`, and frees their room.
    pub fn drain(&self, number: usize, shared: &Shared, end_ns: u64) {
        let mut counter = lock(&self.counter);
        let batches: Vec<(Arc<Ring>, u64, Vec<Pending>)> = {
            let mut ledger = lock(&shared.ledger);
            ledger.advance(&shared.notices, end_ns.min(shared.desk.end_ns()));
            let feeds = ledger.feeds.iter_mut().filter(|feed| feed.collector == number);
            let feeds = feeds.filter(|feed| feed.read_to != feed.ring.tail());
            feeds
                .map(|feed| (Arc::clone(&feed.ring), feed.read_to, std::mem::take(&mut feed.pending)))
                .collect()
        };
        counter.iter_mut().for_each(|counter| counter.intact.clear());
        let mut unmapped = false;
        for (ring, read_to, samples) in batches {
            for (index, sample) in samples.iter().enumerate() {
                let counter = counter.get_or_insert_with(Counter::new);
                if let Some(next) = samples.get(index + 1) {
                    // Another CPU wrote the record, and a walk would wait for one cache line after the other.
                    // Most stacks resemble the last, so the next one's lines travel while this one is counted.
                    Record::at(&ring, sample.position).prefetch_twin(next.position, &counter.trail);
                }
                unmapped |= counter.count(&ring, sample, shared.format) == Ending::Unmapped;
            }
            ring.release(read_to);
        }
        if unmapped {
            lock(&shared.ledger).space_is_stale = true;
        }
    }

    pub fn copy_tally(&self) -> Tally {
        lock(&self.counter).as_ref().map(|counter| counter.tally.clone()).unwrap_or_default()
    }

    pub fn take_tally(&self) -> Tally {
        lock(&self.counter).take().map(|counter| counter.tally).unwrap_or_default()
    }
}

impl Drop for Collector {
    fn drop(&mut self) {
        if self.has_its_descriptors() {
            // SAFETY: both are still ours, and are not used again.
            unsafe {
                ManuallyDrop::drop(&mut self.poll);
                ManuallyDrop::drop(&mut self.alarm);
            }
        }
    }
}

impl Counter {
    fn new() -> Self {
        Self {
            unwinder: Unwinder::new(CACHED_RULES),
            tally: Tally::default(),
            frames: Vec::new(),
            trail: Vec::new(),
            intact: Map::default(),
        }
    }

    fn count(&mut self, ring: &Ring, sample: &Pending, format: Format) -> Ending {
        let record = Record::at(ring, sample.position);
        self.frames.clear();
        let mut ending = if format.stack_bytes == 0 { Ending::Root } else { Ending::Untabled };
        match (record.user_address(), record.stack(format)) {
            (Some(address), None) => {
                self.frames.push(
                    sample.space.find(address).map_or(Frame::UNKNOWN, |mapping| mapping.frame(address)),
                );
            }
            (address, stack) => {
                self.frames.extend(address.is_none().then_some(Frame::KERNEL));
                if let Some((registers, stack)) = stack {
                    self.trail.clear();
                    let mut memory = Copied { stack, trail: &mut self.trail, intact: &mut self.intact };
                    let found = |frame, _| self.frames.push(frame);
                    ending = self.unwinder.walk(registers, &sample.space, &mut memory, MAX_FRAMES, found);
                }
            }
        }
        self.tally.add(sample.region, sample.part, &self.frames, ending, record.weight(format));
        ending
    }
}

struct Copied<'a> {
    stack: StackCopy<'a>,
    trail: &'a mut Vec<u64>,
    intact: &'a mut Map<u32, bool>,
}

impl Memory for Copied<'_> {
    #[inline]
    fn word(&mut self, address: u64) -> Option<u64> {
        let offset = address.wrapping_sub(self.stack.address);
        if self.trail.last().is_none_or(|last| last / 64 != offset / 64) {
            self.trail.push(offset);
        }
        self.stack.word(offset)
    }

    /// The kernel has reported every change.
    fn is_current(&mut self, _: &Mapping) -> bool {
        true
    }

    /// An unloaded plugin may have been overwritten since the sample, and reading it would raise SIGBUS.
    fn may_read(&mut self, module: &Module) -> bool {
        *self
            .intact
            .entry(module.index)
            .or_insert_with(|| module.binary.as_ref().is_ok_and(|file| file.is_intact()))
    }
}
