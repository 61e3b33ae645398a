//! Internal to Weft: the LLVM helper process and its client.
//!
//! Nothing links LLVM. A [`Helper`] starts a program whose `main` calls [`serve`]; that process
//! finds a libLLVM, loads it and compiles text to object files. LLVM's crashes, memory, exit-time
//! destructors and C++ library so stay out of the application.

mod api;
mod client;
mod compiler;
mod connection;
mod find;
mod flaws;
mod server;
mod wire;

use std::ffi::OsStr;
use std::path::PathBuf;
use std::time::Duration;

pub use client::Helper;
pub use find::{BUNDLE, bundled};
pub use server::serve;

/// The first LLVM whose text form has opaque pointers by default.
const OLDEST_LLVM: u32 = 15;

/// The only argument with which the helper program is started. Its `main` then calls [`serve`].
pub const SERVE_ARGUMENT: &str = "__llvm-helper";

/// Which libLLVM to use.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Choice {
    /// The newest that is found.
    #[default]
    Search,
    /// This library, or the newest in this directory.
    Path(PathBuf),
    None,
}

impl Choice {
    /// Reads the value of a setting: `none`, a path, or nothing.
    pub fn parse(value: &OsStr) -> Self {
        match value.to_str() {
            Some("") => Self::Search,
            Some("none") => Self::None,
            _ => Self::Path(value.into()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Emit {
    Object,
    Assembly,
    /// The module's text after the passes.
    Ir,
}

/// One module to compile for this processor.
#[derive(Clone, Copy, Debug)]
pub struct Job<'a> {
    pub ir: &'a str,
    pub passes: &'a str,
    pub emit: Emit,
}

/// The LLVM that a helper has loaded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Info {
    pub library: PathBuf,
    pub version: String,
    pub cpu: String,
}

/// What a helper process may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The wall-clock time for one job.
    pub job: Duration,
    /// How long it waits for the next job before it exits and gives its memory back.
    pub idle: Duration,
    pub memory_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { job: Duration::from_secs(300), idle: Duration::from_secs(5), memory_bytes: 6 << 30 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// No job can succeed. The text says what was tried.
    #[error("{0}")]
    Unavailable(String),
    /// This job failed, and the next may not.
    #[error("{0}")]
    Failed(String),
}
