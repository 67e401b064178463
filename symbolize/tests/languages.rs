//! Functions, lines and inlined frames of programs in each language, linked in each way.

mod common;

use calicore_symbolize::symbolize;
use common::{Fixture, bare};

#[test]
fn c_has_exact_lines_and_inlined_frames() {
    for flags in
        ["-g -fPIE -pie", "-g -fno-PIE -no-pie", "-gdwarf-4", "-g -flto", "-g -static", "-g -gdwarf64"]
    {
        let Some(app) = Fixture::c(flags) else { return };
        assert_eq!(app.frames("inlined"), app.inlined_in_c(), "{flags}");
        assert_eq!(app.frames("hidden-1"), [app.frame("hidden", "hidden")], "{flags}");
    }
}

#[test]
fn functions_that_the_linker_dropped_lend_no_lines() {
    for flags in ["-g", "-gdwarf-4", "-g -gsplit-dwarf"] {
        let flags = format!("{flags} -DUNUSED_CODE -ffunction-sections -Wl,--gc-sections -pie");
        let Some(app) = Fixture::c(&flags) else { return };
        let symbols = symbolize(&app.binary(), &[app.offset("init"), app.offset("inlined")]);
        assert_eq!(symbols.locations[0].frames, [bare("_init")], "{flags}");
        assert_eq!(symbols.locations[1].frames, app.inlined_in_c(), "{flags}");
    }
}

#[test]
fn the_symbol_table_alone_gives_each_function_its_own_name() {
    let Some(app) = Fixture::c("") else { return };
    let Some(symbols) = app.run("nm app") else { return };
    assert!(symbols.contains("split.cold") && symbols.contains("cloned.constprop.0"), "{symbols}");
    for (label, function) in [
        ("inlined", "outer"),
        ("cold", "split"),
        ("cloned", "cloned"),
        ("alias", "release"),
        ("underscore", "not_fortran_"),
        ("with-rules", "with_rules"),
        ("without-rules", "without_rules"),
    ] {
        assert_eq!(app.frames(label), [bare(function)]);
    }
}

#[test]
fn plt_entries_name_what_they_call() {
    for flags in ["-pie", "-no-pie", "-Wl,-z,now", "-fcf-protection -Wl,-z,ibtplt", "-fno-plt", "-s"] {
        let Some(app) = Fixture::c(flags) else { return };
        assert_eq!(app.frames("plt"), [bare("getenv@plt")], "{flags}");
    }
}

#[test]
fn stripped_code_is_named_by_its_start_and_never_by_a_neighbour() {
    for (flags, base) in [("-pie", 0), ("-no-pie", 0x40_0000)] {
        let Some(app) = Fixture::c(&format!("{flags} -s -rdynamic -fno-toplevel-reorder")) else { return };
        let start = base + app.offset("hidden-start");
        assert_eq!(app.binary().address_of(app.offset("hidden-start")), Some(start));
        assert_eq!(app.frames("hidden-1"), [bare(&format!("app+{start:#x}"))]);
        assert_eq!(app.frames("hidden-2"), app.frames("hidden-1"));
        assert_eq!(app.function("inlined"), "outer");
        assert_eq!(app.function("forwarded"), "__vdso_example");
        assert_eq!(app.function("without-rules"), format!("app+{:#x}", base + app.offset("without-rules")));
    }
}

#[test]
fn the_c_library_has_its_public_names() {
    let Some(app) = Fixture::c("") else { return };
    assert_eq!(app.function("libc"), "qsort");
}

#[test]
fn cpp_has_full_signatures() {
    let Some(app) = Fixture::gnu("g++", "classes.cc", "-g -fopenmp") else { return };
    let sweep = "physics::Grid<double>::sweep(std::vector<double, std::allocator<double> > const&, int)";
    let at = "physics::Grid<double>::at(unsigned long) const";
    assert_eq!(app.frames("inlined"), [app.frame(sweep, "sweep"), app.frame(at, "at")]);
    assert_eq!(app.function("openmp"), "physics::relax(int) [clone ._omp_fn.0]");
    assert_eq!(app.function("local"), "(anonymous namespace)::local(double)");
}

#[test]
fn fortran_loses_its_underscores_only_with_debug_information() {
    for (flags, program, external) in [("-g", "solver", "legacy"), ("", "MAIN", "legacy_")] {
        let flags = format!("{flags} -fopenmp -fno-inline");
        let Some(app) = Fixture::gnu("gfortran", "solver.f90", &flags) else { return };
        let names = ["program", "module", "openmp", "external", "internal"].map(|label| app.function(label));
        assert_eq!(names, [program, "marks::relax", "marks::relax._omp_fn.0", external, "nested"]);
        if flags.contains("-g") {
            assert_eq!(app.frames("module"), [app.frame("marks::relax", "relax")]);
        }
    }
}

#[test]
fn rust_has_no_hashes() {
    for scheme in ["", "-Csymbol-mangling-version=v0"] {
        let command =
            format!("rustc -Dwarnings --edition=2024 -g -O {scheme} generic.rs -Clink-arg=probe.o -o app");
        let Some(app) = Fixture::build("generic.rs", &command) else { return };
        let step = app.frame("<generic::Mesh as generic::Step>::step", "step");
        assert_eq!(app.frames("inlined"), [step, app.frame("generic::inner", "inner")]);
    }
}
