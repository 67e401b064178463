//! Descriptors that must live in the program's table, because its threads read them.
//!
//! They get high numbers, out of the way of `select`, and the soft limit grows with them.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const SELECT_LIMIT: u64 = libc::FD_SETSIZE as u64;
/// By how much the soft limit grows at a time.
const STEP: u64 = 1024;

static HELD: AtomicU64 = AtomicU64::new(0);
/// What we have added to the soft limit.
static GRANTED: AtomicU64 = AtomicU64::new(0);

/// Moves `low` to a high number that is closed on exec. Call [`release`] when that is given up.
pub fn keep_high(low: OwnedFd) -> io::Result<RawFd> {
    let copy_from = |lowest: u64| {
        // SAFETY: duplicating an open descriptor touches no memory.
        match unsafe { libc::fcntl(low.as_raw_fd(), libc::F_DUPFD_CLOEXEC, lowest as libc::c_int) } {
            -1 => Err(io::Error::from_raw_os_error(libc::EMFILE)),
            high => Ok(high),
        }
    };
    let near_the_top = || {
        let soft = limit().rlim_cur;
        copy_from(SELECT_LIMIT.min(soft - soft / 16))
    };
    let high = near_the_top()
        .or_else(|error| if raise_limit() { near_the_top() } else { Err(error) })
        // At the hard limit the program keeps the lower half.
        .or_else(|_| copy_from(SELECT_LIMIT.min(limit().rlim_cur / 2)))?;
    hold(1);
    Ok(high)
}

/// Makes room for `count` more descriptors. A few are taken from the program's share.
pub fn hold(count: usize) {
    let held = HELD.fetch_add(count as u64, Relaxed) + count as u64;
    if held > GRANTED.load(Relaxed) + limit().rlim_cur / 16 {
        raise_limit();
    }
}

pub fn release(count: usize) {
    HELD.fetch_sub(count as u64, Relaxed);
}

/// False at the hard limit.
fn raise_limit() -> bool {
    let old = limit();
    let new = libc::rlimit { rlim_cur: old.rlim_cur.saturating_add(STEP).min(old.rlim_max), ..old };
    GRANTED.fetch_add(new.rlim_cur - old.rlim_cur, Relaxed);
    new.rlim_cur > old.rlim_cur && calicore_os::set_limit(libc::RLIMIT_NOFILE, new)
}

fn limit() -> libc::rlimit {
    calicore_os::limit(libc::RLIMIT_NOFILE)
}
