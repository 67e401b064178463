//! The thread that runs a source: it starts it, finds the program's threads for it, and ends it.
//!
//! The keeper and the collectors it starts have a descriptor table of their own, so the
//! program's threads reach them only through memory: a [`Desk`].

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use calicore_regions::{Discreet, lock, now_ns, set_observer, thread_id};
use calicore_topology::Topology;

use crate::background::Background;
use crate::bell::Bell;
use crate::perf::Perf;
use crate::recording::Harvest;
use crate::timer::Timers;
use crate::{CpuTime, Method, Recording, Settings, Source, StartError, descriptors, procfs};

/// How often the keeper looks for threads: soon after a new one, and otherwise.
const SEARCH: [Duration; 2] = [Duration::from_millis(2), Duration::from_millis(32)];
/// How often it checks that the program still has a thread.
const IDLE: Duration = Duration::from_secs(1);
/// The longest that the program waits for the keeper.
const PATIENCE: Duration = Duration::from_secs(60);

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
    /// Stops sampling, and gives what happened up to `end_ns`.
    fn harvest(&mut self, end_ns: u64) -> Harvest;
}

/// What the keeper shares with all other threads.
#[derive(Default)]
pub(crate) struct Desk {
    /// Wakes the keeper.
    pub bell: Bell,
    /// Set when one of our threads has panicked.
    pub failed: AtomicBool,
    mail: Mutex<Mail>,
    answered: Condvar,
}

#[derive(Default)]
struct Mail {
    /// The ids of our threads.
    own: Vec<u32>,
    started: Option<Result<Vec<String>, StartError>>,
    /// Threads that wait to be adopted.
    newcomers: Vec<u32>,
    finish: Option<Moment>,
    /// Set once the keeper is done, to `None` if it has nothing to give.
    recording: Option<Option<Recording>>,
}

/// The clocks at the start or the end.
struct Moment {
    time_ns: u64,
    cpu: CpuTime,
    own_ns: u64,
}

impl Desk {
    /// Starts a thread that is never sampled, and waits until it is known as ours.
    pub fn employ(
        self: &Arc<Self>,
        name: &'static std::ffi::CStr,
        work: impl FnOnce() + Send + 'static,
    ) -> Result<Background, StartError> {
        let (desk, before) = (Arc::clone(self), lock(&self.mail).own.len());
        let thread = Background::start(name, move || {
            desk.answer(|mail| mail.own.push(thread_id()));
            if catch_unwind(AssertUnwindSafe(work)).is_err() {
                desk.failed.store(true, Ordering::Relaxed);
                desk.bell.ring();
            }
        });
        let thread = thread.map_err(StartError::no_thread)?;
        self.await_answer(|mail| (mail.own.len() > before).then_some(()));
        Ok(thread)
    }

    /// Waits until the keeper has adopted `thread`, so that its first region is sampled from its start.
    pub fn introduce(&self, thread: u32) {
        lock(&self.mail).newcomers.push(thread);
        self.bell.ring();
        self.await_answer(|mail| {
            (mail.recording.is_some() || !mail.newcomers.contains(&thread)).then_some(())
        });
    }

    fn answer(&self, write: impl FnOnce(&mut Mail)) {
        write(&mut lock(&self.mail));
        self.answered.notify_all();
    }

    fn await_answer<T>(&self, mut read: impl FnMut(&mut Mail) -> Option<T>) -> Option<T> {
        let mut answer = None;
        let waiting = self.answered.wait_timeout_while(lock(&self.mail), PATIENCE, |mail| {
            answer = read(mail);
            answer.is_none()
        });
        drop(waiting.unwrap_or_else(PoisonError::into_inner));
        answer
    }

    fn moment(&self) -> Moment {
        let own_ns =
            lock(&self.mail).own.iter().map(|&thread| procfs::clock_ns(procfs::cpu_clock(thread))).sum();
        Moment { time_ns: now_ns(), cpu: CpuTime::of_this_process(), own_ns }
    }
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

/// A running sampler. A process has at most one at a time.
pub struct Sampler {
    desk: Arc<Desk>,
    /// What is done differently from what was asked, each with its cause and a remedy.
    pub warnings: Vec<String>,
}

impl Sampler {
    /// Starts sampling every thread of this process.
    pub fn start(settings: &Settings) -> Result<Self, StartError> {
        let _discreet = Discreet::begin();
        let desk = Arc::new(Desk::default());
        // Here, not on the keeper: hwloc may need the dynamic loader's lock, which this thread may hold.
        let topology = Topology::of_this_machine();
        let job = Job {
            settings: settings.clone(),
            desk: Arc::clone(&desk),
            starter: thread_id(),
            // SAFETY: the call has no preconditions.
            home_cpu: unsafe { libc::sched_getcpu() }.max(0) as u32,
            older: Vec::new(),
            warnings: Vec::new(),
            helpers: Vec::new(),
        };
        // After `pthread_exit` in main, the last thread to end runs the program's exit handlers. This
        // one outlasts our others and keeps the program's descriptors, which those handlers need.
        desk.employ(c"calicore", move || {
            let desk = Arc::clone(&job.desk);
            match desk.employ(c"calicore-keeper", move || keep(job, topology.map_err(StartError::from))) {
                Ok(keeper) => keeper.join(),
                Err(error) => desk.answer(|mail| mail.started = Some(Err(error))),
            }
            let fault = StartError::system("start the sampler", "please report this")(std::io::Error::other(
                "a fault",
            ));
            desk.answer(|mail| {
                _ = (mail.started.get_or_insert(Err(fault)), mail.recording.get_or_insert(None))
            });
        })?;
        let started = desk.await_answer(|mail| mail.started.take());
        let warnings =
            started.unwrap_or_else(|| Err(StartError::no_thread(std::io::ErrorKind::TimedOut.into())))?;
        Ok(Self { desk, warnings })
    }

