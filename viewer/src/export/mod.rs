//! Profiles in the formats of other tools.

mod chrome;
mod folded;
mod gpu;
mod pprof;
mod timeline;

pub use self::chrome::chrome;
pub use self::folded::folded;
pub use self::pprof::pprof;
use crate::Digest;

/// Fails if there is nothing to export.
fn check(digest: &Digest) -> Result<(), String> {
    if digest.total().value > 0.0 {
        return Ok(());
    }
    Err("there are no samples or region times to export\n\
         help: record them with sample-profile(callpath) or runtime-profile; a sampled run must last long enough for a sample"
        .to_owned())
}
