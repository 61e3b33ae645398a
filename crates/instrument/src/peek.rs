//! Finds the plain loads that only guess at what atomic operations are changing.
//!
//! OpenCL C 1.x has no atomic load. So kernels read a location plainly before they compare and
//! exchange it, and spin on a volatile one. Neither counts as a race with an atomic write.

use rustc_hash::FxHashSet;
use weftcl_ir::cfg::{Flow, LoopId};
use weftcl_ir::{AtomicOp, Block, Function, Op, Table, Value};

/// How far two addresses are compared.
const DEPTH: u32 = 8;

pub fn peeks(func: &Function) -> FxHashSet<Value> {
    let flow = Flow::new(func);
    let homes = flow.cfg.homes(func);
    let (mut loads, mut peeks) = (Vec::new(), FxHashSet::default());
    for &block in &flow.cfg.order {
        for &inst in &func.blocks[block].insts {
            match func.op(inst) {
                Op::Load(access) => {
                    let address = func.args(inst)[0];
                    let spins = |id| is_invariant(func, &flow, &homes, id, address, DEPTH);
                    if access.volatile && flow.loops.innermost[block].is_some_and(spins) {
                        peeks.insert(inst);
                    }
                    loads.push((block, inst));
                }
                Op::Atomic(atomic) if settles(atomic.op) => {
                    let leads_here = |&&(at, load): &&(Block, Value)| {
                        flow.dominators.dominates(at, block)
                            && are_alike(func, func.args(load)[0], func.args(inst)[0], DEPTH)
                    };
                    peeks.extend(loads.iter().filter(leads_here).map(|load| load.1));
                }
                _ => {}
            }
        }
    }
    peeks
}

/// Whether an operation gives the right result even after a guess that was out of date.
fn settles(op: AtomicOp) -> bool {
    use AtomicOp::*;
    matches!(op, CmpXchg | Xchg | And | Or | SMin | SMax | UMin | UMax)
}

fn are_alike(func: &Function, a: Value, b: Value, depth: u32) -> bool {
    let (op, args) = (func.op(a), func.args(a).iter().zip(func.args(b)));
    a == b
        || (depth > 0 && op == func.op(b) && (op.is_pure() || matches!(op, Op::Load(_))))
            && args.into_iter().all(|(&a, &b)| are_alike(func, a, b, depth - 1))
}

fn is_invariant(
    func: &Function,
    flow: &Flow,
    homes: &Table<Value, Option<Block>>,
    id: LoopId,
    value: Value,
    depth: u32,
) -> bool {
    let mut args = func.args(value).iter();
    homes[value].is_none_or(|home| !flow.loops.contains(id, home))
        || (depth > 0 && func.op(value).is_pure())
            && args.all(|&arg| is_invariant(func, flow, homes, id, arg, depth - 1))
}
