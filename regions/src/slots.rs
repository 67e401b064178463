//! One thread's table with one place for each key, which a signal handler may enlarge in the middle of a use.

use std::cell::{Cell, RefCell};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::compiler_fence;

use calicore_os::Discreet;

/// A handler's change of it may get lost, so it suits only what can be found again.
pub(crate) struct Slots<T> {
    /// One less than the length of the newest table, which is a power of two.
    mask: Cell<usize>,
    newest: Cell<*const Cell<T>>,
    /// The older ones stay for the code that was interrupted. Together they are smaller than the newest.
    tables: RefCell<Vec<Vec<Cell<T>>>>,
}

impl<T: Copy> Slots<T> {
    /// At least `length` slots that hold `empty`.
    pub fn new(length: usize, empty: T) -> Self {
        let table = vec![Cell::new(empty); length.next_power_of_two()];
        Self {
            mask: Cell::new(table.len() - 1),
            newest: Cell::new(table.as_ptr()),
            tables: RefCell::new(vec![table]),
        }
    }

    pub fn len(&self) -> usize {
        self.mask.get() + 1
    }

    /// The slot for the low bits of `place`.
    #[inline(always)]
    pub fn at(&self, place: usize) -> &Cell<T> {
        let index = place & self.mask.get();
        compiler_fence(SeqCst);
        // SAFETY: the mask was read first and tables only get longer, so the index is inside one that `tables` keeps.
        unsafe { &*self.newest.get().add(index) }
    }

    /// Grows to at least `length`. Each key finds what it found before.
    #[cold]
    pub fn grow(&self, length: usize) {
        let _discreet = Discreet::begin();
        let length = length.max(self.len()).next_power_of_two();
        let table: Vec<_> = (0..length).map(|place| self.at(place).clone()).collect();
        self.newest.set(table.as_ptr());
        self.mask.set(length - 1);
        self.tables.borrow_mut().push(table);
    }
}
