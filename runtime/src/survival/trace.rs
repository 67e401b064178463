//! Traces in checkpoints. What has gone to the trace's temporary file stays there, in its compact form.
//!
//! The checkpoint names that file and its length, and has a record for each attribute and each node of the process,
//! which says what the number means that stands for it there. What is still in memory stays compact too, if
//! it is much: its text would take twenty times the room, in each checkpoint.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use calicore_profile::{
    AttrId, Context, NodeId, Profile, Properties, Record, RecordBuf, Records, Value, ValueType,
};
use calicore_regions::{Attribute, Entry, Node};
use foldhash::HashMap;

use crate::dump::Dump;
use crate::record::{Decoder, known};

/// How the name of a trace's temporary file starts.
pub const SPILL_START: &str = ".calicore-trace-";

const FILE: &str = "calicore.trace.file";
const BYTES: &str = "calicore.trace.bytes";
/// The first version of the file's format has no such global.
const FORMAT: &str = "calicore.trace.format";
const VERSION: u64 = 2;
/// The compact records that come after the file's, in hexadecimal.
const REST: &str = "calicore.trace.rest";
/// Without a file, a trace up to so long is written as records that any reader knows.
const PLAIN_BYTES: usize = 256 << 10;
const NS_PER_TICK: &str = "calicore.trace.ns_per_tick";
/// The number that stands for a path in place of an attribute.
const PATH: &str = "calicore.trace.path";
/// Beside one value of the attribute with this number. The second is for those that count ticks.
const ATTRIBUTE: &str = "calicore.trace.attribute";
const TICKS: &str = "calicore.trace.ticks";
/// Beside the path to the node with this number, and its text.
const NODE: &str = "calicore.trace.node";
const TEXT: &str = "calicore.trace.text";

/// The name that a checkpoint gives the file too.
pub fn kept_name(spill: &Path) -> PathBuf {
    spill.with_extension("kept")
}

/// Replaces a long trace in `dump` by its compact form. Gives the path of the file that has its start, if one has.
pub fn refer_to_spill(dump: &mut Dump) -> Option<PathBuf> {
    let file = dump.contents.trace.file.as_ref();
    let spilled = match file {
        Some((file, bytes)) => {
            Some((fs::read_link(format!("/proc/thread-self/fd/{}", file.as_raw_fd())).ok()?, *bytes))
        }
        None if dump.contents.trace.memory.len() > PLAIN_BYTES => None,
        None => return None,
    };
    let properties = (Properties::AS_VALUE | Properties::SKIP_EVENTS | Properties::SCOPE_THREAD).bits();
    let own =
        |name: &str, value_type| Attribute::create_unlisted(name.as_bytes(), value_type, properties, &[]);
    let [attribute, ticks, node] = [ATTRIBUTE, TICKS, NODE].map(|name| own(name, ValueType::UInt));
    let (attribute, ticks, node, text) = (attribute?, ticks?, node?, own(TEXT, ValueType::Str)?);
    let (rest, known) = (std::mem::take(&mut dump.contents.trace).memory, known());
    let path_id = Entry::path(Node::root()).attr.id();
    for example in (0..).map_while(|id| Entry::from_words(id, 0)) {
        let counts_ticks = [known.offset, known.duration, known.inclusive].contains(&example.attr);
        let number = Entry { attr: if counts_ticks { ticks } else { attribute }, bits: example.attr.id() };
        if number.bits != path_id && ![attribute, ticks, node, text].contains(&example.attr) {
            dump.contents.last_records.push(vec![number, example]);
        }
    }
    for (bits, region) in (0..).map_while(|index| Some((index, Node::with_index(index)?))) {
        dump.contents.last_records.push(vec![
            Entry { attr: node, bits },
            Entry { attr: text, bits },
            Entry::path(region),
        ]);
    }
    let globals: [(&str, Value); 4] = [
        (FORMAT, VERSION.into()),
        (REST, to_hexadecimal(&rest).into()),
        (NS_PER_TICK, Value::Double(dump.contents.ns_per_tick)),
        (PATH, path_id.into()),
    ];
    globals.into_iter().for_each(|(name, value)| dump.context.set_named_global(name, value));
    let (path, bytes) = spilled?;
    dump.context.set_named_global(FILE, path.to_string_lossy().as_ref().into());
    dump.context.set_named_global(BYTES, bytes.into());
    Some(path)
}

fn to_hexadecimal(bytes: &[u8]) -> String {
    bytes
        .iter()
        .flat_map(|byte| [byte >> 4, byte & 15])
        .filter_map(|digit| char::from_digit(digit.into(), 16))
        .collect()
}

fn from_hexadecimal(text: &str) -> io::Result<Vec<u8>> {
    let byte = |digits| u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
    text.as_bytes().chunks(2).map(|digits| byte(digits).ok_or_else(damaged)).collect()
}

