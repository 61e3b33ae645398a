//! What the vectoriser needs of the functions that a kernel still calls.

use weftcl_ir::cfg::Cfg;
use weftcl_ir::{FuncId, Function, Module, Op, Query, Table, Type};

use super::{add_param, rewrite_insts};

/// Marks the functions that pass `test` and all that call them.
pub fn reaching(module: &Module, test: impl Fn(&Function) -> bool) -> Table<FuncId, bool> {
    let mut marked = Table::filled(module.functions.len(), false);
    let mut callers = Table::filled(module.functions.len(), Vec::new());
    let mut work = Vec::new();
    for (id, func) in module.functions.iter().filter(|(_, func)| func.is_defined()) {
        work.extend(test(func).then_some(id));
        for inst in Cfg::new(func).insts(func) {
            if let Op::Call(callee) = func.op(inst) {
                callers[callee].push(id);
            }
        }
    }
    while let Some(id) = work.pop() {
        if !std::mem::replace(&mut marked[id], true) {
            work.extend(&callers[id]);
        }
    }
    marked
}

/// Whether a reachable instruction passes `test`.
pub fn has(func: &Function, test: impl Fn(Op) -> bool) -> bool {
    Cfg::new(func).insts(func).any(|inst| test(func.op(inst)))
}

pub fn is_id(op: Op) -> bool {
    matches!(
        op,
        Op::Query(Query::GlobalId | Query::LocalId | Query::GroupId | Query::SubGroupLane, _)
    )
}

/// The functions that have no effect and no private objects.
pub fn lane_free(module: &Module) -> Table<FuncId, bool> {
    let bound = |op| matches!(op, Op::SlotAddr(_)) || op.has_effect() && !matches!(op, Op::Call(_));
    reaching(module, |func| has(func, bound)).values().map(|bound| !bound).collect()
}

/// Hands work-item ids down as arguments, so that only the kernel asks for them.
pub fn pass_ids(module: &mut Module, kernel: FuncId) {
    let mut asked: Vec<Op> = Vec::new();
    for (_, func) in module.functions.iter().filter(|(id, f)| *id != kernel && f.is_defined()) {
        for op in Cfg::new(func).insts(func).map(|inst| func.op(inst)) {
            asked.extend((is_id(op) && !asked.contains(&op)).then_some(op));
        }
    }
    for query in asked {
        let needs = reaching(module, |func| has(func, |op| op == query));
        for id in module.functions.keys().filter(|&id| id == kernel || needs[id]) {
            let func = &mut module.functions[id];
            let param = (id != kernel).then(|| add_param(func, Type::I64));
            rewrite_insts(func, |b, inst| match b.func.op(inst) {
                Op::Call(callee) if needs[callee] => {
                    let id = param.unwrap_or_else(|| b.inst(query, Type::I64, &[]));
                    b.func.values[inst].args.push(id);
                    None
                }
                op => param.filter(|_| op == query),
            });
        }
    }
}
