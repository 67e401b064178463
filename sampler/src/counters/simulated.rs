//! A PMU and the kernel above it, for one thread. It knows the true counts.
//!
//! An event of code `c` happens `c & 0xff` times a nanosecond; generic hardware events, once more than that. The
//! pages of a waiting group are not updated at a context switch, as before Linux 5.15.

use std::io;
use std::os::fd::RawFd;
use std::sync::{Arc, Mutex, MutexGuard};

use super::kernel::{Kernel, PageState};
use crate::Event;

pub const SLOTS: u64 = 0x400;
pub const SLOTS_PER_NS: u64 = 12;
/// So narrow that a counter wraps within a test.
const WIDTH: u16 = 20;
/// How far a counter may pass zero before its interrupt arrives.
const SKID: i64 = 1000;
/// The timestamp counter runs at 4 GHz.
const TIME_SHIFT: u16 = 10;
const TIME_MULT: u32 = 256;

struct Counter {
    event: Event,
    leader: usize,
    is_open: bool,
    /// The program has closed its descriptor and reused the number.
    is_taken: bool,
    is_enabled: bool,
    is_on: bool,
    count: u64,
    /// The slots, or those of a category, since the registers were reset.
    register: u64,
    enabled_ns: u64,
    running_ns: u64,
    page: PageState,
}

impl Counter {
    fn code(&self) -> u64 {
        self.event.config[0]
    }

    fn byte(&self) -> Option<usize> {
        (self.code() & !0x700 == 0x8000).then_some((self.code() >> 8 & 7) as usize)
    }

    fn is_general(&self) -> bool {
        !self.event.is_software() && self.code() != SLOTS && self.byte().is_none()
    }
}

#[derive(Default)]
pub struct Machine {
    pub general_counters: usize,
    pub has_watchdog: bool,
    pub allows_rdpmc: bool,
    pub allows_kernel_mode: bool,
    pub is_hybrid: bool,
    /// The thread is on the kind of core that has none of the events.
    pub is_elsewhere: bool,
    /// Of each 12 slots, how many go to each category.
    pub categories: [u64; 8],
    /// How long the thread runs before each `read`.
    pub read_ns: u64,
    /// After this many more `rdpmc`, the thread runs for 100 ns and the groups rotate.
    pub interrupt_after: Option<u32>,
    /// The groups rotate after every so many `read`s.
    pub reads_per_turn: Option<u32>,
    pub reads: u32,
    pub checks: u32,
    now_ns: u64,
    turn: usize,
    offset_error: i64,
    counters: Vec<Counter>,
}

impl Machine {
    pub fn run(&mut self, ns: u64) {
        self.now_ns += ns;
        for index in 0..self.counters.len() {
            let counter = &mut self.counters[index];
            counter.enabled_ns += if counter.is_enabled { ns } else { 0 };
            if counter.is_on {
                counter.running_ns += ns;
                match counter.byte() {
                    Some(byte) => counter.register += ns * self.categories[byte],
                    None if counter.code() == SLOTS => counter.register += ns * SLOTS_PER_NS,
                    None => {
                        counter.count += ns * ((counter.code() & 0xff) + u64::from(counter.event.kind == 0))
                    }
                }
                if counter.is_general() && counter.count as i64 - counter.page.offset > SKID {
                    self.publish(index);
                }
            }
        }
    }

    /// The thread is off the CPU for a while.
    pub fn sleep(&mut self, ns: u64) {
        self.now_ns += ns;
        self.schedule();
    }

    /// The next group gets the first pick.
    pub fn rotate(&mut self) {
        self.turn += 1;
        self.schedule();
    }

    /// Shifts the pages' offsets by so many of a counter's whole ranges, as a lost sign does.
    pub fn spoil_offsets(&mut self, ranges: i64) {
        self.offset_error = ranges << WIDTH;
    }

    pub fn take_descriptors(&mut self) {
        self.counters.iter_mut().for_each(|counter| counter.is_taken = counter.is_open);
    }

