//! The thread that runs a source: it starts it, finds the program's threads for it, and ends it.
//!
//! The keeper and the collectors it starts have a descriptor table of their own, so the
//! program's threads reach them only through memory: a [`Desk`].

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::Duration;

use calicore_os::{is_alive, leave_the_programs_table, lock, now_ns, procfs};
use calicore_regions::set_observer;

use crate::background::{Background, is_ours};
use crate::desk::{Desk, Moment};
use crate::perf::Perf;
use crate::recording::Harvest;
use crate::timer::Timers;
use crate::{Machine, Method, Recording, Settings, Source, Split, StartError, helper};

/// How often the keeper looks for threads: soon after a new one, and otherwise.
const SEARCH: [Duration; 2] = [Duration::from_millis(2), Duration::from_millis(32)];
/// How often it checks that the program still has a thread: half of the run so far, within these bounds.
const IDLE: [Duration; 2] = [Duration::from_millis(25), Duration::from_secs(1)];

/// A way to get samples. Only the keeper calls it.
pub(crate) trait Driver {
    fn method(&self) -> Method;
    /// Whether a new thread may go unsampled until it is adopted.
    fn needs_adoptions(&self) -> bool;
    fn adopt(&mut self, thread: u32);
    /// An adopted thread has ended.
    fn release(&mut self, thread: u32);
    /// Catches up with what has happened.
    fn tend(&mut self);
    /// What has happened up to `now_ns`. Sampling goes on.
    fn peek(&mut self, now_ns: u64) -> Harvest;
    /// Stops sampling, and gives what happened up to `end_ns`.
    fn harvest(&mut self, end_ns: u64) -> Harvest;
}

/// What a driver starts from.
pub(crate) struct Job {
    pub settings: Settings,
    pub desk: Arc<Desk>,
    /// The thread that asked for samples. It waits until the driver has started.
    pub starter: u32,
    pub home_cpu: u32,
    /// The program's other threads.
    pub older: Vec<u32>,
    /// Each says what is done differently from what was asked, and why.
    pub warnings: Vec<String>,
    /// Threads that the driver has started.
    pub helpers: Vec<Background>,
}

fn start_driver(job: &mut Job) -> Result<Box<dyn Driver>, StartError> {
    if job.settings.source != Some(Source::Timer) {
        match Perf::start(job) {
            Ok(perf) => return Ok(Box::new(perf)),
            Err(error) if job.settings.source.is_some() => return Err(error),
            Err(error) => job.warnings = vec![error.with_outcome("sampling with CPU-time timers instead")],
        }
    }
    Ok(Box::new(Timers::start(job)?))
}

/// The body of the keeper's thread.
pub fn keep(mut job: Job) {
    leave_the_programs_table();
    let desk = Arc::clone(&job.desk);
    let own = lock(&desk.mail).own.clone();
    job.older = procfs::threads()
        .into_iter()
        .filter(|id| *id != job.starter && !own.contains(id) && !is_ours(*id))
        .collect();
    match start_driver(&mut job) {
        Ok(driver) => {
            let machine = (job.settings.split == Some(Split::Cpu)).then(Machine::of_this_machine);
            let machine = machine.and_then(Result::ok);
            let mut keeper = Keeper { desk: &desk, driver, machine, known: BTreeSet::new(), survivors: 0 };
            if keeper.driver.needs_adoptions() {
                keeper.search();
            }
            let start = desk.moment();
            desk.answer(|mail| mail.started = Some(Ok(std::mem::take(&mut job.warnings))));
            let end = catch_unwind(AssertUnwindSafe(|| keeper.serve(&start))).unwrap_or_else(|_| {
                desk.failed.store(true, Ordering::Relaxed);
                desk.moment()
            });
            let recording = keeper.conclude(&start, &end);
            desk.answer(|mail| mail.recording = Some(Some(recording)));
        }
        Err(error) => desk.answer(|mail| mail.started = Some(Err(error))),
    }
    job.helpers.into_iter().for_each(Background::join);
}

struct Keeper<'a> {
    desk: &'a Desk,
    driver: Box<dyn Driver>,
    machine: Option<Machine>,
    /// The program's threads that the driver was told of.
    known: BTreeSet<u32>,
    /// How many of them were left when those that had ended were last released.
    survivors: usize,
}

