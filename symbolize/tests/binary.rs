//! Opening a binary, what an unwinder gets from it, and what happens when its file changes.

mod common;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::SystemTime;

use calicore_symbolize::{Binary, build_id_in_header, symbolize};
use common::{Fixture, assert_problem, bare, skip};
use object::{Object, ObjectSection, ObjectSymbol};

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: every request goes unchanged to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from `System`, with this layout.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn what_a_signal_handler_needs_does_not_allocate() {
    fn shared(binary: impl Send + Sync) -> impl Sized {
        binary
    }
    let Some(app) = Fixture::c("-no-pie -Wl,--build-id=0xc0ffee42") else { return };
    let (binary, before) = (app.binary(), ALLOCATIONS.get());
    assert_eq!(binary.address_of(0x1000), Some(0x40_1000));
    assert_eq!(binary.address_of(u64::MAX), None);
    assert!(binary.unwind_sections().eh_frame.is_some());
    assert_eq!(binary.build_id(), Some(&[0xc0, 0xff, 0xee, 0x42][..]));
    assert_eq!(build_id_in_header(&binary.bytes()[..4096]), binary.build_id());
    assert_eq!(build_id_in_header(&binary.bytes()[..100]), None);
    assert_eq!(ALLOCATIONS.get(), before);

    let mut open =
        fs::read_dir("/proc/self/fd").unwrap().filter_map(|fd| fs::read_link(fd.ok()?.path()).ok());
    assert!(!open.any(|file| file == app.path("app")));
    shared(binary);
}

#[test]
fn unwind_tables_and_exports_survive_the_section_headers() {
    for hash in ["gnu", "sysv"] {
        let Some(app) = Fixture::c(&format!("-rdynamic -Wl,--hash-style={hash}")) else { return };
        let whole = app.binary();
        let parsed = object::File::parse(whole.bytes()).unwrap();
        let mut bytes = whole.bytes().to_vec();
        // e_shoff, then e_shnum and e_shstrndx, as sstrip leaves them.
        bytes[0x28..0x30].fill(0);
        bytes[0x3c..0x40].fill(0);
        let headless = Binary::from_bytes("app", bytes).unwrap();
        for tables in [whole.unwind_sections(), headless.unwind_sections()] {
            for (name, found) in [(".eh_frame_hdr", tables.eh_frame_hdr), (".eh_frame", tables.eh_frame)] {
                let (expected, found) = (parsed.section_by_name(name).unwrap(), found.unwrap());
                assert_eq!(found.address, expected.address());
                assert!(found.bytes.starts_with(expected.data().unwrap()));
            }
        }
        let symbols = symbolize(&headless, &[app.offset("inlined"), app.offset("hidden-1")]);
        assert_eq!(symbols.problem, None);
        assert_eq!(symbols.locations[0].frames, [bare("outer")]);
        let start = whole.address_of(app.offset("hidden-start")).unwrap();
        assert_eq!(symbols.locations[1].frames, [bare(&format!("app+{start:#x}"))]);
    }
}

#[test]
fn answers_come_in_the_order_of_the_offsets() {
    let Some(app) = Fixture::c("") else { return };
    let (hidden, outer) = (app.offset("hidden-1"), app.offset("inlined"));
    let symbols = symbolize(&app.binary(), &[hidden, u64::MAX, outer, hidden]);
    let names: Vec<_> = symbols.locations.iter().map(|location| &location.frames[0].function).collect();
    assert_eq!(names, ["hidden", "app+0xffffffffffffffff", "outer", "hidden"]);
}

#[test]
fn the_vdso_has_names() {
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let Some(line) = maps.lines().find(|line| line.ends_with("[vdso]")) else {
        return skip("there is no vDSO");
    };
    let bounds: Vec<_> =
        line.split(['-', ' ']).take(2).map(|hex| usize::from_str_radix(hex, 16).unwrap()).collect();
    // SAFETY: the kernel maps the vDSO, readable, for the life of the process.
    let bytes = unsafe { std::slice::from_raw_parts(bounds[0] as *const u8, bounds[1] - bounds[0]) };
    let parsed = object::File::parse(bytes).unwrap();
    let entry = parsed.dynamic_symbols().find(|symbol| symbol.name() == Ok("clock_gettime")).unwrap();
    let vdso = Binary::from_bytes("[vdso]", bytes.to_vec()).unwrap();
    let symbols = symbolize(&vdso, &[entry.address() + 1, 16]);
    assert_eq!(symbols.problem, None);
    assert_eq!(symbols.locations[0].frames, [bare("__vdso_clock_gettime")]);
    assert_eq!(symbols.locations[1].frames, [bare("[vdso]+0x10")]);
    assert!(vdso.unwind_sections().eh_frame_hdr.is_some());
}

#[test]
fn a_file_that_is_replaced_or_deleted_keeps_its_names() {
    let Some(app) = Fixture::c("-g") else { return };
    let binary = app.binary();
    fs::rename(app.path("probe.o"), app.path("app")).unwrap();
    assert!(binary.is_intact());
    fs::remove_file(app.path("app")).unwrap();
    assert_eq!(symbolize(&binary, &[app.offset("inlined")]).locations[0].frames, app.inlined_in_c());
}

#[test]
fn a_file_that_is_written_in_place_is_not_read_again() {
    let truncate: fn(&File) = |file| file.set_len(100).unwrap();
    let patch_header: fn(&File) = |file| file.write_all_at(b"new", 0x300).unwrap();
    let patch_code: fn(&File) = |file| file.write_all_at(b"new", 0x1100).unwrap();
    for (change, name) in
        [(truncate, "copy"), (patch_code, "copy"), (truncate, "renamed"), (patch_header, "renamed")]
    {
        let Some(app) = Fixture::c("-g") else { return };
        fs::write(app.path("copy"), app.binary().bytes()).unwrap();
        let file = File::options().write(true).open(app.path("copy")).unwrap();
        // The write must fall in a later tick of the file system's clock.
        file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
        let binary = Binary::open(&app.path("copy")).unwrap();
        fs::rename(app.path("copy"), app.path(name)).unwrap();
        assert!(binary.is_intact());
        change(&file);
        assert!(!binary.is_intact());
        let symbols = symbolize(&binary, &[0x1010]);
        assert_eq!(
            symbols.locations[0].frames,
            [bare(&format!("copy+{:#x}", binary.address_of(0x1010).unwrap()))]
        );
        assert_problem(symbols.problem, "copy was overwritten during the run");
    }
}

#[test]
fn what_is_not_a_program_is_refused_with_its_cause() {
    let Some(app) = Fixture::c("") else { return };
    let Some(_) = app.run("mkfifo pipe") else { return };
    for (name, len) in [("empty", 0), ("stub", 20), ("header", 100)] {
        fs::write(app.path(name), &app.binary().bytes()[..len]).unwrap();
    }
    for (name, cause) in [
        ("absent", "No such file"),
        ("pipe", "not a regular file"),
        (".", "not a regular file"),
        ("empty", "it is empty"),
        ("plain.c", "not an ELF file"),
        ("stub", "cut short"),
        ("header", "program headers are damaged or cut off"),
        ("probe.o", "not a program or library"),
    ] {
        let error = Binary::open_as(&app.path(name), Path::new("/opt/solver")).unwrap_err().to_string();
        assert!(error.contains("/opt/solver"), "{error}");
        assert_problem(Some(error), cause);
    }
}
