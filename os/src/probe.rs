//! Has the kernel touch an address, which gives `EFAULT` where we would get `SIGSEGV` or `SIGBUS`.
//!
//! Safe in a signal handler. It changes `errno`.

use crate::errno;

/// Whether the 8 bytes at `address` can be read.
///
/// The kernel reads the new mask before it looks at the invalid `how`, so the error tells, and nothing changes.
#[inline]
pub fn is_readable(address: usize) -> bool {
    // SAFETY: the call only reads.
    let result = unsafe { libc::syscall(libc::SYS_rt_sigprocmask, -1, address, 0_usize, size_of::<u64>()) };
    result != 0 && errno() == libc::EINVAL
}

/// Whether the aligned word at `address` can be written. The kernel adds 0 to it.
pub fn is_writable(address: usize) -> bool {
    let (unused, add_zero) = (0_u32, libc::FUTEX_OP(libc::FUTEX_OP_ADD, 0, libc::FUTEX_OP_CMP_EQ, 0));
    let operation = libc::FUTEX_WAKE_OP | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: the addition is atomic and changes nothing, nobody waits on either word, and a fault is an error.
    unsafe {
        libc::syscall(libc::SYS_futex, &raw const unused, operation, 0, 0_usize, address, add_zero) >= 0
    }
}

#[test]
fn a_guard_page_a_constant_and_data_are_told_apart() {
    static CONSTANT: u64 = 1;
    let guard = crate::map_stack(2 * crate::PAGE_BYTES, true).unwrap().addr();
    let found = [0, guard, (&raw const CONSTANT).addr(), guard + crate::PAGE_BYTES]
        .map(|address| (is_readable(address), is_writable(address)));
    assert_eq!(found, [(false, false), (false, false), (true, false), (true, true)]);
}