    /// Takes only those of events with this code.
    pub fn take_descriptors_of(&mut self, code: u64) {
        self.counters.iter_mut().for_each(|counter| counter.is_taken |= counter.code() == code);
    }

    pub fn open_descriptors(&self) -> usize {
        self.counters.iter().filter(|counter| counter.is_open).count()
    }

    pub fn schedule(&mut self) {
        let is_leader =
            |&index: &usize| self.counters[index].leader == index && self.counters[index].is_enabled;
        let mut leaders: Vec<_> = (0..self.counters.len()).filter(is_leader).collect();
        let turn = self.turn % leaders.len().max(1);
        leaders.rotate_left(turn);
        let mut free = self.general_counters - usize::from(self.has_watchdog);
        for leader in leaders {
            self.reset_registers(leader);
            let members = self.members(leader);
            let needed = members.iter().filter(|&&index| self.counters[index].is_general()).count();
            let is_on = self.counters[leader].event.is_software() || needed <= free && !self.is_elsewhere;
            free -= if is_on { needed } else { 0 };
            for index in members {
                if std::mem::replace(&mut self.counters[index].is_on, is_on) || is_on {
                    self.publish(index);
                }
            }
        }
    }

    fn members(&self, leader: usize) -> Vec<usize> {
        let is_member =
            |&index: &usize| self.counters[index].leader == leader && self.counters[index].is_open;
        (0..self.counters.len()).filter(is_member).collect()
    }

    fn publish(&mut self, index: usize) {
        let counter = &mut self.counters[index];
        let number = match counter.byte() {
            Some(_) => 1 << 29,
            None if counter.code() == SLOTS => 1 << 30 | 3,
            None => index as u32,
        };
        counter.page = PageState {
            lock: counter.page.lock + 2,
            readable: self.allows_rdpmc,
            index: if counter.is_on { number + 1 } else { 0 },
            // A counter starts at its lowest value but one.
            offset: counter.count as i64 + if counter.is_on { (1 << (WIDTH - 1)) - 1 } else { 0 },
            pmc_width: WIDTH,
            time_enabled: counter.enabled_ns,
            time_running: counter.running_ns,
            time_shift: TIME_SHIFT,
            time_mult: TIME_MULT,
            time_offset: self.now_ns.wrapping_neg(),
        };
    }

    fn share(&self, index: usize) -> u64 {
        let slots = self.counters[self.counters[index].leader].register;
        (self.counters[index].register * 255 + slots / 2).checked_div(slots).unwrap_or(0)
    }

    fn reset_registers(&mut self, leader: usize) {
        let slots = self.counters[leader].register;
        for index in self.members(leader).into_iter().rev() {
            self.counters[index].count += slots * self.share(index) / 255;
            self.counters[index].register = 0;
        }
    }
}

#[derive(Clone)]
pub struct Simulated(Arc<Mutex<Machine>>);

impl Simulated {
    pub fn new(general_counters: usize, change: impl FnOnce(&mut Machine)) -> Self {
        let mut machine = Machine { general_counters, read_ns: 1_000_000, ..Machine::default() };
        change(&mut machine);
        Self(Arc::new(Mutex::new(machine)))
    }

    pub fn machine(&self) -> MutexGuard<'_, Machine> {
        calicore_os::lock(&self.0)
    }
}

impl Kernel for Simulated {
    type Page = usize;

    fn open(&self, event: &Event, kernel: bool, _thread: u32, leader: Option<RawFd>) -> io::Result<RawFd> {
        let mut machine = self.machine();
        let index = machine.counters.len();
        let counter = Counter {
            event: event.clone(),
            leader: leader.map_or(index, |leader| leader as usize),
            is_open: true,
            is_taken: false,
            is_enabled: false,
            is_on: false,
            count: 0,
            register: 0,
            enabled_ns: 0,
            running_ns: 0,
            page: PageState { readable: machine.allows_rdpmc, ..PageState::default() },
        };
        let members = machine.members(counter.leader);
        let general = members.iter().filter(|&&index| machine.counters[index].is_general()).count();
        let is_led_by_slots = members.first().is_some_and(|&leader| machine.counters[leader].code() == SLOTS);
        let error = if kernel && !machine.allows_kernel_mode {
            libc::EACCES
        } else if !event.is_software() && machine.general_counters == 0 {
            libc::ENOENT
        } else if counter.is_general() && general == machine.general_counters
            || counter.byte().is_some() && !is_led_by_slots
        {
            libc::EINVAL
        } else {
            machine.counters.push(counter);
            return Ok(index as RawFd);
        };
        Err(io::Error::from_raw_os_error(error))
    }

