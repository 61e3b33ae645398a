//! Internal to Weft: puts the driver library inside the `weft` command.
//!
//! `cargo install` keeps only executables, and stable Cargo has no way to ask for a dependency's
//! shared library. But the driver is both an `rlib` and a `cdylib`, which one run of the compiler
//! writes side by side under one name, and Cargo tells the compiler where the `rlib` is. A macro
//! runs inside the compiler, so it can read that argument. Nothing is built twice.

#![forbid(unsafe_code)]

use std::path::Path;

use proc_macro::TokenStream;

/// The bytes of the shared library of the dependency named `weftcl`, as a `&[u8]`. They are empty
/// when nothing is being linked, as under `cargo check`.
#[proc_macro]
pub fn driver_library(_: TokenStream) -> TokenStream {
    let mut arguments = std::env::args().flat_map(|argument| {
        // Cargo moves a very long command line into a file.
        let file = argument.strip_prefix('@').and_then(|path| std::fs::read_to_string(path).ok());
        file.map_or(vec![argument], |text| text.lines().map(String::from).collect())
    });
    let library = arguments.find_map(|argument| {
        let path = Path::new(argument.strip_prefix("weftcl=")?);
        (path.extension()? != "rmeta")
            .then(|| std::path::absolute(path.with_extension("so")).ok())?
    });
    let code = library.map_or("&[]".into(), |path| format!("include_bytes!({path:?})"));
    code.parse().expect("both forms are expressions")
}
