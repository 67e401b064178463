//! CUDA's calls, kernels and copies.

mod book;
mod calls;
mod names;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use book::{State, is_series, with_book};
use calicore_adapters::cuda::{Cupti, Flush};
use calicore_configs::Channel;
use calicore_configs::systems::cuda::Cuda as Plan;
use calicore_os::now_ns;
use calicore_profile::Context;
use calicore_regions::Entry;
use names::{Names, names};

use super::{Rider, System};
use crate::log::{say_for_host, say_once};
use crate::record::{Contents, Feed, Unfinished};

const IN_CHILD: &str = "the GPU's work is not measured in a forked child, which CUPTI does not follow\n\
                        help: have the child call exec; in Python, use the start method spawn";

static IS_FORKED: AtomicBool = AtomicBool::new(false);

pub(super) struct Cuda;

impl System for Cuda {
    fn follow(&self, started: &[&Feed], is_forked: bool) {
        let plans: Vec<Plan> = started.iter().filter_map(|feed| feed.spec.plan.systems.cuda).collect();
        if is_forked && Cupti::started().is_some() {
            IS_FORKED.store(true, Relaxed);
            Cupti::enter_child();
        }
        if Cupti::started().is_none() && plans.is_empty() {
            return;
        }
        names::create();
        if is_forked && Cupti::started().is_none() {
            return say_once(IN_CHILD);
        }
        let cupti = match Cupti::start(&calls::Listener) {
            Ok(cupti) => cupti,
            Err(_) if is_forked => return,
            Err(cause) => return say_for_host(&format!("CUDA is not measured: {cause}")),
        };
        if !is_forked {
            with_book(|book| book.follow(started));
        }
        calls::follow(&plans);
        cupti.follow(&plans);
    }

    fn rider(&self, feed: &Feed) -> Option<Box<dyn Rider>> {
        let Plan { timestamps, host_time, .. } = plan(&feed.spec.plan);
        let last_ns = (host_time && !borrows_timer(&feed.spec.plan)).then(now_ns);
        let names = names().filter(|_| timestamps || last_ns.is_some())?;
        Some(Box::new(HostClock { names, timestamps, last_ns }))
    }

    fn complete(&self, feed: &Feed, contents: &mut Contents, globals: &mut Context, is_outside: bool) {
        let channel = &feed.spec.plan;
        let Some((plan, names)) = channel.systems.cuda.zip(names()) else { return };
        if plan.host_time && borrows_timer(channel) {
            contents.rows.iter_mut().for_each(|row| add_host_time(names, row));
        }
        let cupti = match Cupti::started().filter(|_| !IS_FORKED.load(Relaxed)).unwrap_or(Err(IN_CHILD)) {
            Ok(cupti) => cupti,
            Err(cause) => {
                return globals
                    .set_named_global("cupti.unavailable", cause.lines().next().unwrap_or(cause).into());
            }
        };
        globals.set_named_global("cupti.version", u64::from(cupti.version()).into());
        if !plan.takes_work() {
            return;
        }
        if !is_outside {
            cupti.flush(if is_series(&feed.spec) { Flush::Finished } else { Flush::Forced });
        }
        with_book(book::Book::close_accounts);
        let Some(Some((rows, state))) = with_book(|book| book.report(feed, !is_outside)) else { return };
        if channel.trace.is_some() && !is_outside {
            // The flush has added to it.
            let again = feed.pool.contents(channel, &Unfinished::of(feed, (0, &[]), 0, false));
            (contents.trace, contents.lost) = (again.trace, again.lost);
        }
        contents.rows.extend(rows);
        if !is_outside {
            say_losses(state, is_series(&feed.spec));
        }
    }
}

/// Whether a message has said that `channel` gets nothing of CUDA.
pub(crate) fn is_refused(channel: &Channel) -> bool {
    channel.systems.cuda.is_some() && matches!(Cupti::started(), Some(Err(_)))
}

/// What `channel` asks for, which may be nothing.
#[inline]
fn plan(channel: &Channel) -> Plan {
    channel.systems.cuda.unwrap_or_default()
}

/// Whether `cupti.host.duration` is a copy of the timer's sums. That keeps annotations on their fast path.
fn borrows_timer(channel: &Channel) -> bool {
    channel.timer.is_some() && channel.trace.is_none()
}

fn add_host_time(names: &Names, row: &mut Vec<Entry>) {
    for &(timer, attr) in &names.host_statistics {
        let time = row.iter().find(|entry| entry.attr == timer).map(|&entry| Entry { attr, ..entry });
        row.extend(time);
    }
}

/// The numbers are in the report, so that all ranks say the same.
fn say_losses(state: State, is_series: bool) {
    let State { launches, late, delivered, untimed, dropped } = state;
    let losses = [
        (
            dropped > 0,
            "GPU times are too low, as CUPTI has dropped records; the report counts them\n\
             help: synchronize with the GPU now and then, so that CUPTI can hand its buffers back",
        ),
        (
            untimed > 0,
            "GPU times are too low, as kernels or copies had not ended or could not be timed; the report counts them\n\
             help: call cudaDeviceSynchronize before a flush and before the program exits",
        ),
        (
            late > 0,
            "GPU times are too low, as work was launched after CUPTI had shut down\n\
             help: launch nothing from exit handlers and static destructors",
        ),
        (
            launches > late && delivered + dropped == 0 && !is_series,
            "CUPTI has given no record of the program's launches, so there are no GPU times\n\
             help: run without other tools that use CUPTI, and check that the launches succeed",
        ),
    ];
    losses.into_iter().filter(|(applies, _)| *applies).for_each(|(_, message)| say_for_host(message));
}

/// Times the host's records.
struct HostClock {
    names: &'static Names,
    timestamps: bool,
    /// Of the last record, if durations are asked for.
    last_ns: Option<u64>,
}

impl Rider for HostClock {
    fn measure(&mut self, metrics: &mut Vec<Entry>) {
        if self.timestamps {
            // CUPTI's clock is the calendar's, and this way it is not called in a child or at exit.
            let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
            metrics.push(Entry { attr: self.names.timestamp, bits: now.as_nanos() as u64 });
        }
        if let Some(last_ns) = &mut self.last_ns {
            let before = std::mem::replace(last_ns, now_ns());
            metrics.push(Entry { attr: self.names.host_duration, bits: *last_ns - before });
        }
    }
}
