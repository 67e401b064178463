//! One report over all ranks of an MPI job: when the ranks meet, and on which communicator.
//!
//! If a config is known at `MPI_Init`, the ranks make a communicator there, which also proves that all of
//! them will come to `MPI_Finalize`. Otherwise they make it at their first flush. Any other wait for a rank
//! has a limit, after which each rank saves its part in a file.

mod merge;
mod parts;
pub mod reduce;
mod roll_call;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use calicore_adapters::mpi::{Broken, Comm, Handle, Library};
use calicore_configs::{Channel, Variables};
use calicore_os::{keeping_errno, lock};
use calicore_regions::Ignored;
pub use parts::{is_saved_in_parts, save_parts};

use crate::channels::Share;
use crate::entry::{self, discreetly, with_room};
use crate::host::Presence;
use crate::live::Live;
use crate::log::{say_for_host, say_once};
use crate::process::{self, with_channels};
use crate::{launch, mpi_calls};

const PATIENCE: &str = "CALICORE_MPI_TIMEOUT";
const PATIENCE_SECONDS: f64 = 120.0;

/// Our communicator over the world. The lock keeps two threads' flushes apart.
static WORLD: Mutex<Option<Result<Comm, Broken>>> = Mutex::new(None);
/// Held during `MPI_Init`.
static PRESENCE: Mutex<Option<Presence>> = Mutex::new(None);
static HAS_SEEN_INIT: AtomicBool = AtomicBool::new(false);
/// Whether `MPI_Finalize` will call us back.
static IS_AWAITED: AtomicBool = AtomicBool::new(false);

/// Who takes part in a flush, and what becomes of the merged reports.
pub enum Party<'a> {
    World,
    /// At `MPI_Finalize`.
    Last,
    /// The ranks of a valid communicator of the program's. With bytes, the reports go there and not to their files.
    Of(Option<Handle>, Option<&'a mut Option<Vec<u8>>>),
}

/// For the library's constructor. Our wrappers are bypassed where libmpi comes first, and `MPI_Init` precedes any annotation.
pub fn watch_for_init() {
    let names = ["CALI_CONFIG", "CALI_SERVICES_ENABLE", "CALI_CONFIG_FILE", "CALI_CONFIG_PROFILE"];
    let has_config = names.iter().any(|name| std::env::var_os(name).is_some_and(|value| !value.is_empty()));
    if launch::config().is_none() && (has_config || std::path::Path::new("caliper.config").exists()) {
        mpi_calls::follow(&[&Channel { flush_at_finalize: true, ..Channel::default() }]);
    }
}

/// Asks MPI for the rank, if it runs.
pub fn note_world() -> Option<&'static Library> {
    let library = Library::get()?;
    if let Some(place) = launch::WORLD.get().is_none().then(|| library.place()).flatten() {
        launch::note_world(place, library.is_spawned());
    }
    Some(library)
}

/// Right before `MPI_Init`.
pub fn before_init() {
    static HAS_COME: AtomicBool = AtomicBool::new(false);
    if HAS_COME.swap(true, Relaxed) {
        return;
    }
    if !process::is_initialized() {
        start_from_environment();
    }
    if meets_at_init() {
        discreetly(|| *lock(&PRESENCE) = Presence::show());
    }
}

/// Whether a channel needs the other ranks in `MPI_Finalize`.
fn meets_at_init() -> bool {
    // One rank of a node names the addresses of all.
    let needs_others = |live: &Live| live.is_collective() || live.plan().lookup.is_some();
    let is_due = |live: &Live| needs_others(live) && live.is_flushed_at_finalize();
    with_channels(|channels, _| !channels.is_forked() && !channels.ids(is_due).is_empty()) == Some(true)
}

