//! For Weft's tests only: a stand-in for `libcuda.so.1`, so that the GPU device can be tested on a
//! machine without a GPU. `docs/stand-in.md` says how to use it and what it cannot show.
//!
//! It is as unhelpful as the driver's documentation allows. The host cannot read device addresses,
//! new memory holds rubbish, streams run late and the latest first, and every access of a kernel is
//! checked. Each refusal is explained on standard error.

#[macro_use]
mod status;

mod api;
mod machine;
mod memory;
mod settings;
mod streams;
mod texture;

use std::path::PathBuf;

pub use machine::{Grid, Image, Module};
pub use status::{Code, Refusal};

/// A directory for `LD_LIBRARY_PATH` in which the stand-in is `libcuda.so.1`. Cargo leaves the
/// library beside a test that depends on this crate.
pub fn directory() -> std::io::Result<PathBuf> {
    let directory = std::env::current_exe()?.with_file_name("stand-in");
    std::fs::create_dir_all(&directory)?;
    match std::os::unix::fs::symlink("../libweftcl_stand_in.so", directory.join("libcuda.so.1")) {
        Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(directory),
    }
}
