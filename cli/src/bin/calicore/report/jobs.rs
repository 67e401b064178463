//! Sorts profiles into jobs, so that no two are added up unasked, and nothing counts twice.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use calicore::Input;
use calicore_profile::{Profile, Value};
use calicore_runtime::survival::{Label, SPILL_START, restore_trace};
use calicore_text::printable;
use calicore_viewer::saved::is_saved;

use crate::warn;

/// One profile, and where it came from.
pub struct Source {
    pub input: Input,
    pub profile: Profile,
}

/// The files of one job, or all that are whole reports.
pub struct Job {
    pub sources: Vec<Source>,
}

impl Source {
    fn folder(&self) -> &Path {
        match &self.input {
            Input::File(path) => path.parent().unwrap_or(path),
            Input::Stdin => Path::new("."),
        }
    }

    fn text(&self, global: &str) -> Option<String> {
        self.profile.global(global).map(Value::to_string)
    }

    fn number(&self, global: &str) -> Option<u64> {
        self.profile.global(global)?.as_integer()?.try_into().ok()
    }

    /// `None` for a whole report.
    fn job(&self) -> Option<String> {
        // Ranks that save their parts at a clean end have a folder for each job.
        let of_folder = || {
            let name =
                self.folder().file_name().and_then(|name| name.to_str()?.strip_prefix("calicore-ranks-"));
            name.map_or_else(|| self.folder().to_string_lossy().into_owned(), str::to_owned)
        };
        is_saved(&self.profile).then(|| Label::of(&self.profile).map_or_else(of_folder, |label| label.job))
    }

    /// The same for all files of one channel of one process.
    fn run(&self) -> Option<[String; 3]> {
        Some([self.text("starttime.sec")?, self.text("starttime.nsec")?, self.text("cali.channel")?])
    }

    /// The same for the files that give one report together.
    pub fn report(&self) -> [Option<String>; 2] {
        [self.text("cali.channel"), self.text("calicore.view")]
    }

    fn modified(&self) -> Option<SystemTime> {
        let Input::File(path) = &self.input else { return None };
        path.metadata().and_then(|file| file.modified()).ok()
    }
}

/// Completes traces, and leaves out what another file has too. `paths` are those that the user gave.
pub fn sort(mut sources: Vec<Source>, paths: &[PathBuf], problems: &mut Vec<String>) -> Vec<Job> {
    let (mut spills, known_problems) = (Vec::new(), problems.len());
    drop_overlaps(&mut sources);
    for source in &mut sources {
        let folder = source.folder().to_owned();
        match restore_trace(&mut source.profile, &folder) {
            Ok(spill) => spills.extend(spill),
            Err(problem) => problems.push(problem),
        }
    }
    if problems.len() == known_problems {
        warn_of_stray_traces(paths, &spills);
    }
    let mut jobs = BTreeMap::<_, Vec<Source>>::new();
    for source in sources {
        jobs.entry(source.job()).or_default().push(source);
    }
    let mut jobs: Vec<_> = jobs.into_values().map(|sources| Job { sources }).collect();
    jobs.sort_by_key(|job| {
        (job.is_saved(), job.sources[0].number("starttime.sec"), job.sources[0].number("starttime.nsec"))
    });
    jobs
}

/// Of a checkpoint and another file of the same run, only the later one stays.
fn drop_overlaps(sources: &mut Vec<Source>) {
    let (mut runs, mut dropped) = (HashMap::<_, Vec<usize>>::new(), BTreeSet::new());
    for (index, source) in sources.iter().enumerate() {
        source.run().into_iter().for_each(|run| runs.entry(run).or_default().push(index));
    }
    for (&a, &b) in
        runs.values().flat_map(|run| run.iter().flat_map(move |a| run.iter().map(move |b| (a, b))))
    {
        let [early, late] = [&sources[a], &sources[b]];
        let is_covered = match [early, late]
            .map(|source| Label::of(&source.profile).filter(|_| is_saved(&source.profile)))
        {
            [None, None] => false,
            [Some(first), Some(second)] => {
                first.process == second.process
                    && early.report() == late.report()
                    && (first.seconds, a) < (second.seconds, b)
            }
            [first, _] => (early.modified(), first.is_none()) < (late.modified(), first.is_some()),
        };
        if is_covered && dropped.insert(a) {
            warn(&format!(
                "{} is left out, as {} is a later profile of the same run",
                early.input, late.input
            ));
        }
    }
    let mut indices = 0..;
    sources.retain(|_| indices.next().is_some_and(|index| !dropped.contains(&index)));
}

