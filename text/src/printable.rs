//! Names come from programs and files. None may steer the terminal.

use std::borrow::Cow;

/// Spells out control characters, and those that reorder text, so that a name cannot steer a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    escape(text, is_steering)
}

/// Like [`printable`], for a message of several lines. The last one loses its end.
pub fn printable_lines(text: &str) -> String {
    text.lines().map(printable).collect::<Vec<_>>().join("\n")
}

/// Like [`printable`], but keeps tabs and line breaks, as Caliper's line formats do.
pub fn printable_fields(text: &str) -> Cow<'_, str> {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelt_out() {
        assert_eq!(printable("a\x1b[2J\nb\u{202e}é"), "a\\u{1b}[2J\\nb\\u{202e}é");
        assert_eq!(printable_lines("a\tb\x07\nc\n"), "a\\tb\\u{7}\nc");
        assert_eq!(printable_fields("a\tb\x07\nc\n"), "a\tb\\u{7}\nc\n");
    }
}
