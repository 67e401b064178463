//! Turns one file's lines into nodes, attributes and records of a shared context.
//!
//! A damaged line is left out and noted, and so is every line that depends on it. A node may come
//! before its parent or attribute, as in old files; it then waits for them. Nodes in a cycle wait
//! to the end, where they are reported.

use foldhash::{HashMap, HashSet};

use super::blocks::Tail;
use super::ids::{IdMap, Meaning, Role};
use super::shapes::Shapes;
use super::syntax::{self, GLOBALS, NodeLine, RECORD, RecordLine};
use super::{Block, DamageList, Fault, MAX_DEPTH, MAX_LINE_BYTES, MAX_METADATA, MAX_WAITING};
use super::{MAX_RECORD_NODES, NAME_ID, PROPERTIES_ID, TYPE_ID, type_id};
use crate::{AttrId, Context, NodeId, Properties, RecordBuf, Value, ValueType};

/// What one file held. Its ids belong to the context that the file was read into.
#[derive(Clone, Debug, Default)]
pub struct FileSummary {
    /// The number of whole records.
    pub records: u64,
    /// The attributes it defines, in order.
    pub attributes: Vec<AttrId>,
    /// Its own globals.
    pub globals: RecordBuf,
    /// What was left out, and why.
    pub damage: DamageList,
}

/// How decoding one block's records went. Hand it to [`Decoder::settle`].
#[derive(Debug)]
#[must_use = "it holds the block's damage"]
pub struct Outcome {
    records: u64,
    last_line: u64,
    damage: DamageList,
}

/// A node whose parent or attribute is not defined yet.
#[derive(Debug)]
struct Waiting {
    node: NodeLine,
    data: Vec<u8>,
    line: u64,
}

/// The state of reading one file.
#[derive(Debug, Default)]
pub struct Decoder {
    ids: IdMap,
    /// By the id they wait for.
    waiting: HashMap<u64, Vec<Waiting>>,
    waiting_count: usize,
    waiting_bytes: usize,
    lines: u64,
    /// The last node's id, and the number of records before it.
    last_node: Option<(u64, u64)>,
    seen_attributes: HashSet<AttrId>,
    /// A file that defines [`super::VERSION`] ends with a line of globals.
    is_our_profile: bool,
    has_globals: bool,
    summary: FileSummary,
}

impl Decoder {
    /// Starts a file that is read into `context`.
    pub fn new(context: &mut Context) -> Self {
        let mut ids = IdMap::default();
        for value_type in ValueType::ALL {
            let node = context.child(None, AttrId::TYPE, value_type.name().into());
            ids.define(type_id(value_type), Meaning { node, role: Role::Metadata, depth: 0, since: 0 });
        }
        for (id, attr) in
            [(NAME_ID, AttrId::NAME), (TYPE_ID, AttrId::TYPE), (PROPERTIES_ID, AttrId::PROPERTIES)]
        {
            let (name, value_type) = (context.attr(attr).name.clone(), context.attr(attr).value_type);
            let parent = ids.get(type_id(value_type), 0).map(|meaning| meaning.node);
            let node = context.child(parent, AttrId::NAME, name.into());
            ids.define(id, Meaning { node, role: Role::Attribute(attr, value_type), depth: 0, since: 0 });
        }
        Self { ids, ..Self::default() }
    }

    /// Adds the nodes and globals of the file's next block to `context`.
    pub fn define(&mut self, context: &mut Context, block: &mut Block) {
        (block.lines_before, block.records_before) = (self.lines, context.record_count);
        self.summary.damage.append(std::mem::take(&mut block.damage), self.lines);
        for definition in std::mem::take(&mut block.definitions) {
            let (text, line) = (&block.bytes[definition.span], self.lines + definition.line);
            context.record_count = block.records_before + definition.records_before;
            match definition.node {
                Some(node) => {
                    self.last_node = Some((node.id, context.record_count));
                    self.add_node(context, &node, &text[node.data.clone()], line);
                }
                None => {
                    if let Err(fault) = self.add_globals(context, text, line) {
                        self.summary.damage.push(Some(line), fault);
                    }
                }
            }
        }
        context.record_count = block.records_before + block.records.len() as u64;
        self.lines += block.line_count;
        let fault = match std::mem::replace(&mut block.tail, Tail::Nothing) {
            Tail::Nothing => return,
            Tail::Refused(fault) => return self.summary.damage.push(None, fault),
            Tail::Lost(fault) => Some(fault),
            Tail::Unterminated(text) => {
                let text = syntax::trim_start(&text);
                let whole =
                    self.is_whole(context, text) && self.add_globals(context, text, self.lines + 1).is_ok();
                (!whole).then_some(Fault::Truncated)
            }
        };
        self.lines += 1;
        if let Some(fault) = fault {
            self.summary.damage.push(Some(self.lines), fault);
        }
    }

