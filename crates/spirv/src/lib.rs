//! Internal to Weft: the SPIR-V front end, for the OpenCL environment.
//!
//! ```text
//! bytes ─ words ─ instructions ─ outline ─ types, constants, variables ─ function bodies ─ IR
//! ```
//!
//! [`Il::parse`] checks the framing and reads what a module says about itself. [`Il::compile`] takes
//! the specialisation constants and translates it. Every operation that OpenCL C has a function for
//! goes through that function's row in `weftcl-builtins`, so both languages give the same results.
//!
//! No validator runs first, because real producers break rules that do not matter here. Each
//! instruction is instead checked for all that its translation relies on, and a declared capability
//! or extension is never a fault: an instruction that Weft lacks is.

#![forbid(unsafe_code)]

/// Returns the sentence that says what is wrong with the instruction at hand.
macro_rules! bail {
    ($($message:tt)*) => { return Err(format!($($message)*)) };
}

macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            bail!($($message)*);
        }
    };
}

mod body;
mod constants;
pub mod host_access;
mod kernel;
mod limits;
mod outline;
pub mod support;
mod types;
mod unit;
mod words;

use std::collections::BTreeMap;

use weftcl_clc::{Features, Options, Outcome};
use weftcl_ir::Module;

use crate::outline::Outline;
use crate::words::Stream;
pub use crate::words::is_spirv;

/// The name of a result.
type Id = u32;

/// A fault of one instruction, which [`words::Inst::blame`] makes an [`Error`] of.
type Result<T, E = String> = std::result::Result<T, E>;

/// Why a module is refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// The values given to specialisation constants: their bits, by their `SpecId`.
pub type Constants = BTreeMap<u32, u64>;

/// What a module is compiled with.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub constants: &'a Constants,
    pub options: &'a Options,
    pub features: &'a Features,
}

/// A SPIR-V module.
pub struct Il {
    bytes: Vec<u8>,
    stream: Stream,
    outline: Outline,
}

impl Il {
    /// Reads a module in either byte order.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        let stream = Stream::read(bytes)?;
        Ok(Self { bytes: bytes.to_vec(), outline: Outline::read(&stream)?, stream })
    }

    /// The module as it was given.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The size in bytes of the specialisation constant with this `SpecId`, if there is one.
    pub fn constant_size(&self, spec_id: u32) -> Option<usize> {
        self.outline.constant_sizes.get(&spec_id).copied()
    }

    /// Compiles a unit that will be linked with others.
    pub fn compile(&self, request: Request) -> Outcome<Module> {
        self.translate(request, true)
    }

    /// Compiles a unit that is the whole program. Only what its kernels reach is translated.
    pub fn compile_executable(&self, request: Request) -> Outcome<Module> {
        self.translate(request, false).and_then(weftcl_clc::finish)
    }

    fn translate(&self, request: Request, is_object: bool) -> Outcome<Module> {
        if !weftcl_clc::has_room(limits::BYTES_PER_WORD * self.stream.words.len()) {
            return Outcome::no_memory();
        }
        match unit::Unit::new(self, request, is_object).translate() {
            Ok(module) => Outcome { value: Some(module), log: String::new() },
            Err(error) => Outcome { value: None, log: format!("error: {error}\n") },
        }
    }
}
