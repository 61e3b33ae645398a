//! Hands called functions what only the kernel can work out, as further parameters.
//!
//! Ids depend on how work-items become threads, and the places of variables come with the launch.
//! Afterwards only the kernel asks for either, so no other pass has to think about calls.

use weftcl_ir::{FuncId, Function, Module, Op, Query, Table, Type, Value};

use crate::edit::{keep, rewrite};
use crate::machine::Machine;

fn is_context(op: Op) -> bool {
    match op {
        Op::Query(query, _) => !matches!(query, Query::SubGroupLane | Query::SubGroupWidth),
        Op::GlobalAddr(_) => true,
        _ => matches!(Machine::of(op), Some(Machine::Field(_))),
    }
}

pub fn pass_context(module: &mut Module, kernel: FuncId) {
    let needs = find_needs(module, kernel);
    if needs.values().all(Vec::is_empty) {
        return;
    }
    for (id, own) in needs.iter() {
        let func = &mut module.functions[id];
        if !func.is_defined() {
            continue;
        }
        func.params.extend(own.iter().map(|_| Type::I64));
        let params: Vec<Value> =
            own.iter().map(|_| func.new_param(Function::ENTRY, Type::I64)).collect();
        let param = |op| own.iter().position(|&each| each == op).map(|index| params[index]);
        rewrite(func, |b, inst| {
            let wanted = match b.func.op(inst) {
                Op::Call(callee) => &needs[callee],

                op => return param(op),
            };
            for &op in wanted {
                let value = param(op).unwrap_or_else(|| b.inst(op, Type::I64, &[]));
                b.func.values[inst].args.push(value);
            }
            keep(b, inst);
            Some(inst)
        });
    }
}

/// What each function and its callees ask for.
fn find_needs(module: &Module, kernel: FuncId) -> Table<FuncId, Vec<Op>> {
    let mut needs: Table<FuncId, Vec<Op>> = Table::filled(module.functions.len(), Vec::new());
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (id, func) in module.functions.iter().filter(|each| each.0 != kernel) {
            for op in crate::kernel::ops_of(func) {
                let mut more = match op {
                    Op::Call(callee) => needs[callee].clone(),
                    _ if is_context(op) => vec![op],
                    _ => continue,
                };
                more.retain(|op| !needs[id].contains(op));
                changed |= !more.is_empty();
                needs[id].extend(more);
            }
        }
    }
    needs
}
