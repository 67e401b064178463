//! calicore's sampler crate.
