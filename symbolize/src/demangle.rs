//! From a symbol to the name that a report shows.
//!
//! The pieces and copies that an optimizer makes of a function all get the function's name, so
//! that their samples add up. Other suffixes, such as that of an OpenMP body, stay.

use std::fmt::{self, Write};

use crate::{cpp, fortran};

/// Substitutions let a short symbol stand for a name of any length.
const MAX_NAME_BYTES: usize = 64 << 10;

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
    } else if let Some(name) = cpp::demangle(base) {
        if suffix.is_empty() { name } else { format!("{name} [clone {suffix}]") }
    } else {
        fortran::demangle(base, is_fortran).unwrap_or_else(|| base.into()) + &suffix
    };
    printable(&name)
}

/// Text from a damaged file must not break a report's lines.
pub(crate) fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

/// Splits before the first dot that is not part of the name.
fn split_suffix(symbol: &str) -> (&str, &str) {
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

/// A name that refuses to grow without end.
#[derive(Default)]
pub(crate) struct Bounded(pub String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > MAX_NAME_BYTES { Err(fmt::Error) } else { self.0.write_str(text) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAMES: [(&str, &str); 40] = [
        ("_ZN9LAMMPS_NS9PairLJCut7computeEii", "LAMMPS_NS::PairLJCut::compute(int, int)"),
        ("_Z1fi.isra.0.cold", "f(int)"),
        ("_Z1fi._omp_fn.12.cold", "f(int) [clone ._omp_fn.12]"),
        ("_ZL1fv.__uniq.123.llvm.456", "f()"),
        ("_Z1fv.omp_outlined", "f() [clone .omp_outlined]"),
        ("_ZThn16_N1A1fEv", "non-virtual thunk to A::f()"),
        ("_ZTv0_n24_N1AD1Ev", "virtual thunk to A::~A()"),
        ("_Z1fIiJEEvT_DpOT0_", "void f<int>(int)"),
        ("_Z1fIiJEEvT_DpRKT0_", "void f<int>(int)"),
        ("_Z1fIJEEvDpOT_", "void f<>()"),
        ("_Z1fILm3ELj4ELln5EEvl", "void f<3ul, 4u, -5l>(long)"),
        ("_Z4readRSi", "read(std::istream&)"),
        ("_ZZ4mainENKUliE_clEi", "main::{lambda(int)#1}::operator()(int) const"),
        ("_ZN3foo3barE", "foo::bar"),
        ("_Znot", "_Znot"),
        ("_ZGVdN4v_sin", "_ZGVdN4v_sin"),
        ("_ZN4mesh4step17h0123456789abcdefE.llvm.77", "mesh::step"),
        ("_ZN19_$LT$mesh..Grid$GT$3new17h0123456789abcdefE", "<mesh::Grid>::new"),
        ("_RNvCs1234_4mesh4step.cold.1", "mesh::step"),
        ("solve.constprop.0.part.3", "solve"),
        ("solve.lto_priv.0", "solve"),
        ("solve.avx2", "solve.avx2"),
        ("main._omp_fn.0", "main._omp_fn.0"),
        (".omp_outlined..3", ".omp_outlined..3"),
        ("memcpy@@GLIBC_2.14", "memcpy"),
        ("two\nlines", "two\u{fffd}lines"),
        ("__heat_eq_MOD_step.constprop.0", "heat_eq::step"),
        ("__heat.impl_MOD_step._omp_fn.1", "heat::impl::step._omp_fn.1"),
        ("heat_mp_step_", "heat::step"),
        ("heat_mp_step_IP_flux_", "heat::step::flux"),
        ("gmp_mp_add", "gmp_mp_add"),
        ("_QMheatPstep", "heat::step"),
        ("_QMheatSimplFstepPflux", "heat::impl::step::flux"),
        ("_QFPflux", "flux"),
        ("_QPstep", "step"),
        ("_QuickPath", "_QuickPath"),
        ("_QQmain", "MAIN"),
        ("MAIN__._omp_fn.0", "MAIN._omp_fn.0"),
        ("flux.0", "flux"),
        ("dgemm_", "dgemm_"),
    ];

    #[test]
    fn each_scheme_gives_the_name_in_the_source() {
        for (symbol, name) in NAMES {
            assert_eq!(demangle(symbol.as_bytes(), false), name);
        }
        assert_eq!(demangle(b"dgemm_.cold", true), "dgemm");
    }

    #[test]
    fn a_name_that_doubles_with_each_substitution_stays_mangled() {
        let levels = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ".chars().map(|id| format!("S_IS{id}_S{id}_E"));
        let symbol = format!("_Z1f1AIiE{}", levels.collect::<String>());
        assert_eq!(demangle(symbol.as_bytes(), false), symbol);
    }

    #[test]
    fn endless_nesting_stays_mangled() {
        let check = || {
            for level in ["P", "1AI", "F", "Z", "DT", "A_"] {
                let symbol = format!("_Z1f{}i", level.repeat(10_000));
                assert_eq!(demangle(symbol.as_bytes(), false), symbol);
            }
        };
        // The deepest recursion takes under 512 KiB when optimized, and eight times that when not.
        let stack_bytes = if cfg!(debug_assertions) { 4 << 20 } else { 512 << 10 };
        std::thread::Builder::new().stack_size(stack_bytes).spawn(check).unwrap().join().unwrap();
    }

    #[test]
    fn mutated_symbols_give_one_line() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let [mut symbol, other] = [(); 2].map(|()| random.choice(NAMES).unwrap().0.as_bytes().to_vec());
            let at = random.usize(..symbol.len());
            symbol[at] = random.u8(1..);
            symbol.splice(at..at + random.usize(..2), other[random.usize(..other.len())..].iter().copied());
            assert_eq!(demangle(&symbol, random.bool()).lines().count(), 1, "{}", symbol.escape_ascii());
        }
    }
}
