//! Regions from Rust. Try `CALI_CONFIG=callpath-sample-report cargo run --example guards`.

use std::hint::black_box;

use calicore_runtime::region;

fn main() {
    let _solve = region("solve");
    for _ in 0..3 {
        let _assemble = region("assemble");
        spin(0.1);
    }
    spin(0.1);
}

/// Uses this much CPU time.
#[inline(never)]
fn spin(seconds: f64) {
    let end = cpu_seconds() + seconds;
    while cpu_seconds() < end {
        (0..100_000).for_each(|step| _ = black_box(step));
    }
}

fn cpu_seconds() -> f64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is a valid place for the result.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut now) };
    now.tv_sec as f64 + now.tv_nsec as f64 * 1e-9
}
