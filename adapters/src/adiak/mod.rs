//! Run metadata from LLNL's Adiak, whether it is linked statically, shared or loaded later.

mod abi;
mod value;

use std::ffi::{c_char, c_int, c_void};
use std::ptr;

use calicore_os::keeping_errno;
use calicore_profile::{Context, Properties, Value, ValueType};

use abi::{Adiak, CONTROL, Datatype, Datum};

/// The version of the interface for tools.
const INTERFACE: c_int = 1;
/// Asks for `list of int`, not `{%d}`.
const LONG_FORM: c_int = 1;
/// What Caliper makes of a global.
const GLOBAL: Properties = Properties::GLOBAL
    .union(Properties::SKIP_EVENTS)
    .union(Properties::SCOPE_PROCESS)
    .union(Properties::UNALIGNED);

struct Pair {
    name: String,
    value: Value,
    type_name: String,
    category: c_int,
    subcategory: String,
}

struct Visit<'a> {
    adiak: &'a Adiak,
    pairs: Vec<Pair>,
}

/// Makes Adiak's values of these categories globals. Does nothing in a program without Adiak.
///
/// Adiak has no lock, so this belongs on a thread of the program. A name that records use is left out.
pub fn import(categories: &[i32], context: &mut Context) {
    if categories.is_empty() {
        return;
    }
    keeping_errno(|| {
        let Some(adiak) = Adiak::find() else { return };
        let mut visit = Visit { adiak: &adiak, pairs: Vec::new() };
        for &category in categories {
            // SAFETY: `take` gets the pointer that it expects, and only during the call.
            unsafe { (adiak.list)(INTERFACE, category, take, ptr::from_mut(&mut visit).cast()) };
        }
        visit.pairs.into_iter().for_each(|pair| pair.store(context));
    });
}

unsafe extern "C" fn take(
    name: *const c_char,
    category: c_int,
    subcategory: *const c_char,
    datum: *const Datum,
    datatype: *const Datatype,
    visit: *mut c_void,
) {
    // SAFETY: Adiak passes one of its pairs and our pointer. The name of a type comes from `malloc`, and is ours.
    unsafe {
        let Visit { adiak, pairs } = &mut *visit.cast::<Visit<'_>>();
        let value = datum
            .as_ref()
            .filter(|_| category != CONTROL)
            .and_then(|&datum| value::read(adiak, datum, datatype));
        let (Some(name), Some(value)) = (value::text(name), value) else { return };
        let described = (adiak.describe)(datatype, LONG_FORM);
        let type_name = value::text(described).unwrap_or_default();
        libc::free(described.cast());
        let subcategory = value::text(subcategory).filter(|text| !text.is_empty()).unwrap_or("none".into());
        pairs.push(Pair { name, value, type_name, category, subcategory });
    }
}

impl Pair {
    fn store(self, context: &mut Context) {
        let metadata: [(&str, Value); 3] = [
            ("adiak.type", self.type_name.into()),
            ("adiak.category", i64::from(self.category).into()),
            ("adiak.subcategory", self.subcategory.into()),
        ];
        let metadata = metadata
            .map(|(key, value)| (context.attribute(key, value.value_type(), Properties::SKIP_EVENTS), value));
        let attr = context.attribute(&self.name, self.value.value_type(), GLOBAL);
        let attribute = context.attr(attr);
        let value = converted(self.value, attribute.value_type).filter(|_| attribute.is(Properties::GLOBAL));
        if let Some(value) = value {
            metadata.into_iter().for_each(|(key, value)| context.set_metadata(attr, key, value));
            context.set_global(attr, value);
        }
    }
}

/// The program may have a global of the same name and another type.
fn converted(value: Value, wanted: ValueType) -> Option<Value> {
    match wanted {
        _ if wanted == value.value_type() => Some(value),
        ValueType::Str => Some(value.to_string().into()),
        ValueType::Double => value.as_f64().map(Value::Double),
        ValueType::Int => value.as_integer()?.try_into().ok().map(Value::Int),
        ValueType::UInt => value.as_integer()?.try_into().ok().map(Value::UInt),
        _ => None,
    }
}
