//! Names every distinct frame, reading each file once.

mod file;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use calicore_sampler::{Frame, Place};
use calicore_symbolize::{Binary, symbolize};
use foldhash::HashMap;

pub use file::File;

const KERNEL: &str = "(kernel)";
const TRUNCATED: &str = "(truncated)";
const UNKNOWN: &str = "(unknown)";

/// A line of a source file.
#[derive(Clone)]
pub struct Source {
    /// Its path, as the compiler recorded it.
    pub file: Arc<str>,
    /// From 1.
    pub line: u32,
}

/// What is at one frame.
#[derive(Clone)]
pub struct Named {
    /// The enclosing symbol, then what is inlined into it. Never empty.
    pub functions: Vec<Arc<str>>,
    /// For each function the line of its inlined call, and for the last one that of the address.
    pub sources: Vec<Option<Source>>,
    /// The program or library.
    pub module: Arc<str>,
}

impl Named {
    /// Stands for something that is in no file.
    pub fn label(text: &str) -> Self {
        Self { functions: vec![text.into()], sources: vec![None], module: text.into() }
    }

    /// `file:line` of the innermost function.
    pub fn location(&self) -> Option<Arc<str>> {
        self.sources.last()?.as_ref().map(|Source { file, line }| format!("{file}:{line}").into())
    }
}

/// What is at some offsets of one file.
#[derive(Clone, Default)]
pub struct FileNames {
    /// For each offset that was asked for.
    pub by_offset: HashMap<u64, Named>,
    /// Why they are incomplete.
    pub problem: Option<String>,
}

impl FileNames {
    /// Without a `binary`, the names are the offsets.
    pub fn read(path: &str, binary: Result<&Binary, &String>, offsets: &BTreeSet<u64>) -> Self {
        let (module, offsets) = (Arc::<str>::from(path), Vec::from_iter(offsets.iter().copied()));
        let (steps, problem): (Vec<(Vec<_>, Vec<_>)>, _) = match binary {
            Ok(binary) => {
                let step = |inner: calicore_symbolize::Frame| {
                    let source =
                        inner.file.zip(inner.line).map(|(file, line)| Source { file: file.into(), line });
                    (Arc::from(inner.function), source)
                };
                let symbols = symbolize(binary, &offsets);
                (
                    symbols.locations.into_iter().map(|it| it.frames.into_iter().map(step).unzip()).collect(),
                    symbols.problem,
                )
            }
            Err(problem) => {
                let name = Path::new(path).file_name().unwrap_or_default().to_string_lossy();
                let step = |offset| (vec![format!("{name}+{offset:#x}").into()], vec![None]);
                (offsets.iter().map(step).collect(), Some(problem.clone()))
            }
        };
        let named = steps.into_iter().map(|(functions, sources)| Named {
            functions,
            sources,
            module: module.clone(),
        });
        Self { by_offset: offsets.into_iter().zip(named).collect(), problem }
    }
}

/// What is at each place of one process.
pub struct Names {
    by_module: Vec<HashMap<u64, Named>>,
    /// For the kernel, for missing callers, and for code in no file.
    labels: [Named; 3],
    /// One for each file whose names are incomplete.
    pub problems: Vec<String>,
}

impl Default for Names {
    fn default() -> Self {
        Self {
            by_module: Vec::new(),
            labels: [KERNEL, TRUNCATED, UNKNOWN].map(Named::label),
            problems: Vec::new(),
        }
    }
}

impl Names {
    /// For the places of a process that has ended.
    pub fn of_files(files: &[File], places: impl Iterator<Item = Place>) -> Self {
        Self::of_places(files.len(), places, |index, offsets| {
            files[index].with_binary(|binary| FileNames::read(&files[index].path, binary, offsets))
        })
    }

    /// `places` may repeat. `read` gets the number of a module, and its offsets.
    pub fn of_places(
        modules: usize,
        places: impl Iterator<Item = Place>,
        read: impl Fn(usize, &BTreeSet<u64>) -> FileNames,
    ) -> Self {
        let mut names = Self::default();
        for (index, offsets) in offsets_by_module(modules, places).iter().enumerate() {
            let FileNames { by_offset, problem } =
                if offsets.is_empty() { FileNames::default() } else { read(index, offsets) };
            names.by_module.push(by_offset);
            names.problems.extend(problem.filter(|problem| !names.problems.contains(problem)));
        }
        names
    }

    /// What is at `frame`.
    pub fn get(&self, frame: Frame) -> &Named {
        self.at(frame.place())
    }

    /// `(unknown)` for a place that was not asked for.
    pub fn at(&self, place: Place) -> &Named {
        let [kernel, truncated, unknown] = &self.labels;
        match place {
            Place::Code { module, offset } => {
                self.by_module.get(module).and_then(|names| names.get(&offset)).unwrap_or(unknown)
            }
            Place::Kernel => kernel,
            Place::Truncated => truncated,
            Place::Unknown => unknown,
        }
    }
}

/// The distinct offsets in each of the first `modules`.
pub fn offsets_by_module(modules: usize, places: impl Iterator<Item = Place>) -> Vec<BTreeSet<u64>> {
    let mut by_module = vec![BTreeSet::new(); modules];
    for place in places {
        if let Place::Code { module, offset } = place
            && let Some(offsets) = by_module.get_mut(module)
        {
            offsets.insert(offset);
        }
    }
    by_module
}

/// A place as files hold it: `MODULE+0xOFFSET`, or a label.
pub fn place_text(place: Place) -> String {
    match place {
        Place::Code { module, offset } => format!("{module}+{offset:#x}"),
        Place::Kernel => KERNEL.to_owned(),
        Place::Truncated => TRUNCATED.to_owned(),
        Place::Unknown => UNKNOWN.to_owned(),
    }
}

/// The inverse of [`place_text`].
pub(crate) fn parse_place(text: &str) -> Place {
    let code = |(module, offset): (&str, &str)| {
        Some(Place::Code { module: module.parse().ok()?, offset: u64::from_str_radix(offset, 16).ok()? })
    };
    match text {
        KERNEL => Place::Kernel,
        TRUNCATED => Place::Truncated,
        _ => text.split_once("+0x").and_then(code).unwrap_or(Place::Unknown),
    }
}
