//! Tells other tools of ranges in time, through NVTX, ROCTx and Intel's ITT.
//!
//! A tool is loaded once, and stays. Its functions may lock, allocate and write.

mod itt;
mod nvtx;
mod roctx;

use std::ffi::{CStr, c_void};
use std::ptr;

use calicore_regions::Attr;
pub use itt::load as load_itt;
pub use nvtx::load as load_nvtx;
pub use roctx::load as load_roctx;

/// What a tool has made for a domain or a name, or nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handle(*mut c_void);

// SAFETY: all three interfaces let any thread use a handle.
unsafe impl Send for Handle {}

impl Handle {
    /// The default domain, or a name that needs no handle.
    pub const NONE: Self = Self(ptr::null_mut());
}

/// How a range is shown. Its handles are from the tool that gets it.
#[derive(Clone, Copy, Debug)]
pub struct Look {
    /// From [`Tool::domain`].
    pub domain: Handle,
    /// From [`Tool::name`].
    pub name: Handle,
    /// Any number. The same one gives the same colour.
    pub hue: u32,
}

/// A loaded tool.
pub trait Tool: Send + Sync {
    /// The domain for the values of `attr`. Each has its own stack on each thread.
    fn domain(&self, attr: Attr) -> Handle;

    /// What stands for `text` in a [`Look`].
    fn name(&self, _text: &CStr) -> Handle {
        Handle::NONE
    }

    /// Whether it takes values of `attr` at all.
    fn takes(&self, _attr: Attr) -> bool {
        true
    }

    /// Whether `attr` has a stack to [`push`](Self::push) on.
    fn has_stack(&self, _attr: Attr) -> bool {
        true
    }

    /// Opens a range on the calling thread's stack.
    fn push(&self, look: Look, text: &CStr);

    /// Closes the innermost range of its domain.
    fn pop(&self, look: Look);

    /// Opens a range that need not nest, and gives its id.
    fn start(&self, look: Look, text: &CStr) -> u64;

    /// Closes such a range, from any thread.
    fn stop(&self, look: Look, id: u64);
}

/// A tool, or why there is none and what would help.
pub type Loaded = Result<&'static dyn Tool, String>;
