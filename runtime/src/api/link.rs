//! How the Rust API reaches a runtime: its own copy, or that of a `libcaliper.so` in the process.
//!
//! The two may come from different compilers and have different allocators, so all that crosses has
//! a C layout and is borrowed. Any change to a type here needs a new number in [`EXPORT`], and in
//! the library's function of that name.

use std::ffi::{CStr, c_void};
use std::marker::PhantomData;
use std::sync::LazyLock;
use std::{mem, ptr, slice};

use calicore_os::Scope;
use calicore_profile::ValueType;

use super::Value;
use crate::entry::{self, Attr, Datum, Manager};

const EXPORT: &CStr = c"calicore_rust_table_1";

/// The id of an attribute that could not be made.
pub(super) const NO_ID: u64 = u64::MAX;

/// The entry points of one runtime.
#[repr(C)]
pub struct Table {
    begin: extern "C" fn(u64, Text<'_>),
    end: extern "C" fn(u64, Text<'_>),
    serve: extern "C" fn(Request<'_>) -> u64,
}

/// Those of this copy, for the library to export.
pub static TABLE: Table = Table { begin: begin_here, end: end_here, serve };

static LIBRARY: LazyLock<Option<&Table>> = LazyLock::new(|| {
    let find = |name| Some(Scope::GLOBAL.address(name)).filter(|found| !found.is_null());
    let Some(export) = find(EXPORT) else {
        if find(c"calicore_begin_region").is_some() {
            entry::complain(
                "this program's Rust annotations and libcaliper.so are from releases that cannot share a profile\n\
                 help: build both from one release of calicore",
            );
        }
        return None;
    };
    // SAFETY: only our library has this name; it declares it so, and is never unloaded.
    Some(unsafe { mem::transmute::<*mut c_void, extern "C" fn() -> &'static Table>(export) }())
});

/// A `&str` with a C layout.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Text<'a>(*const u8, usize, PhantomData<&'a str>);

impl<'a> From<&'a str> for Text<'a> {
    #[inline]
    fn from(text: &'a str) -> Self {
        Self(text.as_ptr(), text.len(), PhantomData)
    }
}

impl<'a> Text<'a> {
    #[inline]
    fn get(self) -> &'a str {
        // SAFETY: the parts are those of a `&'a str`.
        unsafe { str::from_utf8_unchecked(slice::from_raw_parts(self.0, self.1)) }
    }
}

/// A [`Value`] with a C layout.
#[repr(C)]
pub(super) enum Given<'a> {
    Int(i64),
    UInt(u64),
    Double(f64),
    Bool(bool),
    Text(Text<'a>),
}

impl<'a> From<Value<'a>> for Given<'a> {
    fn from(value: Value<'a>) -> Self {
        match value {
            Value::Int(number) => Self::Int(number),
            Value::UInt(number) => Self::UInt(number),
            Value::Double(number) => Self::Double(number),
            Value::Bool(truth) => Self::Bool(truth),
            Value::Text(text) => Self::Text(text.into()),
        }
    }
}

impl<'a> Given<'a> {
    fn datum(self) -> Datum<'a> {
        match self {
            Self::Int(number) => Datum::Int(number),
            Self::UInt(number) => Datum::UInt(number),
            Self::Double(number) => Datum::Double(number),
            Self::Bool(truth) => Datum::Bool(truth),
            Self::Text(text) => Datum::Text(text.get().as_bytes()),
        }
    }
}

/// Where the runtime leaves an error, in the caller's own memory.
#[repr(C)]
pub(super) struct Reply<'a> {
    place: &'a mut Option<String>,
    store: extern "C" fn(&mut Option<String>, Text<'_>),
}

impl<'a> Reply<'a> {
    pub(super) fn to(place: &'a mut Option<String>) -> Self {
        extern "C" fn store(place: &mut Option<String>, text: Text<'_>) {
            *place = Some(text.get().into());
        }
        Self { place, store }
    }
}

/// A manager, which lives in the runtime that made it until the handle is dropped.
#[derive(Debug)]
#[repr(transparent)]
pub(super) struct Handle(u64);

impl Handle {
    pub(super) fn new() -> Self {
        Self(call(Request::NewManager))
    }

