//! The bytes of a trace: steps that are made of LEB128 numbers.
//!
//! A step's first number has its kind in the low bits and an argument above them. An entry is its attribute's id and
//! its bits. Most records repeat a *form*, and take three or four bytes. Each buffer's steps can be read by
//! themselves, so buffers may follow each other in any order, and a prefix of one is a trace too.

use std::io::{self, BufRead};
use std::ops::Range;

use calicore_profile::leb128;
use calicore_regions::Entry;

const KIND_BITS: u32 = 3;

/// A record of that many entries, which follow.
pub const WHOLE: u64 = 0;
/// Forgets all forms and iterations, and sets the clock to 0. That many attributes follow: those of the two times, or none.
pub const START: u64 = 1;
/// The next form, counted from 0, has that many entries, which follow.
pub const FORM: u64 = 2;
/// A record of the iterations, that form, and the times. Its duration follows, and advances the clock to its offset.
pub const REPEAT: u64 = 3;
/// The same with further entries after the form. Their number and they come after the duration.
pub const REPEAT_WITH: u64 = 4;
/// That many entries follow, which replace the iterations.
pub const ITERATIONS: u64 = 5;
/// The clock's value follows.
pub const CLOCK: u64 = 6;

/// An entry's attribute id and bits.
pub type Words = (u64, u64);

/// The most bytes that so many numbers and entries take.
#[inline(always)]
pub const fn most_bytes(numbers: usize, entries: usize) -> usize {
    (numbers + 2 * entries) * leb128::MOST_BYTES
}

/// Writes steps into room that is known to be enough.
pub struct Pen<'a> {
    room: &'a mut [u8],
    used: usize,
}

impl<'a> Pen<'a> {
    #[inline(always)]
    pub fn new(room: &'a mut [u8]) -> Self {
        Self { room, used: 0 }
    }

    #[inline(always)]
    pub fn used(&self) -> usize {
        self.used
    }

    #[inline(always)]
    pub fn step(&mut self, kind: u64, argument: u64) {
        self.number(argument << KIND_BITS | kind);
    }

    #[inline(always)]
    pub fn number(&mut self, number: u64) {
        leb128::write(number, |byte| {
            self.room[self.used] = byte;
            self.used += 1;
        });
    }

    #[inline(always)]
    pub fn entry(&mut self, entry: Entry) {
        self.number(entry.attr.id());
        self.number(entry.bits);
    }
}

/// Turns steps back into records.
#[derive(Default)]
pub struct Decoder {
    has_no_kinds: bool,
    /// Ranges of `words`.
    forms: Vec<Range<usize>>,
    words: Vec<Words>,
    iterations: Vec<Words>,
    /// The attributes of the offset and the duration.
    times: Option<[u64; 2]>,
    clock: u64,
    record: Vec<Words>,
}

impl Decoder {
    /// For the first version of the format, in which every step is [`WHOLE`] and does not say so.
    pub fn without_kinds() -> Self {
        Self { has_no_kinds: true, ..Self::default() }
    }

    /// The next record; `None` at the end.
    pub fn next(&mut self, input: &mut impl BufRead) -> io::Result<Option<&[Words]>> {
        self.record.clear();
        while !input.fill_buf()?.is_empty() {
            let first = number(input)?;
            let (kind, argument) = if self.has_no_kinds {
                (WHOLE, first)
            } else {
                (first % (1 << KIND_BITS), first >> KIND_BITS)
            };
            match kind {
                WHOLE => entries(input, argument, &mut self.record)?,
                REPEAT | REPEAT_WITH => self.repeat(input, argument, kind == REPEAT_WITH)?,
                _ => {
                    self.prepare(input, kind, argument)?;
                    continue;
                }
            }
            return Ok(Some(&self.record));
        }
        Ok(None)
    }

    fn repeat(&mut self, input: &mut impl BufRead, form: u64, has_more: bool) -> io::Result<()> {
        let (form, ticks) = (self.forms.get(form as usize).ok_or_else(damaged)?, number(input)?);
        self.record.extend_from_slice(&self.iterations);
        self.record.extend_from_slice(&self.words[form.clone()]);
        let more = if has_more { number(input)? } else { 0 };
        entries(input, more, &mut self.record)?;
        self.clock = self.clock.wrapping_add(ticks);
        if let Some([offset, duration]) = self.times {
            self.record.extend([(offset, self.clock), (duration, ticks)]);
        }
        Ok(())
    }

    /// Takes a step that is no record.
    fn prepare(&mut self, input: &mut impl BufRead, kind: u64, argument: u64) -> io::Result<()> {
        match (kind, argument) {
            (START, 0 | 2) => {
                self.times = if argument == 0 { None } else { Some([number(input)?, number(input)?]) };
                self.forms.clear();
                self.words.clear();
                self.iterations.clear();
                self.clock = 0;
            }
            (FORM, _) => {
                let start = self.words.len();
                entries(input, argument, &mut self.words)?;
                self.forms.push(start..self.words.len());
            }
            (ITERATIONS, _) => {
                self.iterations.clear();
                entries(input, argument, &mut self.iterations)?;
            }
            (CLOCK, 0) => self.clock = number(input)?,
            _ => return Err(damaged()),
        }
        Ok(())
    }
}

/// What reading bytes that are no trace gives.
pub fn damaged() -> io::Error {
    io::Error::other("the trace's temporary file is damaged or cut short")
}

#[inline]
fn number(input: &mut impl BufRead) -> io::Result<u64> {
    let byte = || {
        let byte = *input.fill_buf()?.first().ok_or_else(damaged)?;
        input.consume(1);
        io::Result::Ok(byte)
    };
    leb128::read(byte)?.ok_or_else(damaged)
}

fn entries(input: &mut impl BufRead, count: u64, words: &mut Vec<Words>) -> io::Result<()> {
    for _ in 0..count {
        words.push((number(input)?, number(input)?));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn records(mut decoder: Decoder, mut bytes: &[u8]) -> io::Result<Vec<Vec<Words>>> {
        std::iter::from_fn(|| decoder.next(&mut bytes).map(|record| record.map(<[_]>::to_vec)).transpose())
            .collect()
    }

    #[test]
    fn steps_become_records() {
        let steps: [&[u8]; 8] = [
            &[2 << 3 | 1, 20, 21],
            &[1 << 3 | 2, 4, 9],
            &[6, 100],
            &[3, 5],
            &[1 << 3 | 5, 7, 3],
            &[4, 0x80, 1, 1, 8, 2],
            &[1 << 3, 4, 2],
            &[1],
        ];
        let expected = [
            vec![(4, 9), (20, 105), (21, 5)],
            vec![(7, 3), (4, 9), (8, 2), (20, 233), (21, 128)],
            vec![(4, 2)],
        ];
        assert_eq!(records(Decoder::default(), &steps.concat()).unwrap(), expected);
        assert_eq!(records(Decoder::without_kinds(), &[1, 4, 2]).unwrap(), [[(4, 2)]]);
    }

    #[test]
    fn damage_is_an_error() {
        let forgotten_form = [1, 2, 1, 3, 0];
        for bytes in
            [&[7][..], &[3, 0], &[1 << 3, 4], &[1 << 3 | 1, 4], &[0xf8, 0xff, 0xff, 0x7f], &forgotten_form]
        {
            assert!(records(Decoder::default(), bytes).is_err(), "{bytes:?}");
        }
    }
}
