//! The attributes, context tree and run metadata that records refer to.
//!
//! Attributes are unique by name and nodes by (parent, attribute, value), so reading several files
//! into one context merges them. Nothing is ever removed, and a parent's id is below its children's.

use std::hash::BuildHasher;
use std::num::NonZeroU32;
use std::sync::Arc;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use hashbrown::HashTable;

use crate::{AttrId, Attribute, Properties, Record, RecordBuf, Value, ValueType};

/// A node of one [`Context`]'s tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(NonZeroU32);

impl NodeId {
    /// A dense index, for tables with an entry per node.
    #[inline]
    pub fn index(self) -> usize {
        self.0.get() as usize - 1
    }

    fn at(index: usize) -> Self {
        Self(NonZeroU32::MIN.saturating_add(index as u32))
    }
}

/// One step of a path in the context tree.
#[derive(Clone, Debug)]
pub struct Node {
    /// The enclosing step.
    pub parent: Option<NodeId>,
    /// What the value is.
    pub attr: AttrId,
    /// The value.
    pub value: Value,
    /// The length of the path, which is 1 without a parent.
    pub depth: u32,
}

/// Attributes, context tree and globals. An id means something only to the context that made it,
/// and to its clones.
#[derive(Clone, Debug)]
pub struct Context {
    attributes: Vec<Attribute>,
    by_name: HashMap<Arc<str>, AttrId>,
    nodes: Vec<Node>,
    interned: HashTable<NodeId>,
    hasher: RandomState,
    globals: RecordBuf,
    global_nodes: HashSet<NodeId>,
    /// The records counted so far, over all files.
    pub(crate) record_count: u64,
}

impl Default for Context {
    fn default() -> Self {
        Self::new()
    }
}

impl Context {
    /// A context with only the attributes that describe attributes.
    pub fn new() -> Self {
        let mut context = Self {
            attributes: Vec::new(),
            by_name: HashMap::default(),
            nodes: Vec::new(),
            interned: HashTable::new(),
            hasher: RandomState::default(),
            globals: RecordBuf::default(),
            global_nodes: HashSet::default(),
            record_count: 0,
        };
        context.attribute("cali.attribute.name", ValueType::Str, Properties::DEFAULT);
        context.attribute("cali.attribute.type", ValueType::Type, Properties::DEFAULT);
        context.attribute("cali.attribute.prop", ValueType::Int, Properties::DEFAULT);
        context.attribute("attribute.alias", ValueType::Str, Properties::SKIP_EVENTS);
        context.attribute("attribute.unit", ValueType::Str, Properties::SKIP_EVENTS);
        context
    }

    /// The attribute called `name`. If it exists, it keeps its type and properties.
    pub fn attribute(&mut self, name: &str, value_type: ValueType, properties: Properties) -> AttrId {
        if let Some(id) = self.find_attribute(name) {
            return id;
        }
        let (id, name) = (AttrId(self.attributes.len() as u32), Arc::<str>::from(name));
        self.by_name.insert(name.clone(), id);
        self.attributes.push(Attribute {
            name,
            value_type,
            properties,
            metadata: Vec::new(),
            position: self.record_count,
            file_id: None,
            in_tree: false,
            provisional: false,
        });
        id
    }

    /// Like [`attribute`](Self::attribute), but a new attribute counts as unused until
    /// [`used_at`](Self::used_at), and a file that defines the name later decides what it is.
    pub fn reserve_attribute(&mut self, name: &str, value_type: ValueType, properties: Properties) -> AttrId {
        let known = self.attributes.len();
        let id = self.attribute(name, value_type, properties);
        let attribute = self.attr_mut(id);
        if id.index() == known {
            attribute.provisional = true;
            attribute.position = Attribute::UNUSED;
        } else if attribute.provisional {
            attribute.value_type = value_type;
            attribute.properties |= properties & Properties::HIDDEN;
        }
        id
    }

    /// Notes that `attr` existed at the record numbered `position`.
    pub fn used_at(&mut self, attr: AttrId, position: u64) {
        let first = &mut self.attr_mut(attr).position;
        *first = position.min(*first);
    }

    /// The attribute called `name`, if there is one.
    pub fn find_attribute(&self, name: &str) -> Option<AttrId> {
        self.by_name.get(name).copied()
    }

    /// What is known about `id`.
    #[inline]
    pub fn attr(&self, id: AttrId) -> &Attribute {
        &self.attributes[id.index()]
    }

    /// A key that sorts attributes in the order they appeared: those of files before those that a query
    /// made for the same record.
    pub fn rank(&self, id: AttrId) -> impl Ord + Copy + use<> {
        let attribute = self.attr(id);
        (attribute.position, attribute.provisional, id)
    }

    pub(crate) fn attr_mut(&mut self, id: AttrId) -> &mut Attribute {
        &mut self.attributes[id.index()]
    }

