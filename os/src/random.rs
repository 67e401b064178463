//! Bytes for names that nobody can foresee.

use crate::now_ns;

/// Where the kernel has no random bytes yet, those of the clock stand in.
pub fn fill_random(bytes: &mut [u8]) {
    bytes.iter_mut().zip(now_ns().to_ne_bytes().into_iter().cycle()).for_each(|(byte, time)| *byte = time);
    // SAFETY: the pointer and the length are a slice's.
    unsafe { libc::getrandom(bytes.as_mut_ptr().cast(), bytes.len(), libc::GRND_NONBLOCK) };
}

/// Twelve hexadecimal digits.
pub fn random_name() -> String {
    let mut bytes = [0; 8];
    fill_random(&mut bytes);
    format!("{:012x}", u64::from_ne_bytes(bytes) & 0xffff_ffff_ffff)
}
