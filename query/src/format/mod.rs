//! The formatters.
//!
//! Those that write a record at a time hold nothing back, unless `ORDER BY` asks for an order. The
//! others keep all records until the end.

mod columns;
mod csv;
mod expand;
mod flat;
mod globals;
mod json;
mod json_split;
mod order;
mod table;
mod template;
mod tree;

pub use tree::trim::trims;

use std::io::{self, Write};

use calicore_profile::cali::Writer;
use calicore_profile::{Context, Record, Records};
pub(crate) use columns::{find_column, find_used};

use crate::Query;
use crate::ast::Format;

/// The end of a query: its formatter, and what that has to remember.
#[derive(Debug)]
pub(crate) struct Sink<'q> {
    query: &'q Query,
    held: Records,
    /// Whether anything has been written.
    started: bool,
    cali: Writer,
}

impl<'q> Sink<'q> {
    pub fn new(query: &'q Query) -> Self {
        Self { query, held: Records::default(), started: false, cali: Writer::default() }
    }

    pub fn write(&mut self, context: &Context, records: Records, out: &mut dyn Write) -> io::Result<()> {
        if self.query.writes_as_it_goes() && !records.is_empty() {
            return self.stream(context, records.iter(), out);
        }
        self.held.append(records);
        Ok(())
    }

    fn stream<'a>(
        &mut self,
        context: &'a Context,
        mut records: impl Iterator<Item = Record<'a>>,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        match &self.query.format {
            Format::Expand => expand::write(self.query, context, records, out),
            Format::Json(options) => {
                json::write(self.query, options, context, records, &mut self.started, out)
            }
            Format::Template { template, title } => {
                if let (Some(title), false) = (title, std::mem::replace(&mut self.started, true)) {
                    writeln!(out, "{title}")?;
                }
                template::write(template, context, records, out)
            }
            _ => records.try_for_each(|record| self.cali.record(context, record, out)),
        }
    }

    /// Writes what is left, and returns notes for the user.
    pub fn finish(mut self, context: &Context, out: &mut dyn Write) -> io::Result<Vec<String>> {
        let (query, held, mut notes) = (self.query, std::mem::take(&mut self.held), Vec::new());
        let sorted = || order::sorted(query, context, &held);
        match &query.format {
            Format::Tree(options) => tree::write(query, options, context, &held, &mut notes, out)?,
            Format::Flat(options) => flat::write(query, options, context, &held, &mut notes, out)?,
            Format::Table(options) => table::write(query, options, context, &held, out)?,
            Format::Csv { raw } => csv::write(query, *raw, context, &held, out)?,
            Format::JsonSplit => json_split::write(query, context, &sorted(), out)?,
            Format::Expand | Format::Template { .. } => self.stream(context, sorted().into_iter(), out)?,
            Format::Json(options) => {
                self.stream(context, sorted().into_iter(), out)?;
                json::finish(query, options, context, self.started, out)?;
            }
            Format::Cali => {
                self.stream(context, sorted().into_iter(), out)?;
                self.cali.globals(context, out)?;
            }
        }
        Ok(notes)
    }
}
