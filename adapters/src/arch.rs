//! What is specific to x86-64.

/// The address of a C function, or null if the process had none when this library was loaded.
///
/// The reference is weak. It needs no definition, and it makes the linker export one that is in the executable.
macro_rules! weak_address {
    ($name:literal) => {{
        let address: *mut std::ffi::c_void;
        // SAFETY: this only reads the symbol's entry in the global offset table.
        unsafe {
            std::arch::asm!(
                concat!(".weak ", $name),
                concat!("mov {}, qword ptr [rip + ", $name, "@GOTPCREL]"),
                out(reg) address,
                options(nostack, preserves_flags, readonly),
            );
        }
        address
    }};
}

pub(crate) use weak_address;

/// Addresses have no more, unless a program asks the kernel for higher ones.
pub const ADDRESS_BITS: u32 = 47;
/// The relocation of a slot that may be bound at its first call.
pub const JUMP_SLOT: u32 = 7;
/// The relocation of a slot that is bound at once.
pub const GLOB_DAT: u32 = 6;
/// The relocation of a pointer in initialized data.
pub const POINTER: u32 = 1;
/// How many integer arguments are passed in registers.
pub const REGISTER_WORDS: usize = 6;
/// The distance between two of [`numbered_stubs`].
pub const STUB_BYTES: usize = 11;

/// What [`dispatcher`] shows of a call whose arguments are integers and pointers.
#[repr(C)]
pub struct Frame {
    pub registers: [usize; REGISTER_WORDS],
    frame_pointer: usize,
    pub return_address: usize,
    /// The further arguments follow.
    pub stack: [usize; 0],
}

/// The body of a naked function that is `$count` stubs. Each puts its number in r11 and jumps to `$enter`.
macro_rules! numbered_stubs {
    ($count:expr, $enter:path) => {
        std::arch::naked_asm!(
            ".cfi_startproc",
            ".set .Lcalicore_stub, 0",
            ".rept {count}",
            "mov r11d, offset .Lcalicore_stub",
            // Spelled out, since the assembler would shorten a near jump.
            ".byte 0xe9",
            ".long {enter} - . - 4",
            ".set .Lcalicore_stub, .Lcalicore_stub + 1",
            ".endr",
            ".cfi_endproc",
            count = const $count,
            enter = sym $enter,
        )
    };
}

/// The body of the naked function that stubs jump to. While the byte `$busy` is 0, it jumps on to the stub's entry in
/// `$targets`. Otherwise, or if that is null, it calls `$handler` with a [`Frame`] and the stub's number.
macro_rules! dispatcher {
    ($busy:path, $targets:path, $handler:path) => {
        std::arch::naked_asm!(
            ".cfi_startproc",
            "cmp byte ptr [rip + {busy}], 0",
            "jne 2f",
            "lea r10, [rip + {targets}]",
            "mov r10, [r10 + 8 * r11]",
            "test r10, r10",
            "jz 2f",
            "jmp r10",
            "2: push rbp",
            ".cfi_def_cfa_offset 16",
            ".cfi_offset rbp, -16",
            "mov rbp, rsp",
            ".cfi_def_cfa_register rbp",
            "push r9",
            "push r8",
            "push rcx",
            "push rdx",
            "push rsi",
            "push rdi",
            "mov rdi, rsp",
            "mov rsi, r11",
            "call {handler}",
            "leave",
            ".cfi_def_cfa rsp, 8",
            "ret",
            ".cfi_endproc",
            busy = sym $busy,
            targets = sym $targets,
            handler = sym $handler,
        )
    };
}

/// The body of a naked function of up to three integer arguments. It calls `$choose` with them and jumps to the
/// address that it returns, so the function there sees the caller's own return address.
macro_rules! detour {
    ($choose:path) => {
        std::arch::naked_asm!(
            ".cfi_startproc",
            ".irp register, rdi, rsi, rdx",
            "push \\register",
            ".cfi_adjust_cfa_offset 8",
            ".endr",
            "call {choose}",
            ".irp register, rdx, rsi, rdi",
            "pop \\register",
            ".cfi_adjust_cfa_offset -8",
            ".endr",
            "jmp rax",
            ".cfi_endproc",
            choose = sym $choose,
        )
    };
}

/// The body of a naked function with `$fixed` integer arguments and `...`. It calls `$target` with the fixed ones and a
/// `va_list`, which goes in the register `$list`.
macro_rules! variadic {
    ($fixed:literal, $list:literal, $target:path) => {
        std::arch::naked_asm!(
            ".cfi_startproc",
            // The list, a gap, six integer registers and eight vector registers.
            "sub rsp, 216",
            ".cfi_adjust_cfa_offset 216",
            "mov [rsp + 40], rsi",
            "mov [rsp + 48], rdx",
            "mov [rsp + 56], rcx",
            "mov [rsp + 64], r8",
            "mov [rsp + 72], r9",
            ".irp number, 0, 1, 2, 3, 4, 5, 6, 7",
            "movups [rsp + 80 + 16 * \\number], xmm\\number",
            ".endr",
            concat!("mov dword ptr [rsp], 8 * ", $fixed),
            "mov dword ptr [rsp + 4], 48",
            "lea rax, [rsp + 224]",
            "mov [rsp + 8], rax",
            "lea rax, [rsp + 32]",
            "mov [rsp + 16], rax",
            concat!("mov ", $list, ", rsp"),
            "call {target}",
            "add rsp, 216",
            ".cfi_adjust_cfa_offset -216",
            "ret",
            ".cfi_endproc",
            target = sym $target,
        )
    };
}

/// The same for two or three fixed arguments.
macro_rules! with_va_list {
    (2, $target:path) => {
        $crate::arch::variadic!(2, "rdx", $target)
    };
    (3, $target:path) => {
        $crate::arch::variadic!(3, "rcx", $target)
    };
}

pub(crate) use {detour, dispatcher, numbered_stubs, variadic, with_va_list};

/// Defines a numbered stub for each of `$names`, as `NAME@VERSION`. That is not a default version, so the static
/// linker and `dlsym` pass over it. The loader binds to it, if `$version` is the library's first.
#[doc(hidden)]
#[macro_export]
macro_rules! export_stubs {
    ($version:literal, $enter:path, $names:literal) => {
        std::arch::global_asm!(
            ".pushsection .text.calicore_exports, \"ax\", @progbits",
            ".cfi_startproc",
            ".set .Lcalicore_export, 0",
            concat!(".irp name,", $names),
            ".globl calicore_stub_\\name",
            ".type calicore_stub_\\name, @function",
            "calicore_stub_\\name:",
            "mov r11d, offset .Lcalicore_export",
            "jmp {enter}",
            ".size calicore_stub_\\name, . - calicore_stub_\\name",
            concat!(".symver calicore_stub_\\name, \\name\\()@", $version, ", remove"),
            ".set .Lcalicore_export, .Lcalicore_export + 1",
            ".endr",
            ".cfi_endproc",
            ".popsection",
            enter = sym $enter,
        );
    };
}
