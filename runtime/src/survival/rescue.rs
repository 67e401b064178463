//! What the watcher does for a dying process: the raw data first, then the reports. It makes no MPI call.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use calicore_configs::{Output, Report};
use calicore_os::{lock, own_user};
use calicore_regions::Region;

use super::files::{self, END, NAME_START, Stored};
use super::state::{remove, state};
use crate::file_names::quoted;
use crate::flush::write_all;
use crate::live::Caller;
use crate::log::{say, say_once};
use crate::process::{PROCESS, path_of};
use crate::summary;

/// The `cause` was met in `top`. `on_disk` gets what to tell the user if the rest takes too long.
pub fn save(cause: &str, top: Option<Region>, on_disk: impl FnOnce(String)) {
    let channels: Vec<u64> = {
        let mut state = lock(state());
        state.is_sealed = true;
        state.drop_draft(|_| true);
        state.channels.keys().copied().collect()
    };
    let caller = Caller::outside();
    let (glimpses, place) = lock(&PROCESS).channels.peek(Some(&channels), &caller);
    if glimpses.is_empty() {
        files::store(&channels, &[], true);
        return;
    }
    let rank = files::rank(place);
    let is_own = |report: &Report| {
        rank.is_none()
            || (report.across.is_none() && !matches!(report.output, Output::Stdout | Output::Stderr))
    };
    let finished = glimpses.iter().filter(|glimpse| glimpse.dump.spec.plan.reports.iter().all(is_own));
    let (ids, recordings): (Vec<u64>, Vec<_>) =
        finished.map(|it| (it.dump.spec.id, it.dump.recording.clone())).unzip();
    let leaves_files = ids.len() < glimpses.len();
    let Stored { paths, problems } =
        files::store(&channels, &files::snapshots_of(glimpses, place, cause), true);

    let (program, region) = (
        calicore_text::printable(&summary::program()).into_owned(),
        top.map(|top| format!(" in {:?}", path_of(top))).unwrap_or_default(),
    );
    let command =
        format!("calicore report {}", paths.iter().map(|path| quoted(path)).collect::<Vec<_>>().join(" "));
    if !paths.is_empty() {
        on_disk(format!(
            "calicore: there was no time for the report, but its data is saved\nhelp: `{command}` writes it\n"
        ));
    }
    problems.iter().for_each(|problem| say_once(problem));
    match (rank, paths.first().and_then(|path| path.parent())) {
        (Some((rank, _)), Some(folder)) if leaves_files => {
            tell_once_per_job(folder, &format!("{cause} has ended rank {rank} of {program}{region}"));
        }
        (Some(_), _) => {}
        (None, _) => say(&format!("{cause} has ended {program}{region}; its profile counts up to then")),
    }

    let mut jobs = lock(&PROCESS).channels.last_jobs(&ids, &caller);
    for job in &mut jobs {
        job.dump.recording =
            ids.iter().position(|&id| id == job.dump.spec.id).and_then(|at| recordings[at].clone());
        job.dump.context.set_named_global(END, cause.into());
    }
    lock(state()).has_unwritten = false;
    write_all(jobs, place);
    if lock(state()).has_unwritten {
        return paths
            .first()
            .into_iter()
            .for_each(|_| say(&format!("the data is saved\nhelp: `{command}` shows it")));
    }
    let written: Vec<PathBuf> = lock(state())
        .channels
        .iter_mut()
        .filter(|(id, _)| ids.contains(id))
        .flat_map(|(_, it)| it.take_paths())
        .collect();
    remove(written);
    lock(&PROCESS).channels.drop_spills(&ids);
}

/// The rank that is first to write the message beside the ranks' files also says it.
fn tell_once_per_job(folder: &Path, what: &str) {
    let start = folder.join(format!("{NAME_START}{}.", files::job()));
    let message = format!(
        "{what}; each rank leaves its profile in a file\nhelp: `calicore report {}*.cali` merges them",
        quoted(&start)
    );
    let note = start.with_file_name(format!("{NAME_START}{}.txt", files::job()));
    let user = own_user();
    // A launcher may give a name again.
    let is_of_this_job = |note: fs::Metadata| {
        note.uid() == user
            && note.modified().is_ok_and(|time| time.elapsed().unwrap_or_default().as_secs() < 120)
    };
    match File::create_new(&note) {
        Ok(mut file) => _ = writeln!(file, "{message}"),
        Err(_) if fs::symlink_metadata(&note).is_ok_and(is_of_this_job) => return,
        Err(_) => {
            if fs::remove_file(&note).is_ok() {
                return tell_once_per_job(folder, what);
            }
        }
    }
    say(&message);
}
