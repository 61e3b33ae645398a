//! Takes `max(x, y) < n` back to `x < n && y < n`. LLVM joins such tests for a GPU, and the result
//! hides the bounds of each id.

use weftcl_ir::BinOp::{And, Or, SMax, SMin, UMax, UMin};
use weftcl_ir::cfg::Cfg;
use weftcl_ir::{Builder, Cmp, Function, Op, Table, Type, Value};

/// Enough for three dimensions. It also bounds the work.
const DEPTH: u32 = 2;

pub fn split_guards(func: &mut Function) {
    let cfg = Cfg::new(func);
    let mut computed_with = Table::filled(func.values.len(), false);
    for inst in cfg.insts(func) {
        let only_compares =
            matches!(func.op(inst), Op::Cmp(_) | Op::Binary(SMax | SMin | UMax | UMin));
        func.args(inst).iter().for_each(|&arg| computed_with[arg] |= !only_compares);
    }
    for &block in &cfg.order {
        for inst in std::mem::take(&mut func.blocks[block].insts) {
            if let (Op::Cmp(cmp), &[left, right]) = (func.op(inst), func.args(inst)) {
                let mut b = Builder { loc: func.values[inst].loc, func, block };
                if let Some((op, halves)) = split(&mut b, cmp, [left, right], &computed_with, DEPTH)
                {
                    (func.values[inst].op, func.values[inst].args) = (op, halves[..].into());
                }
            }
            func.blocks[block].insts.push(inst);
        }
    }
}

/// Two tests, and what joins them. An extreme that is needed anyway is left whole.
fn split(
    b: &mut Builder,
    cmp: Cmp,
    sides: [Value; 2],
    computed_with: &Table<Value, bool>,
    depth: u32,
) -> Option<(Op, [Value; 2])> {
    // For each side, the extreme of which both operands must pass.
    let extremes = match cmp {
        Cmp::SLt | Cmp::SLe if depth > 0 => [SMax, SMin],
        Cmp::ULt | Cmp::ULe if depth > 0 => [UMax, UMin],
        _ => return None,
    };
    let (side, op) = (0..2).find_map(|side| match b.func.op(sides[side]) {
        Op::Binary(op) if extremes.contains(&op) && !computed_with[sides[side]] => Some((side, op)),
        _ => None,
    })?;
    let halves = [0, 1].map(|half| {
        let mut sides = sides;
        sides[side] = b.func.args(sides[side])[half];
        match split(b, cmp, sides, computed_with, depth - 1) {
            Some((op, halves)) => b.inst(op, Type::I1, &halves),
            None => b.cmp(cmp, sides[0], sides[1]),
        }
    });
    Some((Op::Binary(if op == extremes[side] { And } else { Or }), halves))
}
