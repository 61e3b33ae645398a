//! Small questions about a function, which the optimiser and the back ends share.

use smallvec::SmallVec;

use crate::cfg::Cfg;
use crate::{BinOp, Function, Op, Table, Value};

/// The pointer and the offset that a value is the sum of.
fn as_pointer_sum(func: &Function, value: Value) -> Option<(Value, Value)> {
    match (func.op(value), func.args(value)) {
        (Op::Binary(BinOp::PtrAdd), &[base, offset]) => Some((base, offset)),
        _ => None,
    }
}

/// The pointer that another was derived from by additions alone.
pub fn origin(func: &Function, mut pointer: Value) -> Value {
    while let Some((base, _)) = as_pointer_sum(func, pointer) {
        pointer = base;
    }
    pointer
}

/// A pointer as its [`origin`] and the offsets added to that, the last first.
pub fn chain(func: &Function, mut pointer: Value) -> (Value, SmallVec<[Value; 4]>) {
    let mut offsets = SmallVec::new();
    while let Some((base, offset)) = as_pointer_sum(func, pointer) {
        offsets.push(offset);
        pointer = base;
    }
    (pointer, offsets)
}

/// A pointer as another pointer and a constant number of bytes.
pub fn split_constant(func: &Function, mut pointer: Value) -> (Value, i64) {
    let mut constant = 0i64;
    while let Some((base, offset)) = as_pointer_sum(func, pointer)
        && let Some(bits) = func.as_const(offset)
    {
        (pointer, constant) = (base, constant.wrapping_add(bits as i64));
    }
    (pointer, constant)
}

/// Whether each value is an operand of a reachable instruction or terminator.
pub fn used_values(func: &Function, cfg: &Cfg) -> Table<Value, bool> {
    let mut used = Table::filled(func.values.len(), false);
    let operands = cfg.insts(func).flat_map(|inst| func.args(inst).iter().copied());
    let passed = cfg.order.iter().flat_map(|&block| func.blocks[block].term.uses());
    operands.chain(passed).for_each(|value| used[value] = true);
    used
}
