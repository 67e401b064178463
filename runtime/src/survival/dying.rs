//! From a fatal signal to the death that it would have caused at once.
//!
//! The thread that got it only waits, in its handler, while the watcher saves the profile. So a held lock or a full
//! stack does not matter, the wait can time out, and the core dump shows that thread as it was.
//! Nothing here takes a lock or allocates, but for [`attend`] and [`last_records`].

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicU32, AtomicU64};

use calicore_os::{
    Discreet, Word, limit, now_ns, procfs, set_limit, signal_thread, signals, sleep_until, thread_id,
};
use calicore_regions::{ThreadRegions, with_thread};

use super::actions::{self, Slot};
use super::{crew, last_records, rescue, siblings};
use crate::streams::STDERR;

const SECOND_NS: u64 = 1_000_000_000;
/// How long the others leave the last step to the thread that got the signal.
const COURTESY_NS: u64 = 2 * SECOND_NS;
/// How much later a signal comes again that has interrupted an annotation.
const RETRY_NS: i64 = 200_000;
/// In place of a thread: the watcher writes the reports.
const WATCHER: u32 = u32::MAX;

/// How long a dying process may wait for its profile.
pub static GRACE_NS: AtomicU64 = AtomicU64::new(10 * SECOND_NS);

/// The first thread to meet the end in the high half, and in the low one its signal, or 0 for `MPI_Abort`.
static CAUSE: AtomicU64 = AtomicU64::new(0);
static ABORT_CODE: AtomicI32 = AtomicI32::new(0);
static DEADLINE_NS: AtomicU64 = AtomicU64::new(0);
/// The thread that writes the last reports: one in `exit`, or [`WATCHER`].
static WRITER: AtomicU32 = AtomicU32::new(0);
static IS_WRITTEN: Word = Word::new();
/// Threads, and the timers that send them the signal again.
static TIMERS: [(AtomicU32, AtomicI32); 1024] = [const { (AtomicU32::new(0), AtomicI32::new(0)) }; 1024];
/// What to say if the time runs out, once the raw data is on disk.
static WHERE_TO_LOOK: OnceLock<String> = OnceLock::new();

pub fn has_begun() -> bool {
    CAUSE.load(SeqCst) != 0
}

/// In a forked child, whose parent may have been exiting.
pub fn forget() {
    CAUSE.store(0, SeqCst);
    DEADLINE_NS.store(0, SeqCst);
    WRITER.store(0, SeqCst);
    IS_WRITTEN.set(0);
}

/// The body of the handler. The process dies when it returns, as if there had been none.
pub fn take(slot: &'static Slot, info: &libc::siginfo_t, context: &mut libc::ucontext_t) {
    let me = thread_id();
    if crew::watcher() == Some(me) {
        // Saving has crashed. The first cause stands.
        give_up();
        sleep_until(now_ns() + COURTESY_NS);
        return die_of_first_cause(slot);
    }
    let is_impatient =
        WRITER.load(SeqCst) != 0 && !has_begun() && [libc::SIGINT, libc::SIGQUIT].contains(&slot.signal);
    if crew::watcher().is_some() && !is_impatient {
        let is_new = announce(slot.signal);
        let is_own_doing = slot.is_fault && (is_new || info.si_code > 0);
        if WRITER.load(SeqCst) == me && IS_WRITTEN.get() == 0 {
            if !is_own_doing {
                // It is writing the reports of a clean end, and dies after that.
                return;
            }
        } else if !is_own_doing && with_thread(ThreadRegions::is_interrupted) == Some(true) && retry(slot) {
            // It may hold a lock that the watcher needs.
            return;
        } else {
            make_last_records();
            await_profile();
        }
    }
    if first_cause().is_some_and(|first| first.signal != slot.signal) && crew::watcher().is_some() {
        return die_of_first_cause(slot);
    }
    slot.restore_default();
    actions::send_again(info);
    // It comes as the handler returns, to the registers of the fault, and no other comes before it.
    *signals::bits_of(&mut context.uc_sigmask) = !(1 << (slot.signal - 1));
}

/// Saves the profile, and dies here.
pub fn end_by(slot: &'static Slot) {
    let _discreet = Discreet::begin();
    if crew::watcher().is_some() && WRITER.load(SeqCst) != thread_id() {
        announce(slot.signal);
        make_last_records();
        await_profile();
    }
    die_of_first_cause(slot);
}

/// Saves the profile, and returns.
pub fn abort(code: c_int) {
    let _discreet = Discreet::begin();
    if crew::watcher().is_some() && WRITER.load(SeqCst) != thread_id() {
        ABORT_CODE.store(code, SeqCst);
        announce(0);
        make_last_records();
        await_profile();
        first_cause().into_iter().for_each(die);
    }
}

/// Runs `write` for a clean end, unless the process is dying. Then the signal's status stands, and not that of `exit`.
pub fn exit(write: impl FnOnce()) {
    let has_watcher = crew::watcher().is_some();
    if WRITER.compare_exchange(0, thread_id(), SeqCst, SeqCst).is_ok() || !has_watcher {
        write();
        IS_WRITTEN.set(1);
    }
    if has_watcher && has_begun() {
        let _discreet = Discreet::begin();
        await_profile();
        first_cause().into_iter().for_each(die);
    }
}

