//! calicore's query crate.
