//! Internal to Weft: the OpenCL C front end.
//!
//! ```text
//! source ─ preprocess ─ tokens ─ parse ─ typed tree ─ lower ─ IR ─ (ir::link) ─ finish ─ program
//! ```
//!
//! No header is read: predefined macros, types and built-in functions are tables that are consulted
//! when a program first names something. Constant expressions are evaluated by lowering them.

#![forbid(unsafe_code)]

mod ast;
mod diagnostics;
mod lexer;
mod library;
pub mod limits;
mod literal;
mod lower;
mod options;
mod parse;
mod preprocess;
mod realign;
mod source;
mod symbol;
mod types;

pub use library::finish;
pub use limits::{NO_MEMORY, has_room};
use lower::Purpose;
pub use lower::SMALL_SCALARS;
pub use options::{MacroOption, Options, OptionsError, Stage};
pub use preprocess::{Preprocessed, preprocess};
pub use weftcl_builtins::Features;
use weftcl_ir::Module;

/// What a step made, if it succeeded, and its diagnostics.
#[derive(Debug)]
pub struct Outcome<T> {
    pub value: Option<T>,
    pub log: String,
}

impl<T> Outcome<T> {
    fn failure(log: String) -> Self {
        Self { value: None, log }
    }

    pub fn no_memory() -> Self {
        Self::failure(format!("error: {NO_MEMORY}\n"))
    }

    /// Runs the next step if this one succeeded, and joins their logs.
    pub fn and_then<U>(self, step: impl FnOnce(T) -> Outcome<U>) -> Outcome<U> {
        let next = self.value.map_or(Outcome::failure(String::new()), step);
        Outcome { value: next.value, log: self.log + &next.log }
    }
}

/// Compiles a unit that will be linked with others.
pub fn compile(source: &Preprocessed, options: &Options, features: &Features) -> Outcome<Module> {
    translate(source, options, features, Purpose::Object)
}

/// [`compile`] and [`finish`] for a unit that is the whole program. It is quicker, because only the
/// functions that kernels reach are lowered.
pub fn compile_executable(
    source: &Preprocessed,
    options: &Options,
    features: &Features,
) -> Outcome<Module> {
    translate(source, options, features, Purpose::Executable)
        .and_then(|module| library::finish_unit(module, Some(source)))
}

/// Builds a program for the CPU device in one step.
pub fn build(source: &str, options: &str) -> Outcome<Module> {
    let features = Features::all();
    match Options::parse(options, Stage::Build) {
        Ok(options) => preprocess(source.as_bytes(), &[], &options, &features)
            .and_then(|source| compile_executable(&source, &options, &features)),
        Err(error) => Outcome::failure(format!("error: {error}\n")),
    }
}

/// Beside the time for this many tokens, starting a thread costs nothing.
const LARGE_UNIT: usize = 20_000;
/// About what the tree and the IR take.
const BYTES_PER_TOKEN: usize = 128;

fn translate(
    source: &Preprocessed,
    options: &Options,
    features: &Features,
    purpose: Purpose,
) -> Outcome<Module> {
    if let Some(fault) = &source.fault {
        return Outcome::failure(fault.clone());
    }
    if !has_room(BYTES_PER_TOKEN * source.tokens.len()) {
        return Outcome::no_memory();
    }
    let features = features.in_language(options.language_version());
    limits::with_stack(source.tokens.len() > LARGE_UNIT, |depth_limit| {
        let (Outcome { value, log }, too_deep) =
            parse::parse(source, options, features, purpose, depth_limit);
        let value = value.map(|unit| lower::lower(unit, source, options, purpose));
        (Outcome { value, log }, too_deep)
    })
}
