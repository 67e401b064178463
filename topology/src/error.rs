//! Why a topology could not be had, and what to do about it.

use std::io;
use std::path::PathBuf;

/// A machine or its description could not be read. The message gives the cause and a remedy.
#[derive(Debug, thiserror::Error)]
pub enum TopologyError {
    /// The synthetic string is malformed or too large.
    #[error(
        "cannot use `{text}` as a synthetic topology: {reason}\n\
         help: list TYPE:COUNT from the top down and end with PU, as in `Package:2 L3Cache:4 Core:8 PU:2`"
    )]
    Synthetic {
        /// The string, shortened if it is long.
        text: String,
        /// What is wrong with it.
        reason: String,
    },
    /// The XML file could not be read.
    #[error(
        "cannot read the topology file {}: {cause}\n\
         help: check the path; `lstopo --disallowed node.xml` writes such a file",
        path.display()
    )]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The file is not a topology that hwloc can load.
    #[error(
        "cannot use {} as a topology: {reason}\n\
         help: write it again with `lstopo --disallowed node.xml` on the machine that it describes",
        path.display()
    )]
    Xml {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        reason: &'static str,
    },
    /// One of hwloc's variables holds a bad value.
    #[error("{name}: {cause}; or unset {name} to use this machine")]
    Variable {
        /// The variable.
        name: &'static str,
        /// What is wrong with its value.
        cause: Box<TopologyError>,
    },
    /// The kernel does not say which CPUs there are.
    #[error("cannot list this machine's CPUs: {cause}\nhelp: mount /sys in this container or chroot")]
    NoCpus {
        /// What the system said.
        cause: io::Error,
    },
}
