//! Cuts a byte stream into blocks of whole lines.
//!
//! A block holds at most the chosen size plus one line, and no line is kept past its limit.

use std::io::Read;

use memchr::{memchr, memmem, memrchr};

use super::{Block, Fault, MAX_LINE_BYTES};

/// How much of a file's start may pass without a record before it is taken for something else.
const SNIFF_BYTES: usize = 64 << 10;

/// What follows a block's whole lines.
#[derive(Debug)]
pub(super) enum Tail {
    Nothing,
    /// The file's last line, which has no line break.
    Unterminated(Vec<u8>),
    /// A line that could not be had.
    Lost(Fault),
    /// The file as a whole is refused.
    Refused(Fault),
}

/// Whole lines of a file, not yet looked at.
#[derive(Debug)]
pub struct RawBlock {
    pub(super) bytes: Vec<u8>,
    pub(super) tail: Tail,
}

impl RawBlock {
    /// The size of its lines.
    pub fn len_bytes(&self) -> usize {
        self.bytes.len()
    }
}

/// The blocks of one stream. Read errors travel in the blocks, so that they get a line number.
#[derive(Debug)]
pub struct Blocks<R> {
    input: R,
    block_bytes: usize,
    /// The start of a line, read with the previous block.
    carry: Vec<u8>,
    started: bool,
    /// Inside a line that was too long.
    skipping: bool,
    finished: bool,
}

impl<R: Read> Blocks<R> {
    /// Cuts `input` about every `block_bytes`.
    pub fn new(input: R, block_bytes: usize) -> Self {
        let block_bytes = block_bytes.clamp(1, MAX_LINE_BYTES);
        Self { input, block_bytes, carry: Vec::new(), started: false, skipping: false, finished: false }
    }

    /// Whether the last block has been given out.
    pub fn is_finished(&self) -> bool {
        self.finished
    }

    /// Reads the next block into the memory of one that is done with, which saves its page faults.
    pub fn recycle(&mut self, block: Block) {
        let mut buffer = block.bytes;
        buffer.clear();
        buffer.append(&mut self.carry);
        self.carry = buffer;
    }

    /// Appends up to `count` bytes. Fewer mean the end of the input.
    fn fill(&mut self, bytes: &mut Vec<u8>, count: usize) -> Option<Fault> {
        bytes.reserve(count);
        let result = (&mut self.input).take(count as u64).read_to_end(bytes);
        self.finished = !matches!(result, Ok(read) if read == count);
        result.err().map(|error| Fault::Unreadable(error.to_string()))
    }
}

impl<R: Read> Iterator for Blocks<R> {
    type Item = RawBlock;

    fn next(&mut self) -> Option<RawBlock> {
        let mut bytes = std::mem::take(&mut self.carry);
        while !self.finished {
            let mut fresh = bytes.len();
            let first = !std::mem::replace(&mut self.started, true);
            // Reading no further than the limit finds a long line at the same place for any block size.
            let count = if first { SNIFF_BYTES } else { self.block_bytes.min(MAX_LINE_BYTES + 1 - fresh) };
            let error = self.fill(&mut bytes, count);
            if first
                && error.is_none()
                && let Some(fault) = sniff(&bytes, self.finished)
            {
                self.finished = true;
                return Some(RawBlock { bytes: Vec::new(), tail: Tail::Refused(fault) });
            }
            if self.skipping {
                let end = memchr(b'\n', &bytes);
                bytes.drain(..end.map_or(bytes.len(), |end| end + 1));
                (self.skipping, fresh) = (end.is_none(), 0);
            }
            let whole = memrchr(b'\n', &bytes[fresh..]).map_or(0, |at| fresh + at + 1);
            if whole == 0 && bytes.len() > MAX_LINE_BYTES {
                self.skipping = true;
                return Some(RawBlock { bytes: Vec::new(), tail: Tail::Lost(Fault::LineTooLong) });
            }
            if whole == 0 && !self.finished {
                continue;
            }
            let rest = bytes[whole..].to_vec();
            bytes.truncate(whole);
            let tail = match error {
                Some(fault) => Tail::Lost(fault),
                None if self.finished && !rest.trim_ascii().is_empty() => Tail::Unterminated(rest),
                None => {
                    self.carry = rest;
                    Tail::Nothing
                }
            };
            return Some(RawBlock { bytes, tail });
        }
        None
    }
}

/// Refuses a file whose `start` shows that it is something else.
fn sniff(start: &[u8], is_whole_file: bool) -> Option<Fault> {
    const MARK: &[u8] = b"__rec=";
    let text = super::syntax::trim_start(start);
    if text.is_empty() {
        return is_whole_file.then_some(Fault::Empty);
    }
    if memchr(b'\n', text).is_none() && memmem::find(text, b"\r__rec=").is_some() {
        return Some(Fault::NotCali("its lines end in CR alone; convert them with `tr '\\r' '\\n'`"));
    }
    if text.starts_with(MARK) || MARK.starts_with(text) || memmem::find(text, b"\n__rec=").is_some() {
        return None;
    }
    Some(Fault::NotCali(match text {
        [b'{' | b'[', ..] => "it looks like JSON",
        [0x7f, b'E', b'L', b'F', ..] => "it is a program or a library",
        [0x1f, 0x8b, ..] | [b'B', b'Z', b'h', ..] | [0xfd, b'7', b'z', ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            "it is compressed; unpack it first"
        }
        [b'P', b'K', 3, 4, ..] => "it is a zip archive; unpack it first",
        _ => "its lines do not start with `__rec=`",
    }))
}
