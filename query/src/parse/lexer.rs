//! Words and punctuation.
//!
//! A word ends at white space or punctuation. `\` takes the next character literally, and so does
//! `"` up to the next `"`. A word with either in it is never a keyword.

use std::ops::Range;

use super::ParseError;

const PUNCTUATION: &str = ",;=<>()";

/// Writes `text` so that a query takes it as one name or value, whatever is in it.
pub fn quote(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

#[derive(Clone, Debug)]
pub(super) struct Word {
    pub text: String,
    pub span: Range<usize>,
    pub quoted: bool,
}

impl Word {
    pub fn is(&self, keyword: &str) -> bool {
        !self.quoted && self.text.eq_ignore_ascii_case(keyword)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Lexer<'a> {
    source: &'a str,
    at: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(source: &'a str) -> Self {
        Self { source: source.trim_start_matches('\u{feff}'), at: 0 }
    }

    /// The text from the next token on. A line that starts with `#` is a comment.
    pub fn rest(&mut self) -> &'a str {
        loop {
            let rest = self.source[self.at..].trim_start();
            let skipped = &self.source[self.at..self.source.len() - rest.len()];
            let starts_line = self.at == 0 || skipped.contains('\n');
            self.at += skipped.len();
            if !(starts_line && rest.starts_with('#')) {
                return rest;
            }
            self.at += rest.find('\n').unwrap_or(rest.len());
        }
    }

    pub fn eat(&mut self, punctuation: &str) -> bool {
        let found = self.rest().starts_with(punctuation);
        self.at += if found { punctuation.len() } else { 0 };
        found
    }

    pub fn eat_keyword(&mut self, keyword: &str) -> bool {
        let mut ahead = *self;
        let found = matches!(ahead.try_word(PUNCTUATION), Ok(Some(word)) if word.is(keyword));
        if found {
            *self = ahead;
        }
        found
    }

    pub fn expect(&mut self, punctuation: &str, expected: &str) -> Result<(), ParseError> {
        if self.eat(punctuation) { Ok(()) } else { Err(self.expected(expected)) }
    }

    pub fn word(&mut self, expected: &str) -> Result<Word, ParseError> {
        self.word_until(PUNCTUATION, expected)
    }

    /// A word in which only `punctuation` needs quotes.
    pub fn word_until(&mut self, punctuation: &str, expected: &str) -> Result<Word, ParseError> {
        self.try_word(punctuation)?.ok_or_else(|| self.expected(expected))
    }

    fn try_word(&mut self, punctuation: &str) -> Result<Option<Word>, ParseError> {
        let rest = self.rest();
        let start = self.at;
        if let Some(mark) = rest.chars().next().filter(|mark| "“”„".contains(*mark)) {
            return Err(self.error(start..start + mark.len_utf8(), format!("expected `\"`, found `{mark}`")));
        }
        let (mut text, mut quoted, mut open_quote, mut length) = (String::new(), false, None, rest.len());
        let mut chars = rest.char_indices();
        while let Some((offset, c)) = chars.next() {
            let ends_word = c.is_whitespace()
                || punctuation.contains(c)
                || (punctuation.contains('=') && rest[offset..].starts_with("!="));
            match c {
                '"' => open_quote = open_quote.xor(Some(start + offset)),
                '\\' => match chars.next() {
                    Some((_, escaped)) => text.push(escaped),
                    None => {
                        let at = start + offset;
                        return Err(self.error(at..at + 1, "expected a character after `\\`".into()));
                    }
                },
                _ if ends_word && open_quote.is_none() => {
                    length = offset;
                    break;
                }
                _ => text.push(c),
            }
            quoted |= c == '"' || c == '\\';
        }
        if let Some(at) = open_quote {
            return Err(self.error(at..at + 1, "expected a `\"` to close this one".into()));
        }
        self.at += length;
        Ok((length > 0).then_some(Word { text, span: start..self.at, quoted }))
    }

    pub fn error(&self, span: Range<usize>, message: String) -> ParseError {
        ParseError::new(self.source, span, message)
    }

    /// An error at the next token.
    pub fn expected(&self, expected: &str) -> ParseError {
        let mut ahead = *self;
        let next = ahead.rest().chars().next();
        let start = ahead.at;
        match (ahead.try_word(PUNCTUATION), next) {
            (Err(error), _) => error,
            (Ok(Some(word)), _) => self.unexpected(&word, expected, ""),
            (_, Some(c)) => {
                self.error(start..start + c.len_utf8(), format!("expected {expected}, found `{c}`"))
            }
            (_, None) => self.error(start..start, format!("expected {expected}, found the end of the query")),
        }
    }

    /// An error at `word`, with a `hint` at its end.
    pub fn unexpected(&self, word: &Word, expected: &str, hint: &str) -> ParseError {
        let shown: String = word.text.chars().take(60).collect();
        self.error(word.span.clone(), format!("expected {expected}, found `{shown}`{hint}"))
    }
}
