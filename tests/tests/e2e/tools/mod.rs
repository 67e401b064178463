//! Other tools that are told of regions.
