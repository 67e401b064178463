//! Counts all threads of the process, also those that never annotate.
//!
//! A thread that makes records takes a [`Seat`]. In thread scope it reads its own counters there. In process scope
//! it gets what all threads have counted since anyone's last record. What no record has is the [`Team::rest`].

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, TryLockError};

use calicore_os::{Discreet, lock, now_ns, thread_id};
use calicore_regions::{Entry, process_timeline};

use super::Reader;
use super::census::Watch;
use super::countable::Countable;
use super::ledger::{Ledger, Recorded};
use super::pace::Pace;
use super::shares::{Interval, Shares};

/// What follows the counts where they come from all threads: the nanoseconds of the record's interval, those that
/// count as measured, and 1 if the counts are an estimate or are left to the [`Rest`].
pub const INTERVAL: [&str; 3] = ["span.ns", "swept.ns", "estimated"];
/// The least time between two censuses by records. They find what the [`Watch`] cannot.
const CENSUS_NS: u64 = 20_000_000;

/// The time that all teams' sweeps have taken. Intervals leave it out, or those with a sweep would not be typical.
static SWEEPING_NS: AtomicU64 = AtomicU64::new(0);

fn program_ns() -> u64 {
    now_ns().saturating_sub(SWEEPING_NS.load(Relaxed))
}

/// One [`Countable`] for one channel in one process.
pub struct Team {
    countable: Arc<Countable>,
    metrics: Vec<String>,
    parts: u64,
    state: Mutex<State>,
    census_due_ns: AtomicU64,
    watch: Watch,
}

/// What was counted since the restart, and is in no record. Each list of numbers has a value for each metric.
pub struct Rest {
    /// What came after the last record, or in threads that make none.
    pub last: Vec<u64>,
    /// The path of each region with records that did not sweep, and the estimate of what those would have had.
    pub unswept: Vec<(Entry, Vec<u64>)>,
}

struct State {
    books: Books,
    pace: Pace,
    shares: Shares,
    is_shared: bool,
}

struct Books {
    ledger: Ledger,
    /// The ledger's totals at the last sweep or start, and room for the next.
    totals: [Vec<u64>; 2],
    /// [`SWEEPING_NS`] at that time.
    sweeping_ns: u64,
}

impl Books {
    /// Stores what has been counted since the last sweep.
    fn read(&mut self, amounts: &mut [u64]) -> bool {
        let [last, now] = &mut self.totals;
        let is_complete = self.ledger.read(now);
        for (amount, (now, last)) in amounts.iter_mut().zip(now.iter().zip(&*last)) {
            *amount = (now.wrapping_sub(*last) as i64).max(0) as u64;
        }
        is_complete
    }
}

impl Team {
    /// Reading other threads takes about one of so many `parts` of the run, and at most two.
    pub fn new(countable: Arc<Countable>, parts: u64) -> Self {
        let own = INTERVAL.iter().map(|part| format!("{}.{part}", countable.name()));
        let totals = [(); 2].map(|()| vec![0; countable.metrics().len()]);
        let books = Books { ledger: Ledger::new(Arc::clone(&countable)), totals, sweeping_ns: 0 };
        let shares = Shares::new(countable.metrics().len(), countable.timings());
        let state = State { books, pace: Pace::new(parts), shares, is_shared: false };
        let metrics = countable.metrics().iter().cloned().chain(own).collect();
        Self {
            countable,
            metrics,
            parts,
            state: Mutex::new(state),
            census_due_ns: 0.into(),
            watch: Watch::default(),
        }
    }

    /// One like it that has counted nothing, for a forked child. It takes no lock.
    pub fn anew(&self) -> Self {
        Self::new(Arc::clone(&self.countable), self.parts)
    }

    /// What it counts.
    pub fn countable(&self) -> &Countable {
        &self.countable
    }

    /// Those of the countable, then those of [`INTERVAL`].
    pub fn metrics(&self) -> &[String] {
        &self.metrics
    }

    /// Whether a seat was taken in process scope.
    pub fn is_shared(&self) -> bool {
        self.state().is_some_and(|state| state.is_shared)
    }

    /// Counts from now on, and drops the rest so far.
    pub fn restart(self: &Arc<Self>, warnings: &mut Vec<String>) {
        let _discreet = Discreet::begin();
        let Some(mut state) = self.state() else { return };
        self.watch.allow();
        if state.books.ledger.is_apart() {
            self.watch_for_threads();
        }
        state.books.ledger.open(warnings);
        state.books.read(&mut []);
        state.books.totals.swap(0, 1);
        state.books.sweeping_ns = SWEEPING_NS.load(Relaxed);
        state.shares.restart();
        state.pace.restart(program_ns());
    }

