//! Numbers of variable length: seven bits in each byte, the lowest first, and the top bit set in all but the last.

/// The longest number.
pub const MOST_BYTES: usize = 10;

/// Gives `put` the bytes of `number`.
#[inline(always)]
pub fn write(mut number: u64, mut put: impl FnMut(u8)) {
    while number >= 0x80 {
        put(number as u8 | 0x80);
        number >>= 7;
    }
    put(number as u8);
}

/// Takes one number's bytes from `next`, and no more. One that is too long ends after [`MOST_BYTES`], as `None`.
#[inline(always)]
pub fn read<E>(mut next: impl FnMut() -> Result<u8, E>) -> Result<Option<u64>, E> {
    let mut number = 0;
    for shift in (0..u64::BITS).step_by(7) {
        let byte = next()?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(Some(number));
        }
    }
    Ok(None)
}

#[test]
fn numbers_come_back_and_bad_ones_do_not() {
    let decode = |bytes: &[u8]| {
        let mut bytes = bytes.iter().copied();
        read(|| bytes.next().ok_or("cut short"))
    };
    for (number, length) in [(0, 1), (127, 1), (128, 2), (16_383, 2), (16_384, 3), (u64::MAX, MOST_BYTES)] {
        let mut bytes = Vec::new();
        write(number, |byte| bytes.push(byte));
        assert_eq!((decode(&bytes), bytes.len()), (Ok(Some(number)), length));
    }
    assert_eq!(decode(&[0xe5, 0x8e, 0x26]), Ok(Some(624_485)));
    assert_eq!([decode(&[0x80]), decode(&[0x80; 11])], [Err("cut short"), Ok(None)]);
}
