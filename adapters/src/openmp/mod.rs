//! OpenMP's constructs.
