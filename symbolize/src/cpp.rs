//! C++ names, spelled as `c++filt` and `__cxa_demangle` spell them.
//!
//! libstdc++'s own demangler calls `malloc` and is not in every process, so cpp_demangle does the
//! work, and the common differences in its spelling are evened out here.

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

use crate::demangle::Bounded;

/// cpp_demangle's default of 96 is too low for Kokkos and RAJA.
const MAX_RECURSION: u32 = 256;

/// An empty parameter pack leaves its comma and its `const&` behind.
const EMPTY_PACKS: [(&str, &str); 7] = [
    (", >", ">"),
    ("<, ", "<"),
    (", , ", ", "),
    (", )", ")"),
    (", &&)", ")"),
    (", const&)", ")"),
    ("(&&)", "()"),
];

const LITERAL_SUFFIXES: [(&str, &str); 5] = [
    ("(unsigned int)", "u"),
    ("(long)", "l"),
    ("(unsigned long)", "ul"),
    ("(long long)", "ll"),
    ("(unsigned long long)", "ull"),
];

/// The full signature for a symbol without suffixes, if it is a C++ symbol.
pub(crate) fn demangle(symbol: &str) -> Option<String> {
    let encoding = symbol.strip_prefix("_Z")?;
    let (prefix, encoding) = match encoding.split_at_checked(2)? {
        // Each offset of a thunk ends in an underscore.
        ("Th", rest) => ("non-virtual thunk to ", rest.split_once('_')?.1),
        ("Tv", rest) => ("virtual thunk to ", rest.splitn(3, '_').nth(2)?),
        _ => ("", encoding),
    };
    let options = ParseOptions::default().recursion_limit(MAX_RECURSION);
    let parsed = Symbol::new_with_options(format!("_Z{encoding}"), &options).ok()?;
    let mut name = Bounded(prefix.into());
    parsed.structured_demangle(&mut name, &DemangleOptions::new().recursion_limit(MAX_RECURSION)).ok()?;
    let mut name = name.0;
    // Without a pack, `(&&)` is a reference to a function or an array.
    if encoding.contains("JE") {
        for (artifact, plain) in EMPTY_PACKS {
            name = replace_unless(name, artifact, plain, |rest| {
                artifact == "(&&)" && rest.starts_with(['(', ' '])
            });
        }
    }
    let istream = "std::basic_istream<char, std::char_traits<char> >";
    name = replace_unless(name, istream, "std::istream", |rest| {
        rest.starts_with("::basic_") || rest.starts_with("::~")
    });
    Some(LITERAL_SUFFIXES.into_iter().fold(name, with_suffix))
}

/// Replaces `old`, except where `is_kept` says so for the text that follows it.
fn replace_unless(name: String, old: &str, new: &str, is_kept: impl Fn(&str) -> bool) -> String {
    rewrite(name, old, |rest, out| out.extend([if is_kept(rest) { old } else { new }, rest]))
}

/// From `(unsigned int)16` to `16u`.
fn with_suffix(name: String, (cast, suffix): (&str, &str)) -> String {
    rewrite(name, cast, |rest, out| {
        let (number, after) =
            rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '-').unwrap_or(rest.len()));
        let is_number = number.ends_with(|c: char| c.is_ascii_digit());
        out.extend(if is_number { [number, suffix, after] } else { [cast, number, after] });
    })
}

/// Has `write` put something in the place of each `pattern` and the text up to the next.
fn rewrite(name: String, pattern: &str, write: impl Fn(&str, &mut String)) -> String {
    let Some((first, others)) = name.split_once(pattern) else { return name };
    let mut out = String::from(first);
    others.split(pattern).for_each(|rest| write(rest, &mut out));
    out
}
