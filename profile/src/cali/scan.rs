//! The first look at a block: counts its lines and records, and picks out its definitions.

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

/// A block whose definitions have been found.
#[derive(Debug)]
pub struct Block {
    pub(super) bytes: Vec<u8>,
    pub(super) tail: Tail,
    pub(super) definitions: Vec<Definition>,
    pub(super) damage: DamageList,
    pub(super) line_count: u64,
    pub(super) record_count: u64,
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
        let (mut line_count, mut record_count) = (0, 0);
        for span in syntax::lines(&bytes) {
            let text = &bytes[span.clone()];
            line_count += 1;
            let node = if text.starts_with(RECORD) {
                record_count += 1;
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
                        records_before: record_count,
                        span,
                        node,
                    });
                }
                Err(fault) => damage.push(Some(line_count), fault),
            }
        }
        Block {
            bytes,
            tail,
            definitions,
            damage,
            line_count,
            record_count,
            lines_before: 0,
            records_before: 0,
        }
    }
}