/// A rank may never annotate. Programs set variables after `MPI_Init`, so those stay open unless MPI's services need them now.
fn start_from_environment() {
    let needs_variables = discreetly(|| {
        let mut variables = Variables::new();
        process::configure("", "", |own| variables = own.clone());
        let config =
            |variables: &Variables| variables.get("CALI_CONFIG").filter(|config| !config.trim().is_empty());
        let given = config(&variables);
        variables.load();
        let has_services =
            variables.get("CALI_SERVICES_ENABLE").is_some_and(|services| services.contains("mpi"));
        let needs_variables = has_services || config(&variables) != given;
        if given.is_some() && !needs_variables {
            process::start_preloaded();
        }
        needs_variables
    });
    if needs_variables == Some(true) {
        entry::init();
    }
}

/// Right after `MPI_Init`.
pub fn after_init() {
    if HAS_SEEN_INIT.swap(true, Relaxed) {
        return;
    }
    before_init();
    let library = discreetly(note_world).flatten();
    with_channels(|channels, _| channels.settle_claims());
    if let Some(library) = library.filter(|library| library.dialect().is_some() && meets_at_init()) {
        // A rank that does not expect our message could take it for one of the program's.
        let meet = || match lock(&PRESENCE).as_ref().is_some_and(Presence::misses_a_neighbour) {
            true => Err(Broken("some ranks run without calicore, or without such a config".into())),
            false => Comm::of_world_at_start(patience()),
        };
        aside(|| *lock(&WORLD) = Some(awaited(library, meet())));
        // Another rank may have had the names until now.
        with_channels(|channels, _| channels.settle_claims());
    }
    discreetly(|| *lock(&PRESENCE) = None);
}

/// Right before `MPI_Finalize`.
pub fn before_finalize() {
    static HAS_COME: AtomicBool = AtomicBool::new(false);
    if !HAS_COME.swap(true, Relaxed) && !IS_AWAITED.load(Relaxed) {
        at_finalize();
    }
}

fn at_finalize() {
    mpi_calls::end_call();
    let due = with_channels(|channels, _| {
        (!channels.is_forked()).then(|| channels.ids(Live::is_flushed_at_finalize))
    });
    let Some(ids) = due.flatten().filter(|ids| !ids.is_empty() || IS_AWAITED.load(Relaxed)) else { return };
    flush_with(&ids, false, Party::Last);
    if !ids.is_empty() && launch::WORLD.get().is_some_and(|&(rank, _)| rank == 0) {
        mind_the_rest();
    }
}

/// Says at exit if much of the run came after the reports.
fn mind_the_rest() {
    static END: OnceLock<(Instant, u32)> = OnceLock::new();
    extern "C" fn at_exit() {
        let seconds =
            END.get().filter(|(_, pid)| *pid == std::process::id()).map(|(end, _)| end.elapsed().as_secs());
        if let Some(seconds @ 10..) = seconds {
            discreetly(|| {
                say_once(&format!(
                    "the {seconds} s from MPI_Finalize to the exit are in no report over all ranks\n\
                     help: aggregate_across_ranks=false gives each rank's whole run"
                ));
            });
        }
    }
    END.get_or_init(|| (Instant::now(), std::process::id()));
    // SAFETY: the library is never unloaded, so the handler stays mapped.
    unsafe { libc::atexit(at_exit) };
}

/// Writes the reports of some channels, with the other ranks where they ask for that.
pub fn flush(ids: &[u64], clears: bool) {
    flush_with(ids, clears, Party::World);
}

