//! What is specific to x86-64. Registers are numbered as DWARF numbers them.

pub const PAGE_BYTES: u64 = calicore_os::PAGE_BYTES as u64;

/// The 16 general registers and the instruction pointer.
pub type Registers = [u64; 17];
pub const SP: usize = 7;
/// Also the column of the return address in unwind tables.
pub const IP: usize = 16;
/// What a frame hands back to its caller: rbx, rbp, r12 to r15 and the return address.
pub const RESTORED: [usize; 7] = [3, 6, 12, 13, 14, 15, IP];

/// perf's bits for ax, bx, cx, dx, si, di, bp, sp, ip and r8 to r15.
pub const PERF_REGISTER_MASK: u64 = 0x00ff_01ff;

/// Reads the registers of a perf sample, given its words in perf's order.
pub fn perf_registers(word: impl Fn(u64) -> u64) -> Registers {
    [0, 3, 2, 1, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15, 16, 8].map(word)
}

/// Reads the registers of the code that a signal interrupted.
pub fn signal_registers(context: &libc::ucontext_t) -> Registers {
    use libc::{REG_R8, REG_R9, REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
    use libc::{REG_RAX, REG_RBP, REG_RBX, REG_RCX, REG_RDI, REG_RDX, REG_RIP, REG_RSI, REG_RSP};
    [
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8, REG_R9, REG_R10,
        REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
    ]
    .map(|index| context.uc_mcontext.gregs[index as usize] as u64)
}

/// The registers that an unwinder needs to start from this very place.
#[inline(always)]
pub fn current_registers() -> Registers {
    let mut registers = [0; 17];
    // SAFETY: this writes only words of `registers`, and its scratch register.
    unsafe {
        std::arch::asm!(
            "mov [rdi + 8 * 3], rbx",
            "mov [rdi + 8 * 6], rbp",
            "mov [rdi + 8 * 7], rsp",
            "mov [rdi + 8 * 12], r12",
            "mov [rdi + 8 * 13], r13",
            "mov [rdi + 8 * 14], r14",
            "mov [rdi + 8 * 15], r15",
            "lea rax, [rip]",
            "mov [rdi + 8 * 16], rax",
            in("rdi") registers.as_mut_ptr(),
            out("rax") _,
            options(nostack, preserves_flags),
        );
    }
    registers
}

/// Starts to bring `place` into the cache.
#[inline]
pub fn prefetch<T>(place: &T) {
    // SAFETY: every x86-64 CPU has the instruction, and it has no effect that a program can see.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(
            std::ptr::from_ref(place).cast(),
        )
    }
}

/// Whether `code` starts with a PLT entry's jump, for which some linkers write no unwind table.
/// The return address is then on top of the stack.
pub fn is_plt_jump(code: &[u8]) -> bool {
    let code = code.strip_prefix(b"\xf3\x0f\x1e\xfa").unwrap_or(code);
    code.strip_prefix(b"\xf2").unwrap_or(code).starts_with(b"\xff\x25")
}

/// Reads a performance counter.
///
/// # Safety
/// The kernel allows it to this process, and the CPU has that counter.
#[inline]
pub unsafe fn rdpmc(counter: u32) -> u64 {
    let (low, high): (u32, u32);
    // SAFETY: the instruction writes only these two registers, and the caller has ruled out a fault.
    unsafe {
        std::arch::asm!("rdpmc", in("ecx") counter, out("eax") low, out("edx") high, options(nostack, preserves_flags));
    }
    u64::from(high) << 32 | u64::from(low)
}
