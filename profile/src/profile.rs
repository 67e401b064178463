//! A context with its records, held in memory.

use std::io::{self, BufWriter, Read, Write};
use std::ops::{Deref, DerefMut};

use crate::cali::{Blocks, Decoder, FileSummary, Writer};
use crate::{AttrId, Context, NodeId, Record, Records, Value};

/// A [`Context`], whose methods it shares, and the records that refer to it.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    context: Context,
    records: Records,
}

impl Profile {
    /// An empty profile.
    pub fn new() -> Self {
        Self::default()
    }

    /// A profile of `records`, whose ids come from `context`.
    pub fn from_parts(context: Context, records: Records) -> Self {
        Self { context, records }
    }

    /// The attributes, tree and globals.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The records, in the order they were added.
    pub fn records(&self) -> &Records {
        &self.records
    }

    /// Adds a record: the innermost node of each of its paths, and its own values.
    pub fn push_record(&mut self, refs: &[NodeId], values: &[(AttrId, Value)]) {
        self.records.push(Record::new(refs, values));
        self.context.record_count += 1;
    }

    /// Writes the profile as a `.cali` file, in large writes, and flushes `out`.
    pub fn write_cali(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut out = BufWriter::with_capacity(64 << 10, out);
        let mut writer = Writer::default();
        for record in self.records.iter() {
            writer.record(&self.context, record, &mut out)?;
        }
        writer.globals(&self.context, &mut out)?;
        out.flush()
    }

    /// Merges every whole record of a `.cali` file into the profile. The summary says what was wrong
    /// with the rest, read errors included.
    #[must_use = "the file may be damaged"]
    pub fn read_cali(&mut self, input: impl Read) -> FileSummary {
        let mut decoder = Decoder::new(&mut self.context);
        for block in Blocks::new(input, 256 << 10) {
            let mut block = block.scan();
            decoder.define(&mut self.context, &mut block);
            let outcome = decoder.records(&block, |_, record| self.records.push(record.as_record()));
            decoder.settle(outcome);
        }
        decoder.finish()
    }
}

impl Deref for Profile {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}

impl DerefMut for Profile {
    fn deref_mut(&mut self) -> &mut Context {
        &mut self.context
    }
}
