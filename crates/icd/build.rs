//! Links the library so that it is safe inside any process.

fn main() {
    // Its threads and exit handlers outlive a `dlclose`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    // Its own `clFinish` must never resolve to the loader's, which would call it back for ever.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-Bsymbolic");
    println!("cargo::rerun-if-changed=build.rs");
}
