//! Internal to Weft: the work-group vectoriser.

#![forbid(unsafe_code)]

mod request;

pub use request::{ENTRY_SYMBOL, Error, Interest, Isa, Remark, Request, Tuned};

use weftcl_ir::{FuncId, Module};

/// Vectorises one kernel of a linked, unoptimised module.
pub fn compile(_module: &Module, _kernel: FuncId, _request: &Request) -> Result<Tuned, Error> {
    Err(Error::Unsupported("vectorising"))
}

/// Which facts about a launch would make this kernel's code better.
pub fn interest(module: &Module, kernel: FuncId) -> Interest {
    Interest { local_size: true, args: vec![true; module.functions[kernel].params.len()] }
}
