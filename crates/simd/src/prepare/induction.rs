//! Splits a counter that starts from an id into that start and a count that all work-items share.
//!
//! `for (i = id; i < n; i += size)` becomes `i = id + k`. Then `i` keeps its stride across a
//! barrier, where `k` is saved once, and addresses made from it have a loop-invariant part.

use weftcl_ir::{BinOp, Builder, Function, Op};

use crate::analysis::{Analysis, Lanes, Shape};

/// Needs canonical loops, and the analysis for a work-group. Keeps the control-flow graph.
pub fn split(func: &mut Function, group: &Analysis) {
    for (id, each) in group.flow.loops.loops.iter() {
        let (header, latch) = (each.header, each.latches[0]);
        let mut preds = group.flow.cfg.preds[header].iter().copied();
        let Some(before) = preds.find(|&pred| !group.flow.loops.contains(id, pred)) else {
            continue;
        };
        for index in 0..func.blocks[header].params.len() {
            let param = func.blocks[header].params[index];
            let [start, next] = [before, latch].map(|b| func.blocks[b].term.edges()[0].args[index]);
            let (Op::Binary(op), &[left, right]) = (func.op(next), func.args(next)) else {
                continue;
            };
            let step = match op {
                BinOp::Add | BinOp::Sub | BinOp::PtrAdd if left == param => right,
                BinOp::Add if right == param => left,
                _ => continue,
            };
            let from_id = |shape: &Shape| *shape != Shape::UNIFORM && shape.lanes != Lanes::Varying;
            if !group.shapes.get(start).is_some_and(from_id)
                || group.shapes.get(step) != Some(&Shape::UNIFORM)
            {
                continue;
            }

            let ty = func.ty(param);
            let count = func.new_value(Op::Param, ty, &[], func.values[param].loc);
            func.blocks[header].params[index] = count;
            let (join, advance) =
                if op == BinOp::PtrAdd { (op, BinOp::Add) } else { (BinOp::Add, op) };
            func.values[param].op = Op::Binary(join);
            func.values[param].args = [start, count][..].into();
            func.blocks[header].insts.insert(0, param);
            let next = Builder::at(func, latch).binary(advance, count, step);
            let zero = func.constant(ty, 0);
            for (block, value) in [(before, zero), (latch, next)] {
                func.blocks[block].term.edges_mut()[0].args[index] = value;
            }
        }
    }
}
