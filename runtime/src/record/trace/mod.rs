//! A trace in its compact form: each thread's [`Tracer`] fills a [`Buffer`], and full ones go to the channel's [`Spill`].

mod buffer;
mod format;
mod spill;
mod tracer;

pub use buffer::Buffer;
pub use format::Decoder;
pub use spill::{Spill, Trace};
pub use tracer::{Form, Tracer};
