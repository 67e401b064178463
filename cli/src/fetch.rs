//! Reads the inputs ahead, as batches of scanned blocks in input order.
//!
//! One large file and many small ones make the same kind of batch. Files are opened, and their
//! starts read and unpacked, side by side. Memory is a few batches, whatever the input's size.

use std::collections::VecDeque;
use std::io;

use calicore_profile::cali::{Block, Blocks, RawBlock};
use indicatif::ProgressBar;
use rayon::prelude::*;

use crate::Input;
use crate::source::{self, Stream};

/// Small enough to stay in a core's cache between the scan and the decoding.
pub(crate) const BLOCK_BYTES: usize = 256 << 10;
const BLOCKS_PER_THREAD: usize = 4;
/// A file costs memory while it is in a batch, however small it is.
const MAX_BLOCKS_PER_BATCH: usize = 2048;
/// Well under the usual limit of 1,024 descriptors.
const MAX_OPEN_FILES: usize = 256;

/// One block of one input.
pub(crate) struct Piece {
    /// The input's index.
    pub input: usize,
    pub block: Block,
    pub is_last: bool,
}

/// An input that has been opened.
struct Opened {
    input: usize,
    ahead: VecDeque<RawBlock>,
    rest: Option<Blocks<Stream>>,
}

impl Opened {
    fn new(input: usize, stream: Stream) -> Self {
        let mut blocks = Blocks::new(stream, BLOCK_BYTES);
        let ahead = blocks.by_ref().take(BLOCKS_PER_THREAD).collect();
        Self { input, ahead, rest: (!blocks.is_finished()).then_some(blocks) }
    }

    /// The next block, and whether it is the last.
    fn next(&mut self, spare: &mut Vec<Piece>) -> Option<(RawBlock, bool)> {
        if let Some(rest) = &mut self.rest
            && self.ahead.is_empty()
            && let Some(piece) = spare.pop()
        {
            rest.recycle(piece.block);
        }
        let block = self.ahead.pop_front().or_else(|| self.rest.as_mut()?.next())?;
        Some((block, self.ahead.is_empty() && self.rest.as_ref().is_none_or(Blocks::is_finished)))
    }
}

pub(crate) struct Fetcher<'a> {
    inputs: &'a [Input],
    progress: &'a ProgressBar,
    /// How many inputs have been tried.
    tried: usize,
    opened: VecDeque<Opened>,
    /// The inputs that could not be opened.
    pub failures: Vec<(usize, io::Error)>,
}

impl<'a> Fetcher<'a> {
    pub fn new(inputs: &'a [Input], progress: &'a ProgressBar) -> Self {
        Self { inputs, progress, tried: 0, opened: VecDeque::new(), failures: Vec::new() }
    }

    /// The next batch, which is empty at the end. It reuses the memory of the `spare` one.
    pub fn batch(&mut self, mut spare: Vec<Piece>) -> Vec<Piece> {
        let wanted_bytes = rayon::current_num_threads() * BLOCKS_PER_THREAD * BLOCK_BYTES;
        let (mut raw, mut bytes) = (Vec::new(), 0);
        while bytes < wanted_bytes && raw.len() < MAX_BLOCKS_PER_BATCH {
            let Some(opened) = self.opened.front_mut() else {
                if self.tried == self.inputs.len() {
                    break;
                }
                self.open_more();
                continue;
            };
            match opened.next(&mut spare) {
                Some((block, is_last)) => {
                    // Each block holds a buffer of some size, even for a few lines.
                    bytes += block.len_bytes().max(BLOCK_BYTES / 16);
                    raw.push((opened.input, block, is_last));
                }
                None => drop(self.opened.pop_front()),
            }
        }
        raw.into_par_iter()
            .map(|(input, block, is_last)| Piece { input, block: block.scan(), is_last })
            .collect()
    }

    fn open_more(&mut self) {
        let count = (2 * rayon::current_num_threads()).min(MAX_OPEN_FILES);
        let next = self.tried..(self.tried + count).min(self.inputs.len());
        self.tried = next.end;
        let open = |input: usize| match source::open(&self.inputs[input], self.progress) {
            Ok(stream) => Ok(Opened::new(input, stream)),
            Err(error) => Err((input, error)),
        };
        for result in next.into_par_iter().map(open).collect::<Vec<_>>() {
            match result {
                Ok(opened) => self.opened.push_back(opened),
                Err(failure) => self.failures.push(failure),
            }
        }
    }
}
