//! Threads of ours that belong to no sampler, and outlive its restarts.
//!
//! They may inherit a sampler's events, so each has a post here by which its samples are told from the program's.
//! The posts take no lock, which a fork could strand.

use std::ffi::CString;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use calicore_os::{clock_ns, name_thread, now_ns, procfs, thread_cpu_ns, thread_id};

use crate::background::{Background, Role, is_ours};
use crate::bell::Bell;

const AT_WORK: u64 = u64::MAX;

struct Post {
    /// The process in the high half, and the thread in the low one.
    ids: AtomicU64,
    /// When the thread left, or [`AT_WORK`].
    until_ns: AtomicU64,
    /// The CPU time of the post's earlier threads.
    spent_ns: AtomicU64,
}

static POSTS: [Post; 8] =
    [const { Post { ids: AtomicU64::new(0), until_ns: AtomicU64::new(0), spent_ns: AtomicU64::new(0) } }; 8];

fn ids(process: u32, thread: u32) -> u64 {
    u64::from(process) << 32 | u64::from(thread)
}

impl Post {
    fn thread_at_work(&self, process: u32) -> Option<u32> {
        let ids = self.ids.load(SeqCst);
        (ids >> 32 == u64::from(process) && self.until_ns.load(SeqCst) == AT_WORK).then_some(ids as u32)
    }

    /// Gives the calling thread the post that has been free for longest.
    fn take() -> Option<Duty> {
        let process = std::process::id();
        loop {
            let posts = POSTS.iter().map(|post| (post.ids.load(SeqCst), post));
            let free = posts.filter(|(_, post)| post.thread_at_work(process).is_none());
            let (earlier, post) = free.min_by_key(|(_, post)| post.until_ns.load(SeqCst))?;
            post.until_ns.store(AT_WORK, SeqCst);
            if post.ids.compare_exchange(earlier, ids(process, thread_id()), SeqCst, SeqCst).is_ok() {
                return Some(Duty(post));
            }
        }
    }
}

struct Duty(&'static Post);

impl Drop for Duty {
    fn drop(&mut self) {
        // The thread's own end may be sampled too. Its id is not given out again that soon.
        self.0.until_ns.store(now_ns() + 1_000_000_000, SeqCst);
        self.0.spent_ns.fetch_add(clock_ns(libc::CLOCK_THREAD_CPUTIME_ID), SeqCst);
    }
}

/// Starts a thread called `calicore-NAME`, of which Linux keeps 15 bytes. It blocks every signal, shares the program's
/// descriptors, and is never sampled. Counters that were open before it started count it too.
///
/// `work` has to return once [`is_program_over`], or the process never ends.
pub fn spawn_helper(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let (name, posted) = (CString::new(format!("calicore-{name}"))?, Arc::new(Bell::default()));
    let bell = Arc::clone(&posted);
    Background::start(Role::Helper, move || {
        name_thread(&name);
        let _duty = Post::take();
        bell.ring();
        work();
    })?;
    // Until then it would pass for one of the program's.
    posted.await_first_ring();
    Ok(())
}

/// Whether only our threads are left, after `pthread_exit` in `main`. While `main` runs, this is one system call.
pub fn is_program_over() -> bool {
    // A thread that has ended has no working folder.
    std::fs::read_link("/proc/self/cwd").is_err()
        && procfs::threads_after_main().is_some()
        && procfs::threads().into_iter().all(|thread| thread == std::process::id() || is_ours(thread))
}

pub(crate) fn is_helper(thread: u32) -> bool {
    was_helper(std::process::id(), thread, AT_WORK)
}

pub(crate) fn at_work() -> usize {
    let process = std::process::id();
    POSTS.iter().filter_map(|post| post.thread_at_work(process)).count()
}

/// Whether `thread` was a helper at `time_ns`.
pub(crate) fn was_helper(process: u32, thread: u32, time_ns: u64) -> bool {
    POSTS
        .iter()
        .any(|post| post.ids.load(SeqCst) == ids(process, thread) && time_ns <= post.until_ns.load(SeqCst))
}

/// The CPU time of all helpers so far.
pub(crate) fn spent_ns() -> u64 {
    let process = std::process::id();
    let running = |post: &Post| post.thread_at_work(process).map(thread_cpu_ns);
    POSTS.iter().map(|post| post.spent_ns.load(SeqCst) + running(post).unwrap_or(0)).sum()
}
