//! The ranges that tools have open. A tool hears one end for each begin, and no other.
//!
//! Those of thread scope are in a list of their thread, and take no lock. Those of process scope are in one list, since
//! another thread may end them. No tool is called under its lock.

use std::cell::RefCell;
use std::ffi::{CStr, c_int};
use std::io::Write;
use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use calicore_adapters::tools::{Handle, Look, Tool};
use calicore_configs::systems::tools::Interface;
use calicore_os::{Discreet, lock};
use calicore_profile::Properties;
use calicore_regions::{Attr, Datum, Entry, Ignored, Node};

use crate::entry;

/// A channel's id, and the ticks at which it was started.
pub type Run = (u64, u64);

/// Who has opened a range.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Owner {
    pub run: Run,
    pub to: Interface,
}

#[derive(Clone, Copy)]
pub struct Range {
    owner: Owner,
    tool: &'static dyn Tool,
    value: Entry,
    look: Look,
    /// Unless it is on one of the tool's stacks.
    id: Option<u64>,
}

/// What the threads of one process share.
pub struct Ranges {
    process_id: u32,
    shared: Mutex<Shared>,
}

#[derive(Default)]
struct Shared {
    running: Vec<Run>,
    open: Vec<Range>,
    domains: Vec<((Interface, Attr), Handle)>,
}

/// A forked child gets a new one: its parent's may be locked.
static CURRENT: AtomicPtr<Ranges> = AtomicPtr::new(ptr::null_mut());
/// Set once the tools may have ended.
static IS_FINISHED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// Oldest first. It has no destructor: [`close_own`] frees it.
    static OWN: ManuallyDrop<RefCell<Vec<Range>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

/// Closes the ranges of process scope whose channels are not `running`. The caller holds the process's lock.
pub fn follow(running: Vec<Run>) {
    let process_id = std::process::id();
    let ranges = Ranges::of_process().filter(|ranges| ranges.process_id == process_id).unwrap_or_else(|| {
        // What was open at a fork is the parent's to close.
        with_own(Vec::clear);
        let ranges = &*Box::leak(Box::new(Ranges { process_id, shared: Mutex::default() }));
        CURRENT.store(ptr::from_ref(ranges).cast_mut(), Release);
        ranges
    });
    ranges.keep_only(running);
}

/// At exit: closes what the calling thread and the process have open, and tells the tools no more.
pub extern "C" fn finish() {
    entry::discreetly(|| {
        close_own(|_| true);
        Ranges::of_process().into_iter().for_each(|ranges| ranges.keep_only(Vec::new()));
        IS_FINISHED.store(true, Relaxed);
    });
}

/// Closes the calling thread's ranges of the `chosen` owners, innermost first.
pub fn close_own(chosen: impl Fn(Owner) -> bool) {
    let _discreet = Discreet::begin();
    with_own(|open| {
        while let Some(index) = open.iter().rposition(|range| chosen(range.owner)) {
            remove(open, index);
        }
        if open.is_empty() {
            *open = Vec::new();
        }
    });
}

/// `None` in a signal handler that has interrupted this very function.
fn with_own<T>(work: impl FnOnce(&mut Vec<Range>) -> T) -> Option<T> {
    OWN.with(|own| Some(work(&mut *own.try_borrow_mut().ok()?)))
}

/// A stack gives up only its top, so the ranges above this one end with it and begin again.
fn remove(open: &mut Vec<Range>, index: usize) {
    let range = open.remove(index);
    let stack = |range: &Range| range.id.is_none().then_some((range.owner.to, range.look.domain));
    let is_above = |later: &Range| range.id.is_none() && stack(later) == stack(&range);
    open[index..].iter().rev().filter(|later| is_above(later)).for_each(Range::end);
    range.end();
    open[index..].iter_mut().filter(|later| is_above(later)).for_each(Range::begin);
}