    /// Whether a last line has lost only its line break. A value cut short looks like any other, so
    /// only globals without values qualify: they end in a global, and use the node defined for them.
    fn is_whole(&self, context: &Context, text: &[u8]) -> bool {
        let mut fields = RecordLine::default();
        if !text.starts_with(GLOBALS)
            || fields.parse(text, GLOBALS.len()).is_err()
            || !fields.attrs.is_empty()
        {
            return false;
        }
        let last = fields.refs.last().and_then(|&id| self.ids.get(id, self.lines));
        last.is_some_and(|last| context.attr(context.node(last.node).attr).is(Properties::GLOBAL))
            && self
                .last_node
                .is_some_and(|(id, records)| records < context.record_count || fields.refs.contains(&id))
    }

    /// Calls `each` with every whole record of a block that has been through
    /// [`define`](Self::define), and with its number among all records of the context.
    #[inline]
    pub fn records(&self, block: &Block, mut each: impl FnMut(u64, &mut RecordBuf)) -> Outcome {
        let (mut fields, mut record) = (RecordLine::default(), RecordBuf::default());
        let (mut records, mut damage) = (0, DamageList::default());
        let mut shapes = Shapes::for_block(block.records.len()).filter(|_| self.ids.is_stable());
        for (span, position) in block.records.iter().zip(block.records_before..) {
            let text = &block.bytes[span.start as usize + RECORD.len()..span.end as usize];
            let mut cache = shapes.as_mut().map(|shapes| (shapes.probe(text), shapes));
            if !cache.as_ref().is_some_and(|(probe, shapes)| shapes.decode(*probe, text, &mut record)) {
                let line = block.lines_before + u64::from(span.line);
                if let Err(fault) =
                    fields.parse(text, 0).and_then(|()| self.resolve(&fields, text, line, &mut record))
                {
                    damage.push(Some(line), fault);
                    continue;
                }
                if let Some((probe, shapes)) = &mut cache
                    && fields.data.last().is_none_or(|last| last.end == text.len())
                {
                    let attrs = fields.attrs.iter().filter_map(|&id| self.attribute(id, line).ok());
                    shapes.remember(*probe, text, &record.refs, attrs);
                }
            }
            each(position, &mut record);
            records += 1;
        }
        Outcome { records, last_line: block.lines_before + block.line_count, damage }
    }

    /// Closes a block, once its records and those of all earlier blocks are decoded.
    pub fn settle(&mut self, outcome: Outcome) {
        self.summary.records += outcome.records;
        self.summary.damage.append(outcome.damage, 0);
        self.ids.forget_up_to(outcome.last_line);
    }

    /// Ends the file.
    pub fn finish(mut self) -> FileSummary {
        for (missing, nodes) in self.waiting {
            for Waiting { node, line, .. } in nodes {
                self.summary.damage.push(Some(line), Fault::Dangling { id: node.id, missing });
            }
        }
        if self.is_our_profile && !self.has_globals && self.summary.damage.is_empty() {
            self.summary.damage.push(Some(self.lines), Fault::Unfinished);
        }
        self.summary
    }

    #[inline]
    fn resolve(
        &self,
        fields: &RecordLine,
        text: &[u8],
        line: u64,
        record: &mut RecordBuf,
    ) -> Result<(), Fault> {
        record.clear();
        let mut room = MAX_RECORD_NODES;
        for &id in &fields.refs {
            match self.ids.get(id, line) {
                Some(Meaning { node, role: Role::Path, depth, .. }) => {
                    room = room.checked_sub(depth).ok_or(Fault::TooManyNodes)?;
                    record.refs.push(node);
                }
                Some(_) => return Err(Fault::NotAPath(id)),
                None => return Err(Fault::Undefined(id)),
            }
        }
        for (&id, data) in fields.attrs.iter().zip(&fields.data) {
            let (attr, value_type) = self.attribute(id, line)?;
            if let Some(value) = syntax::parse_value(value_type, &text[data.clone()])? {
                record.values.push((attr, value));
            }
        }
        Ok(())
    }

    #[inline]
    fn attribute(&self, id: u64, line: u64) -> Result<(AttrId, ValueType), Fault> {
        match self.ids.get(id, line) {
            Some(Meaning { role: Role::Attribute(attr, value_type), .. }) => Ok((attr, value_type)),
            Some(_) => Err(Fault::NotAnAttribute(id)),
            None => Err(Fault::Undefined(id)),
        }
    }

    fn add_globals(&mut self, context: &mut Context, text: &[u8], line: u64) -> Result<(), Fault> {
        let (mut fields, mut record) = (RecordLine::default(), RecordBuf::default());
        fields.parse(text, GLOBALS.len())?;
        self.resolve(&fields, text, line, &mut record)?;
        self.has_globals = true;
        context.add_globals(record.as_record());
        self.summary.globals.refs.append(&mut record.refs);
        self.summary.globals.values.append(&mut record.values);
        Ok(())
    }

