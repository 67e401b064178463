//! Damaged binaries: one message, what still works, and no panic or huge allocation.

mod common;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ops::Range;
use std::{env, fs};

use calicore_symbolize::{Binary, Symbols, symbolize};
use common::{Fixture, assert_problem, bare};
use object::{Object, ObjectSection};

thread_local!(static REQUESTED_BYTES: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: every request goes unchanged to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        REQUESTED_BYTES.set(REQUESTED_BYTES.get().saturating_add(layout.size()));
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

fn sections(bytes: &[u8]) -> Vec<(String, Range<usize>)> {
    let file = object::File::parse(bytes).unwrap();
    let found = file.sections().filter_map(|section| Some((section.name().ok()?, section.file_range()?)));
    let found = found.filter(|(_, (_, len))| *len > 0);
    found.map(|(name, (start, len))| (name.into(), start as usize..(start + len) as usize)).collect()
}

fn section<'a>(bytes: &'a mut [u8], name: &str) -> &'a mut [u8] {
    let (_, range) = sections(bytes).into_iter().find(|(own, _)| own == name).unwrap();
    &mut bytes[range]
}

fn after(app: &Fixture, damage: impl FnOnce(&mut Vec<u8>)) -> Symbols {
    let mut bytes = app.binary().bytes().to_vec();
    damage(&mut bytes);
    symbolize(&Binary::from_bytes("app", bytes).unwrap(), &[app.offset("inlined")])
}

#[test]
fn damaged_dwarf_leaves_the_symbols() {
    let Some(app) = Fixture::c("-g") else { return };
    for name in [".debug_info", ".debug_abbrev", ".debug_line"] {
        let symbols = after(&app, |bytes| section(bytes, name).fill(0xff));
        assert_eq!(symbols.locations[0].frames, [bare("outer")], "{name}");
        assert_problem(symbols.problem, "app is damaged");
    }
}

#[test]
fn damage_elsewhere_leaves_the_dwarf() {
    let Some(app) = Fixture::c("-g") else { return };
    for name in [".strtab", ".debug_aranges"] {
        let symbols = after(&app, |bytes| section(bytes, name).fill(0xff));
        assert_eq!(symbols.locations[0].frames, app.inlined_in_c(), "{name}");
        assert_problem(symbols.problem, "app is damaged");
    }
}

#[test]
fn a_damaged_unit_does_not_cost_the_others() {
    let Some(app) = Fixture::c("-g -xc -include stdio.h /dev/null") else { return };
    let symbols = after(&app, |bytes| {
        let info = section(bytes, ".debug_info");
        let first_len = u32::from_le_bytes(*info.first_chunk().unwrap()) as usize + 4;
        info[first_len..].fill(0xff);
    });
    assert_eq!(symbols.locations[0].frames, app.inlined_in_c());
    assert_problem(symbols.problem, "app is damaged (.debug_info");
}

#[test]
fn a_truncated_file_keeps_its_exported_names() {
    let Some(app) = Fixture::c("-g -rdynamic") else { return };
    let symbols = after(&app, |bytes| bytes.truncate(bytes.len() - 3000));
    assert_eq!(symbols.locations[0].frames, [bare("outer")]);
    assert_problem(symbols.problem, "its section headers are cut off");
}

#[test]
fn an_absurd_uncompressed_size_is_not_allocated() {
    let Some(app) = Fixture::c("-g -gz") else { return };
    let symbols = after(&app, |bytes| section(bytes, ".debug_info")[12] = 1);
    assert_eq!(symbols.locations[0].frames, [bare("outer")]);
    assert_problem(symbols.problem, ".debug_info claims an impossible size");
}

#[test]
fn endless_nesting_does_not_overflow_the_stack() {
    let Some(app) = Fixture::c("") else { return };
    // A unit, a function that covers all addresses, and 200,000 inlined calls inside each other.
    let covering = |code, tag| [code, tag, 1, 0x11, 0x01, 0x12, 0x01, 0, 0];
    let abbreviations = [&covering(1, 0x11)[..], &covering(2, 0x2e), &[3, 0x1d, 1, 0, 0, 0]].concat();
    let range = [1u64.to_le_bytes(), (1u64 << 40).to_le_bytes()].concat();
    let unit = [&[4, 0, 0, 0, 0, 0, 8, 1][..], &range, &[2], &range, &vec![3; 200_000]].concat();
    fs::write(app.path("abbrev"), abbreviations).unwrap();
    fs::write(app.path("info"), [&(unit.len() as u32).to_le_bytes()[..], &unit].concat()).unwrap();
    let Some(_) = app.run("objcopy --strip-debug app") else { return };
    app.run("objcopy --add-section .debug_abbrev=abbrev --add-section .debug_info=info app");
    let (frames, problem) = app.lookup("inlined");
    assert_eq!(frames, [bare("outer")]);
    assert_problem(problem, "nest more than 512 deep");
}

