//! OMPT's entry point.
