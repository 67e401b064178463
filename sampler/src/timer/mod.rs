//! The timer source: a CPU-time timer per thread, whose signal handler takes the sample.
//!
//! It needs no permission and sees whole stacks, at no more than the kernel's tick rate.

mod handler;
mod seat;

use std::ffi::c_int;
use std::io;
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use calicore_os::{cpu_clock, is_alive, lock, signals};
use calicore_regions::{Node, Observer, Signal, Timeline, Watch, set_observer, timelines};

use crate::desk::Desk;
use crate::keeper::{Driver, Job};
use crate::modules::Modules;
use crate::recording::Harvest;
use crate::space::AddressSpace;
use crate::tally::Map;
use crate::{Method, StartError, Unit, live};

use handler::{Batch, Common, Slot};
use seat::Ticket;

/// The slots of sampled threads, as region stacks see them.
struct Slots {
    desk: Arc<Desk>,
    by_thread: Mutex<Map<u32, Arc<Slot>>>,
}

impl Observer for Slots {
    fn attach(self: Arc<Self>, thread: u32, timeline: &Arc<Timeline>) -> Box<dyn Watch> {
        self.desk.introduce(thread);
        if let Some(slot) = lock(&self.by_thread).get(&thread) {
            lock(&slot.state).timeline = Some(Arc::clone(timeline));
        }
        Box::new(Unwatched)
    }
}

/// The handler reads the current region itself.
struct Unwatched;

impl Watch for Unwatched {
    fn signal(&self) -> Signal<'_> {
        Signal::Never
    }

    fn wake(&self) {}
}

struct Thread {
    /// Held for its drop.
    timer: Option<Timer>,
    slot: Arc<Slot>,
    sampled: bool,
}

pub(crate) struct Timers {
    signal: c_int,
    /// The period, if it was asked for in place of a frequency.
    period: Option<u64>,
    common: Arc<Common>,
    slots: Arc<Slots>,
    threads: Map<u32, Thread>,
    modules: Modules,
    space: Arc<AddressSpace>,
    /// Empty; swapped for a slot's batch.
    spare: Batch,
    harvest: Harvest,
    refusal: Option<StartError>,
    /// Whether the program has installed its own handler for our signal.
    displaced: bool,
}

impl Timers {
    pub fn start(job: &mut Job) -> Result<Self, StartError> {
        let settings = &job.settings;
        let counted = settings.event.as_ref().filter(|event| !event.is_clock());
        if let Some(event) = counted {
            let name = event.name();
            job.warnings.push(format!(
                "timers sample CPU time, not `{name}`\nhelp: other events need sample.source=perf; see `calicore doctor`"
            ));
        }
        let period = settings.period.filter(|_| counted.is_none());
        let period_ns = period.unwrap_or(settings.period_at(1e9));
        let common = Arc::new(Common {
            desk: Arc::clone(&job.desk),
            period_ns,
            callpath: settings.callpath,
            split: settings.split,
            wants_rescan: false.into(),
            rescanned: Default::default(),
            lost: 0.into(),
        });
        let mut timers = Self {
            signal: claim_signal()?,
            period,
            common,
            slots: Arc::new(Slots { desk: Arc::clone(&job.desk), by_thread: Mutex::default() }),
            threads: Map::default(),
            modules: Modules::default(),
            space: Arc::default(),
            spare: Batch::new(),
            harvest: Harvest::default(),
            refusal: None,
            displaced: false,
        };
        timers.rescan().map_err(StartError::system("read this process's mappings", "mount /proc"))?;
        timers.arm(job.starter)?;
        set_observer(Some(Arc::clone(&timers.slots) as _));
        Ok(timers)
    }

    fn arm(&mut self, thread: u32) -> Result<(), StartError> {
        if self.displaced || self.threads.contains_key(&thread) {
            return Ok(());
        }
        let slot = Arc::new(Slot::new(thread, Arc::clone(&self.common), Arc::clone(&self.space)));
        lock(&slot.state).timeline =
            timelines().into_iter().find(|(id, _)| *id == thread).map(|(_, line)| line);
        let timer = Timer::start(thread, self.signal, &slot);
        let timer = timer.map_err(StartError::system("start a CPU-time timer", "raise `ulimit -i`"))?;
        lock(&self.slots.by_thread).insert(thread, Arc::clone(&slot));
        self.threads.insert(thread, Thread { timer: Some(timer), slot, sampled: false });
        Ok(())
    }

    fn rescan(&mut self) -> io::Result<()> {
        let mut space = AddressSpace::scan(&mut self.modules)?;
        live::forget_altered_headers(&mut space);
        self.space = Arc::new(space);
        self.threads.values().for_each(|thread| lock(&thread.slot.state).space = Arc::clone(&self.space));
        Ok(())
    }

    fn collect(&mut self) {
        let (Harvest { tally, counts, .. }, main) = (&mut self.harvest, std::process::id());
        for (&id, thread) in &mut self.threads {
            std::mem::swap(&mut self.spare, &mut lock(&thread.slot.state).batch);
            let mut start = 0;
            for sample in self.spare.samples.drain(..) {
                tally.add(
                    sample.region,
                    sample.part,
                    &self.spare.frames[start..sample.frames_end],
                    sample.ending,
                    sample.weight_ns,
                );
                start = sample.frames_end;
                counts.workers_outside += u64::from(id != main && sample.region == Node::root());
                counts.threads += u64::from(!std::mem::replace(&mut thread.sampled, true));
            }
            self.spare.frames.clear();
        }
    }

