//! calicore's configs crate.
