//! Where full trace buffers go: to memory up to a bound, and from there to a temporary file.
//!
//! The file is opened for each write, because the program may close any descriptor.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::PathBuf;

use calicore_os::now_ns;
use calicore_regions::Entry;

use super::format::{Decoder, damaged};
use crate::log::say;
use crate::streams::write_all;

/// What is kept in memory once the file takes no more.
const RESERVE_BYTES: usize = 256 << 20;

pub struct Spill {
    /// Where the file may go, the best first.
    folders: Vec<PathBuf>,
    /// The path, and which file it was.
    file: Option<(PathBuf, (u64, u64))>,
    file_bytes: u64,
    /// Comes after the file.
    memory: Vec<u8>,
    memory_bound: usize,
    state: State,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Open,
    /// The file cannot be written.
    Failed,
    /// Nothing reads it any more, or threads stop when their buffers are full.
    Closed,
}

impl Spill {
    pub fn new(plan: calicore_configs::Trace, folders: Vec<PathBuf>) -> Self {
        let state = if plan.stops_when_full { State::Closed } else { State::Open };
        Self {
            folders,
            file: None,
            file_bytes: 0,
            memory: Vec::new(),
            memory_bound: plan.buffer_bytes,
            state,
        }
    }

    pub fn takes_more(&self) -> bool {
        self.state == State::Open || (self.state == State::Failed && self.memory.len() < RESERVE_BYTES)
    }

    pub fn add(&mut self, records: &[u8]) {
        self.memory.extend_from_slice(records);
        if self.state == State::Open && self.memory.len() >= self.memory_bound {
            match self.open().and_then(|file| write_all(file.as_raw_fd(), &self.memory)) {
                Ok(()) => {
                    self.file_bytes += self.memory.len() as u64;
                    self.memory.clear();
                }
                Err(error) => {
                    self.state = State::Failed;
                    let place = self.file.as_ref().map(|(path, _)| path).or(self.folders.first());
                    say(&format!(
                        "cannot write the trace's temporary file {}: {error}; {} MiB more are kept in memory\n\
                         help: give an output in a folder with room",
                        place.cloned().unwrap_or_default().display(),
                        RESERVE_BYTES >> 20
                    ));
                }
            }
        }
    }

    pub fn bytes(&self) -> u64 {
        self.file_bytes + self.memory.len() as u64
    }

    /// All that it holds now, and then `later`.
    pub fn copy(&mut self, later: impl Iterator<Item = Vec<u8>>) -> Trace {
        let file = (self.file_bytes > 0).then(|| self.open()).and_then(|file| {
            let lost = |error: &io::Error| {
                say(&format!(
                    "the start of the trace is lost, as its temporary file cannot be read: {error}\n\
                 help: leave the files .calicore-trace-* alone while a job runs"
                ))
            };
            file.inspect_err(lost).ok()
        });
        let memory = std::iter::once(self.memory.clone()).chain(later).collect::<Vec<_>>().concat();
        Trace { file: file.map(|file| (file, self.file_bytes)), memory }
    }

    /// Removes the file. A [`Trace`] can still be read.
    pub fn close(&mut self) {
        (self.state, self.memory, self.file_bytes) = (State::Closed, Vec::new(), 0);
        if let Some((path, _)) = self.file.take() {
            _ = fs::remove_file(path);
        }
    }

    fn open(&mut self) -> io::Result<File> {
        let mut options = File::options();
        options.read(true).append(true).mode(0o600).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
        let identity = |file: &File| file.metadata().map(|file| (file.dev(), file.ino()));
        if let Some((path, ours)) = &self.file {
            let file = options.open(path)?;
            return if identity(&file)? == *ours {
                Ok(file)
            } else {
                Err(io::Error::other("it was replaced"))
            };
        }
        let name = format!(".calicore-trace-{}-{}", std::process::id(), now_ns());
        let mut failure = io::ErrorKind::NotFound.into();
        for path in self.folders.iter().map(|folder| folder.join(&name)) {
            match options.create_new(true).open(&path) {
                Ok(file) => {
                    self.file = Some((path, identity(&file)?));
                    return Ok(file);
                }
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }
}

/// A channel's trace up to one moment.
#[derive(Default)]
pub struct Trace {
    pub file: Option<(File, u64)>,
    /// Comes after the file.
    pub memory: Vec<u8>,
}

impl Trace {
    /// Each thread's records come in their order.
    pub fn replay(&self, mut each: impl FnMut(&[Entry]) -> io::Result<()>) -> io::Result<()> {
        if let Some((file, bytes)) = &self.file {
            io::Seek::rewind(&mut &*file)?;
            decode(BufReader::with_capacity(256 << 10, file.take(*bytes)), &mut each)?;
        }
        decode(&self.memory[..], &mut each)
    }
}

fn decode(mut input: impl BufRead, each: &mut impl FnMut(&[Entry]) -> io::Result<()>) -> io::Result<()> {
    let (mut decoder, mut record) = (Decoder::default(), Vec::new());
    while let Some(words) = decoder.next(&mut input)? {
        record.clear();
        for &(attr, bits) in words {
            record.push(Entry::from_words(attr, bits).ok_or_else(damaged)?);
        }
        each(&record)?;
    }
    Ok(())
}
