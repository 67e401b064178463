//! With the feature `embedded-library`, builds `libcaliper.so` for `calicore` to carry:
//! `cargo install` installs programs only.

use std::env;
use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE_EMBEDDED_LIBRARY").is_none() {
        return;
    }
    let variable = |name| env::var_os(name).expect("cargo sets this for build scripts");
    let (target, folder) = (variable("TARGET"), Path::new(&variable("OUT_DIR")).join("library"));
    let status = Command::new(variable("CARGO"))
        .args(["build", "--release", "--package", "calicore-bindings", "--target"])
        .arg(&target)
        .arg("--target-dir")
        .arg(&folder)
        .env("CARGO_BUILD_BUILD_DIR", &folder)
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status();
    assert!(
        status.is_ok_and(|status| status.success()),
        "cannot build libcaliper.so; cargo's messages are above"
    );

    let library = folder.join(target).join("release/libcaliper.so");
    println!("cargo::rustc-env=CALICORE_EMBEDDED_LIBRARY={}", library.display());
    // Cargo has listed the library's sources, as a make rule.
    let rule = std::fs::read_to_string(library.with_extension("d")).unwrap_or_default();
    for source in rule.replace("\\ ", "\0").split_whitespace().skip(1) {
        println!("cargo::rerun-if-changed={}", source.replace('\0', " "));
    }
}