    /// Ends the search for new threads, until the next restart.
    pub fn stop(&self) {
        self.watch.stop();
    }

    fn watch_for_threads(self: &Arc<Self>) {
        let team = Arc::downgrade(self);
        self.watch.start(move || {
            let Some(team) = team.upgrade() else { return true };
            team.state.try_lock().map(|mut state| state.books.ledger.take_census()).is_ok()
        });
    }

    /// `None` if that is unknown.
    pub fn rest(&self) -> Option<Rest> {
        let (mut state, mut amounts) = (self.state()?, vec![0; self.countable.metrics().len()]);
        state.books.read(&mut amounts).then_some(())?;
        for timing in self.countable.timings() {
            // Times that are differences of two clocks can come out too small.
            let running_ns = match self.countable.takes_counters {
                true => amounts[timing.running],
                false => amounts[timing.enabled].max(1),
            };
            (amounts[timing.running], amounts[timing.enabled]) =
                (running_ns, amounts[timing.enabled].max(running_ns));
        }
        let (mut shares, span_ns) = (state.shares.clone(), state.pace.span_ns(program_ns()));
        let others_ns = shares.settle(Interval { region: None, span_ns, is_odd: true }, &mut amounts);
        amounts.extend(values(span_ns, others_ns));
        let unswept = shares.into_shares().map(|(path, share)| (path, [&share[..], &[0, 0, 1]].concat()));
        Some(Rest { last: amounts, unswept: unswept.collect() })
    }

    /// For the calling thread. It `is_shared` in process scope.
    pub fn seat(self: &Arc<Self>, is_shared: bool) -> Result<Seat, String> {
        let _discreet = Discreet::begin();
        let (width, mut state) = (self.countable.metrics().len(), lock(&self.state));
        let mut seat = Seat { team: Arc::clone(self), own: None, amounts: vec![0; self.metrics.len()] };
        state.is_shared |= is_shared;
        if !is_shared {
            if self.countable.takes_counters {
                // First, so that it does not inherit the clock of the program's threads.
                self.watch_for_threads();
            }
            state.books.ledger.make_room(thread_id());
            drop(state);
            let (reader, gauge) = self.countable.open_own()?;
            let mut state = lock(&self.state);
            // A census may have come in between.
            state.books.ledger.make_room(thread_id());
            let (recorded, is_apart) =
                (state.books.ledger.join(thread_id(), gauge), state.books.ledger.is_apart());
            seat.own = Some(Own {
                reader,
                totals: [vec![0; width], vec![0; width]],
                has_last: false,
                recorded,
                is_apart,
            });
        }
        Ok(seat)
    }

    /// `None` if the lock stays taken: a signal handler may call `exit` in the middle of a sweep.
    fn state(&self) -> Option<MutexGuard<'_, State>> {
        (0..1000).find_map(|_| match self.state.try_lock() {
            Ok(state) => Some(state),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => {
                std::thread::sleep(std::time::Duration::from_millis(1));
                None
            }
        })
    }

    #[cold]
    fn take_census(&self, start_ns: u64) {
        let _discreet = Discreet::begin();
        let Ok(mut state) = self.state.try_lock() else { return };
        state.books.ledger.take_census();
        let pause_ns = (now_ns().saturating_sub(start_ns) * self.parts).clamp(CENSUS_NS, 250 * CENSUS_NS);
        self.census_due_ns.store(start_ns + pause_ns, Relaxed);
    }
}

/// Those of [`INTERVAL`] after a sweep that also covered `others_ns` of earlier intervals.
fn values(span_ns: u64, others_ns: u64) -> [u64; 3] {
    let swept_ns = u128::from(span_ns).pow(2) / u128::from(span_ns + others_ns);
    [span_ns, swept_ns as u64, (others_ns > 0).into()]
}

struct Own {
    reader: Box<dyn Reader>,
    /// Of this reading and of the one before.
    totals: [Vec<u64>; 2],
    has_last: bool,
    recorded: Recorded,
    is_apart: bool,
}

/// One thread's part in a team. It is dropped on that thread, or forgotten in a forked child.
pub struct Seat {
    team: Arc<Team>,
    own: Option<Own>,
    amounts: Vec<u64>,
}

