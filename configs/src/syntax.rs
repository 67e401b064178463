//! The syntax of config strings: `recipe(option=value,flag),option=value,...`.

use crate::error::{Mistake, Span};

/// A name or a value, without its quotes and escapes.
#[derive(Clone, Debug)]
pub struct Word {
    pub text: String,
    pub span: Span,
}

/// `name`, `name=value` or `name(arguments)`.
#[derive(Clone, Debug)]
pub struct Item {
    pub name: Word,
    pub value: Option<Word>,
    pub arguments: Option<Vec<Item>>,
}

pub fn parse(config: &str) -> Result<Vec<Item>, Mistake> {
    Parser { config, position: 0 }.list(None)
}

struct Parser<'a> {
    config: &'a str,
    position: usize,
}

impl Parser<'_> {
    /// Items up to the end, or to the partner of the parenthesis at `opening`.
    fn list(&mut self, opening: Option<usize>) -> Result<Vec<Item>, Mistake> {
        let (mut items, mut separated) = (Vec::new(), true);
        loop {
            self.skip_blanks();
            match (self.peek(), opening) {
                (None, None) => return Ok(items),
                (None, Some(at)) => {
                    return Err(Mistake::new(at..at + 1, "this `(` is not closed", "add a `)`"));
                }
                (Some(')'), Some(_)) => {
                    self.next();
                    return Ok(items);
                }
                (Some(','), _) => separated = self.next().is_some(),
                (Some(found), _) if !separated || "()=".contains(found) => {
                    let span = self.position..self.position + found.len_utf8();
                    let help =
                        "write recipe(option=value,option), and put a value with `,` or `)` in double quotes";
                    let expected = if separated { "a name" } else { "a comma" };
                    return Err(Mistake::new(span, format!("expected {expected}, found {found:?}"), help));
                }
                (Some(_), _) => {
                    items.push(self.item(opening.is_none())?);
                    separated = false;
                }
            }
        }
    }

    fn item(&mut self, at_top: bool) -> Result<Item, Mistake> {
        let mut item = Item { name: self.word(false)?, value: None, arguments: None };
        self.skip_blanks();
        let at = self.position;
        match self.peek() {
            Some('=') => {
                self.next();
                self.skip_blanks();
                item.value = Some(self.word(true)?);
            }
            Some('(') if at_top => {
                self.next();
                item.arguments = Some(self.list(Some(at))?);
            }
            _ => {}
        }
        Ok(item)
    }

    /// A value may hold `=`, blanks, and anything inside balanced parentheses.
    fn word(&mut self, is_value: bool) -> Result<Word, Mistake> {
        let (start, mut text) = (self.position, String::new());
        let (mut quote, mut depth, mut end, mut kept) = (None, 0_usize, start, 0);
        while let Some(found) = self.peek() {
            match found {
                _ if quote.is_some() => {}
                ',' | ')' if depth == 0 => break,
                _ if !is_value && (found.is_whitespace() || "(=".contains(found)) => break,
                '(' => depth += 1,
                ')' => depth -= 1,
                _ => {}
            }
            let at = self.position;
            self.next();
            match found {
                '"' => quote = quote.xor(Some(at)),
                '\\' => text.push(self.next().unwrap_or('\\')),
                _ => text.push(found),
            }
            if quote.is_some() || !found.is_whitespace() {
                (end, kept) = (self.position, text.len());
            }
        }
        if let Some(at) = quote {
            return Err(Mistake::new(
                at..at + 1,
                "this quote is not closed",
                "add a `\"`, or write `\\\"` for the character",
            ));
        }
        text.truncate(kept);
        Ok(Word { text, span: start..end })
    }

    fn skip_blanks(&mut self) {
        // A config that was read from a file may start with a byte order mark.
        while self.peek().is_some_and(|found| found.is_whitespace() || found == '\u{feff}') {
            self.next();
        }
    }

    fn peek(&self) -> Option<char> {
        self.config[self.position..].chars().next()
    }

    fn next(&mut self) -> Option<char> {
        self.peek().inspect(|found| self.position += found.len_utf8())
    }
}