    /// Stops sampling. `None` if a fault of ours destroyed the samples.
    pub fn finish(self) -> Option<Recording> {
        let _discreet = Discreet::begin();
        let end = self.desk.moment();
        lock(&self.desk.mail).finish = Some(end);
        self.desk.bell.ring();
        self.desk.await_answer(|mail| mail.recording.as_mut().map(Option::take)).flatten()
    }
}

fn start_driver(
    job: &mut Job,
    topology: Result<Topology, StartError>,
) -> Result<Box<dyn Driver>, StartError> {
    if job.settings.source != Some(Source::Timer) {
        match topology.and_then(|topology| Perf::start(job, &topology)) {
            Ok(perf) => return Ok(Box::new(perf)),
            Err(error) if job.settings.source.is_some() => return Err(error),
            Err(error) => job.warnings = vec![error.with_outcome("sampling with CPU-time timers instead")],
        }
    }
    Ok(Box::new(Timers::start(job)?))
}

fn keep(mut job: Job, topology: Result<Topology, StartError>) {
    descriptors::leave_the_programs_table();
    let desk = Arc::clone(&job.desk);
    let own = lock(&desk.mail).own.clone();
    job.older = procfs::threads().into_iter().filter(|id| *id != job.starter && !own.contains(id)).collect();
    match start_driver(&mut job, topology) {
        Ok(driver) => {
            let mut keeper = Keeper { desk: &desk, driver, known: BTreeSet::new() };
            if keeper.driver.needs_adoptions() {
                keeper.search();
            }
            let start = desk.moment();
            desk.answer(|mail| mail.started = Some(Ok(std::mem::take(&mut job.warnings))));
            let end = catch_unwind(AssertUnwindSafe(|| keeper.serve())).unwrap_or_else(|_| {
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
    /// The program's threads that the driver was told of.
    known: BTreeSet<u32>,
}

impl Keeper<'_> {
    /// Returns when sampling has to end.
    fn serve(&mut self) -> Moment {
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
            if let Some(end) = finish {
                return end;
            }
            let now = now_ns();
            if now >= next_check_ns {
                next_check_ns = now + IDLE.as_nanos() as u64;
                if procfs::threads_after_main()
                    .is_some_and(|threads| threads <= lock(&self.desk.mail).own.len())
                {
                    return self.desk.moment();
                }
            }
            if self.desk.failed.load(Ordering::Relaxed) {
                return self.desk.moment();
            }
            if !self.driver.needs_adoptions() {
                pause = IDLE;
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
        let gone: Vec<u32> =
            self.known.difference(&present).copied().filter(|&id| !procfs::is_alive(id)).collect();
        for thread in gone {
            self.known.remove(&thread);
            self.driver.release(thread);
        }
        present.into_iter().filter(|&thread| self.meet(thread)).count() > 0
    }

    fn meet(&mut self, thread: u32) -> bool {
        let is_new = self.known.insert(thread);
        if is_new {
            self.driver.adopt(thread);
        }
        is_new
    }

    fn conclude(mut self, start: &Moment, end: &Moment) -> Recording {
        let Harvest { tally, modules, waiting_ns, counts, mut problems } = self.driver.harvest(end.time_ns);
        set_observer(None);
        let wall_seconds = (end.time_ns - start.time_ns) as f64 * 1e-9;
        if self.desk.failed.load(Ordering::Relaxed) {
            problems.push(format!(
                "a fault in calicore ended sampling after {wall_seconds:.1} s\nhelp: please report it"
            ));
        }
        let own_seconds = end.own_ns.saturating_sub(start.own_ns) as f64 * 1e-9;
        let (method, cpu) = (self.driver.method(), end.cpu.since(start.cpu, own_seconds));
        Recording { method, tally, modules, waiting_ns, counts, problems, wall_seconds, cpu, own_seconds }
    }
}
