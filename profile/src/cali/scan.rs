//! The first look at a block: finds its records, and parses its definitions.

use std::ops::Range;

use super::blocks::{RawBlock, Tail};
use super::damage::excerpt;
use super::syntax::{self, GLOBALS, NODE, NodeLine, RECORD};
use super::{DamageList, Fault};

/// A line that must be read in turn, because later lines depend on it.
#[derive(Debug)]
pub(super) struct Definition {
    /// Counted from 1 within the block.
    pub line: u64,
    /// Within the block.
    pub records_before: u64,
    pub span: Range<usize>,
    /// The node, or `None` for a line of globals.
    pub node: Option<NodeLine>,
}

/// Where a record is in its block, whose size the limit on lines keeps far below 4 GiB.
#[derive(Clone, Copy, Debug)]
pub(super) struct RecordSpan {
    pub start: u32,
    pub end: u32,
    /// Counted from 1 within the block.
    pub line: u32,
}

/// A block whose definitions have been found.
#[derive(Debug)]
pub struct Block {
    pub(super) bytes: Vec<u8>,
    pub(super) tail: Tail,
    pub(super) definitions: Vec<Definition>,
    pub(super) damage: DamageList,
    pub(super) line_count: u64,
    pub(super) records: Vec<RecordSpan>,
    /// In its file, once the decoder has placed it.
    pub(super) lines_before: u64,
    /// In the context, once the decoder has placed it.
    pub(super) records_before: u64,
}

impl RawBlock {
    /// Finds the definitions. This needs nothing from other blocks.
    pub fn scan(self) -> Block {
        let Self { bytes, tail } = self;
        let (mut definitions, mut damage) = (Vec::new(), DamageList::default());
        let (mut line_count, mut records) = (0, Vec::new());
        for span in syntax::lines(&bytes) {
            let text = &bytes[span.clone()];
            line_count += 1;
            let node = if text.starts_with(RECORD) {
                records.push(RecordSpan {
                    start: span.start as u32,
                    end: span.end as u32,
                    line: line_count as u32,
                });
                continue;
            } else if text.is_empty() {
                continue;
            } else if text.starts_with(NODE) {
                NodeLine::parse(text).map(Some)
            } else if text.starts_with(GLOBALS) {
                Ok(None)
            } else {
                let expected = "`__rec=node`, `__rec=ctx` or `__rec=globals`";
                Err(Fault::Syntax { expected, found: excerpt(text) })
            };
            match node {
                Ok(node) => {
                    definitions.push(Definition {
                        line: line_count,
                        records_before: records.len() as u64,
                        span,
                        node,
                    });
                }
                Err(fault) => damage.push(Some(line_count), fault),
            }
        }
        Block { bytes, tail, definitions, damage, line_count, records, lines_before: 0, records_before: 0 }
    }
}
