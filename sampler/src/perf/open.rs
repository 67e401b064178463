//! Finds out what this kernel and this user can sample, and opens such events.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use calicore_os::{clock_ns, procfs, raised};
use perf_event_open_sys::bindings::{self as abi, perf_event_attr};

use super::record::Format;
use crate::arch::PERF_REGISTER_MASK;
use crate::counters::{Claim, Claimant};
use crate::plan::{bytes_per_second, least_ring_bytes};
use crate::{Event, Method, Settings, Split, StartError, Unit};

/// Long enough that the clock's own cost does not matter.
const CALIBRATION_NS: u64 = 200_000;

/// Whom an event follows.
#[derive(Clone, Copy)]
pub enum Target {
    /// One thread, on any CPU.
    Thread(u32),
    /// A thread and all that descend from it, while they are on one CPU.
    Family { thread: u32, cpu: u32 },
}

/// An event that the kernel has accepted.
pub struct Template {
    attributes: perf_event_attr,
    /// Whether the kernel has build ids in mappings and inheritance by threads only (Linux 5.13).
    recent: bool,
    /// What one CPU's samples fill while a collector waits unusually long for its turn.
    reserve_bytes: u64,
    pub method: Method,
    pub format: Format,
    _claim: Claim,
}

impl Template {
    /// Settles on the event that was asked for, or else on the task clock with a warning.
    pub fn choose(settings: &Settings, warnings: &mut Vec<String>) -> Result<Self, StartError> {
        let clock = Self::probe(&Event::task_clock(), settings)?;
        let hybrid = calicore_topology::is_hybrid();
        let has_rivals = settings.shares_counters || !settings.groups.is_empty();
        let Some(event) = &settings.event else {
            // On a hybrid CPU an event counts on one kind of core. A bare period is in nanoseconds.
            // Beside groups, cycles would have to wait for their turn on a counter.
            let cycles = (!hybrid && settings.period.is_none() && !has_rivals)
                .then(|| Self::probe(&Event::cycles(), settings));
            return Ok(cycles.and_then(Result::ok).unwrap_or(clock));
        };
        let probed = Self::probe(event, settings);
        if probed.is_ok() && has_rivals && !event.is_software() {
            warnings.push(format!(
                "`{}` may have to take turns with the hardware events that are counted, which skews its samples\n\
                 help: leave out sample.event, or sample in another run",
                event.name()
            ));
        }
        match probed {
            Ok(template) if hybrid && !event.is_software() => {
                let name = event.name();
                warnings.push(format!(
                    "this CPU has two kinds of core, and `{name}` counts on one\nhelp: bind the program to that kind"
                ));
                Ok(template)
            }
            Ok(template) => Ok(template),
            Err(error) => {
                warnings.push(error.with_outcome("sampling task-clock instead"));
                Self::probe(&Event::task_clock(), &Settings { period: None, ..settings.clone() })
            }
        }
    }

    /// Tries `event` on the calling thread, giving up what an older kernel or a stricter setting refuses.
    fn probe(event: &Event, settings: &Settings) -> Result<Self, StartError> {
        let refusal = |error| refusal(event, error);
        let kernel = count(event, true).is_ok();
        let counter = count(event, kernel).map_err(refusal)?;
        let (unit, per_second) = if event.is_clock() {
            (Unit::Nanoseconds, Some(1e9))
        } else if event.is_cycles() {
            let per_second = rate_of(counter).map_err(refusal)?;
            (Unit::Cycles { per_second }, Some(per_second))
        } else {
            (Unit::Events, None)
        };
        // The kernel stretches a clock's period to 10 µs without saying so.
        let shortest = if event.is_clock() { 10_000 } else { 1 };
        let period = settings.period.or(per_second.map(|rate| settings.period_at(rate)));
        let format = Format {
            period: period.map(|period| period.max(shortest)),
            stack_bytes: settings.copied_bytes(),
        };
        let period = settings.period.and(format.period);
        let method = Method { event: event.name().to_owned(), layout: None, period, unit, kernel };
        let mut attributes = sampling(event, kernel, format, settings.frequency);
        attributes.sample_type |= cpu_field(settings);
        let _claim = Claimant::Sampler.claim((!event.is_software()).into());
        let reserve_bytes = bytes_per_second(settings) / 4;
        let mut template = Self { attributes, recent: true, reserve_bytes, method, format, _claim };
        let trial = |template: &Self| {
            let mut attributes = template.attributes(true, 0);
            attributes.set_disabled(1);
            open(attributes, 0, -1)
        };
        template.recent = trial(&template).is_ok();
        if !template.recent {
            trial(&template).map_err(refusal)?;
        }
        Ok(template)
    }

