//! The process's attributes. Like nodes they are never freed, and any thread may read them.

use std::ffi::{CStr, CString};
use std::hash::{BuildHasher, Hash, Hasher};
use std::ptr;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock};

use calicore_os::{Discreet, lock};
use calicore_profile::{Properties, ValueType};
use foldhash::fast::FixedState;
use hashbrown::HashTable;

use crate::shelf::Shelf;
use crate::{Datum, Fault, Step, fault};

/// The most attributes that a process can have.
pub const MAX_ATTRIBUTES: usize = 200_000;

/// How the names of the loop macros' attributes start.
pub const ITERATION: &str = "iteration#";

const SCOPES: u32 = 60;
const LEVEL_SHIFT: u32 = 16;
const NESTED: u32 = Properties::NESTED.bits();

/// Whose stack an annotation changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    /// Each thread has a stack of its own.
    #[default]
    Thread,
    /// All threads share one stack.
    Process,
}

/// An attribute of this process.
pub type Attr = &'static Attribute;

/// A name for values, with their type and Caliper's property bits. Attributes are equal only to themselves.
#[derive(Debug)]
pub struct Attribute {
    id: u32,
    name: &'static CStr,
    value_type: ValueType,
    /// Changes only for the built-in ones, and before their first use.
    properties: AtomicU32,
    metadata: &'static [(Attr, Datum<'static>)],
    is_iteration: bool,
    is_plain_iteration: bool,
    is_listed: bool,
    /// By [`Step`].
    events: [OnceLock<Option<Attr>>; 3],
}

/// Functions and blocks of code.
pub static REGION: Attribute = Attribute::built_in(0, c"region", NESTED);
/// Loops.
pub static LOOP: Attribute = Attribute::built_in(1, c"loop", NESTED);
/// Large phases of the program.
pub static PHASE: Attribute = Attribute::built_in(2, c"phase", NESTED | 4 << LEVEL_SHIFT);
/// Communication patterns.
pub static COMM_REGION: Attribute = Attribute::built_in(3, c"comm.region", NESTED | 1 << LEVEL_SHIFT);
/// The attribute of an [`Entry`](crate::Entry) that stands for a node and all nodes above it.
pub(crate) static PATH: Attribute = Attribute::built_in(4, c"", 0);
static BUILT_IN: [Attr; 5] = [&REGION, &LOOP, &PHASE, &COMM_REGION, &PATH];

static BY_ID: Shelf<Attribute, { MAX_ATTRIBUTES / 1024 + 1 }> = Shelf::new();
pub(crate) static REGISTRY: Mutex<Registry> =
    Mutex::new(Registry { by_name: HashTable::new(), scope: Scope::Thread, presets: Vec::new() });

pub(crate) struct Registry {
    by_name: HashTable<Attr>,
    scope: Scope,
    presets: Vec<(String, u32)>,
}

pub(crate) fn digest(name: &[u8]) -> u64 {
    FixedState::default().hash_one(name)
}

impl Registry {
    fn find(&self, name: &[u8], is_listed: bool) -> Option<Attr> {
        let is_it =
            |attr: &Attr| attr.name.to_bytes() == name && attr.is_listed == is_listed && *attr != &PATH;
        BUILT_IN.into_iter().find(is_it).or_else(|| self.by_name.find(digest(name), is_it).copied())
    }

    fn properties(&self, name: &[u8], asked: u32) -> u32 {
        let preset = self.presets.iter().find(|(preset, _)| preset.as_bytes() == name);
        let asked = Properties::from_bits_retain(preset.map_or(asked, |&(_, properties)| properties));
        let is_global = asked.contains(Properties::GLOBAL);
        let scope = match asked.bits() & SCOPES {
            _ if is_global => Properties::SCOPE_PROCESS | Properties::UNALIGNED,
            0 if self.scope == Scope::Process => Properties::SCOPE_PROCESS,
            _ if asked.contains(Properties::SCOPE_PROCESS) => Properties::SCOPE_PROCESS,
            _ => Properties::SCOPE_THREAD,
        };
        asked.bits() & !SCOPES | scope.bits()
    }
}

