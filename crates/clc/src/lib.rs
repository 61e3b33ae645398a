//! Internal to Weft: the OpenCL C front end.

#![forbid(unsafe_code)]

mod options;

pub use options::{MacroOption, Options, OptionsError, Stage};
pub use weftcl_builtins::Features;
use weftcl_ir::Module;

/// What a step made, if it succeeded, and its diagnostics.
#[derive(Debug)]
pub struct Outcome<T> {
    pub value: Option<T>,
    pub log: String,
}

/// A translation unit after preprocessing.
#[derive(Clone, Debug)]
pub struct Preprocessed(Vec<u8>);

impl Preprocessed {
    /// Self-contained source text with line markers.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.clone()
    }

    /// Reads what [`Self::to_bytes`] wrote. Bad text is reported when it is compiled.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self(bytes.to_vec())
    }
}

fn unwritten<T>() -> Outcome<T> {
    Outcome { value: None, log: "error: the front end is not written yet\n".to_owned() }
}

pub fn preprocess(_: &[u8], _: &[(String, Vec<u8>)], _: &Options, _: &Features) -> Outcome<Preprocessed> {
    unwritten()
}

pub fn compile(_: &Preprocessed, _: &Options, _: &Features) -> Outcome<Module> {
    unwritten()
}

pub fn finish(_: Module) -> Outcome<Module> {
    unwritten()
}

pub fn build(_source: &str, _options: &str) -> Outcome<Module> {
    unwritten()
}
