//! Typed values, their order and their text.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// The type that an attribute declares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ValueType {
    /// Opaque bytes, held as the text that stood in the file.
    Usr,
    /// A signed 64-bit integer.
    Int,
    /// An unsigned 64-bit integer.
    UInt,
    /// Text.
    Str,
    /// An address, written in hexadecimal.
    Addr,
    /// A 64-bit floating-point number.
    Double,
    /// True or false.
    Bool,
    /// The name of one of these types, held as text.
    Type,
    /// A pointer, held as an address.
    Ptr,
}

impl ValueType {
    /// Every type.
    pub const ALL: [Self; 9] = [
        Self::Usr,
        Self::Int,
        Self::UInt,
        Self::Str,
        Self::Addr,
        Self::Double,
        Self::Bool,
        Self::Type,
        Self::Ptr,
    ];

    /// The type's name in a `.cali` file.
    pub fn name(self) -> &'static str {
        match self {
            Self::Usr => "usr",
            Self::Int => "int",
            Self::UInt => "uint",
            Self::Str => "string",
            Self::Addr => "addr",
            Self::Double => "double",
            Self::Bool => "bool",
            Self::Type => "type",
            Self::Ptr => "ptr",
        }
    }

    /// The inverse of [`name`](Self::name).
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|ty| ty.name() == name)
    }
}

/// One value of an attribute.
///
/// Equality is identity: the same type and the same bits. [`compare`](Self::compare) orders by meaning.
#[derive(Clone, Debug)]
pub enum Value {
    /// A signed integer.
    Int(i64),
    /// An unsigned integer.
    UInt(u64),
    /// A floating-point number.
    Double(f64),
    /// Text.
    Str(Arc<str>),
    /// An address.
    Addr(u64),
    /// True or false.
    Bool(bool),
}

impl Value {
    /// The type of this value.
    pub fn value_type(&self) -> ValueType {
        match self {
            Self::Int(_) => ValueType::Int,
            Self::UInt(_) => ValueType::UInt,
            Self::Double(_) => ValueType::Double,
            Self::Str(_) => ValueType::Str,
            Self::Addr(_) => ValueType::Addr,
            Self::Bool(_) => ValueType::Bool,
        }
    }

    /// Whether this is a quantity: an integer or a floating-point number.
    pub fn is_number(&self) -> bool {
        matches!(self, Self::Int(_) | Self::UInt(_) | Self::Double(_))
    }

    /// The value as a number, unless it is text.
    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Self::Int(n) => Some(n as f64),
            Self::UInt(n) | Self::Addr(n) => Some(n as f64),
            Self::Double(x) => Some(x),
            Self::Bool(b) => Some(f64::from(b)),
            Self::Str(_) => None,
        }
    }

    /// The exact value of an integer, address or boolean.
    #[inline]
    pub fn as_integer(&self) -> Option<i128> {
        match *self {
            Self::Int(n) => Some(n.into()),
            Self::UInt(n) | Self::Addr(n) => Some(n.into()),
            Self::Bool(b) => Some(b.into()),
            Self::Double(_) | Self::Str(_) => None,
        }
    }

    /// The value, if it is text.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Str(text) => Some(text),
            _ => None,
        }
    }

    /// A total order: numbers of any type by size, then NaN, then text by code point.
    pub fn compare(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Str(a), Self::Str(b)) => a.cmp(b),
            (Self::Str(_), _) => Ordering::Greater,
            (_, Self::Str(_)) => Ordering::Less,
            (Self::Double(a), Self::Double(b)) => a.partial_cmp(b).unwrap_or(a.is_nan().cmp(&b.is_nan())),
            (Self::Double(x), n) => compare_mixed(*x, n.as_integer().unwrap_or(0)),
            (n, Self::Double(x)) => compare_mixed(*x, n.as_integer().unwrap_or(0)).reverse(),
            (a, b) => a.as_integer().cmp(&b.as_integer()),
        }
    }
}

/// Compares exactly, also where `integer` has more bits than a double holds.
fn compare_mixed(double: f64, integer: i128) -> Ordering {
    match double.partial_cmp(&(integer as f64)) {
        Some(Ordering::Equal) => (double as i128).cmp(&integer),
        Some(order) => order,
        None => Ordering::Greater,
    }
}

impl PartialEq for Value {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::UInt(a), Self::UInt(b)) | (Self::Addr(a), Self::Addr(b)) => a == b,
            (Self::Double(a), Self::Double(b)) => a.to_bits() == b.to_bits(),
            (Self::Str(a), Self::Str(b)) => a == b,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            _ => false,
        }
    }
}

impl Eq for Value {}

impl Hash for Value {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Int(n) => n.hash(state),
            Self::UInt(n) | Self::Addr(n) => n.hash(state),
            Self::Double(x) => x.to_bits().hash(state),
            Self::Str(text) => text.hash(state),
            Self::Bool(b) => b.hash(state),
        }
    }
}

/// The text of reports: six decimals unless a precision is given, and addresses in bare hexadecimal.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(n) => f.write_str(itoa::Buffer::new().format(*n)),
            Self::UInt(n) => f.write_str(itoa::Buffer::new().format(*n)),
            Self::Double(x) if x.is_nan() => f.write_str("nan"),
            Self::Double(x) => write!(f, "{x:.*}", f.precision().unwrap_or(6)),
            Self::Str(text) => f.write_str(text),
            Self::Addr(n) => write!(f, "{n:x}"),
            Self::Bool(b) => write!(f, "{b}"),
        }
    }
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

value_from!(&str => Str, String => Str, Arc<str> => Str, i64 => Int, u64 => UInt, f64 => Double, bool => Bool);
