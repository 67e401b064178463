//! calicore's regions crate.
