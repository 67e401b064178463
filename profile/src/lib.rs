//! Attributes, the context tree and records, and the `.cali` files that hold them.
//!
//! A [`Context`] names things: attributes, and a tree whose nodes each pair an attribute with a
//! value. A [`Record`] points at some nodes and adds values of its own. A [`Profile`] is a context
//! with its records in memory; [`cali`] streams them instead.
//!
//! This code runs inside the measured program. It starts no thread and never recurses over data.
//!
//! ```
//! use calicore_profile::{Profile, Properties, ValueType};
//!
//! let mut profile = Profile::new();
//! let region = profile.attribute("region", ValueType::Str, Properties::NESTED);
//! let count = profile.attribute("count", ValueType::UInt, Properties::AS_VALUE);
//! let main = profile.child(None, region, "main".into());
//! profile.push_record(&[main], &[(count, 3u64.into())]);
//!
//! let mut file = Vec::new();
//! profile.write_cali(&mut file)?;
//! let mut copy = Profile::new();
//! assert!(copy.read_cali(&file[..]).damage.is_empty());
//! assert_eq!(copy.records().len(), 1);
//! # Ok::<(), std::io::Error>(())
//! ```

mod adopt;
mod attribute;
pub mod cali;
mod context;
pub mod leb128;
mod paths;
mod profile;
mod record;
mod value;
pub mod wire;

pub use adopt::Adoption;
pub use attribute::{AttrId, Attribute, Properties};
pub use context::{Context, Node, NodeId};
pub use paths::Paths;
pub use profile::Profile;
pub use record::{Entry, Record, RecordBuf, Records};
pub use value::{Value, ValueType};