/// Puts those records back into a checkpoint that was found in `folder`. Any other profile stays as it is.
/// Gives the file that they came from, or why some are missing.
pub fn restore_trace(profile: &mut Profile, folder: &Path) -> Result<Option<PathBuf>, String> {
    let Some(glossary) = Glossary::of(profile) else { return Ok(None) };
    let named = profile.global(FILE).map(|name| PathBuf::from(name.to_string()));
    let (mut context, mut records) = (profile.context().clone(), Records::default());
    let from_file = named.as_ref().map(|named| {
        let (file, path) = open(named, folder)?;
        let bytes = profile.global(BYTES).and_then(Value::as_integer).unwrap_or(0) as u64;
        let mut input = BufReader::with_capacity(256 << 10, file.take(bytes));
        glossary.read(&mut input, &mut context, &mut records)?;
        (input.get_ref().limit() == 0).then_some(path).ok_or_else(damaged)
    });
    let from_rest = profile.global(REST).and_then(Value::as_str).map(|rest| {
        context.set_named_global(REST, "".into());
        glossary.read(&mut &from_hexadecimal(rest)?[..], &mut context, &mut records)
    });
    profile
        .records()
        .iter()
        .filter(|&record| glossary.number_in(record).is_none())
        .for_each(|record| records.push(record));
    *profile = Profile::from_parts(context, records);
    from_rest.transpose().map_err(|error| {
        format!("part of the trace is missing, as its checkpoint cannot be read: {error}\nhelp: report from an unchanged copy, with the calicore that wrote it")
    })?;
    from_file.transpose().map_err(|error| {
        format!(
            "part of the trace is missing, as {} cannot be read: {error}\n\
             help: keep the files {SPILL_START}* beside the checkpoint",
            calicore_text::printable(&named.unwrap_or_default().to_string_lossy())
        )
    })
}

fn open(named: &Path, folder: &Path) -> io::Result<(File, PathBuf)> {
    let name = named.file_name().filter(|name| name.as_encoded_bytes().starts_with(SPILL_START.as_bytes()));
    let moved = folder.join(name.ok_or_else(damaged)?);
    let places = [kept_name(&moved), moved, kept_name(named), named.to_owned()];
    let path = places.into_iter().find(|path| path.is_file()).ok_or(io::ErrorKind::NotFound)?;
    Ok((File::options().read(true).custom_flags(libc::O_NONBLOCK).open(&path)?, path))
}

fn damaged() -> io::Error {
    io::Error::other("it is damaged or cut short")
}

/// What the numbers in the file mean.
struct Glossary {
    /// Those of `ATTRIBUTE`, `TICKS` and `NODE`.
    numbers: [Option<AttrId>; 3],
    version: Option<i128>,
    path: u64,
    ns_per_tick: f64,
    /// `None` for one that is hidden.
    attributes: HashMap<u64, Option<Form>>,
    nodes: HashMap<u64, (Vec<NodeId>, Value)>,
}

#[derive(Clone, Copy)]
struct Form {
    attr: AttrId,
    is_value: bool,
    counts_ticks: bool,
}

impl Glossary {
    fn of(profile: &Profile) -> Option<Self> {
        let mut glossary = Self {
            numbers: [ATTRIBUTE, TICKS, NODE].map(|name| profile.find_attribute(name)),
            version: profile.global(FORMAT).and_then(Value::as_integer),
            path: profile.global(PATH)?.as_integer()? as u64,
            ns_per_tick: profile.global(NS_PER_TICK)?.as_f64()?,
            attributes: HashMap::default(),
            nodes: HashMap::default(),
        };
        for record in profile.records().iter() {
            let Some((kind, number)) = glossary.number_in(record) else { continue };
            let other = record.values.iter().find(|(attr, _)| *attr != kind);
            if Some(kind) == glossary.numbers[2] {
                let text = other.map_or("".into(), |(_, text)| text.clone());
                glossary.nodes.insert(number, (record.refs.to_vec(), text));
            } else {
                let attr =
                    other.map(|(attr, _)| *attr).or_else(|| Some(profile.node(*record.refs.first()?).attr));
                let counts_ticks = Some(kind) == glossary.numbers[1];
                glossary
                    .attributes
                    .insert(number, attr.map(|attr| Form { attr, is_value: other.is_some(), counts_ticks }));
            }
        }
        (!glossary.nodes.is_empty()).then_some(glossary)
    }

    fn number_in(&self, record: Record<'_>) -> Option<(AttrId, u64)> {
        let (kind, number) = record.values.iter().find(|(attr, _)| self.numbers.contains(&Some(*attr)))?;
        Some((*kind, number.as_integer()? as u64))
    }

    fn read(&self, input: &mut impl BufRead, context: &mut Context, records: &mut Records) -> io::Result<()> {
        let mut decoder = match self.version {
            None => Decoder::without_kinds(),
            Some(version) if version == i128::from(VERSION) => Decoder::default(),
            Some(_) => return Err(io::Error::other("it is from a newer calicore")),
        };
        while let Some(words) = decoder.next(input)? {
            records.push(self.record(words, context)?.as_record());
        }
        Ok(())
    }

    fn record(&self, words: &[(u64, u64)], context: &mut Context) -> io::Result<RecordBuf> {
        let mut record = RecordBuf::default();
        for &(id, bits) in words {
            let node = || self.nodes.get(&bits).ok_or_else(damaged);
            if id == self.path {
                record.refs.extend(&node()?.0);
            } else if let Some(Form { attr, is_value, counts_ticks }) =
                *self.attributes.get(&id).ok_or_else(damaged)?
            {
                let value = match context.attr(attr).value_type {
                    _ if counts_ticks => Value::UInt((bits as f64 * self.ns_per_tick).round() as u64),
                    ValueType::Int => Value::Int(bits as i64),
                    ValueType::UInt => Value::UInt(bits),
                    ValueType::Double => Value::Double(f64::from_bits(bits)),
                    ValueType::Bool => Value::Bool(bits != 0),
                    ValueType::Addr | ValueType::Ptr => Value::Addr(bits),
                    ValueType::Str | ValueType::Usr | ValueType::Type => node()?.1.clone(),
                };
                if is_value {
                    record.values.push((attr, value));
                } else {
                    record.refs.push(context.child(None, attr, value));
                }
            }
        }
        Ok(record)
    }
}