impl Ranges {
    /// `None` before the first [`follow`].
    pub fn of_process() -> Option<&'static Self> {
        // SAFETY: the pointer is null or to a leaked box.
        unsafe { CURRENT.load(Acquire).as_ref() }
    }

    pub fn open(&self, mut range: Range) {
        range.begin();
        let is_kept = if range.value.attr.is(Properties::SCOPE_PROCESS) {
            // Its channel may have stopped just now.
            self.with_shared(|shared| {
                shared.running.contains(&range.owner.run).then(|| shared.open.push(range))
            })
        } else {
            with_own(|open| {
                let _discreet = (open.len() == open.capacity()).then(Discreet::begin);
                open.push(range);
            })
        };
        if is_kept.is_none() {
            range.end();
        }
    }

    /// Closes the innermost range for `value`. False if there is none, as for a region from before the channel's start.
    pub fn close(&self, owner: Owner, value: Entry) -> bool {
        // A text has a node for each place in the tree.
        let is_it = |range: &Range| {
            (range.owner, range.value.attr) == (owner, value.attr)
                && (range.value == value || range.value.datum() == value.datum())
        };
        if value.attr.is(Properties::SCOPE_PROCESS) {
            let take = |shared: &mut Shared| Some(shared.open.remove(shared.open.iter().rposition(is_it)?));
            self.with_shared(take).inspect(Range::end).is_some()
        } else {
            with_own(|open| open.iter().rposition(is_it).map(|index| remove(open, index))).flatten().is_some()
        }
    }

    /// All threads get the same one.
    pub fn domain(&self, to: Interface, tool: &dyn Tool, attr: Attr) -> Handle {
        let find = |shared: &mut Shared| Some(shared.domains.iter().find(|(key, _)| *key == (to, attr))?.1);
        self.with_shared(find).unwrap_or_else(|| {
            let domain = outside(|| tool.domain(attr)).unwrap_or(Handle::NONE);
            self.with_shared(|shared| {
                find(shared).unwrap_or_else(|| {
                    shared.domains.push(((to, attr), domain));
                    domain
                })
            })
        })
    }

    fn keep_only(&self, running: Vec<Run>) {
        let stopped: Vec<_> = self.with_shared(|shared| {
            shared.running = running;
            shared.open.extract_if(.., |range| !shared.running.contains(&range.owner.run)).collect()
        });
        stopped.iter().rev().for_each(Range::end);
    }

    /// A signal handler that calls `exit` needs the lock, so none may run meanwhile.
    fn with_shared<T>(&self, work: impl FnOnce(&mut Shared) -> T) -> T {
        let _discreet = Discreet::begin();
        work(&mut lock(&self.shared))
    }
}

impl Range {
    pub fn new(owner: Owner, tool: &'static dyn Tool, value: Entry, look: Look) -> Self {
        let is_stacked = tool.has_stack(value.attr) && !value.attr.is(Properties::SCOPE_PROCESS);
        Self { owner, tool, value, look, id: (!is_stacked).then_some(0) }
    }

    fn begin(&mut self) {
        let Self { tool, value, look, id, .. } = self;
        with_text(*value, |text| match id {
            Some(id) => *id = tool.start(*look, text),
            None => tool.push(*look, text),
        });
    }

    fn end(&self) {
        outside(|| match self.id {
            Some(id) => self.tool.stop(self.look, id),
            None => self.tool.pop(self.look),
        });
    }
}

/// Runs a tool's code on the text of `value`, as [`outside`] does. It allocates nothing.
pub fn with_text<T>(value: Entry, work: impl FnOnce(&CStr) -> T) -> Option<T> {
    let mut digits = [0; 48];
    let text = match value.datum() {
        Datum::Text(_) => Node::with_index(value.bits).and_then(Node::text),
        number => {
            _ = match number {
                Datum::Double(number) => write!(&mut digits[..47], "{number:?}"),
                _ => write!(&mut digits[..47], "{number}"),
            };
            CStr::from_bytes_until_nul(&digits).ok()
        }
    };
    outside(|| work(text.unwrap_or_default()))
}

/// Runs a tool's code, unless the tools have ended. Its work is not counted, and the thread is not cancelled in it.
fn outside<T>(work: impl FnOnce() -> T) -> Option<T> {
    const PTHREAD_CANCEL_DISABLE: c_int = 1;
    unsafe extern "C" {
        safe fn pthread_setcancelstate(state: c_int, earlier: &mut c_int) -> c_int;
    }
    if IS_FINISHED.load(Relaxed) {
        return None;
    }
    let (_ignored, mut earlier) = (Ignored::begin(), 0);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut earlier);
    let result = work();
    pthread_setcancelstate(earlier, &mut 0);
    Some(result)
}
