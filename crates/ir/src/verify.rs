//! Checks that a module keeps the IR's rules. Every pass may assume them, and must keep them.
//!
//! - The entry block's parameters are the function's, and no edge leads to it.
//! - A reachable block lists each value once: parameters as parameters, and never a constant.
//! - A definition dominates its uses.
//! - Operands and results have the types that their operation asks for (see [`crate::Op`]).
//! - An edge has one argument of the right type for each parameter, and a return for each result.
//! - `Result` instructions follow their call directly, and nothing else uses a call.
//! - Every block, slot, function and variable that is mentioned exists.
//! - A kernel has one parameter for each argument, and no results.
//! - An initialiser and its addresses lie within their variable.

use crate::cfg::{Cfg, Dominators};
use crate::{
    AtomicOp, BinOp, Block, Cast, Cmp, Function, Module, Op, RelocTarget, Table, Terminator, Type,
    UnOp, Value,
};

/// A broken rule: always a fault of the compiler, never of its input.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid IR in `{symbol}`: {message}")]
pub struct VerifyError {
    pub symbol: String,
    pub message: String,
}

macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err(format!($($message)*));
        }
    };
}

pub fn verify(module: &Module) -> Result<(), VerifyError> {
    for global in module.globals.values() {
        let exists = |target| match target {
            RelocTarget::Function(id) => module.functions.get(id).is_some(),
            RelocTarget::Global(id) => module.globals.get(id).is_some(),
        };
        let fits = global.init.as_ref().is_none_or(|bytes| bytes.len() as u64 <= global.size);
        if !fits || !global.relocs.iter().all(|r| r.offset + 8 <= global.size && exists(r.target)) {
            let message = "the initialiser does not fit, or points at nothing".to_owned();
            return Err(VerifyError { symbol: global.name.clone(), message });
        }
    }
    module.functions.values().try_for_each(|func| verify_function(func, Some(module)))
}

/// Checks one function. Without its module, calls and variables are taken on trust.
pub fn verify_function(func: &Function, module: Option<&Module>) -> Result<(), VerifyError> {
    check(func, module).map_err(|message| VerifyError { symbol: func.name.clone(), message })
}

fn check(func: &Function, module: Option<&Module>) -> Result<(), String> {
    if let Some(kernel) = &func.kernel {
        let fits = kernel.args.len() == func.params.len() && func.results.is_empty();
        ensure!(fits, "a kernel has one parameter for each argument, and no results");
    }
    if !func.is_defined() {
        return Ok(());
    }
    for block in func.blocks.keys() {
        let exists = func.successors(block).all(|to| func.blocks.get(to).is_some());
        ensure!(exists, "{block} leads to a block that does not exist");
    }
    let cfg = Cfg::new(func);
    ensure!(cfg.preds[Function::ENTRY].is_empty(), "an edge leads to the entry block");

    let mut places = Table::filled(func.values.len(), None);
    for &block in &cfg.order {
        let data = &func.blocks[block];
        for (index, &value) in data.params.iter().chain(&data.insts).enumerate() {
            ensure!(func.values.get(value).is_some(), "{value} does not exist");
            ensure!(places[value].replace((block, index)).is_none(), "{value} is listed twice");
            let right = (func.op(value) == Op::Param) == (index < data.params.len());
            ensure!(right && func.as_const(value).is_none(), "{value} has no place in {block}");
        }
    }
    let checker = Checker { func, module, places, dominators: Dominators::new(&cfg) };
    let entry = &func.blocks[Function::ENTRY].params;
    ensure!(checker.types(entry) == func.params, "the entry block has the wrong parameters");
    cfg.order.iter().try_for_each(|&block| checker.block(block))
}

struct Checker<'a> {
    func: &'a Function,
    module: Option<&'a Module>,
    /// The block of each value, and its index among the parameters and instructions.
    places: Table<Value, Option<(Block, usize)>>,
    dominators: Dominators,
}

