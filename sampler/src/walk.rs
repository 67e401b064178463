//! Unwinds the calling thread, with or without a sampler.
//!
//! A walk through known code waits for no lock and allocates nothing. It makes one system call for each
//! further page of stack, and two for each library that could have been unloaded.

use std::sync::{Arc, Mutex};

use calicore_os::{current_cpu, errno, now_ns, set_errno, with_room};

use crate::Atlas;
use crate::arch::{self, Registers};
use crate::live::Live;
use crate::unwind::{Ending, MAX_FRAMES, Unwinder};

/// The stack that reading the mappings gets.
const ROOM_BYTES: usize = 256 << 10;

const CACHED_RULES: usize = 1024;
/// How many threads can walk at once with a cache.
const BENCHES: usize = 1024;
/// After a rescan that did not help, the same address causes none for this long.
const RESCAN_PAUSE_NS: u64 = 1_000_000_000;

/// Only ever tried: a walk that a signal handler interrupted, or a fork stranded, costs one bench.
#[repr(align(64))]
struct Bench(Mutex<Option<Box<Walker>>>);

/// Threads come and go without our knowing, so walkers belong to CPUs.
static BY_CPU: [Bench; BENCHES] = [const { Bench(Mutex::new(None)) }; BENCHES];

struct Walker {
    unwinder: Unwinder,
    atlas: Arc<Atlas>,
    /// Where the last walk ended that a rescan did not help, and until when to believe that.
    dead_end: (Option<u64>, u64),
}

/// Replaces `addresses` by the calling thread's return addresses, innermost first. True if the root was reached.
///
/// Frames of `libcaliper.so` are left out. Where a library took the place of an unloaded one, the top 16 bits
/// of its addresses count the earlier ones, so that an [`Atlas`] names each rightly.
#[inline(never)]
pub fn walk_stack(addresses: &mut Vec<u64>) -> bool {
    let registers = arch::current_registers();
    let (errno, cpu) = (errno(), current_cpu().unwrap_or(0) as usize);
    let mut bench = (0..BENCHES).find_map(|step| BY_CPU[(cpu + step) % BENCHES].0.try_lock().ok());
    let mut spare = None;
    let walker =
        bench.as_deref_mut().unwrap_or(&mut spare).get_or_insert_with(|| with_room(ROOM_BYTES, Walker::new));
    let mut ending = walker.walk(&registers, addresses);
    if ending == Ending::Unmapped {
        ending = walker.walk_again(&registers, addresses);
    }
    drop((bench, spare));
    set_errno(errno);
    ending == Ending::Root
}

impl Walker {
    #[cold]
    #[inline(never)]
    fn new() -> Box<Self> {
        let (atlas, unwinder) = (Atlas::newer_than(None), Unwinder::new(CACHED_RULES));
        Box::new(Self { unwinder, atlas, dead_end: (None, 0) })
    }

    fn walk(&mut self, registers: &Registers, addresses: &mut Vec<u64>) -> Ending {
        addresses.clear();
        let (atlas, mut is_caller, marker) = (&*self.atlas, false, 0);
        self.unwinder.walk(
            *registers,
            &atlas.present,
            &mut Live::around(&marker),
            MAX_FRAMES,
            |_, address| {
                if std::mem::replace(&mut is_caller, true) && !atlas.own_code.contains(&address) {
                    addresses.push(atlas.lasting(address) + 1);
                }
            },
        )
    }

    /// The walk led into code that is new, or into none.
    #[cold]
    #[inline(never)]
    fn walk_again(&mut self, registers: &Registers, addresses: &mut Vec<u64>) -> Ending {
        let (end, until_ns) = self.dead_end;
        if end == addresses.last().copied() && now_ns() < until_ns {
            return Ending::Unmapped;
        }
        // Another thread's atlas may be newer than ours and still too old.
        for renew in [|known| Atlas::newer_than(Some(&known)), |_| Atlas::now()] as [fn(Arc<Atlas>) -> _; 2] {
            with_room(ROOM_BYTES, || self.atlas = renew(Arc::clone(&self.atlas)));
            match self.walk(registers, addresses) {
                Ending::Unmapped => {}
                ending => return ending,
            }
        }
        self.dead_end = (addresses.last().copied(), now_ns() + RESCAN_PAUSE_NS);
        Ending::Unmapped
    }
}
