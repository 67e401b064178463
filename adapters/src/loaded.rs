//! Reads the symbols and import slots of the objects that are loaded.
//!
//! Every address is checked against the object's segments before it is read, so an odd object looks empty.
//! Nothing here takes the lock that `dlopen` holds while it runs constructors.

use std::ffi::CStr;
use std::ops::Range;
use std::{ptr, slice};

use calicore_os::{Image, PAGE_BYTES, any_image, with_images};
use libc::{Elf64_Sym, PF_R, PF_W, PT_DYNAMIC, PT_GNU_RELRO, PT_LOAD};

use crate::arch::{GLOB_DAT, JUMP_SLOT, POINTER};

const DT_PLTRELSZ: usize = 2;
const DT_HASH: usize = 4;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_STRSZ: usize = 10;
const DT_JMPREL: usize = 23;
const DT_GNU_HASH: usize = 0x6fff_fef5;
const DT_RELACOUNT: usize = 0x6fff_fff9;
const STB_WEAK: u8 = 2;
const STT_GNU_IFUNC: u8 = 10;

/// The executable or a library.
pub struct Object<'a> {
    /// Empty for the executable.
    pub path: &'a CStr,
    image: Image<'a>,
    dynamic: &'a [[usize; 2]],
    strings: &'a [u8],
    symbols: usize,
}

/// A word through which an object reaches a symbol that it does not define.
pub struct Import<'a> {
    pub name: &'a CStr,
    /// Aligned, and in a segment that was writable when the object was loaded.
    pub slot: usize,
    /// Whether the loader may leave it unbound until its first call.
    pub is_lazy: bool,
    pub is_weak: bool,
}

