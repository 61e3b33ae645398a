//! Gives the type `I32` to `I64` block parameters whose high half nothing looks at.
//!
//! In `for (int i = get_global_id(0); i < n; i += get_global_size(0))`, LLVM's optimiser carries the
//! 64-bit sum round the loop and truncates it on each trip. The stride of `i` is lost on the way.

use weftcl_ir::cfg::Cfg;
use weftcl_ir::{BinOp, Builder, Cast, Function, Op, Table, Terminator, Type, Value};

use crate::edit::retype_params;

/// Says whether it found any. Leaves the conversions for folding to cancel.
pub fn narrow_counters(func: &mut Function) -> bool {
    let cfg = Cfg::new(func);
    let is_wide = find_wide(func, &cfg);
    let narrow = |b: &mut Builder, arg| b.cast(Cast::Trunc, Type::I32, arg);
    retype_params(func, &cfg, Type::I32, |ty, param| ty == Type::I64 && !is_wide[param], narrow)
}

/// The values whose high half matters.
fn find_wide(func: &Function, cfg: &Cfg) -> Table<Value, bool> {
    use BinOp::{Add, And, Mul, Or, Shl, Sub, Xor};
    let mut is_wide = Table::filled(func.values.len(), false);
    let mut again = true;
    while std::mem::take(&mut again) {
        for &block in cfg.order.iter().rev() {
            let data = &func.blocks[block];
            if let Terminator::Return(values) = &data.term {
                values.iter().for_each(|&value| is_wide[value] = true);
            }
            for edge in data.term.edges() {
                for (&arg, &param) in edge.args.iter().zip(&func.blocks[edge.to].params) {
                    again |= is_wide[param] && !std::mem::replace(&mut is_wide[arg], true);
                }
            }
            for &inst in data.insts.iter().rev() {
                let reads_high = match func.op(inst) {
                    Op::Cast(Cast::Trunc) => false,
                    Op::Binary(Add | Sub | Mul | And | Or | Xor | Shl) | Op::Select => {
                        is_wide[inst]
                    }
                    _ => true,
                };
                for &arg in func.args(inst).iter().filter(|_| reads_high) {
                    again |= !std::mem::replace(&mut is_wide[arg], true);
                }
            }
        }
    }
    is_wide
}
