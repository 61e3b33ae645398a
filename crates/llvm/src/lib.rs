//! Internal to Weft: the LLVM helper process and its client.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::ExitCode;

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

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// No job can succeed. The text says what was tried.
    #[error("{0}")]
    Unavailable(String),
    /// This job failed, and the next may not.
    #[error("{0}")]
    Failed(String),
}

/// The client. It starts its process on demand, and is `Send` and `Sync`.
pub struct Helper {}

impl Helper {
    /// Does no work. `program` is the `weft` executable.
    pub fn new(_program: PathBuf, _llvm: Choice) -> Self {
        Self {}
    }

    /// Blocks until the job is done.
    pub fn compile(&self, _job: &Job) -> Result<Vec<u8>, Error> {
        Err(Error::Unavailable("not written yet".into()))
    }

    pub fn info(&self) -> Result<Info, Error> {
        Err(Error::Unavailable("not written yet".into()))
    }

    /// The largest resident size that a helper process has reported, in bytes.
    pub fn peak_memory(&self) -> u64 {
        0
    }

    /// Makes the running jobs and all later ones fail at once. It never blocks.
    pub fn abandon(&self) {}
}

/// Answers a [`Helper`] on standard input until it goes away.
pub fn serve() -> ExitCode {
    ExitCode::FAILURE
}
