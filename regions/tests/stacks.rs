//! Region stacks, as a thread sees them.

use calicore_regions::{CName, Kind, MAX_DEPTH, MAX_NAME_BYTES, Scope, ThreadRegions, with_new_thread};

fn on_new_thread(scope: Scope, test: impl FnOnce(&ThreadRegions) + Send + 'static) {
    std::thread::spawn(move || with_new_thread(|| scope, test)).join().unwrap();
}

fn path(thread: &ThreadRegions) -> String {
    let mut names: Vec<_> =
        thread.current().stack().map(|node| String::from_utf8_lossy(node.name())).collect();
    names.reverse();
    names.join("/")
}

fn begin(thread: &ThreadRegions, name: &str) {
    if !thread.begin_quickly(Kind::Region, name.as_bytes()) {
        thread.begin(Kind::Region, name.as_bytes());
    }
}

fn end(thread: &ThreadRegions, name: &str) {
    if !thread.end_quickly(Kind::Region, Some(name.as_bytes())) {
        thread.end(Kind::Region, Some(name.as_bytes()));
    }
}

#[test]
fn a_reused_buffer_names_different_regions() {
    on_new_thread(Scope::Thread, |thread| {
        let mut buffer = *b"step0\0";
        for digit in b"0121" {
            buffer[4] = *digit;
            // SAFETY: the buffer is terminated, and unchanged until the region ends.
            let name = unsafe { CName::new(buffer.as_ptr().cast()) };
            if !thread.begin_quickly(Kind::Region, name) {
                thread.begin(Kind::Region, name);
            }
            assert_eq!(path(thread), format!("step{}", char::from(*digit)));
            assert!(thread.end_quickly(Kind::Region, Some(name)) || buffer.as_ptr().addr() % 4096 > 4090);
            if thread.current().parent().is_some() {
                thread.end(Kind::Region, Some(name));
            }
            assert_eq!(path(thread), "");
        }
    });
}

#[test]
fn kinds_keep_equal_names_apart() {
    on_new_thread(Scope::Thread, |thread| {
        for kind in [Kind::Region, Kind::Loop, Kind::Phase] {
            thread.begin(kind, &b"solve"[..]);
            assert_eq!(thread.current().kind(), kind);
            thread.end(kind, None::<&[u8]>);
        }
        assert_eq!(path(thread), "");
    });
}

#[test]
fn ending_an_outer_region_closes_those_left_open_inside() {
    on_new_thread(Scope::Thread, |thread| {
        ["a", "b", "c"].iter().for_each(|name| begin(thread, name));
        end(thread, "never begun");
        assert_eq!(path(thread), "a/b/c");
        end(thread, "b");
        assert_eq!(path(thread), "a");
    });
}

#[test]
fn in_process_scope_threads_share_a_stack_and_may_end_out_of_order() {
    on_new_thread(Scope::Process, |thread| ["a", "b"].iter().for_each(|name| begin(thread, name)));
    on_new_thread(Scope::Process, |thread| {
        begin(thread, "c");
        assert_eq!(path(thread), "a/b/c");
        end(thread, "b");
        assert_eq!(path(thread), "a/c");
    });
}

#[test]
fn regions_past_a_limit_count_towards_the_enclosing_one() {
    on_new_thread(Scope::Thread, |thread| {
        (0..MAX_DEPTH + 5).for_each(|_| begin(thread, "deep"));
        assert_eq!(thread.current().stack().count(), MAX_DEPTH);
        (0..MAX_DEPTH + 4).for_each(|_| end(thread, "deep"));
        assert_eq!(path(thread), "deep");

        let long = "x".repeat(MAX_NAME_BYTES + 1);
        begin(thread, &long);
        assert_eq!(path(thread), "deep");
        end(thread, &long);
        assert_eq!(path(thread), "deep");
    });
}
