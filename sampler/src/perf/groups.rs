//! Counter groups whose samples hold a reading of the group.
//!
//! The member that samples is a task clock, added last. It takes no counter, so a group that fills the PMU still
//! fits. It runs only while its group does: in its turn, and on a hybrid CPU on its kind of core. And it leaves
//! the lead to Intel's slots, which like the `PERF_METRICS` events may not sample.
//!
//! Each group has a ring of its own: older kernels let events share one only within a context, and they keep
//! hardware and software groups in different ones.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use calicore_os::raised;
use perf_event_open_sys::bindings as abi;
use perf_event_open_sys::ioctls;

use super::open::{counting, cpu_field, open_in_group};
use super::record::Record;
use crate::counters::{Refusal, descriptor, explain};
use crate::{Event, Frame, GroupTally, Settings};

/// One group on one thread. It lives in the keeper's descriptor table, so only the keeper may drop it.
pub struct SampledGroup {
    /// The leader first, and the clock last.
    members: Vec<OwnedFd>,
}

impl SampledGroup {
    /// Opens `events` on `thread`. They count from [`Self::enable`] on, and wake at half of `ring_bytes`.
    pub fn open(
        events: &[Event],
        settings: &Settings,
        kernel: bool,
        thread: u32,
        ring_bytes: u64,
    ) -> Result<Self, Refusal> {
        let mut clock = counting(&Event::task_clock(), kernel);
        clock.sample_period = settings.group_period_ns();
        clock.sample_type =
            (abi::PERF_SAMPLE_IP | abi::PERF_SAMPLE_TID | abi::PERF_SAMPLE_TIME | abi::PERF_SAMPLE_READ)
                .into();
        clock.sample_type |= cpu_field(settings);
        clock.read_format = (abi::PERF_FORMAT_GROUP
            | abi::PERF_FORMAT_TOTAL_TIME_ENABLED
            | abi::PERF_FORMAT_TOTAL_TIME_RUNNING)
            .into();
        clock.wakeup_watermark = (ring_bytes / 2) as u32;
        clock.set_watermark(1);
        clock.set_sample_id_all(1);

        let mut group = Self { members: Vec::new() };
        for mut attributes in events.iter().map(|event| counting(event, kernel)).chain([clock]) {
            // The members of a group must have one clock.
            attributes.clockid = libc::CLOCK_MONOTONIC;
            attributes.set_use_clockid(1);
            attributes.set_disabled(group.members.is_empty().into());
            let event = group.members.len().min(events.len() - 1);
            let member = open_in_group(attributes, thread, -1, group.members.first().map(AsFd::as_fd))
                .map_err(|error| Refusal { event, error })?;
            descriptor::hold(1);
            group.members.push(raised(member));
        }
        Ok(group)
    }

    /// The event whose ring gets the samples.
    pub fn clock(&self) -> BorrowedFd<'_> {
        self.members[self.members.len() - 1].as_fd()
    }

    pub fn enable(&self) -> Result<(), Refusal> {
        // SAFETY: the request takes a number.
        match unsafe { ioctls::ENABLE(self.members[0].as_raw_fd(), abi::PERF_IOC_FLAG_GROUP) } {
            0 => Ok(()),
            _ => Err(Refusal { event: 0, error: io::Error::last_os_error() }),
        }
    }
}

impl Drop for SampledGroup {
    fn drop(&mut self) {
        descriptor::release(self.members.len());
        // The leader last: without it, the others would go on as groups of their own.
        while self.members.pop().is_some() {}
    }
}

/// The cause of a refusal with a remedy; `None` if the thread has merely ended.
pub fn cause(events: &[Event], refusal: &Refusal) -> Option<String> {
    (refusal.error.raw_os_error() != Some(libc::ESRCH)).then(|| explain(events, refusal))
}

/// Follows the readings in one group's ring.
pub struct Readings {
    group: usize,
    last: Vec<u64>,
    /// Whether samples were lost since `last`. The growth until the next one is then nobody's.
    has_gap: bool,
}

impl Readings {
    pub fn new(group: usize, events: usize) -> Self {
        Self { group, last: vec![0; 2 + events], has_gap: false }
    }

    pub fn note_gap(&mut self) {
        self.has_gap = true;
    }

    pub fn count(&mut self, sample: Record<'_>, frame: Frame, part: Option<u32>, tally: &mut GroupTally) {
        if let Some(part) = part.filter(|_| !self.has_gap) {
            let lasts = self.last.iter().enumerate();
            let growth = lasts.map(|(index, &last)| sample.group_total(index as u64).saturating_sub(last));
            tally.add_part(self.group, part, growth);
        }
        let growth = self.last.iter_mut().enumerate().map(|(index, last)| {
            let total = sample.group_total(index as u64);
            total.saturating_sub(std::mem::replace(last, total))
        });
        match std::mem::take(&mut self.has_gap) {
            true => growth.for_each(drop),
            false => tally.add(self.group, frame, growth),
        }
    }
}
