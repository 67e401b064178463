//! Calls on the whole process: variables, the start, the flush, and sources.

use std::ffi::{c_char, c_int};

use calicore_runtime::entry;
use calicore_runtime::link::{TABLE, Table};

use crate::boundary::{Str, User, cold, required};

/// Whether flush options have `CALI_FLUSH_CLEAR_BUFFERS`.
pub fn clears(options: c_int) -> bool {
    options & 1 != 0
}

fn configure(change: fn(&str, &str), name: Str<'_>, value: Str<'_>) {
    let value = value.bytes().unwrap_or_default();
    cold(|| name.text("a variable's name").map(|name| change(&name, &String::from_utf8_lossy(value))));
}

#[unsafe(no_mangle)]
extern "C" fn cali_config_set(name: Str<'_>, value: Str<'_>) {
    configure(entry::config_set, name, value);
}

#[unsafe(no_mangle)]
extern "C" fn cali_config_preset(name: Str<'_>, value: Str<'_>) {
    configure(entry::config_preset, name, value);
}

#[unsafe(no_mangle)]
extern "C" fn cali_config_allow_read_env(allow: c_int) {
    entry::allow_environment(allow != 0);
}

#[unsafe(no_mangle)]
extern "C" fn cali_init() {
    entry::init();
}

#[unsafe(no_mangle)]
extern "C" fn cali_is_initialized() -> c_int {
    entry::is_initialized().into()
}

#[unsafe(no_mangle)]
extern "C" fn cali_flush(options: c_int) {
    entry::flush(clears(options));
}

#[unsafe(no_mangle)]
extern "C" fn cali_caliper_version() -> *const c_char {
    entry::CALIPER_VERSION.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn calicore_add_source(
    name: Str<'_>,
    read: Option<extern "C" fn(User) -> f64>,
    user: User,
) -> bool {
    let user = user.expose_provenance();
    let add = || {
        let (name, read) = (name.text("a source's name")?, required(read, "a source's callback")?);
        Some(entry::add_source(&name, Box::new(move || read(std::ptr::with_exposed_provenance_mut(user)))))
    };
    cold(add) == Some(true)
}

/// How the Rust API of a program in this process reaches this runtime.
#[unsafe(no_mangle)]
extern "C" fn calicore_rust_table_1() -> &'static Table {
    &TABLE
}
