//! A mistake in a query, shown with a caret under it.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;

use calicore_text::{did_you_mean, edits, nearest, printable, width};

/// Why a text is not a query.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseError {
    /// What was expected, and what was found.
    pub message: String,
    /// The line of the mistake, from 1.
    pub line: usize,
    /// Its column in characters, from 1.
    pub column: usize,
    /// The line around the mistake, and the carets beneath it.
    excerpt: String,
}

impl ParseError {
    pub(super) fn new(source: &str, span: Range<usize>, message: String) -> Self {
        const AROUND: usize = 60;
        // A query that ends too early is marked after its last word, not on a later, empty line.
        let start = span.start.min(source.trim_end().len());
        let line_start = source[..start].rfind('\n').map_or(0, |at| at + 1);
        let line_end = source[start..].find(['\r', '\n']).map_or(source.len(), |at| start + at);
        let (before, after) = (&source[line_start..start], &source[start..line_end]);
        let from = before.char_indices().rev().nth(AROUND).map_or(0, |(at, _)| at);
        let to = after.char_indices().nth(AROUND).map_or(after.len(), |(at, _)| at);

        let shown = |text: &str| printable(&text.replace('\t', " ")).into_owned();
        let lead = format!("{}{}", if from > 0 { "..." } else { "" }, shown(&before[from..]));
        let excerpt = format!(
            "  {lead}{}{}\n  {}{}",
            shown(&after[..to]),
            if to < after.len() { "..." } else { "" },
            " ".repeat(width(&lead)),
            "^".repeat(width(&shown(after.get(..span.len().min(to)).unwrap_or(""))).max(1)),
        );
        let line = source[..line_start].matches('\n').count() + 1;
        Self { message: printable(&message).into_owned(), line, column: before.chars().count() + 1, excerpt }
    }
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}, column {}: {}\n{}", self.line, self.column, self.message, self.excerpt)
    }
}

impl std::error::Error for ParseError {}

/// `; did you mean ...?` for the candidate nearest to `word`, or nothing if none is near.
pub(crate) fn suggestion<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let word = word.chars().take(100).collect::<String>().to_lowercase();
    let distance = |candidate: &str| edits(&word, &candidate.to_lowercase());
    let comparable = BTreeSet::from_iter(candidates.into_iter().filter(|candidate| candidate.len() < 400));
    let near = nearest(comparable, distance, |_| word.len().div_ceil(4).min(3));
    near.map(|near| format!("; {}", did_you_mean(near))).unwrap_or_default()
}
