//! Begin, set, end and get, for attributes of any type, by id and by name.

use std::ffi::c_int;

use calicore_profile::Properties;
use calicore_runtime::entry::{self, Attr, Datum};

use crate::attributes::{create, known};
use crate::boundary::{Array, Str, User, complain, each, required};
use crate::types::{c_type, tag};
use crate::variant::{Variant, cali_make_variant};

/// `calicore_value_fn`.
pub type VisitValue = Option<extern "C" fn(User, u64, Variant<'static>)>;

const UNALIGNED: u32 = Properties::UNALIGNED.bits();
const GLOBAL: u32 = UNALIGNED | Properties::GLOBAL.bits() | Properties::SKIP_EVENTS.bits();

/// Pushes a value, on the fast path if it is text.
#[inline(always)]
pub fn begin(attribute: Attr, datum: Datum<'_>) {
    match datum {
        Datum::Text(text) => entry::begin(attribute, text),
        _ => entry::begin_value(attribute, datum),
    }
}

/// Pops a value.
#[inline(always)]
pub fn end(attribute: Attr) {
    entry::end_value(attribute);
}

/// Shows the program a list of values.
pub fn each_value(list: impl FnOnce() -> Vec<(Attr, Datum<'static>)>, visit: VisitValue, user: User) {
    if let Some(visit) = required(visit, "a callback") {
        each(list, |&(attribute, datum)| visit(user, attribute.id(), Variant::of(attribute, datum)));
    }
}

/// Exports `name(id, value)`, which hands the value to `change`.
macro_rules! by_id {
    ($($name:ident($value:ident: $type:ty) => $change:path, $datum:expr;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(id: u64, $value: $type) {
            if let Some(attribute) = known(id) {
                $change(attribute, $datum);
            }
        }
    )*};
}

by_id! {
    cali_begin_double(value: f64) => begin, Datum::Double(value);
    cali_begin_int(value: c_int) => begin, Datum::Int(value.into());
    cali_set_double(value: f64) => entry::set, Datum::Double(value);
    cali_set_int(value: c_int) => entry::set, Datum::Int(value.into());
    cali_set_string(value: Str<'_>) => entry::set, Datum::Text(value.value());
}

/// Exports `name(attribute's name, value)`, which first makes the attribute with this type and these properties.
macro_rules! by_name {
    ($($name:ident($($value:ident: $type:ty)?) => $change:path, $tag:ident, $properties:expr, $datum:expr;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(name: Str<'_> $(, $value: $type)?) {
            if let Some(attribute) = create(name.bytes(), tag::$tag, $properties, &[]) {
                $change(attribute, $datum);
            }
        }
    )*};
}

by_name! {
    cali_begin_byname() => begin, BOOL, 0, Datum::Bool(true);
    cali_begin_double_byname(value: f64) => begin, DOUBLE, 0, Datum::Double(value);
    cali_begin_int_byname(value: c_int) => begin, INT, 0, Datum::Int(value.into());
    cali_begin_string_byname(value: Str<'_>) => begin, STRING, 0, Datum::Text(value.value());
    cali_set_double_byname(value: f64) => entry::set, DOUBLE, UNALIGNED, Datum::Double(value);
    cali_set_int_byname(value: c_int) => entry::set, INT, UNALIGNED, Datum::Int(value.into());
    cali_set_string_byname(value: Str<'_>) => entry::set, STRING, UNALIGNED, Datum::Text(value.value());
    cali_set_global_double_byname(value: f64) => entry::set, DOUBLE, GLOBAL, Datum::Double(value);
    cali_set_global_int_byname(value: c_int) => entry::set, INT, GLOBAL, Datum::Int(value.into());
    cali_set_global_string_byname(value: Str<'_>) => entry::set, STRING, GLOBAL, Datum::Text(value.value());
    cali_set_global_uint_byname(value: u64) => entry::set, UINT, GLOBAL, Datum::UInt(value);
}

#[unsafe(no_mangle)]
extern "C" fn cali_begin(id: u64) {
    if let Some(attribute) = known(id) {
        begin(attribute, Datum::Bool(true));
    }
}

#[unsafe(no_mangle)]
extern "C" fn cali_begin_string(id: u64, value: Str<'_>) {
    if let Some(attribute) = known(id) {
        entry::begin(attribute, value.name());
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cali_set(id: u64, value: *const u8, size: usize) {
    let Some(attribute) = known(id) else { return };
    // SAFETY: the caller's promise.
    if let Some(datum) = unsafe { cali_make_variant(c_type(attribute.value_type()), value, size) }.datum() {
        entry::set(attribute, datum);
    }
}

#[unsafe(no_mangle)]
extern "C" fn cali_end(id: u64) {
    if let Some(attribute) = known(id) {
        end(attribute);
    }
}

#[unsafe(no_mangle)]
extern "C" fn cali_end_byname(name: Str<'_>) {
    let Some(name) = required(name.bytes(), "an attribute's name") else { return };
    match entry::find_attribute(name) {
        Some(attribute) => end(attribute),
        None => complain(format_args!(
            "end of attribute \"{}\", which never had a value\nhelp: give the end the name of its begin",
            name.escape_ascii()
        )),
    }
}

#[unsafe(no_mangle)]
extern "C" fn calicore_begin_value(id: u64, value: Variant<'_>) {
    if let Some((attribute, datum)) = checked(id, value) {
        begin(attribute, datum);
    }
}

#[unsafe(no_mangle)]
extern "C" fn calicore_set_value(id: u64, value: Variant<'_>) {
    if let Some((attribute, datum)) = checked(id, value) {
        entry::set(attribute, datum);
    }
}

/// An attribute with its value, or a message.
#[inline(always)]
pub fn checked(id: u64, value: Variant<'_>) -> Option<(Attr, Datum<'_>)> {
    let attribute = known(id)?;
    Some((attribute, value.datum_for(attribute)?))
}

/// Exports `name(id, text, length)`.
macro_rules! with_length {
    ($($name:ident => |$attribute:ident, $text:ident| $change:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(id: u64, text: Array<'_, u8>, length: usize) {
            // SAFETY: the caller's promise.
            let $text = unsafe { text.of(length) }.unwrap_or(b"(null)");
            if let Some($attribute) = known(id) {
                $change;
            }
        }
    )*};
}

with_length! {
    calicore_begin_text => |attribute, text| begin(attribute, Datum::Text(text));
    calicore_set_text => |attribute, text| entry::set(attribute, Datum::Text(text));
    calicore_end_text => |attribute, text| entry::end(attribute, Some(text));
}

#[unsafe(no_mangle)]
extern "C" fn cali_get(id: u64) -> Variant<'static> {
    // Asking for an attribute that was not found is no mistake: it has no value.
    let value = |attribute| Some(Variant::of(attribute, entry::get(attribute)?));
    entry::attribute(id).and_then(value).unwrap_or_default()
}

#[unsafe(no_mangle)]
extern "C" fn calicore_each_value(visit: VisitValue, user: User) {
    each_value(entry::context, visit, user);
}

#[unsafe(no_mangle)]
extern "C" fn calicore_each_global(visit: VisitValue, user: User) {
    each_value(entry::globals, visit, user);
}
