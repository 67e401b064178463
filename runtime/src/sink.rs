//! Writes one report to its file or stream, and else to standard error.

use std::io::{self, BufWriter, Write};

use crate::destination::{Destination, Keep, Producer};
use crate::log::{log, say, say_once};
use crate::streams::{STDERR, STDOUT, Stream};
use crate::survival;

/// Where one report goes now.
pub enum Sink {
    Stdout,
    Stderr,
    File { destination: Destination, keep: Keep },
}

impl Sink {
    /// Writes a report. If that fails, `produce` runs again, for standard error.
    pub fn write(&self, channel: &str, produce: Producer<'_>) {
        let (place, result) = match self {
            Self::Stderr => return to_stderr(produce),
            Self::Stdout => ("standard output".to_owned(), to_stream(&STDOUT, produce)),
            Self::File { destination, keep } => {
                destination.give_way(*keep).iter().for_each(|message| say_once(message));
                (destination.path().display().to_string(), destination.write(*keep, produce))
            }
        };
        match result {
            Ok(()) => log(1, || format!("{channel}: wrote {place}")),
            Err(error) => {
                if error.kind() != io::ErrorKind::BrokenPipe {
                    survival::note_unwritten();
                }
                say(&format!(
                    "cannot write {place}: {error}; the report follows here\nhelp: give an output with room, that you may write"
                ));
                to_stderr(produce);
            }
        }
    }
}

fn to_stream(mut stream: &Stream, produce: Producer<'_>) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(256 << 10, &mut stream);
    produce(&mut out).and_then(|()| out.flush())
}

/// A daemon has no way left to standard error, and a job's log may be on a full disk. Then the report goes to
/// `calicore.PID.txt`, or else to the temporary folder. A reader that has left has seen enough, unless the job is dying.
fn to_stderr(produce: Producer<'_>) {
    let Err(error) = to_stream(&STDERR, produce) else { return };
    if error.kind() == io::ErrorKind::BrokenPipe && !survival::is_dying() {
        return;
    }
    survival::note_unwritten();
    let own = Destination::new("calicore.txt".as_ref());
    if error.kind() != io::ErrorKind::BrokenPipe && own.write(Keep::All, produce).is_err() {
        let name = std::env::temp_dir().join(format!("calicore-{}.txt", calicore_os::random_name()));
        _ = Destination::new(&name).write(Keep::Nothing, produce);
    }
}
