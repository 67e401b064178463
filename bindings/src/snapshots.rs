//! Snapshots, and the packed form in which the program holds one.
//!
//! A packed variant is its type in one byte, then its size and its bits in LEB128. A snapshot is
//! entries of an attribute's id plus one and a variant, and then a zero. Text is packed by its
//! address, since the runtime never frees it.

use std::convert::Infallible;
use std::ffi::c_int;
use std::ptr::{self, NonNull};

use calicore_profile::leb128;
use calicore_runtime::entry;

use crate::attributes::pairs;
use crate::boundary::{Array, User, cold, required, store};
use crate::channels::with_channel;
use crate::types::tag;
use crate::values::{VisitValue, each_value};
use crate::variant::Variant;

/// `cali_entry_proc_fn`.
type Visit = Option<extern "C" fn(User, u64, Variant<'static>) -> c_int>;

const DEFAULT_CHANNEL: u64 = 0;

fn pack_variant(variant: Variant<'_>, put: &mut impl FnMut(u8)) {
    let (tag, size, bits) = variant.parts();
    [tag.into(), size.into(), bits].into_iter().for_each(|number| leb128::write(number, &mut *put));
}

/// A position in bytes that this module has packed.
struct Packed {
    start: NonNull<u8>,
    offset: usize,
}

impl Packed {
    /// # Safety
    /// `buffer` is null, or holds what is going to be read, with its text still in place.
    unsafe fn new(buffer: Option<NonNull<u8>>) -> Option<Self> {
        required(buffer, "a packed buffer").map(|start| Self { start, offset: 0 })
    }

    fn number(&mut self) -> u64 {
        let Ok(number) = leb128::read::<Infallible>(|| {
            // SAFETY: `new` was promised that a number stands here, and it has not ended yet.
            let byte = unsafe { self.start.add(self.offset).read() };
            self.offset += 1;
            Ok(byte)
        });
        number.unwrap_or(0)
    }

    fn variant(&mut self) -> Option<Variant<'static>> {
        let tag = u32::try_from(self.number()).ok().filter(|&tag| tag <= tag::PTR)?;
        let (size, bits) = (self.number(), self.number());
        // SAFETY: `new` was promised that these are the parts of a variant.
        Some(unsafe { Variant::from_parts(tag, size as u32, bits) })
    }

    /// Shows entries until `visit` gives false, and counts the whole snapshot in `bytes_read`.
    fn entries(
        mut self,
        bytes_read: Option<&mut usize>,
        mut visit: impl FnMut(u64, Variant<'static>) -> bool,
    ) {
        let mut wanted = true;
        while let Some(id) = self.number().checked_sub(1) {
            let Some(value) = self.variant() else { break };
            wanted = wanted && visit(id, value);
        }
        self.count(bytes_read);
    }

    fn count(&self, bytes_read: Option<&mut usize>) {
        if let Some(total) = bytes_read {
            *total += self.offset;
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cali_push_snapshot<'a>(
    _scope: c_int,
    count: c_int,
    ids: Array<'a, u64>,
    values: Array<'a, Variant<'a>>,
) {
    // SAFETY: the caller's promise.
    entry::push_snapshot(None, unsafe { pairs(count, ids, values) });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cali_channel_push_snapshot<'a>(
    channel: u64,
    _scope: c_int,
    count: c_int,
    ids: Array<'a, u64>,
    values: Array<'a, Variant<'a>>,
) {
    // SAFETY: the caller's promise.
    if !entry::push_snapshot(Some(channel), unsafe { pairs(count, ids, values) }) {
        // This says so if there is no such channel.
        with_channel(channel, |_| ());
    }
}

#[unsafe(no_mangle)]
extern "C" fn calicore_channel_each_value(channel: u64, visit: VisitValue, user: User) {
    each_value(|| with_channel(channel, entry::pull_snapshot), visit, user);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cali_channel_pull_snapshot(
    channel: u64,
    _scope: c_int,
    capacity: usize,
    buffer: *mut u8,
) -> usize {
    cold(|| {
        let (mut packed, mut fitting) = (Vec::new(), 0);
        for (attribute, datum) in with_channel(channel, entry::pull_snapshot) {
            let put = &mut |byte| packed.push(byte);
            leb128::write(attribute.id() + 1, &mut *put);
            pack_variant(Variant::of(attribute, datum), put);
            if packed.len() < capacity {
                fitting = packed.len();
            }
        }
        if capacity > 0 && required(NonNull::new(buffer), "the buffer for a snapshot").is_some() {
            // SAFETY: the caller promised `capacity` bytes, and `fitting` is less.
            unsafe {
                ptr::copy_nonoverlapping(packed.as_ptr(), buffer, fitting);
                buffer.add(fitting).write(0);
            }
        }
        packed.len() + 1
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cali_pull_snapshot(scope: c_int, capacity: usize, buffer: *mut u8) -> usize {
    // SAFETY: the caller's promise.
    unsafe { cali_channel_pull_snapshot(DEFAULT_CHANNEL, scope, capacity, buffer) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cali_unpack_snapshot(
    buffer: Option<NonNull<u8>>,
    bytes_read: Option<&mut usize>,
    visit: Visit,
    user: User,
) {
    // SAFETY: the caller's promise.
    if let Some((packed, visit)) = unsafe { Packed::new(buffer) }.zip(required(visit, "a callback")) {
        packed.entries(bytes_read, |id, value| visit(user, id, value) != 0);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cali_find_all_in_snapshot(
    buffer: Option<NonNull<u8>>,
    attribute: u64,
    bytes_read: Option<&mut usize>,
    visit: Visit,
    user: User,
) {
    // SAFETY: the caller's promise.
    if let Some((packed, visit)) = unsafe { Packed::new(buffer) }.zip(required(visit, "a callback")) {
        packed.entries(bytes_read, |id, value| id != attribute || visit(user, id, value) != 0);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cali_find_first_in_snapshot(
    buffer: Option<NonNull<u8>>,
    attribute: u64,
    bytes_read: Option<&mut usize>,
) -> Variant<'static> {
    let mut found = Variant::default();
    // SAFETY: the caller's promise.
    if let Some(packed) = unsafe { Packed::new(buffer) } {
        packed.entries(bytes_read, |id, value| {
            if id == attribute {
                found = value;
            }
            id != attribute
        });
    }
    found
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cali_variant_pack(variant: Variant<'_>, buffer: Option<NonNull<u8>>) -> usize {
    let mut length = 0;
    if let Some(buffer) = required(buffer, "the buffer for a variant") {
        pack_variant(variant, &mut |byte| {
            // SAFETY: the caller promised 20 bytes, and a variant takes at most 16.
            unsafe { buffer.add(length).write(byte) };
            length += 1;
        });
    }
    length
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cali_variant_unpack(
    buffer: Option<NonNull<u8>>,
    bytes_read: Option<&mut usize>,
    ok: Option<&mut u8>,
) -> Variant<'static> {
    // SAFETY: the caller's promise.
    let variant = unsafe { Packed::new(buffer) }
        .and_then(|mut packed| packed.variant().inspect(|_| packed.count(bytes_read)));
    store(ok, variant.is_some().into());
    variant.unwrap_or_default()
}
