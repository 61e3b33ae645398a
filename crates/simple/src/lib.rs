//! Internal to Weft: the simple CPU form, compiled by Cranelift.

use weftcl_abi::{Entry, Needs};
use weftcl_ir::{FuncId, Module};

/// A kernel in machine code, which is freed on drop.
pub struct Compiled {
    entry: Entry,
    pub needs: Needs,
}

impl Compiled {
    /// Valid while `self` lives.
    pub fn entry(&self) -> Entry {
        self.entry
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("code generation failed: {0}")]
    Codegen(String),
}

/// Compiles a kernel of any verified module, optimised or not, and whatever it calls.
pub fn compile(_module: &Module, _kernel: FuncId) -> Result<Compiled, Error> {
    Err(Error::Codegen("not written yet".into()))
}
