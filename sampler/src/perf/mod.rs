//! The perf source: opens events and rings as planned, and runs the collectors.

mod collector;
mod groups;
mod ledger;
mod open;
mod record;
mod ring;
mod threads;
mod watch;

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use calicore_os::{lock, procfs};
use calicore_regions::{set_observer, timelines};
use calicore_topology::Topology;

use crate::background::Role;
use crate::desk::Desk;
use crate::keeper::{Driver, Job};
use crate::recording::Harvest;
use crate::tally::Map;
use crate::{GroupTally, Layout, Limits, Method, Plan, Settings, StartError, Tally};

use collector::Collector;
use groups::SampledGroup;
use ledger::{Feed, Ledger, Notices};
pub use open::counting;
pub use open::{Abilities, abilities};
use open::{Target, Template};
use record::Format;
use ring::Ring;

type ByCpu = Vec<Option<Arc<Ring>>>;

/// What the keeper, the collectors and the annotating threads share.
struct Shared {
    format: Format,
    /// Taken after a collector's own lock, and never by the program's threads.
    ledger: Mutex<Ledger>,
    notices: Notices,
    by_thread: Mutex<Map<u32, Arc<Ring>>>,
    stopped: AtomicBool,
    desk: Arc<Desk>,
}

pub(crate) struct Perf {
    template: Template,
    plan: Plan,
    settings: Settings,
    /// The counter groups of each thread.
    groups: Map<u32, Vec<SampledGroup>>,
    shared: Arc<Shared>,
    collectors: Vec<Arc<Collector>>,
    needs_adoptions: bool,
    /// The main thread's events, which write into the rings of the starter's.
    relatives: Vec<OwnedFd>,
    /// Threads from before the last CPU's event was open. One may have inherited some, and needs a ring all the same.
    strangers: Map<u32, ()>,
    /// Why the first thread that went unsampled did.
    refusal: Option<StartError>,
    /// Whether the kernel had less locked memory than the plan counted on.
    was_denied: bool,
    /// How many threads got a ring whose samples copy less of the stack.
    cramped_threads: u64,
}

impl Perf {
    pub fn start(job: &mut Job) -> Result<Self, StartError> {
        let topology = &Topology::of_this_machine()?;
        let template = Template::choose(&job.settings, &mut job.warnings)?;
        let (limits, wanted, older) = (Limits::of_this_process(), job.settings.layout, job.older.len());
        let plan_for = |layout| {
            Plan::beside(older, topology, limits, &Settings { layout, ..job.settings.clone() }, job.home_cpu)
        };
        let mut perf = Self::new(template, plan_for(wanted), job)?;
        let least_bytes = if wanted.is_some() { perf.plan.least_bytes } else { perf.plan.useful_bytes };
        let (mut by_cpu, main) = (Vec::new(), std::process::id());
        // Where a worker annotates first, most threads are still to come from the main one.
        let relative =
            (job.starter != main && topology.cpus.len() as u64 <= limits.descriptors / 2).then_some(main);
        if perf.plan.layout == Layout::Core {
            match halving(perf.plan.ring_bytes, least_bytes, |bytes| {
                perf.open_cores(job.starter, relative, bytes)
            }) {
                Ok(((rings, relatives), bytes)) => {
                    perf.relatives = relatives;
                    perf.was_denied = bytes < perf.plan.ring_bytes;
                    (by_cpu, perf.plan.ring_bytes) = (rings, bytes);
                }
                Err(error) => {
                    perf.was_denied = matches!(error, StartError::LockedMemory(_));
                    perf.replan(plan_for(Some(Layout::Thread)))?;
                }
            }
        }
        if perf.plan.layout == Layout::Thread {
            if wanted == Some(Layout::Core) && !job.settings.groups.is_empty() {
                let warning = "counter groups are sampled per thread; using sample.layout=thread instead\n\
                               help: set topdown.functions=false to keep a ring per core";
                job.warnings.push(warning.to_owned());
            } else if wanted == Some(Layout::Core) {
                let cause = StartError::LockedMemory(io::Error::other("a ring per CPU does not fit"));
                job.warnings.push(cause.with_outcome("using sample.layout=thread instead"));
            }
            perf.open_thread(job.starter)?;
        }
        perf.needs_adoptions = perf.plan.layout == Layout::Thread || !job.older.is_empty();
        if perf.plan.layout == Layout::Core && perf.needs_adoptions {
            let heads = [job.starter].into_iter().chain(relative.filter(|_| !perf.relatives.is_empty()));
            let heads: Map<u32, ()> = heads.map(|thread| (thread, ())).collect();
            let others = procfs::threads().into_iter().filter(|thread| !heads.contains_key(thread));
            perf.strangers = others.map(|thread| (thread, ())).collect();
            lock(&perf.shared.ledger).inherited = Some(heads);
        }
        lock(&perf.shared.notices)
            .extend(timelines().into_iter().map(|(id, timeline)| (0, id, Some(timeline))));

        for (number, (collector, cpus)) in perf.collectors.iter().zip(&perf.plan.collectors).enumerate() {
            let (collector, cpus, shared) = (Arc::clone(collector), cpus.clone(), Arc::clone(&perf.shared));
            job.helpers
                .push(job.desk.employ(Role::Collector, move || collector.run(number, &cpus, &shared))?);
        }
        let shared = Arc::clone(&perf.shared);
        set_observer(Some(Arc::new(watch::Rings { shared, by_cpu, needs_adoptions: perf.needs_adoptions })));
        Ok(perf)
    }

