//! Lends CUPTI buffers, and reads the records that come back in them.

use std::alloc::{Layout, alloc, dealloc};
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::library::Handle;
use super::{Cupti, abi, text};
use crate::gpu::{Task, Work};

/// Some 5,000 kernels.
const BUFFER: Layout = Layout::new::<[u64; 1 << 17]>();
/// Past this CUPTI gets no more, drops records, and counts them.
const MOST_LENT: usize = 256;

static LENT: AtomicUsize = AtomicUsize::new(0);

/// What one buffer held.
#[derive(Default)]
pub struct Delivery<'a> {
    /// In no order.
    pub work: Vec<Work<Task<'a>>>,
    /// Each GPU's number and UUID.
    pub devices: Vec<(u32, [u8; 16])>,
    /// Records that were lost since the last delivery. The unreadable rest of a buffer counts as one.
    pub dropped: u64,
}

pub unsafe extern "C" fn lend(buffer: *mut *mut u8, bytes: *mut usize, most_records: *mut usize) {
    let mut block = ptr::null_mut();
    if let Some(cupti) = Cupti::running().filter(|_| LENT.load(Relaxed) < MOST_LENT) {
        // SAFETY: the layout is not empty.
        cupti.observer.aside(&mut || block = unsafe { alloc(BUFFER) });
        LENT.fetch_add(usize::from(!block.is_null()), Relaxed);
    }
    // SAFETY: CUPTI gives three valid places.
    unsafe { (*buffer, *bytes, *most_records) = (block, if block.is_null() { 0 } else { BUFFER.size() }, 0) };
}

pub unsafe extern "C" fn take_back(_: Handle, _: u32, buffer: *mut u8, _: usize, valid_bytes: usize) {
    let Some(cupti) = Cupti::running().filter(|_| !buffer.is_null()) else { return };
    cupti.observer.aside(&mut || {
        let (mut delivery, mut record) = (Delivery::default(), ptr::null_mut());
        let mut result = abi::ERROR_MAX_LIMIT_REACHED;
        // SAFETY: the buffer is one that we lent, and CUPTI of a checked version has found each record in it.
        unsafe {
            while valid_bytes > 0 && {
                result = (cupti.library.next_record)(buffer, valid_bytes, &mut record);
                result == abi::SUCCESS
            } {
                read(record, &mut delivery);
            }
        }
        delivery.dropped = u64::from(result != abi::ERROR_MAX_LIMIT_REACHED) + cupti.take_dropped();
        cupti.observer.deliver(&delivery);
        // SAFETY: `lend` allocated it, and CUPTI has given it up.
        unsafe { dealloc(buffer, BUFFER) };
        LENT.fetch_sub(1, Relaxed);
    });
}

/// # Safety
/// `record` is a whole record of a checked version.
unsafe fn read(record: *const u8, delivery: &mut Delivery<'_>) {
    macro_rules! field {
        ($offset:expr) => {
            // SAFETY: a record of this kind has a field of this type there.
            unsafe { ptr::read_unaligned(record.add($offset).cast()) }
        };
    }
    let copy = || {
        let kind: u8 = field!(abi::COPY_KIND);
        Task::Copy(abi::DIRECTIONS.get(usize::from(kind)).unwrap_or(&abi::DIRECTIONS[0]))
    };
    let kind: u32 = field!(0);
    let (layout, task) = match kind {
        abi::ACTIVITY_KIND_CONCURRENT_KERNEL => {
            let name = field!(abi::KERNEL_NAME);
            // SAFETY: CUPTI keeps the name for all records of the kernel.
            (abi::KERNEL, Task::Kernel(unsafe { text(name) }))
        }
        abi::ACTIVITY_KIND_MEMCPY => (abi::MEMCPY, copy()),
        abi::ACTIVITY_KIND_MEMCPY2 => (abi::MEMCPY2, copy()),
        abi::ACTIVITY_KIND_MEMSET => (abi::MEMCPY, Task::Fill),
        abi::ACTIVITY_KIND_DEVICE => {
            let is_visible: u8 = field!(abi::DEVICE_IS_CUDA_VISIBLE);
            let device = (field!(abi::DEVICE_ID), field!(abi::DEVICE_UUID));
            return delivery.devices.extend((is_visible != 0).then_some(device));
        }
        _ => return,
    };
    let launch: u32 = field!(layout.correlation);
    delivery.work.push(Work {
        launch: launch.into(),
        task,
        device: field!(layout.device),
        stream: field!(layout.stream),
        start_ns: field!(layout.start),
        end_ns: field!(layout.end),
        bytes: if matches!(task, Task::Kernel(_)) { None } else { Some(field!(abi::BYTES)) },
    });
}
