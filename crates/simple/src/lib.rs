//! Internal to Weft: the simple CPU form, compiled by Cranelift.
//!
//! It runs one work-item at a time, takes any verified module and changes nothing in it. That makes
//! it the quickest way to a first result, and the reference for the tuned form.
//!
//! Each IR function becomes one machine function. The kernel's also loops over a row of work-items,
//! and [`driver`] calls it for every row of every group. A function that can reach a barrier, a
//! polling loop ([`plan`]) or a sub-group operation ([`meet`], [`exchange`]) is a state machine: it
//! notes its place in a frame in scratch memory and returns, and goes on from there when it is called
//! again ([`translate`], [`spill`]).

#![deny(unsafe_code)]

mod arithmetic;
#[allow(unsafe_code)]
mod driver;
#[allow(unsafe_code)]
mod exchange;
mod instructions;
mod machine;
mod meet;
mod plan;
mod spill;
mod translate;

use weftcl_abi::{Entry, Needs};
use weftcl_ir::{FuncId, Module, Table};
use weftcl_loader::Code;

use machine::{Assembler, Symbol};
use plan::Plan;
use translate::Role;

/// A kernel in machine code, which is freed on drop.
pub struct Compiled {
    code: Code,
    entry_offset: usize,
    pub needs: Needs,
}

impl Compiled {
    /// Valid while `self` lives.
    pub fn entry(&self) -> Entry {
        driver::as_entry(self.code.at(self.entry_offset))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("code generation failed: {0}")]
    Codegen(String),
    #[error("the function `{0}` has no definition")]
    Undefined(String),
    #[error(transparent)]
    Load(#[from] weftcl_loader::Error),
}

/// Compiles a kernel of any verified module, optimised or not, and whatever it calls.
pub fn compile(module: &Module, kernel: FuncId) -> Result<Compiled, Error> {
    let plan = Plan::new(module, kernel)?;
    let mut assembler = Assembler::new()?;
    let mut frames = Table::filled(module.functions.len(), 0);
    let callees = plan.called().map(|id| (id, Role::Callee, Symbol::Function(id)));
    for (id, role, symbol) in callees.chain([(kernel, Role::Row, Symbol::Row)]) {
        let frame = assembler.add(symbol, |out| translate::function(&plan, id, role, out))?;
        frames[id] = frame.max(frames[id]);
    }

    let bytes = plan.deepest_frames(&frames);
    let suspends = plan.suspends(kernel);
    assembler.add(Symbol::Entry, |out| translate::entry(suspends, bytes, plan.width, out))?;
    let needs = if suspends {
        Needs { scratch_fixed: 0, scratch_per_item: bytes }
    } else {
        Needs { scratch_fixed: bytes, scratch_per_item: 0 }
    };
    let (code, entry_offset) = assembler.link(Symbol::Entry)?;
    Ok(Compiled { code, entry_offset, needs })
}
