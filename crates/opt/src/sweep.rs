//! Drops the instructions and block parameters that nothing needs.
//!
//! It marks from effects, branches and returns, so dead cycles through loops go too.

use smallvec::SmallVec;
use weftcl_ir::cfg::Cfg;
use weftcl_ir::{Function, Op, Table, Terminator, Value};

use crate::calls::Effects;
use crate::context::Context;
use crate::edit::{incoming, outgoing};

pub fn sweep(func: &mut Function, cx: Context) {
    sweep_except(func, &Cfg::new(func), |func, value| match func.op(value) {
        op @ Op::Call(_) => cx.effects(op) > Effects::Reads,
        Op::Result(_) => func.op(func.args(value)[0]) == Op::CallIndirect,
        op => op.has_effect(),
    });
}

/// Keeps the values for which `is_root` holds, and what they need.
pub fn sweep_except(func: &mut Function, cfg: &Cfg, is_root: impl Fn(&Function, Value) -> bool) {
    let mut live = Table::filled(func.values.len(), false);
    let mut params = Table::filled(func.values.len(), (Function::ENTRY, 0));
    let mut work = func.blocks[Function::ENTRY].params.clone();
    for &block in &cfg.order {
        let data = &func.blocks[block];
        (0u32..).zip(&data.params).for_each(|(index, &param)| params[param] = (block, index));
        work.extend(data.params.iter().chain(&data.insts).filter(|&&value| is_root(func, value)));
        match &data.term {
            Terminator::Jump(_) => {}
            Terminator::Branch(condition, _) => work.push(*condition),
            Terminator::Return(values) => work.extend(values),
        }
    }
    while let Some(value) = work.pop() {
        if std::mem::replace(&mut live[value], true) {
            continue;
        }
        work.extend(func.args(value).iter().filter(|&&arg| !live[arg]));
        if func.op(value) == Op::Param {
            let (block, index) = params[value];
            work.extend(incoming(func, cfg, block).map(|edge| edge.get(func).args[index as usize]));
        }
    }

    for &block in &cfg.order {
        func.blocks[block].insts.retain(|&inst| live[inst]);
        for edge in outgoing(func, block) {
            let params = &func.blocks[edge.get(func).to].params;
            if params.iter().any(|&param| !live[param]) {
                let pairs = params.iter().zip(&edge.get(func).args);
                let kept: SmallVec<_> = pairs.filter(|(p, _)| live[**p]).map(|(_, &a)| a).collect();
                edge.get_mut(func).args = kept;
            }
        }
    }
    for block in func.blocks.keys() {
        if cfg.is_reachable(block) {
            func.blocks[block].params.retain(|&param| live[param]);
        } else {
            func.blocks[block] = Default::default();
        }
    }
}
