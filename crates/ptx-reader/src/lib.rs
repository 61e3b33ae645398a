//! Internal to Weft: reads PTX text into the IR.
//!
//! ```text
//! text ─ lex ─ tokens ─ parse ─ syntax ─ unit (declarations), body (statements) ─ IR
//! ```
//!
//! `instructions` holds a table of every form of every instruction that is understood, with its
//! operands and the ISA version and target that it needs. Whatever fits no row is an error that
//! names its line.
//!
//! The module may call functions that it only declares: the text's own `.extern` ones, routines of
//! the built-in library for the approximate instructions, and [`TRAP`].

#![forbid(unsafe_code)]

/// Leaves with a sentence. The caller that knows the line makes an [`Error`] of it.
macro_rules! bail {
    ($($message:tt)*) => {
        return Err(format!($($message)*))
    };
}

macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            bail!($($message)*);
        }
    };
}

mod body;
mod form;
mod instructions;
mod lex;
mod operand;
mod parse;
mod recover;
mod registers;
mod syntax;
mod types;
mod unit;
mod variable;
mod warps;

use weftcl_ir::{FuncId, Module, Space};

/// The function, without parameters, that a thread calls to make its launch fail.
pub const TRAP: &str = "ptx.trap";

/// The function that gives the bits of one result of a texture instruction, under [`Model::Strict`].
/// It takes the handle, the bits of two coordinates, and three constants: whether it is a gather,
/// whether the result is a float, and which of the four results is wanted.
pub const TEXTURE: &str = "ptx.texture";

/// What to make of addresses, and of the results that PTX leaves open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Model {
    /// For running programs. An address is the same 64 bits in every state space, and positions
    /// come from `.loc`.
    Flat,
    /// For testing what writes PTX. Each state space has its own addresses, which `cvta` moves to
    /// its [`window`], so the module runs only after its accesses have been translated. Unspecified
    /// results are unhelpful ones, and positions are lines of the text.
    Strict,
}

/// Where a state space starts among the generic addresses, under [`Model::Strict`].
pub fn window(space: Space) -> u64 {
    match space {
        Space::Global | Space::Generic => 0,
        Space::Local => 0x7a << 48,
        Space::Private => 0x7b << 48,
        Space::Constant => 0x7c << 48,
    }
}

#[derive(Clone, Debug)]
pub struct Program {
    pub module: Module,
    pub kernels: Vec<Kernel>,
    pub isa: Isa,
}

/// A version of PTX and a target, in tenths: 7.8 on `sm_90` is 78 and 90.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Isa {
    pub version: u32,
    pub target: u32,
}

/// An `.entry`. Its `.reqntid` is the function's required size.
#[derive(Clone, Debug)]
pub struct Kernel {
    pub id: FuncId,
    pub params: Vec<Extent>,
    /// Whether the function has one more argument, last, for the dynamic shared memory. Under
    /// [`Model::Flat`] that is a scalar, of any value, if the kernel does not use the memory.
    pub dynamic_shared: bool,
    /// The product of `.maxntid`.
    pub max_threads: Option<u32>,
}

/// The room that a parameter or a variable takes, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    pub size: u64,
    pub align: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}, in `{text}`")]
pub struct Error {
    pub line: u32,
    pub message: String,
    /// That line.
    pub text: String,
}

/// A line and what is wrong there.
type Fault = (u32, String);

type Result<T, E = String> = std::result::Result<T, E>;

pub fn read(text: &str, model: Model) -> Result<Program, Error> {
    read_all(&[text], model)
}

/// Links several texts.
pub fn read_all(texts: &[&str], model: Model) -> Result<Program, Error> {
    let translate = || {
        let parse = |text| parse::parse(&lex::tokens(text, model)?);
        let trees = (0..).zip(texts).map(|(number, text)| parse(text).map_err(|it| (number, it)));
        unit::translate(&trees.collect::<Result<Vec<_>, _>>()?, model)
    };
    translate().map_err(|(number, (line, message)): (usize, Fault)| {
        let words = texts[number].lines().nth(line as usize - 1).unwrap_or_default();
        let words: Vec<_> = words.split_whitespace().collect();
        Error { line, message, text: words.join(" ").chars().take(160).collect() }
    })
}
