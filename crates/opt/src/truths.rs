//! Gives the type `I1` to block parameters that only ever hold zero or one.
//!
//! C keeps its flags in integers. As truth values they need no comparing, and become masks.

use weftcl_ir::cfg::Cfg;
use weftcl_ir::{BinOp, Builder, Cast, Cmp, Function, Op, Table, Type, Value};

use crate::edit::incoming;

/// Says whether it found any. Leaves the conversions for folding to cancel.
pub fn narrow_truths(func: &mut Function) -> bool {
    let cfg = Cfg::new(func);
    let is_flag = find_flags(func, &cfg);
    let mut any = false;
    for &block in &cfg.order[1..] {
        for index in 0..func.blocks[block].params.len() {
            let param = func.blocks[block].params[index];
            if !is_flag[param] || func.ty(param) == Type::I1 {
                continue;
            }
            for edge in incoming(func, &cfg, block).collect::<Vec<_>>() {
                let (arg, loc) = (edge.get(func).args[index], func.blocks[edge.from].loc);
                let truth = Builder { func, block: edge.from, loc }.cmp_imm(Cmp::Ne, arg, 0);
                edge.get_mut(func).args[index] = truth;
            }
            let truth = func.new_value(Op::Param, Type::I1, &[], Default::default());
            func.values[param].op = Op::Cast(Cast::ZExt);
            func.values[param].args.push(truth);
            func.blocks[block].params[index] = truth;
            func.blocks[block].insts.insert(0, param);
            any = true;
        }
    }
    any
}

/// Starts by taking every parameter for a flag, and strikes out those that are given anything else.
fn find_flags(func: &Function, cfg: &Cfg) -> Table<Value, bool> {
    let may_be =
        |value| func.as_const(value).is_none_or(|bits| bits <= 1) && !func.ty(value).is_float();
    let mut is_flag: Table<Value, bool> = func.values.keys().map(may_be).collect();
    func.blocks[Function::ENTRY].params.iter().for_each(|&param| is_flag[param] = false);
    let mut again = true;
    while std::mem::take(&mut again) {
        for &block in &cfg.order {
            for &inst in func.blocks[block].insts.iter().filter(|&&inst| func.ty(inst) != Type::I1)
            {
                let args = func.args(inst);
                is_flag[inst] &= match func.op(inst) {
                    Op::Cast(Cast::SExt) if func.ty(args[0]) == Type::I1 => false,
                    Op::Cast(Cast::ZExt | Cast::SExt | Cast::Trunc) => is_flag[args[0]],
                    Op::Binary(BinOp::And | BinOp::Or) => is_flag[args[0]] && is_flag[args[1]],
                    Op::Select => is_flag[args[1]] && is_flag[args[2]],
                    _ => false,
                };
            }
            for edge in func.blocks[block].term.edges() {
                for (&arg, &param) in edge.args.iter().zip(&func.blocks[edge.to].params) {
                    if !is_flag[arg] && std::mem::take(&mut is_flag[param]) {
                        again |= cfg.position(edge.to) <= cfg.position(block);
                    }
                }
            }
        }
    }
    is_flag
}
