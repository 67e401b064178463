//! Debug information that is compressed, or kept in other files.

mod common;

use std::process::Command;
use std::{env, fs};

use calicore_symbolize::{Binary, symbolize};
use common::{Fixture, assert_problem, bare};
use object::{Object, ObjectSection};

#[test]
fn compressed_sections_are_read() {
    for format in ["zlib", "zlib-gnu", "zstd"] {
        let Some(app) = Fixture::c("-g") else { return };
        let Some(()) = app.offers("objcopy", format) else { return };
        let before = app.binary().bytes().len();
        app.run(&format!("objcopy --compress-debug-sections={format} app"));
        assert!(app.binary().bytes().len() < before);
        assert_eq!(app.frames("inlined"), app.inlined_in_c(), "{format}");
    }
}

/// `plain.c`, linked before a unit with `source`, and compressed.
fn before_a_unit(source: &str, flags: &str) -> Option<Fixture> {
    let folder = tempfile::tempdir().unwrap();
    let later = folder.path().join("later.c");
    fs::write(&later, source).unwrap();
    Fixture::c(&format!("-g -gz=zlib {} {flags}", later.display()))
}

#[test]
fn compressed_units_after_the_last_needed_one_are_not_inflated() {
    let variables: String = (0..5000).map(|number| format!("int variable_{number};\n")).collect();
    let source = variables
        + "void probe(const char *);\n"
        + "__attribute__((constructor)) void late(void) { probe(\"late\"); variable_0++; }";
    let Some(app) = before_a_unit(&source, "") else { return };
    assert_eq!(app.frames("late")[0].line, Some(5002));

    let mut bytes = fs::read(app.path("app")).unwrap();
    let file = object::read::elf::ElfFile64::<object::LittleEndian>::parse(&*bytes).unwrap();
    let (start, length) = file.section_by_name(".debug_info").unwrap().file_range().unwrap();
    bytes[(start + length) as usize - 100..][..100].fill(0xff);
    fs::write(app.path("app"), bytes).unwrap();
    assert_eq!(app.frames("inlined"), app.inlined_in_c());
    assert_problem(app.lookup("late").1, ".debug_info does not decompress");
}

#[test]
fn a_compressed_unit_may_have_its_names_in_a_later_one() {
    let source = "__attribute__((constructor)) static void late(void) { extern volatile int sink; sink++; }";
    let Some(app) = before_a_unit(source, "-flto -flto-partition=max") else { return };
    assert_eq!(app.frames("inlined"), app.inlined_in_c());
}

#[test]
fn a_debug_link_is_followed_and_checked() {
    let Some(app) = Fixture::c("-g") else { return };
    let Some(()) = app.separate() else { return };
    assert_eq!(app.frames("inlined"), app.inlined_in_c());

    let stripped = format!("app+{:#x}", app.binary().address_of(app.offset("hidden-start")).unwrap());
    let sound = fs::read(app.path("app.debug")).unwrap();
    fs::write(app.path("app.debug"), [&sound[..], b"!"].concat()).unwrap();
    let (frames, problem) = app.lookup("hidden-1");
    assert_eq!(frames, [bare(&stripped)]);
    assert_problem(problem, "app.debug is not used: its checksum");

    fs::write(app.path("app.debug"), &sound[..sound.len() / 2]).unwrap();
    assert_problem(app.lookup("hidden-1").1, "app.debug is damaged");

    // A bad candidate does not matter once a good one is found.
    fs::create_dir(app.path(".debug")).unwrap();
    fs::write(app.path(".debug/app.debug"), sound).unwrap();
    assert_eq!(app.frames("inlined"), app.inlined_in_c());

    fs::remove_file(app.path("app.debug")).unwrap();
    fs::remove_file(app.path(".debug/app.debug")).unwrap();
    assert_eq!(app.frames("hidden-1"), [bare(&stripped)]);
}

#[test]
fn debug_files_are_found_by_the_given_path_not_the_source() {
    let Some(app) = Fixture::c("-g") else { return };
    let Some(()) = app.separate() else { return };
    let elsewhere = tempfile::tempdir_in(app.path("")).unwrap();
    fs::rename(app.path("app"), elsewhere.path().join("exe")).unwrap();
    let binary = Binary::open_as(&elsewhere.path().join("exe"), &app.path("app")).unwrap();
    assert_eq!(symbolize(&binary, &[app.offset("inlined")]).locations[0].frames, app.inlined_in_c());
}

