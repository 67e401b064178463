//! A mistake in a config string, shown under the string.

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use calicore_text::{did_you_mean, edits};

/// Bytes of a config string.
pub(crate) type Span = Range<usize>;

/// What is wrong, before it is tied to its string.
#[derive(Debug)]
pub(crate) struct Mistake {
    pub span: Span,
    pub cause: String,
    pub help: String,
}

impl Mistake {
    pub fn new(span: Span, cause: impl Into<String>, help: impl Into<String>) -> Self {
        Self { span, cause: cause.into(), help: help.into() }
    }
}

/// A cause, the place in the config string, and a remedy.
#[derive(Debug)]
pub struct ConfigError {
    pub(crate) config: String,
    pub(crate) mistake: Mistake,
}

impl ConfigError {
    /// An error that no place in a text explains.
    pub(crate) fn unplaced(cause: impl Into<String>, help: impl Into<String>) -> Self {
        Self { config: String::new(), mistake: Mistake::new(0..0, cause, help) }
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Mistake { span, cause, help } = &self.mistake;
        if self.config.is_empty() {
            return write!(out, "{cause}\nhelp: {help}");
        }
        let snippet = Snippet::source(&self.config).annotation(AnnotationKind::Primary.span(span.clone()));
        let report = [Level::ERROR.no_name().primary_title(cause).element(snippet)];
        write!(out, "{}\nhelp: {help}", Renderer::plain().render(&report))
    }
}

impl std::error::Error for ConfigError {}

/// The valid name that `wrong` may be a slip for.
pub(crate) fn nearest<'a>(wrong: &str, valid: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let wrong = wrong.chars().take(64).collect::<String>().to_lowercase();
    let distance = |name: &str| match name.rsplit('.').next() {
        Some(last) if last == wrong => 0,
        _ => edits(name, &wrong),
    };
    calicore_text::nearest(valid, distance, |name| name.len().div_ceil(5).min(name.len() / 2))
}

/// Suggests the valid name nearest to `wrong`, or else lists them all as `what`.
pub(crate) fn suggestion<'a>(wrong: &str, what: &str, valid: impl Iterator<Item = &'a str>) -> String {
    let valid: Vec<_> = valid.collect();
    match nearest(wrong, valid.iter().copied()) {
        Some(near) => did_you_mean(near),
        None => format!("{what} {}", valid.join(", ")),
    }
}

/// The warning for a recipe or option of Caliper's that does not run here.
pub(crate) fn unavailable(name: &str, lacks: &str) -> String {
    format!(
        "`{name}` is not available: calicore has no {lacks}\nhelp: take it out of the config; the rest runs without it"
    )
}
