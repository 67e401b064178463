//! Amounts that come too often for a whole record each, such as the bytes of a write.

use std::sync::Arc;

use calicore_regions::{Discreet, Entry, Row};

const SLOTS: usize = 64;

/// What has happened on a thread, apart from where.
#[derive(Clone, Copy)]
pub struct Tally<'a> {
    /// Equal for equal `context` and equal attributes of `metrics`, and apart from that of other systems.
    pub kind: u64,
    /// Added to the thread's context.
    pub context: &'a [Entry],
    pub metrics: &'a [Entry],
}

/// A thread's context as one word, and a kind.
type Key = (u64, u64);

/// The rows that a tap has added to lately.
#[derive(Default)]
pub struct Recent(Vec<Option<(Key, Arc<Row>)>>);

impl Recent {
    #[inline]
    pub fn row(&self, key: Key) -> Option<&Row> {
        self.0.get(place(key))?.as_ref().filter(|(known, _)| *known == key).map(|(_, row)| &**row)
    }

    pub fn learn(&mut self, key: Key, row: Arc<Row>) {
        if self.0.is_empty() {
            let _discreet = Discreet::begin();
            self.0.resize(SLOTS, None);
        }
        self.0[place(key)] = Some((key, row));
    }
}

#[inline]
fn place((context, kind): Key) -> usize {
    ((context ^ kind.rotate_left(29)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 58) as usize
}
