//! What a guest in a foreign process asks of Linux and the loader.
//!
//! Nothing here knows of regions, samples or reports.

mod arch;
