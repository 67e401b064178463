//! Names every distinct frame of a recording, reading each file once.

use std::sync::Arc;

use calicore_sampler::{Frame, Module, Place, Recording};
use calicore_symbolize::symbolize;
use foldhash::{HashMap, HashSet};

/// What is at one frame.
pub struct Named {
    /// The enclosing symbol, then what is inlined into it. Never empty.
    pub functions: Vec<Arc<str>>,
    /// `file:line` of the innermost function.
    pub location: Option<Arc<str>>,
    pub module: Arc<str>,
}

pub struct Names {
    by_frame: HashMap<Frame, Named>,
    /// One for each file whose names are incomplete.
    pub problems: Vec<String>,
}

impl Names {
    pub fn of(recording: &Recording) -> Self {
        let mut names = Self { by_frame: HashMap::default(), problems: Vec::new() };
        let mut by_module = vec![Vec::new(); recording.modules.len()];
        for frame in recording.tally.nodes().iter().map(|&(_, frame)| frame).collect::<HashSet<_>>() {
            let label: Arc<str> = match frame.place() {
                Place::Code { module, offset } => {
                    by_module[module].push((frame, offset));
                    continue;
                }
                Place::Unknown => "(unknown)".into(),
                Place::Kernel => "(kernel)".into(),
                Place::Truncated => "(truncated)".into(),
            };
            names
                .by_frame
                .insert(frame, Named { functions: vec![label.clone()], location: None, module: label });
        }
        for (module, frames) in
            recording.modules.iter().zip(by_module).filter(|(_, frames)| !frames.is_empty())
        {
            names.add(module, &frames);
        }
        names
    }

    pub fn get(&self, frame: Frame) -> &Named {
        &self.by_frame[&frame]
    }

    fn add(&mut self, module: &Module, frames: &[(Frame, u64)]) {
        let path: Arc<str> = module.path.to_string_lossy().into();
        let mut insert = |frame, functions, location| {
            self.by_frame.insert(frame, Named { functions, location, module: path.clone() });
        };
        let problem = match &module.binary {
            Ok(binary) => {
                let symbols =
                    symbolize(binary, &frames.iter().map(|&(_, offset)| offset).collect::<Vec<_>>());
                for (&(frame, _), location) in frames.iter().zip(symbols.locations) {
                    let line = location
                        .frames
                        .last()
                        .and_then(|last| Some(format!("{}:{}", last.file.as_ref()?, last.line?)));
                    insert(
                        frame,
                        location.frames.into_iter().map(|inner| inner.function.into()).collect(),
                        line.map(Arc::from),
                    );
                }
                symbols.problem
            }
            Err(problem) => {
                let name = module.path.file_name().unwrap_or_default().to_string_lossy();
                frames.iter().for_each(|&(frame, offset)| {
                    insert(frame, vec![format!("{name}+{offset:#x}").into()], None)
                });
                Some(problem.clone())
            }
        };
        self.problems.extend(problem.filter(|problem| !self.problems.contains(problem)));
    }
}
