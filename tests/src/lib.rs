//! calicore's tests crate.