    /// Opens an event that samples from the moment its ring is mapped, and wakes at a quarter to a half of it.
    ///
    /// Where the ring would not hold one sample, samples copy less of the stack.
    pub fn open(&self, target: Target, ring_bytes: u64) -> io::Result<OwnedFd> {
        match target {
            Target::Thread(thread) => open(self.attributes(false, ring_bytes), thread, -1),
            Target::Family { thread, cpu } => open(self.attributes(true, ring_bytes), thread, cpu as i32),
        }
    }

    /// Opens an event that writes into the ring of `owner`, which is on the same CPU. It ends with its descriptor.
    pub fn open_into(&self, target: Target, owner: BorrowedFd<'_>) -> io::Result<OwnedFd> {
        let event = raised(self.open(target, 0)?);
        // SAFETY: the request takes a number.
        match unsafe { perf_event_open_sys::ioctls::SET_OUTPUT(event.as_raw_fd(), owner.as_raw_fd()) } {
            0 => Ok(event),
            _ => Err(io::Error::last_os_error()),
        }
    }

    fn attributes(&self, inherited: bool, ring_bytes: u64) -> perf_event_attr {
        let mut attributes = self.attributes;
        attributes.set_inherit(inherited.into());
        attributes.set_inherit_thread((inherited && self.recent).into());
        attributes.set_build_id(self.recent.into());
        if (1..least_ring_bytes(self.format.stack_bytes)).contains(&ring_bytes) {
            attributes.sample_stack_user = (ring_bytes / 8) as u32;
        }
        // A wake-up costs as much as many samples, so a ring with room to spare fills further.
        let spare_bytes = ring_bytes.saturating_sub(self.reserve_bytes);
        attributes.wakeup_watermark = spare_bytes.clamp(ring_bytes / 4, ring_bytes / 2) as u32;
        attributes
    }
}

pub fn counting(event: &Event, kernel: bool) -> perf_event_attr {
    let size = size_of::<perf_event_attr>() as u32;
    let mut attributes =
        perf_event_attr { type_: event.kind, size, config: event.config[0], ..Default::default() };
    attributes.config1 = event.config[1];
    attributes.config2 = event.config[2];
    attributes.set_exclude_user(event.modes.user_excluded.into());
    let kernel = kernel && !event.modes.kernel_excluded;
    attributes.set_exclude_kernel((!kernel).into());
    attributes.set_exclude_hv((!kernel).into());
    attributes
}

/// The bit of `sample_type` that gives records their CPU, if that is needed.
pub fn cpu_field(settings: &Settings) -> u64 {
    if settings.split == Some(Split::Cpu) { abi::PERF_SAMPLE_CPU.into() } else { 0 }
}

fn sampling(event: &Event, kernel: bool, format: Format, frequency: u32) -> perf_event_attr {
    let mut attributes = counting(event, kernel);
    attributes.sample_type = u64::from(abi::PERF_SAMPLE_IP | abi::PERF_SAMPLE_TID | abi::PERF_SAMPLE_TIME);
    match format.period {
        Some(period) => attributes.sample_period = period,
        None => {
            // With a fixed period, asking for it would make a software event sample every occurrence.
            attributes.sample_type |= u64::from(abi::PERF_SAMPLE_PERIOD);
            attributes.sample_freq =
                frequency.min(procfs::kernel_setting("perf_event_max_sample_rate").unwrap_or(1000)).into();
            attributes.set_freq(1);
        }
    }
    if format.stack_bytes > 0 {
        attributes.sample_type |= u64::from(abi::PERF_SAMPLE_REGS_USER | abi::PERF_SAMPLE_STACK_USER);
        attributes.sample_regs_user = PERF_REGISTER_MASK;
        attributes.sample_stack_user = format.stack_bytes;
    }
    attributes.clockid = libc::CLOCK_MONOTONIC;
    attributes.set_use_clockid(1);
    attributes.set_sample_id_all(1);
    attributes.set_watermark(1);
    attributes.set_context_switch(1);
    attributes.set_task(1);
    attributes.set_mmap(1);
    attributes.set_mmap2(1);
    attributes
}