/// Runs itself again with the variable set, because a variable belongs to the whole process.
#[test]
fn build_ids_are_looked_up_in_the_listed_folders() {
    let Some(store) = env::var_os("TEST_STORE") else {
        let store = tempfile::tempdir().unwrap();
        let mut again = Command::new(env::current_exe().unwrap());
        again
            .args(["--exact", "build_ids_are_looked_up_in_the_listed_folders"])
            .env("TEST_STORE", store.path());
        again.env("CALICORE_DEBUG_DIRS", format!("/no/such/folder::{}", store.path().display()));
        let report = String::from_utf8(again.stderr(std::io::stderr()).output().unwrap().stdout).unwrap();
        return assert!(report.contains("ok. 1 passed"), "{report}");
    };
    let Some(app) = Fixture::c("-g -Wl,--build-id=0xab0123456789") else { return };
    let Some(other) = Fixture::c("-g -Wl,--build-id=0xab9876543210") else { return };
    let Some(()) = app.separate() else { return };
    let folder = std::path::Path::new(&store).join(".build-id/ab");
    fs::create_dir_all(&folder).unwrap();
    fs::copy(app.path("app.debug"), folder.join("0123456789.debug")).unwrap();
    fs::remove_file(app.path("app.debug")).unwrap();
    assert_eq!(app.frames("inlined"), app.inlined_in_c());

    fs::copy(other.path("app"), folder.join("0123456789.debug")).unwrap();
    assert_problem(app.lookup("inlined").1, "0123456789.debug is not used: its build id");
}

#[test]
fn names_that_dwz_moved_out_are_found() {
    for options in ["-m shared.dwz", "-5 -m shared.dwz"] {
        let Some(app) = Fixture::c("-g") else { return };
        fs::copy(app.path("app"), app.path("twin")).unwrap();
        let Some(_) = app.run(&format!("dwz {options} app twin")) else { return };
        assert_eq!(app.frames("inlined"), app.inlined_in_c(), "{options}");

        fs::remove_file(app.path("shared.dwz")).unwrap();
        let (frames, problem) = app.lookup("inlined");
        assert_eq!(frames[0].function, "outer");
        assert_problem(problem, "cannot find shared.dwz");
    }
}

#[test]
fn split_dwarf_is_read_from_dwo_files() {
    for version in [4, 5] {
        let Some(app) = Fixture::c(&format!("-gdwarf-{version} -gsplit-dwarf -dumpdir ./")) else { return };
        assert_eq!(app.frames("inlined"), app.inlined_in_c(), "DWARF {version}");

        let Some(other) = Fixture::c(&format!("-gdwarf-{version} -gsplit-dwarf -dumpdir ./ -O1")) else {
            return;
        };
        fs::copy(other.path("plain.dwo"), app.path("plain.dwo")).unwrap();
        assert_problem(app.lookup("inlined").1, "plain.dwo is not used: its unit id");

        fs::remove_file(app.path("plain.dwo")).unwrap();
        let (frames, problem) = app.lookup("hidden-1");
        assert_eq!(frames, [app.frame("hidden", "hidden")]);
        assert_problem(problem, "plain.dwo, which holds debug information");
    }
}

#[test]
fn split_dwarf_is_read_from_a_package() {
    let Some(app) = Fixture::c("-gdwarf-4 -gsplit-dwarf -dumpdir ./") else { return };
    let Some(_) = app.run("dwp -o app.dwp plain.dwo") else { return };
    fs::remove_file(app.path("plain.dwo")).unwrap();
    assert_eq!(app.frames("inlined"), app.inlined_in_c());
}

#[test]
fn mini_debug_info_names_local_functions() {
    let Some(app) = Fixture::c("") else { return };
    let Some(_) = app.run("objcopy --only-keep-debug app mini") else { return };
    let Some(_) = app.run("xz mini") else { return };
    app.run("objcopy --strip-all --add-section .gnu_debugdata=mini.xz app");
    assert_eq!(app.frames("hidden-1"), [bare("hidden")]);

    fs::write(app.path("mini.xz"), "not xz").unwrap();
    app.run("objcopy --update-section .gnu_debugdata=mini.xz app");
    assert_problem(app.lookup("hidden-1").1, ".gnu_debugdata does not decompress");
}
