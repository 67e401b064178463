//! What happens on the program's threads while channels record.
//!
//! The process publishes its channels as [`Feed`]s. Each thread follows that list with a tap for
//! each, and a tap writes only to its own lane of the channel's [`Pool`]. So a record takes no lock.

mod feed;
mod known;
mod loops;
mod messages;
mod needs;
mod pool;
mod readings;
mod shortcuts;
mod sums;
mod tap;
#[cfg(test)]
mod tests;
mod trace;
mod trigger;
mod validator;

use std::any::Any;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use calicore_adapters::mpi::calls::Event;
use calicore_configs::Channel;
use calicore_os::{Discreet, keeping_errno, lock};
use calicore_regions::{Attention, Entry, Step, ThreadRegions, Transition};

pub use feed::{Feed, PUBLISHED, Published, Spec, publish};
pub use known::{CONTEXT, Known, METRIC, VALUE, known};
pub use messages::rank;
pub use needs::Needs;
pub use pool::{Contents, Pool, Unfinished};
use shortcuts::Shortcuts;
pub use shortcuts::{learn_shortcut, take_shortcut};
pub use tap::{Tally, Tap};
pub use trace::Decoder;

/// One thread's taps.
struct Taps {
    /// Of the list that they follow.
    version: u64,
    taps: Vec<Tap>,
    /// Whether they need to hear every annotation.
    hear_all: bool,
    /// Kept for its memory.
    info: Vec<Entry>,
    shortcuts: Shortcuts,
}

/// The [`calicore_regions::Listener`].
pub fn hear(thread: &ThreadRegions, step: Step, entry: Entry, transition: Option<Transition>) {
    let Ok(mut guest) = thread.guest.try_borrow_mut() else { return };
    let (taps, transition) = match Taps::of(&mut guest) {
        Some(taps) if taps.are_current() && thread.is_alerted() == taps.hear_all => (taps, transition),
        // Following makes every transition a new one.
        _ => (Taps::renew(&mut guest, thread), None),
    };
    for tap in &mut taps.taps {
        if tap.is_active() {
            tap.hear(thread, step, entry, transition);
        }
    }
}

/// Makes a record with `info` in it, in one channel or in all, if they are active. False if there is none.
pub fn push(thread: &ThreadRegions, channel: Option<u64>, info: impl Iterator<Item = Entry>) -> bool {
    let push = |Taps { taps, info: kept, .. }: &mut Taps| {
        kept.clear();
        for entry in info {
            let _discreet = (kept.len() == kept.capacity()).then(Discreet::begin);
            kept.push(entry);
        }
        let is_chosen = |tap: &Tap| channel.is_none_or(|id| id == tap.id());
        taps.iter_mut()
            .filter(|tap| is_chosen(tap) && tap.is_active())
            .for_each(|tap| tap.push(thread, kept));
        taps.iter().any(is_chosen)
    };
    with_taps(thread, push) == Some(true)
}

/// Gives the channels that have asked for it what `call`, a value of `mpi.function`, has done.
pub fn hear_message(thread: &ThreadRegions, call: Entry, event: &Event) {
    with_taps(thread, |Taps { taps, .. }| {
        taps.iter_mut().filter(|tap| tap.is_active()).for_each(|tap| tap.hear_message(thread, call, event));
    });
}

/// Adds to the thread's row in each running channel that `wants` it. False if the thread is in the middle of a record.
#[inline(always)]
pub fn tally(thread: &ThreadRegions, wants: impl Fn(&Channel) -> bool, tally: Tally<'_>) -> bool {
    let Ok(mut guest) = thread.guest.try_borrow_mut() else { return false };
    let taps = match Taps::of(&mut guest) {
        Some(taps) if taps.are_current() => taps,
        _ => Taps::renew(&mut guest, thread),
    };
    for tap in &mut taps.taps {
        if tap.is_active() && wants(tap.plan()) {
            tap.tally(thread, tally);
        }
    }
    true
}

/// Makes a whole record with `info` in it, in each running channel that `wants` it. False as above.
pub fn push_wanted(thread: &ThreadRegions, wants: impl Fn(&Channel) -> bool, info: &[Entry]) -> bool {
    with_running(thread, wants, |tap| tap.push(thread, info))
}

