//! Link options of `libcaliper.so`.

fn main() {
    // Our own SONAME: a program that is both linked and preloaded holds one copy.
    // Threads and exit handlers outlive a dlclose, so the library never leaves.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libcalicore.so.0,-z,nodelete");
    println!("cargo::rerun-if-changed=build.rs");
}
