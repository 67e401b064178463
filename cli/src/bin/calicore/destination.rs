//! The file that `-o` names.

use std::io::{self, Write};
use std::path::Path;

use calicore::{Inputs, Output, is_closed_pipe};
use calicore_text::printable_lines;

use crate::{Failure, failure, misuse};

/// Dropping it leaves an earlier file as it was.
pub struct Destination<'a> {
    path: &'a Path,
    output: Output,
}

/// A result may not take the place of what it is made from.
pub fn refuse_input(path: &Path, inputs: &Inputs) -> Result<(), Failure> {
    if inputs.contains(path) {
        let place = path.display();
        return Err(misuse(format!(
            "{place} is one of the profiles, and would be replaced\nhelp: give -o another name"
        )));
    }
    Ok(())
}

impl<'a> Destination<'a> {
    pub fn create(path: &'a Path) -> Result<Self, Failure> {
        Ok(Self { path, output: Output::create(path).map_err(|error| unwritable(path, &error))? })
    }

    /// A reader that has seen enough is no error.
    pub fn write(mut self, bytes: &[u8]) -> Result<(), Failure> {
        match self.output.write_all(bytes).and_then(|()| self.output.commit()) {
            Err(error) if !is_closed_pipe(&error) => Err(unwritable(self.path, &error)),
            _ => Ok(()),
        }
    }
}

fn unwritable(path: &Path, error: &io::Error) -> Failure {
    failure(printable_lines(&format!("cannot write {}: {error}", path.display())))
}
