//! calicore's bindings crate.