impl Attribute {
    const fn built_in(id: u32, name: &'static CStr, properties: u32) -> Self {
        Self {
            id,
            name,
            value_type: ValueType::Str,
            properties: AtomicU32::new(properties),
            metadata: &[],
            is_iteration: false,
            is_plain_iteration: false,
            is_listed: true,
            events: [const { OnceLock::new() }; 3],
        }
    }

    /// Sets the scope of attributes that name none, and properties that replace the program's, by name.
    /// Call it once, before the first annotation.
    pub fn configure(scope: Scope, presets: Vec<(String, u32)>) {
        let mut registry = lock(&REGISTRY);
        (registry.scope, registry.presets) = (scope, presets);
        for attr in BUILT_IN {
            attr.properties.store(registry.properties(attr.name.to_bytes(), attr.properties()), Relaxed);
        }
    }

    /// The attribute `name`. One that exists keeps its type, properties and metadata. `None` past the limit.
    pub fn create(
        name: &[u8],
        value_type: ValueType,
        properties: u32,
        metadata: &[(Attr, Datum<'_>)],
    ) -> Option<Attr> {
        Self::intern(true, name, value_type, properties, metadata)
    }

    /// The same among the attributes that [`find`](Self::find) sees only if the program has none of that name.
    pub fn create_unlisted(
        name: &[u8],
        value_type: ValueType,
        properties: u32,
        metadata: &[(Attr, Datum<'_>)],
    ) -> Option<Attr> {
        Self::intern(false, name, value_type, properties, metadata)
    }

    fn intern(
        is_listed: bool,
        name: &[u8],
        value_type: ValueType,
        properties: u32,
        metadata: &[(Attr, Datum<'_>)],
    ) -> Option<Attr> {
        let _discreet = Discreet::begin();
        let name = name.split(|&byte| byte == 0).next().unwrap_or_default();
        let mut registry = lock(&REGISTRY);
        if let Some(attr) = registry.find(name, is_listed) {
            return Some(attr);
        }
        let id = BUILT_IN.len() + registry.by_name.len();
        if id >= MAX_ATTRIBUTES {
            drop(registry);
            fault::report(&Fault::TooManyAttributes);
            return None;
        }
        let is_of = |class: &CStr| metadata.iter().any(|(key, value)| key.name == class && value.is_true());
        let aggregatable = if is_of(c"class.aggregatable") { Properties::AGGREGATABLE.bits() } else { 0 };
        let properties =
            if is_listed { registry.properties(name, properties) | aggregatable } else { properties };
        let is_plain_iteration = is_of(c"class.iteration")
            && (is_listed && name.starts_with(ITERATION.as_bytes()) && value_type == ValueType::Int)
            && properties == (Properties::AS_VALUE | Properties::SCOPE_THREAD).bits();
        let attr: Attr = Box::leak(Box::new(Self {
            id: id as u32,
            name: Box::leak(CString::new(name).ok()?.into_boxed_c_str()),
            value_type,
            properties: AtomicU32::new(properties),
            metadata: Vec::leak(metadata.iter().map(|&(key, value)| (key, value.kept())).collect()),
            is_iteration: is_of(c"class.iteration"),
            is_plain_iteration,
            is_listed,
            events: Default::default(),
        }));
        BY_ID.put(id, attr);
        registry.by_name.insert_unique(digest(name), attr, |attr| digest(attr.name.to_bytes()));
        Some(attr)
    }

    /// The attribute `name`, if there is one.
    pub fn find(name: &[u8]) -> Option<Attr> {
        let _discreet = Discreet::begin();
        let registry = lock(&REGISTRY);
        registry.find(name, true).or_else(|| registry.find(name, false))
    }

    /// The attribute with this [`id`](Self::id).
    #[inline]
    pub fn with_id(id: u64) -> Option<Attr> {
        Self::any_with_id(id).filter(|&attr| attr != &PATH)
    }

    #[inline]
    pub(crate) fn any_with_id(id: u64) -> Option<Attr> {
        BUILT_IN.get(id as usize).copied().or_else(|| BY_ID.get(id as usize))
    }

    /// Every attribute, in the order of creation.
    pub fn all() -> impl Iterator<Item = Attr> {
        (0..).map_while(Self::any_with_id).filter(|&attr| attr != &PATH)
    }

    /// Ids are dense, from 0.
    #[inline]
    pub fn id(&self) -> u64 {
        self.id.into()
    }

    /// Its name.
    pub fn name(&self) -> &'static CStr {
        self.name
    }

    /// The type of its values.
    #[inline]
    pub fn value_type(&self) -> ValueType {
        self.value_type
    }

    /// Caliper's `CALI_ATTR_*` bits.
    #[inline]
    pub fn properties(&self) -> u32 {
        self.properties.load(Relaxed)
    }

    /// Whether all of `flags` are set.
    #[inline]
    pub fn is(&self, flags: Properties) -> bool {
        self.properties() & flags.bits() == flags.bits()
    }

    /// From 0 to 7. A channel may leave out the lower levels.
    #[inline]
    pub fn level(&self) -> u8 {
        (self.properties() >> LEVEL_SHIFT & 7) as u8
    }

    /// Values that describe the attribute itself.
    pub fn metadata(&self) -> &'static [(Attr, Datum<'static>)] {
        self.metadata
    }

    /// Whether it is the program's, and not one that channels record by themselves.
    pub fn is_listed(&self) -> bool {
        self.is_listed
    }

    /// Whether it counts a loop's iterations.
    #[inline]
    pub fn is_iteration(&self) -> bool {
        self.is_iteration
    }

    /// Whether it is like those that the loop macros make. A [`Transition`](crate::Transition) leaves them out.
    #[inline(always)]
    pub fn is_plain_iteration(&self) -> bool {
        self.is_plain_iteration
    }

    /// Whether its values are bytes, and not numbers.
    #[inline]
    pub fn is_text(&self) -> bool {
        matches!(self.value_type, ValueType::Str | ValueType::Usr | ValueType::Type)
    }

    /// Whether its values stand on the stack of regions, and not on a board. A number that is no region
    /// often counts steps, and on the stack it would make all regions inside it new ones each time.
    #[inline]
    pub(crate) fn is_stacked(&self) -> bool {
        self.properties() & (Properties::AS_VALUE | Properties::UNALIGNED).bits() == 0
            && (self.is(Properties::NESTED) || self.is_text() || self.value_type == ValueType::Bool)
    }

    /// `event.begin#NAME`, `event.set#NAME` or `event.end#NAME`.
    #[inline]
    pub fn of_event(&self, step: Step) -> Option<Attr> {
        let (index, prefix) = match step {
            Step::Begin => (0, "event.begin#"),
            Step::Set => (1, "event.set#"),
            Step::End | Step::Close => (2, "event.end#"),
        };
        self.events[index].get().copied().unwrap_or_else(|| {
            let _discreet = Discreet::begin();
            let dropped = Properties::NESTED | Properties::GLOBAL | Properties::AGGREGATABLE;
            let properties = self.properties() & !dropped.bits() | Properties::SKIP_EVENTS.bits();
            let name = [prefix.as_bytes(), self.name.to_bytes()].concat();
            let attr = Self::create_unlisted(&name, self.value_type, properties, &[]);
            *self.events[index].get_or_init(|| attr.filter(|attr| attr.value_type == self.value_type))
        })
    }
}

impl PartialEq for Attribute {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self, other)
    }
}

impl Eq for Attribute {}

impl Hash for Attribute {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u32(self.id);
    }
}
