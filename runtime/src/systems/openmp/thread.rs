//! Follows one thread through its teams, tasks and constructs. Each change ends with a record of the state before it.

use std::cell::{Cell, RefCell};
use std::sync::atomic::Ordering::{Relaxed, Release};

use calicore_adapters::openmp::{Activity, Data, Event, ThreadKind, Wait, Work, processor};
use calicore_os::Discreet;
use calicore_regions::{Entry, Node, Region, Step, ThreadRegions, clock, with_new_thread, with_thread};

use super::IS_MEASURED;
use super::records::{self, Construct};
use super::teams::{Depot, Heirloom, Loan, Seat, Team};

static THREADS: Depot<Thread> = Depot::new();

thread_local! {
    static CURRENT: Cell<Option<&'static Loan<Thread>>> = const { Cell::new(None) };
}

/// What a record says of its thread.
#[derive(Clone, Copy, Default)]
pub struct State {
    pub activity: Activity,
    /// Its number, and the size of its team.
    pub place: Option<(u32, u32)>,
    /// The threads that it has asked for, if it has formed its innermost team.
    pub parallel: Option<u32>,
}

/// A team that the thread has formed.
#[derive(Clone, Copy)]
struct Level {
    outer: State,
    /// `None` if it has asked for no workers.
    team: Option<&'static Team>,
    /// From the start of its own part to the end of that.
    size: Option<u32>,
}

#[derive(Default)]
pub struct Thread {
    pub kind: Cell<Option<ThreadKind>>,
    pub state: Cell<State>,
    pub seat: Seat,
    /// While it is a worker in a team, its own stack of regions as it joined.
    pub base: Cell<Option<Region>>,
    /// What that team has inherited.
    pub inherited: RefCell<Vec<Heirloom>>,
    levels: RefCell<Vec<Level>>,
    /// For the levels that have workers, outermost first, and how many of them are in use.
    teams: RefCell<Vec<&'static Team>>,
    open_teams: Cell<usize>,
    /// These are kept for their memory.
    pub record: RefCell<Vec<Entry>>,
    bequest: RefCell<Vec<Heirloom>>,
}

/// The calling thread's, if the runtime has told of it.
#[inline]
pub fn current() -> Option<&'static Thread> {
    CURRENT.get().map(|loan| &loan.value)
}

/// Adds to a list without a signal handler's coming between, if that allocates.
#[inline]
pub fn push<T>(list: &mut Vec<T>, item: T) {
    let _discreet = (list.len() == list.capacity()).then(Discreet::begin);
    list.push(item);
}

pub fn hear(event: Event<'_>) {
    let thread = match (current(), event) {
        (Some(thread), _) => thread,
        (None, Event::ThreadEnd | Event::Leave | Event::WaitEnd(_)) => return,
        (None, _) => {
            let loan = THREADS.take();
            loan.value.seat.take(processor());
            CURRENT.set(Some(loan));
            &loan.value
        }
    };
    match event {
        Event::ThreadBegin(kind) => {
            thread.kind.set(Some(kind));
            thread.change(|_| ());
        }
        Event::ThreadEnd => thread.end(),
        Event::ParallelBegin(word, requested) => thread.form(word, requested),
        Event::ParallelEnd => thread.dissolve(),
        // SAFETY: only `form` writes a team's word.
        Event::Join { team, size, index } => thread.join(unsafe { Team::from_word(team) }, size, index),
        Event::Leave => thread.leave(),
        Event::WorkBegin(work) => thread.begin_work(work),
        Event::WorkEnd(work) => thread.end_work(work),
        Event::WaitBegin(wait, is_last) => thread.begin_wait(wait, is_last),
        Event::WaitEnd(is_last) => thread.end_wait(is_last),
        Event::Switch { suspended, next } => thread.switch(suspended, next),
    }
}

/// Runs `work` if a channel asks for the constructs. Unlike an annotation, this leaves the variables open.
#[inline]
fn measured(work: impl FnOnce(&ThreadRegions)) {
    if IS_MEASURED.load(Relaxed) {
        with_new_thread(|| (), work);
    }
}

