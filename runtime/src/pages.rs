//! Reports that are written as HTML. Those that name one file make one page.

use calicore_configs::{Output, Page, Report};
use calicore_profile::Profile;
use calicore_viewer::saved::for_viewer;

use crate::flush::{Job, Place, say_unmade, write_whole};
use crate::saved;
use crate::sink::Sink;

#[derive(Default)]
pub struct Pages<'a>(Vec<Draft<'a>>);

struct Draft<'a> {
    channel: &'a str,
    output: &'a Output,
    options: Page,
    sink: &'a Sink,
    files: Vec<Profile>,
}

impl<'a> Pages<'a> {
    pub fn add(
        &mut self,
        channel: &'a str,
        report: &'a Report,
        sink: &'a Sink,
        files: Result<Vec<Profile>, String>,
    ) {
        let files = files.inspect_err(|error| say_unmade(channel, error));
        let Some((files, options)) = files.ok().zip(report.page) else { return };
        match self.0.iter_mut().find(|draft| *draft.output == report.output) {
            Some(draft) => {
                draft.files.extend(files);
                draft.options.source &= options.source;
            }
            None => self.0.push(Draft { channel, output: &report.output, options, sink, files }),
        }
    }

    pub fn write(self) {
        for Draft { channel, options, sink, files, .. } in self.0 {
            write_whole(
                channel,
                sink,
                for_viewer(files).and_then(|files| calicore_viewer::page(&files, options)),
            );
        }
    }
}

/// The pages of this process alone, among the reports that are `chosen`.
pub fn write_own(jobs: &[Job], place: Place, chosen: impl Fn(&Report) -> bool) {
    let mut pages = Pages::default();
    for job in jobs {
        for (report, sink) in job.reports().filter(|(report, _)| report.page.is_some() && chosen(report)) {
            if let Some(sink) = sink {
                pages.add(
                    job.name(),
                    report,
                    sink,
                    saved::named(&job.dump, None, report, place).map(|file| vec![file]),
                );
            }
        }
    }
    pages.write();
}
