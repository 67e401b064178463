//! calicore's viewer crate.
