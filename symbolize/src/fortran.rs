//! The names that Fortran compilers give to procedures. All come out as `module::procedure`.

/// What the main program is called, unless debug information has its name.
pub(crate) const MAIN: &str = "MAIN";

/// The readable form of a symbol without suffixes, or `None` if it is not known to be Fortran's.
///
/// C names may end in an underscore too, so one is dropped only if `is_fortran` or after `_mp_`.
pub(crate) fn demangle(symbol: &str, is_fortran: bool) -> Option<String> {
    if matches!(symbol, "MAIN__" | "_QQmain") {
        return Some(MAIN.into());
    }
    gfortran(symbol)
        .or_else(|| flang(symbol))
        .or_else(|| intel(symbol))
        .or_else(|| symbol.strip_suffix('_').filter(|name| is_fortran && !name.is_empty()).map(String::from))
}

/// Compilers write Fortran's names in lower case, which leaves upper case for their markers.
fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_lowercase())
        && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'$'))
}

/// `__module_MOD_procedure`, with `module.submodule` for what is private to a submodule.
fn gfortran(symbol: &str) -> Option<String> {
    let (module, procedure) = symbol.strip_prefix("__")?.split_once("_MOD_")?;
    let is_valid = module.split('.').all(is_name) && !procedure.is_empty();
    is_valid.then(|| format!("{}::{procedure}", module.replace('.', "::")))
}

/// `module_mp_procedure_`, with `_IP_inner` before the last underscore for an internal procedure.
fn intel(symbol: &str) -> Option<String> {
    let mut names: Vec<&str> = symbol.strip_suffix('_')?.split("_IP_").collect();
    if let Some((module, procedure)) = names.first()?.split_once("_mp_") {
        names.splice(..1, [module, procedure]);
    }
    (names.len() > 1 && names.iter().all(|name| is_name(name))).then(|| names.join("::"))
}

/// `_Q`, then each name after its letter: M for a module, S a submodule, F a host, P the procedure.
fn flang(symbol: &str) -> Option<String> {
    let (scopes, procedure) = symbol.strip_prefix("_Q")?.split_once('P')?;
    let mut scopes = scopes.split(['M', 'S', 'F']);
    scopes.next().filter(|before| before.is_empty())?;
    // The main program is a host without a name.
    let names: Vec<&str> = scopes.filter(|name| !name.is_empty()).chain([procedure]).collect();
    names.iter().all(|name| is_name(name)).then(|| names.join("::"))
}
