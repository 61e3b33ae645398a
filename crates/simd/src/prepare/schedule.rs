//! Reorders a block whose vectors do not fit the registers.
//!
//! Code on `float16` arrives one operation at a time across all components, which keeps every
//! component alive throughout. Computing each value only when it is needed finishes one component
//! before the next. The new order is kept only if it needs clearly fewer registers.

use weftcl_ir::{Function, Table, Type, Value};

use crate::analysis::Analysis;

/// `registers` is how many one vector of work-items may use. Keeps the control-flow graph.
pub fn relieve(func: &mut Function, analysis: &Analysis, registers: u32) {
    let mut alive = Table::filled(func.values.len(), false);
    let mut pending = Table::filled(func.values.len(), false);
    for &block in &analysis.order.blocks {
        let insts = &func.blocks[block].insts;
        let before = excess(func, analysis, insts, &mut alive, registers);
        if before > insts.len() as u64 {
            let lazy = on_demand(func, insts, &mut pending);
            if 3 * excess(func, analysis, &lazy, &mut alive, registers) < 2 * before {
                func.blocks[block].insts = lazy;
            }
        }
    }
}

/// The sum, over the instructions, of how far the vectors made in the block exceed the registers.
/// A vector that no later instruction of the block uses can go to memory at once, and is free.
fn excess(
    func: &Function,
    analysis: &Analysis,
    insts: &[Value],
    alive: &mut Table<Value, bool>,
    registers: u32,
) -> u64 {
    let size = |value: Value| {
        let is_vector = !analysis.shapes[value].lanes.is_affine() && func.ty(value) != Type::Void;
        u32::from(is_vector) * func.ty(value).bytes().div_ceil(4)
    };
    let own: rustc_hash::FxHashSet<_> = insts.iter().collect();
    let (mut live, mut total) = (0, 0);
    for &inst in insts.iter().rev() {
        live -= if std::mem::take(&mut alive[inst]) { size(inst) } else { 0 };
        for &arg in func.args(inst).iter().filter(|arg| own.contains(arg)) {
            live += if std::mem::replace(&mut alive[arg], true) { 0 } else { size(arg) };
        }
        total += u64::from(live.saturating_sub(registers));
    }
    total
}

/// Memory accesses and calls keep their order; a pure instruction comes just before its first use.
fn on_demand(func: &Function, insts: &[Value], pending: &mut Table<Value, bool>) -> Vec<Value> {
    let used: rustc_hash::FxHashSet<_> = insts.iter().flat_map(|&inst| func.args(inst)).collect();
    insts.iter().for_each(|&inst| pending[inst] = true);
    let mut order = Vec::with_capacity(insts.len());
    for &root in insts.iter().filter(|inst| !func.op(**inst).is_pure() || !used.contains(inst)) {
        let mut stack = vec![root];
        while let Some(&top) = stack.last() {
            match func.args(top).iter().find(|&&arg| pending[arg]) {
                Some(&arg) => stack.push(arg),
                None => order.extend(stack.pop().inspect(|&done| pending[done] = false)),
            }
        }
    }
    order
}
