//! Builds and runs the fixtures, which print where their own code is.
#![allow(dead_code, reason = "each test program uses a part")]

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, thread};

use calicore_symbolize::{Binary, Frame, symbolize};
use tempfile::TempDir;

/// Says that a test did not run, past the capture of the test harness.
pub fn skip(why: &str) {
    let _ = writeln!(io::stderr(), "SKIPPED {}: {why}", thread::current().name().unwrap_or("a test"));
}

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures")
}

/// A built program, called `app`, in a folder of its own.
pub struct Fixture {
    folder: TempDir,
    source: &'static str,
    marks: BTreeMap<String, (u64, PathBuf)>,
}

impl Fixture {
    pub fn c(flags: &str) -> Option<Fixture> {
        Fixture::gnu("gcc", "plain.c", flags)
    }

    pub fn gnu(compiler: &str, source: &'static str, flags: &str) -> Option<Fixture> {
        Fixture::build(
            source,
            &format!("{compiler} -Wall -Wextra -Werror -O2 {source} probe.o -o app {flags}"),
        )
    }

    /// `None`, after reporting a skip, if a tool is missing.
    pub fn build(source: &'static str, command: &str) -> Option<Fixture> {
        let mut fixture = Fixture { folder: tempfile::tempdir().unwrap(), source, marks: BTreeMap::new() };
        for name in ["probe.c", source] {
            fs::copy(fixtures().join(name), fixture.path(name)).unwrap();
        }
        fixture.run("gcc -Wall -Wextra -Werror -fPIC -c probe.c")?;
        fixture.run(command)?;
        for line in fixture.run(fixture.path("app").to_str().unwrap())?.lines() {
            let [label, offset, file] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
            fixture.marks.insert(label.into(), (offset.parse().unwrap(), file.into()));
        }
        Some(fixture)
    }

    /// Runs a command in the fixture's folder, and returns its output.
    pub fn run(&self, command: &str) -> Option<String> {
        let words: Vec<&str> = command.split_whitespace().collect();
        let output = match Command::new(words[0]).args(&words[1..]).current_dir(&self.folder).output() {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                skip(&format!("{} is not installed", words[0]));
                return None;
            }
            output => output.unwrap(),
        };
        assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
        Some(String::from_utf8(output.stdout).unwrap())
    }

    /// Whether a tool's help mentions a feature. If not, a skip is reported.
    pub fn offers(&self, tool: &str, feature: &str) -> Option<()> {
        let is_offered = self.run(&format!("{tool} --help"))?.contains(feature);
        if !is_offered {
            skip(&format!("{tool} lacks {feature}"));
        }
        is_offered.then_some(())
    }

    /// Moves the debug information and the symbol table to `app.debug`.
    pub fn separate(&self) -> Option<()> {
        self.run("objcopy --only-keep-debug app app.debug")?;
        self.run("objcopy --strip-all --add-gnu-debuglink=app.debug app").map(drop)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn binary(&self) -> Binary {
        Binary::open(&self.path("app")).unwrap()
    }

    pub fn offset(&self, label: &str) -> u64 {
        self.marks[label].0
    }

    /// The offsets of all marks in the program itself.
    pub fn offsets(&self) -> Vec<u64> {
        self.marks.values().filter(|(_, file)| file.ends_with("app")).map(|(offset, _)| *offset).collect()
    }

    pub fn lookup(&self, label: &str) -> (Vec<Frame>, Option<String>) {
        let (offset, file) = &self.marks[label];
        let mut symbols = symbolize(&Binary::open(file).unwrap(), &[*offset]);
        (symbols.locations.remove(0).frames, symbols.problem)
    }

    /// The frames at a mark, which must come without a problem.
    pub fn frames(&self, label: &str) -> Vec<Frame> {
        let (frames, problem) = self.lookup(label);
        assert_eq!(problem, None);
        frames
    }

    pub fn function(&self, label: &str) -> String {
        self.frames(label).remove(0).function
    }

    /// The frame of `function` at the source line that has the comment `@marker`.
    pub fn frame(&self, function: &str, marker: &str) -> Frame {
        let source = self.path(self.source).canonicalize().unwrap();
        let text = fs::read_to_string(&source).unwrap();
        let index = text.lines().position(|line| line.contains(&format!("@{marker}"))).unwrap();
        Frame {
            function: function.into(),
            file: source.to_str().map(String::from),
            line: Some(index as u32 + 1),
        }
    }

    /// What `plain.c` has at its mark `inlined`.
    pub fn inlined_in_c(&self) -> [Frame; 3] {
        ["outer", "middle", "inner"].map(|name| self.frame(name, name))
    }
}

pub fn bare(function: &str) -> Frame {
    Frame { function: function.into(), file: None, line: None }
}

#[track_caller]
pub fn assert_problem(problem: Option<String>, cause: &str) {
    let message = problem.expect("a problem");
    assert!(message.contains(cause) && message.matches("\nhelp: ").count() == 1, "{message}");
}
