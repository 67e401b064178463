//! Mistakes in annotations. Each kind is reported once, and measuring goes on.

use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, Ordering};

use crate::{Discreet, Kind, MAX_DEPTH, MAX_NAME_BYTES, MAX_REGIONS, Region};

/// A mistake in the program's annotations.
#[derive(Debug)]
pub enum Fault {
    /// An end did not name the innermost open region.
    Mismatch {
        /// What the end named.
        ended: String,
        /// The attribute of the end.
        kind: Kind,
        /// The innermost open region.
        open: Region,
    },
    /// Regions nest deeper than [`MAX_DEPTH`] under this one.
    TooDeep(Region),
    /// There are more than [`MAX_REGIONS`] paths.
    TooMany,
    /// A name of this length exceeds [`MAX_NAME_BYTES`].
    NameTooLong(usize),
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |region: Region| format!("{:?}", String::from_utf8_lossy(region.name()));
        let beyond = "their time goes to the enclosing region";
        match self {
            Self::Mismatch { ended, kind, open } => {
                write!(f, "end of {} {ended:?}, but ", kind.attribute())?;
                match open.parent() {
                    Some(_) => {
                        write!(f, "the innermost open one is {} {}", open.kind().attribute(), quoted(open))?
                    }
                    None => write!(f, "no region is open")?,
                }
                write!(
                    f,
                    "\nhelp: end regions in the reverse order of their begins, on every path out of them"
                )
            }
            Self::TooDeep(region) => write!(
                f,
                "regions nest more than {MAX_DEPTH} deep at {}; {beyond}\nhelp: look for a begin without an end",
                quoted(region)
            ),
            Self::TooMany => write!(
                f,
                "there are more than {MAX_REGIONS} region paths; for new ones, {beyond}\n\
                 help: keep counters and ids out of region names"
            ),
            Self::NameTooLong(bytes) => write!(
                f,
                "a region name has {bytes} bytes; for names over {MAX_NAME_BYTES}, {beyond}\n\
                 help: check that the name is a terminated string"
            ),
        }
    }
}

static HANDLER: OnceLock<fn(&Fault)> = OnceLock::new();
static REPORTED: AtomicU8 = AtomicU8::new(0);

/// Sets the function that is told of the first fault of each kind.
pub fn on_fault(handler: fn(&Fault)) {
    HANDLER.get_or_init(|| handler);
}

const MISMATCH: u8 = 1;

fn is_first(bit: u8) -> bool {
    REPORTED.load(Ordering::Relaxed) & bit == 0 && REPORTED.fetch_or(bit, Ordering::Relaxed) & bit == 0
}

/// Reports an end that does not match `open`. Repeats cost one load.
pub(crate) fn mismatch(kind: Kind, ended: Option<&[u8]>, open: Region) {
    if let Some(handler) = HANDLER.get().filter(|_| is_first(MISMATCH)) {
        let _discreet = Discreet::begin();
        let ended = String::from_utf8_lossy(ended.unwrap_or_default()).into_owned();
        handler(&Fault::Mismatch { ended, kind, open });
    }
}

/// Reports a limit that was hit.
pub(crate) fn limit(fault: &Fault) {
    let bit = match fault {
        Fault::Mismatch { .. } => MISMATCH,
        Fault::TooDeep(_) => 2,
        Fault::TooMany => 4,
        Fault::NameTooLong(_) => 8,
    };
    if let Some(handler) = HANDLER.get().filter(|_| is_first(bit)) {
        handler(fault);
    }
}
