//! Which frames the `trim` argument takes off the start of a stack.

/// Whether a member of `trim` takes the frame `name`. `MODULE+*` takes the addresses in it that have no name.
pub fn trims(member: &str, name: &str) -> bool {
    member == name
        || member
            .strip_suffix("+*")
            .and_then(|module| name.strip_prefix(module))
            .is_some_and(|rest| rest.starts_with("+0x"))
}

#[test]
fn a_module_with_a_star_takes_only_its_nameless_frames() {
    let names = ["libc.so.6+0x271d0", "libc.so.6", "libc.so.60+0x1", "main"];
    assert_eq!(names.map(|name| trims("libc.so.6+*", name)), [true, false, false, false]);
    assert!(trims("operator*", "operator*") && !trims("operator*", "operator*="));
}
