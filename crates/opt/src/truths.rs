//! Gives the type `I1` to block parameters that only ever hold zero or one.
//!
//! C keeps its flags in integers. As truth values they need no comparing, and become masks.

use weftcl_ir::cfg::Cfg;
use weftcl_ir::{BinOp, Builder, Cast, Cmp, Function, Op, Table, Type, Value};

use crate::edit::retype_params;

/// Says whether it found any. Leaves the conversions for folding to cancel.
pub fn narrow_truths(func: &mut Function) -> bool {
    let cfg = Cfg::new(func);
    let is_flag = find_flags(func, &cfg);
    let truth = |b: &mut Builder, arg| b.cmp_imm(Cmp::Ne, arg, 0);
    retype_params(func, &cfg, Type::I1, |ty, param| ty != Type::I1 && is_flag[param], truth)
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
