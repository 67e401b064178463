//! Adiak's interface for tools. Releases 0.1 to 0.5 only ever added at the ends of these types.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::transmute;

use calicore_os::Scope;

use crate::arch::weak_address;

/// The category of Adiak's own commands to tools.
pub const CONTROL: c_int = 4;

/// The values of [`Datatype::kind`].
pub mod kind {
    pub const LONG: u32 = 1;
    pub const ULONG: u32 = 2;
    pub const INT: u32 = 3;
    pub const UINT: u32 = 4;
    pub const DOUBLE: u32 = 5;
    pub const DATE: u32 = 6;
    pub const TIMEVAL: u32 = 7;
    pub const VERSION: u32 = 8;
    pub const STRING: u32 = 9;
    pub const CATSTRING: u32 = 10;
    pub const PATH: u32 = 11;
    pub const RANGE: u32 = 12;
    pub const SET: u32 = 13;
    pub const LIST: u32 = 14;
    pub const TUPLE: u32 = 15;
    pub const LONGLONG: u32 = 16;
    pub const ULONGLONG: u32 = 17;
    pub const JSON: u32 = 18;
}

/// The start of `adiak_datatype_t`, which all releases share.
#[repr(C)]
pub struct Datatype {
    pub kind: u32,
    scale: u32,
    pub elements: c_int,
    subtype_count: c_int,
    pub subtypes: *const *const Datatype,
}

/// `adiak_value_t`. Its [`Datatype`] says which field is set.
#[derive(Clone, Copy)]
#[repr(C)]
pub union Datum {
    pub long: i64,
    pub int: c_int,
    pub double: f64,
    pub text: *const c_char,
    pub time: *const libc::timeval,
    pub elements: *const Datum,
}

/// Gets a name, category, subcategory, value and type, and the caller's pointer.
pub type Visitor =
    unsafe extern "C" fn(*const c_char, c_int, *const c_char, *const Datum, *const Datatype, *mut c_void);
type List = unsafe extern "C" fn(c_int, c_int, Visitor, *mut c_void);
type Describe = unsafe extern "C" fn(*const Datatype, c_int) -> *mut c_char;
type Count = unsafe extern "C" fn(*const Datatype) -> c_int;
type Element =
    unsafe extern "C" fn(*const Datatype, *const Datum, c_int, *mut *const Datatype, *mut Datum) -> c_int;

const NAMES: [&CStr; 4] =
    [c"adiak_list_namevals", c"adiak_type_to_string", c"adiak_num_subvals", c"adiak_get_subval"];

/// The functions of the program's Adiak.
pub struct Adiak {
    pub list: List,
    pub describe: Describe,
    /// Since 0.4, where a container may point at the program's own data.
    pub containers: Option<(Count, Element)>,
    _loaded: Option<Scope>,
}

impl Adiak {
    pub fn find() -> Option<Self> {
        let linked = [
            weak_address!("adiak_list_namevals"),
            weak_address!("adiak_type_to_string"),
            weak_address!("adiak_num_subvals"),
            weak_address!("adiak_get_subval"),
        ];
        let loaded = |scope: Scope| Self::at(NAMES.map(|name| scope.address(name)), Some(scope));
        Self::at(linked, None).or_else(|| Scope::all("adiak").find_map(loaded))
    }

    fn at([list, describe, count, element]: [*mut c_void; 4], scope: Option<Scope>) -> Option<Self> {
        type Address = *mut c_void;
        // SAFETY: each address is null, or that of the function in `NAMES`, which has this signature.
        unsafe {
            Some(Self {
                list: transmute::<Address, Option<List>>(list)?,
                describe: transmute::<Address, Option<Describe>>(describe)?,
                containers: transmute::<Address, Option<Count>>(count)
                    .zip(transmute::<Address, Option<Element>>(element)),
                _loaded: scope,
            })
        }
    }
}
