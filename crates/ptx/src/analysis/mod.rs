//! What passes ask about a function. Each answer is a snapshot.

pub mod positive;
pub mod variation;
pub mod zeros;

use weftcl_ir::cfg::Cfg;
use weftcl_ir::{BinOp, Function, Op, Space, Table, Type, Value};

/// The operands of `op` with a constant on the right, which is read as signed.
pub fn immediate(func: &Function, op: BinOp, value: Value) -> Option<(Value, i64)> {
    match *func.args(value) {
        [a, b] if func.op(value) == Op::Binary(op) => {
            Some((a, func.ty(b).signed(func.as_const(b)?)))
        }
        _ => None,
    }
}

/// A value as another times a constant.
pub fn scaled(func: &Function, value: Value) -> Option<(Value, i64)> {
    let factor = |(x, count): (Value, i64)| (x, 1 << (count as u32 % func.ty(x).bits()));
    immediate(func, BinOp::Shl, value).map(factor).or_else(|| immediate(func, BinOp::Mul, value))
}

/// The values that depend on what memory holds.
pub fn from_memory(func: &Function) -> Table<Value, bool> {
    let (cfg, mut found) = (Cfg::new(func), Table::filled(func.values.len(), false));
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in &cfg.order {
            for &inst in &func.blocks[block].insts {
                found[inst] = !func.op(inst).is_pure() || func.args(inst).iter().any(|&a| found[a]);
            }
            for edge in func.blocks[block].term.edges() {
                for (&arg, &param) in edge.args.iter().zip(&func.blocks[edge.to].params) {
                    changed |= found[arg] && !std::mem::replace(&mut found[param], true);
                }
            }
        }
    }
    found
}

/// The space that a load, a store or an atomic touches, and the type that it moves.
pub fn memory_of(func: &Function, inst: Value) -> Option<(Space, Type)> {
    let space = match func.op(inst) {
        Op::Load(access) | Op::Store(access) => access.space,
        Op::Atomic(atomic) => atomic.space,
        _ => return None,
    };
    Some((space, func.ty(*func.args(inst).get(1).unwrap_or(&inst))))
}
