//! What `calicore report` writes other than text.

use std::io::{self, IsTerminal, Write};
use std::path::Path;

use calicore_configs::Page;
use calicore_profile::Profile;
use calicore_text::printable_lines;
use calicore_viewer::{Digest, export};
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::{Failure, failure, misuse, warn};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// Tables for the terminal
    Text,
    /// One page that opens offline (.html)
    Html,
    /// Folded stacks, for flame graph tools (.folded)
    Folded,
    /// A profile for pprof (.pprof, .pb.gz)
    Pprof,
    /// An event trace as a timeline for Perfetto (.json)
    Chrome,
}

const ENDINGS: [(&str, Format); 8] = [
    (".html", Format::Html),
    (".htm", Format::Html),
    (".folded", Format::Folded),
    (".collapsed", Format::Folded),
    (".pprof", Format::Pprof),
    (".pprof.gz", Format::Pprof),
    (".pb.gz", Format::Pprof),
    (".json", Format::Chrome),
];

impl Format {
    /// The format that a file's name asks for.
    pub fn of(path: &Path) -> Self {
        let name = path.to_string_lossy().to_ascii_lowercase();
        ENDINGS
            .into_iter()
            .find(|(ending, _)| name.ends_with(ending))
            .map_or(Self::Text, |(_, format)| format)
    }
}

#[derive(clap::Args)]
#[group(id = "formats")]
pub struct Arguments {
    /// What to write; by default, what the ending of -o says, or else text
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Leave the lines of source files out of a page
    #[arg(long)]
    no_source: bool,
}

/// The contents for `output`, or `None` if the text report is wanted.
pub fn write(
    arguments: &Arguments,
    output: &Path,
    files: impl FnOnce() -> Result<Vec<Profile>, Failure>,
) -> Result<Option<Vec<u8>>, Failure> {
    let digest = |profiles: &[Profile]| {
        let digest = Digest::of(profiles);
        digest.warnings.iter().for_each(|warning| warn(&printable_lines(warning)));
        digest
    };
    let bytes = match arguments.format.unwrap_or_else(|| Format::of(output)) {
        Format::Text => return Ok(None),
        Format::Html => calicore_viewer::page(&files()?, Page { source: !arguments.no_source }),
        Format::Folded => export::folded(&digest(&files()?)),
        Format::Chrome => export::chrome(&files()?),
        Format::Pprof if is_terminal(output) => {
            let message =
                "pprof's format is binary, and is not written to a terminal\nhelp: add -o profile.pb.gz";
            return Err(misuse(message));
        }
        Format::Pprof => {
            export::pprof(&digest(&files()?)).and_then(|it| gzip(&it).map_err(|error| error.to_string()))
        }
    };
    bytes.map(Some).map_err(failure)
}

fn is_terminal(output: &Path) -> bool {
    match output.to_str() {
        Some("-" | "/dev/stdout") => io::stdout().is_terminal(),
        Some("/dev/stderr") => io::stderr().is_terminal(),
        _ => output == Path::new("/dev/tty") || output.starts_with("/dev/pts"),
    }
}

fn gzip(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes)?;
    encoder.finish()
}
