//! Runs a query: `LET`, `WHERE`, aggregation, formatter.

use std::io::{self, BufWriter, Write};

use calicore_profile::{Attribute, Context, Profile, Properties, RecordBuf, Records};
use calicore_text::printable;

use crate::aggregate::{Aggregator, Batch, Gathered};
use crate::ast::{Field, Format, Function, Select};
use crate::derive::Derivation;
use crate::filter::Filter;
use crate::format::{self, Sink};
use crate::parse::suggestion;
use crate::{Partial, Query};

impl Query {
    /// Runs the query over `profile`, writes the result in large writes, and flushes `out`.
    pub fn run(&self, profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
        self.run_with_notes(profile, out).map(drop)
    }

    /// Like [`run`](Self::run), and returns what [`Run::finish`] has to say.
    pub fn run_with_notes(&self, profile: &Profile, out: &mut dyn Write) -> io::Result<Vec<String>> {
        let (mut context, mut out) = (profile.context().clone(), BufWriter::with_capacity(64 << 10, out));
        let (mut run, part) = self.take_in(profile, &mut context);
        run.absorb(&mut context, part, &mut out)?;
        let notes = run.finish(&mut context, &mut out)?;
        out.flush().map(|()| notes)
    }

    /// The records that would reach the formatter, with the globals of `profile`, for another query to read.
    pub fn result(&self, profile: &Profile) -> Profile {
        let mut context = profile.context().clone();
        let (mut run, part) = self.take_in(profile, &mut context);
        run.keep(&mut context, part);
        run.result(context)
    }

    /// The state after the records of `profile`, to be merged with those of other profiles.
    pub fn partial(&self, profile: &Profile) -> Partial {
        let mut context = profile.context().clone();
        let (mut run, part) = self.take_in(profile, &mut context);
        run.keep(&mut context, part);
        run.counted(&context, profile.records().len() as u64)
    }

    /// The query without the `OPTIONAL` results that none of `rows` has.
    pub fn fitted_to(&self, context: &Context, rows: &Records) -> Self {
        let mut query = self.clone();
        for name in &self.optional {
            let result = context.find_attribute(name);
            if !rows.iter().flat_map(|row| row.values).any(|(attr, _)| Some(*attr) == result) {
                query.aggregations.retain(|aggregation| aggregation.result_name() != *name);
                if let Select::List(fields) = &mut query.select {
                    fields.retain(|field| field.name() != name);
                }
            }
        }
        query
    }

    fn take_in(&self, profile: &Profile, context: &mut Context) -> (Run<'_>, Part) {
        let run = Run::new(self, context);
        let (mut part, mut copy) = (Part::default(), RecordBuf::default());
        for (record, position) in profile.records().iter().zip(0..) {
            copy.clear();
            copy.refs.extend_from_slice(record.refs);
            copy.values.extend_from_slice(record.values);
            run.add(context, &mut part, position, &mut copy);
        }
        (run, part)
    }
}

/// What a [`Run`] made of some consecutive records.
#[derive(Debug, Default)]
pub struct Part {
    groups: Batch,
    passed: Records,
    /// For each `LET`, the position of its first result.
    first_results: Vec<u64>,
}

/// A query in progress.
///
/// Whenever the context has grown, call [`prepare`](Self::prepare). Then any number of threads may
/// each [`add`](Self::add) records to a [`Part`], and the parts are [`absorb`](Self::absorb)ed in
/// input order. The output does not depend on where parts end.
#[derive(Debug)]
pub struct Run<'q> {
    query: &'q Query,
    derivations: Vec<Derivation>,
    filters: Vec<Filter>,
    aggregator: Option<Aggregator<'q>>,
    sink: Sink<'q>,
    /// Without an aggregation, the records that were kept and not written.
    kept: Records,
}

impl<'q> Run<'q> {
    /// Starts `query`, prepared for `context` as it is.
    pub fn new(query: &'q Query, context: &mut Context) -> Self {
        let aggregator = (!query.aggregations.is_empty()).then(|| Aggregator::new(query));
        let mut run = Self {
            query,
            derivations: Vec::new(),
            filters: Vec::new(),
            aggregator,
            sink: Sink::new(query),
            kept: Records::default(),
        };
        run.prepare(context);
        run
    }

    /// Catches up with the attributes and nodes that `context` has gained.
    pub fn prepare(&mut self, context: &mut Context) {
        self.derivations =
            self.query.lets.iter().map(|definition| Derivation::bind(definition, context)).collect();
        self.filters =
            self.query.conditions.iter().map(|condition| Filter::bind(condition, context)).collect();
        if let Some(aggregator) = &mut self.aggregator {
            aggregator.prepare(context);
        }
    }

    /// Takes the record numbered `position` into `part`. `LET` appends its results to `record`.
    #[inline]
    pub fn add(&self, context: &Context, part: &mut Part, position: u64, record: &mut RecordBuf) {
        for (index, derivation) in self.derivations.iter().enumerate() {
            if let Some(value) = derivation.evaluate(context, record.as_record()) {
                record.values.push((derivation.target, value));
                part.first_results.resize(self.derivations.len(), Attribute::UNUSED);
                part.first_results[index] = part.first_results[index].min(position);
            }
        }
        let record = record.as_record();
        if self.filters.iter().all(|filter| filter.passes(context, record)) {
            match &self.aggregator {
                Some(aggregator) => aggregator.add(context, &mut part.groups, position, record),
                None => part.passed.push(record),
            }
        }
    }

    /// Takes in the next part. Formatters that need not see all records first write it to `out`.
    pub fn absorb(&mut self, context: &mut Context, part: Part, out: &mut dyn Write) -> io::Result<()> {
        self.note_results(context, &part);
        match &mut self.aggregator {
            Some(aggregator) => aggregator.absorb(context, part.groups),
            None => {
                describe(self.query, context);
                self.sink.write(context, part.passed, out)?;
            }
        }
        Ok(())
    }

