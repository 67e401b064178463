//! The program's heap: its calls, its live blocks and their sum; and the kernel's counts of pages.
//!
//! Nothing on the common path of an allocation or a release takes a lock or calls the program's allocator.

pub mod blocks;
mod calls;
pub mod gauge;
mod sparse;
pub mod statm;

use std::ffi::CStr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

pub use sparse::{SPARSE_PART, Sparse, Zeroed};

use crate::hooks::{self, Hook};
use crate::loaded::{Object, with_objects};
use crate::rebind::{is_ours, word};

calicore_os::thread_word! {
    /// Runs `work` on the pointer that each thread has for an [`Observer`]. It starts as null.
    pub fn with_thread_word at "calicore_heap_word"
}

/// The hooks for this program, or why there are none.
static HOOKS: OnceLock<Result<&[Hook], String>> = OnceLock::new();

/// A block as the program asked for it.
#[derive(Clone, Copy)]
pub struct Allocation {
    /// Not 0.
    pub address: usize,
    /// Without what the allocator adds.
    pub bytes: usize,
    /// 1, but for `calloc`.
    pub element_bytes: usize,
    /// `malloc`, `calloc` or `realloc`. All other functions pass for `malloc`.
    pub function: &'static str,
}

/// Hears the allocator's calls, on their threads. It must neither unwind nor change `errno`.
pub trait Observer {
    /// Lives while the allocator works on one call.
    type Call;
    /// What is known of a live block.
    type Block;

    /// `None` if the call does not count, as when it is made during another one.
    fn enter() -> Option<Self::Call>;
    /// The call has succeeded.
    fn allocated(call: &Self::Call, block: Allocation);
    /// Forgets a block, before the allocator can give its address to another thread.
    fn take(address: usize) -> Option<Self::Block>;
    /// The block stays after all.
    fn put_back(address: usize, block: Self::Block);
    /// The block is gone.
    fn released(block: Self::Block);
}

/// Makes the allocator's calls reach `O`, which is the same in every call.
///
/// The error says why some calls would not: a cause, to follow "because", and after `help:` a remedy.
pub fn install<O: Observer>() -> Result<(), String> {
    let choose = |objects: &[Object<'_>]| {
        let in_program = |name| objects[0].definition(name).is_some();
        if objects.iter().any(|object| is_ours(object) && object.definition(c"cali_init").is_none()) {
            return Err(
                "calicore is linked into the program's Rust code, whose calls it cannot tell from its own\n\
                        help: start the program with `calicore run -P CONFIG`, or use mem.pages"
                    .to_owned(),
            );
        }
        if in_program(c"malloc") || in_program(c"free") {
            let all = calls::functions::<O>().into_iter().chain(calls::operators::<O>());
            let (names, hooks): (Vec<_>, Vec<_>) = all.unzip();
            return check_wrappers(&objects[0], &names).map(|()| &*hooks.leak());
        }
        // Only some calls of the executable's own operators could be seen. All that they ask of malloc can.
        let has_operators = calls::operators::<O>().iter().any(|&(name, _)| in_program(name));
        let operators = calls::operators::<O>().into_iter().filter(|_| !has_operators);
        let all = calls::functions::<O>().into_iter().chain(operators);
        Ok(&*Vec::leak(all.filter(|&(name, _)| !in_program(name)).map(|(_, hook)| hook).collect()))
    };
    let unlisted = || Err("the loader lists no objects\nhelp: link the program dynamically".to_owned());
    match HOOKS.get_or_init(|| with_objects(choose).unwrap_or_else(unlisted)) {
        Ok(table) => hooks::install(table),
        Err(cause) => Err(cause.clone()),
    }
}

/// The executable's calls of what it defines itself go through no slot, unless the linker has wrapped them.
fn check_wrappers(program: &Object<'_>, names: &[&CStr]) -> Result<(), String> {
    if program.wrapped().next().is_none() {
        return Err("the executable has its own malloc, whose calls cannot be seen\n\
                    help: link the allocator as a shared library, or add `$W/malloc.c @$W/malloc.flags` to the link \
                    command, where W is calicore's include/caliper/wrap"
            .to_owned());
    }
    let is_missed = |name: &&&CStr| {
        let has_slot = |address| {
            program.wrapped().any(|slot| slot.name == **name && word(&slot).load(Relaxed) == address)
        };
        program.definition(name).is_some_and(|address| !has_slot(address))
    };
    let flags: String =
        names.iter().filter(is_missed).map(|name| format!(",--wrap={}", name.to_string_lossy())).collect();
    match flags.is_empty() {
        true => Ok(()),
        false => Err(format!(
            "only a part of the executable's allocator is wrapped\nhelp: also link it with -Wl{flags}"
        )),
    }
}

/// The error that [`install`] would give by now, if an object that was loaded since has refused the hooks.
pub fn refusal() -> Option<String> {
    hooks::install(HOOKS.get()?.as_ref().ok()?).err()
}
