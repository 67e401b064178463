//! A launcher kills the other ranks as soon as one fails, often with SIGKILL. So the rank that fails first has those
//! of its host write a checkpoint, through their windows. Nothing here calls MPI or the C library's allocator.

use std::ffi::{c_int, c_void};
use std::hash::BuildHasher;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use calicore_os::{keeping_errno, lock, now_ns, procfs};

use super::crew;
use super::dying::GRACE_NS;
use super::state::state;
use super::window::Sibling;
use crate::entry::discreetly;
use crate::launch;

/// How far above a rank its launcher may be, with scripts in between.
const GENERATIONS: usize = 3;

/// This rank's process, and the key of its job.
static OWN: OnceLock<Option<(u32, u64)>> = OnceLock::new();

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

/// Called on a thread of the program, before ours start.
pub fn join() {
    OWN.get_or_init(|| {
        let job = launch::is_one_of_many_ranks().then(launch::job)??;
        // SAFETY: the library is never unloaded, so the handler stays mapped.
        unsafe { on_exit(after_exit, std::ptr::null_mut()) };
        Some((std::process::id(), foldhash::quality::FixedState::default().hash_one(job) | 1))
    });
}

/// The same for all ranks of a job, and never 0. `None` in any other process.
pub fn key() -> Option<u64> {
    OWN.get()?.filter(|&(process, _)| process == std::process::id()).map(|(_, key)| key)
}

/// For the watcher, once this process's profile is saved. Returns by `deadline_ns`.
pub fn after_rescue(deadline_ns: u64) {
    lock(state()).crew.iter().for_each(|crew| crew.note_last_checkpoint());
    have_them_save(deadline_ns);
}

extern "C" fn after_exit(status: c_int, _: *mut c_void) {
    if status & 0xff != 0 && crew::watcher().is_some() {
        keeping_errno(|| discreetly(|| have_them_save(u64::MAX)));
    }
}

fn have_them_save(deadline_ns: u64) {
    let deadline_ns = deadline_ns.min(now_ns() + GRACE_NS.load(Relaxed) / 3);
    let Some(key) = key() else { return };
    let ancestors =
        std::iter::successors(procfs::parent_of(std::process::id()), |&process| procfs::parent_of(process));
    let ask_below = |(generations, ancestor): (usize, u32)| {
        let peers = (0..=generations).fold(vec![ancestor], |parents, _| children_of(&parents));
        let others = peers.into_iter().filter(|&process| process != std::process::id());
        let asked: Vec<_> = others.filter_map(|process| Sibling::ask(process, key)).collect();
        (!asked.is_empty()).then_some(asked)
    };
    let asked = ancestors.take(GENERATIONS).enumerate().find_map(ask_below).unwrap_or_default();
    asked.iter().for_each(|sibling| sibling.await_checkpoint(deadline_ns));
}

fn children_of(processes: &[u32]) -> Vec<u32> {
    processes.iter().copied().flat_map(procfs::children_of).collect()
}
