//! From the paths on a command line to the files that are read.

use std::collections::HashSet;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use calicore_text::printable;
use walkdir::WalkDir;

use crate::patterns;

/// One stream of `.cali` data.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Input {
    /// Standard input.
    Stdin,
    /// A file, a named pipe or a device.
    File(PathBuf),
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stdin => f.write_str("standard input"),
            Self::File(path) => f.write_str(&printable(&path.to_string_lossy())),
        }
    }
}

/// The streams to read, in order, and how to read them.
#[derive(Debug)]
pub struct Inputs {
    pub(crate) list: Vec<Input>,
    /// Why some paths gave no file.
    pub(crate) problems: Vec<String>,
    /// The size of all, unless one is a pipe.
    pub(crate) total_bytes: Option<u64>,
    /// Device and inode of each regular file.
    identities: HashSet<(u64, u64)>,
    /// Those that a folder gave. No link or other argument adds them again.
    from_folders: HashSet<(u64, u64)>,
    /// The number of threads. By default, one per core that the process may use.
    pub threads: Option<usize>,
    /// Whether a long read shows a progress bar, if standard error is a terminal.
    pub progress: bool,
}

impl Inputs {
    /// Expands `paths`. None, or `-`, is standard input. A folder stands for the `.cali` and `.cali.gz`
    /// files in and beneath it, by name, with numbers in order of size.
    /// So does a shell pattern for what it matches.
    pub fn find(paths: &[PathBuf]) -> Self {
        let expanded = |path: &PathBuf| {
            let mut matches = patterns::expand(path);
            matches.sort_by_cached_key(|path| (natural_key(path), path.clone()));
            if matches.is_empty() { vec![path.clone()] } else { matches }
        };
        let mut inputs = Self::of_files(Vec::new());
        for path in
            if paths.is_empty() { vec!["-".into()] } else { paths.iter().flat_map(expanded).collect() }
        {
            if path.as_os_str() == "-" {
                inputs.total_bytes = None;
                inputs.identities.extend(identity(Path::new("/dev/stdin")));
                inputs.list.extend((!inputs.list.contains(&Input::Stdin)).then_some(Input::Stdin));
            } else if path.is_dir() {
                inputs.add_folder(&path);
            } else if identity(&path).is_none_or(|file| !inputs.from_folders.contains(&file)) {
                inputs.add_file(path);
            }
        }
        inputs
    }

    /// Just these files.
    pub fn of_files(paths: Vec<PathBuf>) -> Self {
        let mut inputs = Self {
            list: Vec::new(),
            problems: Vec::new(),
            total_bytes: Some(0),
            identities: HashSet::new(),
            from_folders: HashSet::new(),
            threads: None,
            progress: true,
        };
        paths.into_iter().for_each(|path| inputs.add_file(path));
        inputs
    }

    /// Why some paths gave no file.
    pub fn problems(&self) -> &[String] {
        &self.problems
    }

    /// The streams, in the order they are read.
    pub fn list(&self) -> &[Input] {
        &self.list
    }

    /// Whether the file at `path` is among them, under any name.
    pub fn contains(&self, path: &Path) -> bool {
        identity(path).is_some_and(|file| self.identities.contains(&file))
    }

    fn add_file(&mut self, path: PathBuf) {
        match path.metadata() {
            Ok(file) if file.is_file() => {
                self.total_bytes = self.total_bytes.map(|total| total + file.len());
                self.identities.insert((file.dev(), file.ino()));
            }
            Ok(_) => self.total_bytes = None,
            Err(error) => return self.problems.push(format!("{}: cannot open: {error}", Input::File(path))),
        }
        self.list.push(Input::File(path));
    }

    fn add_folder(&mut self, folder: &Path) {
        let is_hidden =
            |entry: &walkdir::DirEntry| entry.depth() > 0 && entry.file_name().as_bytes().starts_with(b".");
        let mut found = Vec::new();
        for entry in
            WalkDir::new(folder).follow_links(true).into_iter().filter_entry(|entry| !is_hidden(entry))
        {
            match entry {
                Ok(entry) if names_a_profile(entry.path()) && !entry.path().is_dir() => {
                    found.push(entry.into_path())
                }
                Ok(_) => {}
                // A link that leads back up adds nothing, and a broken one matters only if it names a profile.
                Err(error) if error.loop_ancestor().is_some() => {}
                Err(error)
                    if error.path().is_some_and(|path| path.is_symlink() && !names_a_profile(path)) => {}
                Err(error) => self.problems.push(printable(&error.to_string()).into_owned()),
            }
        }
        if found.is_empty() {
            self.problems
                .push(format!("{}: the folder has no .cali or .cali.gz file", Input::File(folder.into())));
        }
        // `gzip --keep` leaves both forms, and the run must count once.
        let plain: HashSet<PathBuf> = found.iter().cloned().collect();
        found.retain(|path| {
            !plain.contains(&path.with_extension("")) || path.extension() != Some("gz".as_ref())
        });
        found.sort_by_cached_key(|path| (natural_key(path), path.clone()));
        for path in found {
            let file = identity(&path);
            if file.is_none_or(|file| !self.identities.contains(&file)) {
                self.from_folders.extend(file);
                self.add_file(path);
            }
        }
    }
}

fn names_a_profile(path: &Path) -> bool {
    let name = path.as_os_str().as_bytes().to_ascii_lowercase();
    name.ends_with(b".cali") || name.ends_with(b".cali.gz")
}

/// The device and inode of a regular file.
fn identity(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().filter(|file| file.is_file()).map(|file| (file.dev(), file.ino()))
}

/// Sorts `rank2` before `rank10`: a run of digits compares by its length first.
fn natural_key(path: &Path) -> Vec<(usize, Vec<u8>)> {
    let runs = path.as_os_str().as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { 0 }, run.to_vec())).collect()
}
