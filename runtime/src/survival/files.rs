//! Checkpoints: a saved profile for each report, under a name that nobody can foresee, replaced by a rename.

use std::fs::{self, File};
use std::io;
use std::os::fd::IntoRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, UNIX_EPOCH};

use calicore_os::{Draft, lock};
use calicore_profile::{Context, Profile, Value};

use super::state::{remove, state};
use super::trace;
use crate::destination::resolve;
use crate::dump::Dump;
use crate::flush::Place;
use crate::live::Caller;
use crate::process::PROCESS;
use crate::streams::Descriptor;
use crate::{launch, saved, summary};

/// How the name of each starts.
pub const NAME_START: &str = "calicore-checkpoint.";
/// The global that says why a profile stops where it does.
pub const END: &str = "calicore.end";
/// Its value in a checkpoint of a program that ran on.
pub const CHECKPOINT: &str = "checkpoint";

/// One channel at one moment, as if the program had ended then.
pub struct Glimpse {
    pub dump: Dump,
    pub companion: Option<Dump>,
    /// Since 1970.
    pub start_time: Duration,
}

/// One report of one channel, at one moment.
pub struct Snapshot {
    channel: u64,
    report: usize,
    /// The part of its name that tells the process.
    process: String,
    pub profile: Result<Profile, String>,
    /// The trace's temporary file, which holds its earlier records.
    spill: Option<PathBuf>,
}

/// What a checkpoint says of itself.
#[derive(Clone, Debug, PartialEq)]
pub struct Label {
    /// The same for all ranks of a job, and for no other process.
    pub job: String,
    /// The same for all files of a process.
    pub process: String,
    /// The program's name.
    pub program: String,
    /// The process's id.
    pub pid: u64,
    /// Its rank and the number of ranks, if it is one of several.
    pub rank: Option<(u64, u64)>,
    /// How long the channel had run.
    pub seconds: f64,
    /// The value of [`END`].
    pub end: String,
}

impl Label {
    fn own(place: Place, end: &str) -> Self {
        let (process, rank) = (lock(state()).token.clone(), rank(place));
        Self {
            job: rank.map_or_else(|| process.clone(), |_| job().to_owned()),
            process,
            program: summary::program(),
            pid: std::process::id().into(),
            rank,
            seconds: 0.0,
            end: end.to_owned(),
        }
    }

    /// `None` for any other profile.
    pub fn of(profile: &Context) -> Option<Self> {
        let global = |name: &str| profile.global(&format!("calicore.checkpoint.{name}"));
        let number = |name| u64::try_from(global(name)?.as_integer()?).ok();
        let text = |value: Option<&Value>| Some(calicore_text::printable(&value?.to_string()).into_owned());
        Some(Self {
            job: text(global("job"))?,
            process: text(global("process"))?,
            program: text(global("program"))?,
            pid: number("pid")?,
            rank: number("rank").zip(number("ranks")),
            seconds: global("seconds")?.as_f64()?,
            end: text(profile.global(END))?,
        })
    }

    fn store(&self, context: &mut Context) {
        let texts = [("job", &self.job), ("process", &self.process), ("program", &self.program)];
        let ranks =
            self.rank.into_iter().flat_map(|(rank, ranks)| [("rank", rank.into()), ("ranks", ranks.into())]);
        let numbers = [("pid", self.pid.into()), ("seconds", Value::Double(self.seconds))];
        for (name, value) in
            texts.map(|(name, text)| (name, text.as_str().into())).into_iter().chain(numbers).chain(ranks)
        {
            context.set_named_global(&format!("calicore.checkpoint.{name}"), value);
        }
    }
}

/// What the launcher calls this job. The first call is made on a thread of the program, while the launcher lives.
pub fn job() -> &'static str {
    static JOB: OnceLock<String> = OnceLock::new();
    JOB.get_or_init(|| launch::job().unwrap_or_else(|| "ranks".to_owned()))
}

/// This process's rank and the number of ranks, if it is one of several.
pub fn rank(place: Place) -> Option<(u64, u64)> {
    launch::rank().zip(launch::size()).filter(|_| place.is_one_of_many_ranks())
}

/// On the watcher: the reports of those of `channels` that have news, or of all.
pub fn snapshots(channels: Option<&[u64]>, end: &str) -> Vec<Snapshot> {
    let caller = Caller::outside();
    let (glimpses, place) = lock(&PROCESS).channels.peek(channels, &caller);
    snapshots_of(glimpses, place, end)
}

