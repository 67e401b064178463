//! Binding the calling thread to CPUs.

use std::ffi::c_ulong;
use std::{io, ptr};

use crate::cpu_list::CPU_ID_LIMIT;

const MPOL_LOCAL: c_ulong = 4;

/// Binds the calling thread to `cpus`, and takes the pages that it touches first from now on from
/// the node it runs on, even under `numactl --interleave`. Other threads are not affected.
///
/// It fails if none of the CPUs is online and allowed.
pub fn pin_current_thread(cpus: &[u32]) -> io::Result<()> {
    let Some(highest) = cpus.iter().copied().max().filter(|&id| id < CPU_ID_LIMIT) else {
        return Err(io::Error::from_raw_os_error(libc::EINVAL));
    };
    set_affinity(cpus, highest)?;
    // Kernels without NUMA and containers refuse this; the policy is then the default, which is local.
    // SAFETY: MPOL_LOCAL takes no node mask, so the kernel reads no memory.
    unsafe { libc::syscall(libc::SYS_set_mempolicy, MPOL_LOCAL, ptr::null::<c_ulong>(), 0 as c_ulong) };
    Ok(())
}

/// `cpu_set_t` ends at 1024 CPUs, so the mask is sized here.
fn set_affinity(cpus: &[u32], highest: u32) -> io::Result<()> {
    let mut mask: Vec<c_ulong> = vec![0; (highest / c_ulong::BITS) as usize + 1];
    for id in cpus {
        mask[(id / c_ulong::BITS) as usize] |= 1 << (id % c_ulong::BITS);
    }
    // SAFETY: the kernel reads at most the given number of bytes, which is the size of the mask.
    match unsafe { libc::sched_setaffinity(0, size_of_val(mask.as_slice()), mask.as_ptr().cast()) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