    /// All attributes, in the order of their ids.
    pub fn attributes(&self) -> impl ExactSizeIterator<Item = (AttrId, &Attribute)> {
        self.attributes.iter().enumerate().map(|(index, attribute)| (AttrId(index as u32), attribute))
    }

    /// Sets the title of `attr` in reports.
    pub fn set_alias(&mut self, attr: AttrId, alias: &str) {
        self.set_metadata(attr, AttrId::ALIAS, alias.into());
    }

    /// Sets the unit of `attr`.
    pub fn set_unit(&mut self, attr: AttrId, unit: &str) {
        self.set_metadata(attr, AttrId::UNIT, unit.into());
    }

    /// Describes `attr` by a value of `key`, in place of an earlier one.
    pub fn set_metadata(&mut self, attr: AttrId, key: AttrId, value: Value) {
        replace_or_push(&mut self.attr_mut(attr).metadata, key, value);
    }

    /// The node for `attr` = `value` under `parent`. The same arguments give the same node.
    pub fn child(&mut self, parent: Option<NodeId>, attr: AttrId, value: Value) -> NodeId {
        self.attr_mut(attr).in_tree = true;
        let Self { nodes, interned, hasher, .. } = self;
        let hash = hasher.hash_one((parent, attr, &value));
        let same = |id: &NodeId| {
            let node = &nodes[id.index()];
            node.parent == parent && node.attr == attr && node.value == value
        };
        if let Some(&id) = interned.find(hash, same) {
            return id;
        }
        let id = NodeId::at(nodes.len());
        let depth = parent.map_or(0, |parent| nodes[parent.index()].depth) + 1;
        nodes.push(Node { parent, attr, value, depth });
        interned.insert_unique(hash, id, |id| {
            let node = &nodes[id.index()];
            hasher.hash_one((node.parent, node.attr, &node.value))
        });
        id
    }

    /// The contents of `id`.
    #[inline]
    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }

    /// The node whose [`NodeId::index`] is `index`, if there are that many.
    pub fn node_at(&self, index: usize) -> Option<NodeId> {
        (index < self.nodes.len()).then(|| NodeId::at(index))
    }

    pub(crate) fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// How many records have been read or added.
    pub fn record_count(&self) -> u64 {
        self.record_count
    }

    /// The path to `id`, innermost first.
    #[inline]
    pub fn chain(&self, id: NodeId) -> impl Iterator<Item = &Node> {
        std::iter::successors(Some(self.node(id)), |node| node.parent.map(|parent| self.node(parent)))
    }

    /// Sets a value that describes the whole run, in place of an earlier one, and marks `attr` global.
    pub fn set_global(&mut self, attr: AttrId, value: Value) {
        self.attr_mut(attr).properties |= Properties::GLOBAL;
        if self.attr(attr).is(Properties::AS_VALUE) {
            return replace_or_push(&mut self.globals.values, attr, value);
        }
        let Self { nodes, globals, global_nodes, .. } = self;
        globals.refs.retain(|id| {
            let node = &nodes[id.index()];
            let replaced = node.attr == attr && node.parent.is_none();
            !(replaced && global_nodes.remove(id))
        });
        let node = self.child(None, attr, value);
        self.add_globals(Record::new(&[node], &[]));
    }

    /// The same by `name`. A new attribute gets the type of `value`.
    pub fn set_named_global(&mut self, name: &str, value: Value) {
        let attr = self.attribute(name, value.value_type(), Properties::GLOBAL | Properties::SKIP_EVENTS);
        self.set_global(attr, value);
    }

    /// Adds one file's globals to those of the files before it.
    pub(crate) fn add_globals(&mut self, record: Record<'_>) {
        self.globals.refs.extend(record.refs.iter().filter(|&&id| self.global_nodes.insert(id)));
        for (attr, value) in record.values {
            replace_or_push(&mut self.globals.values, *attr, value.clone());
        }
    }

    /// The global called `name`. Where merged files disagree, this is the value that was added last.
    pub fn global(&self, name: &str) -> Option<&Value> {
        let attr = self.find_attribute(name)?;
        let in_tree = self.globals.refs.iter().rev().flat_map(|&id| self.chain(id));
        let values = self.globals.values.iter().map(|(attr, value)| (*attr, value));
        let mut all = values.chain(in_tree.map(|node| (node.attr, &node.value)));
        all.find(|(candidate, _)| *candidate == attr).map(|(_, value)| value)
    }

    /// The text of the global called `name`, or nothing.
    pub fn global_text(&self, name: &str) -> &str {
        self.global(name).and_then(Value::as_str).unwrap_or_default()
    }

    /// All globals, as one record.
    pub fn globals(&self) -> Record<'_> {
        self.globals.as_record()
    }
}

fn replace_or_push(pairs: &mut Vec<(AttrId, Value)>, attr: AttrId, value: Value) {
    match pairs.iter_mut().rev().find(|(candidate, _)| *candidate == attr) {
        Some(pair) => pair.1 = value,
        None => pairs.push((attr, value)),
    }
}
