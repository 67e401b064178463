//! The region log's own source, with loom's atomics, and stand-ins for the little that it uses of others.

#![cfg(test)]

extern crate self as calicore_os;

#[expect(dead_code, reason = "the rest of its crate is missing")]
#[path = "../../src/timeline.rs"]
mod timeline;

type Region = &'static Node;

#[derive(Debug, PartialEq)]
enum Node {
    Unknown,
    Number(u64),
}

impl Node {
    fn unknown() -> Region {
        &Self::Unknown
    }

    fn depth(&self) -> u64 {
        unreachable!("the log does not look at regions")
    }

    fn is_in_region(&self) -> bool {
        unreachable!("the log does not look at regions")
    }
}

struct Discreet;

impl Discreet {
    fn begin() -> Self {
        Self
    }
}

fn process_timeline() -> &'static timeline::Timeline {
    unreachable!("the log does not look at other logs")
}
