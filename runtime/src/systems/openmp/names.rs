//! The attributes `omp.*`, and their texts as entries.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use calicore_adapters::openmp::{ThreadKind, Wait, Work};
use calicore_profile::{Properties, ValueType};
use calicore_regions::{Attr, Datum, Entry, ThreadRegions};

use crate::record::{CONTEXT, Known};

static NAMES: OnceLock<Option<Names>> = OnceLock::new();

pub struct Names {
    pub parallel: Attr,
    pub thread_id: Attr,
    pub threads: Attr,
    pub processor: Attr,
    pub thread_type: Texts,
    pub work: Texts,
    pub sync: Texts,
}

/// An attribute with a fixed list of values.
pub struct Texts {
    pub attr: Attr,
    /// Each with the bits of its entry, or 0 before its first use.
    values: Box<[(&'static str, AtomicU64)]>,
}

impl Texts {
    fn new(attr: Attr, texts: &[&'static str]) -> Self {
        Self { attr, values: texts.iter().map(|&text| (text, AtomicU64::new(0))).collect() }
    }

    #[inline]
    pub fn entry(&self, thread: &ThreadRegions, kind: u8) -> Option<Entry> {
        self.known(kind).or_else(|| {
            let (text, bits) = self.values.get(usize::from(kind))?;
            thread
                .entry(self.attr, Datum::Text(text.as_bytes()))
                .inspect(|entry| bits.store(entry.bits, Release))
        })
    }

    /// The entry, if some thread has used it.
    #[inline]
    pub fn known(&self, kind: u8) -> Option<Entry> {
        let bits = self.values.get(usize::from(kind))?.1.load(Acquire);
        (bits != 0).then_some(Entry { attr: self.attr, bits })
    }
}

impl Names {
    fn new() -> Option<Self> {
        let event = |name, value_type| Known::own(name, value_type, Properties::SCOPE_THREAD, &[]);
        let context = |name, value_type| Known::own(name, value_type, CONTEXT | Properties::UNALIGNED, &[]);
        Some(Self {
            parallel: event("omp.parallel", ValueType::UInt)?,
            thread_id: context("omp.thread.id", ValueType::Int)?,
            threads: context("omp.num.threads", ValueType::Int)?,
            processor: context("omp.proc.id", ValueType::Int)?,
            thread_type: Texts::new(context("omp.thread.type", ValueType::Str)?, &ThreadKind::NAMES),
            work: Texts::new(event("omp.work", ValueType::Str)?, &Work::NAMES),
            sync: Texts::new(event("omp.sync", ValueType::Str)?, &Wait::NAMES),
        })
    }

    pub fn has(&self, attr: Attr) -> bool {
        let texts = [&self.thread_type, &self.work, &self.sync].map(|texts| texts.attr);
        [self.parallel, self.thread_id, self.threads, self.processor].contains(&attr) || texts.contains(&attr)
    }
}

/// The first call is made under the process's lock, so no fork interrupts it.
pub fn create() {
    NAMES.get_or_init(Names::new);
}

/// `None` until a channel has asked for them.
#[inline]
pub fn names() -> Option<&'static Names> {
    NAMES.get()?.as_ref()
}
