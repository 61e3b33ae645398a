//! Gives a loop that starts at different places, but makes the same trips, a counter from zero.
//!
//! In `for (i = get_local_id(0); i < 256; i += 64)` every work-item of 64 makes four trips. With
//! `i = id + k` and a test of `k`, the vectoriser sees that, and so does unrolling.

use weftcl_ir::cfg::{Flow, LoopId};
use weftcl_ir::{BinOp, Builder, Cmp, Function, Op, Terminator, Value};

use crate::context::Context;
use crate::loops::{preheader, with_preheaders};
use crate::range::Range;
use crate::simplify::{GREATER, LESS, Relation, consequences};
use crate::trips::Simulation;

struct Counted {
    id: LoopId,
    /// Which of the header's parameters steps.
    index: usize,
    step: i64,
    /// The comparison, and the result that keeps the loop going.
    test: (Value, bool),
    /// The new counter's value on the last trip.
    last: i64,
}

/// Says whether it changed any loop.
pub fn count_from_zero(func: &mut Function, cx: Context) -> bool {
    let flow = with_preheaders(func);
    if flow.loops.loops.is_empty() {
        return false;
    }
    let ranges = Simulation::new(func, &flow, cx.known);
    let found = flow.loops.loops.keys().filter_map(|id| find(func, &flow, &ranges, id));
    let found: Vec<Counted> = found.collect();
    found.iter().for_each(|counted| rewrite(func, &flow, counted));
    !found.is_empty()
}

/// The truth values that are tested on every trip, each with the result that keeps the loop going.
pub fn exit_tests(func: &Function, flow: &Flow, id: LoopId) -> impl Iterator<Item = (Value, bool)> {
    let body = &flow.loops.loops[id];
    let always = body.blocks.iter().filter(move |&&block| {
        flow.loops.innermost[block] == Some(id) && flow.dominators.dominates(block, body.latches[0])
    });
    let tests = always.filter_map(move |&block| {
        let Terminator::Branch(condition, edges) = &func.blocks[block].term else { return None };
        let leaves = edges.iter().position(|edge| !flow.loops.contains(id, edge.to))?;
        Some(consequences(func, *condition, leaves == 1))
    });
    tests.flatten()
}

fn find(func: &Function, flow: &Flow, ranges: &Simulation, id: LoopId) -> Option<Counted> {
    let body = &flow.loops.loops[id];
    let header = &func.blocks[body.header];
    let arg = |from, index: usize| func.blocks[from].term.edges()[0].args[index];
    exit_tests(func, flow, id).find_map(|test| {
        let relation = Relation::of(func, test.0, test.1)?;
        let below = if relation.outcomes & GREATER == 0 { relation } else { relation.mirrored() };
        // A loop that LLVM has rotated tests the next value.
        let values = |index| [header.params[index], arg(body.latches[0], index)];
        let index = (0..header.params.len()).find(|&index| values(index).contains(&below.left))?;
        let (ty, [param, next]) = (func.ty(below.left), values(index));
        let (Op::Binary(BinOp::Add), &[from, step]) = (func.op(next), func.args(next)) else {
            return None;
        };
        let (step, bound) =
            (ty.signed(func.as_const(step)?), ty.signed(func.as_const(below.right)?));
        let start = ranges.range(arg(preheader(flow, id), index));
        let fits = bound.checked_add(step).is_some_and(|end| end <= Range::full(ty).hi);
        let rises = from == param && step > 0 && below.outcomes & (LESS | GREATER) == LESS;
        let bound = if below.left == param { bound } else { bound.checked_sub(step)? };
        if !rises || !fits || start.lo < 0 || start.lo == start.hi || start.hi >= bound {
            return None;
        }
        let highest = bound - i64::from(below.outcomes == LESS);
        let last = |start: i64| (highest - start) / step * step;
        (last(start.lo) == last(start.hi)).then(|| Counted {
            id,
            index,
            step,
            test,
            last: last(start.lo),
        })
    })
}

fn rewrite(func: &mut Function, flow: &Flow, &Counted { id, index, step, test, last }: &Counted) {
    let body = &flow.loops.loops[id];
    let (old, latch) = (func.blocks[body.header].params[index], body.latches[0]);
    let ty = func.ty(old);
    let counter = func.new_value(Op::Param, ty, &[], Default::default());
    let [zero, last] = [0, last].map(|number| func.constant(ty, number as u64));
    let loc = func.values[test.0].loc;
    let next = Builder { func, block: latch, loc }.binary_imm(BinOp::Add, counter, step);
    let mut pass =
        |from, arg| std::mem::replace(&mut func.blocks[from].term.edges_mut()[0].args[index], arg);
    let start = pass(preheader(flow, id), zero);
    pass(latch, next);

    let header = &mut func.blocks[body.header];
    header.params[index] = counter;
    header.insts.insert(0, old);
    let mut redefine = |value: Value, op, args: [Value; 2]| {
        let data = &mut func.values[value];
        (data.op, data.args, data.loc) = (op, args.into_iter().collect(), loc);
    };
    redefine(old, Op::Binary(BinOp::Add), [start, counter]);
    match test {
        (test, true) => redefine(test, Op::Cmp(Cmp::SLe), [counter, last]),
        (test, false) => redefine(test, Op::Cmp(Cmp::SLt), [last, counter]),
    }
}
