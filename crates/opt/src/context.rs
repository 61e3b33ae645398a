//! What passes know beyond the function in hand: the launch, the variables and the callees.

use weftcl_ir::inspect::split_constant;
use weftcl_ir::{Access, Function, Global, GlobalId, Op, Space, Table, Type, Value};

use crate::calls::{Effects, Summaries};
use crate::{Known, KnownArg};

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub known: &'a Known,
    pub globals: &'a Table<GlobalId, Global>,
    pub summaries: &'a Summaries,
}

impl Context<'_> {
    /// Runs `pass` knowing nothing.
    pub fn alone<T>(pass: impl FnOnce(Context) -> T) -> T {
        let (known, globals, summaries) = Default::default();
        pass(Context { known: &known, globals: &globals, summaries: &summaries })
    }

    /// What an instruction may do to memory.
    pub fn effects(&self, op: Op) -> Effects {
        Effects::of(op, self.summaries)
    }

    /// The bits that a load gives, if it reads a constant variable or known bytes of an argument.
    pub fn load(&self, func: &Function, access: Access, ty: Type, address: Value) -> Option<u64> {
        if access.volatile || !access.space.may_overlap(Space::Constant) {
            return None;
        }
        let (base, offset) = split_constant(func, address);
        let start = usize::try_from(offset).ok()?;
        let mut span = (start..start + ty.bytes() as usize).rev();
        let append = |bits: u64, byte: u8| bits << 8 | u64::from(byte);
        if let Op::GlobalAddr(id) = func.op(base) {
            let global = self.globals.get(id).filter(|global| global.space == Space::Constant)?;
            let (start, end) = (start as u64, start as u64 + u64::from(ty.bytes()));
            let patched = global.relocs.iter().any(|r| r.offset < end && start < r.offset + 8);
            let init = global.init.as_ref().filter(|_| end <= global.size && !patched)?;
            return Some(span.map(|at| init.get(at).copied().unwrap_or(0)).fold(0, append));
        }
        match self.known.args.get(argument(func, base)?)? {
            KnownArg::Pointee(bytes) => {
                span.try_fold(0, |bits, at| Some(append(bits, (*bytes.get(at)?)?)))
            }
            _ => None,
        }
    }
}

/// Which argument of a kernel a value is.
pub fn argument(func: &Function, value: Value) -> Option<usize> {
    func.kernel.as_ref().filter(|_| func.op(value) == Op::Param)?;
    func.blocks[Function::ENTRY].params.iter().position(|&param| param == value)
}