/// Damages the headers or one section, or cuts the file short.
fn mutate(sound: &[u8], parts: &[Range<usize>], seed: u64) -> Vec<u8> {
    let (mut random, mut bytes) = (fastrand::Rng::with_seed(seed), sound.to_vec());
    let part = &mut bytes[random.choice(parts).unwrap().clone()];
    for _ in 0..random.usize(1..6) {
        let start = random.usize(..part.len());
        let end = part.len().min(start + [1, 1, 1, 4, 8, 64][random.usize(..6)]);
        match random.u8(..4) {
            0 => part[start] ^= 1 << random.u8(..8),
            1 => part[start..end].fill([0, 0x7f, 0x80, 0xff][random.usize(..4)]),
            _ => random.fill(&mut part[start..end]),
        }
    }
    if random.u8(..20) == 0 {
        bytes.truncate(random.usize(..sound.len()));
    }
    bytes
}

/// `MUTATIONS=100000` searches further.
fn fuzz(app: &Fixture, victim: &str) {
    let rounds = env::var("MUTATIONS").map_or(300, |count| count.parse().unwrap());
    let (sound, offsets) = (fs::read(app.path(victim)).unwrap(), app.offsets());
    let table = u64::from_le_bytes(sound[0x28..0x30].try_into().unwrap()) as usize;
    let mut parts = vec![0..64, 64..800, table..sound.len(), table..sound.len()];
    for (name, range) in sections(&sound) {
        let weight = if name.contains("debug") { 4 } else { 1 };
        parts.extend(vec![range; weight]);
    }
    let mut problems = 0;
    for seed in 0..rounds {
        let bytes = mutate(&sound, &parts, seed);
        REQUESTED_BYTES.set(0);
        let opened = if victim == "app" {
            Binary::from_bytes("app", bytes)
        } else {
            fs::write(app.path(victim), bytes).unwrap();
            Binary::open(&app.path("app"))
        };
        let Ok(binary) = opened else { continue };
        let symbols = symbolize(&binary, &offsets);
        assert!(REQUESTED_BYTES.get() < 256 << 20, "seed {seed}: {} bytes", REQUESTED_BYTES.get());
        assert_eq!(symbols.locations.len(), offsets.len());
        assert!(
            symbols.locations.iter().all(|location| !location.frames[0].function.is_empty()),
            "seed {seed}"
        );
        if let Some(problem) = symbols.problem {
            assert!(!problem.contains("panicked") && problem.lines().count() == 2, "seed {seed}: {problem}");
            problems += 1;
        }
    }
    assert!(problems > rounds / 20, "the mutations do not reach the readers: {problems} problems");
}

#[test]
fn mutations_of_a_c_program() {
    for flags in ["-g", "-gdwarf-4 -flto -no-pie", "-s -rdynamic"] {
        let Some(app) = Fixture::c(flags) else { return };
        fuzz(&app, "app");
    }
}

#[test]
fn mutations_of_a_cpp_program() {
    let Some(app) = Fixture::gnu("g++", "classes.cc", "-g -fopenmp") else { return };
    fuzz(&app, "app");
}

#[test]
fn mutations_of_compressed_sections() {
    for format in ["zlib", "zstd"] {
        let Some(app) = Fixture::c("-g") else { return };
        let Some(()) = app.offers("objcopy", format) else { return };
        app.run(&format!("objcopy --compress-debug-sections={format} app"));
        fuzz(&app, "app");
    }
}

#[test]
fn mutations_of_mini_debug_info() {
    let Some(app) = Fixture::c("") else { return };
    let Some(_) = app.run("objcopy --only-keep-debug app mini").and_then(|_| app.run("xz -0 mini")) else {
        return;
    };
    app.run("objcopy --strip-all --add-section .gnu_debugdata=mini.xz app");
    fuzz(&app, "app");
}

#[test]
fn mutations_of_split_dwarf() {
    let Some(app) = Fixture::c("-gdwarf-4 -gsplit-dwarf -dumpdir ./") else { return };
    let Some(_) = app.run("dwp -o package plain.dwo") else { return };
    fuzz(&app, "plain.dwo");
    fs::rename(app.path("package"), app.path("app.dwp")).unwrap();
    fs::remove_file(app.path("plain.dwo")).unwrap();
    fuzz(&app, "app.dwp");
}

#[test]
fn mutations_of_a_dwz_file() {
    let Some(app) = Fixture::c("-g") else { return };
    fs::copy(app.path("app"), app.path("twin")).unwrap();
    let Some(_) = app.run("dwz -m shared.dwz app twin") else { return };
    fuzz(&app, "shared.dwz");
}
