//! What a guest in a foreign process asks of Linux and the loader.
//!
//! Nothing here knows of regions, samples or reports.

mod arch;
mod clock;
mod descriptors;
mod discreet;
mod draft;
mod exit_key;
mod futex;
mod images;
mod loader;
mod probe;
pub mod procfs;
mod random;
mod resources;
pub mod signals;
mod stack;
mod thread;

pub use arch::{PAGE_BYTES, cycles};
pub use clock::{clock_ns, cpu_clock, now_ns, process_cpu_seconds, thread_cpu_ns};
pub use descriptors::{leave_the_programs_table, raised};
pub use discreet::{Discreet, errno, keeping_errno, lock, set_errno};
pub use draft::Draft;
pub use exit_key::ExitKey;
pub use futex::{Futex, SharedWord, Word, sleep_until};
pub use images::{Image, any_image, loads, unloads, with_images};
pub use loader::{Library, Scope, own_file, take_loader_error};
pub use probe::{is_readable, is_writable};
pub use random::{fill_random, random_name};
pub use resources::{limit, own_user, set_limit, usage};
pub use stack::{map_stack, with_room};
pub use thread::{current_cpu, is_alive, name_thread, signal_thread, thread_id};