    fn enable(&self, leader: RawFd) -> io::Result<()> {
        let mut machine = self.machine();
        for index in machine.members(leader as usize) {
            machine.counters[index].is_enabled = true;
        }
        machine.schedule();
        Ok(())
    }

    fn id(&self, descriptor: RawFd) -> Option<u64> {
        let mut machine = self.machine();
        machine.checks += 1;
        (!machine.counters[descriptor as usize].is_taken).then_some(descriptor as u64 + 100)
    }

    fn read(&self, leader: RawFd, words: &mut [u64]) -> bool {
        let (mut machine, leader) = (self.machine(), leader as usize);
        assert!(!machine.counters[leader].is_taken, "a file of the program was read");
        let ns = machine.read_ns;
        machine.reads += 1;
        machine.run(ns);
        if machine.reads_per_turn.is_some_and(|reads| machine.reads.is_multiple_of(reads)) {
            machine.rotate();
        }
        machine.reset_registers(leader);
        let (members, Counter { enabled_ns, running_ns, .. }) =
            (machine.members(leader), &machine.counters[leader]);
        let mut reading = vec![members.len() as u64, *enabled_ns, *running_ns];
        reading.extend(members.iter().flat_map(|&index| [machine.counters[index].count, index as u64 + 100]));
        words.copy_from_slice(&reading);
        true
    }

    fn release(&self, descriptor: RawFd, _id: u64) {
        let counter = &mut self.machine().counters[descriptor as usize];
        (counter.is_open, counter.is_enabled, counter.is_on) = (false, false, false);
    }

    fn map(&self, descriptor: RawFd) -> Option<usize> {
        assert!(!self.machine().counters[descriptor as usize].is_enabled, "a page was mapped too late");
        Some(descriptor as usize)
    }

    fn state(&self, &page: &usize) -> PageState {
        let machine = self.machine();
        let page = machine.counters[page].page;
        PageState { offset: page.offset + if page.index == 0 { 0 } else { machine.offset_error }, ..page }
    }

    fn lock(&self, page: &usize) -> u32 {
        self.state(page).lock
    }

    unsafe fn rdpmc(&self, number: u32) -> u64 {
        let mut machine = self.machine();
        assert!(machine.allows_rdpmc && !machine.is_hybrid, "rdpmc would fault");
        if machine.interrupt_after == Some(0) {
            machine.run(100);
            machine.rotate();
        }
        machine.interrupt_after = machine.interrupt_after.and_then(|left| left.checked_sub(1));
        let holders = machine.counters.iter().enumerate();
        let mut holders =
            holders.filter(|(_, counter)| counter.is_on && counter.page.index == number + 1).peekable();
        match holders.peek() {
            // Some other event has the counter now.
            None => 0x5_5555,
            Some((_, slots)) if slots.code() == SLOTS => slots.register,
            Some((_, counter)) if counter.is_general() => {
                (counter.count as i64 - counter.page.offset) as u64 & ((1 << WIDTH) - 1)
            }
            Some(_) => {
                holders.map(|(index, share)| machine.share(index) << (8 * share.byte().unwrap())).sum()
            }
        }
    }

    fn timestamp(&self) -> u64 {
        self.now_ns() * 4
    }

    fn now_ns(&self) -> u64 {
        self.machine().now_ns
    }

    fn is_hybrid(&self) -> bool {
        self.machine().is_hybrid
    }

    fn queue(&self) -> usize {
        let machine = self.machine();
        machine.counters.iter().enumerate().filter(|(index, it)| it.leader == *index && it.is_open).count()
    }
}
