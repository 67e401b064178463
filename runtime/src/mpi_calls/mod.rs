//! MPI's calls as regions and records.

use std::sync::OnceLock;

use calicore_adapters::mpi::calls::{self, Event, Function, Observer};
use calicore_configs::{Channel, Mpi};
use calicore_profile::{Properties, ValueType};
use calicore_regions::{Attr, Entry, ThreadRegions, with_new_thread, with_thread};

use crate::log::{say_for_host, say_once};
use crate::{entry, on_request, ranks, record, survival};

const COME_FIRST: &str = "help: put -lcaliper before MPI's libraries, or start each rank with `calicore run`";

static FUNCTION: OnceLock<Attr> = OnceLock::new();

/// For the constructor of a library that exports MPI's names.
pub fn on_load() {
    calls::observe(&Runtime);
    entry::discreetly(calls::withdraw_from_weak_references);
}

/// Catches up with the channels that are running. The caller holds the process's lock.
pub fn follow(started: &[&Channel]) {
    let plans: Vec<&Mpi> = started.iter().filter_map(|channel| channel.mpi.as_ref()).collect();
    let needs_init = |channel: &&Channel| {
        channel.flush_at_finalize || channel.reports.iter().any(|report| report.across.is_some())
    };
    if !plans.is_empty() {
        on_request::attribute("mpi.function", ValueType::Str, Properties::NESTED, wants)
            .map(|attr| FUNCTION.set(attr));
        plans
            .iter()
            .flat_map(|plan| plan.include.iter().chain(&plan.exclude))
            .for_each(|name| check_name(name));
    }
    calls::observe(&Runtime);
    if FUNCTION.get().is_some() {
        let wants_messages = plans.iter().any(|plan| plan.messages || plan.patterns);
        calls::listen(|function| plans.iter().any(|plan| plan.takes(function.name())), wants_messages);
    }
    let may_rebind = || std::env::var_os("CALICORE_MPI_REBIND").is_none_or(|value| value != "0");
    if (!plans.is_empty() || started.iter().any(needs_init)) && may_rebind() && calls::intercept() > 0 {
        say_for_host(&format!(
            "some of the program's MPI calls are not seen, because its import tables cannot be changed\n{COME_FIRST}"
        ));
    }
}

/// Ends the region of the calling thread's MPI call, if it has one. A report from inside `MPI_Finalize` does so early.
#[inline]
pub(crate) fn end_call() {
    let Some(&attr) = FUNCTION.get() else { return };
    with_thread(|thread| {
        if !thread.end_quickly::<true>(attr, None::<u32>) && thread.get(attr).is_some() {
            entry::guarded(|| thread.end(attr, None::<u32>));
        }
    });
}

fn wants(channel: &Channel, call: Entry) -> bool {
    channel.mpi.as_ref().is_some_and(|plan| plan.takes(&call.datum().to_string()))
}

fn check_name(name: &str) {
    const NEVER_TIMED: [&str; 7] = [
        "MPI_Wtime",
        "MPI_Wtick",
        "MPI_Pcontrol",
        "MPI_Initialized",
        "MPI_Finalized",
        "MPI_Get_version",
        "MPI_Get_library_version",
    ];
    if !Function::all().map(Function::name).chain(NEVER_TIMED).any(|known| known.eq_ignore_ascii_case(name)) {
        say_for_host(&format!(
            "{name:?} is no MPI function that can be timed, so it selects nothing\n\
             help: give whole names as C has them, such as MPI_Allreduce, without _c"
        ));
    }
}

struct Runtime;

impl Observer for Runtime {
    fn initializing(&self) {
        entry::mpi::initializing();
    }

    fn has_rank(&self) {
        entry::discreetly(ranks::note_world);
        // From now on records have `mpi.rank`, so what any thread has learned holds no more.
        entry::discreetly(|| record::publish(|_| ()));
    }

    fn initialized(&self) {
        entry::mpi::initialized();
    }

    fn finalizing(&self) {
        if let Some(Some(path)) = entry::discreetly(calls::unseen_caller) {
            let cause =
                format!("the MPI calls of {path:?} are not seen, because it was bound to MPI past calicore");
            entry::discreetly(|| say_for_host(&format!("{cause}\n{COME_FIRST}")));
        }
        entry::mpi::finalizing();
    }

    fn aborting(&self, code: i32) {
        survival::on_abort(code);
    }

    fn begin(&self, function: Function) {
        let (Some(&attr), name) = (FUNCTION.get(), function.name().as_bytes()) else { return };
        if with_thread(|thread| thread.begin_quickly::<true>(attr, name)) != Some(true) {
            // Unlike an annotation, this leaves the variables open: programs set them after their first MPI calls.
            entry::guarded(|| with_new_thread(|| (), |thread| thread.begin(attr, name)));
        }
    }

    fn end(&self) {
        end_call();
    }

    fn tell(&self, event: &Event) {
        let tell = |thread: &ThreadRegions| {
            thread.get(FUNCTION.get()?).map(|call| record::hear_message(thread, call, event))
        };
        entry::guarded(|| with_thread(tell));
    }

    fn complain(&self, message: std::fmt::Arguments<'_>) {
        entry::discreetly(|| say_once(&message.to_string()));
    }
}
