//! All that counter groups ask of the kernel and the processor. Tests put a simulated PMU in its place.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::ptr::{self, NonNull};
use std::sync::atomic::{Ordering, compiler_fence};

use perf_event_open_sys::bindings::{self as abi, perf_event_mmap_page};
use perf_event_open_sys::ioctls;

use super::claim::{Claim, Claimant};
use super::descriptor;
use crate::Event;
use crate::arch::{self, PAGE_BYTES};
use crate::perf::counting;

/// A reading is the number of events, the enabled and the running time, then each event's count and id.
pub const READ_FORMAT: u32 = abi::PERF_FORMAT_GROUP
    | abi::PERF_FORMAT_ID
    | abi::PERF_FORMAT_TOTAL_TIME_ENABLED
    | abi::PERF_FORMAT_TOTAL_TIME_RUNNING;
/// `cap_user_rdpmc` and `cap_user_time`.
const READABLE: u64 = 1 << 2 | 1 << 3;

/// What the kernel publishes about an event, under the names of `perf_event_mmap_page`.
#[derive(Clone, Copy, Debug, Default)]
pub struct PageState {
    /// Changes with every update.
    pub lock: u32,
    /// Whether this thread may read the counter and convert the timestamp itself.
    pub readable: bool,
    /// The counter's number plus one, or 0 while the event is off the hardware.
    pub index: u32,
    pub offset: i64,
    pub pmc_width: u16,
    pub time_enabled: u64,
    pub time_running: u64,
    pub time_shift: u16,
    pub time_mult: u32,
    pub time_offset: u64,
}

pub trait Kernel: Clone + Send + Sync + 'static {
    /// An event's mapped page.
    type Page;

    /// Opens an event on `thread`, which is 0 for the caller. A leader starts disabled.
    fn open(&self, event: &Event, kernel: bool, thread: u32, leader: Option<RawFd>) -> io::Result<RawFd>;
    fn enable(&self, leader: RawFd) -> io::Result<()>;
    /// The id of the event behind a descriptor, which no other event ever has. Harmless on any descriptor.
    fn id(&self, descriptor: RawFd) -> Option<u64>;
    /// Whether it filled `words`.
    fn read(&self, leader: RawFd, words: &mut [u64]) -> bool;
    /// Closes the descriptor if it still is the event `id`.
    fn release(&self, descriptor: RawFd, id: u64);
    fn map(&self, descriptor: RawFd) -> Option<Self::Page>;
    /// Reads `lock` first.
    fn state(&self, page: &Self::Page) -> PageState;
    fn lock(&self, page: &Self::Page) -> u32;
    /// # Safety
    /// A readable page of the calling thread has named `counter`, and the CPU is not hybrid.
    unsafe fn rdpmc(&self, counter: u32) -> u64;
    fn timestamp(&self) -> u64;
    fn now_ns(&self) -> u64;
    fn is_hybrid(&self) -> bool;
    /// Makes it known that each thread may get so many more groups of hardware events.
    fn claim(&self, _groups: usize) -> Option<Claim> {
        None
    }
    /// How many such groups a new one may have to wait for.
    fn queue(&self) -> usize {
        Claimant::Groups.groups()
    }
}

/// The real one. `read` and `close` are raw system calls: the C library's are cancellation points, and other
/// tools wrap them.
#[derive(Clone, Copy)]
pub struct Linux;

/// Unmapped on drop. A forked child does not inherit the mapping.
pub struct Page {
    fields: NonNull<perf_event_mmap_page>,
    process: u32,
}

impl Drop for Page {
    fn drop(&mut self) {
        if self.process == std::process::id() {
            // SAFETY: `map` mapped exactly this range in this process.
            unsafe { libc::munmap(self.fields.as_ptr().cast(), PAGE_BYTES as usize) };
        }
    }
}

impl Kernel for Linux {
    type Page = Page;