    fn pointer(&self) -> *mut Manager {
        ptr::with_exposed_provenance_mut(self.0 as usize)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        call(Request::DeleteManager(self));
    }
}

/// Every call but the begin and the end of text. Attributes go by their ids.
#[repr(C)]
pub(super) enum Request<'a> {
    Init,
    ConfigSet(Text<'a>, Text<'a>),
    ConfigPreset(Text<'a>, Text<'a>),
    Flush,
    /// The name, the name of the type, and the properties. Gives the id.
    Attribute(Text<'a>, Text<'a>, u32),
    /// The loop's name. Gives the id.
    IterationAttribute(Text<'a>),
    Begin(u64, Given<'a>),
    Set(u64, Given<'a>),
    End(u64),
    /// The name, the callback and its argument. Gives 1 if it was added.
    AddSource(Text<'a>, extern "C" fn(usize) -> f64, usize),
    /// For [`Handle`] only.
    NewManager,
    DeleteManager(&'a Handle),
    Manager(&'a Handle, Order<'a>, Reply<'a>),
}

/// What a manager is to do.
#[repr(C)]
pub(super) enum Order<'a> {
    Add(Text<'a>),
    Check(Text<'a>),
    /// The option and its value.
    Default(Text<'a>, Text<'a>),
    /// The recipe, the option and its value.
    DefaultFor(Text<'a>, Text<'a>, Text<'a>),
    ConfigSpec(Text<'a>),
    OptionSpec(Text<'a>),
    Load(Text<'a>),
    Start,
    Stop,
    Flush,
}

/// Opens a region of `attribute`, which is one with a fixed id.
#[inline(always)]
pub(super) fn begin(attribute: Attr, name: &str) {
    match *LIBRARY {
        Some(library) => (library.begin)(attribute.id(), name.into()),
        None => entry::begin(attribute, name.as_bytes()),
    }
}

/// Closes it.
#[inline(always)]
pub(super) fn end(attribute: Attr, name: &str) {
    match *LIBRARY {
        Some(library) => (library.end)(attribute.id(), name.into()),
        None => entry::end(attribute, Some(name.as_bytes())),
    }
}

/// Makes any other call.
#[inline]
pub(super) fn call(request: Request<'_>) -> u64 {
    (LIBRARY.unwrap_or(&TABLE).serve)(request)
}

extern "C" fn begin_here(id: u64, name: Text<'_>) {
    with_attribute(id, |attribute| entry::begin(attribute, name.get().as_bytes()));
}

extern "C" fn end_here(id: u64, name: Text<'_>) {
    with_attribute(id, |attribute| entry::end(attribute, Some(name.get().as_bytes())));
}

/// An attribute that could not be made was reported then.
#[inline(always)]
fn with_attribute(id: u64, work: impl FnOnce(Attr)) {
    if let Some(attribute) = entry::attribute(id) {
        work(attribute);
    }
}

extern "C" fn serve(request: Request<'_>) -> u64 {
    let id_of = |attribute: Option<Attr>| attribute.map_or(NO_ID, |attribute| attribute.id());
    match request {
        Request::Init => entry::init(),
        Request::ConfigSet(name, value) => entry::config_set(name.get(), value.get()),
        Request::ConfigPreset(name, value) => entry::config_preset(name.get(), value.get()),
        Request::Flush => entry::flush(false),
        Request::Attribute(name, type_name, properties) => {
            let name = name.get().as_bytes();
            let create =
                || entry::create_attribute(name, ValueType::from_name(type_name.get())?, properties, &[]);
            return id_of(entry::find_attribute(name).or_else(create));
        }
        Request::IterationAttribute(name) => return id_of(entry::iteration_attribute(name.get().as_bytes())),
        Request::Begin(id, value) => {
            with_attribute(id, |attribute| entry::begin_value(attribute, value.datum()))
        }
        Request::Set(id, value) => with_attribute(id, |attribute| entry::set(attribute, value.datum())),
        Request::End(id) => with_attribute(id, |attribute| entry::end(attribute, None::<&[u8]>)),
        Request::AddSource(name, read, user) => {
            return entry::add_source(name.get(), Box::new(move || read(user))).into();
        }
        Request::NewManager => return Box::into_raw(Box::new(Manager::new())).expose_provenance() as u64,
        // SAFETY: this runtime boxed the manager, and the handle is being dropped.
        Request::DeleteManager(handle) => drop(unsafe { Box::from_raw(handle.pointer()) }),
        Request::Manager(handle, order, reply) => {
            // SAFETY: this runtime boxed the manager, which lives as long as the handle.
            if let Some(error) = obey(unsafe { &*handle.pointer() }, order) {
                (reply.store)(reply.place, error.as_str().into());
            }
        }
    }
    0
}

/// Gives the error of this order, which the manager then forgets.
fn obey(manager: &Manager, order: Order<'_>) -> Option<String> {
    match order {
        Order::Check(config) => return manager.check(config.get(), false),
        Order::Add(config) => _ = manager.add(config.get(), None),
        Order::Default(option, value) => manager.set_default(None, option.get(), value.get()),
        Order::DefaultFor(recipe, option, value) => {
            manager.set_default(Some(recipe.get()), option.get(), value.get())
        }
        Order::ConfigSpec(json) => manager.add_config_spec(json.get()),
        Order::OptionSpec(json) => manager.add_option_spec(json.get()),
        Order::Load(path) => manager.load(path.get()),
        Order::Start => manager.start(),
        Order::Stop => manager.stop(),
        Order::Flush => manager.flush(),
    }
    manager.take_error()
}