    fn completed(&self, mut harvest: Harvest) -> Harvest {
        let unsampled = format!("{} of the threads went unsampled", harvest.counts.unsampled_threads);
        harvest.problems.extend(self.refusal.iter().map(|error| error.with_outcome(&unsampled)));
        harvest.counts.lost = self.common.lost.load(Ordering::Relaxed);
        harvest.modules.clone_from(&self.modules.0);
        harvest
    }

    /// Waits for handlers that are running.
    fn disarm(&mut self) {
        self.common.rescanned.ring();
        self.threads.values_mut().for_each(|thread| thread.timer = None);
    }
}

impl Driver for Timers {
    fn method(&self) -> Method {
        Method {
            event: "CPU timers".to_owned(),
            layout: None,
            period: self.period,
            unit: Unit::Nanoseconds,
            kernel: true,
        }
    }

    fn needs_adoptions(&self) -> bool {
        true
    }

    fn adopt(&mut self, thread: u32) {
        if let Some(error) = self.arm(thread).err().filter(|_| is_alive(thread)) {
            self.harvest.counts.unsampled_threads += 1;
            self.refusal.get_or_insert(error);
        }
    }

    fn release(&mut self, thread: u32) {
        if self.threads.get(&thread).is_some_and(|thread| !lock(&thread.slot.state).batch.samples.is_empty())
        {
            self.collect();
        }
        self.threads.remove(&thread);
        lock(&self.slots.by_thread).remove(&thread);
    }

    fn tend(&mut self) {
        if self.common.wants_rescan.swap(false, Ordering::SeqCst) {
            _ = self.rescan();
            self.common.rescanned.ring();
        }
        if !self.displaced && handler_of(self.signal) != our_handler() {
            self.displaced = true;
            self.disarm();
            self.harvest.problems.push(format!(
                "sampling ended early: the program took over signal {}, which the timers send\n\
                 help: sample.source=perf sends no signal",
                self.signal
            ));
        }
        self.collect();
    }

    fn peek(&mut self, _: u64) -> Harvest {
        self.collect();
        self.completed(self.harvest.clone())
    }

    fn harvest(&mut self, _: u64) -> Harvest {
        self.disarm();
        self.collect();
        let harvest = std::mem::take(&mut self.harvest);
        self.completed(harvest)
    }
}

fn our_handler() -> libc::sighandler_t {
    handler::on_signal as *const () as libc::sighandler_t
}

fn handler_of(signal: c_int) -> libc::sighandler_t {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: `action` is a valid place for the result, and zeroes are a valid value.
    unsafe {
        libc::sigaction(signal, ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction
    }
}

/// Installs the handler for a signal that the program does not use.
///
/// It stays after sampling ends, since a signal may still be on its way.
/// SIGURG comes first: it is ignored by default, so one that is pending across an `exec` does no harm.
fn claim_signal() -> Result<c_int, StartError> {
    let mut signals = [libc::SIGURG].into_iter().chain((libc::SIGRTMIN()..libc::SIGRTMAX()).rev());
    let signal = signals.find(|&signal| [libc::SIG_DFL, our_handler()].contains(&handler_of(signal)));
    let taken = || {
        StartError::system("find a free signal", "use sample.source=perf")(io::Error::other("all are in use"))
    };
    let signal = signal.ok_or_else(taken)?;
    // SAFETY: zeroes are a valid `sigaction`, and only our timers send this signal, each with its seat.
    unsafe {
        let mut action = MaybeUninit::<libc::sigaction>::zeroed().assume_init();
        action.sa_sigaction = our_handler();
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        // No handler of the program may jump out of ours.
        action.sa_mask = signals::all();
        libc::sigaction(signal, &action, ptr::null_mut());
    }
    Ok(signal)
}

/// A timer on one thread's CPU time, deleted on drop. Before 2.34, glibc's functions for it call `malloc`.
struct Timer {
    id: c_int,
    _ticket: Ticket,
}

impl Timer {
    fn start(thread: u32, signal: c_int, slot: &Arc<Slot>) -> io::Result<Self> {
        let (period_ns, ticket) = (slot.common.period_ns, Ticket::seat(Arc::clone(slot)));
        let span = |ns: u64| libc::timespec {
            tv_sec: (ns / 1_000_000_000) as i64,
            tv_nsec: (ns % 1_000_000_000) as i64,
        };
        // A random phase, so that the first moments of short threads get their share.
        let first_ns = 1 + (calicore_os::now_ns().wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 16) % period_ns;
        let schedule = libc::itimerspec { it_interval: span(period_ns), it_value: span(first_ns) };
        // SAFETY: zeroes are a valid `sigevent`, every pointer outlives its call, and `timer` is used once it exists.
        unsafe {
            let (mut event, mut timer) = (MaybeUninit::<libc::sigevent>::zeroed().assume_init(), 0);
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_notify_thread_id = thread as i32;
            event.sigev_signo = signal;
            event.sigev_value = libc::sigval { sival_ptr: ticket.address().cast_mut().cast() };
            if libc::syscall(libc::SYS_timer_create, cpu_clock(thread), &raw mut event, &raw mut timer) != 0 {
                return Err(io::Error::last_os_error());
            }
            let timer = Self { id: timer, _ticket: ticket };
            match libc::syscall(
                libc::SYS_timer_settime,
                timer.id,
                0,
                &raw const schedule,
                ptr::null_mut::<libc::itimerspec>(),
            ) {
                0 => Ok(timer),
                _ => Err(io::Error::last_os_error()),
            }
        }
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        // SAFETY: the timer exists, and its handle ends here.
        unsafe { libc::syscall(libc::SYS_timer_delete, self.id) };
    }
}
