//! Which checkpoints this process has on disk, and when the next are due.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use calicore_configs::Output;
use calicore_os::{now_ns, random_name};

use super::crew::Crew;
use crate::file_names::planned_folder;
use crate::live::Live;

/// A forked child makes its own, since a thread of its parent may have held the lock. None is ever freed.
static CURRENT: AtomicPtr<(u32, Mutex<State>)> = AtomicPtr::new(std::ptr::null_mut());

#[derive(Default)]
pub struct State {
    /// Tells this process's files from those of any other.
    pub token: String,
    pub channels: BTreeMap<u64, Watched>,
    /// The files of channels that have ended.
    ended: Vec<PathBuf>,
    /// The file that the scribe is writing, and for which channel.
    pub draft: Option<(u64, PathBuf)>,
    /// Whether the process is dying, so that the scribe's work is out of date.
    pub is_sealed: bool,
    pub has_unwritten: bool,
    pub crew: Option<Arc<Crew>>,
    pub has_had_crew: bool,
    changes: u64,
}

/// A channel that has started, and has a report.
pub struct Watched {
    /// Where its checkpoints may go, the best first.
    pub folders: Vec<PathBuf>,
    interval_ns: u64,
    due_ns: u64,
    /// By report.
    pub files: BTreeMap<usize, PathBuf>,
    /// Our further names for its traces' temporary files.
    pub links: Vec<PathBuf>,
}

fn current() -> Option<&'static Mutex<State>> {
    // SAFETY: the pointer is null or was leaked.
    let (process, state) = unsafe { CURRENT.load(Ordering::Acquire).as_ref() }?;
    (*process == std::process::id()).then_some(state)
}

pub fn exists() -> bool {
    current().is_some()
}

/// The first call is made under the process's lock.
pub fn state() -> &'static Mutex<State> {
    current().unwrap_or_else(|| {
        let new = &*Box::leak(Box::new((
            std::process::id(),
            Mutex::new(State { token: random_name(), ..State::default() }),
        )));
        CURRENT.store(std::ptr::from_ref(new).cast_mut(), Ordering::Release);
        &new.1
    })
}

impl State {
    pub fn follow(&mut self, started: &[&Live]) {
        self.changes += 1;
        let ended = self.channels.keys().copied().filter(|&id| started.iter().all(|live| live.id() != id));
        for id in ended.collect::<Vec<_>>() {
            self.drop_draft(|channel| channel == id);
            self.ended
                .extend(self.channels.remove(&id).into_iter().flat_map(|mut watched| watched.take_paths()));
        }
        let known = self.channels.len();
        started
            .iter()
            .for_each(|live| _ = self.channels.entry(live.id()).or_insert_with(|| Watched::new(live)));
        self.crew.iter().filter(|_| self.channels.len() > known).for_each(|crew| crew.wake_scribe());
    }

    /// For a forked child: whether it has done nothing with its channels yet.
    pub fn is_new_child(&self) -> bool {
        self.changes <= 1
    }

    /// Removes the files of the channels that have ended. If a report is unwritten they stay, and this gives one.
    pub fn conclude(&mut self) -> Option<PathBuf> {
        let ended = std::mem::take(&mut self.ended);
        if self.has_unwritten {
            self.has_unwritten = !self.channels.is_empty();
            return ended.into_iter().next();
        }
        remove(ended);
        None
    }

    pub fn drop_draft(&mut self, is_chosen: impl Fn(u64) -> bool) {
        remove(self.draft.take_if(|(channel, _)| is_chosen(*channel)).map(|(_, path)| path));
    }

    pub fn due(&self) -> Vec<u64> {
        let now = now_ns();
        self.channels
            .iter()
            .filter(|(_, watched)| watched.due_ns <= now && !self.is_sealed)
            .map(|(&id, _)| id)
            .collect()
    }

    /// Those that have checkpoints at all.
    pub fn periodic(&self) -> Vec<u64> {
        self.channels
            .iter()
            .filter(|(_, watched)| watched.interval_ns != u64::MAX)
            .map(|(&id, _)| id)
            .collect()
    }

    pub fn until_due(&self) -> Duration {
        let next = self.channels.values().map(|watched| watched.due_ns).min().filter(|_| !self.is_sealed);
        Duration::from_nanos(next.unwrap_or(u64::MAX).saturating_sub(now_ns())).min(Duration::from_secs(3600))
    }

    /// After their checkpoint. The scribe rests at least as long as it has worked, however short the interval.
    pub fn postpone(&mut self, channels: &[u64]) {
        let now = now_ns();
        for (_, watched) in self.channels.iter_mut().filter(|(id, _)| channels.contains(id)) {
            let late_ns = now.saturating_sub(watched.due_ns);
            let rested_ns = now + late_ns.min(60_000_000_000);
            watched.due_ns = watched.due_ns.saturating_add(watched.interval_ns).max(rested_ns);
        }
    }
}

impl Watched {
    fn new(live: &Live) -> Self {
        let beside = live.plan().reports.iter().filter_map(|report| planned_folder(&report.output));
        let here = planned_folder(&Output::Unique { folder: PathBuf::new() });
        let mut folders: Vec<_> = beside.take(1).chain(here).collect();
        folders.dedup();
        folders.extend(std::path::absolute(std::env::temp_dir()));
        let seconds = live.plan().checkpoint_seconds;
        let interval_ns = if seconds > 0.0 { (seconds * 1e9) as u64 } else { u64::MAX };
        let due_ns = now_ns().saturating_add(interval_ns);
        Self { folders, interval_ns, due_ns, files: BTreeMap::new(), links: Vec::new() }
    }

    /// Checkpoints first.
    pub fn take_paths(&mut self) -> Vec<PathBuf> {
        std::mem::take(&mut self.files).into_values().chain(std::mem::take(&mut self.links)).collect()
    }
}

pub fn remove(paths: impl IntoIterator<Item = PathBuf>) {
    paths.into_iter().for_each(|path| _ = fs::remove_file(path));
}
