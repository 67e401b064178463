//! calicore's topology crate.
