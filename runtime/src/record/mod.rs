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
mod spill;
mod sums;
mod tallies;
mod tap;
mod trace;
mod trigger;
mod validator;

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use calicore_adapters::mpi::calls::Event;
use calicore_configs::Channel;
use calicore_regions::{Attention, Discreet, Entry, Step, ThreadRegions, keeping_errno, lock};

pub use feed::{Feed, PUBLISHED, Published, Spec, publish};
pub use known::{CONTEXT, Known, METRIC, VALUE, known};
pub use messages::rank;
pub use needs::Needs;
pub use pool::{Contents, Pool, Unfinished};
pub use sums::Sums;
pub use tallies::Tally;
pub use tap::Tap;

/// One thread's taps.
struct Taps {
    /// Of the list that they follow.
    version: u64,
    taps: Vec<Tap>,
    /// Whether they need to hear every annotation.
    hear_all: bool,
    /// Kept for its memory.
    info: Vec<Entry>,
}

/// The [`calicore_regions::Listener`].
pub fn hear(thread: &ThreadRegions, step: Step, entry: Entry) {
    with_taps(thread, |Taps { taps, .. }| {
        taps.iter_mut().filter(|tap| tap.is_active()).for_each(|tap| tap.hear(thread, step, entry));
    });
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
#[inline]
pub fn tally(thread: &ThreadRegions, wants: impl Fn(&Channel) -> bool, tally: Tally<'_>) -> bool {
    with_running(thread, wants, |tap| tap.tally(thread, tally))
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
    keeping_errno(|| {
        let is_new = guest.is_none() && !thread.is_in_own_region();
        let taps = guest.get_or_insert_with(|| {
            let _discreet = Discreet::begin();
            Box::new(Taps { version: u64::MAX, taps: Vec::new(), hear_all: true, info: Vec::new() })
        });
        let taps = taps.downcast_mut::<Taps>()?;
        if taps.version != feed::VERSION.load(Relaxed) || thread.is_alerted() != taps.hear_all {
            taps.follow(thread, is_new);
        }
        Some(work(taps))
    })
}

impl Taps {
    #[cold]
    fn follow(&mut self, thread: &ThreadRegions, is_new: bool) {
        let _discreet = Discreet::begin();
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
