//! Reads and writes.

use super::{Has, System};
use crate::Service;
use crate::services::Values;

#[rustfmt::skip]
pub(super) const SERVICES: &[Service] = &[
    Service { name: "io", help: "Records reads and writes, with their bytes and file systems", variables: &[
        ("CALICORE_IO_EVENTS", "true", "Make each call an io.region; if false, only add up the bytes"),
        ("CALICORE_IO_DURATION", "false", "Without events, also add up the time inside reads and writes"),
    ] },
];

/// What a channel asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Io {
    /// The bytes of each region and file system.
    Bytes,
    /// Those, and the time that it took to move them.
    Rates,
    /// Records of each call.
    Events,
}

impl System for Io {
    fn resolve(values: &mut Values, has: Has<'_>) -> Option<Self> {
        has("io").then(|| match (values.flag("CALICORE_IO_EVENTS"), values.flag("CALICORE_IO_DURATION")) {
            (true, _) => Self::Events,
            (false, true) => Self::Rates,
            (false, false) => Self::Bytes,
        })
    }

    fn describe(&self) -> Vec<String> {
        let line = match self {
            Self::Bytes => "bytes read and written, by file system",
            Self::Rates => "bytes read and written and the time that took, by file system",
            Self::Events => "each read, write, open, close and stat, with its bytes and file system",
        };
        vec![line.to_owned()]
    }

    fn makes_records(&self) -> bool {
        true
    }
}
