//! Finds a file that ran again, and checks that it is still the same build.

use std::path::Path;

use calicore_sampler::{Atlas, Module};
use calicore_symbolize::Binary;
use serde::{Deserialize, Serialize};

const VDSO: &str = "[vdso]";

/// One build of a program or library.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct File {
    /// Where the run found it.
    pub path: String,
    /// Empty if the run could not read it.
    pub version: String,
}

impl File {
    /// The build that `module` maps.
    pub fn of(module: &Module) -> Self {
        let version = module.binary.as_ref().map(Binary::version).unwrap_or_default();
        Self { path: module.path.to_string_lossy().into_owned(), version }
    }

    /// Gives `work` the file if it is still that build, and otherwise why not, with a remedy.
    pub fn with_binary<T>(&self, work: impl FnOnce(Result<&Binary, &String>) -> T) -> T {
        let refusal = |cause: &str, help: &str| {
            format!("{} {cause}, so its code is shown as offsets\nhelp: {help}", self.path)
        };
        if self.path == VDSO {
            let (atlas, other) =
                (Atlas::now(), refusal("is another kernel's", "report on a host like the job's"));
            let own = atlas.modules().iter().find(|module| Self::of(module) == *self);
            return work(own.map_or(Err(&other), |module| module.binary.as_ref()));
        }
        const PUT_BACK: &str = "put the file that ran back in its place, and report again";
        let binary = match Binary::open(Path::new(&self.path)) {
            _ if self.version.is_empty() => Err(refusal(
                "could not be read during the run",
                "leave the file in place while the program runs",
            )),
            Ok(binary) if binary.version() == self.version => Ok(binary),
            Ok(_) if self.version.starts_with("build-id") => {
                Err(refusal("is not used: its build id has changed since the run", PUT_BACK))
            }
            Ok(_) => Err(refusal("is not used: its size or time has changed since the run", PUT_BACK)),
            Err(_) => Err(refusal("is gone or cannot be read", PUT_BACK)),
        };
        work(binary.as_ref())
    }
}
