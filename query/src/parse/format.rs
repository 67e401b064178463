//! The `FORMAT` clause: a formatter's name and its arguments, by name or by position.

use super::lexer::{Lexer, Word};
use super::{ParseError, unknown};
use crate::ast::{Field, Flat, Format, Json, JsonLayout, Table, Tree};
use crate::signature::{FORMATS, Formatter, Parameter};

/// More decimals than a double has digits only pad.
const MAX_DECIMALS: usize = 17;

pub(super) fn parse(lexer: &mut Lexer) -> Result<Format, ParseError> {
    let name = lexer.word("a formatter")?;
    let Some(formatter) = FORMATS.iter().find(|formatter| name.text.eq_ignore_ascii_case(formatter.name))
    else {
        return Err(unknown(lexer, &name, "a formatter", FORMATS.iter().map(|formatter| formatter.name)));
    };
    let mut given = Vec::new();
    if lexer.eat("(") && !lexer.eat(")") {
        loop {
            given.push(argument(lexer, formatter, given.len())?);
            if !lexer.eat(",") {
                break lexer.expect(")", "`,` or `)`")?;
            }
        }
    }
    let args = Arguments { lexer: *lexer, given };
    Ok(match formatter.name {
        "csv" => Format::Csv { raw: args.switch("raw")? },
        "expand" => Format::Expand,
        "flat" => Format::Flat(args.flat()?),
        "format" => match args.text("format") {
            Some(template) => Format::Template { template, title: args.text("title") },
            None => {
                return Err(lexer.error(name.span, "expected a template, as in format(\"%region%\")".into()));
            }
        },
        "json" => Format::Json(args.json()?),
        "json-split" => Format::JsonSplit,
        "table" => Format::Table(Table {
            column_width: args.column_width()?,
            print_globals: args.switch("print-globals")?,
        }),
        "tree" => Format::Tree(args.tree()?),
        _ => Format::Cali,
    })
}

/// Reads `name=value`, a switch, or the value of the parameter at `position`.
fn argument(
    lexer: &mut Lexer,
    formatter: &Formatter,
    position: usize,
) -> Result<(&'static str, Word), ParseError> {
    let find =
        |name: &str| formatter.parameters.iter().find(|parameter| parameter.name.eq_ignore_ascii_case(name));
    let refuse = |lexer: &Lexer, word: &Word| {
        let names = formatter.parameters.iter().map(|parameter| parameter.name);
        unknown(lexer, word, &format!("an argument of {}", formatter.name), names)
    };
    let word = lexer.word_until(",;=()", "an argument")?;
    if lexer.eat("=") {
        let parameter = find(&word.text).ok_or_else(|| refuse(lexer, &word))?;
        return Ok((parameter.name, lexer.word_until(",;()", "a value")?));
    }
    // Caliper also takes a name and its value inside one pair of quotes.
    if let Some((name, value)) = word.text.split_once('=')
        && let Some(parameter) = find(name)
        && formatter.name != "format"
    {
        return Ok((parameter.name, Word { text: value.into(), ..word }));
    }
    match (find(&word.text), formatter.parameters.get(position)) {
        (Some(Parameter { name, value: "", .. }), _) => Ok((name, Word { text: "true".into(), ..word })),
        (Some(Parameter { value, .. }), _) if !word.quoted => Err(lexer.expected(&format!("`={value}`"))),
        (_, Some(parameter)) if parameter.value.is_empty() && parse_switch(&word.text).is_none() => {
            Err(refuse(lexer, &word))
        }
        // `tree(subtotal)` is a misspelt switch far more often than an attribute.
        (_, Some(_)) if !word.quoted && is_near_a_switch(&word.text, formatter) => Err(refuse(lexer, &word)),
        (_, Some(parameter)) => Ok((parameter.name, word)),
        (_, None) => Err(refuse(lexer, &word)),
    }
}

fn is_near_a_switch(text: &str, formatter: &Formatter) -> bool {
    let switches = formatter.parameters.iter().filter(|parameter| parameter.value.is_empty());
    !super::suggestion(text, switches.map(|parameter| parameter.name)).is_empty()
}

