//! Asks the linker for a hash of the executable, which names the place where it is unpacked.

fn main() {
    println!("cargo::rustc-link-arg-bins=-Wl,--build-id");
    println!("cargo::rerun-if-changed=build.rs");
}