    fn new(template: Template, plan: Plan, job: &Job) -> Result<Self, StartError> {
        let settings = &job.settings;
        let mut ledger = Ledger::new(settings.split);
        ledger.groups = GroupTally::new(&settings.groups);
        ledger.groups.period_ns = settings.group_period_ns();
        let shared = Arc::new(Shared {
            format: template.format,
            ledger: Mutex::new(ledger),
            notices: Notices::default(),
            by_thread: Mutex::default(),
            stopped: AtomicBool::new(false),
            desk: Arc::clone(&job.desk),
        });
        let collectors = collectors_for(&plan)?;
        let (settings, groups) = (settings.clone(), Map::default());
        Ok(Self {
            template,
            plan,
            settings,
            groups,
            shared,
            collectors,
            needs_adoptions: false,
            relatives: Vec::new(),
            strangers: Map::default(),
            refusal: None,
            was_denied: false,
            cramped_threads: 0,
        })
    }

    fn replan(&mut self, plan: Plan) -> Result<(), StartError> {
        (self.collectors, self.plan) = (collectors_for(&plan)?, plan);
        Ok(())
    }

    fn map(&self, event: BorrowedFd<'_>, bytes: u64) -> io::Result<Ring> {
        Ring::map(event, bytes, open::cpu_field(&self.settings) != 0)
    }

    fn harvest_of(&self, tally: Tally, end_ns: u64) -> Harvest {
        let ledger = lock(&self.shared.ledger);
        Harvest {
            tally,
            groups: ledger.groups.clone(),
            modules: ledger.modules.0.clone(),
            waiting_ns: Some(ledger.waiting_ns(end_ns)),
            counts: ledger.counts,
            problems: self.problems(ledger.counts.unsampled_threads),
        }
    }

    fn problems(&self, unsampled_threads: u64) -> Vec<String> {
        let mut problems = self.plan.shortfalls.clone();
        if self.cramped_threads > 0 {
            problems.push(format!(
                "locked memory ran short, so the samples of {} of the threads copy less of the stack\n\
                 help: raise `ulimit -l`, or set sample.source=timer",
                self.cramped_threads
            ));
        } else if self.was_denied {
            problems.push(
                "this user's other processes hold locked memory, so rings are smaller or fewer than planned\n\
                 help: raise `ulimit -l`, or set CALICORE_RANKS_PER_NODE to the number of profiled processes"
                    .to_owned(),
            );
        }
        let unsampled = format!("{unsampled_threads} of the threads went unsampled");
        problems.extend(self.refusal.iter().map(|error| error.with_outcome(&unsampled)));
        problems
    }

    fn open_feed(&self, target: Target, bytes: u64, collector: usize) -> Result<(Feed, OwnedFd), StartError> {
        let failed =
            || StartError::system("open a perf event", "raise `ulimit -n`, or set sample.source=timer");
        let event = self.template.open(target, bytes).map_err(failed())?;
        let ring = Arc::new(self.map(event.as_fd(), bytes).map_err(StartError::LockedMemory)?);
        self.collectors[collector].watch(event.as_fd()).map_err(failed())?;
        let owner = if let Target::Thread(thread) = target { Some(thread) } else { None };
        Ok((Feed { ring, owner, collector, read_to: 0, pending: Vec::new(), readings: None }, event))
    }

