//! Mistakes in annotations. Each kind is reported once, and measuring goes on.

use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering};

use calicore_os::Discreet;

use crate::{Attr, Datum, Entry};
use crate::{MAX_ATTRIBUTES, MAX_DEPTH, MAX_NAME_BYTES, MAX_REGIONS, MAX_ROWS};

/// A mistake in the program's annotations.
#[derive(Debug)]
pub enum Fault {
    /// An end did not name the innermost open region.
    Mismatch {
        /// The attribute of the end.
        attr: Attr,
        /// What the end named.
        ended: Option<String>,
        /// The innermost open region.
        open: Option<Entry>,
    },
    /// Values nest deeper than [`MAX_DEPTH`] at this one.
    TooDeep(Entry),
    /// There are more than [`MAX_REGIONS`] region paths.
    TooMany,
    /// There are as many nodes of other attributes, of which this one came last.
    TooManyValues(Attr),
    /// There are more than [`MAX_ATTRIBUTES`].
    TooManyAttributes,
    /// A thread has more than [`MAX_ROWS`].
    TooManyRows,
    /// A name of this length exceeds [`MAX_NAME_BYTES`].
    NameTooLong(usize),
    /// A value is not of its attribute's type.
    WrongType {
        /// The attribute.
        attr: Attr,
        /// The value, as text.
        value: String,
    },
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |attr: Attr| attr.name().to_string_lossy().escape_debug().to_string();
        let quoted = |entry: &Entry| format!("{:?}", entry.datum().to_string());
        let beyond = "their time goes to the enclosing region";
        match self {
            Self::Mismatch { attr, ended, open } => {
                write!(f, "end of {}", name(attr))?;
                ended.iter().try_for_each(|ended| write!(f, " {ended:?}"))?;
                match open {
                    Some(open) => {
                        write!(f, ", but the innermost open one is {} {}", name(open.attr), quoted(open))?
                    }
                    None if attr.is(calicore_profile::Properties::NESTED) => {
                        write!(f, ", but no region is open")?
                    }
                    None => write!(f, ", but it has no value")?,
                }
                write!(
                    f,
                    "\nhelp: end regions in the reverse order of their begins, on every path out of them"
                )
            }
            Self::TooDeep(entry) => write!(
                f,
                "regions nest more than {MAX_DEPTH} deep at {}; {beyond}\nhelp: look for a begin without an end",
                quoted(entry)
            ),
            Self::TooMany => write!(
                f,
                "there are more than {MAX_REGIONS} region paths; for new ones, {beyond}\n\
                 help: keep counters and ids out of the names of regions, and of other text around them"
            ),
            Self::TooManyValues(attr) => write!(
                f,
                "attributes such as {} have had more than {MAX_REGIONS} values; new ones are left out\n\
                 help: create an attribute that counts with CALI_ATTR_ASVALUE",
                name(attr)
            ),
            Self::TooManyAttributes => write!(
                f,
                "there are more than {MAX_ATTRIBUTES} attributes; new ones are left out\n\
                 help: keep counters and ids out of the names of attributes and loops"
            ),
            Self::TooManyRows => write!(
                f,
                "a thread has more than {MAX_ROWS} different records; new ones are left out\n\
                 help: take counters out of CALI_AGGREGATE_KEY, or record a trace"
            ),
            Self::NameTooLong(bytes) => write!(
                f,
                "a region name has {bytes} bytes; for names over {MAX_NAME_BYTES}, {beyond}\n\
                 help: check that the name is a terminated string"
            ),
            Self::WrongType { attr, value } => write!(
                f,
                "{value:?} is no value for {}, whose type is {}; it is left out\n\
                 help: an attribute keeps the type of its first use",
                name(attr),
                attr.value_type().name()
            ),
        }
    }
}

static HANDLER: OnceLock<fn(&Fault)> = OnceLock::new();
static REPORTED: AtomicU8 = AtomicU8::new(0);
static MISMATCHES: AtomicU64 = AtomicU64::new(0);

/// Sets the function that is told of the first fault of each kind.
pub fn on_fault(handler: fn(&Fault)) {
    HANDLER.get_or_init(|| handler);
}

/// How many ends have not matched their begins.
pub fn mismatches() -> u64 {
    MISMATCHES.load(Ordering::Relaxed)
}

/// Reports an end that does not match `open`.
#[cold]
pub(crate) fn mismatch(attr: Attr, ended: Option<&[u8]>, open: Option<Entry>) {
    if MISMATCHES.fetch_add(1, Ordering::Relaxed) == 0 {
        let _discreet = Discreet::begin();
        report(&Fault::Mismatch { attr, ended: ended.map(|name| Datum::Text(name).to_string()), open });
    }
}

#[cold]
pub(crate) fn report(fault: &Fault) {
    let bit = match fault {
        Fault::Mismatch { .. } => 1,
        Fault::TooDeep(_) => 2,
        Fault::TooMany => 4,
        Fault::TooManyValues(_) => 8,
        Fault::TooManyAttributes => 16,
        Fault::TooManyRows => 32,
        Fault::NameTooLong(_) => 64,
        Fault::WrongType { .. } => 128,
    };
    let is_first = || {
        REPORTED.load(Ordering::Relaxed) & bit == 0 && REPORTED.fetch_or(bit, Ordering::Relaxed) & bit == 0
    };
    if let Some(handler) = HANDLER.get().filter(|_| is_first()) {
        let _discreet = Discreet::begin();
        handler(fault);
    }
}