fn parse_switch(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "1" => Some(true),
        "false" | "0" => Some(false),
        _ => None,
    }
}

struct Arguments<'a> {
    lexer: Lexer<'a>,
    given: Vec<(&'static str, Word)>,
}

impl Arguments<'_> {
    fn word(&self, name: &str) -> Option<&Word> {
        self.given.iter().rev().find(|(given, _)| *given == name).map(|(_, word)| word)
    }

    fn text(&self, name: &str) -> Option<String> {
        self.word(name).map(|word| word.text.clone())
    }

    fn list(&self, name: &str) -> Vec<String> {
        self.word(name).map_or_else(Vec::new, |word| split(&word.text).map(String::from).collect())
    }

    fn typed<T>(
        &self,
        name: &str,
        expected: &str,
        read: fn(&str) -> Option<T>,
    ) -> Result<Option<T>, ParseError> {
        let refuse = |word| self.lexer.unexpected(word, &format!("{expected} for {name}"), "");
        self.word(name).map(|word| read(&word.text).ok_or_else(|| refuse(word))).transpose()
    }

    fn switch(&self, name: &str) -> Result<bool, ParseError> {
        Ok(self.typed(name, "true or false", parse_switch)?.unwrap_or(false))
    }

    fn count(&self, name: &str) -> Result<usize, ParseError> {
        Ok(self.typed(name, "a whole number", |text| text.parse().ok())?.unwrap_or(0))
    }

    /// Caliper takes a negative width as no limit.
    fn column_width(&self) -> Result<Option<usize>, ParseError> {
        let read = |text: &str| text.parse::<i64>().ok().map(|width| usize::try_from(width).unwrap_or(0));
        self.typed("column-width", "a whole number", read)
    }

    fn json(&self) -> Result<Json, ParseError> {
        let layout = match (self.switch("split")?, self.switch("records")?, self.switch("object")?) {
            (true, ..) => JsonLayout::Split,
            (false, false, true) => JsonLayout::Object,
            _ => JsonLayout::Records,
        };
        Ok(Json {
            layout,
            pretty: self.switch("pretty")?,
            quote_all: self.switch("quote-all")?,
            separate_nested: self.switch("separate-nested")?,
        })
    }

    fn flat(&self) -> Result<Flat, ParseError> {
        Ok(Flat {
            name: self.text("name"),
            frames: self.text("frames"),
            metric: self.text("metric"),
            detail: self.text("detail"),
            detail_basename: self.switch("detail-basename")?,
            limit: self.count("limit")?,
            title: self.text("title"),
            detail_title: self.text("detail-title"),
            column_width: self.column_width()?,
        })
    }

    fn tree(&self) -> Result<Tree, ParseError> {
        let percent =
            |text: &str| text.trim_end_matches('%').parse().ok().filter(|x| (0.0..=100.0).contains(x));
        let decimals = |text: &str| {
            let pair = |item: &str| {
                let (column, count) = item.rsplit_once(':')?;
                Some((column.into(), count.parse().ok().filter(|&count| count <= MAX_DECIMALS)?))
            };
            split(text).map(pair).collect()
        };
        Ok(Tree {
            path_attributes: self.list("path-attributes").iter().map(|name| Field::named(name)).collect(),
            column_width: self.column_width()?,
            print_globals: self.switch("print-globals")?,
            frames: self.text("frames"),
            trim: self.list("trim"),
            subtotals: self.switch("subtotals")?,
            sort: self.text("sort"),
            depth: self.count("depth")?,
            fold_percent: self.typed("fold", "a percentage from 0 to 100", percent)?.unwrap_or(0.0),
            keep: self.list("keep"),
            fold_hint: self.text("fold-hint"),
            no_path: self.text("no-path"),
            decimals: self
                .typed("decimals", "\"COLUMN:N,...\" with N up to 17", decimals)?
                .unwrap_or_default(),
            merge_callers: self.switch("merge-callers")?,
        })
    }
}

fn split(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}
