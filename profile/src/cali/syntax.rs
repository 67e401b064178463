//! The fields of one line, and values to and from their text.

use std::borrow::Cow;
use std::fmt::Write as _;
use std::io::Write as _;
use std::ops::Range;

use super::Fault;
use super::damage::excerpt;
use crate::{Value, ValueType};

pub(super) const RECORD: &[u8] = b"__rec=ctx";
pub(super) const NODE: &[u8] = b"__rec=node";
pub(super) const GLOBALS: &[u8] = b"__rec=globals";

/// Skips white space and a byte order mark, which `cat` can leave at the start of any line.
pub(super) fn trim_start(line: &[u8]) -> &[u8] {
    line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(line).trim_ascii_start()
}

/// The lines of `bytes`, which ends in a line break, each without its `\n` or `\r\n`.
#[inline]
pub(super) fn lines(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut next = 0;
    memchr::memchr_iter(b'\n', bytes).map(move |mut end| {
        let mut start = std::mem::replace(&mut next, end + 1);
        if bytes[start] != b'_' {
            start = end - trim_start(&bytes[start..end]).len();
        }
        while end > start && bytes[end - 1] == b'\r' {
            end -= 1;
        }
        start..end
    })
}

/// A position in one line.
struct Cursor<'a> {
    line: &'a [u8],
    at: usize,
}

impl Cursor<'_> {
    #[inline]
    fn eat<const N: usize>(&mut self, text: &[u8; N]) -> bool {
        let found = self.line.get(self.at..self.at + N).is_some_and(|here| here == text);
        self.at += if found { N } else { 0 };
        found
    }

    #[inline]
    fn at_end(&self) -> bool {
        self.at >= self.line.len() || self.line[self.at..].iter().all(u8::is_ascii_whitespace)
    }

    #[cold]
    fn expected(&self, expected: &'static str) -> Fault {
        Fault::Syntax { expected, found: excerpt(&self.line[self.at..]) }
    }

    #[inline]
    fn id(&mut self) -> Result<u64, Fault> {
        let (start, mut id) = (self.at, 0u64);
        while let Some(digit) = self.line.get(self.at).map(|byte| byte.wrapping_sub(b'0')).filter(|&d| d < 10)
        {
            id = id.wrapping_mul(10).wrapping_add(digit.into());
            self.at += 1;
        }
        match self.at - start {
            0 => Err(self.expected("an id")),
            1..20 => Ok(id),
            _ => {
                let digits = &self.line[start..self.at];
                parse(digits).ok_or_else(|| Fault::HugeId(excerpt(digits)))
            }
        }
    }

    #[inline]
    fn ids(&mut self, ids: &mut Vec<u64>) -> Result<(), Fault> {
        loop {
            ids.push(self.id()?);
            if !self.eat(b"=") {
                return Ok(());
            }
        }
    }

    /// The text up to the next separator, still escaped.
    #[inline]
    fn word(&mut self) -> Result<Range<usize>, Fault> {
        let start = self.at;
        while let Some(&byte) = self.line.get(self.at) {
            match byte {
                b',' | b'=' => break,
                b'\\' if self.at + 1 == self.line.len() => {
                    return Err(self.expected("a character after `\\`"));
                }
                b'\\' => self.at += 2,
                _ => self.at += 1,
            }
        }
        Ok(start..self.at)
    }
}

/// A `__rec=node` line.
#[derive(Clone, Debug)]
pub(super) struct NodeLine {
    pub id: u64,
    pub attr: u64,
    pub parent: Option<u64>,
    /// Where its escaped value is in the line.
    pub data: Range<usize>,
}

