//! Opens one input as plain UTF-8: unpacked if it is gzip, and decoded if a byte order mark says so.

use std::fs::File;
use std::io::{self, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use indicatif::ProgressBar;

use crate::Input;

pub(crate) type Stream = Box<dyn Read + Send>;

/// Opens `input`. The bytes taken from it count toward `progress`.
pub(crate) fn open(input: &Input, progress: &ProgressBar) -> io::Result<Stream> {
    let raw: Stream = match input {
        Input::Stdin => Box::new(progress.wrap_read(io::stdin())),
        Input::File(path) => Box::new(progress.wrap_read(File::open(path)?)),
    };
    let (magic, raw) = peek(raw)?;
    Ok(match magic[..] {
        [0x1f, 0x8b] => Box::new(decode_text(MultiGzDecoder::new(raw))),
        _ => Box::new(decode_text(raw)),
    })
}

/// The first two bytes, and the stream with them put back.
fn peek(mut stream: Stream) -> io::Result<(Vec<u8>, impl Read)> {
    let mut magic = Vec::new();
    stream.by_ref().take(2).read_to_end(&mut magic)?;
    Ok((magic.clone(), Cursor::new(magic).chain(stream)))
}

/// Drops a byte order mark, and turns UTF-16 that has one into UTF-8. Other bytes pass unchanged.
pub fn decode_text(stream: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(stream)
}
