//! Writes records as `.cali` lines, each node and attribute just before its first use.

use std::io::{self, Write};

use foldhash::HashMap;

use super::syntax::{GLOBALS, NODE, RECORD, push_id, push_value};
use super::{FIRST_FREE_ID, NAME_ID, PROPERTIES_ID, TYPE_ID, type_id};
use crate::{AttrId, Context, NodeId, Record, Value, ValueType};

/// The state of writing one file from one context, which may grow meanwhile.
#[derive(Debug, Default)]
pub struct Writer {
    /// The file's id of each node, by index; 0 until it is written.
    nodes: Vec<u64>,
    /// An attribute whose values differ in type is defined once for each, so that none is converted.
    attributes: HashMap<(AttrId, ValueType), u64>,
    /// Nodes above attributes, by parent, attribute and value.
    metadata: HashMap<(u64, u64, Value), u64>,
    written: u64,
    text: Vec<u8>,
    ids: Vec<u64>,
}

impl Writer {
    /// How deep metadata of metadata is followed. Files use one level; the bound ends a cycle.
    const METADATA_LEVELS: u32 = 4;

    /// Writes one record.
    pub fn record(&mut self, context: &Context, record: Record<'_>, out: &mut dyn Write) -> io::Result<()> {
        self.line(context, RECORD, record, out)
    }

    /// Writes the line of globals that ends a file. Caliper rejects one without any, so that is
    /// written only to keep a file from being empty.
    pub fn globals(&mut self, context: &Context, out: &mut dyn Write) -> io::Result<()> {
        let globals = context.globals();
        if globals.entries().next().is_none() && self.written > 0 {
            return Ok(());
        }
        self.line(context, GLOBALS, globals, out)
    }

    fn line(
        &mut self,
        context: &Context,
        kind: &[u8],
        record: Record<'_>,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let mut ids = std::mem::take(&mut self.ids);
        ids.clear();
        self.text.clear();
        // With this defined in its first lines, a profile that is cut between two lines shows it.
        if let Some(version) = (self.written == 0).then(|| context.find_attribute(super::VERSION)).flatten() {
            self.attribute(context, version, &"".into(), 0);
        }
        ids.extend(record.refs.iter().map(|&node| self.node(context, node)));
        ids.extend(record.values.iter().map(|(attr, value)| self.attribute(context, *attr, value, 0)));

        self.text.extend_from_slice(kind);
        let (refs, attrs) = ids.split_at(record.refs.len());
        for (key, list) in [(&b",ref="[..], refs), (b",attr=", attrs)] {
            for (index, &id) in list.iter().enumerate() {
                push_id(&mut self.text, if index == 0 { key } else { b"=" }, id);
            }
        }
        for (index, (_, value)) in record.values.iter().enumerate() {
            self.text.extend_from_slice(if index == 0 { b",data=" } else { b"=" });
            push_value(&mut self.text, value);
        }
        self.text.push(b'\n');
        self.ids = ids;
        out.write_all(&self.text)
    }

    fn node(&mut self, context: &Context, leaf: NodeId) -> u64 {
        if self.nodes.len() <= leaf.index() {
            self.nodes.resize(leaf.index() + 1, 0);
        }
        let path = std::iter::successors(Some(leaf), |&id| context.node(id).parent);
        let unwritten: Vec<NodeId> = path.take_while(|id| self.nodes[id.index()] == 0).collect();
        for &id in unwritten.iter().rev() {
            let node = context.node(id);
            let attr = self.attribute(context, node.attr, &node.value, 0);
            let parent = node.parent.map(|parent| self.nodes[parent.index()]);
            self.nodes[id.index()] = self.define(attr, &node.value, parent);
        }
        self.nodes[leaf.index()]
    }

    /// The id under which `attr` takes values like `value`.
    fn attribute(&mut self, context: &Context, attr: AttrId, value: &Value, level: u32) -> u64 {
        let attribute = context.attr(attr);
        let value_type = match (attribute.value_type, value) {
            (ValueType::Usr, Value::Str(_)) | (ValueType::Ptr, Value::Addr(_)) => attribute.value_type,
            (ValueType::Type, Value::Str(name)) if ValueType::from_name(name).is_some() => ValueType::Type,
            _ => value.value_type(),
        };
        match (attr, value_type) {
            (AttrId::NAME, ValueType::Str) => return NAME_ID,
            (AttrId::TYPE, ValueType::Type) => return TYPE_ID,
            (AttrId::PROPERTIES, ValueType::Int) => return PROPERTIES_ID,
            _ => {}
        }
        if let Some(&id) = self.attributes.get(&(attr, value_type)) {
            return id;
        }
        let mut parent = type_id(value_type);
        for (key, value) in attribute.metadata.iter().filter(|_| level < Self::METADATA_LEVELS) {
            let key = self.attribute(context, *key, value, level + 1);
            parent = self.describe(parent, key, value.clone());
        }
        parent = self.describe(parent, PROPERTIES_ID, Value::Int(attribute.properties.bits().into()));
        let id = self.describe(parent, NAME_ID, attribute.name.clone().into());
        self.attributes.insert((attr, value_type), id);
        id
    }

    fn describe(&mut self, parent: u64, attr: u64, value: Value) -> u64 {
        let key = (parent, attr, value);
        if let Some(&id) = self.metadata.get(&key) {
            return id;
        }
        let id = self.define(attr, &key.2, Some(parent));
        self.metadata.insert(key, id);
        id
    }

    fn define(&mut self, attr: u64, value: &Value, parent: Option<u64>) -> u64 {
        let id = FIRST_FREE_ID + self.written;
        self.written += 1;
        self.text.extend_from_slice(NODE);
        push_id(&mut self.text, b",id=", id);
        push_id(&mut self.text, b",attr=", attr);
        self.text.extend_from_slice(b",data=");
        push_value(&mut self.text, value);
        if let Some(parent) = parent {
            push_id(&mut self.text, b",parent=", parent);
        }
        self.text.push(b'\n');
        id
    }
}
