//! calicore's profile crate.
