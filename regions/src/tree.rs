//! The process's tree of regions. Nodes keep their meaning and are never freed, so a
//! pointer to one is a whole stack that any thread may read at any time.

use std::ffi::CStr;
use std::hash::{BuildHasher, Hash, Hasher};
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;

use calicore_os::{Discreet, lock};
use calicore_profile::Properties;
use foldhash::fast::FixedState;
use hashbrown::HashTable;

use crate::name::NO_LITERAL;
use crate::shelf::Shelf;
use crate::{Attr, Entry, Fault, REGION};

/// The deepest nesting that is measured.
pub const MAX_DEPTH: usize = 10_000;
/// The most distinct region paths that are measured, and the most values of other attributes.
pub const MAX_REGIONS: usize = 1_000_000;
/// The longest region name that is measured.
pub const MAX_NAME_BYTES: usize = 65_536;

/// A region together with all regions around it.
pub type Region = &'static Node;

/// One region, or one value of another attribute, under one parent. Nodes are equal only to themselves.
#[derive(Debug)]
pub struct Node {
    parent: Option<Region>,
    /// Text, or the bytes of a number. Ends with a NUL byte.
    name: &'static [u8],
    /// The address of a terminated literal with this name, or [`NO_LITERAL`]. Set once.
    pub(crate) literal: AtomicUsize,
    attr: Attr,
    index: u32,
    depth: u16,
    in_region: bool,
}

static ROOT: Node = Node::built_in(None, b"(no region)\0", 0);
static UNKNOWN: Node = Node::built_in(Some(&ROOT), b"(region unknown)\0", 1);

static BY_INDEX: Shelf<Node, { 2 * MAX_REGIONS / 1024 + 2 }> = Shelf::new();
pub(crate) static NODES: Mutex<Nodes> = Mutex::new(Nodes { by_key: HashTable::new(), counts: [0; 2] });

pub(crate) struct Nodes {
    by_key: HashTable<Region>,
    /// Of other values, and of regions. Each has a limit of its own.
    counts: [usize; 2],
}

impl Node {
    const fn built_in(parent: Option<Region>, name: &'static [u8], index: u32) -> Self {
        let (literal, depth, in_region) = (AtomicUsize::new(NO_LITERAL), index as u16, parent.is_some());
        Self { parent, name, literal, attr: &REGION, index, depth, in_region }
    }

    /// The empty stack.
    #[inline]
    pub const fn root() -> Region {
        &ROOT
    }

    /// Stands for a region that a log no longer remembers.
    pub fn unknown() -> Region {
        &UNKNOWN
    }

    /// The enclosing region; `None` for the root.
    #[inline]
    pub fn parent(&self) -> Option<Region> {
        self.parent
    }