fn open(attributes: perf_event_attr, thread: u32, cpu: i32) -> io::Result<OwnedFd> {
    open_in_group(attributes, thread, cpu, None)
}

pub fn open_in_group(
    mut attributes: perf_event_attr,
    thread: u32,
    cpu: i32,
    leader: Option<BorrowedFd<'_>>,
) -> io::Result<OwnedFd> {
    let (leader, flags) = (leader.map_or(-1, |leader| leader.as_raw_fd()), abi::PERF_FLAG_FD_CLOEXEC.into());
    // SAFETY: `attributes` is initialized and states its own size.
    match unsafe { perf_event_open_sys::perf_event_open(&mut attributes, thread as i32, cpu, leader, flags) }
    {
        // SAFETY: the descriptor is new, so nothing else owns it.
        descriptor @ 0.. => Ok(unsafe { OwnedFd::from_raw_fd(descriptor) }),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Counts `event` on the calling thread.
fn count(event: &Event, kernel: bool) -> io::Result<File> {
    open(counting(event, kernel), 0, -1).map(File::from)
}

/// Events per second while this thread computes. Some virtual machines offer counters that stand still.
fn rate_of(mut counter: File) -> io::Result<f64> {
    let mut read = || {
        let mut bytes = [0; 8];
        counter.read_exact(&mut bytes)?;
        io::Result::Ok((u64::from_ne_bytes(bytes), clock_ns(libc::CLOCK_THREAD_CPUTIME_ID)))
    };
    let (first_count, first_ns) = read()?;
    while clock_ns(libc::CLOCK_THREAD_CPUTIME_ID) - first_ns < CALIBRATION_NS {
        (0..50_000).for_each(|step| _ = std::hint::black_box(step));
    }
    let (count, time_ns) = read()?;
    let rate = (count - first_count) as f64 * 1e9 / (time_ns - first_ns) as f64;
    if rate >= 1e7 { Ok(rate) } else { Err(io::Error::other("its counter stands still")) }
}

pub fn refusal(event: &Event, error: io::Error) -> StartError {
    let unsupported =
        |cause: &str| StartError::Unsupported { event: event.name().to_owned(), cause: cause.to_owned() };
    match (error.raw_os_error(), procfs::kernel_setting("perf_event_paranoid")) {
        (Some(libc::EACCES), Some(level @ 3..)) => StartError::Paranoid(level),
        (Some(libc::EACCES | libc::EPERM | libc::ENOSYS), _) => StartError::Denied(error),
        (Some(libc::EMFILE | libc::ENFILE), _) => {
            StartError::system("open a perf event", "raise `ulimit -n`")(error)
        }
        (Some(libc::ENOENT | libc::ENODEV), _) => unsupported("it has no such counter"),
        (Some(libc::EOPNOTSUPP), _) => unsupported("its counter cannot interrupt"),
        _ => unsupported(&error.to_string()),
    }
}

/// What this user can do with perf events on this machine.
#[derive(Debug)]
pub struct Abilities {
    /// `kernel.perf_event_paranoid`, if the kernel has perf events.
    pub paranoid: Option<i32>,
    /// How the task clock would be sampled.
    pub clock: Result<Method, StartError>,
    /// How cycles would be sampled.
    pub cycles: Result<Method, StartError>,
}

/// Asks the kernel, without taking a sample.
pub fn abilities() -> Abilities {
    let probe = |event| Template::probe(&event, &Settings::default()).map(|template| template.method);
    let paranoid = procfs::kernel_setting("perf_event_paranoid");
    Abilities { paranoid, clock: probe(Event::task_clock()), cycles: probe(Event::cycles()) }
}

#[test]
fn calibration_finds_that_the_task_clock_counts_nanoseconds() {
    let Ok(counter) = count(&Event::task_clock(), false) else {
        return eprintln!("SKIPPED: perf_event_open is denied");
    };
    // The task clock also runs while a hypervisor has taken the CPU away.
    let rates = (0..20).map(|_| rate_of(counter.try_clone().unwrap()).unwrap());
    assert!(rates.filter(|rate| (0.8e9..1.25e9).contains(rate)).count() >= 10);
}