impl Keeper<'_> {
    /// Returns when sampling has to end.
    fn serve(&mut self, start: &Moment) -> Moment {
        let (mut pause, mut next_search_ns, mut next_check_ns) = (SEARCH[0], 0, 0);
        loop {
            let heard = self.desk.bell.rings();
            self.driver.tend();
            let (newcomers, finish) = {
                let mut mail = lock(&self.desk.mail);
                (mail.newcomers.clone(), mail.finish.take())
            };
            if !newcomers.is_empty() {
                newcomers.iter().for_each(|&thread| _ = self.meet(thread));
                self.desk.answer(|mail| mail.newcomers.retain(|thread| !newcomers.contains(thread)));
            }
            self.answer_peeks(start);
            if let Some(end) = finish {
                return end;
            }
            let now = now_ns();
            let idle = Duration::from_nanos((now - start.time_ns) / 2).clamp(IDLE[0], IDLE[1]);
            if now >= next_check_ns {
                next_check_ns = now + idle.as_nanos() as u64;
                let ours = lock(&self.desk.mail).own.len() + helper::at_work();
                if procfs::threads_after_main().is_some_and(|threads| threads <= ours) {
                    return self.desk.moment();
                }
            }
            if self.desk.failed.load(Ordering::Relaxed) {
                return self.desk.moment();
            }
            if !self.driver.needs_adoptions() {
                pause = idle;
            } else if now >= next_search_ns {
                pause = if self.search() { SEARCH[0] } else { (2 * pause).min(SEARCH[1]) };
                next_search_ns = now + pause.as_nanos() as u64;
            }
            self.desk.bell.wait(heard, pause);
        }
    }

    /// Tells the driver of threads that came or went. True if one came.
    fn search(&mut self) -> bool {
        let mut present: BTreeSet<u32> = procfs::threads().into_iter().collect();
        lock(&self.desk.mail).own.iter().for_each(|thread| _ = present.remove(thread));
        self.release_ended(&present);
        present.into_iter().filter(|&thread| self.meet(thread)).count() > 0
    }

    /// Only threads that are not among the `present` can have ended.
    fn release_ended(&mut self, present: &BTreeSet<u32>) {
        let gone: Vec<u32> = self.known.difference(present).copied().filter(|&id| !is_alive(id)).collect();
        for thread in gone {
            self.known.remove(&thread);
            self.driver.release(thread);
        }
        self.survivors = self.known.len();
    }

    fn meet(&mut self, thread: u32) -> bool {
        // Between two searches, short threads would pile up and hold the memory that later ones need.
        if self.known.len() >= self.survivors + (self.survivors / 4).max(4) {
            self.release_ended(&BTreeSet::new());
        }
        let is_new = self.known.insert(thread);
        if is_new && !is_ours(thread) {
            self.driver.adopt(thread);
        }
        is_new
    }

    fn answer_peeks(&mut self, start: &Moment) {
        let peeks = std::mem::take(&mut lock(&self.desk.mail).peeks);
        for answer in peeks.iter().filter_map(Weak::upgrade) {
            let now = self.desk.moment();
            let harvest = self.driver.peek(now.time_ns);
            let recording = self.recording(harvest, start, &now);
            self.desk.answer(|_| *lock(&answer) = Some(recording));
        }
    }

    fn conclude(mut self, start: &Moment, end: &Moment) -> Recording {
        let harvest = self.driver.harvest(end.time_ns);
        set_observer(None);
        self.recording(harvest, start, end)
    }

    fn recording(&self, harvest: Harvest, start: &Moment, end: &Moment) -> Recording {
        let Harvest { tally, groups, modules, waiting_ns, counts, mut problems } = harvest;
        let wall_seconds = (end.time_ns - start.time_ns) as f64 * 1e-9;
        if self.desk.failed.load(Ordering::Relaxed) {
            problems.push(format!(
                "a fault in calicore ended sampling after {wall_seconds:.1} s\nhelp: please report it"
            ));
        }
        let own_seconds = end.own_ns.saturating_sub(start.own_ns) as f64 * 1e-9;
        let (method, cpu) = (self.driver.method(), end.cpu.since(start.cpu, own_seconds));
        Recording {
            method,
            tally,
            groups,
            modules,
            waiting_ns,
            counts,
            problems,
            wall_seconds,
            end_seconds: std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
                - now_ns().saturating_sub(end.time_ns) as f64 * 1e-9,
            cpu,
            own_seconds,
            machine: self.machine.clone(),
        }
    }
}
