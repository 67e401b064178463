//! What can be wrong with a file, and a bounded list of it.

use std::fmt;

use super::{MAX_DEPTH, MAX_LINE_BYTES, MAX_METADATA, MAX_RECORD_NODES, MAX_WAITING};

/// Why a line, or a whole file, was left out. Quoted text is short and has no control characters.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Fault {
    #[error("not a .cali file: {0}")]
    NotCali(&'static str),
    #[error("the file is empty; the program may have ended before it wrote its profile")]
    Empty,
    #[error("cannot read further: {0}")]
    Unreadable(String),
    #[error("the file is truncated in this line; if the line is whole, end it with a line break")]
    Truncated,
    #[error("the file is truncated after this line: its last line, of globals, is missing")]
    Unfinished,
    #[error("{name} is in {here} here but in {before} in an earlier file; the values are not converted")]
    OtherUnit { name: String, here: String, before: String },
    #[error("the line is longer than the limit of {} MiB", MAX_LINE_BYTES >> 20)]
    LineTooLong,
    #[error("expected {expected}, found {found}")]
    Syntax { expected: &'static str, found: String },
    #[error("the id {0} is too large: ids are below 2^64 - 1")]
    HugeId(String),
    #[error("the record lists {attributes} attributes but {values} values")]
    Unpaired { attributes: usize, values: usize },
    #[error("{text} is not a value of type {type_name}")]
    BadValue { text: String, type_name: &'static str },
    #[error("node {0} is used but not defined before this line")]
    Undefined(u64),
    #[error("node {0} is used as an attribute but is not one")]
    NotAnAttribute(u64),
    #[error("node {0} describes an attribute, so a record cannot refer to it")]
    NotAPath(u64),
    #[error("attribute {0} has no type")]
    Untyped(u64),
    #[error("node {id} needs node {missing}, which is missing, damaged or part of a cycle")]
    Dangling { id: u64, missing: u64 },
    #[error("node {0} is nested deeper than the limit of {MAX_DEPTH}")]
    TooDeep(u64),
    #[error("the record's paths have more nodes than the limit of {MAX_RECORD_NODES}")]
    TooManyNodes,
    #[error("node {0} gives an attribute more metadata than the limit of {MAX_METADATA}")]
    TooMuchMetadata(u64),
    #[error("too many nodes refer to nodes that are not defined yet; the limit is {MAX_WAITING}")]
    TooManyWaiting,
}

/// A fault and where it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Damage {
    /// The line, counted from 1, unless the fault is the whole file's.
    pub line: Option<u64>,
    /// What is wrong.
    pub fault: Fault,
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "line {line}: {}", self.fault),
            None => self.fault.fmt(f),
        }
    }
}

/// The first faults of a file, by line, and a count of the others.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DamageList {
    first: Vec<Damage>,
    unlisted: u64,
}

impl DamageList {
    const LISTED: usize = 10;

    /// Adds a fault, in any order.
    pub fn push(&mut self, line: Option<u64>, fault: Fault) {
        let at = self.first.partition_point(|damage| damage.line <= line);
        self.first.insert(at, Damage { line, fault });
        if self.first.len() > Self::LISTED {
            self.first.pop();
            self.unlisted += 1;
        }
    }

    pub(super) fn append(&mut self, other: Self, lines_before: u64) {
        self.unlisted += other.unlisted;
        for damage in other.first {
            self.push(damage.line.map(|line| line + lines_before), damage.fault);
        }
    }

    /// Whether nothing was wrong.
    pub fn is_empty(&self) -> bool {
        self.first.is_empty()
    }

    /// Up to ten faults, the earliest first.
    pub fn first(&self) -> &[Damage] {
        &self.first
    }

    /// How many more there were.
    pub fn unlisted(&self) -> u64 {
        self.unlisted
    }
}

/// The start of `bytes`, fit to be shown in a message.
pub(super) fn excerpt(bytes: &[u8]) -> String {
    const SHOWN: usize = 40;
    match bytes.len() {
        0 => "nothing".into(),
        1..=SHOWN => format!("`{}`", bytes.escape_ascii()),
        _ => format!("`{}...`", bytes[..SHOWN].escape_ascii()),
    }
}