/// Without a checkpoint, nothing says what the numbers in a trace's temporary file stand for.
pub fn warn_of_stray_traces(paths: &[PathBuf], used: &[PathBuf]) {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    let used: Vec<_> = used.iter().map(|path| identity(path)).collect();
    for entry in paths.iter().filter_map(|path| fs::read_dir(path).ok()).flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(SPILL_START.as_bytes())
            && !used.contains(&identity(&entry.path()))
        {
            warn(&format!(
                "{} is part of a trace that cannot be read without a checkpoint of its job\n\
                 help: delete it if that job has ended, and give the next a shorter checkpoint=SECONDS",
                printable(&entry.path().to_string_lossy())
            ));
        }
    }
}

impl Job {
    pub fn is_saved(&self) -> bool {
        is_saved(&self.sources[0].profile)
    }

    /// Which job this is, and how far its profile reaches.
    pub fn title(&self) -> String {
        let labels: Vec<_> = self.sources.iter().filter_map(|source| Label::of(&source.profile)).collect();
        let Some(first) = labels.first().filter(|_| self.is_saved()) else {
            return match self.is_saved() {
                true => format!("the ranks in {}", printable(&self.sources[0].folder().to_string_lossy())),
                false => "the finished profiles".to_owned(),
            };
        };
        // The part of a rank that has exited has no label.
        let has_exited = labels.len() < self.sources.len();
        let who = match first.rank {
            Some((rank, _)) if !has_exited && labels.iter().all(|label| label.rank == first.rank) => {
                format!("job {}, rank {rank}", first.job)
            }
            Some(_) => format!("job {}", first.job),
            None => format!("pid {}", first.pid),
        };
        let ends = labels.iter().map(|label| label.end.as_str());
        let ends: BTreeSet<_> = ends.chain(has_exited.then_some("its exit")).collect();
        let end = |end| match end {
            "checkpoint" => "its last checkpoint",
            "running" => "now",
            cause => cause,
        };
        let seconds = labels.iter().map(|label| label.seconds).fold(0.0, f64::max);
        let ends = ends.into_iter().map(end).collect::<Vec<_>>().join(" or ");
        format!("{} ({who}) up to {ends}, after {seconds:.1} s", first.program)
    }

    /// The files of each of its reports.
    pub fn into_reports(self) -> Vec<Vec<Source>> {
        let mut reports: Vec<Vec<Source>> = Vec::new();
        for source in self.sources {
            match reports.iter_mut().find(|report| report[0].report() == source.report()) {
                Some(report) => report.push(source),
                None => reports.push(vec![source]),
            }
        }
        reports
    }

    /// Says which ranks have no file, or several.
    pub fn check_ranks(&self) {
        let (mut files, mut size) = (BTreeMap::<_, u64>::new(), 0);
        let is_live =
            |source: &Source| Label::of(&source.profile).is_some_and(|label| label.end == "running");
        for source in self.sources.iter().filter(|source| is_saved(&source.profile) && !is_live(source)) {
            let Some((rank, ranks)) = source.number("calicore.rank").zip(source.number("mpi.world.size"))
            else {
                continue;
            };
            *files.entry((rank, source.report())).or_default() += 1;
            size = size.max(ranks);
        }
        let present: BTreeSet<u64> =
            files.keys().map(|&(rank, _)| rank).filter(|&rank| rank < size).collect();
        if present.len() as u64 != size {
            warn(&format!(
                "only {} of {size} ranks have a file here; missing: {}\n\
                 help: a rank that is killed before its first checkpoint leaves none, and a folder may be local to its node",
                present.len(),
                some_of((0..size).filter(|rank| !present.contains(rank)))
            ));
        }
        let repeated: BTreeSet<u64> =
            files.iter().filter(|&(_, &count)| count > 1).map(|((rank, _), _)| *rank).collect();
        if !repeated.is_empty() {
            warn(&format!(
                "these ranks have several files, which are added up: {}\nhelp: if those are of several jobs, name the files of one",
                some_of(repeated.into_iter())
            ));
        }
    }
}

fn some_of(mut ranks: impl Iterator<Item = u64>) -> String {
    let first: Vec<_> = ranks.by_ref().take(8).map(|rank| rank.to_string()).collect();
    first.join(", ") + if ranks.next().is_some() { ", ..." } else { "" }
}