impl NodeLine {
    pub fn parse(line: &[u8]) -> Result<Self, Fault> {
        let mut cursor = Cursor { line, at: NODE.len() };
        let (mut id, mut attr, mut parent, mut data) = (None, None, None, None);
        while !cursor.at_end() {
            if id.is_none() && cursor.eat(b",id=") {
                id = Some(cursor.id()?);
            } else if attr.is_none() && cursor.eat(b",attr=") {
                attr = Some(cursor.id()?);
            } else if data.is_none() && cursor.eat(b",data=") {
                data = Some(cursor.word()?);
            } else if parent.is_none() && cursor.eat(b",parent=") {
                parent = Some(cursor.id()?);
            } else {
                return Err(cursor.expected("`,id=`, `,attr=`, `,data=` or `,parent=`, each once"));
            }
        }
        let id = id.ok_or_else(|| cursor.expected("`,id=`"))?;
        let attr = attr.ok_or_else(|| cursor.expected("`,attr=`"))?;
        let data = data.ok_or_else(|| cursor.expected("`,data=`"))?;
        // The largest id is Caliper's way to say "no node".
        if id == u64::MAX {
            return Err(Fault::HugeId(format!("`{id}`")));
        }
        Ok(Self { id, attr, parent: parent.filter(|&parent| parent != u64::MAX), data })
    }
}

/// The lists of a `__rec=ctx` or `__rec=globals` line. It is reused from line to line.
#[derive(Debug, Default)]
pub(super) struct RecordLine {
    pub refs: Vec<u64>,
    pub attrs: Vec<u64>,
    pub data: Vec<Range<usize>>,
}

impl RecordLine {
    /// Reads the fields that follow the first `skip` bytes.
    #[inline]
    pub fn parse(&mut self, line: &[u8], skip: usize) -> Result<(), Fault> {
        self.refs.clear();
        self.attrs.clear();
        self.data.clear();
        let mut cursor = Cursor { line, at: skip };
        while !cursor.at_end() {
            if self.refs.is_empty() && cursor.eat(b",ref=") {
                cursor.ids(&mut self.refs)?;
            } else if self.attrs.is_empty() && cursor.eat(b",attr=") {
                cursor.ids(&mut self.attrs)?;
            } else if self.data.is_empty() && cursor.eat(b",data=") {
                self.data.push(cursor.word()?);
                while cursor.eat(b"=") {
                    self.data.push(cursor.word()?);
                }
            } else {
                return Err(cursor.expected("`,ref=`, `,attr=` or `,data=`, each once"));
            }
        }
        match (self.attrs.len(), self.data.len()) {
            (attributes, values) if attributes != values => Err(Fault::Unpaired { attributes, values }),
            _ => Ok(()),
        }
    }
}

fn parse<T: std::str::FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok()?.parse().ok()
}

/// The common case of an integer: digits only, and too few to overflow.
#[inline]
fn short_digits(text: &[u8]) -> Option<u64> {
    if text.is_empty() || text.len() > 18 {
        return None;
    }
    text.iter().try_fold(0, |n, byte| byte.is_ascii_digit().then(|| n * 10 + u64::from(byte - b'0')))
}

/// Decodes the escaped `text` of a value. A number with no text at all is a value left unset.
#[inline]
pub(super) fn parse_value(value_type: ValueType, text: &[u8]) -> Result<Option<Value>, Fault> {
    match (value_type, short_digits(text)) {
        (ValueType::UInt, Some(n)) => Ok(Some(Value::UInt(n))),
        (ValueType::Int, Some(n)) => Ok(Some(Value::Int(n as i64))),
        (ValueType::Double, Some(n)) => Ok(Some(Value::Double(n as f64))),
        _ => parse_uncommon_value(value_type, text),
    }
}

/// Overwrites `value` with the first of a `data` list, and returns the text after it, or `None` if it
/// is unset or damaged. Integers change in place: moving a fresh value stalls on its own stores.
#[inline]
pub(super) fn leading_value<'a>(
    value_type: ValueType,
    data: &'a [u8],
    value: &mut Value,
) -> Option<&'a [u8]> {
    let (mut n, mut digits) = (0u64, 0);
    while let Some(digit) = data.get(digits).map(|byte| byte.wrapping_sub(b'0')).filter(|&digit| digit < 10) {
        n = n.wrapping_mul(10).wrapping_add(digit.into());
        digits += 1;
    }
    let rest = &data[digits..];
    let is_integer = (1..=18).contains(&digits) && matches!(rest, [] | [b'=', ..]);
    match (value_type, &mut *value) {
        (ValueType::UInt, Value::UInt(old)) if is_integer => *old = n,
        (ValueType::Int, Value::Int(old)) if is_integer => *old = n as i64,
        _ => {
            let end = Cursor { line: data, at: digits }.word().ok()?.end;
            *value = parse_value(value_type, &data[..end]).ok()??;
            return Some(&data[end..]);
        }
    }
    Some(rest)
}