    /// Like [`absorb`](Self::absorb), for a run that ends as a [`Partial`]. Nothing is written.
    pub fn keep(&mut self, context: &mut Context, part: Part) {
        self.note_results(context, &part);
        match &mut self.aggregator {
            Some(aggregator) => aggregator.absorb(context, part.groups),
            None if self.kept.is_empty() => self.kept = part.passed,
            None => self.kept.append(part.passed),
        }
    }

    /// The state after the parts that were kept.
    pub fn into_partial(self, context: &Context) -> Partial {
        self.counted(context, context.record_count())
    }

    fn counted(self, context: &Context, records: u64) -> Partial {
        let groups = self.aggregator.map_or_else(|| Gathered::new(self.query), Aggregator::into_gathered);
        Partial::new(self.query, context, groups, &self.kept, records)
    }

    pub(crate) fn resumed(query: &'q Query, context: &mut Context, groups: Gathered, kept: Records) -> Self {
        let mut run = Self { kept, ..Self::new(query, context) };
        if let Some(aggregator) = &mut run.aggregator {
            aggregator.resume(groups);
        }
        run
    }

    pub(crate) fn result(self, mut context: Context) -> Profile {
        let records = self.aggregator.map_or(self.kept, |aggregator| aggregator.finish(&mut context));
        describe(self.query, &mut context);
        Profile::from_parts(context, records)
    }

    /// Writes the rest. Returns notes for the user, such as on names that the input does not have.
    pub fn finish(self, context: &mut Context, out: &mut dyn Write) -> io::Result<Vec<String>> {
        let records = self.aggregator.map_or(self.kept, |aggregator| aggregator.finish(context));
        let query = self.query.fitted_to(context, &records);
        // Only an aggregation has optional results, and it has written nothing yet.
        let mut sink = if query.optional.is_empty() { self.sink } else { Sink::new(&query) };
        describe(&query, context);
        let mut notes = explain_gaps(&query, context, &records);
        sink.write(context, records, out)?;
        notes.extend(sink.finish(context, out)?);
        Ok(notes.iter().map(|note| printable(note).into_owned()).collect())
    }

    /// Tells `context` which `LET`s have had a result, and where first.
    fn note_results(&self, context: &mut Context, part: &Part) {
        for (derivation, &position) in self.derivations.iter().zip(&part.first_results) {
            context.used_at(derivation.target, position);
        }
    }
}

/// Stores `AS` and `UNIT` in the attributes that the query made, and for a `.cali` file in all.
fn describe(query: &Query, context: &mut Context) {
    let target = |context: &Context, name: &str| {
        let attr = context.find_attribute(name)?;
        (query.format == Format::Cali || context.attr(attr).file_id.is_none()).then_some(attr)
    };
    for (name, unit) in &query.units {
        target(context, name).into_iter().for_each(|attr| context.set_unit(attr, unit));
    }
    for (name, alias) in &query.aliases {
        target(context, name).into_iter().for_each(|attr| context.set_alias(attr, alias));
    }
}

/// Explains the columns that stay empty, and the keys and conditions that can do nothing.
fn explain_gaps(query: &Query, context: &Context, groups: &Records) -> Vec<String> {
    let exists = |name: &str| name == "path" || format::find_used(context, name).is_some();
    let is_result =
        |name: &str| query.aggregations.iter().any(|aggregation| aggregation.result_name() == name);
    let mut notes = Vec::new();
    let mut names: Vec<&str> = Vec::new();
    for aggregation in
        query.aggregations.iter().filter(|aggregation| aggregation.function != Function::ScaleCount)
    {
        let result = context.find_attribute(&aggregation.result_name());
        if groups.iter().flat_map(|group| group.values).any(|(attr, _)| Some(*attr) == result) {
            continue;
        }
        for (index, operand) in aggregation.operands.iter().enumerate() {
            match context.find_attribute(operand) {
                _ if aggregation.function == Function::MaxAt && index == 1 => names.push(operand),
                Some(attr) if !context.attr(attr).is(Properties::AS_VALUE) => notes.push(format!(
                    "`{operand}` is context, not a metric, so it is not aggregated; `LET x = first({operand})` makes one"
                )),
                _ => names.push(operand),
            }
        }
    }
    if let Select::List(fields) = &query.select {
        names.extend(fields.iter().map(Field::name));
    }
    names.extend(query.group_by.iter().flat_map(|group_by| &group_by.keys).map(Field::name));
    let is_title = |name: &str| {
        query.aliases.values().any(|alias| alias == name)
            || format::find_column(query, context, name).is_some()
    };
    names.extend(query.order_by.iter().map(|key| key.name.as_str()).filter(|name| !is_title(name)));
    names
        .extend(query.conditions.iter().filter(|condition| !condition.negated).map(|c| c.attribute.as_str()));
    names.retain(|name| !exists(name) && !is_result(name));
    names.sort_unstable();
    names.dedup();
    for name in names {
        let known =
            context.attributes().map(|(_, attribute)| &*attribute.name).filter(|known| *known != name);
        let hint = match context.attributes().find(|(_, attribute)| attribute.alias() == Some(name)) {
            Some((_, attribute)) => format!("; it is the title of `{}`, so use that name", attribute.name),
            None => suggestion(name, known),
        };
        notes.push(format!("no record has `{name}`{hint}"));
    }
    if query.group_by.is_some() && query.aggregations.is_empty() {
        notes.push("GROUP BY does nothing without a function such as count() or sum()".into());
    }
    notes
}
