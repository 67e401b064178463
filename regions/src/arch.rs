//! What is specific to x86-64: the cycle counter's rate, and loads that may pass the end of a string.

use std::arch::asm;

/// The kernel's name for the clock that [`calicore_os::cycles`] reads.
pub const CYCLE_CLOCK: &str = "tsc";

/// Whether the cycle counter keeps one rate, at every clock speed and in every sleep state.
pub fn cycles_are_steady() -> bool {
    // SAFETY: every x86-64 CPU has the instruction.
    #[allow(unused_unsafe, reason = "the function is safe only in newer Rust")]
    let leaf = |number| unsafe { std::arch::x86_64::__cpuid(number) };
    leaf(0x8000_0000).eax >= 0x8000_0007 && leaf(0x8000_0007).edx & 1 << 8 != 0
}

/// Whether the first `bytes` at both addresses are equal, without a call.
///
/// # Safety
/// Both ranges are in readable pages; they need not be inside one allocation.
#[inline(always)]
pub unsafe fn same_bytes(left: *const u8, right: *const u8, bytes: usize) -> bool {
    macro_rules! same {
        ($load:literal, $offset:expr) => {{
            let (first, second): (u64, u64);
            // SAFETY: every use below stays inside the ranges, which the caller says are readable.
            unsafe {
                asm!($load, lateout(reg) first, in(reg) left, in(reg) $offset, options(pure, readonly, nostack));
                asm!($load, lateout(reg) second, in(reg) right, in(reg) $offset, options(pure, readonly, nostack));
            }
            first == second
        }};
        (16 at $offset:expr) => {{
            let equal_bytes: u32;
            // SAFETY: as above.
            unsafe {
                asm!(
                    "movdqu {first}, [{left} + {offset}]",
                    "movdqu {second}, [{right} + {offset}]",
                    "pcmpeqb {first}, {second}",
                    "pmovmskb {equal_bytes:e}, {first}",
                    left = in(reg) left, right = in(reg) right, offset = in(reg) $offset,
                    first = out(xmm_reg) _, second = out(xmm_reg) _, equal_bytes = lateout(reg) equal_bytes,
                    options(pure, readonly, nostack),
                );
            }
            equal_bytes == 0xffff
        }};
        (64 at $offset:expr) => {{
            let equal_bytes: u32;
            // SAFETY: as above.
            unsafe {
                asm!(
                    "movdqu {all}, [{left} + {offset}]",
                    "movdqu {second}, [{right} + {offset}]",
                    "pcmpeqb {all}, {second}",
                    ".irp more, 16, 32, 48",
                    "movdqu {first}, [{left} + {offset} + \\more]",
                    "movdqu {second}, [{right} + {offset} + \\more]",
                    "pcmpeqb {first}, {second}",
                    "pand {all}, {first}",
                    ".endr",
                    "pmovmskb {equal_bytes:e}, {all}",
                    left = in(reg) left, right = in(reg) right, offset = in(reg) $offset,
                    all = out(xmm_reg) _, first = out(xmm_reg) _, second = out(xmm_reg) _,
                    equal_bytes = lateout(reg) equal_bytes,
                    options(pure, readonly, nostack),
                );
            }
            equal_bytes == 0xffff
        }};
        (8 at $offset:expr) => { same!("mov {0}, [{1} + {2}]", $offset) };
        (4 at $offset:expr) => { same!("mov {0:e}, [{1} + {2}]", $offset) };
        (1 at $offset:expr) => { same!("movzx {0:e}, byte ptr [{1} + {2}]", $offset) };
    }
    match bytes {
        33.. => {
            let mut offset = 0;
            while offset + 64 <= bytes {
                if !same!(64 at offset) {
                    return false;
                }
                offset += 64;
            }
            while offset + 16 < bytes {
                if !same!(16 at offset) {
                    return false;
                }
                offset += 16;
            }
            same!(16 at bytes - 16)
        }
        16.. => same!(16 at 0_usize) && same!(16 at bytes - 16),
        8.. => same!(8 at 0_usize) && same!(8 at bytes - 8),
        4.. => same!(4 at 0_usize) && same!(4 at bytes - 4),
        1.. => same!(1 at 0_usize) && same!(1 at bytes / 2) && same!(1 at bytes - 1),
        0 => true,
    }
}

#[test]
fn a_difference_is_found_at_every_place_of_every_length() {
    let left = [7_u8; 201];
    for (bytes, place) in (0..=200).flat_map(|bytes| (0..=200).map(move |place| (bytes, place))) {
        let mut right = left;
        right[place] = 8;
        // SAFETY: both arrays have more than `bytes`.
        assert_eq!(unsafe { same_bytes(left.as_ptr(), right.as_ptr(), bytes) }, place >= bytes);
    }
}