pub fn snapshots_of(glimpses: Vec<Glimpse>, place: Place, end: &str) -> Vec<Snapshot> {
    let (mut snapshots, label) = (Vec::new(), Label::own(place, end));
    let who = label.rank.map_or(label.pid.to_string(), |(rank, _)| format!("{}.{rank}", label.job));
    for Glimpse { mut dump, companion, start_time } in glimpses {
        let seconds = UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(start_time).as_secs_f64();
        Label { seconds, ..label.clone() }.store(&mut dump.context);
        dump.context.set_named_global(END, end.into());
        let spill = trace::refer_to_spill(&mut dump);
        snapshots.extend(dump.spec.plan.reports.iter().enumerate().map(|(index, report)| Snapshot {
            channel: dump.spec.id,
            report: index,
            process: format!("{who}.{}", label.process),
            profile: saved::profile(&dump, companion.as_ref(), report, place),
            spill: spill.clone(),
        }));
    }
    snapshots
}

#[derive(Default)]
pub struct Stored {
    pub paths: Vec<PathBuf>,
    /// Each with its cause and a remedy.
    pub problems: Vec<String>,
}

/// Replaces the checkpoints of `channels`. After the one that `is_last`, no other takes their place.
pub fn store(channels: &[u64], snapshots: &[Snapshot], is_last: bool) -> Stored {
    let mut stored = Stored::default();
    for &channel in channels {
        let own: Vec<_> = snapshots.iter().filter(|snapshot| snapshot.channel == channel).collect();
        let mut state = lock(state());
        let may_write = is_last || !state.is_sealed;
        let Some(watched) = state.channels.get_mut(&channel).filter(|_| may_write) else { continue };
        if own.is_empty() {
            // A flush has shown it all.
            remove(watched.take_paths());
        }
        let folders = watched.folders.clone();
        drop(state);
        own.into_iter().for_each(|snapshot| snapshot.store(&folders, is_last, &mut stored));
    }
    stored
}

impl Snapshot {
    fn store(&self, folders: &[PathBuf], is_last: bool, stored: &mut Stored) {
        let profile = match &self.profile {
            Ok(profile) => profile,
            Err(error) => return stored.problems.push(format!("no checkpoint can be made: {error}")),
        };
        let mut failure = None;
        for folder in folders {
            match self.write(profile, folder, is_last) {
                Ok(path) => {
                    let moved = |failure| {
                        format!(
                            "{failure}; they go to {}\nhelp: give an output with room, that you may write",
                            folder.display()
                        )
                    };
                    stored.problems.extend(failure.map(moved));
                    return stored.paths.extend(path);
                }
                Err(error) => {
                    _ = failure
                        .get_or_insert(format!("cannot write checkpoints in {}: {error}", folder.display()))
                }
            }
        }
        let lost = |failure| {
            format!(
                "{failure}; if the job is killed, its profile is lost or older\nhelp: give an output with room, that you may write"
            )
        };
        stored.problems.extend(failure.map(lost));
    }

    /// `None` if it is no longer wanted.
    fn write(&self, profile: &Profile, folder: &Path, is_last: bool) -> io::Result<Option<PathBuf>> {
        resolve(&folder.join(NAME_START))?;
        fs::create_dir_all(folder)?;
        let mode = if fs::metadata(folder)?.mode() & 0o002 == 0 { 0o666 } else { 0o600 };
        let path = folder.join(format!("{NAME_START}{}.{}-{}.cali", self.process, self.channel, self.report));
        let draft = Draft::name_beside(&path);
        // Whoever ends the channel finds the draft, so that none outlives a clean end.
        let file = {
            let mut state = lock(state());
            if !state.channels.contains_key(&self.channel) || (state.is_sealed && !is_last) {
                return Ok(None);
            }
            state.drop_draft(|_| true);
            let file = File::options().write(true).create_new(true).mode(mode).open(&draft)?;
            state.draft = Some((self.channel, draft.clone()));
            file
        };
        // A launcher kills within a second, so the last one does not wait for the disk.
        let written = profile
            .write_cali(&mut Descriptor(&file))
            .and_then(|()| if is_last { close(file) } else { file.sync_data() });
        let mut state = lock(state());
        if state.draft.take_if(|(_, known)| *known == draft).is_none() {
            return Ok(None);
        }
        written.and_then(|()| fs::rename(&draft, &path)).inspect_err(|_| remove([draft]))?;
        if let Some(watched) = state.channels.get_mut(&self.channel) {
            remove(watched.files.insert(self.report, path.clone()).filter(|earlier| *earlier != path));
            // The channel removes its own name for that file before the report is written.
            let link = self.spill.as_deref().map(trace::kept_name);
            remove(watched.links.extract_if(.., |earlier| Some(&*earlier) != link.as_ref()));
            watched.links.extend(
                link.filter(|link| self.spill.iter().any(|spill| fs::hard_link(spill, link).is_ok())),
            );
        }
        Ok(Some(path))
    }
}

/// Network file systems report a full disk here.
fn close(file: File) -> io::Result<()> {
    // SAFETY: the descriptor is ours, and ends here.
    if unsafe { libc::close(file.into_raw_fd()) } == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
