//! A thread's private index of the regions it has entered.
//!
//! The first level is keyed by the parent and the name's address, and confirmed by
//! comparing the name. The second is keyed by content. Only a region that is new
//! to the thread takes the tree's lock.

use std::cell::{Cell, RefCell};
use std::ptr;

use calicore_os::Discreet;
use hashbrown::HashTable;

use crate::slots::Slots;
use crate::tree::Key;
use crate::{Attr, Datum, Entry, Name, Node, Region, fault};

const FIRST_SLOTS: usize = 2048;
/// So few names share a slot.
const SLOTS_PER_NODE: usize = 16;
const MOST_SLOTS: usize = 1 << 17;

pub(crate) struct Cache {
    by_address: Slots<Region>,
    by_content: RefCell<HashTable<Region>>,
    /// With the digest of the name after its prefix.
    attributes: RefCell<HashTable<(u64, Attr)>>,
}

impl Cache {
    pub fn new() -> Self {
        Self {
            by_address: Slots::new(FIRST_SLOTS, Node::root()),
            by_content: RefCell::default(),
            attributes: RefCell::default(),
        }
    }

    /// The region `name` under `parent`, if the first level has it.
    #[inline(always)]
    pub fn recent_child(&self, parent: Region, attr: Attr, name: impl Name) -> Option<Region> {
        let node = self.slot(parent, name).get();
        (node.is_under(parent, attr) && name.plainly_names(node)).then_some(node)
    }

    /// The region `name` under `parent`; `None` past a limit.
    #[inline]
    pub fn child(&self, parent: Region, attr: Attr, name: impl Name) -> Option<Region> {
        if let Some(node) = self.recent_child(parent, attr, name) {
            return Some(node);
        }
        let node = self.find(Key { parent, attr, name: name.bytes() })?;
        name.teach(node);
        let nodes = self.by_content.try_borrow().map_or(0, |known| known.len());
        if (nodes * SLOTS_PER_NODE).min(MOST_SLOTS) > self.by_address.len() {
            self.by_address.grow((nodes * SLOTS_PER_NODE).min(MOST_SLOTS));
        }
        self.slot(parent, name).set(node);
        Some(node)
    }

    /// The node for `entry` under `parent`; `None` past a limit.
    pub fn child_of(&self, parent: Region, entry: Entry) -> Option<Region> {
        let number = entry.bits.to_ne_bytes();
        let name = if let Datum::Text(text) = entry.datum() { text } else { &number };
        self.find(Key { parent, attr: entry.attr, name })
    }

    #[inline]
    pub fn attribute(&self, prefix: &[u8], name: &[u8], find: impl FnOnce() -> Option<Attr>) -> Option<Attr> {
        let Ok(mut known) = self.attributes.try_borrow_mut() else { return find() };
        let digest = crate::attribute::digest(name);
        let is_it = |(_, attr): &(u64, Attr)| attr.name().to_bytes().strip_prefix(prefix) == Some(name);
        known.find(digest, is_it).map(|&(_, attr)| attr).or_else(|| {
            let _discreet = Discreet::begin();
            let found = (digest, find()?);
            if is_it(&found) && found.1.is_listed() {
                known.insert_unique(digest, found, |&(digest, _)| digest);
            }
            Some(found.1)
        })
    }

    #[inline(always)]
    fn slot(&self, parent: Region, name: impl Name) -> &Cell<Region> {
        // The parent is known last, so the multiplication does not wait for it. Either half of the product alone
        // would crowd the names of some arrays into few slots.
        let product = name.address() as u128 * 0x9E37_79B9_7F4A_7C15;
        let scattered = (product as usize >> 32) ^ (product >> 64) as usize;
        self.by_address.at(scattered ^ ptr::from_ref(parent).addr() >> 4)
    }

    #[inline(never)]
    pub fn find(&self, key: Key<'_>) -> Option<Region> {
        // Borrowed already only when a signal handler annotates in the middle of this function.
        let mut known = self.by_content.try_borrow_mut().ok()?;
        let digest = key.digest();
        if let Some(node) = known.find(digest, |node| node.key() == key) {
            return Some(node);
        }
        let _discreet = Discreet::begin();
        let node = key.intern().inspect_err(fault::report).ok()?;
        known.insert_unique(digest, node, |node| node.key().digest());
        Some(node)
    }
}
