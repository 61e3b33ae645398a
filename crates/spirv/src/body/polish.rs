//! The last steps on a function, which need to know how often each value is used.

use weftcl_ir::{BinOp, Builder, Op, Table, UnOp, Value};

use super::Body;

impl Body<'_, '_> {
    /// Fuses each sum with a product that nothing else uses, as the front end for OpenCL C does
    /// within an expression. Drops the lanes of built-in vectors that were loaded and never used,
    /// since the dimensions that a kernel asks about say what shape its launches have.
    pub(super) fn polish(self) {
        let (func, fusable) = (self.b.func, self.fusable.unwrap_or_default());
        let mut uses = Table::filled(func.values.len(), 0u32);
        for block in func.blocks.values() {
            let operands = block.insts.iter().flat_map(|&inst| func.args(inst)).copied();
            operands.chain(block.term.uses()).for_each(|value| uses[value] += 1);
        }
        for block in func.blocks.keys() {
            let mut b = Builder::at(func, block);
            for inst in std::mem::take(&mut b.func.blocks[block].insts) {
                if fusable.contains(&inst) {
                    fuse(&mut b, inst, |product| uses[product] == 1 && fusable.contains(&product));
                }
                if uses[inst] > 0 || !matches!(b.func.op(inst), Op::Query(..)) {
                    b.func.blocks[block].insts.push(inst);
                }
            }
        }
    }
}

fn fuse(b: &mut Builder, sum: Value, free: impl Fn(Value) -> bool) {
    let (Op::Binary(op @ (BinOp::FAdd | BinOp::FSub)), &[left, right]) =
        (b.func.op(sum), b.func.args(sum))
    else {
        return;
    };
    let is_product = |value| b.func.op(value) == Op::Binary(BinOp::FMul) && free(value);
    let Some(product) = [left, right].into_iter().find(|&value| is_product(value)) else { return };
    let mut args = b.func.values[product].args.clone();
    args.push(if product == left { right } else { left });
    if op == BinOp::FSub {
        let negated = if product == left { 2 } else { 0 };
        b.loc = b.func.values[sum].loc;
        args[negated] = b.unary(UnOp::FNeg, args[negated]);
    }
    let data = &mut b.func.values[sum];
    (data.op, data.args) = (Op::Fma, args);
}
