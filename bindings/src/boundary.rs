//! What crosses the boundary: borrowed strings and arrays, text that the caller frees, and lists.
//!
//! The argument types are transparent, and only C makes values of them. Holding one is therefore
//! the proof that the caller has promised it to be valid, and their methods are safe.

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_char, c_void};
use std::fmt::Arguments;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{ptr, slice};

use calicore_os::Discreet;
use calicore_regions::CName;
use calicore_runtime::entry;

/// `CALI_INV_ID`.
pub const NO_ID: u64 = u64::MAX;

/// The `void *` that a callback gets back.
pub type User = *mut c_void;

/// Runs work that allocates: no signal handler can re-enter the allocator, and `errno` is kept.
pub fn cold<T: Default>(work: impl FnOnce() -> T) -> T {
    let _discreet = Discreet::begin();
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_default()
}

/// Makes a list as [`cold`] work, and shows it to the program with its signals as they were.
pub fn each<T>(list: impl FnOnce() -> Vec<T>, visit: impl FnMut(&T)) {
    let list = cold(list);
    list.iter().for_each(visit);
    cold(|| drop(list));
}

/// Tells the user of a mistake, once.
#[cold]
pub fn complain(message: Arguments<'_>) {
    cold(|| entry::complain(&message.to_string()));
}

/// Passes `argument` on, after a message if it is missing.
#[inline]
pub fn required<T>(argument: Option<T>, what: &str) -> Option<T> {
    if argument.is_none() {
        complain(format_args!("{what} is a null pointer, so the call does nothing\nhelp: pass a valid one"));
    }
    argument
}

/// Stores a result where the caller asked for it.
pub fn store<T>(place: Option<&mut T>, value: T) {
    if let Some(place) = place {
        *place = value;
    }
}

/// A `const char *` with a terminator.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Str<'a>(*const c_char, PhantomData<&'a CStr>);

impl<'a> Str<'a> {
    /// No string.
    pub const NULL: Self = Self(ptr::null(), PhantomData);

    /// As the name of a region, which is `(null)` for null.
    #[inline(always)]
    pub fn name(self) -> CName<'a> {
        // SAFETY: the caller's promise.
        unsafe { CName::new(self.0) }
    }

    /// The bytes, unless this is null.
    #[inline]
    pub fn bytes(self) -> Option<&'a [u8]> {
        // SAFETY: the caller's promise.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }

    /// As a value, which is `(null)` for null.
    #[inline]
    pub fn value(self) -> &'a [u8] {
        self.bytes().unwrap_or(b"(null)")
    }

    /// The text, or a message that `what` is null. It may allocate.
    pub fn text(self, what: &str) -> Option<Cow<'a, str>> {
        required(self.bytes(), what).map(String::from_utf8_lossy)
    }
}

/// A `const T *` whose length is another argument.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Array<'a, T>(*const T, PhantomData<&'a [T]>);

impl<'a, T> Array<'a, T> {
    /// The elements, unless there should be some and this is null.
    ///
    /// # Safety
    /// `length` is the one that the caller gave with this array.
    #[inline]
    pub unsafe fn of(self, length: usize) -> Option<&'a [T]> {
        if self.0.is_null() {
            return (length == 0).then_some(&[]);
        }
        // SAFETY: the caller's promise.
        Some(unsafe { slice::from_raw_parts(self.0, length) })
    }
}

/// The part of `bytes` that C can see.
pub fn until_nul(bytes: &[u8]) -> &[u8] {
    CStr::from_bytes_until_nul(bytes).map_or(bytes, CStr::to_bytes)
}

/// Terminated text, without the zero bytes that it had.
pub fn c_string(text: impl Into<Vec<u8>>) -> CString {
    let mut bytes = text.into();
    bytes.retain(|&byte| byte != 0);
    CString::new(bytes).unwrap_or_default()
}

/// Makes text for [`calicore_free_text`], or null, as [`cold`] work.
pub fn give<T: Into<Vec<u8>>>(text: impl FnOnce() -> Option<T>) -> *mut c_char {
    cold(|| text().map(c_string)).map_or(ptr::null_mut(), CString::into_raw)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn calicore_free_text(text: *mut c_char) {
    if !text.is_null() {
        // SAFETY: by the caller's promise it came from `give`.
        cold(|| drop(unsafe { CString::from_raw(text) }));
    }
}

#[unsafe(no_mangle)]
extern "C" fn calicore_complain(message: Str<'_>) {
    cold(|| message.text("a message").map(|message| entry::complain(&message)));
}