fn parse_uncommon_value(value_type: ValueType, text: &[u8]) -> Result<Option<Value>, Fault> {
    let bare = text.trim_ascii();
    let value = match value_type {
        ValueType::Str | ValueType::Usr => Some(Value::from(&*unescape(text))),
        _ if bare.is_empty() => return Ok(None),
        // Caliper's LET can put a number of one type under an attribute of another.
        ValueType::Int => parse(bare).map(Value::Int).or_else(|| any_number(bare)),
        ValueType::UInt => any_number(bare),
        ValueType::Double => parse(bare).map(Value::Double),
        ValueType::Addr | ValueType::Ptr => str::from_utf8(bare.strip_prefix(b"0x").unwrap_or(bare))
            .ok()
            .and_then(|digits| u64::from_str_radix(digits, 16).ok())
            .map(Value::Addr),
        ValueType::Bool => match &bare.to_ascii_lowercase()[..] {
            b"true" | b"t" | b"1" => Some(Value::Bool(true)),
            b"false" | b"f" | b"0" => Some(Value::Bool(false)),
            _ => None,
        },
        ValueType::Type => {
            str::from_utf8(bare).ok().and_then(ValueType::from_name).map(|ty| ty.name().into())
        }
    };
    value.map(Some).ok_or_else(|| Fault::BadValue { text: excerpt(text), type_name: value_type.name() })
}

fn any_number(text: &[u8]) -> Option<Value> {
    let integer = parse(text).map(Value::UInt).or_else(|| parse(text).map(Value::Int));
    integer.or_else(|| parse(text).map(Value::Double))
}

/// Undoes the escapes. Bytes that are not UTF-8 become `\xNN`, so that different names stay different.
fn unescape(text: &[u8]) -> Cow<'_, str> {
    if !text.contains(&b'\\')
        && let Ok(text) = str::from_utf8(text)
    {
        return text.into();
    }
    let (mut bytes, mut rest) = (Vec::with_capacity(text.len()), text.iter());
    while let Some(&byte) = rest.next() {
        bytes.push(match (byte == b'\\').then(|| rest.next()).flatten() {
            Some(b'n') => b'\n',
            Some(b'r') => b'\r',
            Some(&escaped) => escaped,
            None => byte,
        });
    }
    let mut decoded = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        decoded.push_str(chunk.valid());
        for byte in chunk.invalid() {
            let _ = write!(decoded, "\\x{byte:02x}");
        }
    }
    decoded.into()
}

pub(super) fn push_id(line: &mut Vec<u8>, prefix: &[u8], id: u64) {
    line.extend_from_slice(prefix);
    line.extend_from_slice(itoa::Buffer::new().format(id).as_bytes());
}

/// Appends text that [`parse_value`] turns back into exactly `value`.
pub(super) fn push_value(line: &mut Vec<u8>, value: &Value) {
    // Writing to a vector cannot fail.
    let _ = match value {
        Value::Str(text) => {
            for byte in text.bytes() {
                match byte {
                    b'\n' => line.extend_from_slice(b"\\n"),
                    b'\r' => line.extend_from_slice(b"\\r"),
                    b'\\' | b',' | b'=' => line.extend_from_slice(&[b'\\', byte]),
                    _ => line.push(byte),
                }
            }
            Ok(())
        }
        Value::Double(x) if x.is_nan() => write!(line, "nan"),
        Value::Double(x) if *x == 0.0 || (1e-5..1e16).contains(&x.abs()) => write!(line, "{x}"),
        Value::Double(x) => write!(line, "{x:e}"),
        other => write!(line, "{other}"),
    };
}
