//! How values change from one turn of a loop to the next.

use weftcl_ir::cfg::Loop;
use weftcl_ir::{BinOp, Cast, Function, Op, Value};

/// How far back an expression is followed.
const DEPTH: u32 = 8;

/// Whether a value is made anew in each turn.
pub fn is_inside(func: &Function, each: &Loop, value: Value) -> bool {
    let mut blocks = each.blocks.iter().map(|&block| &func.blocks[block]);
    blocks.any(|block| block.params.contains(&value) || block.insts.contains(&value))
}

/// The constant by which a value grows in each turn of a canonical loop, overflow aside.
pub fn growth(func: &Function, each: &Loop, value: Value) -> Option<i64> {
    within(func, each, value, DEPTH)
}

fn within(func: &Function, each: &Loop, value: Value, depth: u32) -> Option<i64> {
    if let Some(index) = func.blocks[each.header].params.iter().position(|&p| p == value) {
        let next = func.blocks[each.latches[0]].term.edges()[0].args[index];
        return match (func.op(next), func.args(next)) {
            (Op::Binary(BinOp::Add | BinOp::PtrAdd), &[from, by]) if from == value => {
                Some(func.ty(by).signed(func.as_const(by)?))
            }
            _ => None,
        };
    }
    if !is_inside(func, each, value) {
        return Some(0);
    }
    let args = func.args(value);
    let arg = |index: usize| within(func, each, args[index], depth.checked_sub(1)?);
    match func.op(value) {
        Op::Cast(Cast::SExt | Cast::ZExt | Cast::Trunc) => arg(0),
        Op::Binary(BinOp::Add | BinOp::PtrAdd) => arg(0)?.checked_add(arg(1)?),
        Op::Binary(BinOp::Mul) => arg(0)?.checked_mul(func.as_const(args[1])? as i64),
        Op::Binary(BinOp::Shl) => arg(0)?.checked_mul(1 << (func.as_const(args[1])? % 32)),
        _ => None,
    }
}
