//! Where a timer's signal finds its thread's slot.
//!
//! A signal may arrive after its timer is deleted, so what it points at is never freed.
//! Seats are small and are used again, and the slots in them do get freed.

use std::sync::{Arc, Mutex};

use calicore_os::lock;

use super::handler::Slot;

/// The handler holds the lock while it uses the slot.
pub type Seat = Mutex<Option<Arc<Slot>>>;

/// Only ever tried, since a fork may strand the lock.
static FREE: Mutex<Vec<&'static Seat>> = Mutex::new(Vec::new());

/// Keeps a slot in a seat.
pub struct Ticket(&'static Seat);

impl Ticket {
    pub fn seat(slot: Arc<Slot>) -> Self {
        let free = FREE.try_lock().ok().and_then(|mut free| free.pop());
        let seat = free.unwrap_or_else(|| Box::leak(Box::default()));
        *lock(seat) = Some(slot);
        Self(seat)
    }

    pub fn address(&self) -> *const Seat {
        self.0
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        *lock(self.0) = None;
        if let Ok(mut free) = FREE.try_lock() {
            free.push(self.0);
        }
    }
}
