//! Replaces a file by a rename, so that an earlier one is never half overwritten.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::random_name;

/// A hidden file beside the one that it is to replace. Dropping it leaves that one as it was.
pub struct Draft {
    name: PathBuf,
    target: PathBuf,
}

impl Draft {
    /// A name for a draft of `target`.
    pub fn name_beside(target: &Path) -> PathBuf {
        target.with_file_name(format!(".calicore-{}", random_name()))
    }

    /// Gives the draft and its new, empty file.
    pub fn create(target: &Path) -> io::Result<(Self, File)> {
        let name = Self::name_beside(target);
        let file = File::create_new(&name)?;
        Ok((Self { name, target: target.to_owned() }, file))
    }

    /// Gives it the name of its target.
    pub fn commit(self) -> io::Result<()> {
        fs::rename(&self.name, &self.target)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.name);
    }
}
