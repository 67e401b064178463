//! What is specific to x86-64.

use std::ffi::c_void;

/// Every signal's frame reaches at least this far below the stack pointer.
pub const LEAST_FRAME_BYTES: usize = 1024;

/// Of the code that a signal has interrupted.
pub fn stack_pointer(context: &libc::ucontext_t) -> usize {
    context.uc_mcontext.gregs[libc::REG_RSP as usize] as usize
}

/// Starts a thread: takes up its spare stack, and jumps to its routine, so that no frame of ours is left.
///
/// # Safety
/// `spare` is what [`super::spare_stack::enter`] asks for.
#[unsafe(naked)]
pub unsafe extern "C" fn start_thread(spare: *mut c_void) -> *mut c_void {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "endbr64",
        "push rax",
        ".cfi_adjust_cfa_offset 8",
        "call {enter}",
        "pop rcx",
        ".cfi_adjust_cfa_offset -8",
        "mov rdi, rdx",
        "jmp rax",
        ".cfi_endproc",
        enter = sym super::spare_stack::enter,
    )
}