    /// Defines `node`, then the nodes that waited for it, and for those.
    fn add_node(&mut self, context: &mut Context, node: &NodeLine, data: &[u8], line: u64) {
        let mut ready = self.place(context, node, data, line, line);
        while let Some(waiting) = ready.pop() {
            self.waiting_count -= 1;
            self.waiting_bytes -= waiting.data.len();
            ready.extend(self.place(context, &waiting.node, &waiting.data, waiting.line, line));
        }
    }

    /// Defines the node of `line` as of the line `now`, or lets it wait. Returns those it has freed.
    fn place(
        &mut self,
        context: &mut Context,
        node: &NodeLine,
        data: &[u8],
        line: u64,
        now: u64,
    ) -> Vec<Waiting> {
        match self.intern(context, node, data, now) {
            Ok(meaning) => {
                self.ids.define(node.id, meaning);
                return self.waiting.remove(&node.id).unwrap_or_default();
            }
            Err(Fault::Undefined(_))
                if self.waiting_count >= MAX_WAITING || self.waiting_bytes + data.len() > MAX_LINE_BYTES =>
            {
                self.summary.damage.push(Some(line), Fault::TooManyWaiting);
            }
            Err(Fault::Undefined(missing)) => {
                self.waiting_count += 1;
                self.waiting_bytes += data.len();
                let waiting = Waiting { node: node.clone(), data: data.to_vec(), line };
                self.waiting.entry(missing).or_default().push(waiting);
            }
            Err(fault) => self.summary.damage.push(Some(line), fault),
        }
        Vec::new()
    }

    fn intern(
        &mut self,
        context: &mut Context,
        node: &NodeLine,
        data: &[u8],
        now: u64,
    ) -> Result<Meaning, Fault> {
        let (attr, value_type) = self.attribute(node.attr, now)?;
        let parent = node.parent.map(|id| self.ids.get(id, now).ok_or(Fault::Undefined(id))).transpose()?;
        let is_path = attr != AttrId::TYPE && parent.is_none_or(|parent| parent.role == Role::Path);
        let parent = parent.map(|parent| parent.node);
        let above = parent.map_or(0, |parent| context.node(parent).depth);
        match above {
            MAX_DEPTH.. => return Err(Fault::TooDeep(node.id)),
            MAX_METADATA.. if !is_path => return Err(Fault::TooMuchMetadata(node.id)),
            _ => {}
        }
        let value = syntax::parse_value(value_type, data)?.unwrap_or_else(|| "".into());
        let role = match (attr, is_path) {
            (AttrId::NAME, true) => return Err(Fault::Untyped(node.id)),
            (AttrId::NAME, false) => self.add_attribute(context, node.id, &value.to_string(), parent)?,
            (_, true) => Role::Path,
            (_, false) => Role::Metadata,
        };
        Ok(Meaning { node: context.child(parent, attr, value), role, depth: above + 1, since: now })
    }

    /// Reads an attribute's description from the nodes above it. The first description of a name stays.
    fn add_attribute(
        &mut self,
        context: &mut Context,
        id: u64,
        name: &str,
        parent: Option<NodeId>,
    ) -> Result<Role, Fault> {
        let (mut value_type, mut bits, mut metadata) = (None, None, Vec::<(AttrId, Value)>::new());
        for node in parent.into_iter().flat_map(|parent| context.chain(parent)) {
            match node.attr {
                AttrId::TYPE => {
                    value_type = value_type.or(node.value.as_str().and_then(ValueType::from_name))
                }
                AttrId::PROPERTIES => bits = bits.or(node.value.as_integer()),
                AttrId::NAME => {}
                attr => metadata.push((attr, node.value.clone())),
            }
        }
        metadata.reverse();
        let value_type = value_type.ok_or(Fault::Untyped(id))?;
        let properties = Properties::from_bits_retain(bits.unwrap_or(0) as u32);

        let is_new = context.find_attribute(name).is_none_or(|attr| context.attr(attr).provisional);
        let attr = context.attribute(name, value_type, properties);
        context.used_at(attr, context.record_count);
        let attribute = context.attr_mut(attr);
        attribute.file_id.get_or_insert(id);
        let unit =
            metadata.iter().rev().find(|(key, _)| *key == AttrId::UNIT).and_then(|(_, unit)| unit.as_str());
        if let Some((here, before)) =
            unit.zip(attribute.unit()).filter(|(here, before)| !is_new && here != before)
        {
            let [name, here, before] =
                [name, here, before].map(|text| super::damage::excerpt(text.as_bytes()));
            self.summary.damage.push(None, Fault::OtherUnit { name, here, before });
        }
        if is_new {
            (attribute.value_type, attribute.properties, attribute.metadata) =
                (value_type, properties, metadata);
            attribute.provisional = false;
        }
        self.is_our_profile |= name == super::VERSION;
        if self.seen_attributes.insert(attr) {
            self.summary.attributes.push(attr);
        }
        Ok(Role::Attribute(attr, value_type))
    }
}
