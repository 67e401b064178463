//! The kinds of threads, work and waiting, under Caliper's names, and what a task is doing.

use std::ffi::c_int;

/// An `ompt_thread_t`, as an index of [`NAMES`](Self::NAMES).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ThreadKind(pub u8);

impl ThreadKind {
    /// The values of `omp.thread.type`.
    pub const NAMES: [&str; 4] = ["unknown", "initial", "worker", "other"];
    /// A thread of the program's own.
    pub const INITIAL: Self = Self(1);
    /// One that the runtime has made for teams.
    pub const WORKER: Self = Self(2);

    pub(super) fn new(kind: c_int) -> Self {
        Self(if (1..=3).contains(&kind) { kind as u8 } else { 0 })
    }
}

/// A kind of work, as an index of [`NAMES`](Self::NAMES).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Work(pub u8);

impl Work {
    /// The values of `omp.work`. The last two are for a task's code outside worksharing constructs.
    #[rustfmt::skip]
    pub const NAMES: [&str; 11] = [
        "UNKNOWN", "loop", "sections", "single_executor", "single_other", "workshare", "distribute", "taskloop", "scope",
        "implicit_task", "task",
    ];
    const TASKLOOP: Self = Self(7);
    /// The body of a parallel region.
    pub const IMPLICIT_TASK: Self = Self(9);
    /// The body of an explicit task.
    pub const TASK: Self = Self(10);

    pub(super) fn new(kind: c_int) -> Self {
        Self(match kind {
            1..=8 => kind as u8,
            // OpenMP 5.2 tells loops apart by their schedules.
            10..=13 => 1,
            _ => 0,
        })
    }
}

/// An `ompt_sync_region_t`, as an index of [`NAMES`](Self::NAMES).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wait(pub u8);

impl Wait {
    /// The values of `omp.sync`.
    #[rustfmt::skip]
    pub const NAMES: [&str; 11] = [
        "UNKNOWN", "barrier", "barrier_implicit", "barrier_explicit", "barrier_implementation", "taskwait", "taskgroup",
        "reduction", "barrier_implicit_workshare", "barrier_implicit_parallel", "barrier_teams",
    ];

    pub(super) fn new(kind: c_int) -> Self {
        Self(if (1..=10).contains(&kind) { kind as u8 } else { 0 })
    }

    /// Whether a worker's wait ends its team. OpenMP 5.0 has one kind for all implicit barriers, and there a worker
    /// of LLVM's runtime has no code address for the last.
    pub(super) fn ends_team(self, has_address: bool) -> bool {
        matches!(self.0, 9 | 10) || (self.0 == 2 && !has_address)
    }

    /// Whether the whole team waits. No worksharing construct holds such a wait.
    pub fn is_barrier(self) -> bool {
        !matches!(self.0, 0 | 5..=7)
    }
}

/// What a task is doing. It fits the word that the runtime keeps for each task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Activity {
    /// What its own code counts as. `None` for the program's serial code.
    pub body: Option<Work>,
    /// The worksharing construct that it is in.
    pub construct: Option<Work>,
    /// A taskloop, which alone may stand inside another construct.
    pub taskloop: Option<Work>,
    /// What it waits for.
    pub wait: Option<Wait>,
}

impl Activity {
    /// At the start of a task.
    pub fn of(body: Work) -> Self {
        Self { body: Some(body), ..Self::default() }
    }

    /// Its innermost work, unless it waits.
    pub fn work(self) -> Option<Work> {
        self.taskloop.or(self.construct).or(self.body).filter(|_| self.wait.is_none())
    }

    /// Where it keeps a construct of this kind.
    pub fn place_of(&mut self, work: Work) -> &mut Option<Work> {
        if work == Work::TASKLOOP { &mut self.taskloop } else { &mut self.construct }
    }

    /// Never 0.
    pub fn to_word(self) -> u64 {
        let [body, construct, taskloop] =
            [self.body, self.construct, self.taskloop].map(|it| it.map(|it| it.0));
        let kinds = [body, construct, taskloop, self.wait.map(|wait| wait.0)];
        1 << 32 | u64::from(u32::from_le_bytes(kinds.map(|kind| kind.map_or(0, |kind| kind + 1))))
    }

    /// `None` for a word that [`to_word`](Self::to_word) has not made.
    pub fn from_word(word: u64) -> Option<Self> {
        let [body, construct, taskloop, wait] = (word as u32).to_le_bytes().map(|kind| kind.checked_sub(1));
        let [body, construct, taskloop] = [body, construct, taskloop].map(|kind| kind.map(Work));
        (word >> 32 == 1).then_some(Self { body, construct, taskloop, wait: wait.map(Wait) })
    }
}

#[test]
fn an_activity_comes_back_from_its_word() {
    let busy = Activity { construct: Some(Work(0)), wait: Some(Wait(10)), ..Activity::of(Work::TASK) };
    for activity in [Activity::default(), busy] {
        assert_eq!(Activity::from_word(activity.to_word()), Some(activity));
    }
    assert_eq!(Activity::from_word(0), None);
}

#[test]
fn the_kinds_of_newer_runtimes_have_names() {
    let name = |kind| Work::NAMES[usize::from(Work::new(kind).0)];
    assert_eq!(
        [1, 10, 13, 8, 9, 14, -1].map(name),
        ["loop", "loop", "loop", "scope", "UNKNOWN", "UNKNOWN", "UNKNOWN"]
    );
    assert_eq!([2, 8, 9].map(|kind| Wait::new(kind).ends_team(true)), [false, false, true]);
}
