//! calicore's symbolize crate.
