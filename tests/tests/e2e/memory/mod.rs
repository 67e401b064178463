//! Allocations and resident memory.
