//! What is specific to x86-64.

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
compile_error!("calicore supports x86-64 Linux only");

use std::ffi::c_void;

/// The smallest page.
pub const PAGE_BYTES: usize = 4096;

/// The timestamp counter.
#[inline(always)]
pub fn cycles() -> u64 {
    // SAFETY: every x86-64 CPU has the instruction.
    unsafe { std::arch::x86_64::_rdtsc() }
}

/// Calls `function(argument)` on the stack that ends at `top`.
///
/// # Safety
/// `top` is aligned to 16 bytes, with room below it that nothing else uses, and the call is safe and does not unwind.
#[unsafe(naked)]
pub unsafe extern "C" fn call_on_stack(
    argument: *mut c_void,
    function: unsafe extern "C" fn(*mut c_void),
    top: *mut c_void,
) {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "mov rsp, rdx",
        "call rsi",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
    )
}

/// Defines a pointer-sized word for each thread, under a hidden symbol, and a function that runs `work` on it.
///
/// `thread_local!` in a shared library calls `__tls_get_addr`, which costs a quarter of a transition. A TLS
/// descriptor is nearly as fast as static TLS, and unlike it can never make a `dlopen` of us fail.
#[macro_export]
macro_rules! thread_word {
    ($(#[$attribute:meta])* $visibility:vis fn $name:ident at $symbol:literal) => {
        std::arch::global_asm!(
            concat!(".pushsection .tbss.", $symbol, ", \"awT\", @nobits"),
            concat!(".globl ", $symbol),
            concat!(".hidden ", $symbol),
            concat!(".type ", $symbol, ", @object"),
            concat!(".size ", $symbol, ", 8"),
            ".p2align 3",
            concat!($symbol, ": .zero 8"),
            ".popsection",
        );

        $(#[$attribute])*
        #[inline(always)]
        $visibility fn $name<T>(work: impl FnOnce(&std::cell::Cell<*const ()>) -> T) -> T {
            let address: *const std::cell::Cell<*const ()>;
            // SAFETY: this is the ABI's sequence for a TLS descriptor, and gives this thread's copy of the
            // word above. The call keeps the general registers; before glibc 2.40 it may lose vector ones.
            unsafe {
                std::arch::asm!(
                    concat!("leaq ", $symbol, "@tlsdesc(%rip), %rax"),
                    concat!("call *", $symbol, "@tlscall(%rax)"),
                    "addq %fs:0, %rax",
                    out("rax") address,
                    out("xmm0") _, out("xmm1") _, out("xmm2") _, out("xmm3") _, out("xmm4") _, out("xmm5") _,
                    out("xmm6") _, out("xmm7") _, out("xmm8") _, out("xmm9") _, out("xmm10") _, out("xmm11") _,
                    out("xmm12") _, out("xmm13") _, out("xmm14") _, out("xmm15") _,
                    out("zmm16") _, out("zmm17") _, out("zmm18") _, out("zmm19") _, out("zmm20") _, out("zmm21") _,
                    out("zmm22") _, out("zmm23") _, out("zmm24") _, out("zmm25") _, out("zmm26") _, out("zmm27") _,
                    out("zmm28") _, out("zmm29") _, out("zmm30") _, out("zmm31") _,
                    out("k1") _, out("k2") _, out("k3") _, out("k4") _, out("k5") _, out("k6") _, out("k7") _,
                    options(att_syntax),
                );
                work(&*address)
            }
        }
    };
}