    /// Opens every CPU's ring or none. Returns them by CPU id, and all or none of the events of `relative`.
    fn open_cores(
        &self,
        thread: u32,
        relative: Option<u32>,
        bytes: u64,
    ) -> Result<(ByCpu, Vec<OwnedFd>), StartError> {
        let mut relatives = Some(Vec::new());
        let (mut feeds, mut by_cpu) = (Vec::new(), Vec::new());
        for (collector, cpus) in self.plan.collectors.iter().enumerate() {
            for &cpu in cpus {
                let (feed, event) = self.open_feed(Target::Family { thread, cpu }, bytes, collector)?;
                relatives = relatives.zip(relative).and_then(|(mut events, thread)| {
                    events.push(self.template.open_into(Target::Family { thread, cpu }, event.as_fd()).ok()?);
                    Some(events)
                });
                by_cpu.resize(by_cpu.len().max(cpu as usize + 1), None);
                by_cpu[cpu as usize] = Some(Arc::clone(&feed.ring));
                feeds.push(feed);
            }
        }
        lock(&self.shared.ledger).feeds = feeds;
        Ok((by_cpu, relatives.unwrap_or_default()))
    }
}

fn collectors_for(plan: &Plan) -> Result<Vec<Arc<Collector>>, StartError> {
    let collectors = plan.collectors.iter().map(|_| Collector::new().map(Arc::new));
    collectors
        .collect::<Result<_, _>>()
        .map_err(StartError::system("open an epoll descriptor", "raise `ulimit -n`"))
}

/// Tries ever smaller rings while locked memory is what fails. Also gives the size that worked.
fn halving<T>(
    mut bytes: u64,
    least: u64,
    open: impl Fn(u64) -> Result<T, StartError>,
) -> Result<(T, u64), StartError> {
    loop {
        match open(bytes) {
            Err(StartError::LockedMemory(_)) if bytes / 2 >= least => bytes /= 2,
            result => return result.map(|opened| (opened, bytes)),
        }
    }
}

impl Driver for Perf {
    fn method(&self) -> Method {
        Method { layout: Some(self.plan.layout), ..self.template.method.clone() }
    }

    fn needs_adoptions(&self) -> bool {
        self.needs_adoptions
    }

    fn adopt(&mut self, thread: u32) {
        if self.plan.layout == Layout::Core {
            // The CPUs' rings show whether it has inherited their events.
            self.tend();
        }
        match self.open_thread(thread) {
            Err(StartError::System { source, .. }) if source.raw_os_error() == Some(libc::ESRCH) => {}
            Err(error) => {
                lock(&self.shared.ledger).counts.unsampled_threads += 1;
                self.refusal.get_or_insert(error);
            }
            Ok(()) => {}
        }
    }

    fn release(&mut self, thread: u32) {
        let is_its = |feed: &Feed| feed.owner == Some(thread);
        let collector =
            lock(&self.shared.ledger).feeds.iter().find(|feed| is_its(feed)).map(|feed| feed.collector);
        if let Some(number) = collector {
            self.collectors[number].drain(number, &self.shared, u64::MAX);
        }
        lock(&self.shared.by_thread).remove(&thread);
        self.groups.remove(&thread);
        self.strangers.remove(&thread);
        let mut ledger = lock(&self.shared.ledger);
        ledger.feeds.retain(|feed| !is_its(feed));
        ledger.ring_owners.remove(&thread);
        ledger.inherited.iter_mut().for_each(|threads| _ = threads.remove(&thread));
    }

    fn tend(&mut self) {
        lock(&self.shared.ledger).advance(&self.shared.notices, self.shared.desk.end_ns());
        if !self.groups.is_empty() && !self.wants_groups() {
            lock(&self.shared.ledger).feeds.retain(|feed| feed.readings.is_none());
            self.groups.clear();
        }
    }

    fn peek(&mut self, now_ns: u64) -> Harvest {
        let mut tally = Tally::default();
        for (number, collector) in self.collectors.iter().enumerate() {
            collector.drain(number, &self.shared, now_ns);
            tally.merge(collector.copy_tally());
        }
        self.harvest_of(tally, now_ns)
    }

    fn harvest(&mut self, end_ns: u64) -> Harvest {
        self.shared.stopped.store(true, Ordering::Relaxed);
        for (number, collector) in self.collectors.iter().enumerate() {
            collector.drain(number, &self.shared, end_ns);
        }
        // Without feeds, a collector that wakes once more finds nothing to count.
        let feeds = std::mem::take(&mut lock(&self.shared.ledger).feeds);
        let mut tally = Tally::default();
        self.collectors.iter().for_each(|collector| tally.merge(collector.take_tally()));
        self.relatives.clear();
        feeds.iter().for_each(|feed| feed.ring.retire());
        self.groups.clear();
        let harvest = self.harvest_of(tally, end_ns);
        // Threads of the program may keep the ledger for long.
        lock(&self.shared.ledger).modules.0.clear();
        harvest
    }
}

impl Drop for Perf {
    fn drop(&mut self) {
        self.shared.stopped.store(true, Ordering::Relaxed);
        self.collectors.iter().for_each(|collector| collector.wake());
    }
}