impl Thread {
    #[inline]
    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state.get();
        change(&mut state);
        self.state.set(state);
        with_thread(ThreadRegions::note_change);
    }

    #[inline]
    fn record(&self, event: Option<(Step, Construct)>) {
        measured(|regions| records::push(self, regions, event));
    }

    /// Whether its innermost team is another thread's.
    fn is_worker(&self) -> bool {
        self.base.get().is_some() && self.levels.borrow().is_empty()
    }

    fn end(&self) {
        self.levels.borrow_mut().clear();
        self.open_teams.set(0);
        self.base.set(None);
        self.kind.set(None);
        self.change(|state| *state = State::default());
        CURRENT.take().into_iter().for_each(Loan::give_back);
    }

    fn form(&self, word: &Data, requested: u32) {
        self.record(Some((Step::Begin, Construct::Parallel(requested))));
        let team = (requested != 1).then(|| {
            let (mut teams, mut bequest) = (self.teams.borrow_mut(), self.bequest.borrow_mut());
            let depth = self.open_teams.replace(self.open_teams.get() + 1);
            if teams.len() == depth {
                let _discreet = Discreet::begin();
                teams.push(Box::leak(Box::default()));
            }
            bequest.clear();
            measured(|regions| records::bequeath(regions, &mut bequest));
            teams[depth].open(requested, &bequest);
            teams[depth]
        });
        word.store(team.map_or(0, Team::word), Release);
        push(&mut self.levels.borrow_mut(), Level { outer: self.state.get(), team, size: None });
        // Until its own part starts, the time is the runtime's: neither work nor waiting.
        self.change(|state| (state.activity, state.parallel) = (Activity::default(), Some(requested)));
    }

    fn dissolve(&self) {
        let Some(level) = self.levels.borrow_mut().pop() else { return };
        self.record(self.state.get().parallel.map(|requested| (Step::End, Construct::Parallel(requested))));
        self.open_teams.set(self.open_teams.get() - usize::from(level.team.is_some()));
        self.change(|state| *state = level.outer);
    }

    fn join(&'static self, team: Option<&'static Team>, size: u32, index: u32) {
        let activity = Activity::of(Work::IMPLICIT_TASK);
        let is_own = self.levels.borrow_mut().last_mut().map(|level| level.size = Some(size)).is_some();
        if is_own {
            self.record(None);
            // Alone in an inner team, it keeps its number: else all threads would be thread 0.
            let place = self.state.get().place.filter(|_| size == 1).or(Some((index, size)));
            self.change(|state| (state.activity, state.place) = (activity, place));
        } else if let Some(team) = team {
            team.join(index, &self.seat);
            if let Ok(mut inherited) = self.inherited.try_borrow_mut() {
                inherited.clear();
                team.context().for_each(|heirloom| push(&mut inherited, heirloom));
            }
            self.base.set(with_thread(|regions| regions.stacks()[0]).or(Some(Node::root())));
            self.change(|state| *state = State { activity, place: Some((index, size)), parallel: None });
            measured(records::pass_time);
        }
    }

    fn leave(&self) {
        let own = self.levels.borrow_mut().last_mut().map(|level| (level.team, level.size.take()));
        match own {
            Some((team, Some(size))) => {
                self.end_open_construct();
                match team.filter(|_| size > 1) {
                    Some(team) => measured(|regions| records::push_waiters(self, regions, team, size)),
                    None => self.record(None),
                }
                self.change(|state| state.activity = Activity::default());
            }
            Some((_, None)) => {}
            None => {
                self.base.set(None);
                self.change(|state| *state = State::default());
            }
        }
    }

    fn begin_work(&self, work: Work) {
        self.end_work(work);
        self.record(Some((Step::Begin, Construct::Work(work))));
        self.change(|state| *state.activity.place_of(work) = Some(work));
    }

    /// Ends the construct that stands where one of this kind would.
    fn end_work(&self, work: Work) {
        if let Some(open) = *self.state.get().activity.place_of(work) {
            self.record(Some((Step::End, Construct::Work(open))));
            self.change(|state| *state.activity.place_of(work) = None);
        }
    }

    /// For those whose end the runtime does not tell.
    fn end_open_construct(&self) {
        self.state.get().activity.construct.into_iter().for_each(|open| self.end_work(open));
    }

    fn begin_wait(&self, wait: Wait, is_last: bool) {
        if wait.is_barrier() {
            self.end_open_construct();
        }
        // The end of the last barrier will stand among another thread's records, so its begin goes there too.
        let is_left = is_last && self.is_worker();
        self.record((!is_left).then_some((Step::Begin, Construct::Wait(wait))));
        self.change(|state| state.activity.wait = Some(wait));
        if let Some(now) = self.show_wait() {
            self.seat.arrive(is_left.then_some(now));
        }
    }

    /// If it is a worker in a barrier, shows that it waits from now on, and gives the time.
    fn show_wait(&self) -> Option<u64> {
        let wait = self.state.get().activity.wait.filter(|wait| wait.is_barrier() && self.is_worker())?;
        // The clock is chosen with the first channel. Before that, 1 is as good as any time.
        let now = if IS_MEASURED.load(Relaxed) { clock::ticks() } else { 1 };
        self.seat.wait(wait, now);
        Some(now)
    }

    fn end_wait(&self, is_last: bool) {
        let Some(wait) = self.state.get().activity.wait else { return };
        if !(is_last && self.is_worker()) {
            self.record(Some((Step::End, Construct::Wait(wait))));
        }
        self.change(|state| match is_last {
            true => state.activity = Activity::default(),
            false => state.activity.wait = None,
        });
    }

    fn switch(&self, suspended: Option<&Data>, next: &Data) {
        let before = self.state.get().activity;
        let after = match (Activity::from_word(next.load(Relaxed)), suspended) {
            (Some(resumed), _) => resumed,
            (None, Some(_)) => Activity::of(Work::TASK),
            // A cancelled task ends without a start, and `next` has been running all along.
            (None, None) => return,
        };
        suspended.into_iter().for_each(|task| task.store(before.to_word(), Relaxed));
        next.store(0, Relaxed);
        if after != before {
            self.record(None);
            self.change(|state| state.activity = after);
            self.show_wait();
        }
    }
}
