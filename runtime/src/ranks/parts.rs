//! Where MPI cannot merge a report: each rank saves its part, and one says how to merge them.

use std::fs;
use std::path::PathBuf;

use calicore_adapters::mpi::{Broken, Library};
use calicore_configs::{Output, Report, View};

use crate::destination::{Destination, Keep};
use crate::file_names::{existing_folder, quoted};
use crate::flush::{Job, Place, say_unmade};
use crate::log::say_once;
use crate::outputs::Writer;
use crate::sink::Sink;
use crate::{launch, process, saved};

/// Whether a rank that is on its own saves `report` for `calicore report`, and does not write it.
pub fn is_saved_in_parts(report: &Report) -> bool {
    // Such files are parts as they are.
    let is_sample_file = report.page.is_none()
        && matches!((&report.view, &report.output), (View::Samples(view), Output::File(name))
            if !view.has_header() && name.extension().is_some_and(|extension| extension == "cali"));
    report.across.is_some() && !is_sample_file
}

/// Saves the reports that have no sink.
pub fn save_parts(jobs: &[Job], place: Place, cause: Option<&Broken>) {
    for job in jobs {
        for ((report, sink), slot) in job.reports().zip(&job.slots) {
            match sink {
                None => save(job, report, slot.writer, place, cause),
                Some(Sink::File { destination, .. })
                    if report.across.is_some()
                        && place.is_one_of_many_ranks()
                        && launch::rank() == Some(0) =>
                {
                    let named = destination.named();
                    let files = format!("{}.*.cali", quoted(&named.with_extension("")));
                    announce(&files, cause);
                }
                Some(_) => {}
            }
        }
    }
}

fn save(
    job: &Job,
    report: &Report,
    Writer { channel, report: index, generation }: Writer,
    place: Place,
    cause: Option<&Broken>,
) {
    let output = match &report.output {
        Output::File(name) => Output::File(job.folder.join(name)),
        Output::Unique { folder } => Output::Unique { folder: job.folder.join(folder) },
        _ => Output::Unique { folder: job.folder.clone() },
    };
    let name = launch::job().map_or("calicore-ranks".to_owned(), |job| format!("calicore-ranks-{job}"));
    let folder: PathBuf = existing_folder(&output).unwrap_or_default().join(name);
    // Rank 0 may have no channel, so whoever comes first speaks.
    if fs::create_dir(&folder).is_ok() || (launch::job().is_none() && launch::rank() == Some(0)) {
        announce(&quoted(&folder), cause);
    }
    let stem = job.name().replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
    let destination = Destination::new(&folder.join(format!("{stem}-{channel}-{index}-{generation}.cali")));
    let sink = Sink::File { destination, keep: Keep::Nothing };
    match saved::named(&job.dump, job.companion.as_ref(), report, place) {
        Ok(profile) => sink.write(job.name(), &mut |out| profile.write_cali(out)),
        Err(error) => say_unmade(job.name(), &error),
    }
}

fn announce(files: &str, cause: Option<&Broken>) {
    let cause = match (cause, Library::known()) {
        (Some(cause), _) => &cause.0,
        (None, Some(library)) if library.dialect().is_none() => "calicore does not know this MPI",
        (None, Some(library)) if library.is_running() && process::is_exiting() => {
            "the exit came before MPI_Finalize"
        }
        (None, Some(library)) if library.is_running() => "MPI could not be called at the flush",
        (None, _) if launch::WORLD.get().is_some() => "MPI had ended before the flush",
        (None, _) => "no MPI was seen",
    };
    say_once(&format!("each rank writes its own file, as {cause}; merge them with: calicore report {files}"));
}