impl Seat {
    /// Leaves what the thread has counted so far to the rest.
    pub fn restart(&mut self) {
        if let Some(Own { reader, totals: [_, last], has_last, .. }) = &mut self.own {
            *has_last = reader.read(last);
        }
    }

    /// The values of a record, with the index of the first among the team's metrics.
    #[inline]
    pub fn take(&mut self) -> (usize, &[u64]) {
        let Some(Own { reader, totals: [now, last], has_last, recorded, is_apart }) = &mut self.own else {
            return self.sweep();
        };
        let has_now = reader.read(now);
        let width = if std::mem::replace(has_last, has_now) && has_now { now.len() } else { 0 };
        for ((amount, recorded), (now, last)) in
            self.amounts[..width].iter_mut().zip(recorded.iter()).zip(now.iter().zip(&*last))
        {
            *amount = now.saturating_sub(*last);
            recorded.store(recorded.load(Relaxed) + *amount, Relaxed);
        }
        std::mem::swap(now, last);
        if let Some(now_ns) =
            is_apart.then(now_ns).filter(|&now_ns| now_ns >= self.team.census_due_ns.load(Relaxed))
        {
            self.team.take_census(now_ns);
        }
        (0, &self.amounts[..width])
    }

    fn sweep(&mut self) -> (usize, &[u64]) {
        let width = self.team.countable.metrics().len();
        let (counts, times) = self.amounts.split_at_mut(width);
        let State { books, pace, shares, .. } = &mut *lock(&self.team.state);
        let (start_ns, sweeping_ns) = (now_ns(), SWEEPING_NS.load(Relaxed));
        let at_ns = start_ns.saturating_sub(sweeping_ns);
        let span_ns = pace.span_ns(at_ns);
        // A record is made before its annotation takes effect.
        let path = Entry::path(process_timeline().current());
        let interval = shares.interval(path, span_ns, pace.is_long(span_ns));
        if !(pace.record(at_ns, interval.is_odd) && books.read(counts)) {
            shares.defer(interval);
            times.copy_from_slice(&[span_ns, 0, 1]);
            return (width, &self.amounts[width..]);
        }
        books.totals.swap(0, 1);
        let own_ns = sweeping_ns - std::mem::replace(&mut books.sweeping_ns, sweeping_ns);
        self.team.countable.discount(counts, own_ns);
        times.copy_from_slice(&values(span_ns, shares.settle(interval, counts)));
        SWEEPING_NS.fetch_add(pace.charge(now_ns().saturating_sub(start_ns)), Relaxed);
        (0, &self.amounts)
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let _discreet = Discreet::begin();
        if let Some(own) = &self.own {
            lock(&self.team.state).books.ledger.leave(&own.recorded);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::channel;

    use super::*;
    use crate::Event;
    use crate::counters::{Group, Groups};

    const PAGE: usize = 4096;

    fn fault(pages: usize) {
        let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: the kernel picks the address, and only that mapping is touched.
        unsafe {
            let start = libc::mmap(std::ptr::null_mut(), pages * PAGE, access, kind, -1, 0);
            libc::madvise(start, pages * PAGE, libc::MADV_NOHUGEPAGE);
            (0..pages).for_each(|page| start.cast::<u8>().add(page * PAGE).write_volatile(1));
            libc::munmap(start, pages * PAGE);
        }
    }

    /// Hardware groups go apart. Page faults stand in for them.
    #[test]
    fn groups_that_are_apart_leave_workers_and_tails_to_the_rest() {
        let groups =
            vec![Group { name: Some("g".into()), events: vec![Event::parse("page-faults").unwrap()] }];
        if let Err(reason) = Groups::new(groups.clone()) {
            return eprintln!("SKIPPED: {reason}");
        }
        let mut countable = Countable::of_groups("t", groups, None);
        countable.takes_counters = true;
        let team = Arc::new(Team::new(Arc::new(countable), 100));
        team.restart(&mut Vec::new());
        let mut seat = team.seat(false).unwrap();
        seat.restart();
        let (go, wait) = channel::<()>();
        let worker = std::thread::spawn(move || wait.recv().map(|()| fault(30_000)));
        fault(50_000);
        let own = seat.take().1[2];
        assert!((50_000..50_200).contains(&own), "{own}");
        go.send(()).unwrap();
        worker.join().unwrap().unwrap();
        fault(10_000);
        drop(seat);
        // Other tests run in this process, and add to the rest.
        let rest = team.rest().unwrap().last;
        assert!((40_000..80_000).contains(&rest[2]) && rest[0] >= rest[1] && rest[1] > 0, "{rest:?}");
    }
}
