//! The process's tree of regions. Nodes keep their meaning and are never freed, so a
//! pointer to one is a whole stack that any thread may read at any time.

use std::hash::{BuildHasher, Hash, Hasher};
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;

use foldhash::fast::FixedState;
use hashbrown::HashTable;

use crate::Fault;
use crate::os::lock;

/// The deepest nesting that is measured.
pub const MAX_DEPTH: usize = 10_000;
/// The most distinct region paths that are measured.
pub const MAX_REGIONS: usize = 1_000_000;
/// The longest region name that is measured.
pub const MAX_NAME_BYTES: usize = 65_536;

/// Which of Caliper's nested attributes a region belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// A function or a block of code.
    Region,
    /// A loop.
    Loop,
    /// A large phase of the program.
    Phase,
    /// A communication pattern.
    Communication,
}

impl Kind {
    /// The attribute's name in a profile.
    pub fn attribute(self) -> &'static str {
        match self {
            Self::Region => "region",
            Self::Loop => "loop",
            Self::Phase => "phase",
            Self::Communication => "comm.region",
        }
    }
}

/// A region together with all regions around it.
pub type Region = &'static Node;

/// One region under one parent. Nodes are equal only to themselves.
#[derive(Debug)]
pub struct Node {
    parent: Option<Region>,
    /// Ends with a NUL byte.
    name: &'static [u8],
    /// The address of a terminated literal with this name, or 0. Set once.
    pub(crate) literal: AtomicUsize,
    kind: Kind,
    depth: u32,
}

static ROOT: Node =
    Node { parent: None, name: b"(no region)\0", literal: AtomicUsize::new(0), kind: Kind::Region, depth: 0 };
static UNKNOWN: Node = Node {
    parent: Some(&ROOT),
    name: b"(region unknown)\0",
    literal: AtomicUsize::new(0),
    kind: Kind::Region,
    depth: 1,
};

pub(crate) static NODES: Mutex<HashTable<Region>> = Mutex::new(HashTable::new());

impl Node {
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

    /// The attribute that the region belongs to.
    #[inline]
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// This region and those around it, innermost first, without the root.
    pub fn stack(&'static self) -> impl Iterator<Item = Region> {
        std::iter::successors(Some(self), |node| node.parent).take(self.depth as usize)
    }

    /// The name with its terminator.
    #[inline]
    pub(crate) fn c_name(&self) -> &'static [u8] {
        self.name
    }

    #[inline]
    pub(crate) fn is_under(&self, parent: Region, kind: Kind) -> bool {
        self.parent == Some(parent) && self.kind == kind
    }

    pub(crate) fn key(&self) -> Key<'static> {
        Key { parent: self.parent.unwrap_or(&ROOT), kind: self.kind, name: self.name() }
    }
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
    pub kind: Kind,
    pub name: &'a [u8],
}

impl Key<'_> {
    pub fn digest(&self) -> u64 {
        FixedState::default().hash_one(self)
    }

    /// Finds or creates the node, under the tree's lock.
    pub fn intern(self) -> Result<Region, Fault> {
        if self.parent.depth as usize >= MAX_DEPTH {
            return Err(Fault::TooDeep(self.parent));
        }
        if self.name.len() > MAX_NAME_BYTES {
            return Err(Fault::NameTooLong(self.name.len()));
        }
        let mut nodes = lock(&NODES);
        if let Some(node) = nodes.find(self.digest(), |node| node.key() == self) {
            return Ok(node);
        }
        if nodes.len() >= MAX_REGIONS {
            return Err(Fault::TooMany);
        }
        let name = [self.name, b"\0"].concat().leak();
        let node = Node {
            parent: Some(self.parent),
            name,
            literal: AtomicUsize::new(0),
            kind: self.kind,
            depth: self.parent.depth + 1,
        };
        let node: Region = Box::leak(Box::new(node));
        nodes.insert_unique(self.digest(), node, |node| node.key().digest());
        Ok(node)
    }
}