/// Gives `each` the id of each running channel that `wants` it, and the thread's context there. False as above.
pub fn contexts(
    thread: &ThreadRegions,
    wants: impl Fn(&Channel) -> bool,
    mut each: impl FnMut(u64, &[Entry]),
) -> bool {
    with_running(thread, wants, |tap| each(tap.id(), tap.context(thread)))
}

/// Runs `work` on the thread's tap of each running channel that `wants` it. False as above.
#[inline]
pub fn with_running(
    thread: &ThreadRegions,
    wants: impl Fn(&Channel) -> bool,
    work: impl FnMut(&mut Tap),
) -> bool {
    let work = |Taps { taps, .. }: &mut Taps| {
        taps.iter_mut().filter(|tap| tap.is_active() && wants(tap.plan())).for_each(work)
    };
    with_taps(thread, work).is_some()
}

/// Makes a record that `channel` does not keep.
pub fn pull(thread: &ThreadRegions, channel: u64) -> Option<Vec<Entry>> {
    with_taps(thread, |Taps { taps, .. }| {
        Some(taps.iter_mut().find(|tap| tap.id() == channel)?.pull(thread))
    })?
}

/// Catches up with the channels now, so that counters start with them.
pub fn follow(thread: &ThreadRegions) {
    with_taps(thread, |_| ());
}

/// `None` if the taps are in use: a signal handler or a source annotates in the middle of a record.
#[inline]
fn with_taps<T>(thread: &ThreadRegions, work: impl FnOnce(&mut Taps) -> T) -> Option<T> {
    let mut guest = thread.guest.try_borrow_mut().ok()?;
    let taps = match Taps::of(&mut guest) {
        Some(taps) if taps.are_current() && thread.is_alerted() == taps.hear_all => taps,
        _ => Taps::renew(&mut guest, thread),
    };
    Some(keeping_errno(|| work(taps)))
}

impl Taps {
    #[inline(always)]
    fn of(guest: &mut Option<Box<dyn Any>>) -> Option<&mut Self> {
        debug_assert!(guest.as_ref().is_none_or(|guest| guest.is::<Self>()));
        // SAFETY: the guest is the listener's alone, and `renew` puts nothing else there. Asking would take a call.
        guest.as_deref_mut().map(|guest| unsafe { &mut *std::ptr::from_mut(guest).cast::<Self>() })
    }

    #[inline(always)]
    fn are_current(&self) -> bool {
        self.version == feed::VERSION.load(Relaxed)
    }

    /// The thread's taps, new if it has none, after they have caught up with the channels.
    #[cold]
    #[inline(never)]
    fn renew<'a>(guest: &'a mut Option<Box<dyn Any>>, thread: &ThreadRegions) -> &'a mut Self {
        let _discreet = Discreet::begin();
        let is_new = guest.is_none() && !thread.is_in_own_region();
        let taps = guest.get_or_insert_with(|| {
            Box::new(Self {
                version: u64::MAX,
                taps: Vec::new(),
                hear_all: true,
                info: Vec::new(),
                shortcuts: Shortcuts::default(),
            })
        });
        let taps: &mut Self = taps.downcast_mut().expect("the guest is the listener's alone");
        taps.follow(thread, is_new);
        taps
    }

    fn follow(&mut self, thread: &ThreadRegions, is_new: bool) {
        crate::survival::follow_on_thread();
        thread.note_change();
        // A change after `attend` alerts the thread again, and one before it shows in the version.
        loop {
            let Published { feeds, sources } = {
                let published = lock(&PUBLISHED);
                self.version = feed::VERSION.load(SeqCst);
                published.clone()
            };
            let mut earlier = std::mem::take(&mut self.taps);
            for feed in feeds {
                let known = earlier.iter().position(|tap| tap.id() == feed.spec.id);
                let mut tap =
                    known.map_or_else(|| Tap::new(thread, &feed), |index| earlier.swap_remove(index));
                tap.follow(feed, &sources, is_new);
                self.taps.push(tap);
            }
            let listening = self.taps.iter().filter(|tap| tap.is_active() && tap.listens());
            let meters: Option<Vec<_>> = listening.map(Tap::plain_meter).collect();
            self.hear_all = meters.is_none();
            thread.attend(meters.map_or(Attention::Full, Attention::Metered));
            if self.version == feed::VERSION.load(SeqCst) {
                return;
            }
        }
    }
}
