//! From a symbol to the name that a report shows.
//!
//! The pieces and copies that an optimizer makes of a function all get the function's name, so
//! that their samples add up. Other suffixes, such as that of an OpenMP body, stay.

use std::fmt::{self, Write};

use cpp_demangle::{DemangleOptions, ParseOptions};

use crate::fortran;

/// Substitutions let a short symbol stand for a name of any length.
const MAX_NAME_BYTES: usize = 64 << 10;
/// cpp_demangle's default of 96 is too low for Kokkos and RAJA.
const MAX_RECURSION: u32 = 256;

/// What GCC and LLVM append, after a dot, to a piece or copy of a function.
const CLONE_WORDS: [&str; 12] = [
    "cold",
    "isra",
    "constprop",
    "part",
    "clone",
    "lto_priv",
    "localalias",
    "llvm",
    "__uniq",
    "__part",
    "specialized",
    "argprom",
];

/// The readable form of a symbol. One that is not mangled, or is mangled wrongly, is kept.
pub(crate) fn demangle(symbol: &[u8], is_fortran: bool) -> String {
    let symbol = String::from_utf8_lossy(&symbol[..symbol.len().min(MAX_NAME_BYTES)]);
    let symbol = symbol.split('@').next().filter(|name| !name.is_empty()).unwrap_or(&symbol);
    let (base, suffix) = split_suffix(symbol);
    let suffix = without_clone_words(suffix);
    let name = if let Some(name) = rust(base) {
        name + &suffix
    } else if let Some(name) = cpp(base) {
        if suffix.is_empty() { name } else { format!("{name} [clone {suffix}]") }
    } else {
        fortran::demangle(base, is_fortran).unwrap_or_else(|| base.into()) + &suffix
    };
    // A damaged name must not break a report's lines.
    if name.contains(char::is_control) { name.replace(char::is_control, "\u{fffd}") } else { name }
}

/// Splits before the first dot that is not part of the name.
pub(crate) fn split_suffix(symbol: &str) -> (&str, &str) {
    // Clang's `.omp_outlined.` is a whole name. Rust and gfortran have dots in theirs.
    if symbol.starts_with('.') {
        return (symbol, "");
    }
    let name_end = rust_hash_end(symbol).or_else(|| symbol.find("_MOD_")).unwrap_or(0);
    symbol[name_end..].find('.').map_or((symbol, ""), |dot| symbol.split_at(name_end + dot))
}

/// Drops the clone words, each with its number, and the number of a nested function.
fn without_clone_words(suffix: &str) -> String {
    let mut kept = String::new();
    let mut is_dropped = true;
    for word in suffix.split('.').skip(1) {
        if !word.bytes().all(|byte| byte.is_ascii_digit()) {
            is_dropped = CLONE_WORDS.contains(&word);
        }
        if !is_dropped {
            kept.extend([".", word]);
        }
    }
    kept
}

/// Rust's older scheme looks like C++'s, but ends in `17h`, 16 hexadecimal digits and `E`.
fn rust_hash_end(symbol: &str) -> Option<usize> {
    let is_hash = |text: &[u8]| matches!(text, [b'1', b'7', b'h', digits @ .., b'E'] if digits.iter().all(u8::is_ascii_hexdigit));
    symbol.starts_with("_ZN").then(|| symbol.as_bytes().windows(20).position(is_hash))?.map(|at| at + 20)
}

fn rust(symbol: &str) -> Option<String> {
    if !symbol.starts_with("_R") && rust_hash_end(symbol) != Some(symbol.len()) {
        return None;
    }
    let mut name = Bounded::default();
    write!(name, "{:#}", rustc_demangle::try_demangle(symbol).ok()?).ok()?;
    Some(name.0)
}

fn cpp(symbol: &str) -> Option<String> {
    let encoding = symbol.strip_prefix("_Z")?;
    // cpp_demangle has its own words for these; users know those of c++filt.
    let skip_numbers = |rest: &'_ str, count: usize| Some(rest.splitn(count + 1, '_').nth(count)?.to_owned());
    let (prefix, encoding) = match encoding.split_at_checked(2)? {
        ("Th", rest) => ("non-virtual thunk to ", skip_numbers(rest, 1)?),
        ("Tv", rest) => ("virtual thunk to ", skip_numbers(rest, 2)?),
        _ => ("", encoding.to_owned()),
    };
    let options = ParseOptions::default().recursion_limit(MAX_RECURSION);
    let parsed = cpp_demangle::Symbol::new_with_options(format!("_Z{encoding}"), &options).ok()?;
    let mut name = Bounded(prefix.into());
    parsed.structured_demangle(&mut name, &DemangleOptions::new().recursion_limit(MAX_RECURSION)).ok()?;
    Some(name.0)
}

#[derive(Default)]
struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > MAX_NAME_BYTES { Err(fmt::Error) } else { self.0.write_str(text) }
    }
}
