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

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;

    #[test]
    fn entries_of_other_linkers_give_their_slot() {
        let jump = [0xff, 0x25, 0x00, 0x20, 0x00, 0x00];
        let before_binutils_2_40 = [ENDBR64, BND_PREFIX, &jump, &[0x0f, 0x1f, 0x44, 0, 0]].concat();
        let mold = [ENDBR64, &[0x41, 0xbb, 7, 0, 0, 0], &jump].concat();
        assert_eq!(plt_slot(&before_binutils_2_40, 0x1000, 0x1009), Some(0x300b));
        assert_eq!(plt_slot(&mold, 0x1000, 0x100f), Some(0x3010));
        // The table's first entry pushes before it jumps, and calls no function of its own.
        assert_eq!(plt_slot(&[&[0xff, 0x35, 0, 0, 0, 0][..], &jump].concat(), 0x1000, 0x1006), None);
    }

    #[test]
    fn only_a_function_that_is_one_jump_forwards() {
        let back = [0xe9, 0xfb, 0xfe, 0xff, 0xff];
        assert_eq!(sole_jump(&back, 0x900), Some(0x800));
        assert_eq!(sole_jump(&[ENDBR64, &back].concat(), 0x900), Some(0x804));
        assert_eq!(sole_jump(&[&back[..], &[0xc3]].concat(), 0x900), None);
    }
}