impl Checker<'_> {
    fn types(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self.func.ty(value)).collect()
    }

    fn available(&self, value: Value, block: Block, index: usize) -> Result<(), String> {
        let available = match self.places.get(value) {
            None => false,
            Some(None) => self.func.as_const(value).is_some(),
            Some(&Some((home, at))) if home == block => at < index,
            Some(&Some((home, _))) => self.dominators.dominates(home, block),
        };
        ensure!(available, "{value} is used in {block}, where it is not defined on every path");
        Ok(())
    }

    fn block(&self, block: Block) -> Result<(), String> {
        let (func, data) = (self.func, &self.func.blocks[block]);
        let mut call = None;
        for (index, &inst) in (data.params.len()..).zip(&data.insts) {
            func.args(inst).iter().try_for_each(|&arg| self.available(arg, block, index))?;
            match func.op(inst) {
                Op::Result(_) => {
                    let follows = call.is_some_and(|call| func.args(inst) == [call]);
                    ensure!(follows, "{inst} does not follow its call");
                }
                Op::Call(_) | Op::CallIndirect => call = Some(inst),
                _ => call = None,
            }
            let types = self.types(func.args(inst));
            let text = func.instruction(inst);
            ensure!(self.is_typed(inst, &types), "`{text}` is wrong for operands {types:?}");
        }
        data.term.uses().try_for_each(|value| self.available(value, block, usize::MAX))?;
        for edge in data.term.edges() {
            let fits = self.types(&edge.args) == self.types(&func.blocks[edge.to].params);
            ensure!(fits, "the edge from {block} to {} has the wrong arguments", edge.to);
        }
        let fits = match &data.term {
            Terminator::Jump(_) => true,
            Terminator::Branch(condition, _) => func.ty(*condition) == Type::I1,
            Terminator::Return(values) => self.types(values) == func.results,
        };
        ensure!(fits, "{block} ends with operands of the wrong types");
        Ok(())
    }

    fn is_typed(&self, inst: Value, args: &[Type]) -> bool {
        use Type::{I1, I32, I64, Void};
        let (func, ty) = (self.func, self.func.ty(inst));
        let storable = |ty: Type| ty.is_int() || ty.is_float();
        let in_module = |holds: &dyn Fn(&Module) -> bool| self.module.is_none_or(holds);
        match (func.op(inst), args) {
            (Op::Unary(UnOp::Clz | UnOp::Ctz | UnOp::Popcnt), &[a]) => a == ty && ty.is_int(),
            (Op::Unary(_), &[a]) => a == ty && ty.is_float(),
            (Op::Binary(op), &[a, b]) if a == ty && b == ty => match op {
                BinOp::FAdd | BinOp::FSub | BinOp::FMul | BinOp::FDiv => ty.is_float(),
                BinOp::And | BinOp::Or | BinOp::Xor => ty.is_int() || ty == I1,
                BinOp::PtrAdd => ty == Type::PTR,
                _ => ty.is_int(),
            },
            (Op::Cmp(cmp), &[a, b]) if a == b && ty == I1 => match cmp {
                Cmp::FEq | Cmp::FNe | Cmp::FLt | Cmp::FLe => a.is_float(),
                _ => a.is_int(),
            },
            (Op::Cast(cast), &[from]) => converts(cast, from, ty),
            (Op::Fma, _) => args == [ty; 3] && ty.is_float(),
            (Op::Select, _) => args == [I1, ty, ty] && ty != Void,
            (Op::Query(_, dimension), []) => dimension < 3 && ty == I64,
            (Op::SlotAddr(id), []) => ty == I64 && func.slots.get(id).is_some(),
            (Op::GlobalAddr(id), []) => ty == I64 && in_module(&|m| m.globals.get(id).is_some()),
            (Op::FuncAddr(id), []) => ty == I64 && in_module(&|m| m.functions.get(id).is_some()),
            (Op::Load(_), [I64]) => storable(ty),
            (Op::Store(_), &[I64, value]) => storable(value) && ty == Void,
            (Op::Atomic(atomic), [I64, rest @ ..]) => match atomic.op {
                AtomicOp::Store => ty == Void && matches!(rest, [I32 | I64]),
                AtomicOp::Xchg if ty == Type::I16 => rest == [ty],
                _ if !matches!(ty, I32 | I64) => false,
                AtomicOp::Load => rest.is_empty(),
                AtomicOp::CmpXchg => rest == [ty, ty],
                _ => rest == [ty],
            },
            (Op::Fence(..) | Op::Barrier, []) => ty == Void,
            (Op::SubGroup(op), _) => op.is_typed(ty, args),
            (Op::Call(id), _) => {
                ty == Void && in_module(&|m| m.functions.get(id).is_some_and(|f| f.params == args))
            }
            (Op::CallIndirect, [I64, rest @ ..]) => ty == Void && !rest.contains(&Void),
            (Op::Result(index), _) => match func.op(func.args(inst)[0]) {
                Op::Call(id) => {
                    in_module(&|m| m.functions[id].results.get(index as usize) == Some(&ty))
                }
                _ => ty != Void,
            },
            (Op::Mark(_), _) => ty == Void && !args.contains(&Void),
            (Op::Native, [_, ..]) => ty == I64 && args.iter().all(|&arg| arg == I64),
            (Op::Machine(_), _) => ty != Void && args.len() <= 3,
            (Op::Host(_), _) => ty == I64 && args.len() <= 3 && args.iter().all(|&arg| arg == I64),
            _ => false,
        }
    }
}

fn converts(cast: Cast, from: Type, to: Type) -> bool {
    use Type::{F32, F64, I1, I16, I32, I64};
    match cast {
        Cast::Trunc => from.is_int() && to.is_int() && to.bits() < from.bits(),
        Cast::ZExt | Cast::SExt => {
            (from.is_int() || from == I1) && to.is_int() && to.bits() > from.bits()
        }
        Cast::FExt => (from, to) == (F32, F64),
        Cast::FDemote => (from, to) == (F64, F32),
        Cast::SToF | Cast::UToF => matches!(from, I32 | I64) && to.is_float(),
        Cast::FToS | Cast::FToU => from.is_float() && matches!(to, I32 | I64),
        Cast::Bitcast => from != to && from.as_int() == to.as_int(),
        Cast::HalfToF => (from, to) == (I16, F32),
        Cast::FToHalf => (from, to) == (F32, I16),
    }
}
