//! Undoes strength reduction: gives a loop one counter from zero in the place of many that step.
//!
//! LLVM's back ends, which make PTX and SPIR-V, turn each subscript into a pointer that steps, and
//! end the loop when some counter equals its last value. Such pointers differ between work-items,
//! so they would be vectors of 64 bits, and be saved at every barrier. As `start + count * step`
//! they have a base and an offset again, and the count has a range.

use weftcl_ir::cfg::{Flow, LoopId};
use weftcl_ir::{BinOp, Block, Builder, Cast, Cmp, Function, Op, Table, Type, Value};

use crate::counters::exit_tests;
use crate::loops::{preheader, with_preheaders};
use crate::simplify::{GREATER, LESS, Relation};

/// A parameter of the header to which each trip adds the same.
#[derive(Clone, Copy)]
struct Induction {
    index: usize,
    param: Value,
    op: BinOp,
    start: Value,
    step: Value,
}

/// Says whether it changed any loop. Leaves the parameters that it replaces unused.
pub fn recount(func: &mut Function) -> bool {
    let flow = with_preheaders(func);
    if flow.loops.loops.is_empty() {
        return false;
    }
    let homes = flow.cfg.homes(func);
    let changed = flow.loops.loops.keys().filter(|&id| rewrite(func, &flow, &homes, id).is_some());
    changed.count() > 0
}

fn rewrite(
    func: &mut Function,
    flow: &Flow,
    homes: &Table<Value, Option<Block>>,
    id: LoopId,
) -> Option<()> {
    let body = &flow.loops.loops[id];
    let (header, before, latch) = (body.header, preheader(flow, id), body.latches[0]);
    let is_invariant = |value| match homes.get(value) {
        Some(Some(home)) => !flow.loops.contains(id, *home),
        _ => func.as_const(value).is_some(),
    };
    let arg = |from: Block, index: usize| func.blocks[from].term.edges()[0].args[index];
    let inductions = func.blocks[header].params.iter().enumerate().filter_map(|(index, &param)| {
        let next = arg(latch, index);
        let (op, step) = match (func.op(next), func.args(next)) {
            (Op::Binary(op @ (BinOp::Add | BinOp::PtrAdd)), &[a, b]) if a == param => (op, b),
            (Op::Binary(op @ BinOp::Add), &[a, b]) if b == param => (op, a),
            _ => return None,
        };
        let usable = is_invariant(step) && func.ty(param).bits() >= 32;
        usable.then(|| Induction { index, param, op, start: arg(before, index), step })
    });
    let inductions: Vec<Induction> = inductions.collect();
    let (test, tested, ahead, end) = exit_tests(func, flow, id).find_map(|test| {
        let relation =
            Relation::of(func, test.0, test.1).filter(|it| it.outcomes == LESS | GREATER)?;
        let side = if is_invariant(relation.right) { relation } else { relation.mirrored() };
        let tested =
            inductions.iter().find(|it| [it.param, arg(latch, it.index)].contains(&side.left))?;
        is_invariant(side.right).then_some((test, *tested, side.left != tested.param, side.right))
    })?;
    let (ty, step) = (func.ty(tested.param), func.as_const(tested.step)?);
    let step = ty.signed(step);

    // The count on the trip that ends the loop.
    let mut b = Builder { loc: func.values[test.0].loc, func, block: before };
    let [from, to] = if step < 0 { [end, tested.start] } else { [tested.start, end] };
    let distance = b.binary(BinOp::Sub, to, from);
    let steps = match b.func.as_const(distance) {
        _ if step.unsigned_abs() == 1 => distance,
        Some(distance @ 1..) if distance.is_multiple_of(step.unsigned_abs()) => {
            b.func.constant(ty, distance / step.unsigned_abs())
        }
        _ => return None,
    };
    let last = b.binary_imm(BinOp::Sub, steps, ahead.into());
    let is_short = b.func.as_const(last).is_some_and(|last| last < 1 << 31);
    let ty = if is_short { Type::I32 } else { ty };
    let last = b.cast(Cast::Trunc, ty, last);

    let (count, zero) = (b.func.new_param(header, ty), b.int(ty, 0));
    b.block = latch;
    let next = b.binary_imm(BinOp::Add, count, 1);
    for (from, arg) in [(before, zero), (latch, next)] {
        b.func.blocks[from].term.edges_mut()[0].args.push(arg);
    }
    b.block = header;
    let rest = std::mem::take(&mut b.func.blocks[header].insts);
    for Induction { index, param, op, start, step } in inductions {
        let ty = b.ty(param);
        let trips = b.resize(ty, count, false);
        let moved = b.binary(BinOp::Mul, trips, step);
        b.func.blocks[header].params[index] = b.func.new_value(Op::Param, ty, &[], b.loc);
        let data = &mut b.func.values[param];
        (data.op, data.args) = (Op::Binary(op), [start, moved][..].into());
        b.func.blocks[header].insts.push(param);
    }
    b.func.blocks[header].insts.extend(rest);
    let data = &mut b.func.values[test.0];
    (data.op, data.args) = match test.1 {
        true => (Op::Cmp(Cmp::ULt), [count, last][..].into()),
        false => (Op::Cmp(Cmp::ULe), [last, count][..].into()),
    };
    Some(())
}
