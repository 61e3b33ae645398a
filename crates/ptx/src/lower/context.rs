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
    let (needs, indirect) = find_needs(module, kernel);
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
                Op::CallIndirect => &indirect,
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

/// What each function and its callees ask for, and the one list of all whose address is taken.
fn find_needs(module: &Module, kernel: FuncId) -> (Table<FuncId, Vec<Op>>, Vec<Op>) {
    let mut needs: Table<FuncId, Vec<Op>> = Table::filled(module.functions.len(), Vec::new());
    let (mut indirect, mut addressed) = (Vec::new(), Vec::new());
    let add = |list: &mut Vec<Op>, more: &[Op]| {
        let before = list.len();
        more.iter().for_each(|op| list.extend((!list.contains(op)).then_some(op)));
        list.len() > before
    };
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (id, func) in module.functions.iter() {
            for op in crate::kernel::ops_of(func) {
                let more = match op {
                    Op::FuncAddr(callee) => {
                        addressed.extend((!addressed.contains(&callee)).then_some(callee));
                        changed |= add(&mut indirect, &needs[callee]);
                        changed |= add(&mut needs[callee], &indirect);
                        continue;
                    }
                    _ if id == kernel => continue,
                    Op::Call(callee) => needs[callee].clone(),
                    Op::CallIndirect => indirect.clone(),
                    _ if is_context(op) => vec![op],
                    _ => continue,
                };
                changed |= add(&mut needs[id], &more);
            }
        }
    }
    addressed.into_iter().for_each(|id| needs[id].clone_from(&indirect));
    (needs, indirect)
}