/// Runs `work` on all objects, in the order of loading. None is unloaded meanwhile. `work` must not call `dlopen` or `dlsym`.
pub fn with_objects<T>(work: impl FnOnce(&[Object<'_>]) -> T) -> Option<T> {
    with_images(|images| work(&images.iter().copied().filter_map(Object::new).collect::<Vec<_>>()))
}

/// Whether `test` takes any object. It allocates nothing.
pub fn any_object(mut test: impl FnMut(&Object<'_>) -> bool) -> bool {
    any_image(|image| Object::new(image).is_some_and(|object| test(&object)))
}

impl<'a> Object<'a> {
    fn new(image: Image<'a>) -> Option<Self> {
        let mut object = Self { path: image.path(), image, dynamic: &[], strings: &[], symbols: 0 };
        let place = object.ranges(PT_DYNAMIC, 0).next()?;
        let entries = object.array::<[usize; 2]>(place.start, place.len() / size_of::<[usize; 2]>())?;
        object.dynamic = entries.split(|&[tag, _]| tag == 0).next()?;
        object.strings = object.array(object.address(DT_STRTAB)?, object.value(DT_STRSZ)?)?;
        object.symbols = object.address(DT_SYMTAB)?;
        Some(object)
    }

    /// The segment that has `address` in it.
    pub fn segment_of(&self, address: usize) -> Option<Range<usize>> {
        self.image.segment_of(address)
    }

    pub fn is_loader(&self) -> bool {
        self.definition(c"_rtld_global").is_some()
    }

    /// Whether the loader makes `address` read-only after it has bound it.
    pub fn protects(&self, address: usize) -> bool {
        let page = |address| address / PAGE_BYTES;
        self.ranges(PT_GNU_RELRO, 0)
            .any(|range| (page(range.start)..page(range.end)).contains(&page(address)))
    }

    /// Where it defines `name`, in any version.
    pub fn definition(&self, name: &CStr) -> Option<usize> {
        self.defined(name).map(|symbol| self.image.place(symbol.st_value as usize))
    }

    /// The word at `address` as a slot for `name`, if it is in the object's data.
    pub fn slot(&self, name: &'a CStr, address: usize) -> Option<Import<'a>> {
        let slot = Import { name, slot: address, is_lazy: false, is_weak: false };
        self.holds::<usize>(address, 1, PF_R | PF_W).then_some(slot)
    }

    /// Whether its definition of `name` is not the function itself, but one that chooses it.
    pub fn is_indirect(&self, name: &CStr) -> bool {
        self.defined(name).is_some_and(|symbol| symbol.st_info & 0xf == STT_GNU_IFUNC)
    }

    /// The stub that is the address of `name` for all objects, as this executable has fixed addresses and takes that one.
    pub fn stand_in(&self, name: &CStr) -> Option<usize> {
        let symbol = self.find(name, |symbol| symbol.st_shndx == 0 && symbol.st_value != 0)?;
        Some(self.image.place(symbol.st_value as usize))
    }

    /// The words that the loader makes read-only after it has bound them.
    pub fn protected_words(&self) -> impl Iterator<Item = Import<'a>> {
        let words = self.ranges(PT_GNU_RELRO, 0).flat_map(|range| range.step_by(size_of::<usize>()));
        words.filter_map(|address| self.slot(c"", address))
    }

    /// The slots of `caliper/wrap/malloc.c`, if that is linked in.
    pub fn wrapped(&self) -> impl Iterator<Item = Import<'a>> {
        let pairs = self.defined(c"calicore_wrapped").map_or(0..0, |symbol| {
            let start = self.image.place(symbol.st_value as usize);
            start..start.saturating_add(symbol.st_size as usize)
        });
        pairs.step_by(size_of::<[usize; 2]>()).filter_map(|pair| {
            let name = self.array::<usize>(pair, 1)?[0];
            let name = self.array::<u8>(name, (self.segment_of(name)?.end - name).min(256))?;
            self.slot(CStr::from_bytes_until_nul(name).ok()?, pair + size_of::<usize>())
        })
    }

    fn defined(&self, name: &CStr) -> Option<&'a Elf64_Sym> {
        self.find(name, |symbol| symbol.st_shndx != 0)
    }

    fn find(&self, name: &CStr, chosen: fn(&Elf64_Sym) -> bool) -> Option<&'a Elf64_Sym> {
        let defined = |index: u32| {
            self.symbol(index as usize).filter(|symbol| chosen(symbol) && self.name(symbol) == Some(name))
        };
        let word = |start: usize, index: u32| Some(self.array::<u32>(start + 4 * index as usize, 1)?[0]);
        if let Some(table) = self.address(DT_GNU_HASH) {
            let hash = name
                .to_bytes()
                .iter()
                .fold(5381_u32, |hash, &byte| hash.wrapping_mul(33).wrapping_add(byte.into()));
            let (count, first) = (word(table, 0)?, word(table, 1)?);
            let buckets = table + 16 + 8 * word(table, 2)? as usize;
            for index in word(buckets, hash.checked_rem(count)?)?..u32::MAX {
                let link = word(buckets + 4 * count as usize, index.checked_sub(first)?)?;
                let found = if link | 1 == hash | 1 { defined(index) } else { None };
                if found.is_some() || link & 1 != 0 {
                    return found;
                }
            }
        }
        // Objects with only the older table are few and small.
        (1..word(self.address(DT_HASH)?, 1)?).find_map(defined)
    }

    /// Whether it has a weak reference that `chosen` takes. It reads only the start of the symbol table.
    pub fn has_weak_import(&self, chosen: impl Fn(&CStr) -> bool) -> bool {
        // Either table's second word is a number of symbols that includes the undefined ones.
        let count =
            self.address(DT_GNU_HASH).or(self.address(DT_HASH)).and_then(|table| self.array::<u32>(table, 2));
        let symbols = count.and_then(|count| self.array::<Elf64_Sym>(self.symbols, count[1] as usize));
        symbols.unwrap_or_default().iter().any(|symbol| {
            symbol.st_shndx == 0 && symbol.st_info >> 4 == STB_WEAK && self.name(symbol).is_some_and(&chosen)
        })
    }

    /// Its import slots.
    pub fn imports(&self) -> impl Iterator<Item = Import<'a>> {
        self.bound_words(false)
    }

    /// Its import slots, those for what it defines itself, and the pointers to symbols in its data.
    pub fn references(&self) -> impl Iterator<Item = Import<'a>> {
        self.bound_words(true)
    }

    fn bound_words(&self, takes_all: bool) -> impl Iterator<Item = Import<'a>> {
        let table = |start, bytes| {
            let count = self.value(bytes)? / size_of::<[usize; 3]>();
            self.array::<[usize; 3]>(self.address(start)?, count)
        };
        let eager =
            table(DT_RELA, DT_RELASZ).into_iter().flatten().skip(self.value(DT_RELACOUNT).unwrap_or(0));
        eager.chain(table(DT_JMPREL, DT_PLTRELSZ).into_iter().flatten()).filter_map(
            move |&[offset, info, addend]| {
                let (kind, slot) = (info as u32, self.image.place(offset));
                let is_slot =
                    ([JUMP_SLOT, GLOB_DAT].contains(&kind) || takes_all && kind == POINTER) && addend == 0;
                let symbol = is_slot
                    .then(|| self.symbol(info >> 32))?
                    .filter(|symbol| takes_all || symbol.st_shndx == 0)?;
                self.holds::<usize>(slot, 1, PF_R | PF_W).then_some(Import {
                    name: self.name(symbol)?,
                    slot,
                    is_lazy: kind == JUMP_SLOT,
                    is_weak: symbol.st_info >> 4 == STB_WEAK,
                })
            },
        )
    }

    fn ranges(&self, kind: u32, flags: u32) -> impl Iterator<Item = Range<usize>> {
        let chosen = self.image.segments(kind).filter(move |(header, _)| header.p_flags & flags == flags);
        chosen.map(|(_, range)| range)
    }

    fn holds<T>(&self, start: usize, count: usize, flags: u32) -> bool {
        let end = start.saturating_add(count.saturating_mul(size_of::<T>()));
        start.is_multiple_of(align_of::<T>())
            && self.ranges(PT_LOAD, flags).any(|range| range.start <= start && end <= range.end)
    }

    /// `T` is made of integers.
    fn array<T>(&self, start: usize, count: usize) -> Option<&'a [T]> {
        // SAFETY: the range is aligned, and inside a readable segment of an object that stays loaded.
        self.holds::<T>(start, count, PF_R)
            .then(|| unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(start), count) })
    }

    fn value(&self, wanted: usize) -> Option<usize> {
        self.dynamic.iter().find(|&&[tag, _]| tag == wanted).map(|&[_, value]| value)
    }

    /// The loader has added the bias, unless the section is read-only.
    fn address(&self, tag: usize) -> Option<usize> {
        let value = self.value(tag)?;
        [value, self.image.place(value)].into_iter().find(|&address| self.holds::<u8>(address, 1, PF_R))
    }

    fn symbol(&self, index: usize) -> Option<&'a Elf64_Sym> {
        self.array(self.symbols + index * size_of::<Elf64_Sym>(), 1)?.first()
    }

    fn name(&self, symbol: &Elf64_Sym) -> Option<&'a CStr> {
        CStr::from_bytes_until_nul(self.strings.get(symbol.st_name as usize..)?).ok()
    }
}

/// Whether any loaded object defines `name`. Unlike `dlsym`, this neither allocates nor waits for another thread's constructor.
pub fn is_defined(name: &CStr) -> bool {
    any_object(|object| object.definition(name).is_some())
}

/// Whether `address` is in the dynamic loader.
pub fn is_in_loader(address: usize) -> bool {
    any_object(|object| object.segment_of(address).is_some() && object.is_loader())
}

#[test]
fn a_definition_is_where_the_loader_finds_it() {
    let first = |name| with_objects(|all| all.iter().find_map(|object| object.definition(name))).unwrap();
    // SAFETY: the name is terminated.
    let address = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"getppid".as_ptr()) };
    assert_eq!(first(c"getppid"), Some(address.addr()));
    assert_eq!(first(c"no_such_function"), None);
}
