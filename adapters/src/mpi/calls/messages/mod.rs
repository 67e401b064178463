//! Learns from a call's arguments which messages it has moved.
//!
//! Arguments are read after the call has succeeded, and only those that the standard makes significant on this
//! rank. The one that may change is `MPI_STATUS_IGNORE`, for a status of ours.

mod arguments;
mod collectives;
mod communicators;
mod dialect;
mod requests;

use arguments::Arguments;
use calicore_os::keeping_errno;
pub use communicators::Communicator;
pub use dialect::reads_messages;
use dialect::{Mpi, Status};
use requests::Operation;

use super::call::Call;
use super::table::{Mode, Role};

/// What a call has done.
#[derive(Clone, Copy)]
pub enum Event {
    /// A send has begun.
    Sent(Message),
    /// A receive is complete.
    Received(Message),
    /// A collective operation has begun.
    Collective(Collective),
    /// The nanoseconds from an `MPI_Irecv` to the call that completes it.
    Overlapped(u64),
}

/// One message between two ranks.
#[derive(Clone, Copy)]
pub struct Message {
    /// Unknown for `MPI_Mrecv`.
    pub comm: Option<&'static Communicator>,
    /// The other rank, in `comm`.
    pub peer: i32,
    /// Its tag.
    pub tag: i32,
    /// Its size, if MPI tells.
    pub bytes: Option<u64>,
}

/// This rank's part in a collective operation.
#[derive(Clone, Copy)]
pub struct Collective {
    /// Who takes part.
    pub comm: Option<&'static Communicator>,
    /// Which way data goes.
    pub flow: Flow,
    /// The root, if there is one.
    pub root: Option<i32>,
    /// What this rank gives.
    pub bytes: Option<u64>,
}

/// The kinds of collective operations, with Caliper's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// No data.
    Barrier = 1,
    /// From all to all.
    All,
    /// From the root.
    FromRoot,
    /// To the root.
    ToRoot,
    /// `MPI_Init`.
    Init,
    /// `MPI_Finalize`.
    Finalize,
}

/// Hears the events of one call.
type Tell<'a> = &'a dyn Fn(Event);

/// Makes the call, and tells what it does.
#[inline(never)]
pub fn forward(call: &mut Call, tell: Tell<'_>) -> usize {
    use Role::{CommFree, Finalize, Init, Mrecv, Recv, RequestFree, Sendrecv, SendrecvReplace};
    use Role::{Test, Testall, Testany, Wait, Waitall, Waitany, Waitsome};
    let row = call.symbol.function.row();
    let tell_phase = |mpi: &Mpi, flow| {
        let comm = mpi.library.world().filter(|_| mpi.library.is_running());
        // SAFETY: the world is valid while MPI runs.
        let comm = comm.and_then(|world| unsafe { communicators::find(mpi, world) });
        tell(Event::Collective(Collective { comm, flow, root: None, bytes: None }));
    };
    if row.role == Init {
        let result = call.forward();
        keeping_errno(|| {
            Mpi::get().filter(|_| call.has_succeeded(result)).map(|mpi| tell_phase(mpi, Flow::Init))
        });
        return result;
    }
    let Some(mpi) = Mpi::get() else { return call.forward() };
    let (mut own_status, last) = (Status::default(), usize::from(row.arguments).saturating_sub(1));
    match row.role {
        Wait | Waitall | Waitany | Waitsome | Test | Testall | Testany => {
            return requests::complete(mpi, call, tell);
        }
        Finalize => keeping_errno(|| tell_phase(mpi, Flow::Finalize)),
        CommFree => keeping_errno(|| {
            Arguments { mpi, call }.comm_behind(0).into_iter().for_each(communicators::forget)
        }),
        RequestFree => {
            keeping_errno(|| Arguments { mpi, call }.request(0, 0).into_iter().for_each(requests::forget))
        }
        Recv | Mrecv | Sendrecv | SendrecvReplace
            if row.mode == Mode::Blocking && mpi.is_ignored(call, last) =>
        {
            call.words[last] = (&raw mut own_status).expose_provenance();
        }
        _ => {}
    }
    let result = call.forward();
    if ![Finalize, CommFree, RequestFree].contains(&row.role) && call.has_succeeded(result) {
        keeping_errno(|| conclude(Arguments { mpi, call }, last, tell));
    }
    result
}

/// `last` is the place of the status or the request.
fn conclude(given: Arguments<'_>, last: usize, tell: Tell<'_>) -> Option<()> {
    let (call, row) = (given.call, given.call.symbol.function.row());
    let post = |operation| given.request(last, 0).map(|request| requests::post(request, operation, row.mode));
    let begin = |event| match row.mode {
        Mode::Persistent => post(Operation::Begins(event)),
        _ => {
            tell(event);
            Some(())
        }
    };
    // A send's places are those of its destination, with the tag after it, and of its communicator.
    let send = |peer, comm, bytes: &dyn Fn() -> Option<u64>| {
        let (peer, tag) = (call.int(peer).filter(|&peer| peer >= 0)?, call.int(peer + 1)?);
        begin(Event::Sent(Message { comm: given.communicator(comm), peer, tag, bytes: bytes() }))
    };
    let receive = |places: Option<(usize, usize)>| {
        if places.is_some_and(|(source, _)| call.int(source) == Some(given.mpi.no_rank)) {
            return None;
        }
        let comm = places.and_then(|(_, comm)| given.communicator(comm));
        match row.mode {
            Mode::Blocking => given.received(last, 0, comm).map(Event::Received).map(tell),
            _ => post(Operation::Receives(comm)),
        }
    };
    let exchange = |source: usize, comm| match call.int(source).zip(call.int(source + 1)) {
        Some((peer @ 0.., tag)) if row.mode == Mode::Nonblocking && !given.mpi.fills_exchange_status => {
            post(Operation::Ends(Message { comm: given.communicator(comm), peer, tag, bytes: None }))
        }
        _ if row.mode == Mode::Nonblocking && !given.mpi.fills_exchange_status => None,
        _ => receive(Some((source, comm))),
    };
    let whole = || given.block(1, 2);
    match row.role {
        Role::Send => send(3, 5, &whole),
        Role::Recv => receive(Some((3, 5))),
        Role::Mrecv => receive(None),
        Role::Sendrecv => send(3, 10, &whole).or(exchange(8, 10)),
        Role::SendrecvReplace => send(3, 7, &whole).or(exchange(5, 7)),
        Role::PartitionedSend => send(4, 6, &|| given.partitions()),
        Role::PartitionedRecv => receive(Some((4, 6))),
        Role::Start => given.request(0, 0).map(|request| requests::start(request, tell)),
        Role::Startall => {
            let all = (0..call.int(0)?).filter_map(|index| given.request(1, index as usize));
            all.for_each(|request| requests::start(request, tell));
            Some(())
        }
        _ => begin(Event::Collective(collectives::describe(given)?)),
    }
}
