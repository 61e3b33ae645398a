//! Lets a loop that waits for another work-item give way to it.
//!
//! Lanes of one vector run in step, so a lane that holds a lock would wait for ever for the lanes
//! that spin on it. Each turn of such a loop therefore ends its region, like a barrier that waits
//! for nobody.

use weftcl_ir::cfg::{Flow, LoopId};
use weftcl_ir::{AtomicOp, Block, Function, Op, Space, Table, Type, Value};
use weftcl_opt::inspect::used_values;

pub fn polls(func: &Function) -> bool {
    !polling_latches(func).is_empty()
}

/// Ends each turn of each polling loop with a `Barrier`, and lists those.
pub fn insert_yields(func: &mut Function) -> Vec<Value> {
    let latches = polling_latches(func).into_iter();
    latches
        .map(|latch| weftcl_ir::Builder::at(func, latch).inst(Op::Barrier, Type::Void, &[]))
        .collect()
}

/// Whether an instruction may see a change made by a work-item that it is not in step with.
pub fn observes(op: Op) -> bool {
    match op {
        Op::Load(access) => access.volatile && access.space != Space::Private,
        Op::Atomic(atomic) => atomic.op != AtomicOp::Store,
        _ => false,
    }
}

fn polling_latches(func: &Function) -> Vec<Block> {
    if !super::callees::has(func, observes) {
        return Vec::new();
    }
    let flow = Flow::new(func);
    let homes = flow.cfg.homes(func);
    let used = used_values(func, &flow.cfg);

    let polls = |id: LoopId| {
        let inside = |value: Value| homes[value].is_some_and(|home| flow.loops.contains(id, home));
        let insts = || flow.loops.loops[id].blocks.iter().flat_map(|&b| &func.blocks[b].insts);
        let mut changes = Table::filled(func.values.len(), false);
        let varies = |changes: &Table<Value, bool>, value: Value| {
            changes[value] || inside(value) && func.op(value) == Op::Param
        };
        for &inst in insts() {
            let op = func.op(inst);
            changes[inst] = op.has_effect()
                || matches!(op, Op::Result(_))
                || func.args(inst).iter().any(|&arg| varies(&changes, arg));
        }
        // A loop that retries with the value it last saw makes progress whatever the others do.
        let retries = |&inst: &Value| {
            matches!(func.op(inst), Op::Atomic(atomic) if atomic.op == AtomicOp::CmpXchg)
                && varies(&changes, func.args(inst)[1])
        };
        let retried: Vec<_> = insts().filter(|i| retries(i)).map(|&i| func.args(i)[0]).collect();
        insts().any(|&inst| {
            let (op, args) = (func.op(inst), func.args(inst));
            let counts = matches!(op, Op::Atomic(a) if matches!(a.op, AtomicOp::Add | AtomicOp::Sub | AtomicOp::FAdd))
                && func.as_const(args[1]) != Some(0);
            observes(op)
                && used[inst]
                && !counts
                && !varies(&changes, args[0])
                && !retried.contains(&args[0])
        })
    };
    let loops = flow.loops.loops.iter().filter(|(id, _)| polls(*id));
    loops.flat_map(|(_, each)| each.latches.iter().copied()).collect()
}