/// The watcher's part, once the end [`has_begun`]. It returns only after `MPI_Abort`.
pub fn attend() {
    let (first, signal) = ((CAUSE.load(SeqCst) >> 32) as u32, first_cause());
    if WRITER.load(SeqCst) == WATCHER && IS_WRITTEN.get() == 0 {
        allow_more_files();
        signal.filter(|slot| slot.is_guarded()).into_iter().for_each(|slot| stop_threads(slot, first));
        last_records::await_all(signal.is_some(), DEADLINE_NS.load(SeqCst));
        let cause =
            signal.map_or_else(|| format!("MPI_Abort({})", ABORT_CODE.load(SeqCst)), |slot| slot.name.into());
        crate::entry::with_room(|| {
            let faults = [libc::SIGSEGV, libc::SIGBUS].into_iter().filter_map(actions::watched);
            faults
                .filter(|slot| slot.is_guarded())
                .for_each(|slot| signals::unblock(&signals::set_of([slot.signal])));
            rescue::save(&cause, last_records::place(), |words| _ = WHERE_TO_LOOK.set(words));
            siblings::after_rescue(DEADLINE_NS.load(SeqCst).saturating_sub(SECOND_NS / 4));
        });
        IS_WRITTEN.set(1);
    }
    if let Some(slot) = signal {
        await_profile();
        die(slot);
    }
}

/// Many a program dies because it has run out of descriptors.
fn allow_more_files() {
    let now = limit(libc::RLIMIT_NOFILE);
    if now.rlim_cur < now.rlim_max {
        set_limit(libc::RLIMIT_NOFILE, libc::rlimit { rlim_cur: now.rlim_max, ..now });
    }
}

/// True for the first cause.
fn announce(signal: c_int) -> bool {
    if !has_begun() {
        last_records::note_place();
    }
    _ = DEADLINE_NS.compare_exchange(0, now_ns().saturating_add(GRACE_NS.load(SeqCst)), SeqCst, SeqCst);
    _ = WRITER.compare_exchange(0, WATCHER, SeqCst, SeqCst);
    let is_new =
        CAUSE.compare_exchange(0, u64::from(thread_id()) << 32 | signal as u64, SeqCst, SeqCst).is_ok();
    crew::BELL.ring();
    is_new
}

fn make_last_records() {
    if WRITER.load(SeqCst) == WATCHER {
        last_records::make();
    }
}

fn first_cause() -> Option<&'static Slot> {
    actions::watched(CAUSE.load(SeqCst) as u32 as c_int)
}

fn await_profile() {
    if !IS_WRITTEN.await_set(DEADLINE_NS.load(SeqCst)) {
        give_up();
    }
    if (CAUSE.load(SeqCst) >> 32) as u32 != thread_id() && first_cause().is_some() {
        sleep_until(now_ns() + COURTESY_NS);
    }
}

fn give_up() {
    if IS_WRITTEN.ring() == 1 {
        let nowhere = "calicore: the program has ended before its profile could be written\n\
            help: `calicore report FOLDER` shows the last checkpoint, if there is one; CALICORE_GRACE=SECONDS waits longer\n";
        STDERR.write_last_words(WHERE_TO_LOOK.get().map_or(nowhere, String::as_str).as_bytes());
    }
}

fn die_of_first_cause(own: &'static Slot) {
    die(first_cause().filter(|_| crew::watcher().is_some()).unwrap_or(own));
}

fn die(slot: &Slot) {
    slot.restore_default();
    signals::unblock(&signals::set_of([slot.signal]));
    signal_thread(thread_id(), slot.signal);
}

/// Has the signal sent to this thread again in a moment. False if it has to be taken now.
fn retry(slot: &Slot) -> bool {
    let after = libc::timespec { tv_sec: 0, tv_nsec: RETRY_NS };
    let once = libc::itimerspec { it_interval: libc::timespec { tv_sec: 0, tv_nsec: 0 }, it_value: after };
    let is_of_use = IS_WRITTEN.get() == 0 && now_ns() < DEADLINE_NS.load(SeqCst);
    // SAFETY: the pointers are valid or null.
    let set =
        |timer: c_int| unsafe { libc::syscall(libc::SYS_timer_settime, timer, 0, &raw const once, 0_usize) } == 0;
    is_of_use && own_timer(slot.signal).is_some_and(set)
}

/// One for each thread, however many signals it gets: with more it would never leave its handler.
fn own_timer(signal: c_int) -> Option<c_int> {
    let me = thread_id();
    let (timer, claim) = TIMERS.iter().find_map(|(owner, timer)| {
        let claim = owner.compare_exchange(0, me, SeqCst, SeqCst);
        (claim.is_ok() || claim == Err(me)).then_some((timer, claim))
    })?;
    if claim.is_ok() {
        timer.store(-1, SeqCst);
        // SAFETY: zeroes are a valid event, and the pointers are valid.
        unsafe {
            let mut event: libc::sigevent = std::mem::zeroed();
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, signal);
            event.sigev_notify_thread_id = me as c_int;
            libc::syscall(libc::SYS_timer_create, libc::CLOCK_MONOTONIC, &raw const event, timer.as_ptr());
        }
    }
    Some(timer.load(SeqCst))
}

/// Sends the other threads into the handler too: unprofiled, they would do nothing more. Ours block the signal.
fn stop_threads(slot: &Slot, first: u32) {
    let threads = procfs::threads().into_iter();
    threads
        .filter(|&thread| thread != first && thread != thread_id())
        .for_each(|thread| _ = signal_thread(thread, slot.signal));
}