    fn open(&self, event: &Event, kernel: bool, thread: u32, leader: Option<RawFd>) -> io::Result<RawFd> {
        let mut attributes = counting(event, kernel);
        attributes.read_format = READ_FORMAT.into();
        attributes.set_disabled(leader.is_none().into());
        let (leader, flags) = (leader.unwrap_or(-1), abi::PERF_FLAG_FD_CLOEXEC.into());
        // SAFETY: `attributes` is initialized and states its own size.
        match unsafe {
            perf_event_open_sys::perf_event_open(&mut attributes, thread as i32, -1, leader, flags)
        } {
            // SAFETY: the descriptor is new, so nothing else owns it.
            low @ 0.. => descriptor::keep_high(unsafe { OwnedFd::from_raw_fd(low) }),
            _ => Err(io::Error::last_os_error()),
        }
    }

    fn enable(&self, leader: RawFd) -> io::Result<()> {
        // SAFETY: the request takes a number.
        match unsafe { ioctls::ENABLE(leader, abi::PERF_IOC_FLAG_GROUP) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    fn id(&self, descriptor: RawFd) -> Option<u64> {
        let mut id = 0;
        // SAFETY: the request's number belongs to perf events, which write 8 bytes. Other files refuse it.
        (unsafe { ioctls::ID(descriptor, &mut id) } == 0).then_some(id)
    }

    #[inline]
    fn read(&self, leader: RawFd, words: &mut [u64]) -> bool {
        let bytes = size_of_val(words);
        // SAFETY: `words` has room for `bytes`.
        unsafe { libc::syscall(libc::SYS_read, leader, words.as_mut_ptr(), bytes) == bytes as libc::c_long }
    }

    fn release(&self, descriptor: RawFd, id: u64) {
        if self.id(descriptor) == Some(id) {
            // SAFETY: the descriptor is still the one that `open` gave out.
            unsafe { libc::syscall(libc::SYS_close, descriptor) };
        }
        descriptor::release(1);
    }

    fn map(&self, descriptor: RawFd) -> Option<Page> {
        let bytes = PAGE_BYTES as usize;
        // SAFETY: the kernel picks the address, so no live mapping is replaced.
        match unsafe { libc::mmap(ptr::null_mut(), bytes, libc::PROT_READ, libc::MAP_SHARED, descriptor, 0) }
        {
            libc::MAP_FAILED => None,
            start => Some(Page { fields: NonNull::new(start.cast())?, process: std::process::id() }),
        }
    }

    #[inline]
    fn state(&self, page: &Page) -> PageState {
        let (lock, fields) = (self.lock(page), page.fields.as_ptr());
        // SAFETY: the page is mapped. The kernel writes it only while this thread is interrupted.
        unsafe {
            PageState {
                lock,
                readable: (&raw const (*fields).__bindgen_anon_1.capabilities).read_volatile() & READABLE
                    == READABLE,
                index: (&raw const (*fields).index).read_volatile(),
                offset: (&raw const (*fields).offset).read_volatile(),
                pmc_width: (&raw const (*fields).pmc_width).read_volatile(),
                time_enabled: (&raw const (*fields).time_enabled).read_volatile(),
                time_running: (&raw const (*fields).time_running).read_volatile(),
                time_shift: (&raw const (*fields).time_shift).read_volatile(),
                time_mult: (&raw const (*fields).time_mult).read_volatile(),
                time_offset: (&raw const (*fields).time_offset).read_volatile(),
            }
        }
    }

    #[inline]
    fn lock(&self, page: &Page) -> u32 {
        compiler_fence(Ordering::SeqCst);
        // SAFETY: the page is mapped.
        let lock = unsafe { (&raw const (*page.fields.as_ptr()).lock).read_volatile() };
        compiler_fence(Ordering::SeqCst);
        lock
    }

    #[inline]
    unsafe fn rdpmc(&self, counter: u32) -> u64 {
        // SAFETY: the caller has seen that the kernel allows it, and every core has that counter.
        unsafe { arch::rdpmc(counter) }
    }

    #[inline]
    fn timestamp(&self) -> u64 {
        calicore_os::cycles()
    }

    #[inline]
    fn now_ns(&self) -> u64 {
        calicore_os::now_ns()
    }

    fn is_hybrid(&self) -> bool {
        calicore_topology::is_hybrid()
    }

    fn claim(&self, groups: usize) -> Option<Claim> {
        Some(Claimant::Groups.claim(groups))
    }
}
