//! calicore's runtime crate.
