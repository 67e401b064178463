//! The `.cali` file format.
//!
//! Reading has four steps, so that a caller with threads can run the costly ones side by side:
//!
//! | Step | Does | Order |
//! |---|---|---|
//! | [`Blocks`] | Cuts a stream into blocks of whole lines | In turn |
//! | [`RawBlock::scan`] | Finds the lines that define nodes | Any |
//! | [`Decoder::define`] | Adds those nodes to the context | In turn |
//! | [`Decoder::records`] | Decodes the records | Any |
//!
//! The result does not depend on where blocks end. [`Profile::read_cali`](crate::Profile::read_cali)
//! runs all four.

mod blocks;
mod damage;
mod decode;
mod ids;
mod scan;
mod shapes;
mod syntax;
mod write;

pub use blocks::{Blocks, RawBlock};
pub use damage::{Damage, DamageList, Fault};
pub use decode::{Decoder, FileSummary, Outcome};
pub use scan::Block;
pub use write::Writer;

use crate::ValueType;

/// The longest line that is read, in bytes.
pub const MAX_LINE_BYTES: usize = 16 << 20;
/// The longest path in the context tree that is read.
pub const MAX_DEPTH: u32 = 100_000;
/// The most nodes on all paths of one record together.
pub const MAX_RECORD_NODES: u32 = 4 * MAX_DEPTH;
/// The most nodes above one attribute: its type, properties and metadata.
pub const MAX_METADATA: u32 = 256;
/// The most nodes that may wait for a later line to define their parent or attribute.
pub const MAX_WAITING: usize = 65_536;

// Every file may use the ids below `FIRST_FREE_ID` without defining them.
const NAME_ID: u64 = 8;
const TYPE_ID: u64 = 9;
const PROPERTIES_ID: u64 = 10;
const FIRST_FREE_ID: u64 = 12;

/// The predefined node that attributes of this type hang under.
fn type_id(value_type: ValueType) -> u64 {
    match value_type {
        ValueType::Usr => 0,
        ValueType::Int => 1,
        ValueType::UInt => 2,
        ValueType::Str => 3,
        ValueType::Addr => 4,
        ValueType::Double => 5,
        ValueType::Bool => 6,
        ValueType::Type => 7,
        ValueType::Ptr => 11,
    }
}

/// The global that marks a profile as ours. It is defined first and given last, so a cut between two lines shows.
pub const VERSION: &str = "calicore.version";
