//! Shortens names to a width.

use std::borrow::Cow;

use unicode_width::UnicodeWidthChar;

use crate::{printable, width};

/// No column is narrower.
pub const MIN_WIDTH: usize = 4;

/// The limit that a user's `width` sets: none for 0.
pub fn width_limit(width: usize) -> usize {
    if width == 0 { usize::MAX } else { width.max(MIN_WIDTH) }
}

/// A name as a table shows it, given a user's `width`.
pub fn label(name: &str, width: usize) -> String {
    clamp(&printable(name), width_limit(width)).into_owned()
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
pub fn clamp(text: &str, limit: usize) -> Cow<'_, str> {
    keep_ends(text, limit, "~~")
}

/// Both ends of a long text, with a `mark` of two characters between them.
pub fn keep_ends<'a>(text: &'a str, limit: usize, mark: &str) -> Cow<'a, str> {
    match limit {
        _ if width(text) <= limit => text.into(),
        0..MIN_WIDTH => cut(text, limit, "", 0).into(),
        _ => cut(text, limit / 2 - 1, mark, limit / 2 - 1).into(),
    }
}

/// Shortens a function's name by what tells least: parameters, then template arguments, then outer
/// scopes, and only then the middle of the name itself.
pub fn shorten(name: &str, limit: usize) -> Cow<'_, str> {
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
        assert_eq!(
            [0, 1, 10].map(|width| label("計算領域の境界条件", width)),
            ["計算領域の境界条件", "~~", "計算~~条件"]
        );
    }
}
