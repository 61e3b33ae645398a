//! Internal to Weft: executable memory and the object file loader.
//!
//! Code is written and relocated in a [`Draft`], which then becomes read-only [`Code`]. No page is
//! ever writable and executable at once, and no system linker takes part.

mod elf;
pub mod libcalls;
mod memory;
pub mod relocate;

pub use elf::Object;
pub use memory::{Code, Draft};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("bad object file: {0}")]
    BadObject(String),
    #[error("the code needs the unknown symbol `{0}`")]
    UnknownSymbol(String),
    #[error("cannot get executable memory: {0}")]
    Memory(String),
}

fn bad(reason: impl ToString) -> Error {
    Error::BadObject(reason.to_string())
}
