//! Fits text into columns. Widths are those on a terminal, not bytes.

use std::borrow::Cow;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// No column is narrower.
pub(super) const MIN_WIDTH: usize = 4;

/// Spells out control characters, and those that reorder text, so that a name cannot steer a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    escape(text, is_steering)
}

/// Like [`printable`], but keeps tabs and line breaks, as Caliper's line formats do.
pub(super) fn printable_lines(text: &str) -> Cow<'_, str> {
    escape(text, |c| is_steering(c) && c != '\n' && c != '\t')
}

fn is_steering(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape(text: &str, needs_it: impl Fn(char) -> bool) -> Cow<'_, str> {
    let is_plain = text.bytes().fold(true, |plain, byte| plain & (b' '..=b'~').contains(&byte));
    if is_plain || !text.contains(&needs_it) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if needs_it(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    escaped.into()
}

pub(super) fn width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.width() }
}

/// The limit that a `column-width` argument sets.
pub(super) fn width_limit(argument: Option<usize>, default: usize) -> usize {
    match argument.unwrap_or(default) {
        0 => usize::MAX,
        limit => limit.max(MIN_WIDTH),
    }
}

pub(super) fn push_spaces(line: &mut String, count: usize) {
    const SPACES: &str = "                                ";
    (0..count / SPACES.len()).for_each(|_| line.push_str(SPACES));
    line.push_str(&SPACES[..count % SPACES.len()]);
}

/// Appends `text` in a cell `cell_width` wide, and the space that ends the cell.
pub(super) fn push_cell(line: &mut String, text: &str, cell_width: usize, align_right: bool) {
    let padding = cell_width.saturating_sub(width(text));
    push_spaces(line, if align_right { padding } else { 0 });
    line.push_str(text);
    push_spaces(line, if align_right { 1 } else { padding + 1 });
}

/// How many bytes of `chars` fit into `room`.
fn fitting(chars: impl Iterator<Item = char>, mut room: usize) -> usize {
    let fits = |c: &char| room.checked_sub(c.width().unwrap_or(0)).map(|left| room = left).is_some();
    chars.take_while(fits).map(char::len_utf8).sum()
}

fn cut(text: &str, head: usize, mark: &str, tail: usize) -> String {
    let (head, tail) = (fitting(text.chars(), head), fitting(text.chars().rev(), tail));
    format!("{}{mark}{}", &text[..head], &text[(text.len() - tail).max(head)..])
}

/// Caliper's way to shorten: both ends, with `~~` between them.
pub(super) fn clamp(text: &str, limit: usize) -> Cow<'_, str> {
    match limit {
        _ if width(text) <= limit => text.into(),
        0..MIN_WIDTH => cut(text, limit, "", 0).into(),
        _ => cut(text, limit / 2 - 1, "~~", limit / 2 - 1).into(),
    }
}

/// Shortens a function's name by what tells least: parameters, then template arguments, then outer
/// scopes, and only then the middle of the name itself.
pub(super) fn shorten(name: &str, limit: usize) -> Cow<'_, str> {
    let mut name = Cow::from(name);
    for (open, close) in [('(', ')'), ('<', '>')] {
        if width(&name) > limit {
            name = empty_brackets(&name, open, close).into();
        }
    }
    if width(&name) <= limit {
        return name;
    }
    let room = limit.saturating_sub(2);
    let last = name.len() - fitting(name.chars().rev(), room);
    match name[last..].find("::").or_else(|| name[last..].find('/')) {
        Some(scope) if name.len() - (last + scope) > room / 3 => {
            format!("..{}", &name[last + scope..]).into()
        }
        _ => cut(&name, room / 2, "..", room - room / 2).into(),
    }
}

/// Replaces what stands in each outermost pair of brackets with `..`.
fn empty_brackets(name: &str, open: char, close: char) -> String {
    let (mut short, mut depth, mut copied, mut opened) = (String::new(), 0usize, 0, 0);
    for (at, c) in name.char_indices() {
        // Brackets that start a name are the name: `(anonymous namespace)`, `<T as Trait>`.
        let is_operator =
            || c == '<' && ["operator", "operator<"].iter().any(|end| name[..at].ends_with(end));
        let is_bracket = depth > 0 || (at > 0 && !is_operator());
        if c == open && is_bracket {
            opened = if depth == 0 { at + 1 } else { opened };
            depth += 1;
        } else if c == close && depth > 0 {
            depth -= 1;
            if depth == 0 && at - opened > 2 {
                short.push_str(&name[copied..opened]);
                short.push_str("..");
                copied = at;
            }
        }
    }
    short + &name[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_function_keeps_its_own_name() {
        let name = "LAMMPS_NS::PairLJCut<Kokkos::OpenMP, std::vector<int>>::compute(int, double const*)";
        assert_eq!(shorten(name, 99), name);
        assert_eq!(shorten(name, 70), "LAMMPS_NS::PairLJCut<Kokkos::OpenMP, std::vector<int>>::compute(..)");
        assert_eq!(shorten(name, 40), "LAMMPS_NS::PairLJCut<..>::compute(..)");
        assert_eq!(shorten(name, 32), "..::PairLJCut<..>::compute(..)");
        assert_eq!(shorten("CalcHourglassControlForElems", 14), "CalcHo..rElems");
        assert_eq!(shorten("operator<<(std::ostream&, Matrix const&)", 20), "operator<<(..)");
    }

    #[test]
    fn wide_characters_count_twice_and_are_not_split() {
        assert_eq!(clamp("計算領域の境界条件", 10), "計算~~条件");
        assert_eq!(clamp("abcdefghijk", 9), "abc~~ijk");
        assert_eq!(clamp("abcdefghijk", 3), "abc");
    }

    #[test]
    fn control_characters_are_spelt_out() {
        assert_eq!(printable("a\x1b[2J\nb\u{202e}é"), "a\\u{1b}[2J\\nb\\u{202e}é");
    }
}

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
