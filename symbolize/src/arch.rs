//! Machine code that stands in for a symbol. All that depends on the architecture is here.
//!
//! These are x86-64's patterns. Elsewhere nothing matches, and such code is shown as an address.

const ENDBR64: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];
const BND_PREFIX: &[u8] = &[0xf2];

/// The slot of the global offset table through which the PLT entry around `address` jumps.
/// `plt` is the whole section, which starts at `start`.
pub(crate) fn plt_slot(plt: &[u8], start: u64, address: u64) -> Option<u64> {
    let offset = address.checked_sub(start)? as usize;
    // Entries have 16 bytes, apart from those that are one jump and a two-byte no-op.
    let is_short = matches!(plt.get(offset & !7..)?, [0xff, 0x25, _, _, _, _, 0x66, 0x90, ..]);
    let entry = plt.get(if is_short { offset & !7 } else { offset & !15 }..)?;
    let code = match skip(skip(entry, ENDBR64), BND_PREFIX) {
        // mold first loads the entry's number into r11d.
        [0x41, 0xbb, _, _, _, _, rest @ ..] => rest,
        code => code,
    };
    target(code, &[0xff, 0x25], start.wrapping_add((plt.len() - code.len()) as u64))
}

/// Where a function at `start` goes, if all its code is one jump.
pub(crate) fn sole_jump(function: &[u8], start: u64) -> Option<u64> {
    let code = Some(skip(function, ENDBR64)).filter(|code| code.len() == 5)?;
    target(code, &[0xe9], start.wrapping_add((function.len() - code.len()) as u64))
}

fn skip<'a>(code: &'a [u8], prefix: &[u8]) -> &'a [u8] {
    code.strip_prefix(prefix).unwrap_or(code)
}

/// The address that an instruction of `opcode` and a 32-bit displacement refers to.
fn target(code: &[u8], opcode: &[u8], address: u64) -> Option<u64> {
    let displacement = i32::from_le_bytes(*code.strip_prefix(opcode)?.first_chunk()?);
    let next = address.wrapping_add(opcode.len() as u64 + 4);
    cfg!(target_arch = "x86_64").then(|| next.wrapping_add_signed(displacement.into()))
}
