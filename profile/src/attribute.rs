//! Attributes: the names, types and metadata of values.

use std::sync::Arc;

use crate::{Value, ValueType};

/// An attribute of one [`Context`](crate::Context). Ids ascend in the order of creation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct AttrId(pub(crate) u32);

impl AttrId {
    /// `cali.attribute.name`, which every context has.
    pub const NAME: Self = Self(0);
    /// `cali.attribute.type`, which every context has.
    pub const TYPE: Self = Self(1);
    /// `cali.attribute.prop`, which every context has.
    pub const PROPERTIES: Self = Self(2);
    /// `attribute.alias`: an attribute's title in reports.
    pub const ALIAS: Self = Self(3);
    /// `attribute.unit`: the unit of an attribute's values.
    pub const UNIT: Self = Self(4);

    /// A dense index, for tables with an entry per attribute.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

bitflags::bitflags! {
    /// An attribute's flags, with Caliper's bit values. Bits without a name here are kept.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Properties: u32 {
        /// Values stand in records, not in the context tree. Metrics need this.
        const AS_VALUE = 1;
        /// Values are not merged into other attributes' branches.
        const NO_MERGE = 2;
        /// One value for the whole process.
        const SCOPE_PROCESS = 12;
        /// One value per thread.
        const SCOPE_THREAD = 20;
        /// Changes trigger no measurement.
        const SKIP_EVENTS = 64;
        /// Reports leave it out unless it is selected.
        const HIDDEN = 128;
        /// Values are part of the region path.
        const NESTED = 256;
        /// Describes the whole run.
        const GLOBAL = 512;
        /// Need not nest properly with other attributes.
        const UNALIGNED = 1024;
        /// A metric that can be aggregated.
        const AGGREGATABLE = 2048;
        const _ = !0;
    }
}

impl Properties {
    /// No flag: values stand in the context tree and are not part of the region path.
    pub const DEFAULT: Self = Self::empty();
    /// What tells records apart, and stands in them.
    pub const KEY: Self = Self::AS_VALUE.union(Self::SKIP_EVENTS);
    /// What a measured value is.
    pub const METRIC: Self = Self::KEY.union(Self::AGGREGATABLE);
}

/// What is known about one attribute.
#[derive(Clone, Debug)]
pub struct Attribute {
    /// Unique within its context.
    pub name: Arc<str>,
    /// The type it was first declared with. Merged files may add values of other types.
    pub value_type: ValueType,
    /// Its flags.
    pub properties: Properties,
    /// Values that describe the attribute itself, such as its unit, in the order of the file.
    pub metadata: Vec<(AttrId, Value)>,
    /// How many records came before it existed. Reports order their columns by this.
    pub position: u64,
    /// Its id in the first file that defined it.
    pub file_id: Option<u64>,
    /// Some node has a value of it.
    pub(crate) in_tree: bool,
    /// Made ahead of the data: a later definition of the same name replaces this one.
    pub(crate) provisional: bool,
}

impl Attribute {
    /// The [`position`](Self::position) of an attribute that is reserved but has had no value.
    pub const UNUSED: u64 = u64::MAX;

    /// Whether all of `flags` are set.
    #[inline]
    pub fn is(&self, flags: Properties) -> bool {
        self.properties.contains(flags)
    }

    /// The innermost metadata value of `key`.
    pub fn meta(&self, key: AttrId) -> Option<&Value> {
        self.metadata.iter().rev().find(|(attr, _)| *attr == key).map(|(_, value)| value)
    }

    /// Its title in reports, if it has one.
    pub fn alias(&self) -> Option<&str> {
        self.meta(AttrId::ALIAS)?.as_str()
    }

    /// The unit of its values, if it has one.
    pub fn unit(&self) -> Option<&str> {
        self.meta(AttrId::UNIT)?.as_str()
    }
}
