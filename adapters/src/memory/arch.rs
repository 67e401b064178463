//! What is specific to x86-64: a word for each thread.

use std::arch::{asm, global_asm};
use std::cell::Cell;

/// Addresses have no more, unless a program asks the kernel for higher ones.
pub const ADDRESS_BITS: u32 = 47;

// A TLS descriptor costs a third of the `__tls_get_addr` behind `thread_local!`, and cannot make a `dlopen` of us fail.
global_asm!(
    ".pushsection .tbss.calicore_heap_word, \"awT\", @nobits",
    ".globl calicore_heap_word",
    ".hidden calicore_heap_word",
    ".type calicore_heap_word, @object",
    ".size calicore_heap_word, 8",
    ".p2align 3",
    "calicore_heap_word: .zero 8",
    ".popsection",
);

/// Runs `work` on the pointer that each thread has for an [`Observer`](super::Observer). It starts as null.
#[inline(always)]
pub fn with_thread_word<T>(work: impl FnOnce(&Cell<*const ()>) -> T) -> T {
    let address: *const Cell<*const ()>;
    // SAFETY: this is the ABI's sequence for a TLS descriptor, and gives this thread's copy of the
    // word above. The call keeps the general registers; before glibc 2.40 it may lose vector ones.
    unsafe {
        asm!(
            "leaq calicore_heap_word@tlsdesc(%rip), %rax",
            "call *calicore_heap_word@tlscall(%rax)",
            "addq %fs:0, %rax",
            out("rax") address,
            clobber_abi("C"),
            options(att_syntax),
        );
        work(&*address)
    }
}
