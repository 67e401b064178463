//! Region names as callers pass them, compared without being copied.

use std::ffi::{CStr, c_char};
use std::marker::PhantomData;
use std::sync::atomic::Ordering::Relaxed;

use calicore_os::PAGE_BYTES;

use crate::Node;
use crate::arch::same_bytes;
use crate::literal::is_literal;

/// A borrowed region name.
pub trait Name: Copy {
    /// Where the name lies. Only a hint: callers reuse their buffers.
    fn address(self) -> usize;
    /// Whether this is the name of `node`.
    fn names(self, node: &Node) -> bool;
    /// The same without a call. It may be false even so.
    fn plainly_names(self, node: &Node) -> bool;
    /// Lets `node`, which has this name, recognise it faster from now on, if that is possible.
    fn teach(self, _node: &Node) {}
    /// The name, without a terminator.
    fn bytes(&self) -> &[u8];
}

impl Name for &[u8] {
    #[inline]
    fn address(self) -> usize {
        self.as_ptr().addr()
    }

    #[inline]
    fn names(self, node: &Node) -> bool {
        self == node.name()
    }

    #[inline(always)]
    fn plainly_names(self, node: &Node) -> bool {
        let known = node.c_name();
        // SAFETY: both have at least that many bytes.
        self.len() + 1 == known.len() && unsafe { same_bytes(self.as_ptr(), known.as_ptr(), self.len()) }
    }

    fn bytes(&self) -> &[u8] {
        self
    }
}

/// A C string whose length is not measured unless it is needed.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct CName<'a>(*const c_char, PhantomData<&'a CStr>);

/// In place of the address of a node's literal. No name lies there.
pub(crate) const NO_LITERAL: usize = usize::MAX;

impl CName<'_> {
    /// Wraps `text`. A null pointer reads as `(null)`.
    ///
    /// # Safety
    /// `text` is null, or a terminated string that stays unchanged while the result is in use.
    #[inline]
    pub unsafe fn new(text: *const c_char) -> Self {
        Self(text, PhantomData)
    }

    #[inline]
    fn text(self) -> *const c_char {
        if self.0.is_null() { c"(null)".as_ptr() } else { self.0 }
    }
}

impl Name for CName<'_> {
    #[inline]
    fn address(self) -> usize {
        self.0.addr()
    }

    #[inline]
    fn names(self, node: &Node) -> bool {
        // SAFETY: `new` was promised a terminated string, and a node's name is stored with a terminator.
        unsafe { libc::strcmp(self.text(), node.c_name().as_ptr().cast()) == 0 }
    }

    #[inline(always)]
    fn plainly_names(self, node: &Node) -> bool {
        if node.literal.load(Relaxed) == self.0.addr() {
            return true;
        }
        let known = node.c_name();
        !self.0.is_null() && self.0.addr() % PAGE_BYTES + known.len() <= PAGE_BYTES
            // SAFETY: this string may be shorter than the known one, but the range ends in the page that it starts in.
            && unsafe { same_bytes(self.0.cast(), known.as_ptr(), known.len()) }
    }

    fn teach(self, node: &Node) {
        if node.literal.load(Relaxed) == NO_LITERAL && is_literal(self.0.addr(), node.c_name().len()) {
            node.literal.store(self.0.addr(), Relaxed);
        }
    }

    fn bytes(&self) -> &[u8] {
        // SAFETY: `new` was promised a terminated string that outlives `self`.
        unsafe { CStr::from_ptr(self.text()) }.to_bytes()
    }
}

/// The name of the node with this [index](Node::index), for an end that no longer has the text.
impl Name for u32 {
    fn address(self) -> usize {
        self as usize
    }

    fn names(self, node: &Node) -> bool {
        // A region gets another node when a value below it ends first.
        self.bytes() == node.name()
    }

    #[inline(always)]
    fn plainly_names(self, node: &Node) -> bool {
        self == node.index()
    }

    fn bytes(&self) -> &[u8] {
        Node::with_index((*self).into()).unwrap_or(Node::unknown()).name()
    }
}
