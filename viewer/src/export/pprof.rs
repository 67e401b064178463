//! The protocol buffer of pprof's `profile.proto`.
//!
//! It needs only two wire types, which is less code than a schema for a library would be.

use calicore_profile::leb128;
use foldhash::HashMap;

use crate::digest::{Digest, Kind, Line, Name, NodeIndex, Row, Tree, Unit};

/// An encoded message. Fields are given by their numbers in `profile.proto`.
#[derive(Default)]
struct Message(Vec<u8>);

impl Message {
    fn of(numbers: &[(u64, u64)]) -> Self {
        let mut message = Self::default();
        for &(field, value) in numbers {
            message.varint(field << 3);
            message.varint(value);
        }
        message
    }

    fn varint(&mut self, value: u64) {
        leb128::write(value, |byte| self.0.push(byte));
    }

    fn bytes(&mut self, field: u64, bytes: &[u8]) {
        self.varint(field << 3 | 2);
        self.varint(bytes.len() as u64);
        self.0.extend(bytes);
    }

    fn packed(&mut self, field: u64, values: impl IntoIterator<Item = u64>) {
        let mut list = Self::default();
        values.into_iter().for_each(|value| list.varint(value));
        self.bytes(field, &list.0);
    }
}

// The fields of `Profile`.
const SAMPLE_TYPE: u64 = 1;
const SAMPLE: u64 = 2;
const MAPPING: u64 = 3;
const LOCATION: u64 = 4;
const FUNCTION: u64 = 5;
const STRING_TABLE: u64 = 6;
const DURATION_NANOS: u64 = 10;
const COMMENT: u64 = 13;
const DEFAULT_SAMPLE_TYPE: u64 = 14;

/// A column of the samples: its type, its unit, and its value in a row.
type Column = (&'static str, &'static str, fn(&Row) -> f64);

struct Writer<'a> {
    tree: &'a Tree,
    profile: Message,
    /// Only its names are used, as the string table.
    strings: Tree,
    functions: HashMap<(Kind, Name, Option<Name>), u64>,
    locations: HashMap<(Kind, Name, Option<Line>), u64>,
    /// The path of each region, as a string's index.
    paths: HashMap<NodeIndex, u64>,
}

/// The profile, not yet compressed. Regions are the outermost frames, in brackets, and also a label.
pub fn pprof(digest: &Digest) -> Result<Vec<u8>, String> {
    super::check(digest)?;
    let value: Column = match digest.unit {
        Unit::SampledSeconds => ("cpu", "nanoseconds", |row| row.amount.value * 1e9),
        Unit::TimedSeconds => ("time", "nanoseconds", |row| row.amount.value * 1e9),
        Unit::UnknownTime => ("time", "millionths", |row| row.amount.value * 1e6),
        Unit::Events => ("events", "count", |row| row.amount.value),
        Unit::Samples => ("samples", "count", |row| row.amount.value),
    };
    let samples: Column = ("samples", "count", |row| row.amount.samples);
    let waiting: Column = ("waiting", "nanoseconds", |row| row.amount.waiting * 1e9);
    let has_samples = matches!(digest.unit, Unit::SampledSeconds | Unit::Events);
    let columns = [has_samples.then_some(samples), digest.has_waiting.then_some(waiting), Some(value)];
    let columns: Vec<Column> = columns.into_iter().flatten().collect();

    let mut writer = Writer {
        tree: &digest.tree,
        profile: Message::default(),
        strings: Tree::default(),
        functions: HashMap::default(),
        locations: HashMap::default(),
        paths: HashMap::default(),
    };
    for (kind, unit, _) in &columns {
        let value_type = Message::of(&[(1, writer.string(kind)), (2, writer.string(unit))]);
        writer.profile.bytes(SAMPLE_TYPE, &value_type.0);
    }
    // One mapping, marked as having its functions, files, lines and inlined frames, so that no reader looks for binaries.
    let program = digest.summary.as_ref().and_then(|summary| summary.programs.first());
    let program = writer.string(program.map_or("", String::as_str));
    writer.profile.bytes(MAPPING, &Message::of(&[(1, 1), (5, program), (7, 1), (8, 1), (9, 1), (10, 1)]).0);
    let regions = digest.tree.regions();
    for row in &digest.rows {
        writer.sample(row, regions[row.site.node as usize], &columns);
    }

    let mut numbers = vec![(DEFAULT_SAMPLE_TYPE, writer.string(value.0))];
    numbers.extend(digest.summary.iter().map(|it| (DURATION_NANOS, whole(it.wall_seconds * 1e9))));
    numbers.extend(digest.warnings.iter().map(|warning| (COMMENT, writer.string(warning))));
    writer.profile.0.extend(Message::of(&numbers).0);
    writer.strings.names.iter().for_each(|text| writer.profile.bytes(STRING_TABLE, text.as_bytes()));
    Ok(writer.profile.0)
}

/// The format's numbers are signed.
fn whole(value: f64) -> u64 {
    value.round().max(0.0) as i64 as u64
}

impl Writer<'_> {
    fn string(&mut self, text: &str) -> u64 {
        self.strings.intern(text).into()
    }

    fn sample(&mut self, row: &Row, region: NodeIndex, columns: &[Column]) {
        let (tree, site, mut sample) = (self.tree, row.site, Message::default());
        let line = |node| site.line.filter(|_| node == site.node && node != region);
        sample.packed(1, tree.chain(site.node).map(|node| self.location(node, line(node))));
        sample.packed(2, columns.iter().map(|(.., value)| whole(value(row))));

        let strings = &mut self.strings;
        let path =
            *self.paths.entry(region).or_insert_with(|| strings.intern(&tree.path(region).join("/")).into());
        let mut labels = vec![("region", path)];
        labels.extend(site.module.map(|module| ("module", self.string(tree.text(module)))));
        // As text, because readers drop a numeric label of 0.
        for (key, number) in [("rank", site.rank), ("cpu", site.cpu), ("thread", site.thread)] {
            labels.extend(number.map(|number| (key, self.string(&number.to_string()))));
        }
        for (key, text) in labels {
            sample.bytes(3, &Message::of(&[(1, self.string(key)), (2, text)]).0);
        }
        self.profile.bytes(SAMPLE, &sample.0);
    }

    fn location(&mut self, node: NodeIndex, line: Option<Line>) -> u64 {
        let (node, id) = (self.tree.node(node), self.locations.len() as u64 + 1);
        let known = *self.locations.entry((node.kind, node.name, line)).or_insert(id);
        if known == id {
            let function = self.function(node.kind, node.name, line.map(|line| line.file));
            let mut location = Message::of(&[(1, id), (2, 1)]);
            location
                .bytes(4, &Message::of(&[(1, function), (2, line.map_or(0, |line| line.number.into()))]).0);
            self.profile.bytes(LOCATION, &location.0);
        }
        known
    }

    fn function(&mut self, kind: Kind, name: Name, file: Option<Name>) -> u64 {
        let (tree, id) = (self.tree, self.functions.len() as u64 + 1);
        let known = *self.functions.entry((kind, name, file)).or_insert(id);
        if known == id {
            let name = match kind {
                Kind::Region => self.string(&format!("[{}]", tree.text(name))),
                Kind::Frame => self.string(tree.text(name)),
            };
            // Without a system name, pprof leaves the name as it is.
            let file = self.string(file.map_or("", |file| tree.text(file)));
            self.profile.bytes(FUNCTION, &Message::of(&[(1, id), (2, name), (4, file)]).0);
        }
        known
    }
}
