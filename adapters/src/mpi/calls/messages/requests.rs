//! Follows nonblocking receives to their completion, and persistent requests through their starts.

use std::sync::Mutex;

use calicore_os::{Discreet, keeping_errno, lock, now_ns};
use foldhash::HashMap;

use super::arguments::Arguments;
use super::dialect::{Mpi, Status};
use super::{Communicator, Event, Message, Tell};
use crate::mpi::Handle;
use crate::mpi::calls::call::Call;
use crate::mpi::calls::table::{Mode, Role};

/// What a request stands for.
#[derive(Clone, Copy)]
pub enum Operation {
    /// This happens at each start.
    Begins(Event),
    /// Its status will describe a message.
    Receives(Option<&'static Communicator>),
    /// This message has arrived when it is complete.
    Ends(Message),
}

#[derive(Clone, Copy)]
struct Request {
    operation: Operation,
    is_persistent: bool,
    is_active: bool,
    /// Also tells it from a later request with the same handle, which another thread may get before we have removed this.
    posted_ns: u64,
}

/// A receive among the requests of a wait or a test.
struct Watched {
    index: usize,
    /// As the binding had it before the call.
    raw: usize,
    handle: Handle,
    request: Request,
}

/// Kept for its memory, since allocating takes system calls.
#[derive(Default)]
struct Scratch {
    watched: Vec<Watched>,
    statuses: Vec<u64>,
}

#[derive(Default)]
struct Requests {
    by_handle: HashMap<Handle, Request>,
    spare: Vec<Scratch>,
}

fn with_requests<T>(work: impl FnOnce(&mut Requests) -> T) -> T {
    static REQUESTS: Mutex<Option<Requests>> = Mutex::new(None);
    keeping_errno(|| work(lock(&REQUESTS).get_or_insert_default()))
}

fn push<T>(list: &mut Vec<T>, item: T) {
    let _discreet = (list.len() == list.capacity()).then(Discreet::begin);
    list.push(item);
}

pub fn post(handle: Handle, operation: Operation, mode: Mode) {
    let is_persistent = mode == Mode::Persistent;
    let request = Request { operation, is_persistent, is_active: !is_persistent, posted_ns: now_ns() };
    with_requests(|Requests { by_handle, .. }| {
        let _discreet = (by_handle.len() == by_handle.capacity()).then(Discreet::begin);
        by_handle.insert(handle, request);
    });
}

pub fn forget(handle: Handle) {
    with_requests(|requests| requests.by_handle.remove(&handle));
}

pub fn start(handle: Handle, tell: Tell<'_>) {
    let started = with_requests(|requests| {
        let request = requests.by_handle.get_mut(&handle)?;
        request.is_active = !matches!(request.operation, Operation::Begins(_));
        Some(request.operation)
    });
    if let Some(Operation::Begins(event)) = started {
        tell(event);
    }
}

/// Makes a call that waits or tests.
pub fn complete(mpi: &'static Mpi, call: &mut Call, tell: Tell<'_>) -> usize {
    let row = call.symbol.function.row();
    let (place, last) =
        (usize::from(![Role::Wait, Role::Test].contains(&row.role)), usize::from(row.arguments) - 1);
    let count = if place == 0 { 1 } else { call.int(0).and_then(|count| count.try_into().ok()).unwrap_or(0) };
    let Some(mut scratch) = watch(Arguments { mpi, call }, place, count) else { return call.forward() };
    if mpi.is_ignored(call, last) {
        let words = count * size_of::<Status>() / size_of::<u64>();
        let _discreet = (scratch.statuses.len() < words).then(Discreet::begin);
        scratch.statuses.resize(words.max(scratch.statuses.len()), 0);
        call.words[last] = scratch.statuses.as_mut_ptr().expose_provenance();
    }
    let began_ns = now_ns();
    let result = call.forward();
    let given = Arguments { mpi, call };
    let is_released = |watched: &Watched| given.raw_handle(place, watched.index) != Some(watched.raw);
    let mut finish = |watched: &mut Watched, status| {
        let Request { operation, is_persistent, posted_ns, .. } = watched.request;
        watched.request.is_active = false;
        let message = match operation {
            Operation::Receives(comm) => given.received(last, status, comm),
            Operation::Ends(message) => Some(message),
            Operation::Begins(_) => None,
        };
        message.into_iter().for_each(|message| tell(Event::Received(message)));
        if message.is_some() && !is_persistent {
            tell(Event::Overlapped(began_ns.saturating_sub(posted_ns)));
        }
    };
    if call.has_succeeded(result) {
        keeping_errno(|| each_completed(call, &mut scratch.watched, &is_released, &mut finish));
    }
    with_requests(|Requests { by_handle, spare }| {
        for watched in scratch.watched.drain(..) {
            let is_same = |request: &&mut Request| request.posted_ns == watched.request.posted_ns;
            match by_handle.get_mut(&watched.handle).filter(is_same) {
                Some(_) if is_released(&watched) => _ = by_handle.remove(&watched.handle),
                Some(request) => request.is_active = watched.request.is_active,
                None => {}
            }
        }
        push(spare, scratch);
    });
    result
}

/// The active receives among `count` requests, if there are any.
fn watch(given: Arguments<'_>, place: usize, count: usize) -> Option<Scratch> {
    with_requests(|Requests { by_handle, spare }| {
        let mut scratch = None;
        for index in 0..if by_handle.is_empty() { 0 } else { count } {
            let found =
                given.request(place, index).and_then(|handle| Some((handle, *by_handle.get(&handle)?)));
            if let Some(((handle, request), raw)) =
                found.filter(|(_, request)| request.is_active).zip(given.raw_handle(place, index))
            {
                let Scratch { watched, .. } = scratch.get_or_insert_with(|| spare.pop().unwrap_or_default());
                push(watched, Watched { index, raw, handle, request });
            }
        }
        scratch
    })
}

/// Runs `finish` on each receive that the call has completed, with the index of its status.
fn each_completed(
    call: &Call,
    all: &mut [Watched],
    is_released: &dyn Fn(&Watched) -> bool,
    finish: &mut dyn FnMut(&mut Watched, usize),
) {
    let is_set = |place| call.element::<i32>(place, 0).is_some_and(|flag| flag != 0);
    let (place, count) = match call.symbol.function.row().role {
        Role::Test if !is_set(1) => return,
        Role::Testall if !is_set(2) => return,
        Role::Waitany | Role::Testany => (2, 1),
        Role::Waitsome => (3, call.element::<i32>(2, 0).unwrap_or(0)),
        _ => return all.iter_mut().for_each(|watched| finish(watched, watched.index)),
    };
    // `MPI_UNDEFINED` is negative.
    let indices = (0..count.max(0) as usize)
        .map_while(|status| usize::try_from(call.element::<i32>(place, status)?).ok());
    // Fortran counts from 1, but for `mpi_f08` in some releases of MPICH.
    let counts_from_one = !call.is_c()
        && indices.clone().all(|index| index > 0)
        && all
            .iter()
            .rfind(|watched| is_released(watched))
            .is_none_or(|last| indices.clone().any(|index| index == last.index + 1));
    for (status, index) in indices.enumerate() {
        if let Ok(found) =
            all.binary_search_by_key(&(index - usize::from(counts_from_one)), |watched| watched.index)
        {
            finish(&mut all[found], status);
        }
    }
}