    /// The name as the program gave it.
    #[inline]
    pub fn name(&self) -> &'static [u8] {
        &self.name[..self.name.len() - 1]
    }

    /// The name up to its first NUL, unless the value is a number.
    pub fn text(&self) -> Option<&'static CStr> {
        CStr::from_bytes_until_nul(self.name).ok().filter(|_| self.attr.is_text())
    }

    /// The attribute that the value belongs to.
    #[inline]
    pub fn attribute(&self) -> Attr {
        self.attr
    }

    /// Indices are dense, from 0 for the root.
    #[inline]
    pub fn index(&self) -> u32 {
        self.index
    }

    /// The node with this [`index`](Self::index).
    #[inline]
    pub fn with_index(index: u64) -> Option<Region> {
        [&ROOT, &UNKNOWN].get(index as usize).copied().or_else(|| BY_INDEX.get(index as usize))
    }

    /// Its attribute and value.
    #[inline]
    pub fn entry(&self) -> Entry {
        let number = self.name.first_chunk().filter(|_| !self.attr.is_text());
        Entry { attr: self.attr, bits: number.map_or(self.index.into(), |&bytes| u64::from_ne_bytes(bytes)) }
    }

    /// This node and those above it, innermost first, without the root.
    #[inline]
    pub fn stack(&'static self) -> impl Iterator<Item = Region> + Clone {
        std::iter::successors(Some(self), |node| node.parent).take(self.depth as usize)
    }

    /// Those of [`stack`](Self::stack) that are regions.
    pub fn regions(&'static self) -> impl Iterator<Item = Region> + Clone {
        self.stack().filter(|node| node.is_region())
    }

    /// The first of [`stack`](Self::stack) that belongs to `attr`.
    #[inline]
    pub fn innermost(&'static self, attr: Attr) -> Option<Region> {
        self.stack().find(|node| node.attr == attr)
    }

    /// The entry for a text of `attr`, on a thread without a state. It takes the tree's lock. `None` past a limit.
    pub fn text_entry(attr: Attr, text: &[u8]) -> Option<Entry> {
        let _discreet = Discreet::begin();
        Key { parent: &ROOT, attr, name: text }.intern().ok().map(Self::entry)
    }

    /// This stack without the nodes that `is_dropped` takes.
    pub fn omitting(&'static self, is_dropped: impl Fn(&Self) -> bool) -> Region {
        let Some(outermost) = self.stack().filter(|node| is_dropped(node)).last() else { return self };
        let outer = outermost.parent.unwrap_or(&ROOT);
        if outermost == self {
            return outer;
        }
        let _discreet = Discreet::begin();
        let inner: Vec<_> =
            self.stack().take_while(|&node| node != outermost).filter(|node| !is_dropped(node)).collect();
        inner
            .into_iter()
            .rev()
            .fold(outer, |parent, node| Key { parent, ..node.key() }.intern().unwrap_or(parent))
    }

    /// Whether this node or one above it is a region.
    #[inline]
    pub fn is_in_region(&self) -> bool {
        self.in_region
    }

    #[inline]
    pub(crate) fn is_region(&self) -> bool {
        self.attr.is(Properties::NESTED)
    }

    pub(crate) fn depth(&self) -> u64 {
        self.depth.into()
    }

    /// Whether both have the same attribute and value.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        self.attr == other.attr && self.name == other.name
    }

    /// The name with its terminator.
    #[inline]
    pub(crate) fn c_name(&self) -> &'static [u8] {
        self.name
    }

    #[inline]
    pub(crate) fn is_under(&self, parent: Region, attr: Attr) -> bool {
        ptr::eq(self.parent.map_or(ptr::null(), ptr::from_ref), parent) && self.attr == attr
    }

    pub(crate) fn key(&self) -> Key<'static> {
        Key { parent: self.parent.unwrap_or(&ROOT), attr: self.attr, name: self.name() }
    }
}

/// Whether the program has opened any region.
pub fn annotated() -> bool {
    lock(&NODES).counts[1] > 0
}

impl PartialEq for Node {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self, other)
    }
}

impl Eq for Node {}

impl Hash for Node {
    fn hash<H: Hasher>(&self, state: &mut H) {
        ptr::hash(self, state);
    }
}

/// What identifies a node, by content.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Key<'a> {
    pub parent: Region,
    pub attr: Attr,
    pub name: &'a [u8],
}

impl Key<'_> {
    pub fn digest(&self) -> u64 {
        FixedState::default().hash_one(self)
    }

    /// Finds or creates the node, under the tree's lock.
    pub fn intern(self) -> Result<Region, Fault> {
        if self.parent.depth as usize >= MAX_DEPTH {
            return Err(Fault::TooDeep(self.parent.entry()));
        }
        if self.name.len() > MAX_NAME_BYTES && !self.attr.is(Properties::GLOBAL) {
            return Err(Fault::NameTooLong(self.name.len()));
        }
        let mut nodes = lock(&NODES);
        if let Some(node) = nodes.by_key.find(self.digest(), |node| node.key() == self) {
            return Ok(node);
        }
        let is_region = self.attr.is(Properties::NESTED);
        if nodes.counts[usize::from(is_region)] >= MAX_REGIONS {
            return Err(if is_region { Fault::TooMany } else { Fault::TooManyValues(self.attr) });
        }
        nodes.counts[usize::from(is_region)] += 1;
        let node: Region = Box::leak(Box::new(Node {
            parent: Some(self.parent),
            name: [self.name, b"\0"].concat().leak(),
            literal: AtomicUsize::new(NO_LITERAL),
            attr: self.attr,
            index: UNKNOWN.index + 1 + nodes.by_key.len() as u32,
            depth: self.parent.depth + 1,
            in_region: is_region || self.parent.in_region,
        }));
        BY_INDEX.put(node.index as usize, node);
        nodes.by_key.insert_unique(self.digest(), node, |node| node.key().digest());
        Ok(node)
    }
}