pub fn flush_with(ids: &[u64], clears: bool, party: Party<'_>) {
    let is_last = matches!(party, Party::Last);
    let share = with_channels(|channels, caller| {
        let is_due = |live: &Live| live.belongs_to(ids) && live.is_collective() && !live.is_past_finalize;
        let is_collective = !channels.ids(is_due).is_empty() || (is_last && IS_AWAITED.load(Relaxed));
        // A program may call `exit` from a signal handler, where searching for MPI could hang.
        let library = (!channels.is_forked()).then(Library::known).flatten();
        let library = library.or_else(|| (is_collective && !channels.is_forked()).then(note_world).flatten());
        // A rank that missed `MPI_Init` and never annotates would not come.
        let all_come = !is_last || IS_AWAITED.load(Relaxed) || HAS_SEEN_INIT.load(Relaxed);
        match library
            .filter(|library| is_collective && library.dialect().is_some() && library.admits_this_thread())
        {
            Some(library) if all_come => {
                note_world();
                Some((library, channels.take_share(ids, caller, clears, is_last)))
            }
            // They are written at exit, with all that is still to come.
            _ if is_last && is_collective => None,
            _ => {
                channels.flush(ids, caller, clears);
                None
            }
        }
    });
    let Some((library, mut share)) = share.flatten() else { return };
    match party {
        Party::Of(handle, bytes) => {
            // SAFETY: the handle is valid, as `Party::Of` says.
            let Some(comm) = aside(|| unsafe { Comm::of(handle, patience()) }) else { return };
            write(&comm, patience(), &mut share, bytes);
            comm.into_iter().for_each(Comm::close);
        }
        Party::World | Party::Last => {
            let mut world = lock(&WORLD);
            // Only ranks that have met before are known to come.
            let limit = if is_last && world.is_some() { None } else { patience() };
            if world.is_none() {
                let comm = aside(|| Comm::of_world(limit)).unwrap_or_else(|| Err(Broken("a fault".into())));
                *world = Some(if is_last { comm } else { awaited(library, comm) });
            }
            world.iter().for_each(|comm| write(comm, limit, &mut share, None));
        }
    }
    with_channels(|channels, _| channels.give_back(share, is_last));
}

/// Waits for the other ranks, with signals and without the channels' lock, and then merges.
fn write(
    comm: &Result<Comm, Broken>,
    limit: Option<Duration>,
    share: &mut Share,
    bytes: Option<&mut Option<Vec<u8>>>,
) {
    let met = comm.as_ref().map_err(Broken::clone).and_then(|comm| {
        comm.set_patience(limit);
        let met = aside(|| roll_call::hold(comm, &share.jobs));
        comm.set_patience(None);
        met.unwrap_or_else(|| Err(comm.give_up("a fault in calicore"))).map(|()| comm)
    });
    let leads = met.as_ref().is_ok_and(|comm| comm.rank() == 0) && bytes.is_none();
    with_channels(|channels, caller| channels.give_share_sinks(share, caller, leads));
    let merged = met.and_then(|comm| {
        with_room(|| merge::write(comm, &share.jobs, share.place, bytes))
            .unwrap_or_else(|| Err(comm.give_up("a fault in calicore")))
    });
    if let Err(cause) = merged {
        with_channels(|channels, caller| channels.give_share_sinks(share, caller, false));
        with_room(|| merge::write_apart(&share.jobs, share.place, &cause));
    }
}

/// Has `MPI_Finalize` call back, once all ranks share `comm`.
fn awaited(library: &Library, comm: Result<Comm, Broken>) -> Result<Comm, Broken> {
    let comm = comm?;
    if !library.at_finalize(at_finalize) {
        return Err(comm.give_up("MPI takes no callback for MPI_Finalize"));
    }
    IS_AWAITED.store(true, Relaxed);
    Ok(comm)
}

/// Runs `work` with annotations ignored, but signals taken. `None` if it panics.
fn aside<T>(work: impl FnOnce() -> T) -> Option<T> {
    let _ignored = Ignored::begin();
    keeping_errno(|| entry::guarded(work))
}

/// How long a rank waits for one that is not known to come.
fn patience() -> Option<Duration> {
    let given = std::env::var(PATIENCE).ok().filter(|text| !text.trim().is_empty()).and_then(|text| {
        let limit = text.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        if limit.is_none() {
            say_for_host(&format!(
                "{PATIENCE} is {text:?}, and is left out\nhelp: give seconds, or 0 for no limit"
            ));
        }
        limit
    });
    Some(given.unwrap_or(Duration::from_secs_f64(PATIENCE_SECONDS))).filter(|limit| !limit.is_zero())
}
